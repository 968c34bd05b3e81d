"""A query as a series of ever looser lookups. A later one runs only if the earlier ones left room."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Literal

from smithd.daemon.matching.spelling import MIN_PART, Around, Speller
from smithd.daemon.matching.terms import MAX_FORMS
from smithd.daemon.search.query import Query, Term
from smithd.daemon.store.entries import IN_METADATA
from smithd.daemon.store.scope import Scope, all_of, any_of, quoted
from smithd.daemon.store.values import Where
from smithd.daemon.store.words import IRREGULAR, UNSPACED, split

Match = Literal["phrase", "words", "part", "typo", "spread", "most"]
# For each typed word, the words that it may be a misspelling of.
Typos = dict[str, list[str]]

TEXT = "coalesce(e.masked, e.content)"
_BYTES = f"CAST({TEXT} AS BLOB)"
_WORDS_MATCH = f"words_match(e.key, {_BYTES}, ?)"

# A first lookup tries only this many of the words around a typed one, which mostly fills the page.
_COMMONEST = 16
# Checking the text of this many entries, or walking this many of the index's records, takes about 3 ms.
_FEW, _RARE_COST = 400, 50_000
# Finding a word in the index takes as long as walking this many records.
_SEEK_COST = 200
# Beyond this many words, as in a pasted stack trace, the rest must match as typed.
_MAX_LOOSE_WORDS = 16

# What goes on a word: in the index's words, and near enough in a text's shadow, where Chinese has no spaces.
# A class of all letters would take longer to compile than the search takes.
_IN_WORDS, _IN_SHADOW = "[^ ]", "[0-9a-z]"
_IS_UNSPACED = re.compile(f"[{UNSPACED}]").match
# Words that stay the same whatever stands beside them, which marks and Hangul letters may not.
_IS_STABLE = re.compile("[a-z0-9\u0370-\u052f\u4e00-\u9fff]+").fullmatch


@dataclass
class Tier:
    match: Match
    # For the index. Without one, every entry in scope is checked.
    expression: str | None
    query: Query
    check: Where = field(default_factory=Where)
    typos: Typos = field(default_factory=dict)
    # Text that each of its entries holds, but for case.
    literal: str | None = None
    excluding: bool = True
    # For each typed word, the others that it stands for without being a typo.
    forms: Typos = field(default_factory=dict)
    in_metadata: bool = False

    @cached_property
    def patterns(self) -> list[str]:
        """For each clause, what it matches in folded text."""
        if self.match == "phrase" and self.query.words:
            return [_whole(self.query.words, _IN_SHADOW)]
        if self.match == "words" and not self.forms:
            clauses = [[_whole(term.words, _IN_SHADOW) for term in clause] for clause in self.query.clauses]
        else:
            others = _both(self.forms, self.typos)
            clauses = [[_loose(term, others, _IN_SHADOW) for term in clause] for clause in self.query.clauses]
        return ["|".join(terms) for terms in clauses]


def _both(forms: Typos, typos: Typos) -> Typos:
    return {word: forms.get(word, []) + typos.get(word, []) for word in forms | typos}


def _starting(word: str, letter: str) -> str:
    # The look behind comes last, so that the search can skip to the word.
    return word if _IS_UNSPACED(word) else f"{word}(?<!{letter}{word})"


def _whole(words: list[str], letter: str) -> str:
    ending = "" if _IS_UNSPACED(words[-1]) else f"(?!{letter})"
    return " *".join([_starting(words[0], letter), *words[1:]]) + ending


def _loose(term: Term, typos: Typos, letter: str) -> str:
    if term.quoted:
        return _whole(term.words, letter)
    options = [
        [_whole([other], letter) for other in typos.get(word, ())]
        + [_starting(word, letter) if len(word) < MIN_PART else word]
        for word in term.words
    ]
    return " *".join(f"(?:{'|'.join(each)})" for each in options)


def holding(literal: str) -> Where:
    """The check that an entry holds a text, but for case."""
    check, wanted = Where(), literal.casefold()
    pattern = "%" + re.sub(r"([\\%_])", r"\\\1", wanted) + "%"
    # LIKE is quick, but knows only ASCII's cases and stops at a NUL, as length() does.
    plain = f"{TEXT} LIKE ? ESCAPE '\\'" if wanted.isascii() and "\0" not in wanted else "? IS NULL"
    check.add(f"iif(length({TEXT}) = octet_length({TEXT}), {plain}, holds({_BYTES}, ?))", pattern, wanted)
    return check


def with_phrase(words: list[str]) -> Where:
    """The check for what the index takes as this phrase."""
    check, pattern = Where(), f"{words[0]}(?<![^ ]{words[0]}) +{' +'.join(words[1:])}(?![^ ])"
    check.add(_WORDS_MATCH, pattern.encode())
    return check


def exact_tiers(text: str, speller: Callable[[], Speller | None]) -> Iterator[Tier]:
    """A scan for a substring, over those entries that the index cannot rule out."""
    words = split(text)
    # The first and last word may go on in the entry. Those between them are whole.
    wanted = [quoted([word]) for word in words[1:-1] if _IS_STABLE(word)][:_MAX_LOOSE_WORDS]
    edges = [word for word in dict.fromkeys(words[:1] + words[-1:]) if _IS_STABLE(word)]
    if edges and (known := speller()):
        for word in edges:
            if (len(word) >= MIN_PART or _IS_UNSPACED(word)) and (around := known.around(word)).complete:
                wanted.append(_any_word(around.words))
    expression = any_of([all_of(wanted), quoted([IRREGULAR])]) if wanted else None
    yield Tier("phrase", expression, Query(), holding(text), literal=text)


def literal_tiers(query: Query) -> Iterator[Tier]:
    """The text as it was typed, and its words in that order."""
    words = query.words
    if not words:
        yield Tier(
            "phrase", None, query, holding(query.literal) if query.literal else Where(), literal=query.literal
        )
        return
    if query.pasted:
        yield Tier(
            "phrase",
            quoted(split(query.pasted)),
            query,
            holding(query.pasted),
            literal=query.pasted,
            excluding=False,
        )
    if not query.literal.replace(" ", "").isalnum():
        # The index knows no punctuation: `C++` is `c` to it.
        yield Tier("phrase", quoted(words), query, holding(query.literal), literal=query.literal)
    if len(query.clauses) == len(query.terms):
        yield Tier("phrase", quoted(words), query)


def loose_tiers(
    query: Query, scope: Scope, speller: Callable[[], Speller], ranges: list[tuple[int, int]]
) -> Iterator[Tier]:
    """The words in any order, their other forms and parts, and typos. `ranges` are the keys to look in."""
    if len(query.terms) > 1:
        exact = [any_of([quoted(term.words) for term in clause]) for clause in query.clauses]
        yield Tier("words", all_of(exact), query)
    yield from _in_metadata(query)
    loose = list(dict.fromkeys(word for term in query.terms if not term.quoted for word in term.words))
    if not loose:
        return
    lookup = _LooseLookup(query, scope, speller(), loose[:_MAX_LOOSE_WORDS], ranges)
    yield from lookup.tiers("part", {})
    found = {word: lookup.speller.typos(word) for word in lookup.around}
    for most in sorted({count for each in found.values() for count in each.values()}):
        yield from lookup.tiers(
            "typo", {word: [o for o in each if each[o] <= most] for word, each in found.items()}
        )


def _in_metadata(query: Query) -> Iterator[Tier]:
    """Some of the words are in a trace's metadata, and the others in its text."""
    noted = [
        [all_of([quoted([IN_METADATA + x]) for x in term.words]) for term in its] for its in query.clauses
    ]
    either = [
        any_of([*(quoted(x.words) for x in its), *its_noted])
        for its, its_noted in zip(query.clauses, noted, strict=True)
    ]
    if 0 < len(query.words) <= _MAX_LOOSE_WORDS and noted:
        some = any_of([term for clause in noted for term in clause])
        yield Tier("words", all_of([some, *either]) if noted[1:] else some, query, in_metadata=True)


def _is_rare(around: Around) -> bool:
    return around.complete and around.cost + len(around.words) * _SEEK_COST <= _RARE_COST


def _any_word(words: list[str]) -> str:
    return any_of([quoted([word]) for word in words])


class _LooseLookup:
    """Lookups in which a typed word stands for every word around it, and for its `typos`."""

    def __init__(
        self, query: Query, scope: Scope, speller: Speller, words: list[str], ranges: list[tuple[int, int]]
    ) -> None:
        self.query = query
        self.scope = scope
        self.speller = speller
        self.around = {word: speller.around(word) for word in words}
        self.ranges = ranges
        # Those that start with the word are around it already.
        others = {word: speller.forms(word) if word.isascii() and word.isalpha() else [] for word in words}
        self.forms = {word: [x for x in its if word not in x][:MAX_FORMS] for word, its in others.items()}

    def tiers(self, match: Match, typos: Typos) -> Iterator[Tier]:
        is_alone = all(len(around.words) == 1 for around in self.around.values())
        if match == "part" and is_alone and not any(self.forms.values()):
            return
        # If the rare words leave few entries, it is quicker to look for the common ones in their text.
        rare = {word: around.words if _is_rare(around) else [] for word, around in self.around.items()}
        telling = self.scope.one_session or any(rare.values())
        if telling and not all(rare.values()) and not self._has_more(self._expression(rare, typos), _FEW):
            yield self._tier(match, rare, typos)
            return
        chosen = {word: around.words[:_COMMONEST] for word, around in self.around.items()}
        yield self._tier(match, chosen, typos)
        # The rest of the words around: from the index while many entries are left, and then in their text.
        broad = [word for word, around in self.around.items() if len(around.words) > _COMMONEST]
        if not broad:
            return
        everything: dict[str, list[str]] = chosen | {word: [] for word in broad}
        for word in sorted(broad, key=lambda word: len(self.around[word].words)):
            around = self.around[word]
            if around.complete and self._has_more(self._expression(everything, typos), len(around.words)):
                everything[word] = around.words
        yield self._tier(match, everything, typos)

    def _has_more(self, expression: str | None, count: int) -> bool:
        if expression:
            return len(self.scope.matching(expression, count + 1, self.ranges)) > count
        rows = self.scope.rows("1", None, Where(), self.ranges)
        return next(islice(rows, count, None), None) is not None

    def _tier(self, match: Match, chosen: dict[str, list[str]], typos: Typos) -> Tier:
        check, others = Where(), _both(self.forms, typos)
        for clause in self.query.clauses:
            # The index has not seen that words stand together, nor words for which none were chosen.
            if any(
                not term.quoted and (term.words[1:] or chosen.get(term.words[0]) == []) for term in clause
            ):
                pattern = "|".join(_loose(term, others, _IN_WORDS) for term in clause)
                check.add(_WORDS_MATCH, pattern.encode())
        return Tier(match, self._expression(chosen, typos), self.query, check, typos, forms=self.forms)

    def _expression(self, chosen: dict[str, list[str]], typos: Typos) -> str | None:
        others = _both(self.forms, typos)

        def of_term(term: Term) -> str | None:
            if term.quoted:
                return quoted(term.words)
            options = [(chosen.get(word, [word]), others.get(word, [])) for word in dict.fromkeys(term.words)]
            wanted = [_any_word(around + near) for around, near in options if around]
            return all_of(wanted) if wanted else None

        clauses = [[of_term(term) for term in clause] for clause in self.query.clauses]
        wanted = [any_of([term for term in clause if term]) for clause in clauses if all(clause)]
        return all_of(wanted) if wanted else None
