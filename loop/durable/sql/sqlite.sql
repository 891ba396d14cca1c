-- The statements of the SQLite store. postgres.sql has the same names, and explains the columns
-- and the parameters.
--
-- A writer holds the database's one write lock, so no row is locked. CROSS JOIN, INDEXED BY and the
-- upserts leave the planner no way to scan the table, whatever its statistics say.

-- name: createTables
CREATE TABLE tickloop_meta (
    version         INTEGER NOT NULL,
    forgotten_until INTEGER NOT NULL,
    removals        INTEGER NOT NULL
) STRICT;
CREATE TABLE tickloop_jobs (
    name        TEXT NOT NULL,
    handler     TEXT NOT NULL,
    status      TEXT NOT NULL,
    failing     INTEGER NOT NULL,
    next_at     INTEGER,
    wake_at     INTEGER,
    deadline_at INTEGER,
    expires_at  INTEGER,
    written_at  INTEGER,
    progress    TEXT NOT NULL,
    history     TEXT NOT NULL,
    policy      TEXT NOT NULL,
    schedule    TEXT NOT NULL,
    payload     BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX tickloop_jobs_by_name ON tickloop_jobs (name);
CREATE TABLE tickloop_removed (
    name      TEXT PRIMARY KEY,
    due_at    INTEGER NOT NULL,
    immediate INTEGER NOT NULL,
    digest    INTEGER NOT NULL,
    serial    INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE TABLE tickloop_limits (
    handler  TEXT PRIMARY KEY,
    max_runs INTEGER NOT NULL
) STRICT;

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
SELECT (SELECT wake_at FROM tickloop_jobs INDEXED BY tickloop_jobs_by_wake
    WHERE handler = value->>'Handler' AND wake_at IS NOT NULL AND (wake_at, name) > (value->>'WakeAt', value->>'Name')
    ORDER BY wake_at, name LIMIT 1)
FROM json_each(?1) ORDER BY key;

-- name: read
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ''
FROM json_each(?1) CROSS JOIN tickloop_jobs INDEXED BY tickloop_jobs_by_name ON name = value;

-- name: lock
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ''
FROM json_each(?1) CROSS JOIN tickloop_jobs INDEXED BY tickloop_jobs_by_name ON name = value;

-- name: hold
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ''
FROM json_each(?1) CROSS JOIN tickloop_jobs INDEXED BY tickloop_jobs_by_name ON name = value;

-- name: tryLock
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, NULL, ''
FROM json_each(?1) CROSS JOIN tickloop_jobs INDEXED BY tickloop_jobs_by_name ON name = value;

-- name: lockDue
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ''
FROM tickloop_jobs INDEXED BY tickloop_jobs_by_wake
WHERE handler = ?1 AND (wake_at, name) > (?2, ?3) AND wake_at <= ?4 ORDER BY wake_at, name LIMIT ?5;

-- name: insert
INSERT INTO tickloop_jobs (name, status, failing, next_at, wake_at, deadline_at, expires_at, written_at,
    progress, history, schedule, policy, payload, handler)
SELECT value->>0, value->>2, value->>3, value->>4, value->>5, value->>6, value->>7, value->>8,
    CAST(substr(?2, value->>9, value->>10) AS TEXT), CAST(substr(?2, value->>11, value->>12) AS TEXT),
    CAST(substr(?2, value->>13, value->>14) AS TEXT), CAST(substr(?2, value->>15, value->>16) AS TEXT),
    coalesce(substr(?2, value->>17, value->>18), x''), value->>19
FROM json_each(?1) WHERE true ON CONFLICT (name) DO NOTHING;

-- name: replace
INSERT OR REPLACE INTO tickloop_jobs (name, status, failing, next_at, wake_at, deadline_at, expires_at, written_at,
    progress, history, schedule, policy, payload, handler)
SELECT value->>0, value->>2, value->>3, value->>4, value->>5, value->>6, value->>7, value->>8,
    CAST(substr(?2, value->>9, value->>10) AS TEXT), CAST(substr(?2, value->>11, value->>12) AS TEXT),
    CAST(substr(?2, value->>13, value->>14) AS TEXT), CAST(substr(?2, value->>15, value->>16) AS TEXT),
    coalesce(substr(?2, value->>17, value->>18), x''), value->>19
FROM json_each(?1);

-- name: update
INSERT INTO tickloop_jobs (name, status, failing, next_at, wake_at, deadline_at, expires_at, written_at,
    progress, history, schedule, policy, payload, handler)
SELECT value->>0, value->>2, value->>3, value->>4, value->>5, value->>6, value->>7, value->>8,
    CAST(substr(?2, value->>9, value->>10) AS TEXT), CAST(substr(?2, value->>11, value->>12) AS TEXT),
    coalesce(CAST(substr(?2, value->>13, value->>14) AS TEXT), ''), '', x'', ''
FROM json_each(?1) WHERE true
ON CONFLICT (name) DO UPDATE SET status = excluded.status, failing = excluded.failing, next_at = excluded.next_at,
    wake_at = excluded.wake_at, deadline_at = excluded.deadline_at, expires_at = excluded.expires_at,
    written_at = excluded.written_at, progress = excluded.progress, history = excluded.history,
    schedule = coalesce(nullif(excluded.schedule, ''), schedule);

-- name: remove
DELETE FROM tickloop_jobs INDEXED BY tickloop_jobs_by_name WHERE name IN (SELECT value FROM json_each(?1));

-- name: listByNext
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ''
FROM tickloop_jobs INDEXED BY tickloop_jobs_by_next
WHERE next_at IS NOT NULL AND (next_at, name) >= (?1, ?2) ORDER BY next_at, name LIMIT ?3;

-- name: findAll
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ''
FROM tickloop_jobs INDEXED BY tickloop_jobs_by_name WHERE name >= ?1 AND status <> 'deleted' ORDER BY name LIMIT ?2;

-- name: findByStatus
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ''
FROM tickloop_jobs INDEXED BY tickloop_jobs_by_name WHERE name IN (
    SELECT name FROM json_each(?3) AS h CROSS JOIN json_each(?4) AS s CROSS JOIN tickloop_jobs INDEXED BY tickloop_jobs_by_name
    WHERE name IN (SELECT name FROM tickloop_jobs INDEXED BY tickloop_jobs_by_status
        WHERE status = s.value AND handler = h.value AND name >= ?1 AND (NOT ?5 OR next_at IS NULL) ORDER BY name LIMIT ?2)
    ORDER BY name LIMIT ?2)
ORDER BY name;

-- name: findFailing
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ''
FROM tickloop_jobs INDEXED BY tickloop_jobs_by_name WHERE name IN (
    SELECT name FROM json_each(?3) AS h CROSS JOIN tickloop_jobs INDEXED BY tickloop_jobs_by_name
    WHERE name IN (SELECT name FROM tickloop_jobs INDEXED BY tickloop_jobs_by_failing
        WHERE failing AND handler = h.value AND name >= ?1 ORDER BY name LIMIT ?2)
    ORDER BY name LIMIT ?2)
ORDER BY name;

-- name: findStuck
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, payload, ''
FROM tickloop_jobs INDEXED BY tickloop_jobs_by_deadline
WHERE deadline_at <= ?4 AND name >= ?1 AND handler IN (SELECT value FROM json_each(?3)) ORDER BY name LIMIT ?2;

-- name: stuck
SELECT name, handler FROM tickloop_jobs INDEXED BY tickloop_jobs_by_deadline WHERE deadline_at <= ?1;

-- name: handlers
WITH RECURSIVE found(s, h) AS (
    VALUES ('waiting', ''), ('running', ''), ('retrying', ''), ('paused', ''), ('done', '')
    UNION ALL
    SELECT s, (SELECT handler FROM tickloop_jobs INDEXED BY tickloop_jobs_by_status WHERE status = s AND handler > h ORDER BY handler LIMIT 1)
    FROM found WHERE h IS NOT NULL)
SELECT DISTINCT h FROM found WHERE h > '';

-- name: counts
SELECT value,
    (SELECT count(*) FROM (SELECT 1 FROM tickloop_jobs INDEXED BY tickloop_jobs_by_wake WHERE handler = value AND wake_at <= ?2 LIMIT ?3)),
    (SELECT count(*) FROM (SELECT 1 FROM tickloop_jobs INDEXED BY tickloop_jobs_by_status WHERE status = 'running' AND handler = value LIMIT ?3)),
    (SELECT count(*) FROM (SELECT 1 FROM tickloop_jobs INDEXED BY tickloop_jobs_by_status WHERE status = 'retrying' AND handler = value LIMIT ?3)),
    (SELECT count(*) FROM (SELECT 1 FROM tickloop_jobs INDEXED BY tickloop_jobs_by_failing WHERE failing AND handler = value LIMIT ?3)),
    (SELECT wake_at FROM tickloop_jobs INDEXED BY tickloop_jobs_by_wake WHERE handler = value AND wake_at <= ?2 ORDER BY wake_at LIMIT 1)
FROM json_each(?1);

-- name: limits
SELECT handler, max_runs FROM tickloop_limits;

-- name: lockLimit
SELECT max_runs FROM tickloop_limits WHERE handler = ?1;

-- name: setLimit
INSERT OR REPLACE INTO tickloop_limits (handler, max_runs) VALUES (?1, ?2);

-- name: liftLimit
DELETE FROM tickloop_limits WHERE handler = ?1;

-- name: leases
SELECT count(*) FROM tickloop_jobs INDEXED BY tickloop_jobs_by_status
WHERE status IN ('running', 'deleted') AND wake_at > ?2
    AND CASE WHEN instr(progress, '"handler":') THEN instr(progress, '"handler":' || ?3) ELSE handler = ?1 END;

-- name: chores
SELECT EXISTS (SELECT 1 FROM tickloop_jobs INDEXED BY tickloop_jobs_by_expiry WHERE expires_at <= ?1),
    EXISTS (SELECT 1 FROM tickloop_jobs INDEXED BY tickloop_jobs_by_written WHERE written_at > ?2);

-- name: lockAhead
SELECT name, handler, next_at, wake_at, expires_at, written_at, progress, history, policy, schedule, NULL, ''
FROM tickloop_jobs INDEXED BY tickloop_jobs_by_written WHERE written_at > ?1 LIMIT ?2;

-- name: removeExpired
DELETE FROM tickloop_jobs INDEXED BY tickloop_jobs_by_name
WHERE name IN (SELECT name FROM tickloop_jobs INDEXED BY tickloop_jobs_by_expiry WHERE expires_at <= ?1 LIMIT ?2)
RETURNING name, progress;

-- name: countRemovals
UPDATE tickloop_meta SET removals = removals + ?1 RETURNING removals;

-- name: addRemoved
INSERT INTO tickloop_removed (name, due_at, immediate, digest, serial)
SELECT value->>'Name', value->>'DueAt', value->>'Immediate', value->>'Digest', value->>'Serial' FROM json_each(?1) WHERE true
ON CONFLICT (name) DO UPDATE SET due_at = max(excluded.due_at, due_at),
    immediate = excluded.immediate, digest = excluded.digest, serial = excluded.serial;

-- name: readRemoved
SELECT name, due_at, immediate, digest FROM json_each(?1) CROSS JOIN tickloop_removed ON name = value;

-- name: deleteRemoved
DELETE FROM tickloop_removed WHERE name = ?1;

-- name: forgetRemoved
DELETE FROM tickloop_removed INDEXED BY tickloop_removed_by_serial WHERE serial <= ?1 RETURNING due_at;

-- name: forgottenUntil
SELECT forgotten_until FROM tickloop_meta;

-- name: raiseForgotten
UPDATE tickloop_meta SET forgotten_until = ?1 WHERE forgotten_until < ?1;
