-- A memory's `record` has its latest observations and actions. The others are here, so that adding one
-- rewrites none of them.
CREATE TABLE earlier_steps (
    memory TEXT NOT NULL,
    place INTEGER NOT NULL,  -- the bytes of this step and of those before it, which also orders them
    list TEXT NOT NULL,  -- observations or actions
    record TEXT NOT NULL
) STRICT;

CREATE UNIQUE INDEX earlier_steps_in_order ON earlier_steps (memory, place);

CREATE TRIGGER steps_go AFTER DELETE ON memories BEGIN
    DELETE FROM earlier_steps WHERE memory = old.id;
END;
