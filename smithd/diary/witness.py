"""What smith keeps of each diary in its own home, where no change to the repository reaches it."""

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from smithd.diary.files import read_object, write_json
from smithd.errors import ValidationError
from smithd.paths import Places

if TYPE_CHECKING:  # It loads the cryptography, which a daemon's start does without.
    from smithd.diary.chain import Entry


class Witness(Struct):
    folder: str
    # The keys of the chain when smith last wrote to it.
    keys: list[str] = []
    # The file name, by hash, of each entry that smith wrote and that none of its later ones follows.
    heads: dict[str, str] = {}
    # A copy of each debt, so that deleting its file settles nothing.
    debts: list[dict[str, str]] = []

    def saw(self, entries: "list[Entry]") -> None:
        """Note a whole chain."""
        self.keys = list(dict.fromkeys([*self.keys, *(entry.key_id for entry in entries)]))
        self.heads |= {entry.hash: entry.name for entry in entries[-1:] if entry.hash}

    def drop_heads_in(self, hashes: set[str | None]) -> None:
        """For a chain that is about to get a new head."""
        self.heads = {hash: name for hash, name in self.heads.items() if hash not in hashes}

    def save(self) -> None:
        (places := Places()).create()
        path = _path(places, self.folder)
        path.parent.mkdir(exist_ok=True)
        write_json(path, msgspec.to_builtins(self))


def _path(places: Places, folder: str) -> Path:
    return Path(places.diaries, f"{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}.json")


def read_witness(path: Path) -> Witness:
    try:
        return msgspec.convert(read_object(path), Witness)
    except msgspec.ValidationError as error:
        raise ValidationError(f"{path}: {error}") from None


def witness_of(folder: Path) -> Witness | None:
    path = _path(Places(), str(folder))
    return read_witness(path) if path.exists() else None
