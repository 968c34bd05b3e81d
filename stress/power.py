"""Power cuts: the daemon is killed, and its files lose what was not synced."""

import random
import signal
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import apsw

from stress import faulty_daemon
from stress.harness import Home, Row, scratch_home
from stress.ledger import Findings, Ledger

CUTS = 50
_CUTS_A_HOME = 10


def _start(home: Home, chance: random.Random, *options: str) -> None:
    home.start(faulty_daemon.__file__, home.path / "disk", str(chance.random()), *options)


def _cut(home: Home) -> None:
    home.stop(signal.SIGKILL)
    faulty_daemon.copy_store(home.path / "disk", Path(home.places.home))


def _control(chance: random.Random) -> Row:
    """A trial that cannot fail would prove nothing."""
    with scratch_home() as home:
        home.start()
        home.stop()
        _start(home, chance, "unsynced")
        for _ in range(20):
            home.call("traces.add", session="s", role="user", content="acknowledged")
        _cut(home)
        with closing(apsw.Connection(home.places.database)) as db:
            left = db.execute("SELECT count(*) FROM traces").get
    return Row("control: `synchronous=off` loses writes", f"{20 - left} of 20 lost", left < 20)


def run(chance: random.Random, scale: float) -> Iterator[Row]:
    found, cuts = Findings(), max(2, round(CUTS * scale))
    for first in range(0, cuts, _CUTS_A_HOME):
        with scratch_home() as home:
            ledger = Ledger(home, found)
            _start(home, chance)
            for _ in range(min(_CUTS_A_HOME, cuts - first)):
                with ledger.working(chance):
                    time.sleep(chance.uniform(0.005, 0.4))
                    _cut(home)
                ledger.check_files()
                _start(home, chance)
                ledger.check()
    yield Row("power cuts", str(cuts), True)
    yield from found.rows()
    yield _control(chance)
