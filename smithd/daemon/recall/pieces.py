"""Recalled entries as hits, and as a text for a prompt that keeps to a budget."""

from collections.abc import Iterable
from itertools import islice

import apsw
from msgspec.structs import asdict

from smithd import quoting
from smithd.daemon.matching.passages import PASSAGE, Finder, starts_of
from smithd.daemon.recall.candidates import Candidate
from smithd.daemon.recall.question import Question
from smithd.daemon.search.methods import hit_with_text
from smithd.daemon.search.query import Query, Term
from smithd.daemon.search.ranking import Found
from smithd.daemon.search.tiers import TEXT, Tier
from smithd.daemon.store import traces
from smithd.daemon.store.words import fold
from smithd.ids import short_id, short_trace_id
from smithd.model import Hit
from smithd.protocol.recall import Piece, Recalled
from smithd.text import one_line, printable
from smithd.turns.diffs import quoted_edit
from smithd.turns.requests import is_go_ahead, request_line

# Texts that share this much of their words say the same.
_ALIKE = 0.8
# One of these is enough to make them say the opposite. Of "don't", the index keeps "t".
_NEGATIONS = {b"no", b"not", b"never", b"cannot", b"t"}
_COMPARED_CHARACTERS = 2000
# The passage that is nearest in meaning is shown if it has this share of the best stretch's words.
_WORDS_IN_THE_NEAREST = 0.6


def distinct(ranked: Iterable[Candidate], limit: int) -> list[Candidate]:
    """Of texts that say nearly the same, the newest replaces the best."""
    kept: list[Candidate] = []
    said: list[set[bytes]] = []
    for candidate in islice(ranked, 200 + 2 * limit):
        words = set(fold(candidate.text[:_COMPARED_CHARACTERS]).split())
        places = range(max(len(said) - 50, 0), len(said))
        twin = next((place for place in places if _alike(words, said[place])), None)
        if twin is None:
            if len(kept) == limit:
                break
            kept.append(candidate)
            said.append(words)
        elif candidate.created_at > kept[twin].created_at and candidate.score > 0.9 * kept[twin].score:
            candidate.score, kept[twin] = kept[twin].score, candidate
    return kept


def _alike(one: set[bytes], other: set[bytes]) -> bool:
    return len(one & other) >= _ALIKE * len(one | other) and _NEGATIONS.isdisjoint(one ^ other)


def present(db: apsw.Connection, found: list[Candidate], question: Question, budget: int) -> Recalled:
    clauses = [[Term(form.split()) for form in term.forms] for term in question.terms]
    tier, finder = Tier("words", None, Query(clauses=clauses)) if clauses else None, Finder(question.terms)
    rows = [hit_with_text(db, Found(one.key, one.score, tier)) for one in found]
    stored = [_edit(db, one) or text for one, (_, text) in zip(found, rows, strict=True)]
    texts = [printable(text).strip() for text in stored]
    requests = [_request(db, one, found) for one in found]
    heads = [_heading(row[0], asked, one) for row, asked, one in zip(rows, requests, found, strict=True)]
    nearest = {text: one.passage for one, text in zip(found, texts, strict=True)}

    def excerpt(text: str, room: int) -> str:
        return _excerpt(finder, text, room, nearest[text])

    shown = quoting.fitted(heads, texts, budget, excerpt)
    # A hit that has no room in the text still gets a little.
    contents = shown + [excerpt(text, 200) for text in texts[len(shown) :]]
    pieces = []
    for (hit, _), whole, text, content, request in zip(rows, stored, texts, contents, requests, strict=True):
        omitted = 0 if content is text else max(len(whole) - len(content), 1)
        hit.match, hit.content = None, content if omitted else whole
        pieces.append(Piece(**asdict(hit), omitted=omitted, request=request))
    return Recalled(pieces, quoting.record(heads, shown))


def _edit(db: apsw.Connection, candidate: Candidate) -> str | None:
    if (candidate.kind, candidate.action) != ("tool_call", "edit") or candidate.has_secrets:
        return None
    call = traces.with_key(db, candidate.key)
    return quoted_edit(call.action, call.content, call.parts, call.paths)


def _request(db: apsw.Connection, candidate: Candidate, found: list[Candidate]) -> str | None:
    """What was asked in its turn, or before that if it was only a go-ahead."""
    turn = candidate.turn
    if turn is None or any(one.key == turn.request for one in found):
        return None
    for key in filter(None, (turn.request, turn.before and turn.before.request)):
        prompt = db.execute(f"SELECT substr({TEXT}, 1, 4000) FROM entries e WHERE key = ?", (key,)).get
        if not is_go_ahead(prompt):
            return request_line(prompt)
    return None


def _heading(hit: Hit, request: str | None, candidate: Candidate) -> str:
    if hit.type == "memory":
        who = f"{hit.name} {hit.id}"
    elif hit.type != "trace":
        who = f"session {hit.kind}" if hit.type == "summary" else hit.type
    elif hit.kind == "message":
        who = f"{hit.name} ({hit.role})" if hit.name else f"{hit.role}"
    else:
        who = f"{hit.name or hit.role} {hit.kind}".replace("_", " ")
    facts = [
        f"{hit.created_at.astimezone():%Y-%m-%d %H:%M} {who}{' (failed)' if hit.success is False else ''}",
        candidate.is_taken_back and "taken back",
        hit.project and f"in {hit.project.rstrip('/').rpartition('/')[2]}",
        hit.session and f"session {short_id(hit.session)}",
        hit.type == "trace" and f"trace {short_trace_id(hit.id)}",
    ]
    heading = f"[{', '.join(one_line(fact, 100) for fact in facts if isinstance(fact, str) and fact)}]"
    return f"{heading}\n{quoting.quote(f'(Asked: {request})')}" if request else heading


def _excerpt(finder: Finder, text: str, room: int, passage: int | None) -> str:
    """The text, or else its stretch with the most telling matches, that fits the room when it is quoted."""
    if len(quoting.quote(text)) <= room:
        return text
    first, last = _focus(finder, text, min(room * 2 // 3, PASSAGE), passage)
    width = room
    while True:
        start = max(min(first - max(width - (last - first), 0) // 3, len(text) - width), 0)
        end = start + width
        # Whole words, where that costs little.
        if start:
            start = text.find(" ", start, min(first, start + 20)) + 1 or start
        if end < len(text) and (space := text.rfind(" ", max(last, end - 20), end)) > 0:
            end = space
        cut = f"{'…' if start else ''}{text[start:end].strip()}{'…' if end < len(text) else ''}"
        if (size := len(quoting.quote(cut))) <= room:
            return cut
        width = min(width - 1, width * room // size)


def _focus(finder: Finder, text: str, width: int, passage: int | None) -> tuple[int, int]:
    matches = finder.matches(text)
    weight, first, last = finder.densest(matches, width)
    starts = [*starts_of(text), len(text)] if passage is not None else []
    if passage is not None and passage + 1 < len(starts):
        start, end = starts[passage : passage + 2]
        inside = finder.densest([match for match in matches if start <= match[0] < end], width)
        if inside[0] >= _WORDS_IN_THE_NEAREST * weight:
            return inside[1:] if inside[0] and width < end - start else (start, min(end, start + width))
    return first, last
