-- The logs that smith wrote for an agent to resume. Up to `written_at` they repeat the session `origin`.
CREATE TABLE written_logs (
    session TEXT PRIMARY KEY,
    origin TEXT NOT NULL,
    -- The place of the last trace that was written, which may be deleted before the agent goes on.
    through_time INTEGER NOT NULL,
    through_position INTEGER NOT NULL,
    cwd TEXT NOT NULL,
    written_at INTEGER NOT NULL,
    is_fork INTEGER NOT NULL,
    path TEXT  -- null if the agent has loaded it into its database
) STRICT;
