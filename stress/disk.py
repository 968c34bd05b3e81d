"""A full disk, and failing writes, syncs and reads, which end while the same daemon runs on."""

import random
import time
from collections.abc import Iterator

from stress import faulty_daemon
from stress.harness import Row, none_of, scratch_home
from stress.ledger import Findings, Ledger

SPELLS = 80
_SPELLS_A_HOME = 8
_KINDS = ("full", "write", "sync", "read")


def run(chance: random.Random, scale: float) -> Iterator[Row]:
    found, spells = Findings(), max(len(_KINDS), round(SPELLS * scale))
    unclear, errors = list[str](), 0
    for first in range(0, spells, _SPELLS_A_HOME):
        with scratch_home() as home:
            ledger, fault = Ledger(home, found), home.path / "disk/fault"
            home.start(faulty_daemon.__file__, fault.parent, str(chance.random()))
            for number in range(first, min(first + _SPELLS_A_HOME, spells)):
                kind = _KINDS[number % len(_KINDS)]
                # Every call fails, or only some, which reaches the later steps of a job.
                share = 1 if number < len(_KINDS) else chance.choice((1, 0.2, 0.02))
                with ledger.working(chance):
                    time.sleep(chance.uniform(0, 0.1))
                    fault.with_suffix(".new").write_text(f"{kind} {share}")
                    fault.with_suffix(".new").replace(fault)
                    time.sleep(0.2)
                fault.unlink()
                cause = "is full; make room" if kind == "full" else "disk I/O error"
                unclear += [
                    f"{kind}: {error}"
                    for error in found.errors
                    if error.type != "storage" or cause not in str(error) or "fault in smith" in str(error)
                ]
                errors += len(found.errors)
                found.errors.clear()
                ledger.check()
    yield Row("spells of faults, each followed by writes with no restart", str(spells), True)
    yield none_of("errors that do not name the cause", unclear, f"{errors:,} errors")
    yield from found.rows()
