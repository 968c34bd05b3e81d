"""Backups of the running store, and the list of where they lie."""

from contextlib import closing
from pathlib import Path

import apsw

from smithd.daemon.store.connection import open_reader
from smithd.daemon.store.copies import write_copy
from smithd.errors import ConflictError, StorageError, ValidationError
from smithd.paths import Places
from smithd.protocol.maintenance import Backup, MakeBackup


def back_up(places: Places, request: MakeBackup) -> Backup:
    target = _checked_target(places, request)
    try:
        with closing(open_reader(places.database)) as db:
            write_copy(db, target)
        with closing(open_reader(str(target))) as db:
            counts = db.execute("SELECT count(*), coalesce(sum(trace_count), 0) FROM sessions").get
        with open(places.backups, "a") as listed:
            listed.write(f"{target}\n")
        return Backup(str(target), target.stat().st_size, *counts)
    except (OSError, apsw.Error) as error:
        raise StorageError(f"cannot back up to {target}: {getattr(error, 'strerror', error)}") from error


def made_so_far(places: Places) -> list[str]:
    listed = Path(places.backups)
    return listed.read_text(errors="replace").split("\n") if listed.exists() else []


def _checked_target(places: Places, request: MakeBackup) -> Path:
    target = Path(request.path)
    if not target.is_absolute() or target.is_dir() or "\0" in request.path:
        raise ValidationError(f"`path` must be the whole path of a file, not {request.path!r}")
    real = target.resolve()
    own = ("smith", "config.toml", "hub.", "last-hub-key.", "backups.txt")
    if real.parent == Path(places.home) and real.name.startswith(own):
        raise ValidationError(f"`path`: {target} is among smith's own files")
    if target.exists() and not (request.overwrite and target.is_file()):
        raise ConflictError(f"{target} exists already")
    return target
