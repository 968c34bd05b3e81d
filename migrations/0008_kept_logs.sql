-- The version of the format that read the file. 0 stands for the first, from before logs were kept.
ALTER TABLE log_files ADD COLUMN version INTEGER NOT NULL DEFAULT 0;

-- smith's own copy of a log (see store/kept/). A file that has lost lines has older copies too.
CREATE TABLE kept_logs (
    key INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    format TEXT NOT NULL,
    version INTEGER NOT NULL,  -- of the format, when it last read this
    layout TEXT NOT NULL,  -- lines, document, text or rows
    modified_at INTEGER NOT NULL,
    state TEXT NOT NULL,  -- the format's, before the first record
    trimmed INTEGER NOT NULL,  -- whether the file had lost its head
    tables TEXT NOT NULL,  -- of a database: the columns that were read, as JSON
    calls TEXT NOT NULL,  -- the ids of the latest calls whose output is not kept, as JSON
    lacks TEXT,  -- why it has no text, or not all: keeping was `off`, or the log is `unfit`
    current INTEGER NOT NULL,  -- whether `log_files` tells how far this one goes
    wary INTEGER NOT NULL  -- whether later records may repeat something that was deleted
) STRICT;

CREATE INDEX kept_logs_by_path ON kept_logs (path);

-- Plain zstd frames. Each record is a line with the number that it had in the log.
CREATE TABLE kept_frames (
    key INTEGER PRIMARY KEY,
    log INTEGER NOT NULL,
    line INTEGER NOT NULL,  -- the first one's number
    offset INTEGER NOT NULL,  -- where in the file the reading began that made it
    size INTEGER NOT NULL,  -- unpacked
    frame BLOB NOT NULL
) STRICT;

CREATE INDEX kept_frames_in_order ON kept_frames (log, line);

-- Which sessions a log holds, and what it gave them.
CREATE TABLE kept_sessions (
    log INTEGER NOT NULL,
    session TEXT NOT NULL,  -- empty for those that are excluded
    traces BLOB NOT NULL  -- a zstd frame of JSON: pairs of a line and a trace's id, or '' for the session's fields
) STRICT;

CREATE INDEX kept_sessions_by_log ON kept_sessions (log, session);
CREATE INDEX kept_sessions_by_session ON kept_sessions (session);
