"""The entries that are owed: a file each, in `.pending`."""

import re
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from smithd.diary.chain import Entry
from smithd.diary.files import read_object, write_json
from smithd.diary.times import instant, now
from smithd.errors import ValidationError


class Debt(NamedTuple):
    ref: str
    kind: str
    title: str
    at: str
    file: Path | None = None

    def record(self) -> dict[str, str]:
        return {"ref": self.ref, "kind": self.kind, "title": self.title, "at": self.at}


def read_debts(folder: Path) -> list[Debt]:
    """A file that cannot be read is still a debt."""
    debts = []
    for file in folder.glob("*.json"):
        try:
            found = read_object(file)
        except ValidationError as error:
            found = {"title": f"({error})"}
        debts.append(from_record(found, file))
    return debts


def from_record(record: dict[str, Any], file: Path | None = None) -> Debt:
    ref, kind, title, at = (str(record.get(name) or "") for name in ("ref", "kind", "title", "at"))
    return Debt(ref or (file.stem if file else ""), kind or "done", title, at, file)


def oldest_first(debts: list[Debt]) -> list[Debt]:
    return sorted(debts, key=lambda debt: (instant(debt.at) or now(), debt.ref))


def add_debt(folder: Path, ref: str, kind: str, title: str, at: str) -> Debt:
    folder.mkdir(exist_ok=True)
    name = re.sub(r"[^A-Za-z0-9_.-]", "_", ref)[:200]
    # Two refs may have the same letters.
    file, numbers = folder / f"{name}.json", count(1)
    while file.exists():
        file = folder / f"{name}~{next(numbers)}.json"
    debt = Debt(ref, kind, title, at, file)
    write_json(file, debt.record())
    return debt


def settles(entry: Entry, closed_at: datetime | None) -> bool:
    """Whether an entry for a task is for this closing of it. A task that was reopened owes another."""
    if closed_at is None:
        return True
    if entry.closed_at:
        return entry.closed_at >= closed_at
    return (instant(entry.time) or closed_at) >= closed_at.replace(microsecond=0)
