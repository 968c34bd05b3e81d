"""The files around a rollout: the index of names, and the other rollouts.

A thread that is reverted goes on in a further rollout, whose name has the thread's id and then its own.
"""

import functools
import re
from pathlib import Path

from smithd.formats import Source
from smithd.model import JsonObject

from ..common.fields import as_count, as_object, as_text
from ..common.logs import UUID

ROOTS = ("sessions", "archived_sessions")
INDEX = "session_index.jsonl"

_NAME = re.compile(rf"rollout-.*-({UUID.pattern})(?:_({UUID.pattern}))?\.jsonl(?:\.zst|\.gz)?")
# By thread, and then by the rollout's id.
_Rollouts = dict[str, dict[str, Path]]


def _home(source: Source) -> Path | None:
    folders = (*source.found_at.parents, *source.path.parents)
    return next((folder.parent for folder in folders if folder.name in ROOTS), None)


def names_in(index: Source) -> dict[str, str]:
    """Each thread's latest name."""
    entries = ((as_text(line.get("id")), as_text(line.get("thread_name"))) for line in index.records())
    return {thread: name for thread, name in entries if thread and name}


def indexed_title(source: Source, thread: str) -> str | None:
    if (home := _home(source)) is None:
        return None
    try:
        status = (home / INDEX).stat()
        return _titles(home / INDEX, (status.st_mtime_ns, status.st_size)).get(thread)
    except FileNotFoundError:
        return None
    except OSError as error:
        source.warn(f"the title is unknown, as {INDEX} cannot be read: {error}")
        return None


@functools.lru_cache(maxsize=2)
def _titles(index: Path, _stamp: tuple[int, int]) -> dict[str, str]:
    """The file's time and size are only the cache's key."""
    return names_in(Source(index))


def rollout_id(source: Source) -> str | None:
    named = _NAME.fullmatch(source.path.name)
    return (named[2] or named[1]) if named else None


def rollouts_of(source: Source, thread: str) -> dict[str, Path]:
    """A thread's rollouts by their ids, the oldest first."""
    found = _rollouts(source).get(thread, {})
    if all(path.exists() for path in found.values()):
        return found
    _listing.cache_clear()  # Codex has packed or deleted one since.
    return _rollouts(source).get(thread, {})


def rollout_named(source: Source, id: str) -> Path | None:
    thread = next((thread for thread, found in _rollouts(source).items() if id in found), "")
    return rollouts_of(source, thread).get(id)


def _rollouts(source: Source) -> _Rollouts:
    """All of Codex's rollouts or, for one that was copied elsewhere, those beside it."""
    if home := _home(source):
        folders, pattern = tuple(home / root for root in ROOTS), "**/rollout-*"
        # Codex adds rollouts only to the latest day's folder, and to the archive.
        day = folders[0]
        for _ in ("year", "month", "day"):
            day = max(day.glob("[0-9]*/"), default=day)
        growing = [day, folders[1]]
    else:
        folders, pattern, growing = (source.path.parent,), "rollout-*", [source.path.parent]
    stamp = tuple(folder.stat().st_mtime_ns for folder in growing if folder.is_dir())
    listed, named = _listing(folders, pattern, stamp), _NAME.fullmatch(source.path.name)
    if named and rollout_id(source) not in listed.get(named[1], {}) and source.path.exists():
        _listing.cache_clear()  # Older days have come from elsewhere.
    return _listing(folders, pattern, stamp)


@functools.lru_cache(maxsize=4)
def _listing(folders: tuple[Path, ...], pattern: str, _stamp: tuple[int, ...]) -> _Rollouts:
    """The ids are UUIDs that begin with their time."""
    paths = (path for folder in folders for path in folder.glob(pattern))
    names = ((named, path) for path in paths if (named := _NAME.fullmatch(path.name)))
    found: _Rollouts = {}
    # Of a packed and a plain file, the plain one counts.
    for thread, id, path in sorted((named[1], named[2] or "", path) for named, path in names):
        found.setdefault(thread, {}).setdefault(id or thread, path)
    return found


def reverted_from(source: Source, thread: str) -> int | None:
    """The ordinal from which a rollout's lines were taken back, if the thread has gone on in a later one."""
    rollouts, own = rollouts_of(source, thread), rollout_id(source)
    base: JsonObject | None = None
    ends: list[int] = []
    # From the latest rollout back along those that it builds on.
    for id, path in reversed(rollouts.items()) if own in rollouts else ():
        is_base = base is None or base.get("thread_id") == id
        if id == own:
            return min(ends, default=None) if is_base else 0
        if is_base and (head := Source(path).head):
            base = as_object(as_object(head[0].get("payload")).get("history_base"))
            ends.append(as_count(base.get("end_ordinal_exclusive")))
    return None


def folder_in(line: JsonObject) -> str | None:
    """The thread's folder, if this line gives its settings."""
    item = as_object(line.get("payload"))
    if item.get("type") == "thread_settings_applied":
        return as_text(as_object(item.get("thread_settings")).get("cwd"))
    return as_text(item.get("cwd")) if line.get("type") == "turn_context" else None


def latest_folder(source: Source, thread: str) -> str | None:
    """Where a thread is now, if another file has the last word on that. Files are read in any order."""
    latest = None
    for id, path in list(rollouts_of(source, thread).items())[-1:]:
        for line in Source(path).records() if id != rollout_id(source) else ():
            latest = folder_in(line) or latest
    return latest
