CREATE FUNCTION operated_look(positions jsonb) RETURNS SETOF bigint
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$ BEGIN RETURN QUERY
    SELECT (SELECT wake_at FROM "operated_jobs"
        WHERE handler = v->>'Handler' AND wake_at IS NOT NULL AND (wake_at, name) > ((v->>'WakeAt')::bigint, v->>'Name')
        ORDER BY wake_at, name LIMIT 1)
    FROM jsonb_array_elements(positions) AS given(v); END $$;
CREATE FUNCTION tickloop_look(positions jsonb) RETURNS SETOF bigint
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$ BEGIN RETURN QUERY
    SELECT (SELECT wake_at FROM "tickloop_jobs"
        WHERE handler = v->>'Handler' AND wake_at IS NOT NULL AND (wake_at, name) > ((v->>'WakeAt')::bigint, v->>'Name')
        ORDER BY wake_at, name LIMIT 1)
    FROM jsonb_array_elements(positions) AS given(v); END $$;
CREATE TABLE operated_jobs (
    name text NOT NULL COLLATE pg_catalog."C",
    handler text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    failing boolean NOT NULL,
    next_at bigint,
    wake_at bigint,
    deadline_at bigint,
    expires_at bigint,
    written_at bigint,
    progress text NOT NULL,
    history text NOT NULL,
    policy text NOT NULL,
    schedule text NOT NULL,
    payload bytea NOT NULL
)
WITH (fillfactor='60');
CREATE TABLE operated_limits (
    handler text NOT NULL COLLATE pg_catalog."C",
    max_runs bigint NOT NULL
);
CREATE TABLE operated_meta (
    version integer NOT NULL,
    forgotten_until bigint NOT NULL,
    removals bigint NOT NULL
);
CREATE TABLE operated_removed (
    name text NOT NULL COLLATE pg_catalog."C",
    due_at bigint NOT NULL,
    immediate boolean NOT NULL,
    digest bigint NOT NULL,
    serial bigint NOT NULL
);
CREATE TABLE tickloop_jobs (
    name text NOT NULL COLLATE pg_catalog."C",
    handler text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    failing boolean NOT NULL,
    next_at bigint,
    wake_at bigint,
    deadline_at bigint,
    expires_at bigint,
    written_at bigint,
    progress text NOT NULL,
    history text NOT NULL,
    policy text NOT NULL,
    schedule text NOT NULL,
    payload bytea NOT NULL
)
WITH (fillfactor='60');
CREATE TABLE tickloop_limits (
    handler text NOT NULL COLLATE pg_catalog."C",
    max_runs bigint NOT NULL
);
CREATE TABLE tickloop_meta (
    version integer NOT NULL,
    forgotten_until bigint NOT NULL,
    removals bigint NOT NULL
);
CREATE TABLE tickloop_removed (
    name text NOT NULL COLLATE pg_catalog."C",
    due_at bigint NOT NULL,
    immediate boolean NOT NULL,
    digest bigint NOT NULL,
    serial bigint NOT NULL
);
INSERT INTO operated_jobs VALUES ('snoozed', 'h', 'waiting', false, 1798849383251470, 1798849383251470, NULL, NULL, 1798676583252305, '{"handled":{"from":1041379199999999999,"to":1041379200000000000},"work":{"active":[{"scheduled":"2003-01-01T00:00:00Z","not_before":"2027-01-02T00:23:03.251469274Z","wait":172800000000000,"attempt":1,"id":1,"stage":1,"made_up":true}],"last_id":1},"one_off":true,"due_at":1041379200000000,"digest":-7631411372702377353}', '[{"result":"snoozed","scheduled":"2003-01-01T00:00:00Z","ended":"2026-12-31T00:23:03.251469274Z","attempt":1,"replica":"vm:19258","took":3196}]', '{}', '{"version":1,"trigger":{"at":"2003-01-01T00:00:00Z"}}', '\x');
INSERT INTO operated_jobs VALUES ('behind', 'h', 'running', false, NULL, 1798680185546595, NULL, NULL, 1798676585546650, '{"handled":{"from":1798676583996601960,"to":1798676584196601961},"others":[{"from":1798676583297240518,"to":1798676583297240518}],"work":{"active":[{"scheduled":"2026-12-31T00:23:03.996601961Z","attempt":1,"id":1,"stage":2,"made_up":true}],"waiting":[{"scheduled":"2026-12-31T00:23:04.096601961Z","id":2,"made_up":true},{"scheduled":"2026-12-31T00:23:04.196601961Z","id":3,"made_up":true}],"last_id":3},"lease":{"token":"QBPYUGDGRC5PCISZ","replica":"vm:19312","started":"2026-12-31T00:23:05.546594017Z"},"missed":2,"since":"2026-12-31T00:23:03.297240518Z"}', '[]', '{"catch_up":3}', '{"version":1,"trigger":{"every":{"period":"100ms","zone":"Local","start":"2026-12-31T00:23:03.796601961Z","end":"2026-12-31T00:23:04.246601961Z"}}}', '\x');
INSERT INTO operated_jobs VALUES ('lost', 'h', 'running', false, NULL, 1798680185546658, NULL, NULL, 1798676585546697, '{"handled":{"from":978307199999999999,"to":978307200000000000},"work":{"active":[{"scheduled":"2001-01-01T00:00:00Z","not_before":"2001-01-01T00:00:00Z","attempt":2,"lost":1,"id":1,"stage":2,"made_up":true}],"last_id":1},"one_off":true,"lease":{"token":"QBPYUGDGRC5PCISZ","replica":"vm:19312","started":"2026-12-31T00:23:05.546657886Z"},"due_at":978307200000000,"digest":-7631411372702377353}', '[{"result":"lost","scheduled":"2001-01-01T00:00:00Z","ended":"2026-12-31T00:23:04.24452Z","attempt":1,"replica":"vm:19258"}]', '{}', '{"version":1,"trigger":{"at":"2001-01-01T00:00:00Z"}}', '\x');
INSERT INTO operated_jobs VALUES ('rerun', 'h', 'done', false, NULL, NULL, NULL, 1799281385556155, NULL, '{"handled":{"from":1009843199999999999,"to":1009843200000000000},"one_off":true,"due_at":1009843200000000,"digest":-7631411372702377353}', '[{"result":"succeeded","scheduled":"2002-01-01T00:00:00Z","ended":"2026-12-31T00:23:05.555137611Z","attempt":1,"replica":"vm:19312","took":892},{"result":"failed","scheduled":"2002-01-01T00:00:00Z","ended":"2026-12-31T00:23:03.251353668Z","attempt":1,"error":"no luck","replica":"vm:19258","took":8065}]', '{}', '{"version":1,"trigger":{"at":"2002-01-01T00:00:00Z"}}', '\x');
INSERT INTO operated_jobs VALUES ('canceled', 'h', 'running', false, NULL, 1798680185546715, 1798676585637565, NULL, 1798676585637596, '{"handled":{"from":1072915199999999999,"to":1072915200000000000},"work":{"active":[{"scheduled":"2004-01-01T00:00:00Z","attempt":1,"id":1,"stage":2,"made_up":true,"final":true}],"last_id":1},"one_off":true,"lease":{"token":"QBPYUGDGRC5PCISZ","replica":"vm:19312","started":"2026-12-31T00:23:05.546714612Z","canceled":"2026-12-31T00:23:05.637564834Z"},"due_at":1072915200000000,"digest":-7631411372702377353}', '[]', '{}', '{"version":1,"trigger":{"at":"2004-01-01T00:00:00Z"}}', '\x');
INSERT INTO operated_jobs VALUES ('replaced', 'h', 'running', false, 1136073600000000, 1798680185546733, NULL, NULL, 1798676585658241, '{"next":"2006-01-01T00:00:00Z","handled":{"from":1136073599999999999,"to":1136073599999999999},"others":[{"from":1104537599999999999,"to":1104537600000000000}],"work":{"active":[{"scheduled":"2005-01-01T00:00:00Z","attempt":1,"id":1,"stage":2,"made_up":true,"replaced":true,"final":true}],"last_id":1},"one_off":true,"lease":{"token":"QBPYUGDGRC5PCISZ","replica":"vm:19312","started":"2026-12-31T00:23:05.546732536Z"},"due_at":1136073600000000,"digest":-7631411372702377353}', '[]', '{}', '{"version":1,"trigger":{"at":"2006-01-01T00:00:00Z"}}', '\x');
INSERT INTO operated_limits VALUES ('h', 7);
INSERT INTO operated_meta VALUES (2, -9223372036854775808, 0);
INSERT INTO tickloop_jobs VALUES ('leased', 'h', 'running', false, NULL, 1798680182819669, NULL, NULL, 1798676582819684, '{"handled":{"from":1136073599999999999,"to":1136073600000000000},"work":{"active":[{"scheduled":"2006-01-01T00:00:00Z","attempt":1,"id":1,"stage":2,"made_up":true}],"last_id":1},"one_off":true,"lease":{"token":"BZP2VMJXBZDNKM62","replica":"vm:19196","started":"2026-12-31T00:23:02.819668224Z"},"due_at":1136073600000000,"digest":-7631411372702377353}', '[]', '{}', '{"version":1,"trigger":{"at":"2006-01-01T00:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('failed', 'h', 'done', true, NULL, NULL, NULL, 4952276582833161, NULL, '{"handled":{"from":1041379199999999999,"to":1041379200000000000},"one_off":true,"failed":"2003-01-01T00:00:00Z","due_at":1041379200000000,"digest":-7631411372702377353}', '[{"result":"failed","scheduled":"2003-01-01T00:00:00Z","ended":"2026-12-31T00:23:02.830273153Z","attempt":1,"error":"no \u201cluck\u201d","replica":"vm:19196","took":7013}]', '{}', '{"version":1,"trigger":{"at":"2003-01-01T00:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('finished', 'h', 'done', false, NULL, NULL, NULL, 4952276582833170, NULL, '{"handled":{"from":1009843199999999999,"to":1009843200000000000},"one_off":true,"due_at":1009843200000000,"digest":-7631411372702377353}', '[{"result":"succeeded","scheduled":"2002-01-01T00:00:00Z","ended":"2026-12-31T00:23:02.830329879Z","attempt":1,"replica":"vm:19196","took":320}]', '{}', '{"version":1,"trigger":{"at":"2002-01-01T00:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('finished at once', 'h', 'done', false, NULL, NULL, NULL, 4952276582833179, NULL, '{"handled":{"from":1798676582797052560,"to":1798676582797052561},"one_off":true,"anchor":"2026-12-31T00:23:02.797052561Z","due_at":1798676582797053,"immediate":true,"digest":-7631411372702377353}', '[{"result":"succeeded","scheduled":"2026-12-31T00:23:02.797052561Z","ended":"2026-12-31T00:23:02.830331152Z","attempt":1,"replica":"vm:19196","took":211}]', '{}', '{"version":1,"trigger":{"at":"2026-12-31T00:23:02.797052561Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('stopped', 'h', 'done', false, NULL, NULL, NULL, NULL, 1798676582860328, '{"handled":{"from":1798676582812218576,"to":1798676582847050979},"phase":2,"since":"2026-12-31T00:23:02.812218576Z","anchor":"2026-12-31T00:23:02.797050979Z"}', '[{"result":"stopped","scheduled":"2026-12-31T00:23:02.847050979Z","ended":"2026-12-31T00:23:02.859632665Z","attempt":1,"replica":"vm:19196","took":1834}]', '{}', '{"version":1,"trigger":{"every":{"period":"50ms","zone":"Local","start":"2026-12-31T00:23:02.847050979Z"}}}', '\x');
INSERT INTO tickloop_jobs VALUES ('leased at most once', 'h', 'running', false, NULL, 1798680182862950, NULL, NULL, 1798676582862966, '{"handled":{"from":1167609599999999999,"to":1167609600000000000},"work":{"active":[{"scheduled":"2007-01-01T00:00:00Z","attempt":1,"id":1,"stage":2,"made_up":true}],"last_id":1},"one_off":true,"lease":{"token":"BZP2VMJXBZDNKM62","replica":"vm:19196","started":"2026-12-31T00:23:02.862949254Z"},"due_at":1167609600000000,"digest":-7631411372702377353}', '[]', '{"at_most_once":true}', '{"version":1,"trigger":{"at":"2007-01-01T00:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('leased and deleted', 'h', 'deleted', false, NULL, 1798680182819688, NULL, NULL, 1798676582937104, '{"work":{"active":[{"scheduled":"2008-01-01T00:00:00Z","attempt":1,"id":1,"stage":2,"made_up":true,"replaced":true,"final":true}],"last_id":1},"phase":2,"lease":{"token":"BZP2VMJXBZDNKM62","replica":"vm:19196","started":"2026-12-31T00:23:02.819687881Z","orphaned":true},"deleted":true}', '[]', '{}', '{"version":1,"trigger":{"at":"2008-01-01T00:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('paused', 'h', 'paused', false, NULL, NULL, NULL, NULL, 1798676582948609, '{"next":"2027-07-01T07:00:00Z","handled":{"from":1798676582812075278,"to":1798676582812075278},"paused":true,"since":"2026-12-31T00:23:02.812075278Z"}', '[]', '{}', '{"version":1,"trigger":{"cron":{"spec":"0 9 1 7 *","zone":"Europe/Berlin"}}}', '\x');
INSERT INTO tickloop_jobs VALUES ('waiting “é”', 'h', 'waiting', false, 1814425200000000, 1814425200000000, NULL, NULL, 1798676582812307, '{"next":"2027-07-01T07:00:00Z","handled":{"from":1798676582812236209,"to":1798676582812236209},"since":"2026-12-31T00:23:02.812236209Z"}', '[]', '{"catch_up":3,"grace":60000000000,"timeout":1000000000}', '{"version":1,"trigger":{"cron":{"spec":"0 9 1 7 *","zone":"Europe/Berlin"}}}', '\x00ffc3a9');
INSERT INTO tickloop_jobs VALUES ('retrying', 'h', 'retrying', false, 1798791453625799, 1798791453625799, NULL, NULL, 1798676582853498, '{"handled":{"from":1072915199999999999,"to":1072915200000000000},"work":{"active":[{"scheduled":"2004-01-01T00:00:00Z","not_before":"2027-01-01T08:17:33.625798026Z","wait":114870795169867,"attempt":1,"failures":1,"id":1,"stage":1,"made_up":true}],"last_id":1},"one_off":true,"due_at":1072915200000000,"digest":-7631411372702377353}', '[{"result":"failed","scheduled":"2004-01-01T00:00:00Z","ended":"2026-12-31T00:23:02.830628159Z","attempt":1,"error":"no \u201cluck\u201d","replica":"vm:19196","took":2525}]', '{"attempts":2,"retry_first":172800000000000,"retry_longest":172800000000000}', '{"version":1,"trigger":{"at":"2004-01-01T00:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('retrying and paused', 'h', 'paused', false, NULL, NULL, NULL, NULL, 1798676582950584, '{"handled":{"from":1104537599999999999,"to":1104537600000000000},"work":{"waiting":[{"scheduled":"2005-01-01T00:00:00Z","not_before":"2027-01-01T09:18:30.483859847Z","wait":118527653201111,"attempt":1,"failures":1,"id":1,"made_up":true}],"last_id":1},"paused":true,"one_off":true,"due_at":1104537600000000,"digest":-7631411372702377353}', '[{"result":"failed","scheduled":"2005-01-01T00:00:00Z","ended":"2026-12-31T00:23:02.830658736Z","attempt":1,"error":"no \u201cluck\u201d","replica":"vm:19196","took":1092}]', '{"attempts":2,"retry_first":172800000000000,"retry_longest":172800000000000}', '{"version":1,"trigger":{"at":"2005-01-01T00:00:00Z"}}', '\x');
INSERT INTO tickloop_meta VALUES (2, -9223372036854775808, 1);
INSERT INTO tickloop_removed VALUES ('removed', 978307200000000, false, -7631411372702377353, 1);
ALTER TABLE ONLY operated_jobs
    ADD CONSTRAINT operated_jobs_pkey PRIMARY KEY (name);
ALTER TABLE ONLY operated_limits
    ADD CONSTRAINT operated_limits_pkey PRIMARY KEY (handler);
ALTER TABLE ONLY operated_meta
    ADD CONSTRAINT operated_meta_pkey PRIMARY KEY (version);
ALTER TABLE ONLY operated_removed
    ADD CONSTRAINT operated_removed_pkey PRIMARY KEY (name);
ALTER TABLE ONLY tickloop_jobs
    ADD CONSTRAINT tickloop_jobs_pkey PRIMARY KEY (name);
ALTER TABLE ONLY tickloop_limits
    ADD CONSTRAINT tickloop_limits_pkey PRIMARY KEY (handler);
ALTER TABLE ONLY tickloop_meta
    ADD CONSTRAINT tickloop_meta_pkey PRIMARY KEY (version);
ALTER TABLE ONLY tickloop_removed
    ADD CONSTRAINT tickloop_removed_pkey PRIMARY KEY (name);
CREATE INDEX operated_jobs_by_deadline ON operated_jobs USING btree (deadline_at) WHERE (deadline_at IS NOT NULL);
CREATE INDEX operated_jobs_by_expiry ON operated_jobs USING btree (expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX operated_jobs_by_failing ON operated_jobs USING btree (handler, name) WHERE failing;
CREATE INDEX operated_jobs_by_next ON operated_jobs USING btree (next_at, name) WHERE (next_at IS NOT NULL);
CREATE INDEX operated_jobs_by_status ON operated_jobs USING btree (status, handler, name);
CREATE INDEX operated_jobs_by_wake ON operated_jobs USING btree (handler, wake_at, name) WHERE (wake_at IS NOT NULL);
CREATE INDEX operated_jobs_by_written ON operated_jobs USING btree (written_at) WHERE (written_at IS NOT NULL);
CREATE INDEX operated_removed_by_serial ON operated_removed USING btree (serial);
CREATE INDEX tickloop_jobs_by_deadline ON tickloop_jobs USING btree (deadline_at) WHERE (deadline_at IS NOT NULL);
CREATE INDEX tickloop_jobs_by_expiry ON tickloop_jobs USING btree (expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX tickloop_jobs_by_failing ON tickloop_jobs USING btree (handler, name) WHERE failing;
CREATE INDEX tickloop_jobs_by_next ON tickloop_jobs USING btree (next_at, name) WHERE (next_at IS NOT NULL);
CREATE INDEX tickloop_jobs_by_status ON tickloop_jobs USING btree (status, handler, name);
CREATE INDEX tickloop_jobs_by_wake ON tickloop_jobs USING btree (handler, wake_at, name) WHERE (wake_at IS NOT NULL);
CREATE INDEX tickloop_jobs_by_written ON tickloop_jobs USING btree (written_at) WHERE (written_at IS NOT NULL);
CREATE INDEX tickloop_removed_by_serial ON tickloop_removed USING btree (serial);
