"""The search method."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import apsw

from smithd.daemon.matching.spelling import Speller
from smithd.daemon.search.query import Query, parse
from smithd.daemon.search.ranking import Found, Ranking, newest
from smithd.daemon.search.repeats import Repeats
from smithd.daemon.search.snippets import Snippet, snippet
from smithd.daemon.search.suggestion import suggestion
from smithd.daemon.search.tiers import TEXT, exact_tiers
from smithd.daemon.store import state
from smithd.daemon.store.entries import metadata_text
from smithd.daemon.store.handlers import serves
from smithd.daemon.store.scope import Scope, quoted
from smithd.daemon.store.store import Store
from smithd.daemon.store.values import (
    Column,
    checked_limit,
    from_cursor,
    from_json,
    from_micros,
    now_micros,
    to_cursor,
)
from smithd.daemon.store.vocabulary import Vocabulary
from smithd.errors import LimitError
from smithd.model import Count, Hit
from smithd.protocol.search import Hits, Search
from smithd.text import one_line

MAX_QUERY_CHARACTERS = 10_000
# After so many more repeats than its limit, a page ends early and has a cursor.
_MAX_FOLDED = 100
_BEFORE_METADATA = 2000

# A hit's fields, and the columns that they come from.
_FIELDS = {
    name: f"e.{name}" for name in ("type", "id", "created_at", "role", "kind", "name", "action", "success")
}
_FIELDS |= {name: f"s.{name}" for name in ("source", "parent", "host")} | {
    "title": "coalesce(s.title, s.opening)",
    "session": "s.id",
    "project": "coalesce(s.project, nullif(e.labels ->> 'project', ''))",
}
_HIT = f"""
    SELECT {TEXT}, {", ".join(_FIELDS.values())}
    FROM entries e LEFT JOIN sessions s ON s.key = e.session WHERE e.key = ?"""


@serves(Search, "read")
async def search(store: Store, request: Search) -> Hits:
    if len(request.query) > MAX_QUERY_CHARACTERS:
        raise LimitError(f"`query` may have at most {MAX_QUERY_CHARACTERS} characters")
    return await store.read(partial(_search, request, store.vocabulary))


def _search(request: Search, vocabulary: Vocabulary, db: apsw.Connection) -> Hits:
    limit = checked_limit(request.limit)
    # Later pages see the store and the time as the first one did.
    change, now, offset = state.get(db, "change"), now_micros(), 0
    if request.cursor:
        change, now, offset = from_cursor(request.cursor, tuple[Column, Column, Count])
    scope = Scope(db, request, request.shared)
    scope.leave_out(request.exclude_session)
    if request.cursor:
        scope.where.add("e.change <= ?", change)
        scope.needs_sql = True
    query = (
        Query(literal=request.query) if request.mode == "exact" else parse(request.query, scope.take_filter)
    )
    scope.excluded += [quoted(term.words) for term in query.excluded]
    if not query.literal and request.type is None and request.kind is None:
        scope.where.add("e.type = 'trace'")
    ranking = Ranking(scope, now, request.per_session)
    found: Iterable[Found]
    if not query.literal and not request.per_session:
        found = [Found(key, 0.0, None) for _, key in newest(scope, offset + limit + 1)]
    elif request.mode == "exact":
        tiers = exact_tiers(request.query, lambda: None if vocabulary.stale else Speller(vocabulary.lists()))
        found = ranking.exact(tiers)
    else:
        found = ranking.fuzzy(query, vocabulary.lists)
    # In one session, or with one hit a session, each hit stands for a place.
    folds = bool(query.literal) and request.mode != "exact" and not (scope.one_session or request.per_session)
    result, end = _page(
        db, iter(found), offset, limit, Repeats(query) if folds else None, request.with_content
    )
    result.narrowed = scope.narrowed
    if limit and end is not None:
        result.cursor = to_cursor((change, now, end))
    elif limit and not result.hits and not request.cursor:
        result.suggestion = suggestion(query, scope, request.mode)
    return result


def _page(
    db: apsw.Connection,
    found: Iterator[Found],
    offset: int,
    limit: int,
    repeats: Repeats | None,
    with_content: bool,
) -> tuple[Hits, int | None]:
    """The page, and where in `found` the next one starts."""
    result, words, ceiling, end = Hits([]), dict[str, None](), math.inf, None
    for place, one in enumerate(found):
        ceiling = min(ceiling, one.score)  # What was held back must not score above what came before it.
        if len(result.hits) == limit or place - offset - len(result.hits) > _MAX_FOLDED + limit:
            end = place
            break
        if place < offset and not repeats:
            continue
        text, fields = _read(db, one)
        if repeats and repeats.is_a_copy(fields, text, one.tier):
            continue
        hit, shown = _hit(one, ceiling, text, fields)
        if (repeats and repeats.is_one(hit, text, shown.line)) or place < offset:
            continue
        words.update((hit.snippet[start:stop].lower(), None) for start, stop in hit.highlights)
        for typed, others in shown.corrections.items():
            known = result.corrections.setdefault(typed, [])
            known += [other for other in others if other not in known]
        result.dropped += [word for word in hit.dropped if word not in result.dropped]
        if with_content:
            query = f"SELECT {TEXT}, iif(masked IS NULL, metadata, NULL) FROM entries e WHERE key = ?"
            hit.content, metadata = db.execute(query, (one.key,)).get
            hit.metadata = from_json(metadata, {})
        result.hits.append(hit)
    result.words = list(words)[:100]
    return result, end


def hit_with_text(db: apsw.Connection, found: Found) -> tuple[Hit, str]:
    text, fields = _read(db, found)
    return _hit(found, found.score, text, fields)[0], text


def _read(db: apsw.Connection, found: Found) -> tuple[str, dict[str, Any]]:
    text, *row = db.execute(_HIT, (found.key,)).get
    if found.tier and found.tier.in_metadata:
        noted = metadata_text(db.execute("SELECT metadata FROM entries WHERE key = ?", (found.key,)).get)
        text = f"{one_line(text, _BEFORE_METADATA)} ({noted})"
    return text, dict(zip(_FIELDS, row, strict=True))


def _hit(found: Found, score: float, text: str, fields: dict[str, Any]) -> tuple[Hit, Snippet]:
    shown = snippet(text, found.tier)
    fields["created_at"] = from_micros(fields["created_at"])
    fields["success"] = None if fields["success"] is None else bool(fields["success"])
    fields["match"], fields["dropped"] = found.match or (found.tier and found.tier.match), list(found.dropped)
    return Hit(snippet=shown.text, highlights=shown.highlights, score=round(score, 4), **fields), shown
