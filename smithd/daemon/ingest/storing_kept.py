"""Storing a batch's frames, in the transaction that stores its traces. This runs on the writer."""

from functools import partial

import apsw

from smithd.daemon.ingest.batch import FileDone, KeptPart
from smithd.daemon.store import fingerprints, sessions, tombstones
from smithd.daemon.store.kept import forgetting, logs, masking
from smithd.daemon.store.kept.logs import EXCLUDED, FIELDS, KeptLog, Origins
from smithd.daemon.store.kept.records import Copies


def store(db: apsw.Connection, part: KeptPart, origins: dict[str, Origins], barred: Copies | None) -> None:
    """`barred` has the texts of the log's traces that were not stored as they came, if there were any."""
    log = part.log
    if part.begins and part.offset:  # A reading from here was cut off before.
        db.execute("DELETE FROM kept_frames WHERE log = ? AND offset = ?", (log.key, part.offset))
    for session, new in (origins | {EXCLUDED: {(line, FIELDS) for line in part.excluded}}).items():
        logs.add_origins(db, log.key, session, new)
    ids = logs.sessions_in(db, log.key)
    query = """SELECT max(wary), max(current AND key = ?2), max(iif(key = ?2, lacks, NULL))
        FROM kept_logs WHERE path = ?1"""
    wary, current, lacks = db.execute(query, (log.path, log.key)).get
    log.wary = bool(wary or barred is not None or any(_has_lost_traces(db, id) for id in ids))
    log.current, log.lacks = bool(current), lacks or log.lacks
    logs.save(db, log)
    if log.lacks == "unfit":
        logs.drop_text(db, log.key, log.lacks)
    elif part.frames and not logs.is_orphan(db, log.key):
        _add_frames(db, part, ids, barred or Copies())


def _has_lost_traces(db: apsw.Connection, session: str) -> bool:
    query = "SELECT 1 FROM tombstones WHERE session = ? AND trace >= ' ' LIMIT 1"
    return bool(session and db.execute(query, (session,)).get)


def _add_frames(db: apsw.Connection, part: KeptPart, ids: list[str], barred: Copies) -> None:
    """What was forgotten, and the worker did not know of, goes here, before it reaches the file."""
    log, steps = part.log, []
    # The kept copy itself has been through this.
    is_new = not (part.again and part.again.from_kept)
    strict = is_new and any(forgetting.has_unknown_erasure(db, id) for id in ids)
    if strict and log.layout == "text":
        logs.drop_text(db, log.key, "unfit")
        return
    if log.wary or strict or EXCLUDED in ids or tombstones.deleted_among(db, ids):
        sieve = forgetting.Sieve(db, log)
        steps.append(partial(sieve.sifted, copies=barred, wary=is_new and bool(log.wary), strict=strict))
    if blanker := fingerprints.blanker_among(db, ids if part.checked is None else None, part.checked or ()):
        steps.append(partial(masking.masked, layout=log.layout, masker=blanker))
    for frame in part.frames:
        records = logs.unpacked(frame) if steps else []
        for step in steps:
            records = [record for record in step(records) if record[1]]
        if records or not steps:
            logs.add_frame(db, log.key, part.offset, logs.packed(records) if steps else frame)


def finish(db: apsw.Connection, done: FileDone, part: KeptPart | None) -> None:
    """At a file's end, its new copy takes the place of what that repeats of the earlier ones."""
    file = done.file
    if not (file.from_kept or (done.broke and file.is_outdated)):
        query = "UPDATE kept_logs SET current = key IS ? WHERE path = ?"
        db.execute(query, (part and part.log.key, file.path))
    if part is None:
        return
    log = part.log
    if logs.is_orphan(db, log.key):
        logs.remove(db, log.key)
    elif part.offset:
        logs.join_small(db, log.key)
    else:
        for earlier in logs.holding(db, logs.sessions_in(db, log.key)):
            is_earlier = earlier.modified_at <= log.modified_at or not file.from_kept
            is_awaited = earlier.version < log.version and (done.broke or file.from_kept)
            if earlier.path == log.path and earlier.key != log.key and is_earlier and not is_awaited:
                _shorten(db, earlier, log)


def _shorten(db: apsw.Connection, earlier: KeptLog, log: KeptLog) -> None:
    """Of an earlier copy, only that stays which the file has lost."""
    # A reading of a database has only the sessions that have changed, and of each the rows in one stretch.
    is_by_session = earlier.layout == "rows"
    last = 0
    for session in logs.sessions_in(db, log.key if is_by_session else earlier.key):
        old = logs.origins(db, earlier.key, session)
        ids = {FIELDS, *(id for _, id in logs.origins(db, log.key, session))}
        if lost := [line for line, id in old if id not in ids and sessions.key_of(db, session)]:
            last = max(last, *lost)
        elif old and is_by_session:
            forgetting.drop_rows(db, earlier.key, session)
    if logs.is_orphan(db, earlier.key) or not (last or is_by_session):
        logs.remove(db, earlier.key)
    elif not is_by_session:
        forgetting.rewrite(db, earlier.key, lambda records: [x for x in records if x[0] <= last], last)
        for session in logs.sessions_in(db, earlier.key):
            origins = {pair for pair in logs.origins(db, earlier.key, session) if pair[0] <= last}
            logs.drop_origins(db, earlier.key, session)
            logs.add_origins(db, earlier.key, session, origins)
