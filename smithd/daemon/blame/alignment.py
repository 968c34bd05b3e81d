"""Where the lines of an old edit are in a file today. White space does not count."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from smithd.turns.hunks import Hunk

# A run of equal lines is no chance if it has so many letters and digits, or so many if it is all of a hunk.
_TELLING, _TELLING_IF_ALL = 40, 10
# A line with more copies in the file begins no run.
_MOST_COPIES = 12
# Slighter runs count in their order between two telling ones so many lines apart, or so near beside one.
_BETWEEN, _BESIDE = 60, 4
# Comparing takes quadratic time at worst.
_MOST_COMPARED = 1000
_NOT_LETTERS = re.compile(r"[\W_]+")


def squeezed(line: str) -> str:
    return "".join(line.split())


def weight(line: str) -> int:
    return len(_NOT_LETTERS.sub("", line))


class Run(NamedTuple):
    """So many lines of a hunk from `start` on, which are in the file from `place` on."""

    start: int
    place: int
    length: int
    weight: int


class File:
    """Its lines that are not blank. A line's `place` counts only those."""

    def __init__(self, text: str) -> None:
        self.raw = text.removeprefix("\ufeff").split("\n")
        self.numbers = [number for number, line in enumerate(self.raw, 1) if line.strip()]
        self.lines = [squeezed(self.raw[number - 1]) for number in self.numbers]
        self.places: dict[str, list[int]] = defaultdict(list)
        for place, line in enumerate(self.lines):
            self.places[line].append(place)

    def line_at(self, place: int) -> str:
        return self.raw[self.numbers[place] - 1]

    def locate(self, lines: list[str], is_repeated: bool = False) -> dict[int, int]:
        """For each place that surely holds one of these squeezed lines, which one."""
        runs = sorted(self._runs(lines), key=lambda run: (-run.weight, -run.length))
        spans = Counter((run.start, run.length) for run in runs)
        found: dict[int, int] = {}
        taken: dict[int, int] = {}

        def take(start: int, place: int, length: int) -> None:
            for step in range(length):
                if place + step not in found and (is_repeated or start + step not in taken):
                    found[place + step], taken[start + step] = start + step, place + step

        def take_runs(candidates: Iterable[Run]) -> None:
            for start, place, length, _ in candidates:
                # Of two equal copies, either may be the one that was written.
                is_free = sum(start + n in taken for n in range(length)) * 2 < length
                if is_repeated or (is_free and spans[start, length] == 1):
                    take(start, place, length)
            for start, end, place, stop, is_closed in list(_gaps(taken, len(lines))):
                theirs = [
                    "" if n in found else self.lines[n] for n in range(place, min(stop, len(self.lines)))
                ]
                matcher = SequenceMatcher(None, lines[start:end], theirs, autojunk=False)
                for here, there, length in matcher.get_matching_blocks():
                    if is_closed or weight("".join(lines[start + here : start + here + length])):
                        take(start + here, place + there, length)

        # As in a patience diff, lines that the file has once go first: a stock passage fits in many places.
        telling = [x for x in runs if x.weight >= (_TELLING_IF_ALL if x.length == len(lines) else _TELLING)]
        take_runs(filter(self._is_unique, telling))
        if len(taken) < len(lines) or is_repeated:
            is_mostly_here = 2 * len(taken) >= len(lines)
            slight = (x for x in runs if is_mostly_here and x.length > 1 and self._is_unique(x))
            take_runs([*telling, *slight])
        return found

    def _is_unique(self, run: Run) -> bool:
        lines = self.lines[run.place : run.place + run.length]
        return any(len(self.places[line]) == 1 and weight(line) for line in lines)

    def _runs(self, lines: list[str]) -> Iterator[Run]:
        seen: set[tuple[int, int]] = set()
        for start, line in enumerate(lines):
            places = self.places.get(line, ())
            for place in places if len(places) <= _MOST_COPIES else ():
                if (start, place) in seen:
                    continue
                back = _equal(lines, self.lines, start - 1, place - 1, -1)
                length = back + _equal(lines, self.lines, start, place, 1)
                first, at = start - back, place - back
                seen.update((first + step, at + step) for step in range(length))
                yield Run(first, at, length, weight("".join(lines[first : first + length])))


def _equal(these: list[str], those: list[str], here: int, there: int, step: int) -> int:
    count = 0
    while 0 <= here < len(these) and 0 <= there < len(those) and these[here] == those[there]:
        here, there, count = here + step, there + step, count + 1
    return count


def _gaps(taken: dict[int, int], count: int) -> Iterator[tuple[int, int, int, int, bool]]:
    """The unplaced lines beside placed ones, where they should stand, and whether that is between two."""
    anchors = [(-1, None), *sorted(taken.items()), (count, None)]
    for (before, low), (after, high) in pairwise(anchors):
        if after - before == 1:
            continue
        if (
            low is not None
            and high is not None
            and low < high
            and max(high - low, after - before) <= _BETWEEN
        ):
            yield before + 1, after, low + 1, high, True
            continue
        near = min(after - before - 1, _BESIDE)
        if low is not None:
            yield before + 1, before + 1 + near, low + 1, low + 1 + near + _BESIDE, False
        if high is not None:
            yield after - near, after, max(high - near - _BESIDE, 0), high, False


class Sides:
    """A hunk's two sides, squeezed like a file's lines."""

    def __init__(self, hunk: Hunk) -> None:
        self.hunk = hunk
        self.old, self.new = ([line for line in map(squeezed, side) if line] for side in hunk[:2])

    @cached_property
    def kept(self) -> dict[int, int]:
        """For each new line that the edit left as it was, the old one."""
        if max(len(self.old), len(self.new)) > _MOST_COMPARED:
            old = {line: number for number, line in enumerate(self.old)}
            return {number: old[line] for number, line in enumerate(self.new) if line in old}
        blocks = SequenceMatcher(None, self.old, self.new, autojunk=False).get_matching_blocks()
        return {new + step: old + step for old, new, length in blocks for step in range(length)}


def completed(hunk: Hunk, line: str, was_seen: Callable[[str], bool]) -> Hunk | None:
    """The hunk with the rest of a line that it begins or ends within, if this is that line.

    The rest might be a person's later addition, so the agent must have seen it beside the old text.
    """
    old, new = hunk.old, hunk.new
    for end in (0, -1):
        start, part, rest = line.partition(new[end]) if weight(new[end]) else ("", "", "")
        is_inside = len(new) == 1 or not (start if end else rest).strip()
        if not part or not is_inside or not (start + rest).strip():
            continue
        if all(was_seen(x.strip()) for x in (start and start + old[0], rest and old[-1] + rest) if x.strip()):
            return hunk._replace(old=_within(start, old, rest), new=_within(start, new, rest))
    return None


def _within(start: str, lines: list[str], rest: str) -> list[str]:
    return (start + "\n".join(lines) + rest).split("\n")
