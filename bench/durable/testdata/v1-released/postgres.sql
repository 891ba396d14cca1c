CREATE TABLE tickloop_jobs (
    name text NOT NULL COLLATE pg_catalog."C",
    handler text NOT NULL COLLATE pg_catalog."C",
    next_at bigint NOT NULL,
    wake_at bigint NOT NULL,
    state text NOT NULL,
    policy text NOT NULL,
    schedule text NOT NULL,
    payload bytea NOT NULL
)
WITH (fillfactor='60');
CREATE TABLE tickloop_meta (
    version integer NOT NULL,
    forgotten_until bigint NOT NULL
);
INSERT INTO tickloop_jobs VALUES ('waiting “é”', 'h', 1814425200000000, 1814425200000000, '{"next":"2027-07-01T07:00:00Z","since":"2026-12-30T06:54:57.447994Z"}', '{"catch_up":3,"grace":60000000000,"timeout":1000000000}', '{"version":1,"trigger":{"cron":{"spec":"0 9 1 7 *","zone":"Europe/Berlin"}}}', '\x00ffc3a9');
INSERT INTO tickloop_jobs VALUES ('leased', 'h', 9223372036854775807, 1798617297449879, '{"handled":"2006-01-01T00:00:00Z","run":{"scheduled":"2006-01-01T00:00:00Z","attempt":1,"at":"2026-12-30T07:54:57.449879Z","token":"6R2TTK2CV3NKPTHH"},"one_off":"2006-01-01T00:00:00Z"}', '{}', '{"version":1,"trigger":{"at":"2006-01-01T00:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('leased at most once', 'h', 9223372036854775807, 1798617297449879, '{"handled":"2007-01-01T00:00:00Z","run":{"scheduled":"2007-01-01T00:00:00Z","attempt":1,"at":"2026-12-30T07:54:57.449879Z","token":"6R2TTK2CV3NKPTHH"},"one_off":"2007-01-01T00:00:00Z"}', '{"at_most_once":true}', '{"version":1,"trigger":{"at":"2007-01-01T00:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('failed', 'h', 9223372036854775807, 4952213697451510, '{"handled":"2003-01-01T00:00:00Z","last":{"result":"failed","scheduled":"2003-01-01T00:00:00Z","ended":"2026-12-30T06:54:57.450952596Z","attempt":1,"error":"no “luck”"},"one_off":"2003-01-01T00:00:00Z","expires":"2126-12-06T06:54:57.45151Z"}', '{}', '{"version":1,"trigger":{"at":"2003-01-01T00:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('finished', 'h', 9223372036854775807, 4952213697451510, '{"handled":"2002-01-01T00:00:00Z","last":{"result":"succeeded","scheduled":"2002-01-01T00:00:00Z","ended":"2026-12-30T06:54:57.450998001Z","attempt":1},"one_off":"2002-01-01T00:00:00Z","expires":"2126-12-06T06:54:57.45151Z"}', '{}', '{"version":1,"trigger":{"at":"2002-01-01T00:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('finished at once', 'h', 9223372036854775807, 4952213697451510, '{"handled":"2026-12-30T06:54:57.447777823Z","last":{"result":"succeeded","scheduled":"2026-12-30T06:54:57.447777823Z","ended":"2026-12-30T06:54:57.450999073Z","attempt":1},"one_off":"2026-12-30T06:54:57.447777823Z","immediate":true,"expires":"2126-12-06T06:54:57.45151Z"}', '{}', '{"version":1,"trigger":{"at":"2026-12-30T06:54:57.447777823Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('retrying', 'h', 1798761360641321, 1798761360641321, '{"handled":"2004-01-01T00:00:00Z","run":{"scheduled":"2004-01-01T00:00:00Z","attempt":1,"at":"2026-12-31T23:56:00.641320811Z"},"last":{"result":"failed","scheduled":"2004-01-01T00:00:00Z","ended":"2026-12-30T06:54:57.45101309Z","attempt":1,"error":"no “luck”"},"one_off":"2004-01-01T00:00:00Z"}', '{"attempts":2,"retry_first":172800000000000,"retry_longest":172800000000000}', '{"version":1,"trigger":{"at":"2004-01-01T00:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('stopped', 'h', 9223372036854775807, 9223372036854775807, '{"handled":"2026-12-30T06:54:57.497776951Z","last":{"result":"stopped","scheduled":"2026-12-30T06:54:57.497776951Z","ended":"2026-12-30T06:54:57.499102115Z","attempt":1}}', '{}', '{"version":1,"trigger":{"every":{"period":"50ms","zone":"Local","start":"2026-12-30T06:54:57.497776951Z"}}}', '\x');
INSERT INTO tickloop_jobs VALUES ('leased and deleted', 'h', 9223372036854775807, 1798617297449879, '{"run":{"scheduled":"2008-01-01T00:00:00Z","attempt":1,"at":"2026-12-30T07:54:57.449879Z","token":"6R2TTK2CV3NKPTHH","orphaned":true},"deleted":true}', '{}', '{"version":1,"trigger":{"at":"2008-01-01T00:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('paused', 'h', 9223372036854775807, 9223372036854775807, '{"next":"2027-07-01T07:00:00Z","since":"2026-12-30T06:54:57.447994Z","paused":"2026-12-30T06:54:57.507783Z"}', '{}', '{"version":1,"trigger":{"cron":{"spec":"0 9 1 7 *","zone":"Europe/Berlin"}}}', '\x');
INSERT INTO tickloop_jobs VALUES ('retrying and paused', 'h', 9223372036854775807, 9223372036854775807, '{"handled":"2005-01-01T00:00:00Z","run":{"scheduled":"2005-01-01T00:00:00Z","attempt":1,"at":"2026-12-31T15:18:17.618234847Z"},"last":{"result":"failed","scheduled":"2005-01-01T00:00:00Z","ended":"2026-12-30T06:54:57.45104574Z","attempt":1,"error":"no “luck”"},"paused":"2026-12-30T06:54:57.508715Z","one_off":"2005-01-01T00:00:00Z"}', '{"attempts":2,"retry_first":172800000000000,"retry_longest":172800000000000}', '{"version":1,"trigger":{"at":"2005-01-01T00:00:00Z"}}', '\x');
INSERT INTO tickloop_meta VALUES (1, 978307200000000);
ALTER TABLE ONLY tickloop_jobs
    ADD CONSTRAINT tickloop_jobs_pkey PRIMARY KEY (name);
ALTER TABLE ONLY tickloop_meta
    ADD CONSTRAINT tickloop_meta_pkey PRIMARY KEY (version);
CREATE INDEX tickloop_jobs_next ON tickloop_jobs USING btree (next_at, name);
CREATE INDEX tickloop_jobs_wake ON tickloop_jobs USING btree (handler, wake_at, name);
