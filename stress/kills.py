"""SIGKILL at random moments, during writes, claims, imports, forgets and migrations."""

import random
import signal
import time
from collections.abc import Iterator
from pathlib import Path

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


def _kill_a_migration(home: Home, migrations: Path, number: int, chance: random.Random) -> bool:
    """Tell whether the kill came before the migration's commit."""
    home.stop()
    (migrations / f"9{number:04}_step.sql").write_text(_MIGRATION.format(number))
    home.launch_to_migrate()
    time.sleep(chance.uniform(0, 0.1))
    home.stop(signal.SIGKILL)
    with home.copy_of_store() as db:
        return not db.table_exists("main", f"step_{number}")


def run(chance: random.Random, scale: float) -> Iterator[Row]:
    found, kills, migrated = Findings(), max(3, round(KILLS * scale)), 0
    for first in range(0, kills, _KILLS_A_HOME):
        with scratch_home() as home:
            migrations, ledger = home.install_copy() / "migrations", Ledger(home, found)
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
