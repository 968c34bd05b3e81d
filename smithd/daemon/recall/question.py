"""A question as typed, taken apart: what it is about, and whom and when it asks about."""

import re
from dataclasses import dataclass
from datetime import datetime

from smithd.daemon.matching import english
from smithd.daemon.matching.terms import GUESSED, Term, count_of, guess, term_of
from smithd.daemon.recall.periods import DATE_NAMES, Period, looks_back, take_periods
from smithd.daemon.store.scope import Scope, all_of, quoted
from smithd.daemon.store.values import to_micros
from smithd.daemon.store.vocabulary import WordList
from smithd.daemon.store.words import UNSPACED, split, tag

# Of a long question, such as a pasted log, the rarest words are kept.
MAX_TERMS = 24
_MAX_WORDS = 200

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
_WRITTEN_AS_A_NAME = re.compile(r"(?<=[a-z,] )[A-Z][A-Za-z0-9]+|\b[A-Za-z][a-z]+[A-Z]\w*")
_NAME = re.compile(r"(\w+)(?:['’]s\b)?")
_SAYING = (
    r"(?:say|said|tell|told|ask|mention|suggest|recommend|want|rule|request|instruct|propose|prefer|decide"
    r"|choose|expect|suspect|notice|report|insist|complain|object|think|like|bring up|lay out)(?:e?d)?"
)
_STANCE = (
    r"(?:instruction|rule|request|requirement|condition|objection|concern|worry|complaint|preference|reason"
    r"|feedback|idea|opinion|question|decision|suggestion)s?"
)
# The words with which a question points at a speaker are not those that the speaker used.
_POINTS_AT_SPEAKER = re.compile(
    rf"\b(?:(?P<you>you)|i|(?:the )?user)(?: (?:first|originally|ever|not))? {_SAYING}\b"
    rf"|\b(?:(?P<your>your)|my|the user['’]s) {_STANCE}\b",
    re.I,
)
_ASKS_OF_MYSELF = re.compile(r"\b(?:did|didn['’]t|have|had) I\b", re.I)
_ASKS_OF_OUTPUT = re.compile(
    r"\bwh(?:at|ich) (?:\w+ ){0,2}(?:error|warning|exit code|output)s?\b"
    r"|\bwhat (?:\w+ )?did (?!(?:i|you|we)\b|.{0,30}\b(?:review|agent|assistant|claude|codex|user))"
    r".{1,80}?\b(?:print|say|report|show|complain|return|give)\b",
    re.I,
)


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
    asks_of_output: bool
    asks_of_now: bool
    # The text for a model, in which a speaker's name would outweigh the topic.
    topic: str


def understand(text: str, scope: Scope, lists: tuple[WordList, ...], now: datetime) -> Question:
    # A memory has no speaker, and when it was made says little of what it is about.
    spoken = scope.type != "memory"
    rest, periods = take_periods(text, now) if spoken else (text, [])
    asked = _POINTS_AT_SPEAKER.search(rest) if spoken else None
    role = "user" if asked or _ASKS_OF_MYSELF.search(rest) else None
    if asked:
        role = "assistant" if asked["you"] or asked["your"] else role
        if _telling(without := _POINTS_AT_SPEAKER.sub("", rest)):
            rest = without
    words = _telling(rest)
    if spoken and english.VAGUE_WORDS.issuperset(words):  # Then it can only be asking about a time.
        periods = periods or ([Period(0, to_micros(now) + 1)] if _ASKS_OF_LATELY.search(text) else [])
        if periods:
            words, periods = [], periods if _ASKS_OF_THE_PAST.search(text) or not split(rest) else []
    # "How do I fix this?" points at what stands around it.
    if english.VAGUE_WORDS.issuperset(point := _telling(_point_of(rest))):
        point = []
    speakers = {word for word in (point or words)[:MAX_TERMS] if spoken and _speaks(word, scope)}
    names = {word for name in _WRITTEN_AS_A_NAME.findall(rest) for word in split(name)}
    # People seldom say their own name, so it would find the turns of whoever talks to them.
    subject = _terms([word for word in words if word not in speakers] or words, point, names, lists)
    # "On Friday" may also be what somebody wrote.
    dated = sorted(DATE_NAMES.intersection(split(text)).difference(words)) if periods else []
    return Question(
        subject + [Term([word], count_of(word, lists), GUESSED) for word in dated],
        subject,
        speakers,
        role,
        periods,
        looks_back=looks_back(text),
        asks_when=bool(_ASKS_WHEN.match(text)),
        asks_of_failure=bool(_ASKS_OF_FAILURE.search(text)),
        asks_of_output=bool(_ASKS_OF_OUTPUT.search(text)),
        asks_of_now=bool(_ASKS_OF_NOW.search(text)) or not subject,
        topic=_NAME.sub(lambda word: "" if speakers.intersection(split(word[1])) else word[0], text),
    )


def _point_of(text: str) -> str:
    """What a longer prompt is getting at: its questions, or else its last clause."""
    clauses = [clause for clause in _CLAUSE_END.split(text) if _telling(clause)]
    return " ".join([clause for clause in clauses if clause.rstrip().endswith("?")][-3:] or clauses[-1:])


def _terms(words: list[str], point: list[str], names: set[str], lists: tuple[WordList, ...]) -> list[Term]:
    words = list(dict.fromkeys(words[:_MAX_WORDS] + [word for word in point[:MAX_TERMS] if word in words]))
    by_stem: dict[str, Term] = {}
    for word, stem in zip(words, english.stems(words), strict=True):
        term = by_stem.get(stem) or by_stem.setdefault(stem, term_of(word, lists))
        term.pointed |= word in point
        term.is_name |= word in names
    terms = list(by_stem.values())
    if len(terms) > MAX_TERMS:
        best = sorted(terms, key=lambda term: (not term.pointed, not term.count, term.count))[:MAX_TERMS]
        terms = [term for term in terms if term in best]
    # The more that is pasted around a question, the less each word of that counts.
    others = sum(not term.pointed for term in terms)
    for term in terms:
        term.stress = (1 if term.pointed or not point else min(3 / others, 1)) * (0.5 if term.vague else 1)
        if not term.count:
            guess(term, lists)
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
