"""Sessions: their SQL and their methods."""

import uuid
from typing import Any, Literal

import apsw
from msgspec import UNSET
from msgspec.structs import asdict

from smithd.daemon.store import entries, fingerprints
from smithd.daemon.store.handlers import writes
from smithd.daemon.store.hiding import hidden_json, hidden_text
from smithd.daemon.store.values import (
    from_json,
    from_micros,
    now_micros,
    to_json,
    to_micros,
)
from smithd.daemon.store.writer import Transaction
from smithd.errors import ConflictError, NotFoundError
from smithd.masking import Masker
from smithd.model import NewSession, Session
from smithd.protocol.sessions import (
    CreateSession,
    MarkSession,
    UpdateSession,
)
from smithd.text import one_line
from smithd.turns.requests import is_slash_command, subject, tells_the_topic

Columns = dict[str, Any]

OPENING_WIDTH = 100

_SETTABLE = tuple(field for field in NewSession.__struct_fields__ if field not in ("id", "mask"))
UPDATABLE = (*_SETTABLE, "unmasked")
_MASKED = ("title", "given_title", "summary", "metadata", "branch", "remote")
_DERIVED = ("subagent_count", "state", "prompts", "pull_request")
_EDITED_AT = ("touched_at", "blanked_at", "marked_at")
FIELDS = tuple(field for field in Session.__struct_fields__ if field not in _DERIVED)
SELECT = (
    f"SELECT {', '.join(FIELDS)}, (SELECT count(*) FROM sessions WHERE parent = s.id), key FROM sessions s"
)


def from_row(row: tuple[Any, ...]) -> Session:
    fields = dict(zip(FIELDS, row, strict=False))
    fields["metadata"] = from_json(fields["metadata"], {})
    fields["created_at"] = from_micros(fields["created_at"])
    fields["updated_at"] = from_micros(fields["updated_at"])
    for name in _EDITED_AT:
        fields[name] = fields[name] and from_micros(fields[name])
    fields["starred"] = bool(fields["starred"])
    return Session(**fields, subagent_count=row[-2])


def columns(new: NewSession, masker: Masker) -> Columns:
    """The columns for the fields that are set."""
    found = {field: value for field in _SETTABLE if (value := getattr(new, field)) is not None}
    if new.mask:
        found |= {field: masker.json(found[field]) for field in _MASKED if field in found}
    else:
        found["unmasked"] = 1
    if new.metadata is not None:
        found["metadata"] = to_json(found["metadata"]) if new.metadata else None
    return found | {name: to_micros(found[name]) for name in ("created_at", *_EDITED_AT) if name in found}


def without_forgotten(db: apsw.Connection, id: str, given: Columns) -> Columns:
    if not (given.keys() & _MASKED and (blanker := fingerprints.blanker_of(db, id))):
        return given
    return given | {
        name: (hidden_json if name == "metadata" else hidden_text)(blanker, given[name])
        for name in given.keys() & _MASKED
    }


def key_of(db: apsw.Connection, id: str) -> int | None:
    key: int | None = db.execute("SELECT key FROM sessions WHERE id = ?", (id,)).get
    return key


def existing_key(db: apsw.Connection, id: str) -> int:
    if (key := key_of(db, id)) is None:
        raise NotFoundError(f"there is no session {id!r}")
    return key


def get(db: apsw.Connection, id: str) -> Session:
    return from_row(db.execute(f"{SELECT} WHERE key = ?", (existing_key(db, id),)).get)


def family(db: apsw.Connection, id: str) -> list[tuple[int, str]]:
    """The key and id of a session, and then of its subagents and theirs."""
    query = """
        WITH RECURSIVE family (id) AS (
            SELECT ? UNION SELECT sessions.id FROM sessions JOIN family ON parent = family.id
        )
        SELECT key, id FROM family CROSS JOIN sessions USING (id)"""
    return list(db.execute(query, (id,)))


def create(tx: Transaction, id: str, given: Columns) -> int:
    start = given.get("created_at", now_micros())
    row = given | {"id": id, "created_at": start, "updated_at": start, "change": tx.next_change()}
    row["updated_at"] = max(start, given.get("touched_at") or row["created_at"])
    row["start_given"] = "created_at" in given
    tx.db.execute(
        f"INSERT INTO sessions ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()]
    )
    key = tx.db.last_insert_rowid()
    if "title" in given or "summary" in given:
        index_documents(tx, key)
    return key


def update(tx: Transaction, key: int, given: Columns, defaults: Columns | None = None) -> None:
    """Set the given columns, and the defaults where the session has no value yet."""
    row = tx.db.execute(
        f"SELECT stamps, opening, {', '.join(UPDATABLE)} FROM sessions WHERE key = ?", (key,)
    ).get
    stamps, old = from_json(row[0], {}), dict(zip(UPDATABLE, row[2:], strict=True))
    wanted = {name: value for name, value in (defaults or {}).items() if old[name] is None} | given
    if (title := (old | wanted)["given_title"]) is not None:
        wanted["title"] = title
    changed = {name: value for name, value in wanted.items() if value != old[name]}
    if not changed:
        return
    # Between machines, the value that was set last stands. This one is later than the last, by any clock.
    changed["stamps"] = to_json(
        stamps | {name: max(now_micros(), stamps.get(name, 0) + 1) for name in changed}
    )
    if (old | changed)["title"] is None and (old | changed)["log"] is not None:
        changed["title"] = row[1]
    if "created_at" in changed:
        changed["start_given"] = True
    changed["change"] = tx.next_change()
    retagged = entries.select(tx.db, "session = ?", (key,)) if changed.keys() & entries.SESSION_TAGS else []
    entries.unindex(tx, retagged)
    assignments = ", ".join(f"{name} = ?" for name in changed)
    tx.db.execute(f"UPDATE sessions SET {assignments} WHERE key = ?", [*changed.values(), key])
    entries.reindex(tx, retagged)
    if changed.keys() & {"touched_at", "blanked_at"}:
        refresh(tx, key, 0, prompts=False)
    if changed.keys() & {"title", "summary", "metadata"}:
        index_documents(tx, key)


def index_documents(tx: Transaction, key: int) -> None:
    """Make the session's title and summary searchable."""
    id, title, opening, summary, metadata, updated_at = tx.db.execute(
        "SELECT id, title, opening, summary, metadata, updated_at FROM sessions WHERE key = ?", (key,)
    ).get
    # A title that only repeats the first prompt would be a second hit for the same words.
    texts: dict[tuple[str, Literal["title", "summary"]], str | None] = {
        (f"{id}#title", "title"): None if title == opening else title,
        (id, "summary"): summary,
    }
    old = entries.with_ids(tx.db, key, [name for name, _ in texts], traces=False)
    new = [
        entries.Entry(
            "summary", name, updated_at, entries.digest(text), kind=kind, metadata=metadata, content=text
        )
        for (name, kind), text in texts.items()
        if text
    ]
    for entry in new:
        if (masked := tx.masker.text(entry.content)) is not entry.content:
            entry.masked = masked
    entries.remove(tx, old)
    entries.insert(tx, [(key, None, entries.prepare(entry)) for entry in new])


def refresh(tx: Transaction, key: int, added: int, prompts: bool = True) -> None:
    """Bring up to date what a session derives from its traces, of which it has gained or lost `added`.

    `prompts` tells whether any of the changed traces was a prompt.
    """
    edge = """
        SELECT created_at FROM entries INDEXED BY entries_in_order
        WHERE session = ?1 AND position IS NOT NULL ORDER BY created_at"""
    tx.db.execute(
        f"""UPDATE sessions SET
            created_at = iif(
                start_given, created_at, coalesce(({edge} LIMIT 1), touched_at, blanked_at, created_at)),
            updated_at = max(
                iif(start_given, created_at, -9e18), coalesce(({edge} DESC LIMIT 1), created_at),
                coalesce(touched_at, -9e18)),
            trace_count = trace_count + ?2, change = ?3
        WHERE key = ?1""",
        (key, added, tx.next_change()),
    )
    if prompts:
        refresh_opening(tx, key)


def refresh_opening(tx: Transaction, key: int) -> None:
    query = "SELECT title, opening, log, summary FROM sessions WHERE key = ?"
    title, opening, log, summary = tx.db.execute(query, (key,)).get
    first = _opening(tx.db, key)
    if first != opening:
        # An imported session that has no title goes by its opening.
        title = first if log is not None and title in (None, opening) else title
        tx.db.execute("UPDATE sessions SET opening = ?, title = ? WHERE key = ?", (first, title, key))
        if summary or title != first or opening is None:
            index_documents(tx, key)


def _opening(db: apsw.Connection, key: int) -> str | None:
    """The first prompt that tells the topic. Failing that, "hi" is still better than "/clear"."""
    query = """
        SELECT substr(coalesce(masked, content), 1, 2000) FROM entries
        WHERE session = ? AND role = 'user' AND kind = 'message' AND metadata ->> 'other_branch' IS NOT 1
        ORDER BY created_at, position LIMIT 12"""
    lines = []
    for (text,) in db.execute(query, (key,)):
        if line := one_line(subject(text), OPENING_WIDTH):
            if tells_the_topic(text):
                return line
            lines.append(line)
    return min(lines, key=is_slash_command, default=None)


def remove(tx: Transaction, key: int) -> None:
    while stored := entries.select(tx.db, "session = ? LIMIT 2000", (key,)):
        entries.remove(tx, stored)
    tx.db.execute("DELETE FROM runs WHERE session = ?; DELETE FROM sessions WHERE key = ?", (key, key))


@writes(CreateSession)
def create_session(tx: Transaction, request: CreateSession) -> Session:
    id = request.id or str(uuid.uuid4())
    if key_of(tx.db, id) is not None:
        raise ConflictError(f"the session {id!r} exists already")
    create(tx, id, {"created_at": now_micros()} | columns(request, tx.masker))
    return get(tx.db, id)


@writes(UpdateSession)
def update_session(tx: Transaction, request: UpdateSession) -> Session:
    given = {name: value for name, value in asdict(request).items() if value is not UNSET}
    cleared = {name: None for name, value in given.items() if value is None}
    touched = without_forgotten(tx.db, request.id, cleared | columns(NewSession(**given), tx.masker))
    if given.keys() - {"id", "mask", "summary"}:  # Summing up an old session does not make it recent.
        touched["touched_at"] = now_micros()
    if "title" in given and get(tx.db, request.id).given_title is not None:
        touched |= {"given_title": touched["title"], "marked_at": now_micros()}
    update(tx, existing_key(tx.db, request.id), touched)
    return get(tx.db, request.id)


@writes(MarkSession)
def mark_session(tx: Transaction, request: MarkSession) -> Session:
    given: Columns = {"marked_at": now_micros()}
    if request.starred is not None:
        given["starred"] = int(request.starred)
    if request.title is not None and (title := " ".join(request.title.split())):
        given |= without_forgotten(tx.db, request.id, {"given_title": tx.masker.text(title)})
    elif request.title is not None and get(tx.db, request.id).given_title is not None:
        given |= {"given_title": None, "title": None}
    update(tx, existing_key(tx.db, request.id), given)
    return get(tx.db, request.id)
