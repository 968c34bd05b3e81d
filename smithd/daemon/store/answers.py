"""What a reader has found in the index since the store last changed. A keystroke repeats most of the last."""

from array import array
from weakref import WeakKeyDictionary

import apsw

_MAX_LOOKUPS, _MAX_CHECKS = 200, 20_000


class Answers:
    def __init__(self) -> None:
        self._version = None
        self.lookups: dict[object, array[int]] = {}
        # By an entry's key, and the pattern that its text was searched for.
        self.checks: dict[tuple[int, bytes], bool] = {}

    def follow(self, db: apsw.Connection) -> None:
        # A connection's own writes leave its version as it is.
        version = db.pragma("data_version") if db.readonly("main") else None
        is_full = len(self.lookups) > _MAX_LOOKUPS or len(self.checks) > _MAX_CHECKS
        if version is None or version != self._version or is_full:
            self._version, self.lookups, self.checks = version, {}, {}

    def note_check(self, key: int, pattern: bytes, result: bool) -> bool:
        if len(self.checks) <= _MAX_CHECKS:
            self.checks[key, pattern] = result
        return result


_OF_CONNECTIONS = WeakKeyDictionary[apsw.Connection, Answers]()


def answers_of(db: apsw.Connection) -> Answers:
    return _OF_CONNECTIONS.get(db) or _OF_CONNECTIONS.setdefault(db, Answers())
