"""The search method."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import apsw

from smithd.daemon.search.query import Query, parse
from smithd.daemon.search.ranking import Found, Ranking, newest
from smithd.daemon.search.snippets import snippet
from smithd.daemon.search.spelling import Speller
from smithd.daemon.search.tiers import TEXT, Typos, exact_tiers, fuzzy_tiers
from smithd.daemon.store import state
from smithd.daemon.store.handlers import serves
from smithd.daemon.store.scope import Scope, quoted
from smithd.daemon.store.store import Store
from smithd.daemon.store.values import (
    Column,
    checked_limit,
    from_cursor,
    from_micros,
    now_micros,
    to_cursor,
    to_json,
)
from smithd.daemon.store.vocabulary import Vocabulary
from smithd.errors import LimitError
from smithd.model import Count, Hit
from smithd.protocol.search import Hits, Search

MAX_QUERY_CHARACTERS = 10_000

# A hit's fields, and the columns that they come from.
_FIELDS = {
    name: f"e.{name}" for name in ("type", "id", "created_at", "role", "kind", "name", "action", "success")
}
_FIELDS |= {name: f"s.{name}" for name in ("source", "title", "parent", "host")} | {
    "session": "s.id",
    "project": "coalesce(s.project, nullif(e.labels ->> 'project', ''))",
}
_HITS = f"""
    SELECT {TEXT}, {", ".join(_FIELDS.values())}
    FROM json_each(?) CROSS JOIN entries e ON e.key = value LEFT JOIN sessions s ON s.key = e.session"""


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
    query = (
        Query(literal=request.query) if request.mode == "exact" else parse(request.query, scope.take_filter)
    )
    scope.excluded += [quoted(term.words) for term in query.excluded]
    wanted = offset + limit + 1
    if not query.literal and request.type is None and request.kind is None:
        scope.where.add("e.type = 'trace'")
    if not query.literal and not request.per_session:
        found = [Found(key, 0.0, None) for _, key in newest(scope, wanted)]
    else:
        if request.mode == "exact":
            tiers = exact_tiers(
                request.query, lambda: None if vocabulary.stale else Speller(vocabulary.lists())
            )
        else:
            tiers = fuzzy_tiers(query, scope, lambda: Speller(vocabulary.lists()))
        found = list(islice(Ranking(scope, now, request.per_session).found(tiers), wanted))
    result = _page(db, found[offset : offset + limit])
    result.narrowed = scope.narrowed
    if limit and len(found) == wanted:
        result.cursor = to_cursor((change, now, offset + limit))
    return result


def _page(db: apsw.Connection, found: list[Found]) -> Hits:
    result, words = Hits([]), dict[str, None]()
    for hit, _, corrections in hits_with_texts(db, found):
        words.update((hit.snippet[start:end].lower(), None) for start, end in hit.highlights)
        for typed, others in corrections.items():
            known = result.corrections.setdefault(typed, [])
            known += [other for other in others if other not in known]
        result.hits.append(hit)
    result.words = list(words)[:100]
    return result


def hits_with_texts(db: apsw.Connection, found: list[Found]) -> Iterator[tuple[Hit, str, Typos]]:
    """Each as a hit, with its whole text and the words that stand in it for mistyped ones."""
    rows = db.execute(_HITS, (to_json([one.key for one in found]),))
    for one, (text, *row) in zip(found, rows, strict=True):
        shown = snippet(text, one.tier)
        fields = dict(zip(_FIELDS, row, strict=True))
        fields["created_at"] = from_micros(fields["created_at"])
        fields["success"] = None if fields["success"] is None else bool(fields["success"])
        fields["match"] = one.tier.match if one.tier else None
        hit = Hit(snippet=shown.text, highlights=shown.highlights, score=round(one.score, 4), **fields)
        yield hit, text, shown.corrections
