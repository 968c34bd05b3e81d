"""The best matches of several words: in any form, close together, spread over a session, or all but one."""

import math
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from smithd.daemon.matching import english, passages
from smithd.daemon.matching.passages import Counts, Finder, Seen
from smithd.daemon.matching.spelling import MIN_PART, Speller
from smithd.daemon.matching.terms import MAX_FORMS, Term, count_of, term_of
from smithd.daemon.search.query import Query
from smithd.daemon.search.tiers import TEXT, Match, Tier
from smithd.daemon.store import keys
from smithd.daemon.store.scope import Scope, all_of, any_of, quoted
from smithd.daemon.store.vocabulary import WordList
from smithd.daemon.store.words import tag

# More words are a pasted line, which is found as it is.
MAX_WORDS = 8
# From this many words on, one may be dropped.
DROP_FROM = 3
# How many of each word's messages are looked up, and how many messages and outputs are read.
_LOOKED_UP, _MESSAGES, _OUTPUTS = 800, 40, 8
_READ_CHARACTERS = 12_000
# Output counts here if it has the words within so many others.
_NEAR = 12
# Comparing the places of a stop word that more entries hold would take longer than all else.
_EVERYWHERE = 50_000
_USUAL_LENGTH, _START = 600, 300
_DAY_MICROS = 86_400 * 10**6

WEIGHTS = {"words": 9.0, "together": 4.5, "held": 2.5, "as typed": 4.0, "at the start": 1.5, "title": 1.2}
WEIGHTS |= {"prompt": 3.0, "long answer": 3.0, "call": -2.0, "recent": 0.5}


class Near(NamedTuple):
    """`lacking` are the numbers of the words that the entry itself does not hold."""

    score: float
    key: int
    session: int | None
    digest: int
    match: Match
    lacking: list[int]


class Nearness:
    def __init__(self, query: Query, scope: Scope, lists: tuple[WordList, ...], now: int) -> None:
        self._scope, self._now = scope, now
        self._typed = list(dict.fromkeys(query.words))
        self._clauses = [term.words for term in query.terms]
        self._joined = [set(pairwise(map(self._typed.index, words))) for words in self._clauses if words[1:]]
        self._typos: dict[str, list[str]] = {}
        self.terms = [self._term(word, word == self._typed[-1], lists) for word in self._typed]
        # Inside a longer word, only the typed part is marked.
        forms = {
            term.forms[0]: [form for form in term.forms[1:] if term.forms[0] not in form[1:]]
            for term in self.terms
        }
        self.tier = Tier("words", None, query, typos=self._typos, forms=forms)
        self._in_session: dict[tuple[int | None, str], bool] = {}

    @staticmethod
    def suits(query: Query) -> bool:
        """Operators and words with punctuation say exactly what is wanted."""
        is_plain = all(len(clause) == 1 and not clause[0].quoted for clause in query.clauses)
        words = query.words
        return is_plain and len(query.clauses) > 1 and len(words) <= MAX_WORDS and "".join(words).isascii()

    def _term(self, word: str, is_last: bool, lists: tuple[WordList, ...]) -> Term:
        term, speller = term_of(word, lists), Speller(lists)
        # The last word may be unfinished, and one that nobody wrote may be a part or a typo.
        if is_last or not term.count:
            others = (speller.completions(word) if term.count else speller.around(word).words[1:])[:MAX_FORMS]
            if not (others or term.count):
                others = self._typos[word] = [*reversed(speller.typos(word))][:3]
            term.forms += [other for other in others if other not in term.forms]
            term.count = sum(count_of(form, lists) for form in term.forms)
        return term

    def best_first(self) -> list[Near]:
        scope, terms = self._scope, self.terms
        said, work, _ = keys.key_ranges(scope.db, scope.since or 0, scope.until)
        known = [term for term in terms if term.count]
        unknown = {term.forms[0] for term in terms if not term.count}
        if sum(not unknown.isdisjoint(words) for words in self._clauses) > (len(self._clauses) >= DROP_FROM):
            return []
        held: dict[int, float] = {}
        for term in known:
            found = scope.matching(term.expression, _LOOKED_UP, [said])
            weight = math.log(2 + 4 * _LOOKED_UP / (len(found) + 5)) / (1 + _is_slight(term))
            term.found, term.weight = True, weight
            before = {key: held[key] + weight for key in held.keys() & found}
            held |= dict.fromkeys(found, weight) | before
        together = scope.matching(all_of([term.expression for term in known]), _MESSAGES, [said])
        best = sorted(held, key=held.__getitem__, reverse=True)
        wanted = [*dict.fromkeys(together + best[:_MESSAGES])][:_MESSAGES]
        return sorted(
            self._scored(wanted + self._outputs(known, work)), key=lambda each: (-each.score, each.key)
        )

    def _outputs(self, known: list[Term], work: tuple[int, int]) -> list[int]:
        found = self._scope.matching(all_of([term.expression for term in known]), _OUTPUTS, [work])
        telling = [term for term in known if term.count <= _EVERYWHERE or not _is_slight(term)]
        if len(found) == _OUTPUTS and telling[1:]:
            # NEAR takes no alternatives, so it is tried with the typed forms, and with the commonest.
            spellings = {" ".join(quoted([term.forms[:2][n]]) for term in telling) for n in (0, -1)}
            near = any_of([f"NEAR({words}, {_NEAR})" for words in sorted(spellings)])
            found = self._scope.matching(near, _OUTPUTS, [work]) + found
        if not found and len(known) == len(self.terms) >= DROP_FROM:
            all_but_one = [all_of([x.expression for x in known if x is not term]) for term in known]
            found = self._scope.matching(any_of(all_but_one), _OUTPUTS, [work])
        return list(dict.fromkeys(found))[:_OUTPUTS]

    def _scored(self, wanted: list[int]) -> Iterator[Near]:
        finder, whole = Finder(self.terms), sum(term.weight for term in self.terms)
        columns = f"""e.key, e.session, e.digest, e.created_at, e.role, e.kind,
            (SELECT title FROM sessions WHERE key = e.session), substr({TEXT}, 1, {_READ_CHARACTERS})"""
        expressions = [term.expression for term in self.terms]
        findable = sum(term.found for term in self.terms)
        titles: dict[str | None, float] = {None: 0}
        for key, session, digest, created_at, role, kind, title, text in self._scope.among(columns, wanted):
            seen = self._whole_names(finder.by_term(text))
            counts: Counts = {term: len(its.matches) for term, its in seen.items()}
            if session is not None and key < keys.SAID_END:
                self._in_session |= {(session, expressions[term]): True for term in counts}
            if 2 * len(counts) < findable:
                continue
            if title not in titles:
                titles[title] = finder.held({*finder.by_term(title)})
            typed = {term for term, its in seen.items() if self._typed[term] in its.spellings}
            opening = {term for term, its in seen.items() if its.matches[0][0] < _START}
            held = finder.held(counts) / whole
            signs = {
                "words": finder.bm25(counts, len(text) / _USUAL_LENGTH) / whole,
                "together": finder.densest(_in_order(seen))[0] / whole if len(seen) > 1 else held,
                "held": held,
                "at the start": finder.held(opening) / whole,
                "title": titles[title] / whole,
                "as typed": len(typed) / len(self.terms),
                "recent": 1 / (1 + max(self._now - created_at, 0) / _DAY_MICROS / 30),
                "prompt": role == "user",
                "long answer": min(len(text) / _USUAL_LENGTH, 1)
                * (role == "assistant" and kind == "message"),
                "call": key >= keys.SAID_END and kind != "tool_result",
            }
            is_typo = any(self._typed[term] in self._typos for term in counts)
            match: Match = "typo" if is_typo else "words" if len(typed) == len(counts) else "part"
            score = sum([WEIGHTS[name] * value for name, value in signs.items()])
            yield Near(
                score, key, session, digest, match, [n for n in range(len(self.terms)) if n not in counts]
            )

    def _whole_names(self, seen: dict[int, Seen]) -> dict[int, Seen]:
        """Without the words of a name such as index.lock, unless they stand side by side somewhere."""
        if not self._joined:
            return seen
        beside = {(a, b) for (_, end, a), (start, _, b) in pairwise(_in_order(seen)) if start - end <= 2}
        broken = {term for pairs in self._joined if not pairs <= beside for pair in pairs for term in pair}
        return {term: its for term, its in seen.items() if term not in broken}

    def dropped(self, near: Near) -> list[str] | None:
        """The typed word that nobody said in the entry's session either. None if too much is missing."""
        lacking = {self._typed[n] for n in near.lacking}
        dropped = [
            " ".join(words)
            for words in self._clauses
            if lacking.intersection(words) and not self._is_said_in(near.session, words)
        ]
        # Words that any text has are no match on their own.
        kept = [word for word in self._typed if word not in lacking]
        if lacking and english.STOP_WORDS.issuperset(kept):
            return None
        return dropped if len(dropped) <= (len(self._clauses) >= DROP_FROM) else None

    def _is_said_in(self, session: int | None, words: list[str]) -> bool:
        term = self.terms[self._typed.index(words[0])]
        if session is None or not term.count:
            return False
        expression = quoted(words) if words[1:] else term.expression
        if (session, expression) not in self._in_session:
            id = self._scope.db.execute("SELECT id FROM sessions WHERE key = ?", (session,)).get
            wanted = all_of([expression, quoted([tag("id", id)])])
            said = self._scope.in_index(wanted, 1, [(0, keys.SAID_END - 1)])
            self._in_session[session, expression] = bool(said)
        return self._in_session[session, expression]


def _is_slight(term: Term) -> bool:
    return term.forms[0] in english.STOP_WORDS or len(term.forms[0]) < MIN_PART


def _in_order(seen: dict[int, Seen]) -> list[passages.Match]:
    return sorted(chain.from_iterable([its.matches for its in seen.values()]))
