"""Which session a part belongs to, and which traces it has, where an importer could only guess their ids.

A conversation is compared with those that it may be: the one that this log had before, the one with its id,
and those that hold one of its longest messages. `matching` judges. All of this only reads the store.
"""

import os
import socket
from collections.abc import Iterator
from itertools import count, pairwise, takewhile
from pathlib import Path

import apsw
from msgspec import Struct, field
from msgspec.structs import replace

from smithd.daemon.ingest import outlines, owners
from smithd.daemon.ingest.batch import SessionPart
from smithd.daemon.ingest.matching import TELLING_MESSAGES, Origin, Overlap, Said, Unordered, align
from smithd.daemon.ingest.renaming import rename_traces
from smithd.daemon.store import names, sessions, state
from smithd.daemon.store.blanking import BLANK, hidden_in

_PROBES = 4
_SESSIONS_PER_PROBE = 8
_GREETING_BYTES = 60


class Place(Struct):
    """How far the reading of a log has come in a session. It lasts from one batch to the next."""

    session: str
    origin: Origin = "here"
    # The stored traces after the last match, and the deleted ones that the log has not shown yet.
    rest: list[Said] = []
    deleted: list[Said] = []
    overlap: Overlap = field(default_factory=Overlap)
    # Whether it stays in this session whatever follows.
    is_sure: bool = True
    # Whether only all of the log can tell where the conversation belongs.
    start_over: bool = False
    # Of a new session: those that begin as it does, and its traces that were deleted from one of them.
    kin: set[str] = set()
    forgotten: set[str] = set()

    @property
    def is_settled(self) -> bool:
        """Whether lines that are appended will surely belong here."""
        return self.is_sure or (self.origin == "here" and not self.rest)


def identify(
    db: apsw.Connection, part: SessionPart, place: Place | None, claimed: set[str], more: bool
) -> Place:
    """Give the part and its traces their true ids.

    `place` is where its earlier parts ended. `claimed` are the sessions of the log's other conversations,
    and `more` says that the log goes on in the next batch.
    """
    comparison, goes_on = _Comparison(db, part, more), part.resumed or place is not None
    if place is None:
        place, ids = comparison.first_place(claimed)
    else:
        place, ids = comparison.next_place(place)
    if not place.start_over:
        is_edited = place.origin == "here" and place.overlap.matched and not part.resumed
        part.id = place.session
        rename_traces(db, part, ids, is_edited, goes_on and not (place.overlap.head or place.overlap.missing))
        place.is_sure |= len(ids) < len(comparison.new)
    return place


def note(db: apsw.Connection, guess: str, log: str, place: Place) -> None:
    db.execute(
        "INSERT OR REPLACE INTO log_sessions VALUES (?, ?, ?, ?)",
        (guess, log, place.session, place.is_settled),
    )


class _Comparison:
    def __init__(self, db: apsw.Connection, part: SessionPart, more: bool) -> None:
        self._db = db
        self._part = part
        self._name = part.name or part.id
        self._more = more
        self._is_unique = part.id == part.name and names.is_unique(part.id)
        secret = state.get(db, "fingerprint_key")
        self.new = [
            outlines.of_entry(secret, one.entry, id not in part.undated) for id, one in part.traces.items()
        ]

    def first_place(self, claimed: set[str]) -> tuple[Place, dict[str, str]]:
        """With the stored ids of the traces that match, by their guessed ones."""
        db, part = self._db, self._part
        query = "SELECT session, settled FROM log_sessions WHERE guess = ? AND log = ?"
        before, settled = db.execute(query, (part.id, part.log)).get or (None, False)
        if before and (part.resumed or not self.new):
            # Among dated traces, the ids alone tell what another log has brought.
            goes_on = (settled and self._origin(before) == "here") or (self._is_unique and not part.undated)
            return Place(before, start_over=bool(self.new) and not goes_on), {}
        if self._is_unique and not owners.is_anothers(db, part.id, part, before == part.id):
            place, ids = self._compared(self._start_of(part.id))
            return replace(place, is_sure=True), ids
        if before and not names.is_taken(db, before):
            return Place(before), {}
        found, new = [], Place("")
        for session in self._candidates(before):
            if session in claimed or owners.is_anothers(db, session, part, session == before):
                continue
            # The log's other conversations include those that were read before these lines.
            if part.resumed and session != before and self._is_in_the_log(session):
                continue
            place, ids = self._compared(start := self._start_of(session))
            if self._belongs(place):
                if session == before:
                    return place, ids
                found.append((place, ids))
            elif ids:
                new.kin.add(session)
                new.forgotten |= self._deleted_beginning(start, place.overlap, ids)
        if found:
            return max(found, key=lambda each: len(each[1]))
        if not (continued := self._continued(before, claimed)):
            return replace(new, session=self._free_id(claimed)), {}
        # A request repeats the conversation so far, however little that is.
        _, ids = self._compared(self._start_of(continued)) if part.copies else (None, {})
        return replace(new, session=continued), {guess: ids[guess] for guess in part.copies & ids.keys()}

    def _is_in_the_log(self, session: str) -> bool:
        query = "SELECT 1 FROM log_sessions WHERE session = ? AND log = ? LIMIT 1"
        return bool(self._db.execute(query, (session, self._part.log)).get)

    def _deleted_beginning(self, other: Place, overlap: Overlap, ids: dict[str, str]) -> set[str]:
        """What the log copies of another session's deleted traces. One that also ends alike is no fork."""
        if overlap.common < TELLING_MESSAGES or self.new[-1].id in ids:
            return set()
        gone = {old.id for old in (*other.rest, *other.deleted) if old.key is None}
        copies = {guess for guess, id in ids.items() if id in gone}
        if len(copies) < len(ids):
            return copies
        # A trace among them that matches none had been blanked.
        beginning = takewhile(lambda pair: {pair[0].id, pair[1].id} & copies, pairwise(self.new))
        return copies | {first.id for first, second in beginning if second.id in copies}

    def next_place(self, place: Place) -> tuple[Place, dict[str, str]]:
        if place.start_over or not (place.rest or place.deleted or not place.is_sure):
            return replace(place, kin=set(), forgotten=set()), {}
        place, ids = self._compared(place)
        if place.is_sure or place.overlap.is_one_conversation(place.origin, self._more):
            return place, ids
        return Place(self._free_id(set()), start_over=True), {}

    def _start_of(self, session: str) -> Place:
        stored, deleted = outlines.of_session(self._db, session), outlines.deleted_from(self._db, session)
        return Place(session, self._origin(session), stored, deleted, Overlap(), is_sure=False)

    def _belongs(self, place: Place) -> bool:
        db, part, overlap = self._db, self._part, place.overlap
        query = "SELECT iif(start_given, created_at, NULL) FROM sessions WHERE id = ?"
        start, its_start = db.execute(query, (place.session,)).get, part.given.get("created_at")
        if None not in (start, its_start):
            if start != its_start and place.session != part.id:
                return False
            if start == its_start and place.origin == "here" and overlap.common >= max(overlap.replaced, 1):
                return True
        if owners.differ(db, place.session, part):
            # Unless the log was copied, or moved with its folder, or only had the folder's name changed.
            is_its_own = place.origin != "elsewhere" and overlap.dated and not overlap.replaced
            if not (
                is_its_own
                or (owners.is_by_place(part) and (place.origin != "elsewhere" or not overlap.extra))
            ):
                return False
        if not (overlap.matched or place.rest):
            # It is empty, or was deleted with no outline kept: then its id is all that there is to go by.
            return place.session == part.id or place.origin == "here"
        # To join a deleted session is to be left out, and a greeting in common is too little for that.
        is_greeting = not overlap.is_telling and overlap.common_size < _GREETING_BYTES
        if (
            is_greeting
            and overlap.extra
            and place.origin != "here"
            and sessions.key_of(db, place.session) is None
        ):
            return False
        return overlap.is_one_conversation(place.origin, self._more)

    def _compared(self, place: Place) -> tuple[Place, dict[str, str]]:
        stored, new, overlap = place.rest, self.new, replace(place.overlap)
        # A log of one line that is edited has only that line's id and time to show for itself.
        is_lone = place.origin == "here" and len(stored) == len(new) == 1 and new[0].time is not None
        if is_lone and (stored[0].id, stored[0].time) == (new[0].id, new[0].time):
            pairs = [(0, 0)]
        else:
            pairs = align(stored, new, self._is_version, not self._more)
        ids = {new[there].id: stored[here].id for here, there in pairs}
        # Lines that were deleted here, or that have only changed places, are no difference.
        taken = set(ids.values())
        unordered = Unordered(place.deleted, [old for old in stored if old.id not in taken])
        for each in new:
            if each.id not in ids and (old := unordered.take(each)):
                ids[each.id] = old.id
                overlap.count(each)
        if len(ids) > len(pairs):
            paired = {new[there].id for _, there in pairs}
            stored = [old for old in stored if old.id in taken or old.id not in unordered.taken]
            new = [each for each in new if each.id in paired or each.id not in ids]
            places = {old.id: number for number, old in enumerate(stored)}
            pairs = [(places[ids[each.id]], number) for number, each in enumerate(new) if each.id in ids]
        rest = stored[pairs[-1][0] + 1 :] if pairs else stored
        deleted = [old for old in place.deleted if old.id not in unordered.taken]
        return replace(place, rest=rest, deleted=deleted, overlap=overlap.going_on(stored, new, pairs)), ids

    def _is_version(self, old: Said, new: Said) -> bool:
        if old.key is None:
            return False
        entry = self._part.traces[new.id].entry
        role, text = self._db.execute("SELECT role, content FROM entries WHERE key = ?", (old.key,)).get
        if role != entry.role:
            return False
        # An earlier importer has left the model's thoughts in front of its answer.
        if text.lstrip().startswith("<think") and text.rstrip().endswith(entry.content.rstrip()):
            return True
        if old.id != new.id:
            return text != BLANK and hidden_in(text, entry.content) is not None
        was_rewritten = old.is_edited and BLANK not in text
        return bool(
            was_rewritten
            or (new.time is None and entry.content.startswith(text))
            or hidden_in(text, entry.content)
            or hidden_in(entry.content, text)
        )

    def _candidates(self, before: str | None) -> Iterator[str]:
        """The likeliest first, since the others need not be looked for if that is it."""
        first = [id for id in dict.fromkeys((before, self._part.id)) if id and names.is_taken(self._db, id)]
        yield from first
        if (start := self._part.given.get("created_at")) is not None:
            query = "SELECT id FROM sessions WHERE created_at = ? AND start_given AND log = ? LIMIT 20"
            first += (
                begun := [
                    id for (id,) in self._db.execute(query, (start, self._part.path)) if id not in first
                ]
            )
            yield from begun
        said = [each for each in self.new if not each.is_system]
        probes = {*said[:1], *said[-1:], *sorted(said, key=lambda each: -each.size)[:_PROBES]}
        named = "(id = ?3 OR id BETWEEN ?3 || '-' AND ?3 || '.')"
        query = f"""
            SELECT * FROM (
                SELECT s.id FROM entries e INDEXED BY messages_by_text
                CROSS JOIN sessions s ON s.key = e.session
                WHERE kind = 'message' AND digest = ?1 AND s.log NOT NULL
                ORDER BY e.created_at DESC LIMIT {_SESSIONS_PER_PROBE})
            WHERE {named} UNION SELECT * FROM (
                SELECT session AS id FROM graves WHERE mark = ?2 LIMIT {_SESSIONS_PER_PROBE})
            WHERE {named}"""
        values = [(self._part.traces[each.id].entry.digest, each.mark, self._name) for each in probes]
        yield from sorted({id for (id,) in self._db.executemany(query, values)} - {*first})

    def _origin(self, session: str) -> Origin:
        db, part = self._db, self._part
        last, host = db.execute("SELECT log, host FROM sessions WHERE id = ?", (session,)).get or ("-", None)
        logs = [log for (log,) in db.execute("SELECT log FROM log_sessions WHERE session = ?", (session,))]
        if last is None or host not in (None, socket.gethostname()):
            return "here" if part.log in logs else "elsewhere"
        if (part.log in logs and (last == part.path or not _exists(last))) or (last == part.log and not logs):
            return "here"
        # After a rotation, another file has the old name.
        others = {
            log
            for log in (last, *logs)
            if not names.are_rotations(log, part.log) or len(log) >= len(part.log)
        }
        return "elsewhere" if any(map(_exists, others - {part.log})) else "moved"

    def _continued(self, before: str | None, claimed: set[str]) -> str | None:
        """The session that a log with nothing in common goes on with, as a rotated one does."""
        db, part = self._db, self._part
        times = [each.time for each in self.new if each.time is not None]
        if part.id != part.name or not (times and names.is_chosen(part.id)):
            return None
        query = """SELECT l.log, s.id, s.project, created_at, updated_at FROM log_sessions l
            CROSS JOIN sessions s ON s.id = l.session WHERE guess = ?
            ORDER BY s.id = ? DESC, updated_at DESC LIMIT 20"""
        project = (part.defaults | part.given).get("project")
        for log, id, its_project, start, end in list(db.execute(query, (part.id, before))):
            is_near = names.are_rotations(log, part.log) or (project and project == its_project)
            in_turn = min(times) >= end or max(times) <= start
            is_free = id not in claimed and not owners.is_anothers(db, id, part)
            if is_near and in_turn and is_free and not owners.differ(db, id, part):
                return str(id)
        return None

    def _free_id(self, claimed: set[str]) -> str:
        """It follows from the conversation, so that another machine comes to the same."""
        opening = [self._part.traces[each.id].entry.digest for each in self.new[:20]]
        others = (names.with_digest(self._name, self._part.id, opening, number) for number in count())
        id = self._part.id
        while id in claimed or names.is_taken(self._db, id):
            id = next(others)
        return id


def _exists(log: str) -> bool:
    """A member of an archive is there if the archive is."""
    return os.path.isabs(log) and (os.path.exists(log) or any(map(os.path.isfile, Path(log).parents)))
