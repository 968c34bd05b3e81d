"""Forgetting whole records: which they are, and their removal."""

from dataclasses import dataclass, field
from typing import Any

import apsw

from smithd.daemon.memory import facts
from smithd.daemon.memory import rows as memory_rows
from smithd.daemon.search.tiers import TEXT
from smithd.daemon.store import continuations, deleting, entries, forks, graves, sessions, tombstones, traces
from smithd.daemon.store.kept import forgetting
from smithd.daemon.store.kept.records import Copies, texts_of
from smithd.daemon.store.projects import find_project
from smithd.daemon.store.scope import all_of, quoted
from smithd.daemon.store.values import AMONG, Where, now_micros, to_json
from smithd.daemon.store.words import split, tag
from smithd.daemon.store.writer import Transaction
from smithd.daemon.tasks import rows as task_rows
from smithd.protocol.maintenance import Forget, Forgotten
from smithd.protocol.memory import Fact
from smithd.text import one_line

EXAMPLES = 8
_TRACES_A_STEP, _COST_OF_A_SESSION = 3000, 20
_ACTIVE_MICROS = 86_400 * 10**6


@dataclass
class Selection:
    """Keys and ids. A session goes `whole`, or else loses some `traces`."""

    whole: list[int] = field(default_factory=list)
    traces: dict[int, list[int]] = field(default_factory=dict)
    runs: list[str] = field(default_factory=list)
    memories: list[str] = field(default_factory=list)
    tasks: list[int] = field(default_factory=list)
    lessons: list[int] = field(default_factory=list)
    # What selects the tasks, for those on a hub.
    of_tasks: Where | None = field(default=None, compare=False)


def select(
    db: apsw.Connection, request: Forget, history_only: bool = False, only: list[str] | None = None
) -> Selection:
    """With `only`, the part of it that lies in the sessions with these ids."""
    selected, chosen = Selection(), _sessions(db, request)
    if only is not None:
        wanted = {sessions.key_of(db, id) for id in only}
        chosen = [key for key in chosen if key in wanted]
    timed = request.since is not None or request.until is not None

    def column(query: str, *conditions: Where) -> list[Any]:
        values = [value for each in conditions for value in each.values]
        return [one for (one,) in db.execute(f"{query} WHERE {' AND '.join(map(str, conditions))}", values)]

    def period(time: str) -> Where:
        where = Where()
        where.given(f"{time} >= ?", request.since)
        where.given(f"{time} < ?", request.until)
        return where

    if request.memory:
        selected.memories = [memory_rows.get(db, request.memory, "memory").id]
        return selected
    if request.session and request.trace:
        _, found = traces.find(db, request.session, request.trace)
        selected.traces[found.session or 0] = [found.key]
        return selected
    within, of_tasks = Where(), period("updated_at")
    within.add(f"session {AMONG}", to_json(chosen))
    if request.session or request.project or request.user:
        is_all_of_it = request.project and not (request.session or request.user)
        namespaces = find_project(db, request.project or "").namespaces if is_all_of_it else []
        ids = [_id_of(db, key) for key in chosen]
        of_tasks.add(f"(session {AMONG} OR namespace {AMONG})", to_json(ids), to_json(namespaces))
    if timed:
        where = period("created_at")
        query = f"""SELECT session, key FROM entries INDEXED BY entries_in_order
            WHERE {within} AND {where} AND position NOT NULL"""
        for session, key in db.execute(query, within.values + where.values):
            selected.traces.setdefault(session, []).append(key)
        empty = column(
            "SELECT key FROM (SELECT *, key AS session FROM sessions WHERE trace_count = 0)", within, where
        )
        selected.traces |= {session: [] for session in empty}
    else:
        selected.whole = chosen
    selected.runs = column("SELECT id FROM runs", within, period("created_at"))
    if history_only:
        return selected
    selected.tasks, selected.of_tasks = column("SELECT id FROM tasks", of_tasks), of_tasks
    if request.session is None and only is None:
        selected.memories = column("SELECT id FROM memories", _owned(db, request, "{}"), period("created_at"))
        labelled = _owned(db, request, "labels ->> '{}'")
        labelled.add("session IS NULL AND type = 'diary'")
        selected.lessons = column("SELECT key FROM entries", labelled, period("created_at"))
    return selected


def in_steps(db: apsw.Connection, selected: Selection) -> list[list[str]]:
    """The ids of its sessions, in groups of about a second's work. Subagents go before their parents."""
    query = f"SELECT key, id, parent, trace_count FROM sessions WHERE key {AMONG} ORDER BY created_at DESC"
    rows = list(db.execute(query, (to_json([*selected.whole, *selected.traces]),)))
    parents = {id: parent for _, id, parent, _ in rows}

    def depth(id: str) -> int:
        lineage = {id}
        while (id := parents[id]) in parents and id not in lineage:  # The parents may form a cycle.
            lineage.add(id)
        return len(lineage)

    steps, room = list[list[str]](), 0
    for key, id, _, count in sorted(rows, key=lambda row: -depth(row[1])):
        if room <= 0:
            steps, room = [*steps, []], _TRACES_A_STEP
        steps[-1].append(id)
        room -= _COST_OF_A_SESSION + (len(selected.traces[key]) if key in selected.traces else count)
    return steps


def _owned(db: apsw.Connection, request: Forget, column: str) -> Where:
    where = Where()
    where.given(f"{column.format('user')} = ?", request.user)
    if request.project:
        project = find_project(db, request.project)
        condition = f"{column.format('project')} {AMONG} AND id NOT {AMONG}"
        where.add(condition, to_json(project.names), to_json(project.strangers))
    return where


def _sessions(db: apsw.Connection, request: Forget) -> list[int]:
    """With their subagents, whatever project or user those have."""
    where = _owned(db, request, "{}")
    where.given("id = ?", request.session)
    if request.session:
        sessions.existing_key(db, request.session)
    query = f"""
        WITH RECURSIVE family (id) AS (
            SELECT id FROM sessions WHERE {where}
            UNION SELECT sessions.id FROM sessions JOIN family ON parent = family.id)
        SELECT key FROM family CROSS JOIN sessions USING (id) ORDER BY updated_at DESC"""
    return [key for (key,) in db.execute(query, where.values)]


def report(db: apsw.Connection, selected: Selection) -> Forgotten:
    told = Forgotten(
        0, 0, len(selected.runs), len(selected.memories), len(selected.tasks), len(selected.lessons)
    )
    query = f"SELECT key, id, coalesce(title, opening, ''), trace_count, log FROM sessions WHERE key {AMONG}"
    logs = {}
    for key, id, title, count, log in db.execute(query, (to_json([*selected.whole, *selected.traces]),)):
        lost = len(selected.traces[key]) if key in selected.traces else count
        told.sessions += lost == count
        told.traces += lost
        logs[id] = log
        if len(told.examples) < EXAMPLES:
            if lost < count:
                title = db.execute(
                    f"SELECT {TEXT} FROM entries e WHERE key = ?", selected.traces[key][:1]
                ).get
            told.examples.append(f"{id}, {lost} of {count} traces: {one_line(title, 80)}")
    for memory in memory_rows.select(db, f"id {AMONG}", (to_json(selected.memories[:3]),)):
        told.examples.append(f"memory {memory.id}: {one_line(memory.text, 80)}")
    query = f"SELECT DISTINCT project FROM sessions WHERE key {AMONG} AND project NOT NULL ORDER BY 1"
    told.projects = [name for (name,) in db.execute(query, (to_json([*selected.whole, *selected.traces]),))]
    whole = {_id_of(db, key) for key in selected.whole}
    told.forks, told.beginnings = forks.heirs(db, whole), forks.beginnings(db, whole)
    told.elsewhere = [*filter(None, logs.values()), *continuations.logs_written_of(db, logs)]
    return told


def remove(tx: Transaction, selected: Selection, retention: bool) -> None:
    """What only the retention period drops stays on other machines."""
    db, mark_deleted = tx.db, tombstones.add_local if retention else _add_shared_tombstones
    remove_tasks(tx, task_rows.select(db, f"id {AMONG}", (to_json(selected.tasks),)))
    lessons = entries.select(db, f"key {AMONG}", (to_json(selected.lessons),))
    entries.remove(tx, lessons)
    tombstones.add(tx, "", [one.entry.id for one in lessons])
    query = f"DELETE FROM runs WHERE id {AMONG} RETURNING id, record ->> 'session'"
    for id, session in list(db.execute(query, (to_json(selected.runs),))):
        mark_deleted(tx, session, [tombstones.of_run(id)])
    facts.remove(tx, memory_rows.select(db, f"id {AMONG}", (to_json(selected.memories),)))
    for id in selected.memories:
        tombstones.mark_erased(tx, tombstones.of_memory(id))
    whole = {_id_of(db, key) for key in selected.whole}
    for key in selected.whole:
        mark_deleted(tx, _id_of(db, key), [tombstones.WHOLE])
        _drop_hints(db, "session = ?", key)
    deleting.remove_sessions(tx, whole)
    for key, lost in selected.traces.items():
        _remove_traces(tx, key, lost, retention)
    _drop_dangling_evidence(tx)


def remove_tasks(tx: Transaction, tasks: list[task_rows.Row]) -> int:
    task_rows.delete(tx, tasks)
    tombstones.add(tx, "", [task_rows.grave(task.namespace, task.key) for task in tasks])
    return len(tasks)


def _add_shared_tombstones(tx: Transaction, session: str, traces: list[str]) -> None:
    tombstones.add(tx, session, traces)
    tombstones.mark_erased(tx, session)


def _id_of(db: apsw.Connection, session: int) -> str:
    id: str = db.execute("SELECT id FROM sessions WHERE key = ?", (session,)).get
    return id


def _drop_hints(db: apsw.Connection, condition: str, value: object) -> None:
    if db.execute("SELECT 1 FROM title_hints LIMIT 1").get:
        db.execute(
            f"DELETE FROM title_hints WHERE trace IN (SELECT id FROM entries WHERE {condition})", (value,)
        )


def _remove_traces(tx: Transaction, session: int, keys: list[int], retention: bool) -> None:
    """With all that was written from them: the session's summaries, and a title that quotes them."""
    db, mark_deleted = tx.db, tombstones.add_local if retention else _add_shared_tombstones
    query = f"""SELECT key FROM entries WHERE session = ? AND kind = 'summary' AND position NOT NULL
        AND created_at >= (SELECT min(created_at) FROM entries WHERE key {AMONG})"""
    keys = sorted({*keys, *(key for (key,) in db.execute(query, (session, to_json(keys))))})
    id, title, updated_at = db.execute(
        "SELECT id, title, updated_at FROM sessions WHERE key = ?", (session,)
    ).get
    quoted_before, copies = _words_in_traces(db, id, title), Copies()
    kept = forgetting.logs_around(db, id)
    for start in range(0, len(keys), 2000):
        some = to_json(keys[start : start + 2000])
        _drop_hints(db, f"key {AMONG}", some)
        stored = entries.select(db, f"key {AMONG}", (some,))
        mark_deleted(tx, id, [one.entry.id for one in stored])
        if not retention:
            graves.add_stored(db, session, [one.key for one in stored])
        entries.remove(tx, stored)
        copies.add(text for one in stored if kept for text in texts_of(one.entry))
    sessions.refresh(tx, session, -len(keys))
    empty = not db.execute("SELECT trace_count FROM sessions WHERE key = ?", (session,)).get
    # The agent of a recent session may go on, so an empty shell of that stays.
    if empty and (retention or updated_at < now_micros() - _ACTIVE_MICROS):
        if not retention:
            mark_deleted(tx, id, [tombstones.WHOLE])
        sessions.remove(tx, session)
    elif not retention:
        cleared = ["summary", *(("title", "metadata", "branch") if empty else ())]
        cleared += ["title"] if _words_in_traces(db, id, title) != quoted_before else []
        cleared += ["given_title"] if "title" in cleared else []
        sessions.update(tx, session, dict.fromkeys(cleared) | {"blanked_at": now_micros()})
        copies.add([title] if title and "title" in cleared else [])
    forgetting.sift(db, kept, copies)


def _words_in_traces(db: apsw.Connection, session: str, title: str | None) -> list[str]:
    def is_in_a_trace(word: str) -> bool:
        found = (
            all_of([quoted([word]), quoted([tag("id", session)])])
            + f" NOT {quoted([tag('type', 'summary')])}"
        )
        return bool(db.execute("SELECT 1 FROM words(?) LIMIT 1", (found,)).get)

    return list(filter(is_in_a_trace, split(title or "")[:100]))


def _drop_dangling_evidence(tx: Transaction) -> None:
    for fact in memory_rows.select(tx.db, """type = 'semantic' AND instr(record, '{"session":')""", ()):
        assert isinstance(fact, Fact)
        kept = [
            each
            for each in fact.evidence
            if isinstance(each, str)
            or traces.stored_among(tx.db, sessions.key_of(tx.db, each.session) or 0, [each.id])
        ]
        if kept != fact.evidence:
            fact.evidence = kept
            memory_rows.save(tx, fact, changed=False)
