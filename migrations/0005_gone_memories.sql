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
