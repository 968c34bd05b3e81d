"""A question as typed, taken apart: what it is about, and whom and when it asks about."""

import re
from dataclasses import dataclass
from datetime import datetime

from smithd.daemon.recall import english
from smithd.daemon.recall.periods import DATE_NAMES, Period, looks_back, take_periods
from smithd.daemon.search.spelling import Speller
from smithd.daemon.store.scope import Scope, all_of, any_of, quoted
from smithd.daemon.store.values import to_micros
from smithd.daemon.store.vocabulary import WordList
from smithd.daemon.store.words import UNSPACED, split, tag

# Of a long question, such as a pasted log, the rarest words are kept.
MAX_TERMS = 24
_MAX_WORDS = 200
_MAX_FORMS = 8
# What a match counts for, of a word that is only like the typed one.
_GUESSED = 0.6

_IS_UNSPACED = re.compile(f"[{UNSPACED}]").match
_ASKS_WHEN = re.compile(r"\s*(?:when|how long|(?:in |on )?(?:what|which) (?:year|month|day|date))\b", re.I)
_ASKS_OF_FAILURE = re.compile(r"fail|error|exception|wrong|broke|crash|n.t work|not work|denied", re.I)
_ASKS_OF_NOW = re.compile(r"\b(?:now|current(?:ly)?|latest|these days|most recent(?:ly)?)\b", re.I)
_ASKS_OF_LATELY = re.compile(
    r"\b(?:recently|lately|earlier|before|(?:last|previous) \w+|le(?:ave|ft) off)\b", re.I
)
_ASKS_OF_THE_PAST = re.compile(r"\b(?:did|was|were|been|done|happen|work|summar|recap|left|leave)", re.I)
_CLAUSE_END = re.compile(r"(?<=[.!?;])\s+|\n|, (?:and|but|so) ")
_LIKE_A_STOP_WORD = re.compile(r"(?<=[a-z] )(?:May|Will|Don|IT|US|WHO)\b")
_NAME = re.compile(r"(\w+)(?:['’]s\b)?")
_ASKS_OF_ROLE = re.compile(r"\b(i|you) (?:say|said|tell|told|ask|asked|mention|suggest|recommend)", re.I)


@dataclass
class Term:
    """One word of the question, in all its forms. Two Chinese characters are a word with a space in it."""

    forms: list[str]
    # How many entries of the whole store hold one of them, at most.
    count: int
    trust: float = 1.0
    # Whether it is in the clause that asks, and how much the question leans on it.
    pointed: bool = False
    stress: float = 1.0
    # Whether the scope has it, and how much it tells there. The lookup sets them.
    found: bool = False
    weight: float = 0.0

    @property
    def vague(self) -> bool:
        return self.forms[0] in english.VAGUE_WORDS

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
    asks_of_now: bool
    # The text for a model, in which a speaker's name would outweigh the topic.
    topic: str


def understand(text: str, scope: Scope, lists: tuple[WordList, ...], now: datetime) -> Question:
    # A memory has no speaker, and when it was made says little of what it is about.
    spoken = scope.type != "memory"
    rest, periods = take_periods(text, now) if spoken else (text, [])
    words = _telling(rest)
    if spoken and english.VAGUE_WORDS.issuperset(words):  # Then it can only be asking about a time.
        periods = periods or ([Period(0, to_micros(now) + 1)] if _ASKS_OF_LATELY.search(text) else [])
        if periods:
            words, periods = [], periods if _ASKS_OF_THE_PAST.search(text) or not split(rest) else []
    # "How do I fix this?" points at what stands around it.
    if english.VAGUE_WORDS.issuperset(point := _telling(_point_of(rest))):
        point = []
    speakers = {word for word in (point or words)[:MAX_TERMS] if spoken and _speaks(word, scope)}
    # People seldom say their own name, so it would find the turns of whoever talks to them.
    subject = _terms([word for word in words if word not in speakers] or words, point, lists)
    # "On Friday" may also be what somebody wrote.
    dated = sorted(DATE_NAMES.intersection(split(text)).difference(words)) if periods else []
    asked = _ASKS_OF_ROLE.search(text)
    return Question(
        subject + [Term([word], count_of(word, lists), _GUESSED) for word in dated],
        subject,
        speakers,
        {"i": "user"}.get(asked[1].lower(), "assistant") if asked else None,
        periods,
        looks_back=looks_back(text),
        asks_when=bool(_ASKS_WHEN.match(text)),
        asks_of_failure=bool(_ASKS_OF_FAILURE.search(text)),
        asks_of_now=bool(_ASKS_OF_NOW.search(text)) or not subject,
        topic=_NAME.sub(lambda word: "" if speakers.intersection(split(word[1])) else word[0], text),
    )


def _point_of(text: str) -> str:
    """What a longer prompt is getting at: its questions, or else its last clause."""
    clauses = [clause for clause in _CLAUSE_END.split(text) if _telling(clause)]
    return " ".join([clause for clause in clauses if clause.rstrip().endswith("?")][-3:] or clauses[-1:])


def _terms(words: list[str], point: list[str], lists: tuple[WordList, ...]) -> list[Term]:
    words = list(dict.fromkeys(words[:_MAX_WORDS] + [word for word in point[:MAX_TERMS] if word in words]))
    by_stem: dict[str, Term] = {}
    for word, stem in zip(words, english.stems(words), strict=True):
        term = by_stem.get(stem) or by_stem.setdefault(stem, _term(word, stem, lists))
        term.pointed |= word in point
    terms = list(by_stem.values())
    if len(terms) > MAX_TERMS:
        best = sorted(terms, key=lambda term: (not term.pointed, not term.count, term.count))[:MAX_TERMS]
        terms = [term for term in terms if term in best]
    # The more that is pasted around a question, the less each word of that counts.
    others = sum(not term.pointed for term in terms)
    for term in terms:
        term.stress = (1 if term.pointed or not point else min(3 / others, 1)) * (0.5 if term.vague else 1)
        if not term.count:
            _guess(term, lists)
    return terms


def _telling(text: str) -> list[str]:
    """Its distinct words, without those that any text has."""
    words, found, names = split(text), [], {name.lower() for name in _LIKE_A_STOP_WORD.findall(text)}
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if not _IS_UNSPACED(word):
            if word in names or not (word in english.STOP_WORDS or word in english.ASKING_WORDS):
                found.append(word)
        elif _IS_UNSPACED(after):
            found.append(f"{word} {after}")
        elif not _IS_UNSPACED(before):
            found.append(word)
    return list(dict.fromkeys(found))


def _speaks(word: str, scope: Scope) -> bool:
    expression = all_of([quoted([tag("tool", word)]), quoted([tag("kind", "message")]), *scope.tags])
    return bool(scope.db.execute("SELECT 1 FROM words(?) LIMIT 1", (expression,)).get)


def count_of(word: str, lists: tuple[WordList, ...]) -> int:
    return min(sum(words.count(part.encode()) for words in lists) for part in word.split())


def _term(word: str, stem: str, lists: tuple[WordList, ...]) -> Term:
    forms = {word: count_of(word, lists)}
    if word.isascii() and word.isalpha():
        for root in set(english.stems(english.relatives(word, stem))):
            # A stem may end in a letter that its words lack, as "studi" does.
            start = root[:-1] if len(root) > 2 and root[-1] in "ie" else root
            near = [other for words in lists for other in words.commonest(words.starting(start), 200)]
            for other, its_stem in zip(near, english.stems(near), strict=True):
                if its_stem == root and other not in english.STOP_WORDS:
                    forms[other] = count_of(other, lists)
    kept = sorted(forms, key=lambda form: (form != word, -forms[form]))[:_MAX_FORMS]
    return Term(kept, sum(forms[form] for form in kept))


def _guess(term: Term, lists: tuple[WordList, ...]) -> None:
    """Let a word that nobody wrote stand for longer ones that hold it, or for those it may be a typo of."""
    word, speller = term.forms[0], Speller(lists)
    if len(word) < 5 or " " in word:
        return
    # "Invoice" is in fetchInvoiceTotals, and "bread" only by chance in "breadth".
    longer = [other for other in speller.around(word).words if len(other) > len(word) + 2]
    # A parser does the parsing, though stemmers keep the two apart.
    (stem,) = english.stems([word])
    doers = [
        doer
        for doer in (f"{stem.removesuffix('e')}{end}" for end in ("er", "ers", "or"))
        if count_of(doer, lists)
    ]
    if others := longer or doers or [*reversed(speller.typos(word))][:3]:
        term.forms += others[:_MAX_FORMS]
        term.count, term.trust = sum(count_of(form, lists) for form in term.forms), _GUESSED
