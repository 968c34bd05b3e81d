"""A question as typed, taken apart: what it is about, and whom and when it asks about."""

import re
from dataclasses import dataclass
from datetime import datetime

from smithd.recall import english
from smithd.recall.periods import DATE_NAMES, Period, looks_back, take_periods
from smithd.search.scope import Scope, all_of, any_of, quoted
from smithd.search.spelling import Speller
from smithd.store.vocabulary import WordList
from smithd.store.words import UNSPACED, split, tag

# Of a long question, such as a pasted log, the rarest words are kept.
MAX_TERMS = 24
_MAX_WORDS = 200
_MAX_FORMS = 8
# What a match counts for, of a word that is only like the typed one.
_GUESSED = 0.6

_IS_UNSPACED = re.compile(f"[{UNSPACED}]").match
_ASKS_WHEN = re.compile(r"\s*(?:when|how long|(?:in |on )?(?:what|which) (?:year|month|day|date))\b", re.I)
_ASKS_OF_FAILURE = re.compile(r"fail|error|exception|wrong|broke|crash|n.t work|not work|denied", re.I)
_NAME = re.compile(r"(\w+)(?:['’]s\b)?")
_ASKS_OF_ROLE = re.compile(r"\b(i|you) (?:say|said|tell|told|ask|asked|mention|suggest|recommend)", re.I)


@dataclass
class Term:
    """One word of the question, in all its forms. Two Chinese characters are a word with a space in it."""

    forms: list[str]
    # How many entries of the whole store hold one of them, at most.
    count: int
    trust: float = 1.0
    # Whether the scope has it, and how much it tells there. The lookup sets them.
    found: bool = False
    weight: float = 0.0

    @property
    def expression(self) -> str:
        return any_of([quoted([form]) for form in self.forms])


@dataclass
class Question:
    terms: list[Term]
    # Those of them that are not part of a date.
    subject: list[Term]
    speakers: set[str]
    role: str | None
    periods: list[Period]
    # Whether they are counted from now, and so are times of talking, not of what was talked about.
    looks_back: bool
    asks_when: bool
    asks_of_failure: bool
    # The text for a model, in which a speaker's name would outweigh the topic.
    topic: str


def understand(text: str, scope: Scope, lists: tuple[WordList, ...], now: datetime) -> Question:
    # A memory has no speaker, and when it was made says little of what it is about.
    spoken = scope.type != "memory"
    rest, periods = take_periods(text, now) if spoken else (text, [])
    words = list(dict.fromkeys(_telling(split(rest))))[:_MAX_WORDS]
    speakers = {word for word in words[:MAX_TERMS] if spoken and _speaks(word, scope)}
    # People seldom say their own name, so it would find the turns of whoever talks to them.
    words = [word for word in words if word not in speakers] or words
    terms: dict[str, Term] = {}
    for word, stem in zip(words, english.stems(words), strict=True):
        terms.setdefault(stem, _term(word, stem, lists))
    kept = list(terms.values())
    if len(kept) > MAX_TERMS:
        rarest = sorted((term for term in kept if term.count), key=lambda term: term.count)[:MAX_TERMS]
        kept = [term for term in kept if term in rarest]
    for term in kept:
        if not term.count:
            _guess(term, lists)
    # "On Friday" may also be what somebody wrote.
    dated = [
        word for word in dict.fromkeys(split(text)) if periods and word in DATE_NAMES and word not in words
    ]
    asked = _ASKS_OF_ROLE.search(text)
    role = asked and {"i": "user"}.get(asked[1].lower(), "assistant")
    return Question(
        kept + [Term([word], _count(word, lists), _GUESSED) for word in dated],
        kept,
        speakers,
        role or None,
        periods,
        looks_back=looks_back(text),
        asks_when=bool(_ASKS_WHEN.match(text)),
        asks_of_failure=bool(_ASKS_OF_FAILURE.search(text)),
        topic=_NAME.sub(lambda word: "" if speakers.intersection(split(word[1])) else word[0], text),
    )


def _telling(words: list[str]) -> list[str]:
    found = []
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if not _IS_UNSPACED(word):
            if word not in english.STOP_WORDS and word not in english.ASKING_WORDS:
                found.append(word)
        elif _IS_UNSPACED(after):
            found.append(f"{word} {after}")
        elif not _IS_UNSPACED(before):
            found.append(word)
    return found


def _speaks(word: str, scope: Scope) -> bool:
    expression = all_of([quoted([tag("tool", word)]), quoted([tag("kind", "message")]), *scope.tags])
    return bool(scope.db.execute("SELECT 1 FROM words(?) LIMIT 1", (expression,)).get)


def _count(word: str, lists: tuple[WordList, ...]) -> int:
    return min(sum(words.count(part.encode()) for words in lists) for part in word.split())


def _term(word: str, stem: str, lists: tuple[WordList, ...]) -> Term:
    forms = {word: _count(word, lists)}
    if word.isascii() and word.isalpha():
        for root in set(english.stems(english.relatives(word, stem))):
            # A stem may end in a letter that its words lack, as "studi" does.
            start = root[:-1] if len(root) > 2 and root[-1] in "ie" else root
            near = [other for words in lists for other in words.commonest(words.starting(start), 200)]
            for other, its_stem in zip(near, english.stems(near), strict=True):
                if its_stem == root and other not in english.STOP_WORDS:
                    forms[other] = _count(other, lists)
    kept = sorted(forms, key=lambda form: (form != word, -forms[form]))[:_MAX_FORMS]
    return Term(kept, sum(forms[form] for form in kept))


def _kindred(word: str, lists: tuple[WordList, ...]) -> list[str]:
    """Words that start with its stem, as "parser" does with that of "parsing"."""
    (stem,) = english.stems([word])
    return [other for words in lists for other in words.commonest(words.starting(stem), 3) if len(stem) > 3]


def _guess(term: Term, lists: tuple[WordList, ...]) -> None:
    """Let a word that nobody wrote stand for those that hold it, or else for those it may be a typo of."""
    word, speller = term.forms[0], Speller(lists)
    if len(word) < 5 or " " in word:
        return
    typos = speller.typos(word)
    if others := speller.around(word).words[1:] or [*reversed(typos)][:3] or _kindred(word, lists):
        term.forms += others[:_MAX_FORMS]
        term.count, term.trust = sum(_count(form, lists) for form in term.forms), _GUESSED
