"""The index's words, kept in memory. All that is fuzzy in a search comes from looking through them.

It is a cache of the index. A write adds its words at once. A large import would spend a quarter of its
time on that, so it only marks the cache as stale, and the index is scanned again.
"""

import threading
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import apsw

from smithd.daemon.store.words import MAX_WORD_BYTES, TAG_SIGN

# With more new words than this, looking through them costs more than a new scan saves.
_MAX_RECENT = 20_000
_MAX_SPELLED = 40
# Nearly all are as rare as the next, and a sixteenth of them start with any one digit.
_MAX_RANKED_HASHES = 2000
_DIGITS = b"0123456789"
_HEX = b"0123456789abcdef"


def has_spelling(word: bytes) -> bool:
    """Whether one could misspell the word, unlike a number or a hash."""
    digits = len(word) - len(word.translate(None, _DIGITS))
    return not digits or (digits <= 3 and bool(word.translate(None, _HEX)))


class WordList:
    """Sorted words, each with the number of entries that hold it, in a few bytes a word."""

    def __init__(self, counted: Iterable[tuple[bytes, int]] = (), of_hashes: bool = False) -> None:
        self._of_hashes = of_hashes
        self._text = bytearray(b"\n")
        self._spelled: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._starts = array("I")
        self._counts = array("I")
        # What searches found here. Each keystroke asks again for the words before the last.
        self.memo: dict[tuple[str, str], Any] = {}
        for word, count in counted:
            self.append(word, count)

    def append(self, word: bytes, count: int) -> None:
        self._starts.append(len(self._text))
        self._counts.append(count)
        self._text += word + b"\n"
        if not self._of_hashes and len(word) <= _MAX_SPELLED and has_spelling(word):
            self._spelled[len(word.decode())] += word + b"\n"

    def _lacks(self, part: bytes) -> bool:
        return not self._starts or (self._of_hashes and bool(part.translate(None, _HEX)))

    def _word_at(self, start: int) -> bytearray:
        return self._text[start : self._text.index(b"\n", start)]

    def _place(self, word: bytes) -> int:
        return bisect_left(self._starts, bytearray(word), key=self._word_at)

    def count(self, word: bytes) -> int:
        if self._lacks(word):
            return 0
        index = self._place(word)
        found = index < len(self._starts) and self._word_at(self._starts[index]) == word
        return self._counts[index] if found else 0

    def starting(self, start: str) -> range:
        """The indexes of the words with this start."""
        if self._lacks(start.encode()):
            return range(0)
        return range(self._place(start.encode()), self._place(start.encode() + b"\xff"))

    def holding(self, part: str, enough: int) -> list[int]:
        """The indexes of the words that hold this part: all that start with it, and `enough` others."""
        starting, needle, others = self.starting(part), part.encode(), list[int]()
        place = -1 if self._lacks(needle) else self._text.find(needle)
        while place >= 0 and len(others) < enough:
            if (index := bisect_right(self._starts, place) - 1) not in starting:
                others.append(index)
            place = self._text.find(needle, self._text.index(b"\n", place))
        return [*starting, *others]

    def entries(self, indexes: Iterable[int]) -> int:
        return sum(map(self._counts.__getitem__, indexes))

    def commonest(self, indexes: Iterable[int], most: int) -> list[str]:
        indexes = islice(indexes, _MAX_RANKED_HASHES) if self._of_hashes else indexes
        ranked = sorted(indexes, key=self._counts.__getitem__, reverse=True)
        return [self._word_at(self._starts[index]).decode() for index in ranked[:most]]

    def spelled(self, lengths: range) -> Iterator[list[str]]:
        """The words of each of these lengths that one could misspell."""
        return (self._spelled[length].decode().split() for length in lengths if length in self._spelled)


class Vocabulary:
    """Written by the writer, scanned again by a reader, and looked through by all of them."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        # Hashes and numbers come to outnumber all other words, and few searches can mean them.
        self._scanned = WordList(), WordList()
        self._loaded = threading.Event()
        # Each commit starts a new epoch. A word is kept here until a scan has begun in a later one.
        self._epoch = 0
        self._recent: dict[bytes, int] = {}
        # Of the first `_sifted` recent words, those that the scan lacks.
        self._sifted = 0
        self._new: list[bytes] = []
        self._new_list = WordList()
        self._unseen_epoch: int | None = -1

    @property
    def stale(self) -> bool:
        """Whether the index may hold words that are missing here."""
        return self._unseen_epoch is not None

    @property
    def wants_scan(self) -> bool:
        return self.stale or len(self._recent) > _MAX_RECENT

    def add(self, folded: bytes) -> None:
        words = [word for word in set(folded.split()) if _is_listed(word)]
        with self._guard:
            self._recent.update(dict.fromkeys(words, self._epoch))

    def mark_stale(self) -> None:
        with self._guard:
            self._unseen_epoch = self._epoch

    def committed(self) -> None:
        with self._guard:
            self._epoch += 1

    def scan(self, db: apsw.Connection) -> None:
        """Read the words from the index. `db` must not have taken its snapshot yet."""
        epoch = self._epoch
        try:
            # Two ranges that leave out the tags, whose lists are the longest of all.
            rows = db.executemany(
                "SELECT CAST(term AS BLOB), doc FROM vocabulary WHERE term >= ? AND term <= ?",
                [("0", TAG_SIGN), (chr(ord(TAG_SIGN) + 1), chr(0x10FFFF))],
            )
            scanned = WordList(), WordList(of_hashes=True)
            for word, count in rows:
                if len(word) <= MAX_WORD_BYTES:
                    scanned[not (word.isalpha() or word.translate(None, _HEX))].append(word, count)
            with self._guard:
                self._scanned = scanned
                self._recent = {word: added for word, added in self._recent.items() if added >= epoch}
                self._sifted, self._new, self._new_list = 0, [], WordList()
                if self._unseen_epoch is not None and self._unseen_epoch < epoch:
                    self._unseen_epoch = None
        finally:
            self._loaded.set()

    def lists(self) -> tuple[WordList, ...]:
        """The scanned words and the recent ones. After a start, it waits for the first scan."""
        self._loaded.wait()
        with self._guard:
            scanned = self._scanned
            unsifted = (
                list(islice(self._recent, self._sifted, None)) if self._sifted < len(self._recent) else []
            )
            self._sifted = len(self._recent)
            if new := [word for word in unsifted if not any(its.count(word) for its in scanned)]:
                self._new = sorted(self._new + new)
                self._new_list = WordList((word, 1) for word in self._new)
            return *scanned, self._new_list


def _is_listed(word: bytes) -> bool:
    return len(word) <= MAX_WORD_BYTES and not word.startswith(TAG_SIGN.encode())
