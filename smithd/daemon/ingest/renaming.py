"""The true ids of traces whose importer could only guess them."""

from itertools import chain, count

import apsw

from smithd.daemon.ingest import outlines
from smithd.daemon.ingest.batch import SessionPart
from smithd.daemon.store import entries, sessions, state
from smithd.daemon.store.entries import Entry
from smithd.daemon.store.values import AMONG, to_json


def rename_traces(
    db: apsw.Connection, part: SessionPart, matched: dict[str, str], is_edited: bool, may_repeat: bool
) -> None:
    """Those that are `matched` get the stored trace's id. Another keeps its own, unless that is taken.

    `is_edited` says that the part is the session's own log, read again. `may_repeat` says that the log still
    has all that is stored, so that its ids have not shifted.
    """

    def is_the_same(old: Entry | None, new: Entry) -> bool:
        """A line that has kept its id and time is that line, repeated or edited."""
        if old is None:
            return False
        if new.id in part.undated:
            return may_repeat and old.digest == new.digest
        return (old.logged_at or old.created_at) == new.created_at and (is_edited or old.digest == new.digest)

    ids, used = dict(matched), set(matched.values())
    for number in count(1):
        wanted = {id if number == 1 else f"{id}~{number}": id for id in part.traces if id not in ids}
        if not wanted:
            break
        holders = _holders(db, part.id, list(wanted))
        for id, guess in wanted.items():
            is_free = id not in holders or is_the_same(holders[id], part.traces[guess].entry)
            if is_free and id not in used and (id == guess or id not in part.traces):
                ids[guess] = id
                used.add(id)
    rename(part, ids)


def rematch_traces(db: apsw.Connection, part: SessionPart) -> None:
    """When an agent's log loses lines, ids that count lines or turns shift. Texts and times do not.

    What is stored stands, since it was read with the lines before it.
    """
    outline = outlines.of_session(db, part.id) + outlines.deleted_from(db, part.id)
    times, secret = {old.id: old.time for old in outline}, state.get(db, "fingerprint_key")
    end = max(filter(None, times.values()), default=0)
    by_text: dict[tuple[int | None, int | None], list[str]] = {}
    for old in outline:
        for time in (old.time, None):
            by_text.setdefault((old.mark, time), []).append(old.id)
    new = [outlines.of_entry(secret, one.entry, id not in part.undated) for id, one in part.traces.items()]
    # Some logs say a thing twice, and the first time may have been cut off.
    alike = {
        each.id: by_text.get((each.mark, each.time))
        or (by_text.get((each.mark, None), []) if (each.time or 0) <= end or each.id in part.copies else [])
        for each in new
    }
    ids = {id: id for id, olds in alike.items() if id in olds}
    used = set(ids)
    for id, olds in alike.items():
        if id not in ids and (twin := next((old for old in reversed(olds) if old not in used), None)):
            used.add(ids.setdefault(id, twin))
    part.copies |= ids.keys()
    part.amendments = [each for each in part.amendments if each.id not in ids and each.id not in times]
    for each in [each for each in new if each.id not in ids]:
        names = chain([each.id], (f"{each.id}~{number}" for number in count(2)))
        its_times = (None, each.time or times.get(each.id))
        ids[each.id] = next(id for id in names if id not in used and times.get(id) in its_times)
        used.add(ids[each.id])
    rename(part, ids)


def rename(part: SessionPart, ids: dict[str, str]) -> None:
    part.undated, part.copies = {ids[id] for id in part.undated}, {ids[id] for id in part.copies}
    part.unpaired = [ids[id] for id in part.unpaired]
    part.origins = [(line, ids.get(id, id)) for line, id in part.origins]
    for amendment in part.amendments:
        amendment.id = ids.get(amendment.id, amendment.id)
    part.traces = {ids[id]: trace for id, trace in part.traces.items()}
    for id, trace in part.traces.items():
        trace.entry.id = id


def _holders(db: apsw.Connection, session: str, ids: list[str]) -> dict[str, Entry | None]:
    """Those ids that the session has used, each with its trace unless that is deleted or inherited."""
    found: dict[str, Entry | None] = {}
    for table in ("graves", "inherited"):
        query = f"SELECT trace FROM {table} WHERE session = ? AND trace {AMONG}"
        found |= {id: None for (id,) in db.execute(query, (session, to_json(ids)))}
    if key := sessions.key_of(db, session):
        found |= {one.entry.id: one.entry for one in entries.with_ids(db, key, ids, traces=True)}
    return found
