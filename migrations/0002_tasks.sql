INSERT INTO state VALUES ('token', 0);

-- A namespace's defaults, which are null until they are set, and its counters.
CREATE TABLE namespaces (
    name TEXT PRIMARY KEY,
    lease_ms INTEGER,
    ttl_ms INTEGER,
    max_attempts INTEGER,
    max_finished INTEGER,
    claims INTEGER NOT NULL DEFAULT 0,
    active_at INTEGER
) STRICT, WITHOUT ROWID;

CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    namespace TEXT NOT NULL,
    key TEXT NOT NULL,
    title TEXT NOT NULL,
    status TEXT NOT NULL,
    token INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    claimed_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    lease_ms INTEGER NOT NULL,
    ttl_ms INTEGER,
    -- When the lease of a pending task lapses, or a finished one expires.
    ends_at INTEGER,
    -- Whether that has passed and been told as an event.
    told INTEGER NOT NULL,
    -- Since it was last done, or expired.
    failures INTEGER NOT NULL,
    owner TEXT,
    request_id TEXT,
    session TEXT,
    -- The connection whose closing ends the lease.
    attached INTEGER,
    reason TEXT,
    earlier TEXT,
    result TEXT
) STRICT;

CREATE UNIQUE INDEX tasks_by_key ON tasks (namespace, key);
CREATE INDEX tasks_by_status ON tasks (namespace, status, updated_at);
CREATE INDEX tasks_by_end ON tasks (ends_at) WHERE ends_at NOT NULL AND NOT told;
CREATE INDEX tasks_by_connection ON tasks (attached) WHERE attached NOT NULL;

-- A lock that is released has no row.
CREATE TABLE locks (
    name TEXT PRIMARY KEY,
    token INTEGER NOT NULL,
    owner TEXT,
    request_id TEXT,
    attached INTEGER,
    lease_ms INTEGER NOT NULL,
    acquired_at INTEGER NOT NULL,
    lease_until INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The requests that have had a lock in the last hour, so that a late repeat does not win it again.
CREATE TABLE spent_requests (
    name TEXT NOT NULL,
    request_id TEXT NOT NULL,
    spent_at INTEGER NOT NULL,
    PRIMARY KEY (name, request_id)
) STRICT, WITHOUT ROWID;

CREATE INDEX spent_requests_by_time ON spent_requests (spent_at);
