"""What a session should know at its start."""

import os
from collections.abc import Iterator

import apsw

from smithd import quoting
from smithd.daemon.briefing import lessons, recent
from smithd.daemon.memory.finding import most_valuable
from smithd.daemon.memory.texts import with_key
from smithd.daemon.store import users
from smithd.daemon.store.handlers import CALLER, serves
from smithd.daemon.store.projects import find_project
from smithd.daemon.store.store import Store
from smithd.daemon.store.values import AMONG, Where, from_micros, now_micros, to_json
from smithd.masking import masker_for
from smithd.protocol.advice import Brief, GetBrief
from smithd.protocol.diary import IndexDiary
from smithd.protocol.memory import SearchMemory
from smithd.protocol.search import NO_USER
from smithd.text import one_line, printable

_SESSIONS, _FACTS, _LESSONS, _TASKS = 4, 10, 3, 8

Section = tuple[str, str]


@serves(GetBrief, "read")
async def brief(store: Store, request: GetBrief) -> Brief:
    def read(db: apsw.Connection) -> list[Section]:
        sections = [*_sessions(db, request), *(tell(db, request) for tell in (_facts, _lessons, _held))]
        return [section for section in sections if section[1]]

    # A `git pull` may have brought new lessons.
    diary = os.path.join(request.project, "diarium")
    if os.path.isabs(diary) and os.path.isdir(diary) and CALLER.get().uid == os.geteuid():
        await lessons.index_diary(store, IndexDiary(diary))
    sections, masker = await store.read(read), masker_for(store.settings.current().masking)
    heads = [f"[{one_line(head, 200)}]" for head, _ in sections]
    texts = [printable(masker.text(text)).strip() for _, text in sections]
    return Brief(quoting.fitted_record(heads, texts, request.budget))


def _sessions(db: apsw.Connection, request: GetBrief) -> Iterator[Section]:
    latest, now = recent.latest(db, request.project), request.now or from_micros(now_micros())
    own = next((recent.past_of(db, x) for x in latest if request.compacted and x.id == request.session), None)
    if own:
        yield f"where you were, {own.name}", recent.own_story(own)
    others = [each for each in latest if each.id != request.session]
    pasts = recent.with_work(db, others, _SESSIONS // 2 if own else _SESSIONS, now)
    yield "this project's last sessions", "\n".join(recent.story(each, now) for each in pasts)
    yield "left open, as far as the logs show", "\n".join(recent.open_work(pasts, now, own))
    yield "sessions that wait for the user", "\n".join(recent.waiting(others, now))


def _facts(db: apsw.Connection, request: GetBrief) -> Section:
    wanted = SearchMemory(project=request.project, type="semantic", current_only=True, limit=10 * _FACTS)
    # A tenant's facts, and those of one agent, are not for whoever opens this folder.
    facts = [hit for hit in most_valuable(wanted, db) if hit.memory.user is None and hit.memory.agent is None]
    return "facts", "\n".join(f"- {one_line(with_key(hit.memory), 300)}" for hit in facts[:_FACTS])


def _lessons(db: apsw.Connection, request: GetBrief) -> Section:
    latest = lessons.latest(db, request.project, _LESSONS)
    return "the diary's latest lessons", "\n".join(f"- {one_line(text, 600)}" for text in latest)


def _held(db: apsw.Connection, request: GetBrief) -> Section:
    project, nobodys, inside = find_project(db, request.project), Where(), Where()
    users.keep_to(nobodys, db, NO_USER)
    inside.add(f"namespace {AMONG}", to_json(project.namespaces))
    inside.add(f"s.project {AMONG} AND s.id NOT {AMONG}", to_json(project.names), to_json(project.strangers))
    query = f"""
        SELECT iif(t.title = '', t.key, t.title), namespace, owner, ends_at
        FROM namespaces CROSS JOIN tasks t ON namespace = name LEFT JOIN sessions s ON s.id = session
        WHERE status = 'pending' AND ends_at > ? AND (session IS NULL OR session IS NOT ?)
            AND (s.id IS NULL OR {nobodys}) AND ({" OR ".join(inside.conditions)})
        ORDER BY t.updated_at DESC LIMIT ?"""
    values = [now_micros(), request.session, *nobodys.values, *inside.values, _TASKS]
    lines = []
    for title, namespace, owner, until in db.execute(query, values):
        place = "" if namespace in project.namespaces else f" (in {one_line(namespace, 40)})"
        lines.append(
            f"- {one_line(title, 120)}{place}: {one_line(owner or 'somebody', 60)}, "
            f"until {from_micros(until).astimezone():%H:%M}"
        )
    return "tasks that others hold", "\n".join(lines)
