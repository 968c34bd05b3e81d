"""Taking out of kept logs what has left the history. Where that is in doubt, more goes.

A record stands or falls with the traces that it gave. One that gave none, such as an event that repeats a
message, does so with the records around it.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable
from functools import partial

import apsw

from smithd.daemon.store import entries, fingerprints, forks, sessions, state, tombstones
from smithd.daemon.store.entries import Entry
from smithd.daemon.store.kept import logs, masking
from smithd.daemon.store.kept.logs import FIELDS, KeptLog, Records
from smithd.daemon.store.kept.records import Copies, changed, emptied, texts_of
from smithd.daemon.store.values import AMONG, to_json


class Sieve:
    """What may stay of a log's records, by what is stored now, less the sessions that are `gone`."""

    def __init__(self, db: apsw.Connection, log: KeptLog, gone: Collection[str] = ()) -> None:
        self._db = db
        self._log = log
        self._given: dict[int, list[tuple[str, str]]] = {}
        self._keys: dict[str, int | None] = {}
        for session in logs.sessions_in(db, log.key):
            self._keys[session] = None if session in gone else sessions.key_of(db, session)
            for line, id in logs.origins(db, log.key, session):
                self._given.setdefault(line, []).append((session, id))
        self._lines = sorted(self._given)
        self._stored: dict[tuple[str, str], Entry] = {}
        self._spares: dict[int, str] = {}

    def sifted(self, records: Records, copies: Copies, wary: bool = False, strict: bool = False) -> Records:
        """If it is `wary`, a record that gave nothing loses its text. If it is `strict`, any does."""
        around = {line: self._around(line) for line, _ in records}
        self._load({each for lines in around.values() for each in lines})
        fates = {each: self._fate(each) for each in {each for lines in around.values() for each in lines}}
        found = []
        for line, data in records:
            its_fates = {fates[each] for each in around[line]}
            if its_fates <= {"gone"}:
                continue
            gave = line in self._given
            # What a passage of text gave shows only at its end, and its other lines hold it together.
            is_part = not gave and self._log.layout == "text"
            is_loose = wary and not gave and self._log.layout == "lines"
            goes = strict or is_loose or (its_fates != {"stored"} and not is_part)
            if goes or copies:
                spare = "\n".join(map(self._spare, around[line]))
                only = None if goes else partial(copies.are_in, spare=spare)
                data = changed(data, self._log.layout, partial(emptied, spare=spare, only=only))
                if goes and copies:  # A label may be the text too.
                    only = partial(copies.are_in, spare=spare)
                    data = data and changed(data, self._log.layout, partial(emptied, spare=spare, only=only))
            if wary and gave and not goes and self._log.layout == "lines":
                data = data and self._without_asides(line, data)
            found.append((line, data))
        return found

    def _without_asides(self, line: int, data: bytes) -> bytes:
        """Beside what its traces say, a record may have a whole file or a diff."""
        stored = (self._stored[pair] for pair in self._given[line] if pair in self._stored)
        said = tuple(text for entry in stored if (text := entry.content.strip()))

        def is_aside(text: str) -> bool:
            # An output may stand below a header.
            return ("\n" in text or text.startswith(("+", "-", " "))) and not text.rstrip().endswith(said)

        return changed(data, "lines", partial(emptied, spare=self._spare(line), only=is_aside))

    def owners(self, lines: Iterable[int]) -> set[str]:
        """The stored sessions whose records these may be."""
        given = {id for line in lines for each in self._around(line) for id, _ in self._given[each]}
        return {id for id in given if self._keys[id]}

    def _around(self, line: int) -> list[int]:
        """The lines that identify a record's session. Rows and lines of text come before what they give."""
        at = bisect_left(self._lines, line)
        if line in self._given or (self._log.layout in ("rows", "text") and at < len(self._lines)):
            return [self._lines[at]]
        return self._lines[max(at - 1, 0) : at + 1]

    def _load(self, lines: set[int]) -> None:
        wanted: dict[str, set[str]] = {}
        for line in lines:
            for session, id in self._given[line]:
                wanted.setdefault(session, set()).add(id)
        self._stored, self._spares = {}, {}
        for session, ids in wanted.items():
            if key := self._keys[session]:
                links = [link for link in forks.links_of(self._db, session) if link.trace in ids]
                self._stored |= {(session, x.trace): one.entry for x, one in forks.originals(self._db, links)}
                own = entries.with_ids(self._db, key, ids, traces=True)
                self._stored |= {(session, one.entry.id): one.entry for one in own}

    def _fate(self, line: int) -> str:
        given = self._given[line]
        if not any(self._keys[session] for session, _ in given):
            return "gone"
        stands = (
            self._keys[pair[0]]
            if pair[1] == FIELDS
            else pair in self._stored and not self._stored[pair].updated_at
            for pair in given
        )
        return "stored" if all(stands) else "changed"

    def _spare(self, line: int) -> str:
        if line not in self._spares:
            stored = [self._stored[pair] for pair in self._given[line] if pair in self._stored]
            self._spares[line] = "\n".join(text for entry in stored for text in texts_of(entry))
        return self._spares[line]


def rewrite(
    db: apsw.Connection, log: int, change: Callable[[Records], Records], first: int = 0, last: int = 2**62
) -> None:
    """The frames that have any of these lines."""
    for key, frame in logs.frames(db, log, first, last):
        if (new := change(old := logs.unpacked(frame))) != old:
            logs.replace_frame(db, key, new)


def drop_rows(db: apsw.Connection, log: int, session: str) -> None:
    """Those of a database that only this session has."""
    own = {line for line, _ in logs.origins(db, log, session)}
    logs.drop_origins(db, log, session)
    others = {line for id in logs.sessions_in(db, log) for line, _ in logs.origins(db, log, id)}
    lines = sorted(own | others)

    def without(records: Records) -> Records:
        return [x for x in records if others.intersection(lines[(at := bisect_left(lines, x[0])) : at + 1])]

    rewrite(db, log, without, max((x for x in others if x < min(own)), default=0), max(own))


def logs_around(db: apsw.Connection, session: str) -> list[KeptLog]:
    """Those that may have a copy of one of its traces."""
    return logs.holding(db, _kin(db, [session]) | {*forks.heirs(db, [session])})


def after_traces(db: apsw.Connection, session: str, old: Iterable[Entry]) -> None:
    """Once these traces are deleted or edited."""
    if found := logs_around(db, session):
        sift(db, found, Copies(text for entry in old for text in texts_of(entry)))


def before_sessions(db: apsw.Connection, ids: Collection[str]) -> None:
    """Before they are deleted, or when they are excluded."""
    found, copies = logs.holding(db, _kin(db, ids)), Copies()
    if survivors := [log for log in found if not logs.is_orphan(db, log.key, ids)]:
        near = _kin(db, {id for log in survivors for id in logs.sessions_in(db, log.key)})
        for id in near.intersection(ids):
            for stored in entries.select(db, "session = ?", (sessions.key_of(db, id),)):
                copies.add(texts_of(stored.entry))
    sift(db, found, copies, ids)


def after_erasing_elsewhere(db: apsw.Connection, session: str) -> None:
    """Another machine has forgotten a text, and does not tell which. So only what the traces say stays."""
    for log in logs.holding(db, [session]):
        if log.layout == "text":
            logs.drop_text(db, log.key, "unfit")
        rewrite(db, log.key, partial(Sieve(db, log).sifted, copies=Copies(), strict=True))
        if blanker := fingerprints.blanker_of(db, session):
            rewrite(db, log.key, partial(masking.masked, layout=log.layout, masker=blanker))
        db.execute("UPDATE kept_logs SET wary = 1 WHERE key = ?", (log.key,))


def has_unknown_erasure(db: apsw.Connection, session: str) -> bool:
    """Whether another machine may have erased a text from it that no tombstone or fingerprint tells of."""
    if not state.get(db, "hub"):
        return False
    lives = tombstones.lives_in(db, session)
    if tombstones.ERASED not in lives or tombstones.WHOLE in lives or any(id >= " " for id in lives):
        return False
    return fingerprints.blanker_of(db, session) is None


def _kin(db: apsw.Connection, ids: Collection[str]) -> set[str]:
    """With parents and subagents, whose logs quote each other."""
    query = f"SELECT id, parent FROM sessions WHERE id {AMONG} OR parent {AMONG}"
    return {*ids, *(id for row in db.execute(query, (to_json(list(ids)),) * 2) for id in row if id)}


def sift(db: apsw.Connection, found: list[KeptLog], copies: Copies, gone: Collection[str] = ()) -> None:
    for log in found:
        if logs.is_orphan(db, log.key, gone):
            logs.remove(db, log.key)
        else:
            rewrite(db, log.key, partial(Sieve(db, log, gone).sifted, copies=copies))
            db.execute("UPDATE kept_logs SET wary = 1 WHERE key = ?", (log.key,))
