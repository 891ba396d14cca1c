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
INSERT INTO tickloop_jobs VALUES ('behind', 'h', 946702800000000, 946706400000000, '{"handled":"2000-01-01T05:00:00Z","backlog":["2000-01-01T05:00:00Z"],"run":{"scheduled":"2000-01-01T04:00:00Z","attempt":1,"at":"2000-01-01T06:00:00Z","token":"64GA2OAAYGHR24S6"},"last":{"result":"succeeded","scheduled":"2000-01-01T01:00:00Z","ended":"2000-01-01T02:30:00Z","attempt":1},"skipped":1,"missed":1}', '{"catch_up":2}', '{"version":1,"trigger":{"every":{"period":"1h0m0s","zone":"UTC","start":"2000-01-01T01:00:00Z","end":"2000-01-01T05:00:00Z"}}}', '\x');
INSERT INTO tickloop_jobs VALUES ('done', 'h', 9223372036854775807, 8830684800000000, '{"handled":"2000-01-01T00:00:00Z","last":{"result":"succeeded","scheduled":"2000-01-01T00:00:00Z","ended":"2000-01-01T00:00:00Z","attempt":1},"one_off":"2000-01-01T00:00:00Z","immediate":true,"expires":"2249-11-01T00:00:00Z"}', '{}', '{"version":1,"trigger":{"at":"2000-01-01T00:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('paused', 'h', 9223372036854775807, 9223372036854775807, '{"next":"2000-01-01T08:00:00Z","paused":"2000-01-01T00:00:00Z"}', '{}', '{"version":1,"trigger":{"cron":{"spec":"0 9 * * *","zone":"Europe/Berlin"}}}', '\x');
INSERT INTO tickloop_jobs VALUES ('policies', 'h', 7258118400000001, 7258118400000001, '{"next":"2200-01-01T00:00:00.000000001Z","one_off":"2200-01-01T00:00:00.000000001Z"}', '{"catch_up":3,"grace":60000000000,"timeout":1000000000,"attempts":4,"retry_first":1000000000,"retry_longest":3600000000000,"at_most_once":true}', '{"version":1,"trigger":{"at":"2200-01-01T00:00:00.000000001Z"}}', '\x00ffc3a9');
INSERT INTO tickloop_jobs VALUES ('retrying', 'h', 946821686187618, 946821686187618, '{"handled":"2000-01-01T01:00:00Z","run":{"scheduled":"2000-01-01T01:00:00Z","attempt":1,"at":"2000-01-02T14:01:26.187617644Z"},"last":{"result":"failed","scheduled":"2000-01-01T01:00:00Z","ended":"2000-01-01T01:00:00Z","attempt":1,"error":"no luck"},"one_off":"2000-01-01T01:00:00Z"}', '{"attempts":2,"retry_first":172800000000000,"retry_longest":172800000000000}', '{"version":1,"trigger":{"at":"2000-01-01T01:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('stopped', 'h', 9223372036854775807, 9223372036854775807, '{"handled":"2000-01-01T01:00:00Z","last":{"result":"stopped","scheduled":"2000-01-01T01:00:00Z","ended":"2000-01-01T01:00:00Z","attempt":1}}', '{}', '{"version":1,"trigger":{"every":{"period":"1h0m0s","zone":"UTC","start":"2000-01-01T01:00:00Z"}}}', '\x');
INSERT INTO tickloop_jobs VALUES ('at most once', 'h', 9223372036854775807, 946706400000000, '{"handled":"2000-01-01T05:00:00Z","run":{"scheduled":"2000-01-01T05:00:00Z","attempt":1,"at":"2000-01-01T06:00:00Z","token":"64GA2OAAYGHR24S6"},"one_off":"2000-01-01T05:00:00Z","immediate":true}', '{"at_most_once":true}', '{"version":1,"trigger":{"at":"2000-01-01T05:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('deleted', 'h', 9223372036854775807, 946706400000000, '{"run":{"scheduled":"2000-01-01T05:00:00Z","attempt":1,"at":"2000-01-01T06:00:00Z","token":"64GA2OAAYGHR24S6","orphaned":true},"deleted":true}', '{}', '{"version":1,"trigger":{"at":"2000-01-01T05:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('running', 'h', 9223372036854775807, 946706400000000, '{"handled":"2000-01-01T01:00:00Z","run":{"scheduled":"2000-01-01T01:00:00Z","attempt":1,"at":"2000-01-01T06:00:00Z","token":"64GA2OAAYGHR24S6"},"one_off":"2000-01-01T01:00:00Z"}', '{}', '{"version":1,"trigger":{"at":"2000-01-01T01:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('asked', 'h', 946702800000000, 946702800000000, '{"next":"2200-01-01T00:00:00Z","run":{"scheduled":"2000-01-01T05:00:00Z","at":"2000-01-01T05:00:00Z","manual":true},"one_off":"2200-01-01T00:00:00Z"}', '{}', '{"version":1,"trigger":{"at":"2200-01-01T00:00:00Z"}}', '\x');
INSERT INTO tickloop_jobs VALUES ('too late', 'h', 946702800000000, 946702800000000, '{"next":"2000-01-01T05:00:00Z","one_off":"2000-01-01T05:00:00Z"}', '{"grace":3600000000000}', '{"version":1,"trigger":{"at":"2000-01-01T05:00:00Z"}}', '\x');
INSERT INTO tickloop_meta VALUES (1, -9223372036854775808);
ALTER TABLE ONLY tickloop_jobs
    ADD CONSTRAINT tickloop_jobs_pkey PRIMARY KEY (name);
ALTER TABLE ONLY tickloop_meta
    ADD CONSTRAINT tickloop_meta_pkey PRIMARY KEY (version);
CREATE INDEX tickloop_jobs_next ON tickloop_jobs USING btree (next_at, name);
CREATE INDEX tickloop_jobs_wake ON tickloop_jobs USING btree (handler, wake_at, name);
