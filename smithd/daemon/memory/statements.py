"""Whether two facts say the same, or surely cannot both be true. It goes by their wording, in English."""

import hashlib
import re
from itertools import compress, pairwise
from typing import NamedTuple

from smithd.daemon.matching.english import stems
from smithd.daemon.memory.quantities import VALUE, quantity_in
from smithd.daemon.memory.sentences import word_set, words_of

# A longer text is no sentence. It is only compared as it stands, which is quick.
_MAX_CHARACTERS = 2000

# What follows these says when or of which a fact holds, and not what holds. A comma ends that.
_CLAUSES = word_set(
    """if when whenever unless until while because that which who whose where whether with without and or
    why how what but before after although though since so"""
)
# With these a fact and its denial, or two numbers, can both be true.
_HEDGES = word_set(
    """also sometimes often occasionally rarely usually may might could maybe perhaps some many several once
    again another either"""
)
_PREPOSITIONS = word_set("to for of on in at by from as")
# They come and go with a negation or a change, and say nothing of their own.
_FILLERS = word_set("do does did any now currently still always ever anymore yet actually instead")
_BE = word_set("is are am was were be been")
_HAVE = word_set("has have had")
_HELPERS = _BE | _HAVE | word_set("do does did can will shall should would must need")
_SAME_VERB = {"are": "is", "am": "is", "has": "have"}
_PAST_HELPERS = word_set("was were did had")
# The past forms that do not end in -ed.
_PAST = word_set(
    """ran went broke took built found made got gave saw sent came said told wrote threw lost won paid bought
    sold ate met left kept held began chose caught brought spent fell hung froze knew felt heard"""
)
_PARTICIPLES = _PAST | word_set("been done gone run broken taken given seen written thrown begun chosen come")
# They may mean something else each time that they are said, and the last ones do where they come first.
_POINTERS = word_set("it this these those they them he she him")
_FIRST_POINTERS = word_set("that its their his her")
# What something can be said to be, with the word that it denies.
_OPPOSITES = {
    "off": "on",
    "disabled": "enabled",
    "false": "true",
    "disallowed": "allowed",
    "forbidden": "allowed",
    "invalid": "valid",
    "incompatible": "compatible",
    "impossible": "possible",
    "optional": "required",
    **{
        f"un{word}": word
        for word in word_set("able available safe stable supported used necessary reachable set")
    },
}
# "A ticket costs $20" may be one of many.
_INDEFINITE = re.compile(r"\s*(?:an?|one)\s", re.IGNORECASE)
# "9090, not 8080" says 9090.
_REJECTED = re.compile(r"(?:, not| instead of| rather than) (?:port )?v?\d[\d.]*\w{0,3}\.?$")


class Statement(NamedTuple):
    # Facts with the same wording say the same.
    wording: tuple[str, ...]
    # A digest of what is left without the negation and the value.
    topic: str
    negated: bool = False
    # The number of which there can be only one, if it has one.
    value: str | None = None


def statement(text: str) -> Statement:
    if len(text) > _MAX_CHARACTERS:
        return Statement((text.strip(),), _digest([text.strip()]))
    wording = words_of(text)
    words = words_of(said) if (said := _REJECTED.sub("", text)) != text else wording
    main = list(compress(words, _main_clause(words)))
    if _is_hedged(words) or _tells_of_event(main) or _points(words, main):
        return Statement(tuple(wording), _digest(wording))
    claim, negated = _affirmed(words)
    quantity = None if _INDEFINITE.match(text) else quantity_in(claim)
    value = None
    if quantity and _main_clause(quantity.rest)[_place_of_value(quantity.rest)]:
        claim, value = quantity
    # "She liked it" and "she does not like it" can both be true.
    tense = ["\0past"] if _is_past(words) else []
    claim = [_SAME_VERB.get(word, word) for word in claim]
    roots = [
        root if word.isalpha() and word.islower() else word
        for word, root in zip(claim, stems(claim), strict=True)
    ]
    return Statement(tuple(wording), _digest(roots + tense), negated, value)


def contradict(one: Statement, other: Statement) -> bool:
    if one.topic != other.topic:
        return False
    if one.value == other.value:
        return one.negated != other.negated
    if one.negated or other.negated or one.value is None or other.value is None:
        return False
    # 1.0 is 1, and 3.11.4 is a 3.11.
    short, long = sorted((one.value, other.value), key=len)
    return not re.fullmatch(re.escape(short) + (r"\..+" if "." in short else r"\.0+"), long)


def _digest(words: list[str]) -> str:
    return hashlib.sha256("\1".join(words).encode()).hexdigest()[:16]


def _is_hedged(words: list[str]) -> bool:
    pairs = set(pairwise(words))
    return not _HEDGES.isdisjoint(words) or bool(pairs & {("not", "always"), ("not", "only"), ("as", "well")})


def _tells_of_event(main: list[str]) -> bool:
    """One build failed and another did not. Plain "failed" needs no test, since its denial has one."""
    if not _PAST_HELPERS.isdisjoint(main) or (_is_past(main) and not {"never", "no"}.isdisjoint(main)):
        return True
    pairs = pairwise(word for word in main if word not in ("not", "never") and word not in _FILLERS)
    return any(
        (before in _HAVE and (word in _PARTICIPLES or _ends_in_ed(word)))
        or (word == "cost" and not before.endswith("s") and _HELPERS.isdisjoint(main))  # "The trip cost $5"
        for before, word in pairs
    )


def _points(words: list[str], main: list[str]) -> bool:
    """Whether only the conversation tells what it is about, as with "it works" and "this test"."""
    firsts = (next((word for word in each if word not in (*_FILLERS, ",")), "") for each in (words, main))
    return not _POINTERS.isdisjoint(main) or not _FIRST_POINTERS.isdisjoint(firsts)


def _main_clause(words: list[str]) -> list[bool]:
    """For each word, whether it is part of what the sentence itself claims."""
    main, found = True, []
    for word, after in pairwise([*words, ""]):
        is_delay = word == "after" and after[:1] in (VALUE, *"0123456789")
        main = word in (",", ";", ".") or (main and (is_delay or word not in _CLAUSES))
        found.append(main)
    return found


def _place_of_value(words: list[str]) -> int:
    return next(place for place, word in enumerate(words) if word.startswith(VALUE))


def _affirmed(words: list[str]) -> tuple[list[str], bool]:
    """The claim without its negation, and whether it has one. Of several, none is sure to deny it whole."""
    claim, negations = list[str](), 0
    for word, before, after, main in zip(
        words, ["", *words], [*words[1:], ""], _main_clause(words), strict=False
    ):
        if not main:
            claim.append(word)
        elif _negates(word, before, after):
            negations += 1
        elif word in _OPPOSITES and _is_said_to_be(claim, word, after):
            negations += 1
            claim.append(_OPPOSITES[word])
        elif word in ("dislike", "dislikes") and claim:
            negations += 1
            claim.append(word.removeprefix("dis"))
        elif word not in _FILLERS and (before, word) not in (("no", "longer"), ("any", "more")):
            claim.append(word)
    return (claim, negations == 1) if negations < 2 else (words, False)


def _negates(word: str, before: str, after: str) -> bool:
    if before in _PREPOSITIONS and word == "no":
        return False
    if word == "not":  # In "files not in git are deleted" it only says which.
        return before in _HELPERS or not before
    return word == "never" or (word == "no" and after[:1].isalpha())


def _is_said_to_be(claim: list[str], word: str, after: str) -> bool:
    """As in "it is disabled", but not in "disabled users" or "it can be disabled"."""
    if claim[-1:] not in (["is"], ["are"], [":"], ["="], ["turned"]) and claim[-2:] != ["must", "be"]:
        return False
    return after in ("", ",", ";", ".", "now") or (word != "off" and after in _PREPOSITIONS | _CLAUSES)


def _ends_in_ed(word: str) -> bool:
    return bool(re.fullmatch(r".+[^e]ed", word))


def _is_past(words: list[str]) -> bool:
    helped = False
    for word in words:
        if not helped and (word in _PAST or _ends_in_ed(word)):
            return True
        helped |= word in _BE | _HAVE | {":", "="}
    return False
