"""Maintenance of the kept logs: masking them again, applying the settings, and checking them."""

from collections.abc import Iterator

import apsw
import zstandard

from smithd.config import Config, is_among
from smithd.daemon.store import fingerprints, state, tombstones
from smithd.daemon.store.blanking import Blanker
from smithd.daemon.store.kept import forgetting, logs, masking
from smithd.daemon.store.kept.logs import KeptLog, Records
from smithd.daemon.store.writer import Transaction
from smithd.masking import Masker


def _changes(db: apsw.Connection, log: KeptLog, masker: Masker) -> Iterator[tuple[int, Records, Records]]:
    """Each frame that the masker changes, with its records before and after."""
    for key, frame in logs.frames(db, log.key):
        if (new := masking.masked(old := logs.unpacked(frame), log.layout, masker)) != old:
            yield key, old, new


def affected(db: apsw.Connection, masker: Masker, config: Config) -> list[KeptLog]:
    """Redacting also drops the copies if `keep_logs` is off."""
    found = logs.select(db, "key IN (SELECT log FROM kept_frames)")
    if _drops_all(masker, config):
        return found
    return [log for log in found if any(_changes(db, log, masker))]


def _drops_all(masker: Masker, config: Config) -> bool:
    return not (config.importing.keep_logs or isinstance(masker, Blanker))


def rewrite(tx: Transaction, log: KeptLog, masker: Masker, config: Config) -> None:
    db, lines = tx.db, list[int]()
    state.mark_for_erasing(db)
    if _drops_all(masker, config):
        logs.drop_text(db, log.key, "off")
    for key, old, new in _changes(db, log, masker):
        logs.replace_frame(db, key, new)
        lines += [line for line, _ in {*old} - {*new}]
    if isinstance(masker, Blanker):  # No trace may have had the text, and the file still has it.
        for session in forgetting.Sieve(db, log).owners(lines):
            if fingerprints.keep(db, [session], masker.forms):
                tombstones.mark_erased(tx, session)


def excluded(db: apsw.Connection, config: Config) -> list[str]:
    """The sessions that were kept before their project was excluded, and their subagents."""
    query = """SELECT s.id, s.cwd, s.project, p.cwd, p.project FROM sessions s
        LEFT JOIN sessions p ON p.id = s.parent WHERE s.id IN (SELECT session FROM kept_sessions)"""
    patterns = config.importing.exclude
    return [id for id, *folders in (db.execute(query) if patterns else ()) if is_among(patterns, *folders)]


def drop_excluded(tx: Transaction, ids: list[str]) -> None:
    forgetting.before_sessions(tx.db, ids)
    tx.db.executemany(
        "UPDATE kept_sessions SET session = ? WHERE session = ?", [(logs.EXCLUDED, x) for x in ids]
    )
    state.mark_for_erasing(tx.db, store_only=True)


def broken(db: apsw.Connection) -> set[int]:
    """The logs of which a part is garbled, or belongs to nothing. A frame has its own checksum."""
    query = """SELECT log FROM kept_frames UNION SELECT log FROM kept_sessions
        EXCEPT SELECT key FROM kept_logs"""
    found = {log for (log,) in db.execute(query)}
    for log, data in db.execute(
        "SELECT log, frame FROM kept_frames UNION ALL SELECT log, traces FROM kept_sessions"
    ):
        if not _is_sound(data):
            found.add(log)
    return found


def _is_sound(data: bytes) -> bool:
    try:
        (frame := zstandard.ZstdDecompressor().decompressobj()).decompress(data)
    except zstandard.ZstdError:
        return False
    return frame.eof


def mend(db: apsw.Connection) -> None:
    """A broken copy is recreated, if its log is still there."""
    for log in broken(db):
        query = "UPDATE log_files SET version = 0 WHERE path = (SELECT path FROM kept_logs WHERE key = ?)"
        db.execute(query, (log,))
        logs.remove(db, log)
