-- The time that a log gave, where that would have put the trace out of the log's order (see ingest/timing.py).
ALTER TABLE entries ADD COLUMN logged_at INTEGER;

-- For finding the sessions that hold a message: a fork's origin, or a log that was moved.
DROP INDEX messages_by_time;
CREATE INDEX messages_by_text ON entries (digest, created_at) WHERE kind = 'message';
-- For finding a blanked trace of which a fork brings a copy.
CREATE INDEX edited_by_time ON entries (created_at) WHERE updated_at NOT NULL;

-- The traces that a fork begins with. Each is stored once, as `original` in the session `holder`.
CREATE TABLE inherited (
    session TEXT NOT NULL,
    trace TEXT NOT NULL,
    holder TEXT NOT NULL,
    original TEXT NOT NULL,
    PRIMARY KEY (session, trace)
) STRICT, WITHOUT ROWID;

CREATE INDEX inherited_by_holder ON inherited (holder, original);

-- The session that each conversation of a log became, where its importer could only guess an id.
CREATE TABLE log_sessions (
    guess TEXT NOT NULL,
    log TEXT NOT NULL,
    session TEXT NOT NULL,
    settled INTEGER NOT NULL,  -- whether the lines that are appended to the log surely belong to it
    PRIMARY KEY (guess, log)
) STRICT, WITHOUT ROWID;

CREATE INDEX log_sessions_by_session ON log_sessions (session);

-- Imported traces that were deleted, to know them again in a fork or a moved log (see store/graves.py).
CREATE TABLE graves (
    session TEXT NOT NULL,
    trace TEXT NOT NULL,
    twin INTEGER NOT NULL,  -- a digest of its id and time
    mark INTEGER,  -- a keyed digest of what it said. Null, like `logged_at`, if an export brought the row
    logged_at INTEGER,
    position INTEGER,  -- if it went with its whole session
    PRIMARY KEY (session, trace)
) STRICT, WITHOUT ROWID;

CREATE INDEX graves_by_twin ON graves (twin);
CREATE INDEX graves_by_mark ON graves (mark, logged_at);

-- The texts that were forgotten from a session, to know them again in it (see store/fingerprints.py).
CREATE TABLE fingerprints (
    session TEXT NOT NULL,
    size INTEGER NOT NULL,
    total INTEGER NOT NULL,
    hash BLOB NOT NULL,
    PRIMARY KEY (session, hash)
) STRICT, WITHOUT ROWID;

INSERT INTO state VALUES ('fingerprint_key', randomblob(32));

---- What release 0.1.0 stored

-- It marked a fork's copies with tombstones of this machine alone.
INSERT OR IGNORE INTO inherited
SELECT t.session, t.trace, s.id, t.trace
FROM entries e CROSS JOIN tombstones t ON t.trace = e.id CROSS JOIN sessions s ON s.key = e.session
WHERE t.life = -1 AND e.position NOT NULL AND s.id != t.session AND s.source IN ('claude-code', 'pi', 'jsonl')
    AND EXISTS (SELECT 1 FROM tombstones WHERE life = -1);
DELETE FROM tombstones WHERE (session, trace) IN (SELECT session, trace FROM inherited);
-- Among home-made logs it took different messages for copies, so those are judged anew when they are read.
DELETE FROM inherited WHERE holder IN (SELECT id FROM sessions WHERE source = 'jsonl');

INSERT INTO log_sessions
SELECT id, log, id, 1 FROM sessions
WHERE log != '-' AND source IN ('agentsmith', 'aider', 'anthropic', 'cursor', 'jsonl', 'openai-chat', 'sharegpt');

-- Reading these again stores the messages that were taken for copies, and gives local times. It tells what
-- forks begin with, and what was blanked or deleted.
UPDATE log_files SET stamp = '', fingerprint = -1
WHERE format IN ('agentsmith', 'anthropic', 'jsonl', 'llm', 'openai-chat', 'opencode', 'sharegpt')
    -- Claude Code and pi end a log's name with its session's UUID.
    OR substr(path, -42, 36) IN (SELECT session FROM tombstones WHERE trace = '')
    OR path IN (
        SELECT log FROM sessions
        WHERE (source = 'codex' AND parent IS NULL AND metadata ->> 'forked_from' NOT NULL) OR key IN (
            SELECT session FROM entries INDEXED BY edited_by_time
            WHERE updated_at NOT NULL AND instr(content, '[forgotten]')));
