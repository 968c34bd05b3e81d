"""Which edit wrote a line. Each edit that shows the line is a sighting, and those tell its story."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cache
from itertools import islice
from typing import Literal, NamedTuple

from smithd.daemon.blame.alignment import File, Sides, completed, weight
from smithd.daemon.blame.edits import Call, History, plain
from smithd.daemon.store import entries, keys
from smithd.daemon.store.scope import all_of, quoted
from smithd.daemon.store.turns import facets_in
from smithd.daemon.store.values import Where, from_json, from_micros, to_micros
from smithd.daemon.store.words import split, tag
from smithd.protocol.blame import Lines
from smithd.text import last_name
from smithd.turns.hunks import Hunk, hunks_of, is_named

# Git keeps whole seconds, and clocks differ.
_SKEW = timedelta(minutes=1)
# An edit of another file is of this one, under an earlier name, if so much of it stands here.
_RENAMED_WEIGHT, _RENAMED_SHARE = 120, 0.5
_AROUND = 10
_CLUES, _CLUE_WORDS, _CLUE_HITS = 3, 10, 20
_LINE_NUMBER = re.compile(r"^ *\d+[→\t:|]")

How = Literal["added", "given", "kept", "removed"]


class Sighting(NamedTuple):
    time: datetime
    # A line is `given` in a whole file, or in another one, and may have been copied there.
    how: How
    call: Call
    hunk: Hunk
    # How many lines next to it are the hunk's too.
    company: int


class Blamer:
    def __init__(self, history: History, asked: Lines) -> None:
        self.history, self.db, self.asked, self.file = history, history.db, asked, File(asked.text)
        self.until = dict(zip(asked.numbers, asked.committed_at, strict=False))
        # A blank line goes with its neighbours, so those are looked for too.
        self.around = {number: self._places_for(number) for number in asked.numbers}
        self.places = {place for places in self.around.values() for place in places}
        self.wanted = {self.file.lines[place] for place in self.places}
        self.raw = [self.file.line_at(place) for place in sorted(self.places)]
        self.all_raw = "\n".join(self.raw)
        self.sightings: dict[int, list[Sighting]] = defaultdict(list)
        # Whether an agent made the file under this name.
        self.was_created = False

    def _places_for(self, number: int) -> list[int]:
        numbers = self.file.numbers
        place = bisect_left(numbers, number)
        if numbers[place : place + 1] == [number]:
            return [place]
        return [place - 1, place] if 0 < place < len(numbers) else []

    def writers(self) -> dict[int, Sighting]:
        """For each line's number, the edit that wrote it, if one did."""
        own = self.history.of_file(self.asked.path)
        self._look_at(own, is_foreign=False)
        found = self._judged()
        unseen = [place for place in self.places if not self.sightings[place]]
        if unseen and not self.was_created:
            for path in self._earlier_names(unseen, {plain(call.facet.value) for call in own}):
                same = self.history.of_file(path)
                self._look_at([call for call in same if call not in own], is_foreign=True)
                own += same
            found = self._judged() | found
        return found

    def _judged(self) -> dict[int, Sighting]:
        found = {}
        for number, places in self.around.items():
            until = self.until.get(number)
            judge = _remover if self.asked.removed else _writer
            writers = [judge(self.sightings[place], until and until + _SKEW) for place in places]
            # A blank line may be older or younger than one neighbour, but hardly than both.
            if writers and writers[0] and all(each and each.call == writers[0].call for each in writers):
                found[number] = writers[0]
        return found

    def _hunks(self, calls: list[Call]) -> Iterator[tuple[Call, Hunk]]:
        by_session = defaultdict(list)
        for call in calls:
            by_session[call.key].append(call)
        for key, its in by_session.items():
            ids = [call.facet.trace for call in its]
            stored = {one.entry.id: one.entry for one in entries.with_ids(self.db, key, ids, traces=True)}
            for call in its:
                entry = stored[call.facet.trace]
                for hunk in hunks_of(entry.content, from_json(entry.parts), entry.command, call.facet.value):
                    yield call, hunk

    def _look_at(self, calls: list[Call], is_foreign: bool) -> None:
        doubtful: dict[int, Call] = {}
        for call, given in self._hunks(calls):
            self.was_created |= given.is_whole
            hunk = given._replace(old=given.new, new=given.old) if self.asked.removed else given
            for whole in self._completions(call, hunk) or [hunk]:
                is_doubtful = (is_foreign or hunk.is_whole) and not self.asked.removed
                for place, how, company in self._sighted(Sides(whole), is_doubtful):
                    self.sightings[place].append(Sighting(call.time, how, call, given, company))
                    if how == "given":
                        doubtful[call.key] = call
        for call in doubtful.values():
            for time, hunk in self._read_before(call, is_foreign):
                for place, how, company in self._sighted(Sides(hunk), False):
                    self.sightings[place].append(Sighting(time, how, call, hunk, company))

    def _sighted(self, sides: Sides, is_doubtful: bool) -> Iterator[tuple[int, How, int]]:
        repeated, new = sides.hunk.is_repeated, {}
        if not self.wanted.isdisjoint(sides.new):
            new = self.file.locate(sides.new, repeated)
            for place in self.places & new.keys():
                is_kept = sides.old == sides.new or new[place] in sides.kept
                company = sum(near in new for near in range(place - _AROUND, place + _AROUND + 1))
                yield place, "kept" if is_kept else "given" if is_doubtful else "added", company
        if sides.old != sides.new and not self.wanted.isdisjoint(sides.old):
            old, kept = self.file.locate(sides.old, repeated), set(sides.kept.values())
            for place in self.places & old.keys():
                if old[place] not in kept:
                    yield place, "removed", 0
                elif place not in new:
                    yield place, "kept", 0

    def _completions(self, call: Call, hunk: Hunk) -> list[Hunk]:
        ends = {end for end in (hunk.new[0], hunk.new[-1]) if end.strip()} if hunk.is_ragged else set()
        if not any(end in self.all_raw for end in ends):
            return []

        @cache
        def was_seen(text: str) -> bool:
            query = """SELECT 1 FROM entries INDEXED BY entries_in_order
                WHERE session = ? AND position NOT NULL AND created_at < ? AND instr(content, ?)
                ORDER BY created_at DESC LIMIT 1"""
            return bool(self.db.execute(query, (call.key, to_micros(call.time), text)).get)

        holding = (line for line in self.raw if any(end in line for end in ends))
        found = [whole for line in holding if (whole := completed(hunk, line, was_seen))]
        return found and [*found, hunk]

    def _read_before(self, call: Call, is_foreign: bool) -> Iterator[tuple[datetime, Hunk]]:
        """What the session had seen of the file before this call."""
        query = """SELECT key, kind, call_id, paths FROM entries INDEXED BY entries_in_order
            WHERE session = ? AND position NOT NULL AND created_at <= ? AND action = 'read'"""
        rows = list(self.db.execute(query, (call.key, to_micros(call.time))))
        # Another file's edit may have copied from this one.
        source = last_name(self.asked.path) if is_foreign else None
        reading = {
            id
            for _, _, id, paths in rows
            if any(
                is_named(call.facet.value, path) or last_name(path) == source for path in from_json(paths, [])
            )
        }
        for key in (key for key, kind, id, _ in rows if kind == "tool_result" and id in reading):
            time, text = self.db.execute("SELECT created_at, content FROM entries WHERE key = ?", (key,)).get
            lines = [_LINE_NUMBER.sub("", line) for line in text.splitlines()]
            yield from_micros(time), Hunk(lines, lines)

    def _earlier_names(self, unseen: list[int], known: set[str]) -> set[str]:
        """The other files whose edits hold the lines around these places."""
        file, scope, ids = self.file, self.history.scope, defaultdict(set)
        near = {
            n
            for place in unseen
            for n in range(max(place - _AROUND, 0), min(place + _AROUND + 1, len(file.lines)))
        }
        check = Where()
        check.add("e.action = 'edit'")
        work = keys.key_ranges(self.db, scope.since or 0, scope.until)[keys.WORK]
        for place in sorted(near, key=lambda place: -weight(file.lines[place]))[:_CLUES]:
            if words := split(file.line_at(place))[:_CLUE_WORDS]:
                match = all_of([quoted(words), quoted([tag("kind", "tool_call")])])
                for key, id in islice(scope.rows("e.session, e.id", match, check, [work]), _CLUE_HITS):
                    ids[key].add(id)
        found = ((key, x) for key in ids for x in facets_in(self.db, key, "file") if x.trace in ids[key])
        calls = [
            call
            for call in self.history.calls(found)
            if plain(call.facet.value) not in known
            # Projects share their boilerplate, so another project's file must at least have the same name.
            if call.clones or call.facet.name == last_name(self.asked.path)
        ]
        held = Counter[str]()
        for call, hunk in self._hunks(calls):
            path = plain(call.facet.value)
            held[path] = max(held[path], self._held_of(hunk))
        # The others are files that share a passage with it.
        return {
            path
            for best, most in held.most_common(1)
            if most
            for path in +held
            if last_name(path) == last_name(best)
        }

    def _held_of(self, hunk: Hunk) -> int:
        """How much of a hunk is in the file, if that is most of either."""
        lines = Sides(hunk).new
        held = sum(weight(lines[number]) for number in self.file.locate(lines).values())
        whole = min(weight("".join(lines)), weight("".join(self.file.lines)))
        return held if held >= max(_RENAMED_WEIGHT, _RENAMED_SHARE * whole) else 0


def _remover(sightings: list[Sighting], until: datetime | None) -> Sighting | None:
    """The turn that took the line out, unless a later edit shows it again. The edits' sides are swapped."""
    found = _writer(sightings, until)
    later = (x for x in sightings if found and x.time > found.time and not (until and x.time > until))
    return None if any(each.how != "added" for each in later) else found


def _writer(sightings: Iterable[Sighting], until: datetime | None) -> Sighting | None:
    """The latest turn that added the line more often than it removed it. A turn that moved it did not."""
    balance, adding, copies, company = Counter[tuple[int, int]](), {}, 0, 0
    seen = {(each.time, each.call.facet.trace, each.how): each for each in sightings}.values()
    for each in sorted(seen, key=lambda each: (each.time, each.how != "removed")):
        if until and each.time > until:
            break
        turn = each.call.key, each.call.facet.turn
        if each.how == "removed":
            balance[turn] -= 1
            copies, company = max(copies - 1, 0), 0
        # A line that is there already is added again after a revert. A poorer match is only a like passage.
        elif (each.how == "added" and each.company >= company) or (each.how == "given" and not copies):
            balance[turn] += 1
            adding[turn], company = each, each.company
            copies += 1
        else:
            copies = max(copies, 1)
    writers = [each for turn, each in adding.items() if balance[turn] > 0]
    return max(writers, key=lambda each: each.time, default=None)
