"""Whether the best of what shares a word with a question bears on it at all."""

import math

from smithd.daemon.matching.passages import Counts
from smithd.daemon.recall.question import Question

# The share of a question's weight that one turn must hold, in a store of up to 1,000 traces, and from 10,000
# on. The more turns there are, the more some turn holds by chance.
_SHARES = 0.35, 0.48
# That is for a question of so many words. A longer one has more that are only the asker's way to put it.
_USUAL_TERMS, _MOST_SHARE = 7, 0.6
# Or else the weight of so many words that only it has, which a long prompt can reach.
_WORDS = 2.5
# How many of the best turns may hold it. A name may appear in any of the ten best.
_BEST = 4


def enough_similarity(size: int) -> float:
    """The more entries, the nearer the nearest is by chance."""
    return min(0.22 + math.log10(size + 1) / 20, 0.45) + 0.15 * _largeness(size)


def _largeness(size: int) -> float:
    return min(max(math.log10(size + 1) - 3, 0), 1)


def is_answered(question: Question, best: list[Counts], size: int, rarest: float, similarity: float) -> bool:
    """`best` has the words of the ten best hits' turns, and `rarest` is the weight of a word that one has."""
    terms = question.subject
    if not terms:
        return bool(question.periods or _is_near(similarity, size))
    # If it names a speaker, it is surely about this history.
    names = [] if question.speakers else [n for n, term in enumerate(terms) if term.is_name and term.pointed]
    if _largeness(size) and any(all(name not in turn for turn in best) for name in names):
        return False
    if _is_near(similarity, size):
        return True
    least, most = _SHARES[0], min(_SHARES[1] * math.sqrt(_USUAL_TERMS / len(terms)), _MOST_SHARE)
    share = (least + (most - least) * _largeness(size)) / (3 if question.speakers else 1)
    # In a small store, a word that nobody wrote is often just another way to put it.
    absent = min(math.log10(size + 1) / 4, 0.75) + 0.6 * _largeness(size)
    asked = [term.weight / term.trust if term.found else term.weight * absent for term in terms]
    enough = min(share * sum(asked), _WORDS * rarest)
    point = {number for number, term in enumerate(terms) if term.pointed}
    enough_of_point = share * sum(asked[number] for number in point) or math.inf
    telling = {number for number, term in enumerate(terms) if not term.vague}
    for turn in best[:_BEST]:
        if telling and telling.isdisjoint(turn) and not question.speakers:
            continue
        held = {number: term.weight for number, term in enumerate(terms) if number in turn}
        if sum(held.values()) >= enough or sum(held.get(number, 0) for number in point) >= enough_of_point:
            return True
    return False


def _is_near(similarity: float, size: int) -> bool:
    return similarity >= enough_similarity(size)
