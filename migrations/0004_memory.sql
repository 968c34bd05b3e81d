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

INSERT INTO state VALUES ('consolidated', 0), ('consolidated_at', 0), ('evicted', 0);
