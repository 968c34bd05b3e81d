"""What to try when a search has found nothing."""

from smithd.daemon.search.query import Query
from smithd.daemon.store.scope import Scope, quoted
from smithd.daemon.store.values import Where
from smithd.protocol.search import Mode

# So many words are more likely a question than remembered words.
_A_QUESTION = 5


def suggestion(query: Query, scope: Scope, mode: Mode) -> str | None:
    if mode == "exact":
        return "Try the mode fuzzy, which also finds other forms and typos." if query.literal else None
    terms, ranges = query.terms, scope.key_ranges()
    known = [term for term in terms[:16] if any(scope.rows("1", quoted(term.words), Where(), ranges))]
    words = [" ".join(term.words) for term in known]
    if len(terms) >= _A_QUESTION and known:
        return "Try fewer words, or ask it as a question with recall."
    if any(term.quoted and term.words[1:] for term in terms):
        return "Try it without the quotes."
    if known and len(known) < len(terms):
        return f"Try `{' '.join(words)}` alone."
    if known[1:]:
        return f"These words never stand together. Try `{' | '.join(words)}`."
    if query.excluded and known:
        return "Try it without the excluded words."
    if scope.narrowed:
        return "Try it with fewer filters."
    return "Try another word, or a part of one." if query.literal else None
