"""Knowing a forgotten text again, without keeping it.

An agent still has the text in its context, and repeats it in a summary or a fork. So each session that had
it keeps a fingerprint: the text's length, a keyed hash, and a keyed sum of its bytes. The sum can be taken
of every stretch of a new text at once, and only a stretch with the right sum is hashed.
"""

import functools
import hashlib
import json
import re
import unicodedata
from array import array
from collections.abc import Iterable, Iterator
from itertools import accumulate, compress, count
from operator import sub

import apsw

from smithd.daemon.store import state
from smithd.daemon.store.blanking import BLANK, SHORTEST, Blanker, hidden_in
from smithd.daemon.store.entries import Entry
from smithd.daemon.store.values import AMONG, to_json
from smithd.masking import Masker
from smithd.text import without_escapes

# A size, a sum and a hash.
Fingerprint = tuple[int, int, bytes]

_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\[nrt"\\/]')
_EMPHASIS = re.compile(r"\*\*|`")
_MARGIN = re.compile(r"^(?:[>+-]| {0,8}\d{1,7}[→:|\t])", re.MULTILINE)
_QUOTE_IN_A_SHELL = re.compile(r"""'\\''|'"'"'""")


def keep(db: apsw.Connection, sessions: Iterable[str], texts: Iterable[str]) -> bool:
    """Return whether any was new."""
    key, before = state.get(db, "fingerprint_key"), db.total_changes()
    folded = [data for text in texts if len(data := _folded(text)) >= SHORTEST]
    prints = [(len(data), sum(data.translate(_table(key))), _hash(key, data)) for data in folded]
    rows = [(session, *each) for session in sessions for each in prints]
    db.executemany("INSERT OR IGNORE INTO fingerprints VALUES (?, ?, ?, ?)", rows)
    return db.total_changes() > before


def learn(db: apsw.Connection, session: str, blanked: Entry, original: Entry) -> bool:
    """Exports and hubs carry no fingerprints, but a blanked trace beside its original tells what went."""
    if BLANK not in blanked.content or BLANK in original.content:
        return False
    marks = re.findall(r"\[(?:forgotten|masked:[a-z-]+)\]", blanked.content)
    texts = hidden_in(blanked.content, original.content) or ()
    return keep(db, [session], [text for mark, text in zip(marks, texts, strict=False) if mark == BLANK])


def pass_on(db: apsw.Connection, relatives: Iterable[str], session: str) -> None:
    query = f"""INSERT OR IGNORE INTO fingerprints
        SELECT ?, size, total, hash FROM fingerprints WHERE session {AMONG}"""
    db.execute(query, (session, to_json(list(relatives))))


def blanker_of(db: apsw.Connection, session: str | None) -> Masker | None:
    """What blanks the texts that were forgotten from a session, or from any. None if there are none."""
    return blanker_among(db, [session] if session else None)


def blanker_among(
    db: apsw.Connection, sessions: list[str] | None, but: Iterable[Fingerprint] = ()
) -> Masker | None:
    key, prints = among(db, sessions)
    return Finder(key, left) if (left := sorted({*prints}.difference(but))) else None


def among(db: apsw.Connection, sessions: list[str] | None = None) -> tuple[bytes, list[Fingerprint]]:
    """The store's key, and the fingerprints of these sessions, or of all."""
    query = "SELECT DISTINCT size, total, hash FROM fingerprints"
    rows = (
        db.execute(query)
        if sessions is None
        else db.execute(f"{query} WHERE session {AMONG}", (to_json(sessions),))
    )
    prints = list(rows)
    return state.get(db, "fingerprint_key") if prints else b"", prints


def mark_of(key: bytes, role: str | None, kind: str | None, digest: int, size: int) -> int:
    """Stands for what a trace says. It is made from `entries.digest`, so that no text has to be read."""
    return int.from_bytes(_hash(key, f"{role} {kind} {digest} {size}".encode())[:8], signed=True)


class Finder(Blanker):
    """It reads each forgotten text out of the current text, and then blanks it as `forget` did."""

    def __init__(self, key: bytes, prints: list[Fingerprint]) -> None:
        Masker.__init__(self, enabled=False)
        self._key = key
        self._prints = prints
        self._blankers: dict[Fingerprint, Blanker] = {}
        self._seen: set[str] = set()

    def suspects(self, text: str) -> bool:
        return True

    def text(self, text: str) -> str:
        is_new = text not in self._seen  # A log repeats its fields' names, and many of its texts.
        self._seen.add(text)
        for view in _views(text) if is_new else ():
            if unknown := [
                each for each in self._prints if each[0] <= len(view) and each not in self._blankers
            ]:
                self._look_in(view, unknown)
        for blanker in self._blankers.values():
            text = blanker.text(text)
        return text

    def _look_in(self, data: bytes, prints: list[Fingerprint]) -> None:
        sums = memoryview(array("Q", accumulate(data.translate(_table(self._key)), initial=0)))
        for size, total, hash in prints:
            for start in compress(count(), map(total.__eq__, map(sub, sums[size:], sums))):
                if _hash(self._key, found := data[start : start + size]) == hash:
                    self._blankers[size, total, hash] = Blanker(found.decode().replace(" ", "\n"))
                    break


def _views(text: str) -> Iterator[bytes]:
    """The text as it is, without what `Blanker` looks past, and less up to two layers of JSON's escapes."""
    yield _folded(text)
    for plain in {_EMPHASIS.sub("", text), _MARGIN.sub("", text), _QUOTE_IN_A_SHELL.sub("'", text)} - {text}:
        yield _folded(plain)
    for _ in range(2):
        if (plain := _ESCAPE.sub(lambda found: json.loads(f'"{found[0]}"'), text)) != text:
            yield _folded(text := plain)


def _folded(text: str) -> bytes:
    plain = unicodedata.normalize("NFC", without_escapes(text)).lower()
    return " ".join(plain.split()).encode(errors="replace")


@functools.lru_cache(maxsize=4)
def _table(key: bytes) -> bytes:
    return hashlib.shake_256(key).digest(256)


def _hash(key: bytes, data: bytes) -> bytes:
    return hashlib.blake2b(data, key=key, digest_size=16).digest()
