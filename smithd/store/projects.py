"""Which stored projects a person means by a name or a folder."""

import apsw


def project_names(db: apsw.Connection, wanted: str) -> list[str]:
    """The stored values of `project` that go by `wanted`.

    That is the project itself, or else the repository of that remote, or else each project whose path
    ends in it. Clones of one remote are one project, wherever they lie.
    """
    exact = db.execute("SELECT 1 FROM sessions WHERE project = ? LIMIT 1", (wanted,)).get
    names = [wanted]
    if not exact and wanted:
        query = """
            SELECT DISTINCT project FROM sessions WHERE project NOT NULL AND (
                remote = ?1 OR substr(lower(project), -length(?2)) = lower(?2))"""
        names = [name for (name,) in db.execute(query, (wanted, "/" + wanted.strip("/")))] or names
    clones = """
        SELECT DISTINCT project FROM sessions WHERE remote IN (
            SELECT remote FROM sessions WHERE project = ? AND remote NOT NULL)"""
    return sorted({*names, *(clone for name in names for (clone,) in db.execute(clones, (name,)) if clone)})
