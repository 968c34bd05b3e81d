-- Instants are microseconds since 1970, in UTC. `change` is the store-wide number of a row's last write.
-- A session's rises with each change to its entries too, which is how changed entries are found.

CREATE TABLE state (
    name TEXT PRIMARY KEY,
    value ANY NOT NULL
) STRICT, WITHOUT ROWID;

INSERT INTO state VALUES ('change', 0), ('drift', 0), ('index_version', '');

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
