"""The entries of a folder, their order, and what is wrong with them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

from smithd.diary import seal
from smithd.diary.seal import BadSeal, Document
from smithd.diary.times import instant

SUFFIX = ".ust.json"

# Where in a document's `state` the entry itself is.
_VALUE = ("data", "entry", "value")
_FORK_ADVICE = (
    "This happens when two git branches each wrote an entry and were merged. Nothing is lost: "
    "`smith diary mend` seals one branch's entries again, after the other's."
)


@dataclass
class Entry:
    """A file. One that cannot be read has an empty document, and no hash."""

    name: str
    document: Document
    hash: str | None
    fault: BadSeal | None

    def field(self, *path: str) -> Any:
        value: Any = self.document.get("state")
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def _text(self, *path: str) -> str:
        return value if isinstance(value := self.field(*path), str) else ""

    @property
    def value(self) -> Any:
        return self.field(*_VALUE)

    @property
    def text(self) -> str:
        return self._text(*_VALUE, "text")

    @property
    def ref(self) -> str:
        return self._text(*_VALUE, "task", "ref") or self._text(*_VALUE, "task")

    @property
    def closed_at(self) -> datetime | None:
        return instant(self._text(*_VALUE, "task", "closed_at"))

    @property
    def nothing_learned(self) -> bool:
        return self._text(*_VALUE, "learned") == "none"

    @property
    def time(self) -> str:
        return self._text("time", "generated_at")

    @property
    def key_id(self) -> str:
        return self._text("id", "key_id")

    @property
    def previous(self) -> str | None:
        return self._text("provenance", "prev") or None


def read_entry(path: Path) -> Entry:
    entry = Entry(path.name, {}, None, None)
    try:
        # A file in somebody's repository may be a link to anything.
        if not path.is_file() or path.stat().st_size > 8 * seal.MAX_BYTES:
            raise BadSeal("E-BOUNDS", "it is no plain file, or is too large")
        entry.document = seal.parse(path.read_bytes())
        if "ust" in entry.document and "state" in entry.document:
            entry.hash = seal.content_hash(entry.document)
        seal.verify(entry.document)
    except BadSeal as fault:
        entry.fault = fault
    except OSError as error:
        entry.fault = BadSeal("E-CANON", f"it cannot be read: {error.strerror}")
    return entry


class Chain:
    def __init__(self, folder: Path) -> None:
        self.files = [read_entry(path) for path in sorted(folder.glob(f"*{SUFFIX}"))]
        self._linked = sorted(
            (each for each in self.files if each.hash), key=lambda each: (each.time, each.name)
        )
        self.hashes = {entry.hash for entry in self._linked}
        self.following: defaultdict[str | None, list[Entry]] = defaultdict(list)
        for entry in self._linked:
            self.following[entry.previous].append(entry)
        self.entries = self._oldest_first()

    def _oldest_first(self) -> list[Entry]:
        """By the links, and by time where those break."""
        waiting = [entry for entry in reversed(self._linked) if entry.previous not in self.hashes]
        ordered: dict[str, Entry] = {}
        while waiting:
            if (entry := waiting.pop()).name not in ordered:
                ordered[entry.name] = entry
                waiting += reversed(self.following.get(entry.hash, []))
        return [*ordered.values(), *(entry for entry in self._linked if entry.name not in ordered)]

    @property
    def head(self) -> Entry | None:
        return self.entries[-1] if self.entries else None

    def bad_seals(self) -> list[str]:
        return [f"{entry.name}: {entry.fault}" for entry in self.files if entry.fault]

    def gaps(self) -> list[str]:
        lost = [each for each in self._linked if each.previous and each.previous not in self.hashes]
        return [
            f"gap: the entry before {each.name} ({each.previous}) is missing or was changed" for each in lost
        ]

    def problems(self) -> list[str]:
        """What keeps the files from being one chain, whatever their seals."""
        return [f"{entry.name} is unreadable" for entry in self.files if not entry.hash] + self._bad_links()

    def faults(self) -> list[str]:
        """All that is wrong. An unreadable file counts as a bad seal."""
        return self.bad_seals() + self._bad_links()

    def _bad_links(self) -> list[str]:
        """With one genesis, no gap and no fork, there is one head, and no orphan or cycle."""
        forks = [
            f"fork: {_names(after)} {'follow one entry' if before else 'are each a genesis'}. {_FORK_ADVICE}"
            for before, after in self.following.items()
            if after[1:]
        ]
        start = ["there is no genesis entry"] if self._linked and not self.following.get(None) else []
        return start + self.gaps() + forks

    def key_changes(self) -> list[Entry]:
        """The entries that were sealed with another key than the one before them."""
        return [new for old, new in pairwise(self.entries) if old.key_id != new.key_id]


def _names(entries: list[Entry]) -> str:
    return " and ".join(entry.name for entry in entries)
