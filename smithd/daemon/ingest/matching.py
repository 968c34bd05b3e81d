"""Whether a log's messages are those of a stored conversation, and which are which. No I/O.

Messages match by what they say, and by their times if the log has any. So the match survives a log that was
trimmed, edited or renumbered, and ids or seconds that two conversations share prove nothing.
"""

from collections.abc import Callable
from difflib import SequenceMatcher
from time import gmtime, localtime
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

# Where a stored conversation was read from: the current log, one that is gone, or one that is still there.
Origin = Literal["here", "moved", "elsewhere"]

# Many conversations open with the same exchange. Few go on alike.
_OPENING_MESSAGES, TELLING_MESSAGES = 2, 4
_ZONE_STEP, _FURTHEST_ZONE = 900 * 10**6, 14 * 3600 * 10**6


class Said(NamedTuple):
    """A trace, stored or in a log. A deleted one may have lost its `mark`, and an undated one has no time."""

    id: str
    mark: int | None
    time: int | None
    size: int
    is_system: bool = False
    # Of a stored one: its key, and whether it was edited or blanked here.
    key: int | None = None
    is_edited: bool = False


def align(
    stored: list[Said], new: list[Said], is_version: Callable[[Said, Said], bool], to_the_end: bool
) -> list[tuple[int, int]]:
    """The places of matching traces in both lists, in order.

    `is_version` tells whether a stored trace is a new one, but masked, blanked or still unfinished.
    `to_the_end` says that no more of the log follows.
    """
    wanted = [(each.mark, each.time) for each in new]
    held = _as_wanted(stored, new, is_version)
    # A log that lost its head ends as the stored one does, even if it also starts as that does.
    if to_the_end and wanted and held[-len(wanted) :] == wanted:
        return [(len(held) - len(wanted) + n, n) for n in range(len(wanted))]
    if held[: len(wanted)] == wanted[: len(held)]:
        return [(n, n) for n in range(min(len(held), len(wanted)))]
    blocks = SequenceMatcher(None, held, wanted).get_matching_blocks()
    return [(block.a + n, block.b + n) for block in blocks for n in range(block.size)]


def _as_wanted(
    stored: list[Said], new: list[Said], is_version: Callable[[Said, Said], bool]
) -> list[tuple[int | None, int | None]]:
    """Each stored trace as the mark and time of a new one that it stands for, if there is any."""
    wanted, by_id = {(each.mark, each.time) for each in new}, {each.id: each for each in new}
    held = [(old.mark, old.time if (old.mark, old.time) in wanted else None) for old in stored]
    found = set(held)
    left = [each for each in new if (each.mark, each.time) not in found]
    for place, old in enumerate(stored):
        if held[place] in wanted:
            continue
        named = [each] if (each := by_id.get(old.id)) and (each.mark, each.time) not in found else []
        for each in [*named, *(left if old.is_edited else ())]:
            if old.mark is None or (
                _at_one_time(old, each) and (old.mark == each.mark or is_version(old, each))
            ):
                held[place] = each.mark, each.time
                break
    return held


def _at_one_time(old: Said, new: Said) -> bool:
    """A time with no zone may have been read in another one."""
    if new.time is None or old.time is None or new.time == old.time:
        return True
    apart = abs(new.time - old.time)
    return old.id == new.id and apart <= _FURTHEST_ZONE and apart % _ZONE_STEP == 0


def _is_a_mere_date(micros: int) -> bool:
    seconds = micros / 10**6
    return micros % _ZONE_STEP == 0 and any(clock(seconds)[3:5] == (0, 0) for clock in (gmtime, localtime))


class Unordered:
    """Traces that match wherever the log has them: deleted ones, system prompts, misplaced dated ones."""

    def __init__(self, deleted: list[Said], unmatched: list[Said]) -> None:
        self._by_id = {old.id: old for old in deleted if old.mark is None}
        self._by_text: dict[tuple[int | None, int | None], list[Said]] = {}
        for old in (*deleted, *(each for each in unmatched if each.is_system)):
            self._by_text.setdefault((old.mark, None), []).append(old)
        for old in (*deleted, *unmatched):
            self._by_text.setdefault((old.mark, old.time), []).append(old)
        self.taken: set[str] = set()

    def take(self, new: Said) -> Said | None:
        named = [self._by_id[new.id]] if new.id in self._by_id else []
        for old in (*self._by_text.get((new.mark, new.time), ()), *named):
            if old.id not in self.taken:
                self.taken.add(old.id)
                return old
        return None


class Overlap(Struct):
    """How a log compares with a stored conversation. A system prompt in common counts for nothing."""

    matched: bool = False
    common: int = 0
    common_size: int = 0
    dated: bool = False
    # Traces that only the log has; and only the store: before the first match, between two, after the last.
    extra: int = 0
    head: int = 0
    missing: int = 0
    tail: int = 0
    # Where each has traces in the place of the other's, and whether they match again after that.
    replaced: int = 0
    replaced_size: int = 0
    resumed: bool = False

    @property
    def is_telling(self) -> bool:
        return self.dated or self.common >= TELLING_MESSAGES

    def going_on(self, stored: list[Said], new: list[Said], pairs: list[tuple[int, int]]) -> "Overlap":
        """With a further part of the log, and the stored traces after the last match."""
        total, old_start, new_start = replace(self), 0, 0
        for old_end, new_end in [*pairs, (len(stored), len(new))]:
            lost, added = stored[old_start:old_end], new[new_start:new_end]
            total.extra += len(added)
            # What was blanked here, its owner may well cut from the log.
            if (kept := [old for old in lost if not old.is_edited]) and added:
                total.replaced += min(len(kept), len(added))
                total.replaced_size += min(sum(each.size for each in side) for side in (kept, added))
            if new_end == len(new):
                total.tail = len(lost)
                break
            if total.matched:
                total.missing += len(lost)
            else:
                total.head = len(lost)
            total.count(new[new_end])
            old_start, new_start = old_end + 1, new_end + 1
        return total

    def count(self, common: Said) -> None:
        self.matched = True
        if not common.is_system:
            self.common += 1
            self.common_size += common.size
            self.dated = self.dated or (common.time is not None and not _is_a_mere_date(common.time))
            self.resumed |= self.replaced > 0

    def is_one_conversation(self, origin: Origin, more_to_come: bool) -> bool:
        """When it is unsure, it is not: two sessions lose nothing, and one would mix them up."""
        if self.replaced:
            return self._is_an_edit(origin)
        if not (self.extra or self.head or self.missing or self.tail):
            return True
        if origin == "here":
            # One "ok" at the old end and the new start joins nothing.
            return self.matched and (self.is_telling or self.common > 1 or not (self.head and self.extra))
        if (self.missing or self.tail) and self.extra and origin == "elsewhere":
            return False
        if origin == "moved" and not self.tail and self.common > (1 if self.head else 0):
            return True
        return self.is_telling or (self.matched and more_to_come and not self.extra)

    def _is_an_edit(self, origin: Origin) -> bool:
        """A copy that differs from a log which is still there is a fork, and two may follow one script."""
        if origin == "elsewhere" or (origin == "moved" and not self.dated):
            return False
        if self.replaced == self.extra == 1 and (self.dated or self.common > _OPENING_MESSAGES):
            return True
        mostly = self.common >= TELLING_MESSAGES * self.replaced or (
            self.common > self.replaced and self.common_size > self.replaced_size
        )
        return mostly and (self.resumed or (self.dated and origin == "here"))
