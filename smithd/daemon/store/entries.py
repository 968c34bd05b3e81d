"""Entries and their words. Every write to either goes through here, so that the two agree."""

import zlib
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any, Literal

import apsw
from msgspec import Struct
from msgspec.structs import astuple

from smithd.daemon.store import keys, parts, state, words
from smithd.daemon.store.values import AMONG, from_json, now_micros, to_json
from smithd.daemon.store.writer import Transaction
from smithd.model import Action, Count, Id, Kind, Stopped
from smithd.text import last_name, without_escapes

# The name of a fact that another has superseded.
OUTDATED = "outdated fact"
# The label of a shared fact, in the place of a user.
ALL_USERS = "\x01all"
# The words at both ends of a failure are indexed again with this prefix, so that `fixes` scans no others.
IN_A_FAILURE, _FAILURE_ENDS = words.TAG_SIGN * 2, 8000
# The words of metadata are indexed with this prefix, so that they match only when the text does not.
IN_METADATA, _METADATA_CHARACTERS = words.TAG_SIGN * 3, 4000
# What smith's importers note for themselves.
_UNSEARCHED = ("id", "polls", "service_tier")
# The fields that the index can filter on.
SESSION_TAGS = ("id", "source", "project", "cwd", "user", "agent", "host")
# Those of them that a document with no session can have.
LABELS = ("project", "user", "agent")
ENTRY_TAGS = ("type", "role", "kind", "tool", "failed")


class Entry(Struct, array_like=True, gc=False):
    """The columns of an entry that do not depend on where it is stored."""

    type: str
    id: Id
    created_at: int
    digest: int
    role: Id | None = None
    kind: Kind | Literal["title"] | None = None
    name: str | None = None
    success: int | None = None
    stopped: Stopped | None = None
    action: Action | None = None
    call_id: str | None = None
    model: str | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    command: str | None = None
    paths: str | None = None
    run: str | None = None
    updated_at: int | None = None
    logged_at: int | None = None
    labels: str | None = None
    metadata: str | None = None
    masked: str | None = None
    content: str = ""
    parts: str | None = None


class Prepared(Struct, array_like=True, gc=False):
    """An entry with the work done that needs no database, which an import does in its workers."""

    entry: Entry
    key: int
    words: bytes


class Stored(Struct, gc=False):
    key: int
    session: int | None
    position: int | None
    entry: Entry


# What selects an `Entry`. Its last field is `parts`.
COLUMNS = ", ".join([*Entry.__struct_fields__[:-1], parts.WHOLE])
_INSERT = (
    f"INSERT INTO entries (key, session, position, change, id_digest, {', '.join(Entry.__struct_fields__)}) "
    f"VALUES (?, ?, ?, ?, ?{', ?' * len(Entry.__struct_fields__)})"
)
_INDEX = "INSERT INTO words (rowid, text) VALUES (?, ?)"
_UNINDEX = "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)"


def digest(content: str) -> int:
    return zlib.crc32(content.encode()) - 2**31


def labels(project: str | None, user: str | None, agent: str | None) -> str:
    return to_json({"project": project or "", "user": user or "", "agent": agent or ""})


def prepare(entry: Entry) -> Prepared:
    if entry.kind in ("tool_call", "tool_result"):
        band = keys.READ if entry.action == "read" and entry.success != 0 else keys.WORK
    elif entry.kind in ("thinking", "summary") or entry.role in ("tool", "system"):
        band = keys.WORK
    else:
        band = keys.SAID
    return Prepared(entry, keys.wanted_key(band, entry.created_at), _words(entry))


def file_tag(path: str) -> str:
    """What the index has of each edit of a file of this name."""
    return words.tag("file", last_name(path))


def metadata_text(metadata: str | None) -> str:
    """The texts in it, without their names, which would match nearly every trace of a program."""
    if not metadata or (':"' not in metadata and '["' not in metadata and ',"' not in metadata):
        return ""
    left, texts = [value for name, value in from_json(metadata).items() if name not in _UNSEARCHED], []
    for value in left:  # It grows on the way.
        if isinstance(value, str):
            texts.append(value)
        elif isinstance(value, list | dict):
            left += value.values() if isinstance(value, dict) else value
    return ", ".join(texts)[:_METADATA_CHARACTERS]


def _prefixed(prefix: str, folded: bytes) -> bytes:
    return f" {prefix}".encode().join([b"", *dict.fromkeys(folded.split())])


def _words(entry: Entry) -> bytes:
    # What nearly every entry has would only fill the index.
    values = (
        None if entry.type == "trace" else entry.type,
        entry.role,
        entry.kind,
        entry.name and words.ascii_lower(entry.name),
        "yes" if entry.success == 0 else None,
    )
    text = entry.content if entry.masked is None else entry.masked
    found = words.indexed(text) + words.tags(ENTRY_TAGS, values)
    if entry.success == 0 and entry.kind == "tool_result":
        ends = words.fold(without_escapes(f"{text[:_FAILURE_ENDS]} {text[_FAILURE_ENDS:][-_FAILURE_ENDS:]}"))
        found += _prefixed(IN_A_FAILURE, ends)
    if entry.masked is None and (noted := metadata_text(entry.metadata)):
        found += _prefixed(IN_METADATA, words.fold(noted))
    if entry.action == "edit" and entry.paths:
        found += "".join(f" {file_tag(path)}" for path in from_json(entry.paths)).encode()
    return found + words.tags(LABELS, tuple(from_json(entry.labels).values())) if entry.labels else found


def _session_tags(tx: Transaction, sessions: Iterable[int | None]) -> dict[int | None, bytes]:
    query = f"SELECT key, {', '.join(SESSION_TAGS)} FROM sessions WHERE key {AMONG}"
    rows = tx.db.execute(query, (to_json(set(sessions)),))
    return {None: b""} | {row[0]: words.tags(SESSION_TAGS, row[1:]) for row in rows}


def _columns(entry: Entry) -> tuple[Any, ...]:
    if entry.kind == "tool_call" and entry.parts:
        return *astuple(entry)[:-1], parts.shortened(entry.parts, entry.content)
    return astuple(entry)


def insert(
    tx: Transaction, new: Sequence[tuple[int | None, int | None, Prepared]], bulk: bool = False
) -> list[int]:
    """Store and index entries, each given with its session's key and its position. Return their keys.

    `bulk` leaves their words for the vocabulary's next scan.
    """
    if not new:
        return []
    tags = _session_tags(tx, map(itemgetter(0), new))
    free = tx.keys.take([prepared.key for _, _, prepared in new])
    changes = range(tx.next_change(len(new)), tx.change + 1)
    # Both tables are quickest, and FTS5 makes a single segment, when keys ascend.
    placed = sorted(zip(free, changes, new, strict=True), key=itemgetter(0))
    rows = (
        (key, session, place, change, digest(p.entry.id), *_columns(p.entry))
        for key, change, (session, place, p) in placed
    )
    tx.db.executemany(_INSERT, rows)
    tx.db.executemany(_INDEX, ((key, p.words + tags[session]) for key, _, (session, _, p) in placed))
    if state.get(tx.db, "model"):
        tx.db.executemany(
            "INSERT INTO unembedded VALUES (?)", [(key,) for key in free if key < keys.SAID_END]
        )
    if bulk:
        tx.vocabulary.mark_stale()
    else:
        tx.vocabulary.add(b" ".join(prepared.words for _, _, prepared in new))
    return free


def select(db: apsw.Connection, condition: str, values: Sequence[Any]) -> list[Stored]:
    query = f"SELECT key, session, position, {COLUMNS} FROM entries WHERE {condition}"
    return [Stored(row[0], row[1], row[2], Entry(*row[3:])) for row in db.execute(query, values)]


def with_ids(db: apsw.Connection, session: int | None, ids: Iterable[str], traces: bool) -> list[Stored]:
    """A session's traces with these ids, or else its documents."""
    wanted = set(ids)
    condition = f"""key IN (
        SELECT key FROM entries INDEXED BY entries_by_id
        WHERE session IS ? AND id_digest {AMONG})"""
    found = select(db, condition, (session, to_json([digest(id) for id in wanted])))
    return [one for one in found if one.entry.id in wanted and (one.position is not None) == traces]


def _replay(tx: Transaction, statement: str, stored: list[Stored]) -> None:
    tags = _session_tags(tx, (one.session for one in stored))
    texts = [(one.key, _words(one.entry) + tags[one.session]) for one in stored]
    tx.db.executemany(statement, sorted(texts))


def remove(tx: Transaction, stored: list[Stored]) -> None:
    if stored:
        _replay(tx, _UNINDEX, stored)
        gone = to_json([one.key for one in stored])
        for table in ("entries", "vectors", "unembedded"):
            tx.db.execute(f"DELETE FROM {table} WHERE key {AMONG}", (gone,))


def replace(tx: Transaction, pairs: list[tuple[Stored, Prepared]]) -> None:
    """Put new entries in the places of old ones."""
    query = f"SELECT coalesce(max(revised_at), 0) FROM entries WHERE key {AMONG}"
    revised_at = max(now_micros(), tx.db.execute(query, (to_json([old.key for old, _ in pairs]),)).get + 1)
    remove(tx, [old for old, _ in pairs])
    placed = insert(tx, [(old.session, old.position, new) for old, new in pairs])
    tx.db.execute(f"UPDATE entries SET revised_at = ? WHERE key {AMONG}", (revised_at, to_json(placed)))


def unindex(tx: Transaction, stored: list[Stored]) -> None:
    """Take entries out of the index, before a change to their session's tags."""
    _replay(tx, _UNINDEX, stored)


def reindex(tx: Transaction, stored: list[Stored]) -> None:
    _replay(tx, _INDEX, stored)


def refresh_index(tx: Transaction) -> None:
    """Rebuild the index if its words were prepared in another way, as by another Python's Unicode."""
    if state.get(tx.db, "index_version") != words.INDEX_VERSION:
        rebuild_index(tx)


def rebuild_index(tx: Transaction) -> None:
    tx.db.execute("INSERT INTO words (words) VALUES ('delete-all')")
    last = -1
    while stored := select(tx.db, "key > ? ORDER BY key LIMIT 2000", (last,)):
        reindex(tx, stored)
        last = stored[-1].key
    state.put(tx.db, "index_version", words.INDEX_VERSION)
    tx.vocabulary.mark_stale()


def add_empty_segment(tx: Transaction) -> None:
    for statement in (_INDEX, _UNINDEX):
        tx.db.execute(statement, (-1, words.TAG_SIGN))


def merge_index(tx: Transaction, begin: bool) -> bool:
    """Take one short step towards an index of one segment, and return whether more are left."""
    before = tx.db.total_changes()
    # A negative amount first puts all segments on one level, which later steps then merge.
    tx.db.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", (-500 if begin else 500,))
    return tx.db.total_changes() - before > 1
