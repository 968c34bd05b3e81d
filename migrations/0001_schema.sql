-- Instants are microseconds since 1970, in UTC. `change` is the store-wide number of a row's last write.
-- A session's rises with each change to its entries too, which is how changed entries are found.

-- Single values, which store/state.py lists.
CREATE TABLE state (
    name TEXT PRIMARY KEY,
    value ANY NOT NULL
) STRICT, WITHOUT ROWID;

INSERT INTO state VALUES
    ('change', 0), ('token', 0), ('drift', 0), ('index_version', ''),
    ('consolidated', 0), ('consolidated_at', 0), ('evicted', 0), ('syncing', 0);

---- History

CREATE TABLE sessions (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    source TEXT,
    project TEXT,
    cwd TEXT,
    remote TEXT,
    branch TEXT,
    host TEXT,
    user TEXT,
    agent TEXT,
    parent TEXT,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    touched_at INTEGER,  -- of the last edit, which updated_at follows too
    blanked_at INTEGER,  -- when words were last taken out of its fields, which no import then puts back
    start_given INTEGER NOT NULL,  -- else created_at follows the earliest trace
    unmasked INTEGER NOT NULL DEFAULT 0,  -- written with `mask: false`
    trace_count INTEGER NOT NULL DEFAULT 0,
    next_position INTEGER NOT NULL DEFAULT 0,
    change INTEGER NOT NULL,
    sent INTEGER NOT NULL DEFAULT 0,  -- the change up to which a hub has it
    stamps TEXT,  -- when each field was last set, as JSON, unless that was at its creation
    title TEXT,
    opening TEXT,
    log TEXT,
    metadata TEXT,
    summary TEXT
) STRICT;

CREATE INDEX sessions_by_start ON sessions (created_at);
CREATE INDEX sessions_by_update ON sessions (updated_at);
CREATE INDEX sessions_by_project ON sessions (project, remote);
CREATE INDEX sessions_by_remote ON sessions (remote, project) WHERE remote IS NOT NULL;
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE INDEX sessions_by_change ON sessions (change);

-- Everything that can be searched: traces, and documents such as titles, which have no position.
-- Keys ascend in the order in which search prefers entries (see store/keys.py).
-- The long columns come last, so that reading the others never walks through them.
CREATE TABLE entries (
    key INTEGER PRIMARY KEY,
    session INTEGER,
    position INTEGER,
    change INTEGER NOT NULL,
    revised_at INTEGER,  -- when it last replaced an earlier version
    id_digest INTEGER NOT NULL,
    type TEXT NOT NULL,
    id TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    digest INTEGER NOT NULL,  -- of the content, to tell identical texts without reading them
    role TEXT,
    kind TEXT,
    name TEXT,
    success INTEGER,
    stopped TEXT,
    action TEXT,
    call_id TEXT,
    model TEXT,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cache_read_tokens INTEGER,
    cache_write_tokens INTEGER,
    command TEXT,
    paths TEXT,
    run TEXT,
    updated_at INTEGER,  -- set by an edit, which no import then undoes
    labels TEXT,  -- the project, user and agent of a document that has no session to take them from
    metadata TEXT,
    masked TEXT,  -- what is indexed, where the content is stored with its secrets
    content TEXT NOT NULL,
    parts TEXT
) STRICT;

-- A third the size of an index of the ids. The one writer looks here before it adds an id to a session.
CREATE INDEX entries_by_id ON entries (session, id_digest);
CREATE INDEX entries_in_order ON entries (session, created_at, position);
CREATE INDEX task_entries ON entries (id_digest) WHERE type = 'task';
CREATE INDEX messages_by_time ON entries (created_at) WHERE kind = 'message';

-- The words of each entry under its key, already folded and split (see store/words.py).
CREATE VIRTUAL TABLE words USING fts5 (text, content = '', columnsize = 0, tokenize = 'ascii');
CREATE VIRTUAL TABLE vocabulary USING fts5vocab (words, row);
-- One segment for a whole batch of an import, and fewer merges of those.
INSERT INTO words (words, rank) VALUES ('hashsize', 33554432), ('automerge', 16), ('crisismerge', 40), ('usermerge', 2);

-- What was deleted, so that no import brings it back. An empty trace stands for the whole session.
CREATE TABLE tombstones (
    session TEXT NOT NULL,
    trace TEXT NOT NULL,
    change INTEGER NOT NULL,
    life INTEGER NOT NULL,  -- see store/tombstones.py
    barred INTEGER NOT NULL DEFAULT 1,  -- 0 once an import was told to restore it
    PRIMARY KEY (session, trace)
) STRICT, WITHOUT ROWID;

-- The files and folders that are watched. A tool's own place is `known`.
CREATE TABLE sources (
    path TEXT PRIMARY KEY,
    format TEXT,
    known INTEGER NOT NULL,
    removed INTEGER NOT NULL
) STRICT;

-- How far each file has been read. A row commits together with the traces that it accounts for.
CREATE TABLE log_files (
    path TEXT PRIMARY KEY,
    stamp TEXT NOT NULL,  -- changes whenever the file does
    format TEXT,  -- null for a file that is no log
    offset INTEGER NOT NULL,
    line INTEGER NOT NULL,
    fingerprint INTEGER NOT NULL,  -- of the bytes before the offset, to notice a rewrite
    state TEXT NOT NULL,
    modified_at INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    errors TEXT NOT NULL
) STRICT;

-- Titles that one log gave for the session of another, which has not arrived yet.
CREATE TABLE title_hints (
    folder TEXT NOT NULL,
    trace TEXT NOT NULL,
    id_digest INTEGER NOT NULL,
    title TEXT NOT NULL,
    PRIMARY KEY (folder, trace)
) STRICT, WITHOUT ROWID;

-- For people who open the file in sqlite3.
CREATE VIEW traces AS
SELECT sessions.id AS session, entries.id, position, role, kind, name, content, success,
       strftime('%Y-%m-%dT%H:%M:%fZ', entries.created_at / 1e6, 'unixepoch') AS created_at
FROM entries JOIN sessions ON sessions.key = entries.session
WHERE position IS NOT NULL;

---- Tasks and locks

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

---- Meaning

-- What entries mean, by the model that `state` names, or else as their writers gave it.
-- A plain table and not vec0, which applies most conditions only after it has chosen the nearest.
CREATE TABLE vectors (
    key INTEGER PRIMARY KEY,  -- the entry's
    session INTEGER NOT NULL,  -- 0 for none
    signs BLOB NOT NULL,  -- a bit a dimension, for a first quick scan
    vector BLOB NOT NULL  -- a signed byte a dimension
) STRICT;

CREATE INDEX vectors_by_session ON vectors (session, signs);

-- The entries that wait for the model. The newest has the lowest key.
CREATE TABLE unembedded (key INTEGER PRIMARY KEY) STRICT;

---- Runs and memories

CREATE TABLE runs (
    id TEXT NOT NULL UNIQUE,
    session INTEGER NOT NULL,
    status TEXT NOT NULL,
    agent_type TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    due_at INTEGER,  -- when it expires, unless it has ended
    record TEXT NOT NULL  -- the whole run, as JSON
) STRICT;

CREATE INDEX runs_by_session ON runs (session, created_at);
CREATE INDEX runs_by_start ON runs (created_at);
CREATE INDEX runs_by_due ON runs (due_at) WHERE due_at NOT NULL;

-- The columns repeat what queries need of `record`. Each memory also has an entry, for search.
CREATE TABLE memories (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    type TEXT NOT NULL,
    user TEXT,
    agent TEXT,
    project TEXT,
    -- The key of its task, or the digest that a fact shares with those that may contradict it.
    topic TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    touched_at INTEGER NOT NULL,  -- last said, changed or used
    due_at INTEGER,  -- when it expires, or counts as idle
    importance REAL NOT NULL,
    access_count INTEGER NOT NULL,
    superseded_by TEXT,
    supersedes TEXT,  -- the ids of the facts that a caller has replaced with it, as JSON
    record TEXT NOT NULL
) STRICT;

CREATE INDEX memories_by_topic ON memories (topic, type);
CREATE INDEX memories_by_type ON memories (type, user);
CREATE INDEX memories_by_start ON memories (created_at);
CREATE INDEX memories_by_due ON memories (due_at) WHERE due_at NOT NULL;
CREATE INDEX memories_that_supersede ON memories (supersedes) WHERE supersedes NOT NULL;

-- The memories that are no longer stored under their id, so that no import brings that version back.
CREATE TABLE gone_memories (
    id TEXT PRIMARY KEY,
    touched_at INTEGER NOT NULL,
    merged_into TEXT  -- the fact that said the same when it was imported
) STRICT, WITHOUT ROWID;

CREATE TRIGGER memory_goes AFTER DELETE ON memories BEGIN
    INSERT OR REPLACE INTO gone_memories VALUES (old.id, old.touched_at, NULL);
END;

CREATE TRIGGER memory_returns AFTER INSERT ON memories BEGIN
    DELETE FROM gone_memories WHERE id = new.id;
END;

---- Several machines

-- How far each machine's log on the hub has been read.
CREATE TABLE hub_cursors (
    machine TEXT PRIMARY KEY,
    number INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The sessions, and behind char(1) the memories, whose copy on the hub must be replaced whole.
CREATE TABLE unsent (
    name TEXT PRIMARY KEY,
    stamp INTEGER NOT NULL  -- differs after each change, so that one made during a sync is not lost
) STRICT, WITHOUT ROWID;

CREATE INDEX sessions_to_send ON sessions (key) WHERE change > sent;

-- `syncing` is 1 while history is synced, except while the hub's own changes are taken in.
CREATE TRIGGER send_new_memory AFTER INSERT ON memories WHEN (SELECT value FROM state WHERE name = 'syncing') BEGIN
    INSERT INTO unsent VALUES (char(1) || new.id, random()) ON CONFLICT DO UPDATE SET stamp = random();
END;

CREATE TRIGGER send_changed_memory AFTER UPDATE OF record ON memories
WHEN (SELECT value FROM state WHERE name = 'syncing') BEGIN
    INSERT INTO unsent VALUES (char(1) || new.id, random()) ON CONFLICT DO UPDATE SET stamp = random();
END;

CREATE TRIGGER send_gone_memory AFTER DELETE ON memories WHEN (SELECT value FROM state WHERE name = 'syncing') BEGIN
    INSERT INTO unsent VALUES (char(1) || old.id, random()) ON CONFLICT DO UPDATE SET stamp = random();
END;

-- Used only in hub.db, the daemon's copy of the shared tasks and locks.
CREATE TABLE shared_versions (
    name TEXT PRIMARY KEY,
    version TEXT NOT NULL,
    digest BLOB,  -- of its data, and null once it is deleted
    place TEXT  -- which task, lock or namespace it is, as JSON
) STRICT, WITHOUT ROWID;
