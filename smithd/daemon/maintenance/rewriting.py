"""Passing all that is stored through a masker: today's, or one that blanks a text."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

import apsw
import msgspec
from msgspec.structs import replace

from smithd.daemon.memory import facts, runs
from smithd.daemon.memory import rows as memory_rows
from smithd.daemon.store import entries, fingerprints, outputs, sessions, tombstones
from smithd.daemon.store.blanking import Blanker
from smithd.daemon.store.entries import Entry, Stored
from smithd.daemon.store.hiding import edited, hidden, hidden_json, hidden_label, hidden_text
from smithd.daemon.store.kept import forgetting
from smithd.daemon.store.values import from_micros, now_micros
from smithd.daemon.store.writer import Transaction
from smithd.daemon.tasks import rewriting as task_rewriting
from smithd.daemon.tasks import rows as task_rows
from smithd.formats import installed_formats
from smithd.masking import Masker
from smithd.masking.withholding import WITHHELD
from smithd.protocol.memory import Fact, Memory
from smithd.protocol.runs import Run, RunError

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
    """The keys of the rows that the masker would change. With no `columns`, it is asked of each row."""
    where, clues = "1", []
    if isinstance(masker, Blanker) and kind.columns:
        whole, cut = (
            " OR ".join("instr(lower(text), ?)" for _ in each)
            for each in (masker.clues, masker.clues_beside_a_cut)
        )
        where = (
            f"{whole} OR instr(text, char(27)) OR (instr(text, '…') OR instr(text, '[masked:')) AND ({cut})"
        )
        clues = masker.clues + masker.clues_beside_a_cut
    text = f"concat_ws(' ', {kind.columns})" if kind.columns else "NULL"
    for key, found in db.execute(f"SELECT {kind.key}, {text} AS text FROM {kind.table} WHERE {where}", clues):
        # An output may be a bare secret, which only its call gives away.
        is_output = not isinstance(masker, Blanker) and kind.table == "entries"
        if (found is None or is_output or masker.suspects(found)) and kind.rewrite(db, masker, key):
            yield key


def _mark_erased(tx: Transaction, masker: Masker, session: int) -> None:
    id, parent = tx.db.execute("SELECT id, parent FROM sessions WHERE key = ?", (session,)).get
    tombstones.mark_erased(tx, id)
    if isinstance(masker, Blanker):  # What a subagent has seen, it tells its parent.
        fingerprints.keep(tx.db, filter(None, (id, parent)), masker.forms)


def rewritten(db: apsw.Connection, masker: Masker, old: Stored) -> Entry:
    """The very same entry if it has nothing to hide. Other records' entries follow from those records."""
    if old.entry.type not in ("trace", "diary") and isinstance(masker, Blanker):
        return old.entry
    new = hidden(masker, old.entry)
    if new.kind == "tool_result" and old.session and not isinstance(masker, Blanker):
        call = outputs.stored_call(db, old.session, new.call_id, new.created_at)
        safe = replace(new)
        if call and outputs.withhold(masker, safe, outputs.shown_by(call), old.entry.masked is not None):
            return edited(safe)
    return new


def _entry(db: apsw.Connection, masker: Masker, key: int) -> Write:
    for old in entries.select(db, "key = ?", (key,)):
        if (new := rewritten(db, masker, old)) is not old.entry:

            def write(tx: Transaction, old: Stored = old, new: Entry = new) -> None:
                entries.replace(tx, [(old, entries.prepare(new))])
                if old.session:
                    sessions.refresh(tx, old.session, 0)
                    _mark_erased(tx, masker, old.session)
                if old.session and new.content.count(WITHHELD) > old.entry.content.count(WITHHELD):
                    id = tx.db.execute("SELECT id FROM sessions WHERE key = ?", (old.session,)).get
                    forgetting.after_traces(tx.db, id, [old.entry])  # No pattern finds its copies.

            return write
    return None


_OF_SESSIONS = ("title", "given_title", "summary", "branch", "remote", "metadata")
_OWNERS = ("project", "cwd", "user", "agent")
# smith's own labels, which stay unless they are the text itself.
_LABELS = ("host", "source", "log")


def _session(db: apsw.Connection, masker: Masker, key: int) -> Write:
    blanking = isinstance(masker, Blanker)
    names = (*_OF_SESSIONS, *((*_OWNERS, *_LABELS) if blanking else ()))
    query = f"SELECT opening, {', '.join(names)} FROM sessions WHERE key = ? AND (? OR NOT unmasked)"
    if (row := db.execute(query, (key, blanking)).get) is None:
        return None
    old = dict(zip(names, row[1:], strict=True))
    hide = {"metadata": hidden_json} | dict.fromkeys(_LABELS, hidden_label)
    new = {name: hide.get(name, hidden_text)(masker, value) for name, value in old.items()}
    if blanking:
        new["source"] = old["source"] if old["source"] in installed_formats() else new["source"]
        if new["cwd"] != old["cwd"]:  # Agents name their logs' folders after it.
            new["log"] = hidden_text(masker, old["log"])
    opening = hidden_text(masker, row[0])
    if new == old and opening == row[0]:
        return None

    def write(tx: Transaction) -> None:
        tx.db.execute("UPDATE sessions SET opening = ? WHERE key = ?", (opening, key))
        sessions.update(tx, key, new | {"blanked_at": now_micros()})
        _mark_erased(tx, masker, key)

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


_FIXED = ("id", "type", "task_digest", "outcome", "supersedes", "superseded_by", "contradicts")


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
        if (new := task_rewriting.rewritten(old, masker, isinstance(masker, Blanker))) != old:
            return partial(task_rewriting.save, old=old, new=new)
    return None


def _plain(table: str, column: str, key: str, cleared: str | None = None) -> Kind:
    """A column in which nothing follows from the text. One of JSON is `cleared` to that value."""

    def rewrite(db: apsw.Connection, masker: Masker, value: str) -> Write:
        rows = db.execute(f"SELECT {column} FROM {table} WHERE {key} = ?", (value,))
        hidden = [
            (masker.text(old) if cleared is None else cleared, value, old)
            for (old,) in rows
            if masker.text(old) != old
        ]
        update = f"UPDATE {table} SET {column} = ?1 WHERE {key} = ?2 AND {column} = ?3"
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


TASKS = Kind("tasks", "", _task, "tasks")
LOCKS = Kind(
    "(SELECT name, owner, request_id FROM locks UNION SELECT name, '', '' FROM spent_requests)",
    "name, owner, request_id",
    _lock,
    None,
    "name",
)
# Entries come last: by then those of the other records have been recreated.
KINDS = [
    Kind("sessions", ", ".join(("opening", *_OF_SESSIONS, *_OWNERS, *_LABELS)), _session, "sessions"),
    Kind("runs", "record", _run, "runs", "id"),
    Kind(
        "memories",
        "record, (SELECT group_concat(s.record, ' ') FROM earlier_steps s WHERE s.memory = memories.id)",
        _memory,
        "memories",
        "id",
    ),
    TASKS,
    LOCKS,
    _plain("title_hints", "title", "trace"),
    _plain("log_files", "errors", "path", cleared="[]"),
    _plain("project_records", "checkout", "rowid", cleared=""),
    Kind(
        "entries",
        "content, masked, parts, metadata, command, paths, name, model, role, call_id, labels",
        _entry,
        "traces",
    ),
]
