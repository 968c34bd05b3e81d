"""Which logs are to be read again, because their format's version has risen or they have no kept copy."""

from contextlib import suppress

import apsw

from smithd.config import Config
from smithd.daemon.ingest.batch import LogFile
from smithd.daemon.ingest.discovery import fingerprint, provisional_stamp
from smithd.daemon.store.kept import logs
from smithd.daemon.store.kept.logs import KeptLog
from smithd.daemon.store.values import AMONG, to_json
from smithd.formats import installed_formats

# Of the packed copies that one worker is given.
_JOB_BYTES = 16 << 20


def _is_older(format: str | None, version: int) -> bool:
    found = installed_formats().get(format or "")
    return bool(found and not found.complete and version < found.version)


def outdated(db: apsw.Connection, config: Config) -> dict[str, str]:
    """Their paths, each with the stamp that the file had when it was read."""
    query = """SELECT path, format, version, stamp, NULL FROM log_files WHERE format NOT NULL UNION ALL
        SELECT path, k.format, k.version, coalesce(stamp, ''), iif(current, lacks, NULL)
        FROM kept_logs k LEFT JOIN log_files USING (path)"""
    return {
        path: stamp
        for path, format, version, stamp, lacks in db.execute(query)
        if _is_older(format, version) or (lacks == "off" and config.importing.keep_logs)
    }


def mark(db: apsw.Connection, files: list[LogFile], format: str | None, config: Config) -> bool:
    """Give the files their copies, and mark the outdated ones. Return whether any copy is outdated."""
    found = logs.select(db, f"path {AMONG}", to_json([file.path for file in files]))
    current = {log.path: log for log in found if log.current}
    for file in files:
        before, kept = file.before, current.get(file.path)
        file.kept, file.is_outdated, file.is_whole = kept, False, False
        if not before or before.format not in installed_formats() or format not in (None, before.format):
            continue
        is_wanted = kept and kept.lacks == "off" and config.importing.keep_logs
        # Today's importer has failed on it already.
        has_failed = before.stamp == provisional_stamp(file, config)
        is_older = _is_older(before.format, min(before.version, kept.version) if kept else before.version)
        file.is_outdated = bool((is_older or is_wanted) and not has_failed)
        file.is_whole = file.is_outdated and _is_whole(file, config)
    return any(map(_awaits_reading, found))


def _is_whole(file: LogFile, config: Config) -> bool:
    assert file.before
    # A database's copy is made of several readings, and may have sessions that it has deleted since.
    if file.kept and file.kept.layout == "rows":
        return False
    if file.before.stamp.startswith(file.stamp):
        return True
    with suppress(OSError):  # Reading it reports that.
        if 0 < file.before.offset <= file.size:
            return file.before.fingerprint == fingerprint(file.path, file.before.offset, config)
    return False


def _awaits_reading(log: KeptLog) -> bool:
    return not log.lacks and _is_older(log.format, log.version)


def copies_to_read(db: apsw.Connection, files: list[LogFile], tried: set[int]) -> list[list[LogFile]]:
    """In jobs. A file's oldest copy comes first, so that the latest form of a trace stands."""
    replaced = {file.kept.key for file in files if file.kept and file.is_whole}
    jobs, room = list[list[LogFile]](), 0
    for log in logs.select(db, f"path {AMONG}", to_json([file.path for file in files])):
        if _awaits_reading(log) and log.key not in replaced and log.key not in tried:
            query = "SELECT coalesce(sum(octet_length(frame)), 0) FROM kept_frames WHERE log = ?"
            size = db.execute(query, (log.key,)).get
            if room <= 0:
                jobs, room = [*jobs, []], _JOB_BYTES
            copy = LogFile(
                log.path, "", size, log.modified_at, False, kept=log, from_kept=True, is_outdated=True
            )
            copy.user = log.user
            jobs[-1].append(copy)
            room -= size
    return jobs


def frames_of(db: apsw.Connection, copies: list[LogFile]) -> dict[int, list[bytes]]:
    return {copy.kept.key: logs.whole(db, copy.kept.key) for copy in copies if copy.kept}
