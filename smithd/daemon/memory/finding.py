"""Searching memories: recall finds what matches, and what each is worth decides among those."""

from datetime import timedelta

import apsw

from smithd import quoting
from smithd.daemon.memory import common, rows
from smithd.daemon.memory.texts import with_key
from smithd.daemon.recall.candidates import Candidate
from smithd.daemon.recall.question import Question
from smithd.daemon.store.entries import OUTDATED
from smithd.daemon.store.scope import Scope, any_of, quoted
from smithd.daemon.store.values import AMONG, checked_limit, now_micros, to_json
from smithd.daemon.store.words import tag
from smithd.protocol.memory import Fact, GetContext, Memory, MemoryHit, SearchMemory
from smithd.protocol.recall import Recall
from smithd.text import one_line, printable

Asking = SearchMemory | GetContext

# The parts of a score, which add up to 1.
_MATCH, _VALUE, _TAGS = 0.6, 0.3, 0.1
_SUPERSEDED = 0.5


def _is_current_only(request: Asking) -> bool:
    return isinstance(request, GetContext) or request.current_only


def scope_of(request: Asking, db: apsw.Connection) -> Scope:
    filters = Recall("", type="memory", user=request.user, agent=request.agent, project=request.project)
    scope, types = Scope(db, filters, shared=True), common.types_of(request)
    names = [rows.NAMES[type] for type in types]
    if "semantic" in types and not _is_current_only(request):
        names.append(OUTDATED)
    if len(names) <= len(rows.NAMES):
        # The names say as much as the type, whose list is the longest of all.
        scope.tags.remove(quoted([tag("type", "memory")]))
        scope.tags.append(any_of([quoted([tag("tool", name)]) for name in names or [""]]))
        scope.where.add(f"e.name {AMONG}", to_json(names))
    if request.since or request.until or request.min_importance:
        where = common.selected(db, request, shared=True)
        scope.where.add(f"EXISTS (SELECT 1 FROM memories WHERE id = e.id AND {where})", *where.values)
        scope.needs_sql = True
    return scope


def hits_of(
    request: Asking, db: apsw.Connection, question: Question, found: list[Candidate]
) -> list[MemoryHit]:
    query = f"""
        SELECT m.id, {rows.VALUE}, superseded_by NOT NULL, iif(?, record ->> 'tags', '[]')
        FROM json_each(?) CROSS JOIN entries e ON e.key = value CROSS JOIN memories m ON m.id = e.id"""
    stored = db.execute(query, (now_micros(), bool(request.tags), to_json([each.key for each in found])))
    scored = []
    for candidate, (id, value, outdated, tags) in zip(found, stored, strict=True):
        shared = sum(to_json(each) in tags for each in request.tags) / (len(request.tags) or 1)
        score = _MATCH * candidate.score / found[0].score + _VALUE * value + _TAGS * shared
        scored.append((score * (_SUPERSEDED if outdated else 1), id, candidate))
    scored.sort(key=lambda each: -each[0])
    hits = []
    for score, id, candidate in scored[: checked_limit(request.limit)]:
        words = [question.terms[number].forms[0] for number in sorted(candidate.counts)]
        why = f"matches {', '.join(words)}" if words else "near in meaning"
        hits.append(_hit(request, rows.get(db, id), score, why))
    return hits


def most_valuable(request: Asking, db: apsw.Connection) -> list[MemoryHit]:
    where = common.selected(db, request, shared=True)
    if _is_current_only(request):
        where.add("superseded_by IS NULL")
    query = f"""SELECT id, {rows.VALUE} * iif(superseded_by IS NULL, 1, {_SUPERSEDED})
        FROM memories WHERE {where} ORDER BY 2 DESC LIMIT ?"""
    found = db.execute(query, [now_micros(), *where.values, checked_limit(request.limit)])
    return [_hit(request, rows.get(db, id), value, "no query") for id, value in found]


def _hit(request: Asking, memory: Memory, score: float, why: str) -> MemoryHit:
    tags = [each for each in request.tags if each in memory.tags]
    reasons = [
        why,
        tags and f"tagged {', '.join(tags)}",
        memory.importance > 0.7 and "important",
        rows.now() - memory.updated_at < timedelta(hours=1) and "recent",
        memory.access_count >= 5 and f"used {memory.access_count} times",
        isinstance(memory, Fact) and memory.superseded_by and f"superseded by {memory.superseded_by}",
    ]
    reason = "; ".join(each for each in reasons if isinstance(each, str))
    return MemoryHit(memory.id, memory.type, memory.text, round(score, 4), reason, memory)


def record(hits: list[MemoryHit], budget: int) -> str:
    heads = [_heading(hit.memory) for hit in hits]
    texts = [printable(with_key(hit.memory)).strip() for hit in hits]
    return quoting.fitted_record(heads, texts, budget)


def _heading(memory: Memory) -> str:
    sure = f", confidence {memory.confidence:.2f}" if isinstance(memory, Fact) else ""
    day = memory.updated_at.astimezone().date()
    return f"[{day} {rows.NAMES[memory.type]} {one_line(memory.id, 40)}{sure}]"
