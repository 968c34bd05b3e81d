"""What is watched: its SQL and its methods."""

import os
from collections import Counter
from typing import NamedTuple

import apsw
import msgspec

from smithd.daemon.ingest.batch import LogFile
from smithd.daemon.ingest.discovery import known_locations
from smithd.daemon.store import state
from smithd.daemon.store.values import from_json, to_json
from smithd.daemon.store.writer import Transaction
from smithd.formats import installed_formats
from smithd.model import Problem
from smithd.protocol.imports import Removed, Sources, WatchedSource
from smithd.windows import windows_home

# A file with such a name is probably meant to be a log, so it is worth telling that it is none.
_LOG_ENDINGS = (".jsonl", ".ndjson", ".jsonl.zst", ".jsonl.gz")
_MAX_PROBLEMS = 100


class Watched(NamedTuple):
    path: str
    format: str | None
    known: bool
    user: str | None


def watched(db: apsw.Connection) -> list[Watched]:
    rows = db.execute("SELECT path, format, known, user FROM sources WHERE NOT removed ORDER BY path")
    return [Watched(path, format, bool(known), user) for path, format, known, user in rows]


def removed(db: apsw.Connection) -> set[str]:
    return {path for (path,) in db.execute("SELECT path FROM sources WHERE removed")}


def add(tx: Transaction, paths: list[str], format: str | None, known: bool, user: str | None = None) -> None:
    """Watch these paths. A known place that the user has removed stays removed."""
    update = "UPDATE SET format = ?2, removed = 0, user = nullif(coalesce(?4, user), '')"
    conflict = "NOTHING" if known else update
    query = f"INSERT INTO sources VALUES (?1, ?2, ?3, 0, nullif(?4, '')) ON CONFLICT DO {conflict}"
    tx.db.executemany(query, [(path, format, known, user) for path in paths])


def remove(tx: Transaction, path: str) -> Removed:
    real = os.path.realpath(path)
    same = [source.path for source in watched(tx.db) if os.path.realpath(source.path) == real]
    tx.db.executemany("UPDATE sources SET removed = 1 WHERE path = ?", [(each,) for each in same])
    return Removed(bool(same))


def give_users(db: apsw.Connection, files: list[LogFile], user: str | None) -> None:
    """Each file's is the one that is asked for, or the one that it had, or that of the source around it."""
    owned = sorted(
        (os.path.realpath(source.path), source.user or "") for source in watched(db) if source.user
    )
    query = "SELECT path, user FROM log_files WHERE path = ?"
    earlier = dict(db.executemany(query, [(file.path,) for file in files]))
    for file in files:
        paths = (file.path, file.found_at or "")
        around = (x for top, x in reversed(owned) if any(f"{path}/".startswith(f"{top}/") for path in paths))
        file.user = (earlier.get(file.path) or next(around, None)) if user is None else (user or None)


def remember_environment(tx: Transaction, env: dict[str, str]) -> None:
    """Keep what tells where the user's tools have their logs, for finding new places later."""
    names = {"HOME", *(name for format in installed_formats().values() for name in format.variables)}
    kept = {name: value for name, value in env.items() if name in names}
    state.put(tx.db, "environment", to_json(kept | {"USERPROFILE": windows_home(env) or ""}))


def new_places(db: apsw.Connection) -> list[str]:
    """The known tools' places that are not sources yet, as those of a new project."""
    env = from_json(state.get(db, "environment"))
    found = {*known_locations(env), *in_projects(db, [])} if env else set()
    return sorted(found - {path for (path,) in db.execute("SELECT path FROM sources")})


def in_projects(db: apsw.Connection, more: list[str]) -> list[str]:
    """The logs that lie in the folders of the stored projects, and in `more` folders, as aider's do."""
    names = [name for format in installed_formats().values() for name in format.project_files]
    folders = {*more, *(project for (project,) in db.execute("SELECT DISTINCT project FROM sessions"))}
    paths = {
        os.path.join(folder, name) for folder in folders if folder and os.path.isabs(folder) for name in names
    }
    return sorted(filter(os.path.isfile, paths - removed(db)))


def describe(db: apsw.Connection, trouble: str | None) -> Sources:
    """`trouble` is what keeps the watcher from noticing changes at once."""
    return Sources([_describe(db, source, trouble) for source in watched(db)])


def _describe(db: apsw.Connection, source: Watched, trouble: str | None) -> WatchedSource:
    real, exists = os.path.realpath(source.path), os.path.exists(source.path)
    query = """
        SELECT path, format, errors, unknown FROM log_files
        WHERE path = ?1 OR (path > ?1 || '/' AND path < ?1 || '0') ORDER BY modified_at DESC"""
    rows = [row for row in db.execute(query, (real,)) if os.path.exists(row[0])]
    problems = [Problem(source.path, trouble)] if trouble and exists else []
    if exists and not os.access(real, os.R_OK):
        problems.append(Problem(source.path, "Permission denied"))
    unknown = Counter[str]()
    for path, format, errors, types in rows:
        unknown.update(from_json(types))
        if format or path == real or (path.endswith(_LOG_ENDINGS) and os.path.getsize(path)):
            problems += msgspec.json.decode(errors, type=list[Problem])
    formats = [format for _, format, *_ in rows if format]
    query = """SELECT count(DISTINCT path), coalesce(sum(octet_length(frame)), 0)
        FROM kept_logs k CROSS JOIN kept_frames ON log = k.key
        WHERE path = ?1 OR (path > ?1 || '/' AND path < ?1 || '0')"""
    kept, kept_bytes = db.execute(query, (real,)).get
    return WatchedSource(
        path=source.path,
        format=source.format,
        known=source.known,
        user=source.user,
        exists=exists,
        files=len(formats),
        ignored=len(rows) - len(formats),
        formats=sorted(set(formats)),
        problems=problems[:_MAX_PROBLEMS],
        kept=kept,
        kept_bytes=kept_bytes,
        unknown=dict(unknown.most_common(_MAX_PROBLEMS)),
    )
