-- What the person has marked. Imports change none of it, and it makes no session recent.
ALTER TABLE sessions ADD COLUMN given_title TEXT;
ALTER TABLE sessions ADD COLUMN starred INTEGER;
ALTER TABLE sessions ADD COLUMN marked_at INTEGER;

-- They are built again. The new column stands before the record, so that reading it skips that.
DROP TABLE turns;
DELETE FROM turn_builds;
CREATE TABLE turns (
    session INTEGER NOT NULL,
    number INTEGER NOT NULL,
    place INTEGER NOT NULL,  -- how many of the session's traces come before it
    first_trace TEXT NOT NULL,
    reach INTEGER NOT NULL,  -- the time of the latest trace that it, or an earlier turn, is made from
    waits INTEGER NOT NULL,  -- whether one of its calls has no result yet
    request TEXT,  -- the id of its prompt, if a person wrote that
    failed TEXT NOT NULL,  -- the id of each failed call's last result, as JSON
    ending TEXT NOT NULL,  -- see smithd/turns/standing.py
    record BLOB NOT NULL,  -- the whole turn, as MessagePack under zlib
    UNIQUE (session, number)
) STRICT;

CREATE INDEX turns_by_reach ON turns (session, reach);

-- What a turn can be looked up by (see smithd/turns/facets.py).
CREATE TABLE facets (
    session INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    trace TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (session, turn, number)
) STRICT, WITHOUT ROWID;

CREATE INDEX facets_by_name ON facets (kind, name);

CREATE TRIGGER turn_takes_its_facets AFTER DELETE ON turns BEGIN
    DELETE FROM facets WHERE session = old.session AND turn = old.number;
END;
