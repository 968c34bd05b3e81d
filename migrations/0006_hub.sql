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

-- It is 1 while history is synced, except while the hub's own changes are taken in.
INSERT INTO state VALUES ('syncing', 0);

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
