"""Passing all that is stored through a masker: today's, or one that blanks a text."""

import hashlib
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any, NamedTuple

import apsw
import msgspec
from msgspec.structs import replace

from smithd.care.blanking import Blanker
from smithd.masking import Masker
from smithd.memory import facts, runs
from smithd.memory import rows as memory_rows
from smithd.protocol.memory import Fact, Memory
from smithd.protocol.runs import Run, RunError
from smithd.store import entries, sessions, tombstones
from smithd.store.entries import Entry
from smithd.store.values import from_json, from_micros, now_micros, to_json
from smithd.store.writer import Transaction
from smithd.tasks import rows as task_rows
from smithd.tasks.rows import Row

# What writes a record's new form. None means that it has nothing to hide.
Write = Callable[[Transaction], object] | None


class Kind(NamedTuple):
    """A table, its columns of text, and how a row is rewritten. `counted` is its name in a report."""

    table: str
    columns: str
    rewrite: Callable[[apsw.Connection, Masker, Any], Write]
    counted: str | None
    key: str = "rowid"


def affected(db: apsw.Connection, kind: Kind, masker: Masker) -> Iterator[Any]:
    """The keys of the rows that the masker would change."""
    clue = masker.clue if isinstance(masker, Blanker) else ""
    text = f"concat_ws(' ', {kind.columns})"
    for key, found in db.execute(
        f"SELECT {kind.key}, {text} AS text FROM {kind.table} "
        "WHERE instr(lower(text), ?) OR instr(text, char(27))",
        (clue,),
    ):
        if masker.suspects(found) and kind.rewrite(db, masker, key):
            yield key


def _text(masker: Masker, text: str | None) -> str | None:
    return text and masker.text(text)


def _json(masker: Masker, text: str | None, fields: dict[str, str] | None = None) -> str | None:
    if text is None or (hidden := masker.json(value := from_json(text), fields)) == value:
        return text
    return to_json(hidden)


def _mark_erased(tx: Transaction, session: int) -> None:
    tombstones.mark_erased(tx, tx.db.execute("SELECT id FROM sessions WHERE key = ?", (session,)).get)


def hidden(masker: Masker, old: Entry) -> Entry:
    fields: dict[str, str] = {}
    new = replace(old, command=_text(masker, old.command), masked=_text(masker, old.masked))
    new.paths, new.metadata, new.parts = (
        _json(masker, each, fields) for each in (old.paths, old.metadata, old.parts)
    )
    new.content = masker.text(old.content)
    # A call's content repeats its arguments, without the names that give them away.
    for secret, marker in fields.items():
        new.content = new.content.replace(secret, marker)
    if isinstance(masker, Blanker):
        for name in ("name", "model", "role", "call_id"):
            setattr(new, name, _text(masker, getattr(old, name)))
        new.labels = old.labels and entries.labels(*map(masker.text, from_json(old.labels).values()))
    elif old.masked is not None:  # It was stored with its secrets on purpose.
        new = replace(old, masked=new.masked)
    new.digest = entries.digest(new.content)
    return new


def _entry(db: apsw.Connection, masker: Masker, key: int) -> Write:
    for old in entries.select(db, "key = ?", (key,)):
        if (new := hidden(masker, old.entry)) != old.entry:

            def write(tx: Transaction, old: entries.Stored = old, new: Entry = new) -> None:
                new.updated_at = max(now_micros(), (new.updated_at or 0) + 1)
                entries.replace(tx, [(old, entries.prepare(new))])
                if old.session:
                    sessions.refresh(tx, old.session, 0)
                    _mark_erased(tx, old.session)

            return write
    return None


_OF_SESSIONS = ("title", "summary", "branch", "remote", "metadata")
_LABELS_OF_SESSIONS = ("project", "cwd", "user", "agent", "host", "source", "log")


def _session(db: apsw.Connection, masker: Masker, key: int) -> Write:
    blanking = isinstance(masker, Blanker)
    names = (*_OF_SESSIONS, *(_LABELS_OF_SESSIONS if blanking else ()))
    query = f"SELECT opening, {', '.join(names)} FROM sessions WHERE key = ? AND (? OR NOT unmasked)"
    if (row := db.execute(query, (key, blanking)).get) is None:
        return None
    old = dict(zip(names, row[1:], strict=True))
    new = {name: (_json if name == "metadata" else _text)(masker, value) for name, value in old.items()}
    if new == old and _text(masker, row[0]) == row[0]:
        return None

    def write(tx: Transaction) -> None:
        tx.db.execute("UPDATE sessions SET opening = ? WHERE key = ?", (_text(masker, row[0]), key))
        sessions.update(tx, key, new | {"blanked_at": now_micros()})
        _mark_erased(tx, key)

    return write


def _run(db: apsw.Connection, masker: Masker, id: str) -> Write:
    if (old := runs.find(db, id)) is None:
        return None
    error = old.last_error and RunError(masker.text(old.last_error.code), masker.text(old.last_error.message))
    new: Run = replace(
        old, config=masker.json(old.config), metadata=masker.json(old.metadata), last_error=error
    )
    new.agent_type = masker.text(old.agent_type)

    def write(tx: Transaction) -> None:
        tx.db.execute("DELETE FROM runs WHERE id = ?", (id,))  # Saving alone would leave its row's type.
        runs.save(tx, replace(new, updated_at=from_micros(now_micros())))
        tombstones.mark_erased(tx, new.session)

    return None if new == old else write


_FIXED = ("id", "type", "outcome", "supersedes", "superseded_by", "contradicts")


def _memory(db: apsw.Connection, masker: Masker, id: str) -> Write:
    if (old := memory_rows.find(db, id)) is None:
        return None
    fixed = _FIXED if isinstance(masker, Blanker) else (*_FIXED, "user", "agent", "project")

    def hide(value: Any, name: str) -> Any:
        """Times and numbers of the record itself stay, since the text may look like one."""
        if name in ("observations", "actions"):
            return [
                {key: hide(item, key) if key != "type" else masker.text(item) for key, item in each.items()}
                for each in value
            ]
        if (
            name in fixed
            or name.endswith("_at")
            or (isinstance(value, int | float) and name not in ("data", "result", "parameters"))
        ):
            return value
        return masker.json(value)

    fields = msgspec.to_builtins(old)
    new: Memory = msgspec.convert({name: hide(value, name) for name, value in fields.items()}, type(old))
    if new == old:
        return None

    def write(tx: Transaction) -> None:
        new.updated_at = max(memory_rows.now(), old.updated_at + timedelta(microseconds=1))
        tombstones.mark_erased(tx, tombstones.of_memory(id))
        memory_rows.remove(tx, [old])  # Saving alone would leave its row's owner as it is.
        facts.keep(tx, new) if isinstance(new, Fact) else memory_rows.save(tx, new)

    return write


def _task(db: apsw.Connection, masker: Masker, id: int) -> Write:
    for old in task_rows.select(db, "id = ?", (id,)):
        new = replace(old, title=masker.text(old.title), reason=_text(masker, old.reason))
        # Masking leaves keys and results as they were given.
        whole = masker if isinstance(masker, Blanker) else Masker(enabled=False)
        new.result, new.owner = _json(whole, old.result), _text(whole, old.owner)
        earlier = [
            replace(
                one,
                reason=_text(masker, one.reason),
                result=whole.json(one.result),
                owner=_text(whole, one.owner),
            )
            for one in old.attempts_before()
        ]
        new.request_id = _text(whole, old.request_id)
        new.earlier = old.earlier if earlier == old.attempts_before() else to_json(earlier)
        if (key := whole.text(old.key)) != old.key:
            new.key = f"{key} {hashlib.sha256(f'{old.created_at} {old.id}'.encode()).hexdigest()[:8]}"
        if new != old:
            return lambda tx: _save_task(tx, old, new)
    return None


def _save_task(tx: Transaction, old: Row, new: Row) -> None:
    task_rows.delete(tx, [old])
    if new.key != old.key:
        tombstones.bury(tx, "", [task_rows.grave(old.namespace, old.key)])
    task_rows.save(tx, new := replace(new, id=None, updated_at=new.updated_at + 1))
    task_rows.index(tx, [new] if new.status != "pending" else [])


def _plain(table: str, column: str, key: str, is_json: bool = False) -> Kind:
    """A table of the importer's, in which nothing follows from the text."""

    def rewrite(db: apsw.Connection, masker: Masker, value: str) -> Write:
        rows = db.execute(f"SELECT {column} FROM {table} WHERE {key} = ?", (value,))
        hidden = [(masker.text(old), value, old) for (old,) in rows if masker.text(old) != old]
        new = "'[]'" if is_json else "?1"
        update = f"UPDATE {table} SET {column} = {new} WHERE {key} = ?2 AND {column} = ?3"
        return (lambda tx: tx.db.executemany(update, hidden)) if hidden else None

    return Kind(table, column, rewrite, None, key)


def _lock(db: apsw.Connection, masker: Masker, name: str) -> Write:
    texts = (
        db.execute("SELECT concat_ws(' ', name, owner, request_id) FROM locks WHERE name = ?", (name,)).get
        or name
    )
    if not isinstance(masker, Blanker) or masker.text(texts) == texts:
        return None
    return lambda tx: tx.db.execute(
        "DELETE FROM locks WHERE name = ?; DELETE FROM spent_requests WHERE name = ?", (name, name)
    )


TASKS = Kind("tasks", "key, title, owner, request_id, reason, result, earlier", _task, "tasks")
LOCKS = Kind(
    "(SELECT name, owner, request_id FROM locks UNION SELECT name, '', '' FROM spent_requests)",
    "name, owner, request_id",
    _lock,
    None,
    "name",
)
# Entries come last: by then those of the other records have been made anew.
KINDS = [
    Kind("sessions", ", ".join(("opening", *_OF_SESSIONS, *_LABELS_OF_SESSIONS)), _session, "sessions"),
    Kind("runs", "record", _run, "runs", "id"),
    Kind("memories", "record", _memory, "memories", "id"),
    TASKS,
    LOCKS,
    _plain("title_hints", "title", "trace"),
    _plain("log_files", "errors", "path", is_json=True),
    Kind(
        "entries",
        "content, masked, parts, metadata, command, paths, name, model, role, call_id, labels",
        _entry,
        "traces",
    ),
]
