"""What is worth showing beside a prompt that has not asked for the past: a conclusion on its very subject."""

from smithd.daemon.matching.passages import Finder, Match
from smithd.daemon.recall.candidates import Candidate
from smithd.daemon.recall.question import Question
from smithd.daemon.recall.signs import priors
from smithd.daemon.store import keys
from smithd.daemon.store.scope import Scope, all_of, any_of, quoted
from smithd.daemon.store.words import tag

# The share of the prompt's weight that so many characters must hold, and the share that stands side by side.
_HELD, _WIDTH, _PAIRED = 0.7, 600, 0.25
# Words that more conclusions hold are the project's everyday talk.
_MOST = 10
# A prompt with so much of an answer's start has it pasted.
_PASTED = 200


def conclusions(ranked: list[Candidate], prompt: str, question: Question, scope: Scope) -> list[Candidate]:
    # An old conclusion would pass for the present state.
    if question.asks_of_now or not (terms := question.subject):
        return []
    finder, whole = Finder(question.terms), sum(term.weight / term.trust for term in terms)
    # Without its rarest word or one of its numbers, it is about another such thing.
    needed = {n for n, term in enumerate(terms) if term.pointed and term.forms[0].isdigit()}
    needed.add(max(range(len(terms)), key=lambda n: terms[n].weight))

    def on_subject(candidate: Candidate) -> list[list[Match]]:
        """The matches of its text and of its short request, each if it holds enough."""
        asked = candidate.request
        texts = [candidate, asked] if asked and len(asked.text) <= _WIDTH else [candidate]
        return [text.matches for text in texts if finder.densest(text.matches, _WIDTH)[0] >= _HELD * whole]

    found = [
        (each, matches) for each in ranked if _concludes(each, question) and (matches := on_subject(each))
    ]
    if not 0 < len(found) <= _MOST or _goes_on(question, scope):
        return []
    paired = _PAIRED * whole if terms[1:] else 0
    return [
        each
        for each, matches in found
        if any(finder.pairs(its) >= paired and needed <= {term for _, _, term in its} for its in matches)
        and each.text[:_PASTED] not in prompt
    ]


def _concludes(candidate: Candidate, question: Question) -> bool:
    if candidate.type != "trace":
        return candidate.kind != "title"
    signs = priors(candidate, question)
    is_last = candidate.turn is not None and candidate.key == candidate.turn.answer
    return is_last and not (signs.get("outdated") or signs.get("announcement") or signs.get("does not know"))


def _goes_on(question: Question, scope: Scope) -> bool:
    """Whether the agent has used all of the prompt's words in the present session, which then tells more."""
    if not scope.excluded:
        return False
    present = all_of([any_of(scope.excluded), quoted([tag("role", "assistant")])])
    query = f"SELECT 1 FROM words(?) WHERE rowid < {keys.SAID_END} LIMIT 1"
    return all(
        scope.db.execute(query, (all_of([term.expression, present]),)).get
        for term in question.subject
        if not term.vague
    )
