"""The keys of entries, which put the index in the order in which search wants it.

A key is a band and then a time, counted backwards. Walking the index upwards therefore meets what was
said before what tools did, file reads last, and in each band the newest first: a search can stop early.
When a key is taken, the entry spills to the next free one towards the future. Keys never leave the daemon.
"""

import apsw

from smithd.daemon.store import state
from smithd.daemon.store.values import to_json

SAID, WORK, READ = BANDS = range(3)

_TIME_BITS = 40
# The first key beyond each of these bands.
SAID_END, WORK_END = WORK << _TIME_BITS, READ << _TIME_BITS
_LAST_TICK = (1 << _TIME_BITS) - 1
# Wide gaps between keys swell the index, so a tick is long. 2**40 of them last until the year 2109.
_TICK_MICROS = 4000
# Room for the entries that are dated later still.
_SPILL_ROOM = 2**32


def band_of(key: int) -> int:
    return key >> _TIME_BITS


def wanted_key(band: int, micros: int) -> int:
    tick = micros // _TICK_MICROS
    if not 0 <= tick <= _LAST_TICK - _SPILL_ROOM:
        tick = 0 if tick < 0 else _LAST_TICK - _SPILL_ROOM
    return (band << _TIME_BITS) + _LAST_TICK - tick


def key_ranges(db: apsw.Connection, since: int | None, until: int | None) -> list[tuple[int, int]]:
    """Ascending ranges of keys, ends included, that hold every entry of a period."""
    if since is None and until is None:
        return [(0, len(BANDS) << _TIME_BITS)]
    drift = state.get(db, "drift")
    return [
        (
            band << _TIME_BITS if until is None else wanted_key(band, until) - drift,
            wanted_key(band, since or 0),
        )
        for band in BANDS
    ]


class KeyAllocator:
    """Finds free keys for the writer."""

    def __init__(self, db: apsw.Connection) -> None:
        self.db = db
        # In each band, the last run of keys that was walked through, so that a burst is not walked again.
        self.full: dict[int, range] = {}

    def take(self, wanted: list[int]) -> list[int]:
        """A distinct free key for each wanted one. The caller must insert them before it asks again."""
        query = "SELECT entries.key FROM json_each(?) CROSS JOIN entries ON entries.key = value"
        taken = {key for (key,) in self.db.execute(query, (to_json(wanted),))}
        keys, drift = [], 0
        for key in wanted:
            if key in taken:
                free = self._spill(key, taken)
                drift, key = max(drift, key - free), free
            taken.add(key)
            keys.append(key)
        if drift:
            self.db.execute("UPDATE state SET value = ?1 WHERE name = 'drift' AND value < ?1", (drift,))
        return keys

    def _spill(self, wanted: int, taken: set[int]) -> int:
        full = self.full.get(band_of(wanted), range(0))
        key, end = wanted - 1, wanted + 1
        while True:
            if key in full:
                key, end = full.start - 1, max(end, full.stop)
            if key not in taken and not self.db.execute("SELECT 1 FROM entries WHERE key = ?", (key,)).get:
                self.full[band_of(wanted)] = range(key, end)
                return key
            key -= 1
