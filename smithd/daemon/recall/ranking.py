"""Which entries bear on a question, and in which order. docs/recall.md gives the method."""

import heapq
import re
from collections.abc import Iterable
from itertools import islice

from smithd.daemon.matching.lookup import RARE, Lookup
from smithd.daemon.matching.passages import Counts, Finder, counts_of
from smithd.daemon.recall.candidates import Candidate, Candidates, Turn
from smithd.daemon.recall.question import Question
from smithd.daemon.recall.relevance import enough_similarity, is_answered
from smithd.daemon.recall.signs import WEIGHTS, Signs, priors, total
from smithd.daemon.store import keys
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.values import Where
from smithd.turns.requests import REQUEST_WIDTH

# So many of the best matches are read, of what was said and of tools' work. The best get their turns.
_POOL, _WORK_POOL, _ANCHORS = 100, 30, 30
_MAX_POOL = 2000
# So many pieces of tool work are weighed against their size before any is read.
_WEIGHED, _USUAL_OUTPUT = 300, 800
# What a request or an answer gets of the words of the two before it, and of the two after it.
_FROM_QUESTION, _FROM_EARLIER, _FROM_LATER = (0.7, 0.25), (0.4, 0.25), (0.25, 0.15)
# The usual length of a message lies between these, in characters. A turn has a few.
_USUAL_LENGTHS, _MESSAGES_A_TURN = (100, 600), 4
# Where messages are longer, each names its subject within so many characters.
_START = 300
# Meaning counts from the entry of this rank on, and never below this similarity.
_SIMILAR, _LEAST_SIMILARITY = 150, 0.15
# An entry with none of the words must come this close to the nearest.
_MEANING_ALONE = 0.4
# People mention an event some days after it.
_GRACE_MICROS = 5 * 86_400 * 10**6
_MINUTE_MICROS = 60 * 10**6
# A score of this much less is reported as half, and one that is so far behind the best is left out.
_HALF, _TAIL = 5.0, 12.0


class Ranking:
    def __init__(
        self, scope: Scope, question: Question, nearest: dict[int, tuple[float, int]], limit: int
    ) -> None:
        """`nearest` has similarities, from 0 for unrelated texts to 1, and their passages, best first."""
        self._scope, self._question, self._nearest = scope, question, nearest
        similar = {key: similarity for key, (similarity, _) in nearest.items()}
        self._pool = min(max(_POOL, 2 * limit), _MAX_POOL)
        # A memory has no turn to make up for its words, and meaning alone would let it in.
        is_memory = scope.type == "memory"
        self._lookup = Lookup(scope, question.terms, question.periods, RARE // 3 if is_memory else RARE)
        self._near = _rescaled(
            similar, enough_similarity(self._lookup.size) if is_memory else _LEAST_SIMILARITY
        )
        self._finder = Finder(question.terms)
        self._whole = sum(term.weight for term in question.terms if term.found) or 1
        self._candidates = Candidates(scope, self._finder, self._lookup.held)
        self._titles: dict[str | None, float] = {None: 0}
        self._of_turns: dict[Turn, tuple[Counts, int]] = {}
        self._usual = _USUAL_LENGTHS[1]

    def best_first(self, lenient: bool = False) -> list[Candidate]:
        """If it is `lenient`, one word in common is enough."""
        ranked = []
        for candidate, signs in self.signs():
            candidate.score = total(signs)
            ranked.append(candidate)
        self._favour_the_new(heapq.nlargest(30, ranked, key=lambda each: each.score))
        ranked.sort(key=lambda each: (-each.score, each.key))
        best, size = [self._turn_counts(candidate)[0] for candidate in ranked[:10]], self._lookup.size
        similarity = max(self._nearest.values(), default=(0, 0))[0]
        if not (
            ranked
            and (lenient or is_answered(self._question, best, size, self._lookup.weight(1), similarity))
        ):
            return []
        top = ranked[0].score
        ranked = [candidate for candidate in ranked if candidate.score > top - _TAIL]
        for candidate in ranked:
            candidate.score = 2 ** ((candidate.score - top) / _HALF)
            candidate.passage = self._nearest[candidate.key][1] if candidate.key in self._near else None
        ranked = self._answers_for_requests(ranked)
        for candidate in ranked:
            if candidate.turn and candidate.turn.request is not None:
                candidate.request = self._candidates.by_key.get(candidate.turn.request)
        return ranked

    def _answers_for_requests(self, ranked: list[Candidate]) -> list[Candidate]:
        """A short request gives its place to its answer, which is shown with it."""
        found: dict[int, Candidate] = {}
        for candidate in ranked:
            turn = candidate.turn
            if turn and turn.request == candidate.key and self._question.role != "user":
                answer = self._candidates.by_key.get(turn.answer or -1)
                if answer and self._tells(answer) and _only_asks(candidate, worked=bool(turn.replies[1:])):
                    if answer.key not in found:
                        answer.score, answer.turn = candidate.score, turn
                    candidate = answer
            found.setdefault(candidate.key, candidate)
        return sorted(found.values(), key=lambda each: -each.score)

    def _tells(self, answer: Candidate) -> bool:
        return answer.name is None and not priors(answer, self._question).get("does not know")

    def signs(self) -> list[tuple[Candidate, Signs]]:
        self._gather()
        read = self._candidates.by_key
        lengths = [len(candidate.text) for key, candidate in read.items() if key < keys.SAID_END] or [0]
        self._usual = min(max(sum(lengths) // len(lengths), _USUAL_LENGTHS[0]), _USUAL_LENGTHS[1])
        own = {key: self._own_signs(candidate) for key, candidate in read.items()}
        anchors = heapq.nlargest(_ANCHORS, own, key=lambda key: total(own[key]))
        self._candidates.find_turns([read[key] for key in anchors])
        sessions, found = self._by_session(read.values()), []
        for key, candidate in read.items():
            signs = (own.get(key) or self._own_signs(candidate)) | self._signs_of_turn(candidate)
            signs["session"] = sessions.get(candidate.session or -key, 0)
            is_near = max(signs["meaning"], signs.get("meaning beside", 0)) >= _MEANING_ALONE
            if signs["conversation"] or signs["period"] or is_near:
                found.append((candidate, signs))
        return found

    def _gather(self) -> None:
        scope, candidates, best = self._scope, self._candidates, self._lookup.best_first()
        said, work = (
            [key for key in best if key < keys.SAID_END],
            [key for key in best if key >= keys.SAID_END],
        )
        work_pool = _WORK_POOL * self._pool // _POOL * (2 if self._question.asks_of_output else 1)
        for wanted, pool in ((said, self._pool), (self._densest_first(work, _WEIGHED), work_pool)):
            before = len(candidates.by_key)
            # The filters may drop many.
            for start in range(0, len(wanted), pool):
                candidates.load(wanted[start : start + pool])
                if len(candidates.by_key) - before >= pool // 2:
                    break
        candidates.load(islice(self._near, self._pool // 2))
        for period in self._question.periods:
            then = keys.key_ranges(scope.db, *period)[keys.SAID]
            candidates.load([key for (key,) in islice(scope.rows("e.key", None, Where(), [then]), 60)])

    def _densest_first(self, best: list[int], count: int) -> list[int]:
        """Long output holds many words by chance, so the first so many are weighed against their size."""
        worth = {
            key: self._finder.bm25(self._candidates.counts(key), size / _USUAL_OUTPUT)
            for key, size in self._scope.among("e.key, octet_length(e.content)", best[:count])
        }
        return sorted(worth, key=lambda key: -worth[key]) + best[count:]

    def _own_signs(self, candidate: Candidate) -> Signs:
        finder, whole, text, matches = self._finder, self._whole, candidate.text, candidate.matches
        if candidate.title not in self._titles:
            self._titles[candidate.title] = finder.held(counts_of(finder.matches(candidate.title or "")))
        message = finder.bm25(candidate.counts, len(text) / self._usual) / whole if candidate.counts else 0
        opening = {term for start, _, term in matches if start < _START} if self._usual > _START else None
        return {
            "passage": finder.best_passage(text, matches, self._usual) / whole if matches else 0,
            "message": message,
            "side by side": finder.pairs(matches) / whole if matches[1:] else 0,
            "at the start": finder.held(opening) / whole if opening else 0,
            "title": self._titles[candidate.title] / whole,
            "meaning": self._near.get(candidate.key, 0),
            "period": self._in_period(candidate),
            # Until its turn is known.
            "conversation": message,
            "turn": message,
            **priors(candidate, self._question),
        }

    def _signs_of_turn(self, candidate: Candidate) -> Signs:
        turn, key = candidate.turn, candidate.key
        if turn is None:
            return {}
        counts, length = self._turn_counts(candidate)
        signs = {"turn": self._finder.bm25(counts, length / self._usual / _MESSAGES_A_TURN) / self._whole}
        if key not in (talk := turn.talk):
            return signs
        before, after = talk[: talk.index(key)][::-1], talk[talk.index(key) + 1 :]
        asked = self._candidates.by_key.get(before[0]) if before else None
        is_reply = asked and ("?" in asked.text[-100:] or (key == turn.answer and turn.replies[1:]))
        shares = zip(before, _FROM_QUESTION if is_reply else _FROM_EARLIER, strict=False)
        # An answer often names what a request only points at.
        is_sought = key == turn.request and self._question.role == "user"
        later = zip(after, _FROM_QUESTION if is_sought else _FROM_LATER, strict=False)
        context = self._mixed([(key, 1), *shares, *later])
        return signs | {
            "answer": key == turn.answer,
            "conversation": self._finder.bm25(context) / self._whole,
            "meaning beside": max((self._near.get(other, 0) for other in before[:1]), default=0),
        }

    def _turn_counts(self, candidate: Candidate) -> tuple[Counts, int]:
        """What its turn says together with it, and in how many characters."""
        turn, key = candidate.turn, candidate.key
        counts, length = self._said_in(turn) if turn else ({}, 0)
        if turn and (key == turn.request or key in turn.replies):
            return counts, length
        both = counts | {term: counts.get(term, 0) + count for term, count in candidate.counts.items()}
        return both, length + (len(candidate.text) if key < keys.SAID_END else 0)

    def _said_in(self, turn: Turn) -> tuple[Counts, int]:
        if turn not in self._of_turns:
            counts, length, read = Counts(), 0, self._candidates.by_key
            for key in {*turn.ends, *turn.replies}:
                length += len(read[key].text) if key in read else self._usual // 2
                for term, count in self._candidates.counts(key).items():
                    counts[term] = counts.get(term, 0) + count
            self._of_turns[turn] = counts, length
        return self._of_turns[turn]

    def _mixed(self, shares: Iterable[tuple[int, float]]) -> Counts:
        """The words of several entries, each with a share, and less for being long."""
        mixed: Counts = {}
        for key, share in shares:
            read = self._candidates.by_key.get(key)
            share /= 0.5 + 0.5 * len(read.text) / self._usual if read else 1
            for term, count in self._candidates.counts(key).items():
                mixed[term] = mixed.get(term, 0) + share * count
        return mixed

    def _by_session(self, candidates: Iterable[Candidate]) -> dict[int, float]:
        """How much each session is on the topic. An entry that has none stands for itself."""
        members: dict[int, list[tuple[int, float]]] = {}
        for candidate in candidates:
            if candidate.key < keys.SAID_END:
                members.setdefault(candidate.session or -candidate.key, []).append((candidate.key, 1))
        return {
            session: self._finder.bm25(self._mixed(its)) / self._whole for session, its in members.items()
        }

    def _in_period(self, candidate: Candidate) -> bool:
        grace = _GRACE_MICROS if self._question.subject and not self._question.looks_back else 0
        return any(since <= candidate.created_at < until + grace for since, until in self._question.periods)

    def _favour_the_new(self, best: list[Candidate]) -> None:
        """Between like answers the later one is likelier to hold."""
        gain = WEIGHTS["latest asked for" if self._question.asks_of_now else "later"]
        times = sorted({candidate.created_at // _MINUTE_MICROS for candidate in best})
        for candidate in best:
            candidate.score += gain * times.index(candidate.created_at // _MINUTE_MICROS) / len(times)


def _only_asks(request: Candidate, worked: bool) -> bool:
    """Whether nothing is lost if it is shown as the one line above its answer."""
    text = request.text.strip()
    return len(text) <= REQUEST_WIDTH and (worked or (text.endswith("?") and not re.search(r"[.!] ", text)))


def _rescaled(similar: dict[int, float], least: float) -> dict[int, float]:
    """Similarities from 0, for what does not stand out, to at most 1. Each model has its own scale."""
    values = list(islice(similar.values(), _SIMILAR + 1))
    low = max([*values[_SIMILAR:], least])
    return {key: (value - low) / max(values[0] - low, 0.15) for key, value in similar.items() if value > low}
