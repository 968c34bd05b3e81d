"""Recalled entries as hits, and as a text for a prompt that keeps to a budget."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import islice

import apsw
from msgspec.structs import asdict

from smithd import quoting
from smithd.daemon.recall.candidates import Candidate
from smithd.daemon.recall.question import Question
from smithd.daemon.search.methods import hits_with_texts
from smithd.daemon.search.query import Query, Term
from smithd.daemon.search.ranking import Found
from smithd.daemon.search.tiers import Tier
from smithd.daemon.store.words import fold, shadow
from smithd.model import Hit
from smithd.protocol.recall import Piece, Recalled
from smithd.text import one_line, printable

# Texts that share this much of their words say the same.
_ALIKE = 0.8
# One of these is enough to make them say the opposite. Of "don't", the index keeps "t".
_NEGATIONS = {b"no", b"not", b"never", b"cannot", b"t"}
_MAX_MATCHES = 200

# What each term matches in folded text, and its weight.
Weighed = list[tuple[re.Pattern[str], float]]


def distinct(ranked: Iterable[Candidate], limit: int) -> list[Candidate]:
    """Of texts that say nearly the same, the newest stands in the place of the best."""
    kept: list[Candidate] = []
    said: list[set[bytes]] = []
    for candidate in islice(ranked, 200 + 2 * limit):
        words = set(fold(candidate.text).split())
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
    tier = Tier("words", None, Query(clauses=clauses)) if clauses else None
    rows = list(hits_with_texts(db, [Found(one.key, one.score, tier) for one in found]))
    texts = [printable(text).strip() for _, text, _ in rows]
    heads = [_heading(hit) for hit, _, _ in rows]
    weighed = list(zip(tier.patterns, (term.weight for term in question.terms), strict=True)) if tier else []
    shown = quoting.fitted(heads, texts, budget, partial(_excerpt, weighed))
    # A hit that has no room in the text still gets a little.
    contents = shown + [_excerpt(weighed, text, 200) for text in texts[len(shown) :]]
    pieces = []
    for (hit, stored, _), text, content in zip(rows, texts, contents, strict=True):
        omitted = 0 if content is text else max(len(stored) - len(content), 1)
        hit.match = None
        pieces.append(Piece(**asdict(hit), content=content if omitted else stored, omitted=omitted))
    return Recalled(pieces, quoting.record(heads, shown))


def _heading(hit: Hit) -> str:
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
        hit.project and f"in {hit.project.rstrip('/').rpartition('/')[2]}",
        hit.session and f"session {hit.session}",
    ]
    return f"[{', '.join(one_line(fact, 100) for fact in facts if fact)}]"


def _excerpt(weighed: Weighed, text: str, room: int) -> str:
    """The text, or else its stretch with the most telling matches, that fits the room when it is quoted."""
    if len(quoting.quote(text)) <= room:
        return text
    first, last = _densest(text, weighed, room // 2)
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


def _densest(text: str, weighed: Weighed, width: int) -> tuple[int, int]:
    folded, place = shadow(text)
    matches = sorted(
        (match.start(), match.end(), number)
        for number, (pattern, _) in enumerate(weighed)
        for match in islice(pattern.finditer(folded), _MAX_MATCHES)
    )
    best, most, left, inside = (0, 0), 0.0, 0, Counter[int]()
    for right, (_, end, number) in enumerate(matches):
        inside[number] += 1
        while left < right and end - matches[left][0] > width:
            inside[matches[left][2]] -= 1
            left += 1
        if (worth := sum(weighed[each][1] for each, count in inside.items() if count)) > most:
            best, most = (place(matches[left][0]), place(end - 1) + 1), worth
    return best
