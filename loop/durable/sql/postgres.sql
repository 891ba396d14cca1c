-- The statements of the PostgreSQL store. Each begins at a line "-- name: ...", and sqlite.sql has
-- the same names and parameters. Times are Unix microseconds, and lists are JSON arrays.
--
-- No plan may depend on statistics, which are often those of a table that was nearly empty. So
-- every transaction turns off sequential and bitmap scans, and each ORDER BY matches one index.

-- name: createTables
CREATE TABLE tickloop_meta (
    version         integer PRIMARY KEY,
    forgotten_until bigint NOT NULL, -- the latest time of a removed one-off that tickloop_removed lacks
    removals        bigint NOT NULL  -- how many one-offs have been removed
);
-- Each run writes its row twice. With room on the same page, that takes less WAL and leaves less to vacuum.
CREATE TABLE tickloop_jobs (
    name        text COLLATE "C" PRIMARY KEY,
    handler     text COLLATE "C" NOT NULL,
    status      text COLLATE "C" NOT NULL, -- waiting, running, retrying, paused, done or deleted
    failing     boolean NOT NULL,
    next_at     bigint, -- the next run
    wake_at     bigint, -- when a replica must look at the row: a run is due, or its lease ends
    deadline_at bigint, -- when the run under way should have ended
    expires_at  bigint, -- when a finished one-off is removed
    written_at  bigint, -- what the clock showed at the last write
    progress    text NOT NULL,
    history     text NOT NULL,
    policy      text NOT NULL,
    schedule    text NOT NULL,
    payload     bytea NOT NULL
) WITH (fillfactor = 60);
CREATE TABLE tickloop_removed (
    name      text COLLATE "C" PRIMARY KEY,
    due_at    bigint NOT NULL,
    immediate boolean NOT NULL, -- its trigger was At(time.Time{})
    digest    bigint NOT NULL,  -- of its handler and payload
    serial    bigint NOT NULL   -- the count of removals, with this one
);
CREATE TABLE tickloop_limits (
    handler  text COLLATE "C" PRIMARY KEY,
    max_runs bigint NOT NULL
);
-- An idle replica polls with one statement outside a transaction. A function gives it its settings.
-- The quotes keep the schema's name out of the function, so that the schema can be renamed.
CREATE FUNCTION tickloop_look(positions jsonb) RETURNS SETOF bigint LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$ BEGIN RETURN QUERY
    SELECT (SELECT wake_at FROM "tickloop_jobs"
        WHERE handler = v->>'Handler' AND wake_at IS NOT NULL AND (wake_at, name) > ((v->>'WakeAt')::bigint, v->>'Name')
        ORDER BY wake_at, name LIMIT 1)
    FROM jsonb_array_elements(positions) AS given(v); END $$;

-- name: createIndexes
CREATE INDEX tickloop_jobs_by_status ON tickloop_jobs (status, handler, name);
CREATE INDEX tickloop_jobs_by_failing ON tickloop_jobs (handler, name) WHERE failing;
CREATE INDEX tickloop_jobs_by_next ON tickloop_jobs (next_at, name) WHERE next_at IS NOT NULL;
CREATE INDEX tickloop_jobs_by_wake ON tickloop_jobs (handler, wake_at, name) WHERE wake_at IS NOT NULL;
CREATE INDEX tickloop_jobs_by_deadline ON tickloop_jobs (deadline_at) WHERE deadline_at IS NOT NULL;
CREATE INDEX tickloop_jobs_by_expiry ON tickloop_jobs (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX tickloop_jobs_by_written ON tickloop_jobs (written_at) WHERE written_at IS NOT NULL;
CREATE INDEX tickloop_removed_by_serial ON tickloop_removed (serial);

-- name: look
-- (positions in queues) For each, the first wake_at after it.
SELECT tickloop_look($1::jsonb);

-- name: read
-- (names)
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ctid::text
FROM tickloop_jobs WHERE name = ANY (ARRAY(SELECT json_array_elements_text($1::json))) ORDER BY name;

-- name: lock
-- (names) Waits for rows that others have locked.
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ctid::text
FROM tickloop_jobs WHERE name = ANY (ARRAY(SELECT json_array_elements_text($1::json))) ORDER BY name FOR UPDATE;

-- name: hold
-- (names) Keeps out the statement lock and removals. Claims, renewals and results lock FOR NO KEY UPDATE, and so go on.
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ''
FROM tickloop_jobs WHERE name = ANY (ARRAY(SELECT json_array_elements_text($1::json))) ORDER BY name FOR KEY SHARE;

-- name: tryLock
-- (names) Leaves out rows that others have locked, and the payloads.
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, NULL, ctid::text
FROM tickloop_jobs WHERE name = ANY (ARRAY(SELECT json_array_elements_text($1::json))) FOR NO KEY UPDATE SKIP LOCKED;

-- name: lockDue
-- (handler, after wake_at, after name, now, limit)
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ctid::text
FROM tickloop_jobs WHERE handler = $1 AND (wake_at, name) > ($2, $3) AND wake_at <= $4
ORDER BY wake_at, name LIMIT $5 FOR NO KEY UPDATE SKIP LOCKED;

-- name: insert
-- (rows, their long values) Leaves out names that exist. batch.go describes both parameters.
INSERT INTO tickloop_jobs (name, status, failing, next_at, wake_at, deadline_at, expires_at, written_at,
    progress, history, schedule, policy, payload, handler)
SELECT v->>0, v->>2, (v->>3)::boolean, (v->>4)::bigint, (v->>5)::bigint, (v->>6)::bigint, (v->>7)::bigint, (v->>8)::bigint,
    convert_from(substr($2::bytea, (v->>9)::integer, (v->>10)::integer), 'UTF8'),
    convert_from(substr($2::bytea, (v->>11)::integer, (v->>12)::integer), 'UTF8'),
    convert_from(substr($2::bytea, (v->>13)::integer, (v->>14)::integer), 'UTF8'),
    convert_from(substr($2::bytea, (v->>15)::integer, (v->>16)::integer), 'UTF8'),
    substr($2::bytea, (v->>17)::integer, (v->>18)::integer), v->>19
FROM jsonb_array_elements($1::jsonb) AS given(v) ON CONFLICT (name) DO NOTHING;

-- name: replace
-- (rows, their long values) Only locked rows are written, so their ctid holds, and saves a descent of the index.
UPDATE tickloop_jobs SET status = v->>2, failing = (v->>3)::boolean, next_at = (v->>4)::bigint, wake_at = (v->>5)::bigint,
    deadline_at = (v->>6)::bigint, expires_at = (v->>7)::bigint, written_at = (v->>8)::bigint,
    progress = convert_from(substr($2::bytea, (v->>9)::integer, (v->>10)::integer), 'UTF8'),
    history = convert_from(substr($2::bytea, (v->>11)::integer, (v->>12)::integer), 'UTF8'),
    schedule = convert_from(substr($2::bytea, (v->>13)::integer, (v->>14)::integer), 'UTF8'),
    policy = convert_from(substr($2::bytea, (v->>15)::integer, (v->>16)::integer), 'UTF8'),
    payload = substr($2::bytea, (v->>17)::integer, (v->>18)::integer), handler = v->>19
FROM jsonb_array_elements($1::jsonb) AS given(v) WHERE ctid = (v->>1)::tid;

-- name: update
-- (rows, their long values) As replace, but the definition stays, except for a schedule that is given.
UPDATE tickloop_jobs SET status = v->>2, failing = (v->>3)::boolean, next_at = (v->>4)::bigint, wake_at = (v->>5)::bigint,
    deadline_at = (v->>6)::bigint, expires_at = (v->>7)::bigint, written_at = (v->>8)::bigint,
    progress = convert_from(substr($2::bytea, (v->>9)::integer, (v->>10)::integer), 'UTF8'),
    history = convert_from(substr($2::bytea, (v->>11)::integer, (v->>12)::integer), 'UTF8'),
    schedule = coalesce(convert_from(substr($2::bytea, (v->>13)::integer, (v->>14)::integer), 'UTF8'), schedule)
FROM jsonb_array_elements($1::jsonb) AS given(v) WHERE ctid = (v->>1)::tid;

-- name: remove
-- (names)
DELETE FROM tickloop_jobs WHERE name = ANY (ARRAY(SELECT json_array_elements_text($1::json)));

-- name: listByNext
-- (from next_at, from name, limit)
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ''
FROM tickloop_jobs WHERE next_at IS NOT NULL AND (next_at, name) >= ($1, $2) ORDER BY next_at, name LIMIT $3;

-- name: findAll
-- (from name, limit)
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ''
FROM tickloop_jobs WHERE name >= $1 AND status <> 'deleted' ORDER BY name LIMIT $2;

-- name: findByStatus
-- (from name, limit, handlers, statuses, only jobs with no next run)
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ''
FROM tickloop_jobs WHERE name = ANY (ARRAY(
    SELECT name FROM json_array_elements_text($3::json) AS handlers(h), json_array_elements_text($4::json) AS statuses(s),
        LATERAL (SELECT name FROM tickloop_jobs
            WHERE status = s AND (handler, name) >= (h, $1) AND handler <= h AND (NOT $5 OR next_at IS NULL)
            ORDER BY handler, name LIMIT $2) AS firsts
    ORDER BY name LIMIT $2))
ORDER BY name;

-- name: findFailing
-- (from name, limit, handlers)
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ''
FROM tickloop_jobs WHERE name = ANY (ARRAY(
    SELECT name FROM json_array_elements_text($3::json) AS handlers(h),
        LATERAL (SELECT name FROM tickloop_jobs WHERE failing AND (handler, name) >= (h, $1) AND handler <= h
            ORDER BY handler, name LIMIT $2) AS firsts
    ORDER BY name LIMIT $2))
ORDER BY name;

-- name: findStuck
-- (from name, limit, handlers, now)
WITH stuck AS MATERIALIZED (SELECT name, handler FROM tickloop_jobs WHERE deadline_at <= $4 ORDER BY deadline_at)
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ''
FROM tickloop_jobs WHERE name = ANY (ARRAY(
    SELECT name FROM stuck WHERE name >= $1 AND handler IN (SELECT json_array_elements_text($3::json)) ORDER BY name LIMIT $2))
ORDER BY name;

-- name: stuck
-- (now) The name and the handler of each job whose run should have ended.
SELECT name, handler FROM tickloop_jobs WHERE deadline_at <= $1 ORDER BY deadline_at;

-- name: handlers
-- Steps through the index from one handler to the next, where DISTINCT would read all of it.
WITH RECURSIVE found(s, h) AS (
    SELECT s, '' COLLATE "C" FROM unnest(ARRAY['waiting', 'running', 'retrying', 'paused', 'done']) AS s
    UNION ALL
    SELECT s, (SELECT handler FROM tickloop_jobs WHERE status = s AND handler > h ORDER BY handler LIMIT 1)
    FROM found WHERE h IS NOT NULL)
SELECT DISTINCT h FROM found WHERE h > '';

-- name: counts
-- (handlers, now, the most to count) For each: due, running, retrying, failing, and the first wake_at.
SELECT h,
    (SELECT count(*) FROM (SELECT FROM tickloop_jobs WHERE handler = h AND wake_at <= $2 ORDER BY wake_at LIMIT $3) AS due),
    (SELECT count(*) FROM (SELECT FROM tickloop_jobs WHERE status = 'running' AND handler = h LIMIT $3) AS running),
    (SELECT count(*) FROM (SELECT FROM tickloop_jobs WHERE status = 'retrying' AND handler = h LIMIT $3) AS retrying),
    (SELECT count(*) FROM (SELECT FROM tickloop_jobs WHERE failing AND handler = h LIMIT $3) AS failing),
    (SELECT wake_at FROM tickloop_jobs WHERE handler = h AND wake_at <= $2 ORDER BY wake_at LIMIT 1)
FROM json_array_elements_text($1::json) AS handlers(h);

-- name: limits
SELECT handler, max_runs FROM tickloop_limits;

-- name: lockLimit
-- (handler) Replicas take turns at claiming the jobs of a handler that has a limit.
SELECT max_runs FROM tickloop_limits WHERE handler = $1 FOR UPDATE SKIP LOCKED;

-- name: setLimit
-- (handler, limit)
INSERT INTO tickloop_limits (handler, max_runs) VALUES ($1, $2) ON CONFLICT (handler) DO UPDATE SET max_runs = excluded.max_runs;

-- name: liftLimit
-- (handler)
DELETE FROM tickloop_limits WHERE handler = $1;

-- name: leases
-- (handler, now, handler as JSON) How many of its leases have not ended. The "+ 0" keeps the planner from the index of wake_at.
-- A lease names its handler if the job now has another. It is searched as text, so that a damaged row fails no claim.
SELECT count(*) FROM tickloop_jobs WHERE status IN ('running', 'deleted') AND wake_at + 0 > $2
    AND CASE WHEN progress LIKE '%"handler":%' THEN strpos(progress, '"handler":' || $3::text) > 0 ELSE handler = $1 END;

-- name: chores
-- (now, a time ahead of it) Whether a one-off has expired, and whether a row was written after that time.
SELECT (SELECT expires_at FROM tickloop_jobs WHERE expires_at <= $1 ORDER BY expires_at LIMIT 1) IS NOT NULL,
    (SELECT written_at FROM tickloop_jobs WHERE written_at > $2 ORDER BY written_at LIMIT 1) IS NOT NULL;

-- name: lockAhead
-- (a time ahead of the clock, limit) The rows that were written after that time, without their payloads.
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, NULL, ctid::text
FROM tickloop_jobs WHERE written_at > $1 ORDER BY written_at LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED;

-- name: removeExpired
-- (now, limit)
DELETE FROM tickloop_jobs
WHERE ctid = ANY (ARRAY(SELECT ctid FROM tickloop_jobs WHERE expires_at <= $1 ORDER BY expires_at LIMIT $2 FOR UPDATE SKIP LOCKED))
RETURNING name, progress;

-- name: countRemovals
-- (how many more)
UPDATE tickloop_meta SET removals = removals + $1 RETURNING removals;

-- name: addRemoved
-- (removed one-offs)
INSERT INTO tickloop_removed (name, due_at, immediate, digest, serial)
SELECT v->>'Name', (v->>'DueAt')::bigint, (v->'Immediate')::boolean, (v->>'Digest')::bigint, (v->>'Serial')::bigint
FROM jsonb_array_elements($1::jsonb) AS given(v)
ON CONFLICT (name) DO UPDATE SET due_at = greatest(excluded.due_at, tickloop_removed.due_at),
    immediate = excluded.immediate, digest = excluded.digest, serial = excluded.serial;

-- name: readRemoved
-- (names)
SELECT name, due_at, immediate, digest FROM tickloop_removed WHERE name = ANY (ARRAY(SELECT json_array_elements_text($1::json)));

-- name: deleteRemoved
-- (name)
DELETE FROM tickloop_removed WHERE name = $1;

-- name: forgetRemoved
-- (up to serial)
DELETE FROM tickloop_removed
WHERE ctid = ANY (ARRAY(SELECT ctid FROM tickloop_removed WHERE serial <= $1 ORDER BY serial FOR UPDATE SKIP LOCKED))
RETURNING due_at;

-- name: forgottenUntil
SELECT forgotten_until FROM tickloop_meta;

-- name: raiseForgotten
-- (time)
UPDATE tickloop_meta SET forgotten_until = $1 WHERE forgotten_until < $1;
