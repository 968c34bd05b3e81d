"""SIGKILL at random moments, during writes, claims, imports, forgets and migrations."""

import random
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import closing
from importlib import import_module
from pathlib import Path

from smithd.daemon.store.connection import open_reader
from stress.harness import Home, Row, scratch_home
from stress.ledger import Findings, Ledger

KILLS = 500
# Each check reads the whole store, so a new one is begun after this many.
_KILLS_A_HOME = 10
# If a part of it were ever committed, the next attempt would fail at its first statement.
_MIGRATION = """
    CREATE TABLE step_{0} (n);
    INSERT INTO step_{0} WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up LIMIT 50000)
        SELECT n FROM up;
    CREATE INDEX step_{0}_index ON entries (content);
    DROP INDEX step_{0}_index;
"""


def _install_copy(home: Home) -> Path:
    """Let the home's daemon run from a copy of the package. Return the copy's folder of migrations."""
    for name in ("smithd", "smithd.migrations", "smithd.importers"):
        target = home.path / "package" / name.replace(".", "/")
        shutil.copytree(import_module(name).__path__[0], target, dirs_exist_ok=True)
    home.env["PYTHONPATH"] = str(home.path / "package")
    return home.path / "package/smithd/migrations"


def _kill_a_migration(home: Home, migrations: Path, number: int, chance: random.Random) -> bool:
    """Tell whether the kill came before the migration's commit."""
    home.stop()
    (migrations / f"9{number:04}_step.sql").write_text(_MIGRATION.format(number))
    safety = Path(home.places.home, "safety")
    before, deadline = set(safety.glob("*")), time.monotonic() + 30
    home.launch()
    while set(safety.glob("*")) <= before:  # A migration begins with a copy of the store.
        if time.monotonic() > deadline:
            raise RuntimeError("no copy of the store preceded the migration")
        time.sleep(0.001)
    time.sleep(chance.uniform(0, 0.1))
    home.stop(signal.SIGKILL)
    # From a copy, since opening the store would do the recovery that is the daemon's to do.
    shutil.rmtree(look := home.path / "look", ignore_errors=True)
    look.mkdir()
    for file in Path(home.places.home).glob("smith.db*"):
        shutil.copy(file, look)
    with closing(open_reader(str(look / "smith.db"))) as db:
        return not db.table_exists("main", f"step_{number}")


def run(chance: random.Random, scale: float) -> Iterator[Row]:
    found, kills, migrated = Findings(), max(3, round(KILLS * scale)), 0
    for first in range(0, kills, _KILLS_A_HOME):
        with scratch_home() as home:
            migrations, ledger = _install_copy(home), Ledger(home, found)
            home.start()
            for number in range(first, min(first + _KILLS_A_HOME, kills)):
                if number % 5 == 2:
                    migrated += 1
                    found.interrupted["migration"] += _kill_a_migration(home, migrations, number, chance)
                else:
                    with ledger.working(chance):
                        time.sleep(chance.uniform(0.005, 0.25))
                        home.stop(signal.SIGKILL)
                ledger.check_files()
                home.start()
                ledger.check()
    yield Row("kills", f"{kills}, of which {migrated} in a start that migrates", True)
    yield from found.rows()
