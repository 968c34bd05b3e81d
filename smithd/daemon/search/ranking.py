"""The order of the hits. It depends on nothing but the snapshot, so that pages fit together.

Tiers come first, then the index's own order: what was said, what tools did, file reads, each newest
first. Within a window of that order, relevance decides. What would crowd a page is held back, not lost.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from smithd.daemon.search.tiers import TEXT, Tier
from smithd.daemon.store import keys
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.values import Where, to_json

WINDOW = 64
# A session's further hits wait until the other sessions have had their turn.
PER_SESSION = 3
# With this many hits held back, the search stops looking for others.
MAX_HELD = 10_000

_TIER_SCORES = {"phrase": 4, "words": 3, "part": 2, "typo": 1}
_DAY_MICROS = 86_400 * 10**6
# A longer text is not read to count its matches.
_COUNTED_BYTES = 8000

# An entry's key, session and digest.
Row = tuple[Any, ...]


class Found(NamedTuple):
    key: int
    score: float
    tier: Tier | None


class Ranking:
    def __init__(self, scope: Scope, now: int, per_session: bool) -> None:
        self._scope = scope
        self._now = now
        self._per_session = per_session
        self._room = 1 if per_session else math.inf if scope.one_session else PER_SESSION
        self._seen: set[int] = set()
        self._shown: Counter[int | None] = Counter()
        self._digests: set[int] = set()
        self._surplus: list[tuple[Tier, list[Row]]] = []
        self._copies: list[tuple[Tier, list[Row]]] = []
        self._held = 0

    def found(self, tiers: Iterable[Tier]) -> Iterator[Found]:
        ceiling = math.inf
        for key, score, tier in self._in_order(tiers):
            ceiling = min(ceiling, score)  # What was held back must not score above what came before it.
            yield Found(key, ceiling, tier)

    def _in_order(self, tiers: Iterable[Tier]) -> Iterator[Found]:
        previous = "phrase"
        ranges = self._scope.key_ranges()
        for tier in tiers:
            # An exact match is held back for other exact matches, but never for a near one.
            if tier.match != previous and tier.match in ("part", "typo"):
                yield from self._release(copies=tier.match == "typo")
            previous = tier.match
            rows = self._scope.rows(
                "e.key, e.session, e.digest", tier.expression, tier.check, ranges, tier.excluding
            )
            while window := list(islice(rows, WINDOW)):
                yield from self._admit(tier, [row for row in window if row[0] not in self._seen])
                self._seen.update(row[0] for row in window)
                if self._held >= MAX_HELD:
                    yield from self._release(copies=True)
        yield from self._release(copies=True)

    def _admit(self, tier: Tier, rows: list[Row]) -> Iterator[Found]:
        shown, room = self._shown, self._room
        surplus = [row for row in rows if shown[row[1]] >= room]
        rows = [row for row in rows if shown[row[1]] < room]
        for score, row in self._distinct(tier, rows):
            if shown[row[1]] >= room:
                surplus.append(row)
            else:
                shown[row[1]] += row[1] is not None
                self._digests.add(row[2])
                yield Found(row[0], score, tier)
        if surplus and not self._per_session:
            self._surplus.append((tier, surplus))
            self._held += len(surplus)

    def _distinct(self, tier: Tier, rows: list[Row]) -> Iterator[tuple[float, Row]]:
        """The rows, best first, but for copies of a text that is shown already, which are held back."""
        if self._per_session:
            yield from self._scored(tier, rows)
            return
        copies = [row for row in rows if row[2] in self._digests]
        for score, row in self._scored(tier, [row for row in rows if row[2] not in self._digests]):
            if row[2] in self._digests:
                copies.append(row)
            else:
                yield score, row
        if copies:
            self._copies.append((tier, copies))
            self._held += len(copies)

    def _release(self, copies: bool) -> Iterator[Found]:
        surplus, self._surplus, self._held = self._surplus, [], 0
        for tier, rows in surplus:
            for score, row in self._distinct(tier, rows):
                self._digests.add(row[2])
                yield Found(row[0], score, tier)
        if copies:
            held, self._copies, self._held = self._copies, [], 0
            for tier, rows in held:
                yield from (Found(row[0], score, tier) for score, row in self._scored(tier, rows))
        if not self._per_session:
            self._shown.clear()

    def _scored(self, tier: Tier, rows: list[Row]) -> list[tuple[float, Row]]:
        if not rows:
            return []
        query = f"""
            SELECT role = 'user', created_at, octet_length(content),
                iif(octet_length(content) <= {_COUNTED_BYTES}, lower({TEXT}), '')
            FROM json_each(?) CROSS JOIN entries e ON e.key = value"""
        facts = self._scope.db.execute(query, (to_json([row[0] for row in rows]),))
        words = tier.query.words or [(tier.literal or "").lower()]
        phrase = " ".join(words) if tier.match != "phrase" and words[1:] else None
        base = _TIER_SCORES[tier.match] + 2 / 3
        scored = []
        for row, (asked, created_at, size, text) in zip(rows, facts, strict=True):
            # As in BM25: repeats count less and less, and a long text needs more of them.
            count = sum(map(text.count, words)) / len(words) or 1
            relevance = count / (count + 0.5 + size / 300)
            if phrase and phrase in text:
                relevance = (relevance + 2) / 3  # The phrase, with its last word unfinished.
            recency = 1 / (1 + max(self._now - created_at, 0) / _DAY_MICROS / 30)
            quality = 0.6 * relevance + 0.3 * recency + (0.09 if asked else 0)
            scored.append((base + (quality - keys.band_of(row[0])) / 3, row))
        scored.sort(key=lambda pair: pair[0], reverse=True)
        return scored


def newest(scope: Scope, count: int) -> list[tuple[int, int]]:
    """The time and key of the newest entries in scope, newest first."""
    best: list[tuple[int, int]] = []
    for band, span in zip(keys.BANDS, keys.key_ranges(scope.db, scope.since or 0, scope.until), strict=True):
        for created_at, key in scope.rows("e.created_at, e.key", None, Where(), [span]):
            # An entry only spills towards the future, so all from here on are older.
            if len(best) == count and key > keys.wanted_key(band, best[0][0]):
                break
            (heapq.heappush if len(best) < count else heapq.heappushpop)(best, (created_at, -key))
    return [(created_at, -key) for created_at, key in sorted(best, reverse=True)]
