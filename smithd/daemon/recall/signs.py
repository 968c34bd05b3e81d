"""The signs that an entry answers a question, each from 0 to 1, and what they are worth."""

import math
import re

from smithd.daemon.recall.candidates import Candidate
from smithd.daemon.recall.periods import TELLS_A_TIME
from smithd.daemon.recall.question import Question
from smithd.daemon.store import keys
from smithd.daemon.store.entries import OUTDATED
from smithd.daemon.store.words import split
from smithd.model import PARENT_AGENT

WEIGHTS = {
    # Where the question's words are.
    "passage": 4.0,
    "message": 2.5,
    "side by side": 3.0,
    "at the start": 3.0,
    "conversation": 12.0,
    "turn": 5.5,
    "session": 2.0,
    "title": 4.0,
    "meaning": 4.0,
    "meaning beside": 1.0,
    # What the entry is.
    "answer": 0.5,
    "request": -0.4,
    "length": 2.3,
    "announcement": -2.5,
    "brief": -1.0,
    "tool output": -2.0,
    "tool call": -6.0,
    "file read": -5.0,
    "bare title": -3.0,
    "kept": 3.5,
    "outdated": -5.0,
    "does not know": -5.0,
    "failed": -1.0,
    "later": 0.4,
    # What else the question asks for.
    "role": 7.0,
    "speaker": 4.0,
    "period": 7.5,
    "tells when": 2.0,
    "failure": 1.5,
    "output": 6.0,
    "latest asked for": 4.0,
}

_FIRST_PERSON = re.compile(r"\b(?:i|my|we|our)\b")
_SECOND_PERSON = re.compile(r"\byour?\b")
_DOES_NOT_KNOW = re.compile(
    r"\bI(?: do not| don.t| cannot| can.?t| could not| couldn.t|.m not| am not|.m unable to) "
    r"(?:know|find|have|recall|remember|see|sure|aware|tell)\b|\bI have no (?:idea|information|record|way)"
)
_ANNOUNCES = re.compile(
    r"(?:Now |First,? |Next,? )?(?:[Ll]et me|[Ll]et.s|I.ll|I will|I.m going to|I.m \w+ing)\b"
)
_BY_KIND = {
    "title": "bare title",
    "tool_result": "tool output",
    "tool_call": "tool call",
    "thinking": "tool call",
}
_SHORT, _LONG_ENOUGH = 300, 400

Signs = dict[str, float]


def total(signs: Signs) -> float:
    return sum([WEIGHTS[name] * value for name, value in signs.items()])


def priors(candidate: Candidate, question: Question) -> Signs:
    """How likely an entry is to be an answer, apart from its words."""
    if candidate.type in ("memory", "diary"):
        # Somebody chose to keep it, and being short takes nothing from it.
        return {"outdated" if candidate.name == OUTDATED else "kept": 1}
    text, kind, band = candidate.text, candidate.kind, keys.band_of(candidate.key)
    signs: Signs = {"length": 1 + math.log(min(len(text), _LONG_ENOUGH) / _LONG_ENOUGH + 0.02) / 4}
    if band == keys.READ:
        signs["file read"] = 1
    elif kind and kind in _BY_KIND:
        signs[_BY_KIND[kind]] = 1
    elif candidate.role == "user":
        signs["brief" if candidate.name == PARENT_AGENT else "request"] = 1
    elif len(text) < _SHORT:
        signs["does not know"] = bool(_DOES_NOT_KNOW.search(text))
        signs["announcement"] = candidate.name is None and bool(_ANNOUNCES.match(text))
    if candidate.is_taken_back:
        signs["outdated"] = 1
    if candidate.success == 0:
        signs["failure" if question.asks_of_failure else "failed"] = 1
    if question.role and candidate.role == question.role and candidate.name != PARENT_AGENT:
        signs["role"] = 1
    if question.asks_of_output and kind == "tool_result" and band != keys.READ:
        signs["output"] = 1
    if question.asks_when:
        signs["tells when"] = bool(TELLS_A_TIME.search(text[:2000].lower()))
    if question.speakers and candidate.name and question.speakers.intersection(split(candidate.name)):
        # A message that is mostly about the listener tells little of its speaker.
        is_of_other = len(_SECOND_PERSON.findall(text.lower())) > len(_FIRST_PERSON.findall(text.lower()))
        signs["speaker"] = 0.6 if is_of_other else 1
    return signs
