-- Turns follow from the traces (see daemon/store/turns.py). They are never synced or exported.
CREATE TABLE turns (
    session INTEGER NOT NULL,
    number INTEGER NOT NULL,
    place INTEGER NOT NULL,  -- how many of the session's traces come before it
    first_trace TEXT NOT NULL,
    reach INTEGER NOT NULL,  -- the time of the latest trace that it, or an earlier turn, is made from
    waits INTEGER NOT NULL,  -- whether one of its calls has no result yet
    request TEXT,  -- the id of its prompt, if a person wrote that
    failed TEXT NOT NULL,  -- the id of each failed call's last result, as JSON
    record BLOB NOT NULL,  -- the whole turn, as MessagePack under zlib
    UNIQUE (session, number)
) STRICT;

CREATE INDEX turns_by_reach ON turns (session, reach);

-- What each session's turns were built from.
CREATE TABLE turn_builds (
    session INTEGER PRIMARY KEY,
    change INTEGER NOT NULL,
    version INTEGER NOT NULL
) STRICT;

-- A turn quotes its traces, so it goes with any of them. A trace that is edited or blanked is deleted first.
CREATE TRIGGER trace_takes_its_turns AFTER DELETE ON entries WHEN old.position NOT NULL BEGIN
    DELETE FROM turns WHERE session = old.session AND reach >= old.created_at;
    UPDATE turn_builds SET change = -1 WHERE session = old.session AND change != -1;
END;

CREATE TRIGGER session_takes_its_turns AFTER DELETE ON sessions BEGIN
    DELETE FROM turns WHERE session = old.key;
    DELETE FROM turn_builds WHERE session = old.key;
END;

CREATE TRIGGER folder_takes_its_turns AFTER UPDATE OF cwd, project ON sessions
WHEN coalesce(old.cwd, old.project) IS NOT coalesce(new.cwd, new.project) BEGIN
    DELETE FROM turns WHERE session = old.key;
    DELETE FROM turn_builds WHERE session = old.key;
END;
