-- The project of each record, with the repository that lay at that path when the record was stored.
-- So a moved repository keeps its history, and another one at its old path has none. See store/projects.py.
CREATE TABLE project_records (
    type TEXT NOT NULL,  -- session, memory, diary or namespace
    id TEXT NOT NULL,
    project TEXT NOT NULL,
    remote TEXT NOT NULL DEFAULT '',  -- a session's own
    checkout TEXT NOT NULL DEFAULT '',  -- as JSON, which the daemon fills in: see store/checkouts.py
    UNIQUE (type, id)
) STRICT;

CREATE INDEX project_records_by_project ON project_records (project, remote, checkout);
CREATE INDEX sessions_by_user ON sessions (user) WHERE user NOT NULL;

INSERT INTO project_records (type, id, project, remote)
SELECT 'session', id, project, coalesce(remote, '') FROM sessions WHERE project NOT NULL
UNION ALL
SELECT 'memory', id, project, '' FROM memories WHERE project NOT NULL
UNION ALL
SELECT DISTINCT 'diary', id, labels ->> 'project', '' FROM entries WHERE session IS NULL AND type = 'diary'
ON CONFLICT DO NOTHING;

CREATE TRIGGER session_joins_project AFTER INSERT ON sessions WHEN new.project NOT NULL BEGIN
    INSERT INTO project_records (type, id, project, remote)
    VALUES ('session', new.id, new.project, coalesce(new.remote, '')) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER session_changes_project AFTER UPDATE OF id, project, remote ON sessions BEGIN
    DELETE FROM project_records
    WHERE type = 'session' AND id = old.id AND (id != new.id OR project IS NOT new.project);
    INSERT INTO project_records (type, id, project, remote)
    SELECT 'session', new.id, new.project, coalesce(new.remote, '') WHERE new.project NOT NULL
    ON CONFLICT DO UPDATE SET remote = excluded.remote;
END;

CREATE TRIGGER session_leaves_project AFTER DELETE ON sessions BEGIN
    DELETE FROM project_records WHERE type = 'session' AND id = old.id;
END;

CREATE TRIGGER memory_joins_project AFTER INSERT ON memories WHEN new.project NOT NULL BEGIN
    INSERT INTO project_records (type, id, project) VALUES ('memory', new.id, new.project) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER memory_changes_project AFTER UPDATE OF project ON memories WHEN old.project IS NOT new.project BEGIN
    DELETE FROM project_records WHERE type = 'memory' AND id = old.id;
    INSERT INTO project_records (type, id, project) SELECT 'memory', new.id, new.project WHERE new.project NOT NULL;
END;

CREATE TRIGGER memory_leaves_project AFTER DELETE ON memories BEGIN
    DELETE FROM project_records WHERE type = 'memory' AND id = old.id;
END;

CREATE TRIGGER lesson_leaves_project AFTER DELETE ON entries WHEN old.type = 'diary' BEGIN
    DELETE FROM project_records WHERE type = 'diary' AND id = old.id;
END;

-- MCP's claims in a repository with no remote are in `project:FOLDER`, or else in `project:FOLDER//2` and so on.
CREATE TRIGGER namespace_joins_project AFTER INSERT ON namespaces WHEN new.name GLOB 'project:/*' BEGIN
    INSERT INTO project_records (type, id, project)
    VALUES ('namespace', new.name, substr(new.name, 9, instr(new.name || '//', '//') - 9)) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER namespace_leaves_project AFTER DELETE ON namespaces BEGIN
    DELETE FROM project_records WHERE type = 'namespace' AND id = old.name;
END;
