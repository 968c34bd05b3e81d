"""The stretch of an entry that shows why it matched."""

import re
from bisect import bisect_left
from itertools import islice
from typing import NamedTuple

from smithd.daemon.matching.memo import Text, remembered
from smithd.daemon.search.tiers import Tier
from smithd.daemon.store.words import shadow, split
from smithd.text import one_line, printable

WIDTH = 200
# How much of it comes before the match.
LEAD = 40

_CHUNK = 16_000
_MAX_MATCHES = 20

Span = tuple[int, int]


class Snippet(NamedTuple):
    text: str
    highlights: list[Span]
    # For each mistyped word, the words that stand for it in the entry.
    corrections: dict[str, list[str]]
    # The whole line of the match, as far as it is near.
    line: str = ""


def snippet(content: str, tier: Tier | None) -> Snippet:
    if tier is None:
        return Snippet(one_line(content, WIDTH), [], {})
    start, lines, found = _best_chunk(content, tier)
    text, anchor = lines.replace("\n", " "), _anchor(found)
    first, last = max(anchor[0] - LEAD, 0), max(anchor[1], anchor[0] - LEAD + WIDTH, WIDTH)
    if first:
        first = text.find(" ", first - 1, anchor[0]) + 1 or first
    if last < len(text) and (space := text.rfind(" ", max(anchor[1], last - LEAD), last + 1)) > 0:
        last = space
    spans = _merged(sorted(span for spans in found for span in spans if first <= span[0] < last))
    shown, highlights = _cut(text, first, last, spans, "…" if first or start else "")
    if last < len(text) or start + _CHUNK + WIDTH < len(content):
        shown += "…"
    before, after = lines[max(anchor[0] - WIDTH, 0) : anchor[0]], lines[anchor[0] : anchor[1] + WIDTH]
    line = before.rpartition("\n")[2] + after.partition("\n")[0]
    return Snippet(shown, highlights, _corrections(text, tier), line)


def _best_chunk(content: str, tier: Tier) -> tuple[int, str, list[list[Span]]]:
    """A long text is looked through in pieces, until one has every clause."""
    best: tuple[int, str, list[list[Span]]] | None = None
    for start in range(0, len(content) or 1, _CHUNK):
        text, flat = remembered(content[start : start + _CHUNK + WIDTH]).result(_as_shown, None)
        found = _matches(flat, tier)
        if best is None or sum(map(bool, found)) > sum(map(bool, best[2])):
            best = start, text, found
        if all(found):
            break
    assert best is not None
    return best


def _as_shown(known: Text, _: None) -> tuple[str, Text]:
    """With its lines, and on one line."""
    text = printable(known.text).replace("\t", " ")
    return text, Text(text.replace("\n", " "))


def _matches(known: Text, tier: Tier) -> list[list[Span]]:
    """For each clause, where it matches."""
    if tier.literal and (literal := printable(tier.literal).replace("\n", " ").replace("\t", " ").strip()):
        spans = [
            match.span() for match in islice(re.finditer(re.escape(literal), known.text, re.I), _MAX_MATCHES)
        ]
        if spans or not tier.patterns:
            return [spans]
    return [known.result(_spans, pattern) for pattern in tier.patterns]


def _spans(known: Text, pattern: str) -> list[Span]:
    folded, place = known.shadow
    matches = islice(re.finditer(pattern, folded), _MAX_MATCHES)
    return [(place(match.start()), place(match.end() - 1) + 1) for match in matches]


def _anchor(found: list[list[Span]]) -> Span:
    """The match that has the most clauses in sight after it."""
    if len(found) == 1 and found[0]:
        return found[0][0]
    matches = sorted((span, clause) for clause, spans in enumerate(found) for span in spans)
    starts, clauses = [span[0] for span, _ in matches], [clause for _, clause in matches]
    best, most = (0, 0), 0
    for index, (span, _) in enumerate(matches):
        in_sight = len(set(clauses[index : bisect_left(starts, span[0] + WIDTH - LEAD)]))
        if in_sight > most:
            best, most = span, in_sight
        if most == len(found):
            break
    return best


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in spans:
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _cut(text: str, first: int, last: int, spans: list[Span], shown: str) -> tuple[str, list[Span]]:
    """A stretch of the text after `shown`, with single spaces, and the spans as they then lie."""
    highlights, place = [], first
    for start, end in spans:
        shown = (shown + _single_spaced(text[place:start])).lstrip()
        match = _single_spaced(text[start:end])
        highlights.append((len(shown), len(shown) + len(match)))
        shown, place = shown + match, end
    return (shown + _single_spaced(text[place:last]).rstrip()).lstrip(), highlights


def _single_spaced(text: str) -> str:
    return re.sub("  +", " ", text) if "  " in text else text


def _corrections(text: str, tier: Tier) -> dict[str, list[str]]:
    if not tier.typos:
        return {}
    folded = shadow(text)[0]
    words = set(split(text))
    found = {word: [other for other in others if other in words] for word, others in tier.typos.items()}
    return {word: others for word, others in found.items() if others and word not in folded}
