"""Which entries bear on a question. docs/recall.md gives the method, and what each part is worth."""

import heapq
import math
import re
from collections import defaultdict
from itertools import islice

from smithd.daemon.recall.candidates import Candidate, Candidates
from smithd.daemon.recall.lookup import RARE, Lookup
from smithd.daemon.recall.periods import TELLS_A_TIME
from smithd.daemon.recall.question import Question
from smithd.daemon.store import keys
from smithd.daemon.store.entries import OUTDATED
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.values import Where
from smithd.daemon.store.words import split

# So many of the best matches are read, and the best of those lend their words to their neighbours.
_POOL, _ANCHORS = 200, 80
_MAX_POOL = 2000
# BM25's k1 and b, and a usual length in bytes.
_SATURATION, _LENGTH_SHARE, _USUAL_SIZE = 1.2, 0.4, 200
# What an entry lends to the two before it and the two after it. The answer to a question follows it.
_TO_EARLIER, _TO_LATER, _TO_ANSWER = (0.25, 0.15), (0.4, 0.25), (0.7, 0.25)
# Beside the best match's 1: words that stand together, the session, and meaning.
_PAIR, _SESSION, _MEANING = 0.3, 0.4, 0.6
# Meaning counts from the entry of this rank on, and never below this similarity.
_SIMILAR, _LEAST_SIMILARITY = 150, 0.15
# People tell of a thing some days after it.
_GRACE_MICROS = 5 * 86_400 * 10**6
_IN_PERIOD = 0.2
_MINUTE_MICROS = 60 * 10**6
_BY_BAND = {keys.SAID: 1.0, keys.WORK: 0.9, keys.READ: 0.7}
# Nothing is relevant unless a passage has this share of the question's weight, or that of this many
# unique words, or is near in meaning.
_ENOUGH_SHARE, _ENOUGH_WORDS = 0.35, 1.75
# What scores less than this share of the best is left out.
_TAIL = 0.2

_FIRST_PERSON = re.compile(r"\b(?:i|my|we|our)\b")
_DOES_NOT_KNOW = re.compile(
    r"\bI(?: do not| don.t| cannot| can.?t| could not| couldn.t|.m not| am not|.m unable to) "
    r"(?:know|find|have|recall|remember|see|sure|aware|tell)\b|\bI have no (?:idea|information|record|way)"
)
_SECOND_PERSON = re.compile(r"\byour?\b")

# How much an entry says of each term, by the term's number.
Density = dict[int, float]


def rank(
    scope: Scope, question: Question, similar: dict[int, float], limit: int, any_match: bool = False
) -> list[Candidate]:
    """`similar` has the nearest entries first, from 0 for unrelated texts to 1.

    With `any_match`, one word in common is enough.
    """
    pool = _POOL // 2 if scope.type == "memory" else _POOL  # They have no neighbours to make up.
    return _Ranking(scope, question, similar, min(max(pool, 2 * limit), _MAX_POOL)).best_first(any_match)


class _Ranking:
    def __init__(self, scope: Scope, question: Question, similar: dict[int, float], pool: int) -> None:
        self._scope = scope
        self._question = question
        self._similar = similar
        self._pool = pool
        self._lookup = Lookup(
            scope, question.terms, question.periods, pool * 4 if scope.type == "memory" else RARE
        )
        self._weights = [term.weight for term in question.terms]
        self._candidates = Candidates(scope, question, self._lookup.held)
        self._digits = math.log10(self._lookup.size + 1)
        # The more entries, the nearer the nearest is by chance.
        self._enough_similarity = min(0.22 + self._digits / 20, 0.45)
        # A memory has no neighbours, so meaning alone would let it in.
        self._near = _rescaled(
            similar, self._enough_similarity if scope.type == "memory" else _LEAST_SIMILARITY
        )

    def best_first(self, any_match: bool) -> list[Candidate]:
        self._gather()
        found, near = self._candidates.by_key, self._near
        own = {key: _density(candidate) for key, candidate in found.items()}
        alone = _relative({key: self._bm25(density) for key, density in own.items()})
        anchors = heapq.nlargest(_ANCHORS, found, key=lambda key: alone[key] + _MEANING * near.get(key, 0))
        context, meaning = self._with_neighbours(own, anchors)
        if not (any_match or self._is_answered(anchors, context)):
            return []
        words = _relative({key: self._bm25(each) + self._pairs(key) for key, each in context.items()})
        evidence = {key: score + _MEANING * meaning[key] for key, score in words.items()}
        sessions = self._by_session(own)
        self._candidates.load(heapq.nlargest(self._pool, evidence, key=evidence.__getitem__))
        for key, candidate in found.items():
            score = evidence[key] + sessions.get(candidate.session or -key, 0)
            if self._in_period(candidate):
                score = 2 * (score + _IN_PERIOD)
            candidate.score = score * _prior(candidate, self._question)
        _favour_the_new(heapq.nlargest(30, found.values(), key=lambda each: each.score), self._question)
        ranked = sorted(found.values(), key=lambda candidate: (-candidate.score, candidate.key))
        return [candidate for candidate in ranked if candidate.score > _TAIL * ranked[0].score]

    def _gather(self) -> None:
        scope, candidates, best = self._scope, self._candidates, self._lookup.best_first()
        # The filters may drop many.
        for start in range(0, len(best), self._pool):
            candidates.load(best[start : start + self._pool])
            if len(candidates.by_key) >= self._pool // 2:
                break
        candidates.load(islice(self._near, self._pool // 2))
        for period in self._question.periods:
            said = keys.key_ranges(scope.db, *period)[keys.SAID]
            candidates.load([key for (key,) in islice(scope.rows("e.key", None, Where(), [said]), 60)])

    def _bm25(self, density: Density) -> float:
        weights = self._weights
        return sum(
            [weights[n] * times * (_SATURATION + 1) / (times + _SATURATION) for n, times in density.items()]
        )

    def _pairs(self, key: int) -> float:
        candidate = self._candidates.by_key.get(key)
        return _PAIR * sum([min(self._weights[n : n + 2]) for n in candidate.pairs]) if candidate else 0

    def _with_neighbours(
        self, own: dict[int, Density], anchors: list[int]
    ) -> tuple[dict[int, Density], dict[int, float]]:
        """The words and the meaning of each entry, with a share of its neighbours'."""
        context = {key: dict(density) for key, density in own.items()}
        meaning = defaultdict(float, self._near)
        for anchor, earlier, later in self._candidates.beside(anchors):
            shares = _TO_ANSWER if "?" in anchor.text[-100:] else _TO_LATER
            for key, share in (*zip(earlier, _TO_EARLIER, strict=False), *zip(later, shares, strict=False)):
                into = context.setdefault(key, {})
                for number, times in own[anchor.key].items():
                    into[number] = into.get(number, 0) + share * times
                meaning[key] += _MEANING * share * self._near.get(anchor.key, 0)
        return context, meaning

    def _by_session(self, own: dict[int, Density]) -> dict[int, float]:
        """How much each session is on the topic. An entry that has none stands for itself."""
        densities: defaultdict[int, Density] = defaultdict(dict)
        near: defaultdict[int, list[float]] = defaultdict(list)
        for key, candidate in self._candidates.by_key.items():
            into = densities[session := candidate.session or -key]
            for number, times in own[key].items():
                into[number] = into.get(number, 0) + times
            near[session].append(self._near.get(key, 0))
        words = _relative({session: self._bm25(density) for session, density in densities.items()})
        return {
            session: _SESSION * (score + sum(heapq.nlargest(3, near[session])) / 3)
            for session, score in words.items()
        }

    def _is_answered(self, anchors: list[int], context: dict[int, Density]) -> bool:
        """Whether anything is relevant, and not merely the best of what shares a word."""
        question = self._question
        if max(self._similar.values(), default=0) >= self._enough_similarity:
            return True
        if not question.subject:
            return bool(question.periods)
        # In a small store, a word that nobody wrote is often just another way to put it.
        absent = min(self._digits / 4, 0.9)
        asked = [
            term.weight / term.trust if term.found else term.weight * absent for term in question.subject
        ]
        # If it names a speaker, it is surely about this history.
        share = _ENOUGH_SHARE / 3 if question.speakers else _ENOUGH_SHARE
        enough = min(share * sum(asked), _ENOUGH_WORDS * self._lookup.weight(1))
        point = {number for number, term in enumerate(question.subject) if term.pointed}
        enough_of_point = share * sum(asked[number] for number in point) or math.inf
        telling = {number for number, term in enumerate(question.subject) if not term.vague}
        for key in anchors:
            if telling and telling.isdisjoint(context[key]) and not question.speakers:
                continue
            # A word counts once, and for at least half, however long the text that has it.
            holds = self._candidates.by_key[key].counts
            passage = {n: min(max(times, 0.5 * (n in holds)), 1) for n, times in context[key].items()}
            of_point = {number: passage[number] for number in point & passage.keys()}
            if self._bm25(passage) >= enough or self._bm25(of_point) >= enough_of_point:
                return True
        return False

    def _in_period(self, candidate: Candidate) -> bool:
        grace = _GRACE_MICROS if self._question.subject and not self._question.looks_back else 0
        return any(since <= candidate.created_at < until + grace for since, until in self._question.periods)


def _favour_the_new(best: list[Candidate], question: Question) -> None:
    """Between like answers the later one is likelier to hold."""
    gain = 0.5 if question.asks_of_now else 0.06
    times = sorted({candidate.created_at // _MINUTE_MICROS for candidate in best})
    for candidate in best:
        candidate.score *= 1 + gain * times.index(candidate.created_at // _MINUTE_MICROS) / len(times)


def _density(candidate: Candidate) -> Density:
    length = 1 - _LENGTH_SHARE + _LENGTH_SHARE * len(candidate.text) / _USUAL_SIZE
    return {number: times / length for number, times in candidate.counts.items()}


def _relative(scores: dict[int, float]) -> dict[int, float]:
    best = max(scores.values(), default=0) or 1
    return {key: score / best for key, score in scores.items()}


def _rescaled(similar: dict[int, float], least: float) -> dict[int, float]:
    """Similarities from 0, for what does not stand out, to at most 1. Each model has its own scale."""
    values = list(islice(similar.values(), _SIMILAR + 1))
    low = max([*values[_SIMILAR:], least])
    return {key: (value - low) / max(values[0] - low, 0.15) for key, value in similar.items() if value > low}


def _prior(candidate: Candidate, question: Question) -> float:
    """How likely an entry is to be an answer, apart from its words."""
    factor: float = (
        _BY_BAND[keys.band_of(candidate.key)] * (min(len(candidate.text), 400) / 400 + 0.01) ** 0.1
    )
    if candidate.type in ("memory", "diary"):
        # Somebody chose to keep it, and being short takes nothing from it.
        return 0.6 if candidate.name == OUTDATED else 1.2
    if candidate.kind == "title":
        factor *= 0.6
    elif candidate.text.rstrip().endswith("?"):
        factor *= 0.85
    if candidate.role == "assistant" and len(candidate.text) < 300 and _DOES_NOT_KNOW.search(candidate.text):
        factor *= 0.4
    if candidate.success is not None:
        factor *= 1.05 if candidate.success else 1.15 if question.asks_of_failure else 0.75
    if question.role and candidate.role == question.role:
        factor *= 1.3
    if question.speakers and candidate.name and question.speakers.intersection(split(candidate.name)):
        # A turn that is mostly about the listener tells little of its speaker.
        text = candidate.text.lower()
        factor *= 1.3 if len(_SECOND_PERSON.findall(text)) > len(_FIRST_PERSON.findall(text)) else 1.6
    if question.asks_when and TELLS_A_TIME.search(candidate.text.lower()):
        factor *= 1.5
    return factor
