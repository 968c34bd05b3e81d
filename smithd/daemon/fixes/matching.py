"""The stored outputs that hold an error."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import apsw

from smithd.daemon.fixes import errors
from smithd.daemon.fixes.errors import Line
from smithd.daemon.matching.english import STOP_WORDS
from smithd.daemon.matching.lookup import Lookup
from smithd.daemon.matching.terms import Term, count_of
from smithd.daemon.search.tiers import TEXT
from smithd.daemon.store import keys
from smithd.daemon.store.entries import IN_A_FAILURE
from smithd.daemon.store.scope import all_of, narrowed
from smithd.daemon.store.values import Where
from smithd.daemon.store.vocabulary import WordList
from smithd.daemon.store.words import split
from smithd.protocol.advice import FindFixes
from smithd.turns.output import OUTPUT_ENDS, output_ends

# How alike two errors are: of one kind, and identical.
ALIKE, SAME = 0.7, 0.8
# How many words of an error are looked up, and how many matches of each at most.
_TERMS, _RARE = 8, 400
# How many outputs are compared with the error.
_COMPARED = 90
_COLUMNS = f"""(SELECT id FROM sessions WHERE key = e.session), e.id, e.created_at,
    iif(length({TEXT}) > {2 * OUTPUT_ENDS},
        substr({TEXT}, 1, {OUTPUT_ENDS}) || char(10) || substr({TEXT}, -{OUTPUT_ENDS}), {TEXT})"""


class Match(NamedTuple):
    """`verbatim` is the share of the asked text's lines that the output has as they are."""

    similarity: float
    verbatim: float
    created_at: int
    session: str
    trace: str
    asked: Line
    line: Line

    @property
    def likeness(self) -> tuple[float, float]:
        return round(self.similarity, 1), round(self.verbatim, 1)


def matches(db: apsw.Connection, request: FindFixes, error: str, lists: tuple[WordList, ...]) -> list[Match]:
    """The likeliest first. Of a session's with one error, the first leads: all that followed it counts."""
    asked, lines = (
        errors.telling_lines(error),
        [line.strip() for line in error.splitlines() if line.strip()][:50],
    )
    found = []
    for session, id, created_at, text in _candidates(db, request, asked, lists) if asked else ():
        score, one, line = errors.closest(asked, output := output_ends(text))
        if score >= (SAME if request.confident_only else ALIKE):
            verbatim = sum(each in output for each in lines) / len(lines)
            found.append(Match(score, verbatim, created_at, session, id, one, line))
    groups: dict[object, list[Match]] = {}
    for match in sorted(found, key=lambda each: (each.likeness, each.created_at), reverse=True):
        groups.setdefault((match.session, match.line.essence, match.likeness), []).append(match)
    return [group[-1] for group in groups.values()] + [x for group in groups.values() for x in group[-2::-1]]


def _candidates(
    db: apsw.Connection, request: FindFixes, asked: list[Line], lists: tuple[WordList, ...]
) -> Iterator[tuple[str, str, int, str]]:
    def terms_of(texts: list[str]) -> list[Term]:
        words = dict.fromkeys(word for text in texts for word in split(text))
        terms = [Term([word], count_of(word, lists)) for word in sorted(words)]
        terms.sort(key=lambda term: (term.forms[0] in STOP_WORDS, term.count))
        return [term for term in terms if term.count][:_TERMS]

    scope = narrowed(db, request)
    terms = terms_of([word for line in asked for word in line.words | line.names])
    # Failures are a small part of all, and their words are listed apart.
    marked = [Term([IN_A_FAILURE + term.forms[0]], term.count // 20 + 1) for term in terms]
    compared = _COMPARED // 3 if request.confident_only else _COMPARED
    yield from scope.among(_COLUMNS, Lookup(scope, marked, rare=_RARE).best_first()[:compared])
    # A pipe hides an exit code, and some writers give none.
    if plain := terms_of(list(asked[0].words))[:4]:
        unflagged = Where()
        unflagged.add("e.kind = 'tool_result' AND e.success IS NOT 0 AND coalesce(e.action, 'run') = 'run'")
        work = keys.key_ranges(db, scope.since or 0, scope.until)[keys.WORK]
        yield from islice(scope.rows(_COLUMNS, all_of([t.expression for t in plain]), unflagged, [work]), 30)
