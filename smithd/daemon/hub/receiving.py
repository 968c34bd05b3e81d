"""Taking in a parcel. The result is the same in whatever order parcels come, and however often."""

from dataclasses import dataclass, field
from typing import Any

import apsw
import msgspec
from msgspec.structs import astuple, replace

from smithd.daemon.hub.parcels import COLUMNS, Fields, Parcel, fields_of, memory_id
from smithd.daemon.memory import facts, runs, steps
from smithd.daemon.memory import rows as memory_rows
from smithd.daemon.store import (
    deleting,
    entries,
    fingerprints,
    forks,
    graves,
    names,
    sessions,
    state,
    tombstones,
    traces,
)
from smithd.daemon.store.entries import Entry, Prepared
from smithd.daemon.store.hiding import hidden
from smithd.daemon.store.kept import forgetting, logs
from smithd.daemon.store.tombstones import ERASED, LOCAL, WHOLE
from smithd.daemon.store.values import now_micros, to_json
from smithd.daemon.store.writer import Transaction
from smithd.protocol.memory import Episode, Fact, Memory
from smithd.protocol.runs import NEXT_STATUSES, Run

# Above this many traces, their words are left for the vocabulary's next scan.
_BULK = 500


@dataclass
class Arrival:
    """A parcel, with the work done that needs no database: each trace's position, revision and words."""

    parcel: Parcel
    traces: list[tuple[int, int | None, Prepared]]


@dataclass
class Taken:
    records: int = 0
    must_erase: bool = False
    # What the hub lacks, or has too much of.
    to_send: set[str] = field(default_factory=set)


def prepare(parcel: Parcel) -> Arrival:
    rows, parcel.traces = parcel.traces, []
    if rows and parcel.columns != COLUMNS:  # Another version of smith has written it.
        rows = [tuple(map(dict(zip(parcel.columns, row, strict=True)).get, COLUMNS)) for row in rows]
    return Arrival(parcel, [(row[0], row[1], entries.prepare(Entry(*row[2:]))) for row in rows])


def take(tx: Transaction, arrivals: list[Arrival]) -> Taken:
    taken, bulk = Taken(), sum(len(arrival.traces) for arrival in arrivals) > _BULK
    state.put(tx.db, "syncing", 0)
    for arrival in arrivals:
        parcel = arrival.parcel
        if _only_shares_a_name(tx.db, arrival):
            names.make_way(tx, parcel.name)
        ours = tombstones.lives_in(tx.db, parcel.name)
        newer = {id: life for id, life in parcel.lives.items() if life > ours.get(id, LOCAL)}
        tombstones.raise_lives(tx, parcel.name, newer)
        taken.must_erase |= ERASED in newer
        if parcel.lives.get(ERASED, 0) < ours.get(ERASED, 0):  # It may have put forgotten words on the hub.
            taken.to_send.add(parcel.name)
        if newer and parcel.partial:  # Its sender has left the replacing to those who have it all.
            taken.to_send.add(parcel.name)
        if id := memory_id(parcel.name):
            _take_memory(tx, id, parcel, taken)
        else:
            _take_session(tx, arrival, ours, newer, bulk, taken)
            graves.take(tx.db, parcel.name, parcel.graves if newer else [])
    state.put(tx.db, "syncing", 1)
    for name in taken.to_send:
        tombstones.send_whole(tx, name)
    return taken


def _only_shares_a_name(db: apsw.Connection, arrival: Arrival) -> bool:
    """Whether a log here, such as one whose session is `main`, holds another conversation than the parcel."""
    parcel = arrival.parcel
    query = "SELECT 1 FROM log_sessions JOIN sessions ON id = session WHERE session = ? AND NOT sent LIMIT 1"
    if not db.execute(query, (parcel.name,)).get:
        return False
    if parcel.fields is None:
        return names.is_plain(parcel.name) and parcel.lives != tombstones.lives_in(db, parcel.name)
    began = names.Beginning(*(parcel.fields[name][1] for name in ("host", "log", "created_at")))
    theirs = {trace[2].entry.id: trace[2].entry for trace in arrival.traces}
    return names.is_another(db, parcel.name, began, theirs)


def _take_session(
    tx: Transaction, arrival: Arrival, ours: dict[str, int], newer: dict[str, int], bulk: bool, taken: Taken
) -> None:
    db, parcel = tx.db, arrival.parcel

    def is_alive(id: str) -> bool:
        return id not in ours or parcel.lives.get(id, LOCAL - 1) >= ours[id]

    key, was_sent = db.execute(
        "SELECT key, change <= sent FROM sessions WHERE id = ?", (parcel.name,)
    ).get or (None, True)
    if key and (dropped := [id for id, life in ours.items() if life == LOCAL]):
        # What was dropped only here, and has been written again since, takes part as before.
        for id in (WHOLE, *traces.stored_among(db, key, dropped)):
            if ours.get(id) == LOCAL:
                del ours[id]
    if key and WHOLE in newer:
        deleting.remove_sessions(tx, [parcel.name])
        key, was_sent = None, True
    fields = parcel.fields if is_alive(WHOLE) else None
    incoming = [trace for trace in arrival.traces if is_alive(trace[2].entry.id)] if fields else []
    if key is None:
        # What retention has dropped here does not come back as an empty session.
        if not fields or (arrival.traces and not incoming and LOCAL in ours.values()):
            return
        key = sessions.create(
            tx,
            parcel.name,
            {
                name: value
                for name, (_, value) in fields.items()
                if value is not None and name in sessions.UPDATABLE
            },
        )
    dead = list(traces.stored_among(db, key, newer).values()) if newer else []
    if dead:
        graves.add_stored(db, key, [one.key for one in dead])
    entries.remove(tx, dead)
    forks.inherit(tx, parcel.name, parcel.links)
    inherited = {link.trace for link, _ in forks.originals(db, forks.links_of(db, parcel.name))}
    misread = tombstones.misread_among(ours | newer)
    incoming = [x for x in incoming if x[2].entry.id not in inherited and x[2].entry.id not in misread]
    for (id,) in list(db.execute("SELECT id FROM runs WHERE session = ?", (key,))) if newer else ():
        if tombstones.of_run(id) in newer:
            db.execute("DELETE FROM runs WHERE id = ?", (id,))
    added = _merge_traces(tx, parcel.name, key, incoming, bulk, taken)
    sessions.refresh(tx, key, added - len(dead))
    if fields:
        _merge_fields(tx, key, fields)
        for record in parcel.runs:
            if is_alive(tombstones.of_run((run := msgspec.json.decode(record, type=Run)).id)):
                _merge_run(tx, run)
    sessions.refresh(tx, key, 0, prompts=False)
    if tombstones.ERASED in (ours | newer) and _blank_again(tx, parcel.name, key, incoming, bool(newer)):
        tombstones.mark_erased(tx, parcel.name)
        taken.must_erase, was_sent = True, False
        taken.to_send.add(parcel.name)
    if dead:
        forgetting.after_traces(db, parcel.name, [one.entry for one in dead])
    if ERASED in newer and (not dead or fingerprints.blanker_of(db, parcel.name)):
        forgetting.after_erasing_elsewhere(db, parcel.name)
    if misread:  # What a log here has given is for this machine's importer to judge.
        deleting.remove_misread(tx, key, misread - logs.traces_from_logs(db, parcel.name))
    if was_sent:
        db.execute("UPDATE sessions SET sent = change WHERE key = ?", (key,))


def _blank_again(
    tx: Transaction, session: str, key: int, incoming: list[tuple[int, int | None, Prepared]], is_news: bool
) -> bool:
    """Blank forgotten text in traces that another machine stored earlier. Return whether any had it."""
    if (blanker := fingerprints.blanker_of(tx.db, session)) is None:
        return False
    if is_news:
        stored = entries.select(tx.db, "session = ? AND position NOT NULL", (key,))
    else:
        stored = entries.with_ids(tx.db, key, [trace[2].entry.id for trace in incoming], traces=True)
    changed = [
        (old, entries.prepare(new)) for old in stored if (new := hidden(blanker, old.entry)) is not old.entry
    ]
    if changed:
        entries.replace(tx, changed)
        sessions.refresh(tx, key, 0)
    return bool(changed)


def _merge_traces(
    tx: Transaction,
    name: str,
    session: int,
    incoming: list[tuple[int, int | None, Prepared]],
    bulk: bool,
    taken: Taken,
) -> int:
    """An edit beats an importer's revision, and the later of each the earlier. Return how many are new."""

    def rank(position: int | None, revised_at: int | None, entry: Entry) -> tuple[int, int, bytes]:
        return entry.updated_at or 0, revised_at or 0, msgspec.msgpack.encode((position, astuple(entry)))

    stored = traces.stored_among(tx.db, session, [trace[2].entry.id for trace in incoming])
    winners, losers = [], []
    for position, revised_at, prepared in incoming:
        if old := stored.get(prepared.entry.id):
            revised_here = tx.db.execute("SELECT revised_at FROM entries WHERE key = ?", (old.key,)).get
            if rank(position, revised_at, prepared.entry) <= rank(old.position, revised_here, old.entry):
                continue
            losers.append(old)
            fingerprints.learn(tx.db, name, prepared.entry, old.entry)
        winners.append((position, revised_at, prepared))
    entries.remove(tx, losers)
    keys = entries.insert(tx, [(session, position, prepared) for position, _, prepared in winners], bulk)
    edited = {prepared.entry.id for _, _, prepared in winners if prepared.entry.updated_at}
    if replaced := [old.entry for old in losers if old.entry.id in edited]:
        forgetting.after_traces(tx.db, name, replaced)
    revisions = [(winner[1], key) for winner, key in zip(winners, keys, strict=True) if winner[1]]
    tx.db.executemany("UPDATE entries SET revised_at = ? WHERE key = ?", revisions)
    following = max((position + 1 for position, _, _ in winners), default=0)
    tx.db.execute(
        "UPDATE sessions SET next_position = max(next_position, ?) WHERE key = ?", (following, session)
    )
    taken.records += len(winners)
    return len(winners) - len(losers)


def _merge_fields(tx: Transaction, key: int, theirs: Fields) -> None:
    """Field by field, the one that was set last."""

    def rank(field: tuple[int, Any]) -> tuple[Any, ...]:
        return field[0], field[1] is not None, field[1]

    ours = fields_of(tx.db, key)
    if won := {
        name: theirs[name] for name in ours if name in theirs and rank(theirs[name]) > rank(ours[name])
    }:
        sessions.update(tx, key, {name: value for name, (_, value) in won.items()})
        stamps = {name: stamp for name, (stamp, _) in (ours | won).items() if stamp}
        query = "UPDATE sessions SET stamps = ?, start_given = start_given OR ? WHERE key = ?"
        tx.db.execute(query, (to_json(stamps), "created_at" in won, key))


def _merge_run(tx: Transaction, run: Run) -> None:
    def rank(run: Run) -> tuple[Any, ...]:
        # A copy expires by the clock here, although the run itself may have ended in time.
        return run.status not in (*NEXT_STATUSES, "expired"), run.updated_at, to_json(run)

    if (old := runs.find(tx.db, run.id)) is None or rank(run) > rank(old):
        tx.db.execute("DELETE FROM runs WHERE id = ?", (run.id,))
        runs.save(tx, run)


def _memory_rank(memory: Memory) -> tuple[Any, ...]:
    """A real ending beats all. Uses and marks are merged apart from this."""
    bare = replace(memory, access_count=0, accessed_at=None)
    if isinstance(bare, Fact):
        bare.contradicts, bare.superseded_by = [], None
    ended = isinstance(memory, Episode)
    return ended and not getattr(memory, "idle", False), memory.updated_at, ended, to_json(bare)


def _take_memory(tx: Transaction, id: str, parcel: Parcel, taken: Taken) -> None:
    old = memory_rows.find(tx.db, id)
    if parcel.memory is None:
        facts.remove(tx, [old] if old else [])
        tx.db.execute("INSERT OR IGNORE INTO gone_memories VALUES (?, ?, NULL)", (id, now_micros()))
        return
    if tx.db.execute("SELECT 1 FROM gone_memories WHERE id = ?", (id,)).get:
        taken.to_send.add(parcel.name)
        return
    theirs: Memory = msgspec.json.decode(parcel.memory, type=Memory)
    both = [theirs, old] if old else [theirs]
    new = replace(max(both, key=_memory_rank), access_count=max(each.access_count for each in both))
    new.accessed_at = max((each.accessed_at for each in both if each.accessed_at), default=None)
    for each in both:
        new = steps.joined(new, each)
    if _memory_rank(new) != _memory_rank(theirs):
        taken.to_send.add(parcel.name)
    if isinstance(new, Fact) and isinstance(old, Fact):  # Each machine works the marks out for itself.
        new.contradicts, new.superseded_by = old.contradicts, old.superseded_by
    if new != old:
        if old and (old.type, old.user, old.agent, old.project) != (
            new.type,
            new.user,
            new.agent,
            new.project,
        ):
            facts.remove(tx, [old])
        facts.keep(tx, new) if isinstance(new, Fact) else memory_rows.save(tx, new)
        taken.records += 1
