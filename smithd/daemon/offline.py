"""Work on the file that cannot go through a daemon: checking, repairing and restoring it.

`smith doctor` and `smith restore` run this as a process, which prints one JSON object.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import apsw

from smithd.config import Settings
from smithd.daemon.main import hold_lock
from smithd.daemon.maintenance import checking, restoring
from smithd.daemon.maintenance.salvage import salvage
from smithd.daemon.store.connection import (
    APPLICATION_ID,
    checked_version,
    explained,
    is_damage,
    migrations,
    open_reader,
    open_writer,
)
from smithd.daemon.store.copies import safety_path, sync
from smithd.daemon.store.health import Health
from smithd.daemon.store.vocabulary import Vocabulary
from smithd.daemon.store.writer import Transaction
from smithd.errors import SmithError, StorageError, ValidationError
from smithd.paths import Places
from smithd.protocol.framing import error_reply

Answer = dict[str, Any]


def check(path: str) -> Answer:
    """It only reads, so a daemon may run meanwhile."""
    try:
        with closing(open_reader(path)) as db:
            db.execute("BEGIN")
            current = checked_version(db) == len(migrations())
            if damage := checking.damage_in(db):
                return {"damage": damage}
            problems = [*checking.disagreements(db)] if current else []
            return {"damage": None, "problems": problems} | _counts(db)
    except apsw.Error as error:
        if not is_damage(error):
            raise
        return {"damage": str(error)}


def check_own(places: Places) -> Answer:
    found = check(places.database)
    damage = found["damage"] and str(explained(apsw.CorruptError(found["damage"]), places.database))
    Health(places.database).note_damage(damage)
    return found | {"sqlite": apsw.sqlite_lib_version()}


def check_backup(path: str) -> Answer:
    if not os.path.isfile(path):
        raise ValidationError(f"{path} is no file")
    if (found := check(path))["damage"]:
        raise ValidationError(f"{path} is no sound copy of a store ({found['damage']}); nothing was changed")
    return found


def _counts(db: apsw.Connection) -> Answer:
    if db.pragma("application_id") != APPLICATION_ID:
        raise apsw.NotADBError("it is empty")
    query = "SELECT count(*), coalesce(sum(trace_count), 0) FROM sessions"
    return dict(zip(("sessions", "traces"), db.execute(query).get, strict=True))


def restore(places: Places, backup: str) -> Answer:
    with _workplace(places) as work:
        with (
            closing(open_reader(backup)) as source,
            closing(apsw.Connection(str(work / "new.db"))) as copy,
            copy.backup("main", source, "main") as copying,
        ):
            copying.step()
        check_backup(str(work / "new.db"))
        with closing(open_writer(str(work / "new.db"))) as new:
            restoring.carry_over(places.database, new)
            counts = _counts(new)
        return counts | {"kept": _put_in_place(work / "new.db", places, "replaced")}


def repair(places: Places) -> Answer:
    if not check(places.database)["damage"]:
        with closing(open_writer(places.database)) as db:
            _rebuild(db, places)
            Health(places.database).note_damage(None)
            return _counts(db) | {"kept": None}
    with _workplace(places) as work:
        # SQLite may write to a file that it opens.
        for suffix in ("", "-wal"):
            if os.path.exists(places.database + suffix):
                shutil.copyfile(places.database + suffix, work / f"damaged.db{suffix}")
        with closing(open_writer(str(work / "new.db"))) as new:
            salvage(work / "damaged.db", new)
            _rebuild(new, places)
            counts = _counts(new)
        return counts | {"kept": _put_in_place(work / "new.db", places, "damaged")}


def _rebuild(db: apsw.Connection, places: Places) -> None:
    with db:
        checking.rebuild(tx := Transaction(db, Settings(places.config), Vocabulary()))
        tx.save_counters()


@contextmanager
def _workplace(places: Places) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".work-", dir=places.home) as folder:
        yield Path(folder)


def _put_in_place(new: Path, places: Places, why: str) -> str | None:
    """Keep the old file, and tell where. At each moment the home has a whole store."""
    database, kept = Path(places.database), None
    if database.exists():
        wal = Path(f"{database}-wal")
        if why != "damaged":
            # If this fails, the file is damaged, and its WAL is kept with it.
            with suppress(apsw.Error), closing(apsw.Connection(places.database)) as old:
                old.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
        os.link(database, kept := safety_path(places.database, why))
        if wal.exists():
            wal.replace(f"{kept}-wal")
        sync(kept.parent)
    for suffix in ("-wal", "-shm", "-journal"):
        Path(f"{database}{suffix}").unlink(missing_ok=True)
    sync(new)
    new.replace(database)
    sync(database.parent)
    Health(places.database).note_damage(None)
    return str(kept) if kept else None


def main(action: str, *arguments: str) -> Answer:
    os.umask(0o077)
    places = Places()
    if action == "check":
        if not arguments:
            return check_own(places)
        return check_backup(*arguments) | {"notes": list(restoring.notes(places, *arguments))}
    places.create()
    hold_lock(places)
    return restore(places, *arguments) if action == "restore" else repair(places)


if __name__ == "__main__":
    try:
        print(json.dumps({"result": main(*sys.argv[1:])}))
    except (SmithError, OSError, apsw.Error) as error:
        problem = error if isinstance(error, SmithError) else StorageError(str(error))
        print(json.dumps(error_reply(None, problem)))
