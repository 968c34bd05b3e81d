"""Kept logs: their rows, their frames, and which traces came from which line."""

from collections.abc import Iterable, Iterator

import apsw
import msgspec
import zstandard
from msgspec import Struct
from msgspec.structs import astuple

from smithd.daemon.store.values import AMONG, to_json
from smithd.formats.taps import KeptLayout

# A frame ends after about this much text, which bounds the work of changing one record.
FRAME_BYTES = 2 << 20
# In the place of a trace's id: the line set the session's fields. In that of a session: it is excluded.
FIELDS = EXCLUDED = ""

# Level 6 saves a tenth of the room, and takes three times as long.
_LEVEL = 3
# An append adds a frame. So many small ones are then joined, since they pack badly.
_JOINED_AT = 24
_SMALL_BYTES = FRAME_BYTES // 8

# Each with its line's number.
Records = list[tuple[int, bytes]]
# Pairs of a line and a trace's id.
Origins = set[tuple[int, str]]


class KeptLog(Struct):
    """A row of `kept_logs`."""

    key: int
    path: str
    format: str
    version: int
    layout: KeptLayout
    modified_at: int
    state: str = "{}"
    trimmed: int = 0
    tables: str = "{}"
    calls: str = "[]"
    lacks: str | None = None
    current: int = 0
    wary: int = 0
    user: str | None = None


class Frame(Struct):
    line: int
    size: int
    data: bytes


def packed(records: Records) -> Frame:
    """A line that has no record stays empty."""
    lines = [b""] * (records[-1][0] - records[0][0] + 1)
    for line, data in records:
        lines[line - records[0][0]] += data
    text = b"\n".join([*lines, b""])
    return Frame(records[0][0], len(text), _compressed(text))


def unpacked(frame: Frame) -> Records:
    lines = zstandard.decompress(frame.data).split(b"\n")
    return [record for record in enumerate(lines, frame.line) if record[1]]


def _compressed(data: bytes) -> bytes:
    return zstandard.ZstdCompressor(_LEVEL, write_checksum=True).compress(data)


def select(db: apsw.Connection, condition: str, *values: str | int) -> list[KeptLog]:
    """The oldest first."""
    query = f"SELECT {', '.join(KeptLog.__struct_fields__)} FROM kept_logs WHERE {condition}"
    return [KeptLog(*row) for row in db.execute(f"{query} ORDER BY current, modified_at", values)]


def holding(db: apsw.Connection, sessions: Iterable[str]) -> list[KeptLog]:
    return select(
        db, f"key IN (SELECT log FROM kept_sessions WHERE session {AMONG})", to_json(list(sessions))
    )


def save(db: apsw.Connection, log: KeptLog) -> None:
    fields = KeptLog.__struct_fields__
    query = f"INSERT OR REPLACE INTO kept_logs ({', '.join(fields)}) VALUES ({', '.join('?' * len(fields))})"
    db.execute(query, astuple(log))


def remove(db: apsw.Connection, log: int) -> None:
    for table, column in (("kept_frames", "log"), ("kept_sessions", "log"), ("kept_logs", "key")):
        db.execute(f"DELETE FROM {table} WHERE {column} = ?", (log,))


def drop_text(db: apsw.Connection, log: int, why: str) -> None:
    db.execute("DELETE FROM kept_frames WHERE log = ?", (log,))
    db.execute("UPDATE kept_logs SET lacks = ? WHERE key = ?", (why, log))


def add_frame(db: apsw.Connection, log: int, offset: int, frame: Frame) -> None:
    query = "INSERT INTO kept_frames (log, offset, line, size, frame) VALUES (?, ?, ?, ?, ?)"
    db.execute(query, (log, offset, *astuple(frame)))


def frame_at(db: apsw.Connection, key: int) -> Frame:
    return Frame(*db.execute("SELECT line, size, frame FROM kept_frames WHERE key = ?", (key,)).get)


def frames(db: apsw.Connection, log: int, first: int = 0, last: int = 2**62) -> Iterator[tuple[int, Frame]]:
    """Those that may have lines from `first` to `last`, with their keys. They may be changed meanwhile."""
    query = """SELECT key FROM kept_frames WHERE log = ?1 AND line BETWEEN (
        SELECT coalesce(max(line), 0) FROM kept_frames WHERE log = ?1 AND line <= ?2) AND ?3
        ORDER BY line, key"""
    for (key,) in list(db.execute(query, (log, first, last))):
        yield key, frame_at(db, key)


def replace_frame(db: apsw.Connection, key: int, records: Records) -> None:
    if records := [record for record in records if record[1]]:
        query = "UPDATE kept_frames SET line = ?, size = ?, frame = ? WHERE key = ?"
        db.execute(query, (*astuple(packed(records)), key))
    else:
        db.execute("DELETE FROM kept_frames WHERE key = ?", (key,))


def whole(db: apsw.Connection, log: int) -> list[bytes]:
    """Frames that unpack to all of the log, with each record on the line that it had."""
    found, following = [], 1
    for _, frame in frames(db, log):
        text = zstandard.decompress(frame.data)
        found += [_compressed(b"\n" * (frame.line - following)), frame.data]
        following = max(frame.line, following) + text.count(b"\n")
    return found


def join_small(db: apsw.Connection, log: int) -> None:
    query = """SELECT key FROM kept_frames WHERE log = ?1 AND line > (
        SELECT coalesce(max(line), 0) FROM kept_frames WHERE log = ?1 AND size > ?2) ORDER BY line, key"""
    keys = [key for (key,) in db.execute(query, (log, _SMALL_BYTES))]
    if len(keys) >= _JOINED_AT:
        replace_frame(db, keys[0], [record for key in keys for record in unpacked(frame_at(db, key))])
        db.execute(f"DELETE FROM kept_frames WHERE key {AMONG}", (to_json(keys[1:]),))


def sessions_in(db: apsw.Connection, log: int) -> list[str]:
    return [id for (id,) in db.execute("SELECT DISTINCT session FROM kept_sessions WHERE log = ?", (log,))]


def origins(db: apsw.Connection, log: int, session: str) -> Origins:
    rows = db.execute("SELECT traces FROM kept_sessions WHERE log = ? AND session = ?", (log, session))
    return {
        pair for (data,) in rows for pair in msgspec.json.decode(zstandard.decompress(data), type=Origins)
    }


def add_origins(db: apsw.Connection, log: int, session: str, new: Origins) -> None:
    query = "SELECT count(*) FROM kept_sessions WHERE log = ? AND session = ?"
    if db.execute(query, (log, session)).get >= _JOINED_AT:
        new = new | origins(db, log, session)
        drop_origins(db, log, session)
    if new:
        data = _compressed(msgspec.json.encode(sorted(new)))
        db.execute("INSERT INTO kept_sessions VALUES (?, ?, ?)", (log, session, data))


def drop_origins(db: apsw.Connection, log: int, session: str) -> None:
    db.execute("DELETE FROM kept_sessions WHERE log = ? AND session = ?", (log, session))


def traces_from_logs(db: apsw.Connection, session: str, but: int | None = None) -> set[str]:
    """The ids of the traces that this machine's logs have given a session."""
    logs = [log.key for log in holding(db, [session]) if log.key != but]
    return {id for log in logs for _, id in origins(db, log, session)}


def is_orphan(db: apsw.Connection, log: int, gone: Iterable[str] = ()) -> bool:
    """Whether none of its sessions is stored, so that no forgetting would find it."""
    query = f"""SELECT 1 FROM kept_sessions k CROSS JOIN sessions s ON s.id = k.session
        WHERE k.log = ? AND s.id NOT {AMONG} LIMIT 1"""
    return not db.execute(query, (log, to_json(list(gone)))).get
