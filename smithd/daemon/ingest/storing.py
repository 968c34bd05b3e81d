"""Storing a batch. This runs on the writer."""

import apsw
import msgspec
from msgspec.structs import astuple

from smithd.daemon.ingest import (
    correcting,
    echoes,
    forgotten,
    identity,
    storing_kept,
    takeover,
    timing,
    title_hints,
)
from smithd.daemon.ingest.batch import Batch, FileDone, KeptPart, Progress, SessionPart
from smithd.daemon.ingest.discovery import PROGRESS_COLUMNS
from smithd.daemon.ingest.forks import drop_copies_of_deleted, settle_forks
from smithd.daemon.ingest.outcome import Outcome
from smithd.daemon.ingest.placing import Placements, Placing
from smithd.daemon.ingest.reading import amended
from smithd.daemon.ingest.renaming import rematch_traces
from smithd.daemon.ingest.session_fields import news_of
from smithd.daemon.ingest.storing_items import store_items
from smithd.daemon.store import (
    continuations,
    entries,
    fingerprints,
    forks,
    graves,
    sessions,
    tombstones,
    traces,
    worktrees,
)
from smithd.daemon.store.entries import Entry, Prepared, Stored
from smithd.daemon.store.kept import forgetting
from smithd.daemon.store.kept.logs import Origins
from smithd.daemon.store.kept.records import Copies, texts_of
from smithd.daemon.store.values import AMONG, to_json
from smithd.daemon.store.writer import Transaction

# Above this much text, a batch leaves its words for the vocabulary's next scan.
_BULK_CHARACTERS = 200_000

_DECODER = msgspec.msgpack.Decoder(Batch)
_SAVE_PROGRESS = (
    f"INSERT OR REPLACE INTO log_files ({PROGRESS_COLUMNS}) "
    f"VALUES ({', '.join('?' * len(Progress.__struct_fields__))})"
)


def store_batch(tx: Transaction, encoded: bytes, restore: bool, places: Placements) -> Outcome:
    batch = _DECODER.decode(encoded)
    storing = _Storing(tx, batch, restore, places)
    for part in batch.parts:
        storing.take(part)
    storing.flush()
    storing.keep_logs()
    if batch.items:
        storing.outcome.merged = store_items(tx, batch.items, restore, storing.outcome.places)
    for done in batch.files:
        storing.finish(done)
    return storing.outcome


class _Storing:
    def __init__(self, tx: Transaction, batch: Batch, restore: bool, places: Placements) -> None:
        self._tx = tx
        self._restore = restore
        self._is_large = batch.characters > _BULK_CHARACTERS
        self._placing = Placing(tx.db, batch, places)
        self._has_graves = bool(tx.db.execute("SELECT 1 FROM graves LIMIT 1").get)
        self._has_forgotten = forgotten.has_any(tx.db)
        # New traces are stored together, for as long as no part needs to see them.
        self._waiting: dict[int, list[Prepared]] = {}
        self._last_log = ""
        self._kept = {part.log.key: part for part in batch.kept}
        # For each of those: what it gave each session, and the texts that were not stored as they came.
        self._origins: dict[int, dict[str, Origins]] = {key: {} for key in self._kept}
        self._barred: dict[int, Copies] = {}
        self.outcome = Outcome([], batch.bytes_read, self._placing.places)

    def flush(self) -> None:
        self.outcome.bulk |= bool(self._waiting) and self._is_large
        traces.append(self._tx, self._waiting, self._is_large)
        self._waiting = {}

    def keep_logs(self) -> None:
        for key, kept in self._kept.items():
            storing_kept.store(self._tx.db, kept, self._origins[key], self._barred.get(key))

    def _bar(self, part: SessionPart, found: list[Entry]) -> None:
        if part.kept and found:
            self._barred.setdefault(part.kept, Copies()).add(text for x in found for text in texts_of(x))

    def take(self, part: SessionPart) -> None:
        kept = self._kept.get(part.kept or 0)
        if kept and kept.again and not correcting.is_named_rightly(part, kept.again):
            return
        self._take(part, kept)
        if kept:
            self._origins[kept.log.key].setdefault(part.id, set()).update(part.origins)

    def _take(self, part: SessionPart, kept: KeptPart | None) -> None:
        tx, db, guess = self._tx, self._tx.db, part.id
        if part.updates and sessions.key_of(db, part.id) is None:
            return
        if (
            not part.complete
            and (written := continuations.expected(db, part.id))
            and not self._goes_on(part, written)
        ):
            return
        if part.name is not None and part.log != self._last_log:
            self.flush()
        self._last_log = part.log
        if (place := self._placing.place(part)) and part.name is not None:
            identity.note(db, guess, part.log, place)
            if place.start_over:
                part.origins = []
                return
            if place.origin == "elsewhere" and not place.is_sure:
                part.given.pop("log", None)  # A copy that adds nothing is not the session's log.
        if self.outcome.refuses(db, part):
            self._bar(part, [trace.entry for trace in part.traces.values()])
            return
        if _is_left_out(tx, part, self._restore):
            self.outcome.left_out.add(part.id)
            # Its log may have lines that were never stored, and that a fork will copy.
            graves.add_entries(db, part.id, [trace.entry for trace in part.traces.values()], whole=True)
            self._bar(part, [trace.entry for trace in part.traces.values()])
            return
        if place:
            fingerprints.pass_on(db, place.kin, part.id)
        if place and place.forgotten:
            graves.add_entries(db, part.id, [part.traces[id].entry for id in place.forgotten], whole=False)
            tombstones.add_local(tx, part.id, list(place.forgotten))
        if (key := sessions.key_of(db, part.id)) in self._waiting:
            self.flush()
        had_traces = bool(part.traces)
        if key and part.is_trimmed and part.name is None and not part.complete:
            rematch_traces(db, part)
        if kept and kept.again:
            self.flush()  # A fork may begin with what this reading has just added.
            correcting.prepare(tx, part, key, kept)
        if part.passed_for and part.traces:
            takeover.prepare(tx, part, key)
        if part.links:
            self._link(part)
        came = [trace.entry for trace in part.traces.values()]
        stored = self._sift(part, key)
        edited = {id for id, old in stored.items() if old.entry.updated_at}
        if left := [entry for entry in came if entry.id not in part.traces or entry.id in edited]:
            inherited = {
                link.trace
                for link, one in forks.originals(db, forks.links_of(db, part.id))
                if not one.entry.updated_at
            }
            self._bar(part, [entry for entry in left if entry.id not in inherited])
        if key is not None:
            news = news_of(db, key, part)
            sessions.update(tx, key, news, part.defaults)
            if "project" in news and not part.complete:
                worktrees.join_repository(tx, key)
            self._revise(key, part, stored)
        elif part.traces or (part.given and not had_traces):
            key = sessions.create(tx, part.id, part.defaults | part.given)
            self.outcome.add_session(part)
            if not part.complete:
                worktrees.join_repository(tx, key)
        if key is not None and part.traces:
            self._waiting[key] = list(part.traces.values())
            self.outcome.traces += len(part.traces)

    def _goes_on(self, part: SessionPart, written: continuations.Expected) -> bool:
        """Take out of a log what smith wrote itself. Return whether there is a session to store."""
        db = self._tx.db
        old = {id: x.entry for id, x in part.traces.items() if x.entry.created_at < written.written_at}
        # Forgetting that text in its own session would not reach this log's copy.
        self._bar(part, list(old.values()))
        part.traces = {id: trace for id, trace in part.traces.items() if id not in old}
        part.origins = [pair for pair in part.origins if pair[1] not in old]
        part.given.pop("created_at", None)
        if sessions.key_of(db, part.id) is not None:
            return True
        if part.traces:
            columns = continuations.columns(db, written)
            part.given["metadata"] = columns["metadata"]
            part.defaults = columns | part.defaults
            part.links += continuations.beginning(db, written)
        return bool(part.traces)

    def _link(self, part: SessionPart) -> None:
        if part.complete:
            self.flush()
            renamed = self._placing.places.get(part.log, {})
            part.links = [
                x._replace(holder=renamed[x.holder].session) if x.holder in renamed else x for x in part.links
            ]
        forks.inherit(self._tx, part.id, part.links)

    def _sift(self, part: SessionPart, key: int | None) -> dict[str, Stored]:
        """Leave in the part only what may be stored, in its true order. Return what is stored of it."""
        db = self._tx.db
        drop_deleted(db, part)
        wanted = [*part.traces, *(amendment.id for amendment in part.amendments)]
        stored = traces.stored_among(db, key, wanted) if key else {}
        if key and part.unpaired:
            echoes.clean_unpaired(self._tx, key, part)
        if not part.complete:
            timing.put_in_order(part, stored, _floor(db, key, part))
        if self._has_forgotten or (part.complete and stored):
            forgotten.blank(db, part, stored)
            part.given = sessions.without_forgotten(db, part.id, part.given)
        if self._has_graves and part.forks_repeat:
            drop_copies_of_deleted(db, part, stored)
        return stored

    def _revise(self, session: int, part: SessionPart, stored: dict[str, Stored]) -> None:
        """Update the part's traces that are stored already, and take them out of it."""
        may_move = part.name is not None or part.corrects
        moving = {one.entry.id for one in timing.displaced(part, stored)} if may_move else set()
        revised: list[tuple[Stored, Prepared]] = []
        wanted = {id: old.entry for id, old in stored.items()}
        for amendment in part.amendments:
            if amendment.id in wanted:
                wanted[amendment.id] = amended(wanted[amendment.id], amendment)
        for id, old in stored.items():
            entry = part.traces[id].entry if id in part.traces and id not in part.copies else wanted[id]
            # An edit stands, unless an export brings a later one.
            if old.entry.updated_at is not None and (entry.updated_at or 0) <= old.entry.updated_at:
                entry = old.entry
            if id in moving:
                part.traces[id] = entries.prepare(entry)
                continue
            part.traces.pop(id, None)
            if entry != old.entry:
                revised.append((old, entries.prepare(entry)))
        entries.remove(self._tx, [stored[id] for id in moving])
        if revised:
            entries.replace(self._tx, revised)
            if edited := [old.entry for old, new in revised if new.entry.updated_at]:
                forgetting.after_traces(self._tx.db, part.id, edited)
        if revised or moving:
            sessions.refresh(self._tx, session, -len(moving))
        self.outcome.revised[part.id] = self.outcome.revised.get(part.id, 0) + len(revised)
        self.outcome.traces -= len(moving)

    def finish(self, done: FileDone) -> None:
        tx, outcome, path = self._tx, self.outcome, done.file.path
        logs = [log for log in outcome.places if log == path or log.startswith(f"{path}/")]
        places = {(log, id): place for log in logs for id, place in outcome.places.pop(log).items()}
        for log, id, since in done.forkable:
            place = places.get((log, id))
            lost = settle_forks(tx, place.session if place else id, since, done.file.modified_at, bool(place))
            outcome.traces -= lost[0]
            outcome.lost_sessions |= lost[1]
        kept = next((each for each in self._kept.values() if each.log.path == path), None)
        if starts_over := any(place.start_over for place in places.values()):
            done.progress.start_over()
            outcome.again.append(done.file)
        else:
            if done.is_interim and not done.broke:
                outcome.again.append(done.file)
            else:
                outcome.files.append(done)
            if done.file.transient:
                tx.db.executemany("DELETE FROM log_sessions WHERE log = ? AND guess = ?", list(places))
            if kept and kept.again:
                outcome.lost_sessions |= correcting.finish(tx, done, kept)
            storing_kept.finish(tx.db, done, kept)
        if done.file.is_outdated and done.file.before and (starts_over or done.broke):
            done.progress.format, done.progress.version = done.file.before.format, done.file.before.version
        if not (done.file.transient or done.file.from_kept):
            tx.db.execute(_SAVE_PROGRESS, astuple(done.progress))
        title_hints.keep(tx.db, done)


def _floor(db: apsw.Connection, key: int | None, part: SessionPart) -> int | None:
    """The time of the trace before the part. Another log of the same session has a clock of its own."""
    if not (key and part.resumed):
        return part.floor
    query = """SELECT created_at FROM entries INDEXED BY entries_in_order
        WHERE session = (SELECT key FROM sessions WHERE key = ? AND log = ?) AND position NOT NULL
        ORDER BY created_at DESC LIMIT 1"""
    return max(filter(None, (part.floor, db.execute(query, (key, part.path)).get)), default=None)


def drop_deleted(db: apsw.Connection, part: SessionPart) -> None:
    """And what the session inherits."""
    query = """SELECT trace FROM tombstones WHERE session = ?1
        UNION ALL SELECT trace FROM inherited WHERE session = ?1"""
    for (trace,) in db.execute(query, (part.id,)) if part.traces else ():
        part.traces.pop(trace, None)


def _is_left_out(tx: Transaction, part: SessionPart, restore: bool) -> bool:
    """Whether the session was deleted, or its parent was."""
    deleted = tombstones.deleted_among(tx.db, [part.id, part.given.get("parent")])
    if deleted and restore:
        tx.db.execute(
            f"UPDATE tombstones SET barred = 0 WHERE session {AMONG} AND trace = ''", (to_json(deleted),)
        )
        graves.clear(tx.db, deleted)
    elif deleted and part.id not in deleted:
        # A later batch of such a subagent would not name the parent again.
        tombstones.add_local(tx, part.id, [tombstones.WHOLE])
    return bool(deleted) and not restore
