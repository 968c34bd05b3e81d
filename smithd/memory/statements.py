"""Whether two facts say the same, or cannot both be true. It goes by their wording, in English."""

import hashlib
import re
import unicodedata
from typing import NamedTuple

from smithd.recall.english import stems

# Signs within and after a word belong to it: C++ is not C#, and 1.5 is not 15.
_TOKEN = re.compile(r"(?:(?<!\w)[-./~$]+)?\w+(?:[-.,:/'+@]+\w+)*[+#%]*|[<>=!]=|[<>≤≥≠]")
_VALUE = re.compile(r"[-~$]?v?\d[\d.,:/-]*(?:[a-z]{1,3}\d*|%|\+)?")
_THOUSANDS = re.compile(r"\d{1,3}(?:,\d{3})+")
_CONTRACTION = re.compile(r"(do|does|did|is|are|was|were|has|have|had|should|would|could|must|need)n'?t")
_SPELLED_OUT = {
    "can't": "can not",
    "cant": "can not",
    "cannot": "can not",
    "won't": "will not",
    "wont": "will not",
    "ain't": "is not",
    "shan't": "shall not",
    "it's": "it is",
    "there's": "there is",
    "i'm": "i am",
    "we're": "we are",
    "they're": "they are",
    "you're": "you are",
}


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ARTICLES = _words("a an the")
_NEGATIONS = _words("not no never none nor neither")
# A word that is another one, negated.
_OPPOSITES = {
    "without": "with",
    "nobody": "somebody",
    "nothing": "something",
    "disabled": "enabled",
    "false": "true",
    "dislike": "like",
    "dislikes": "likes",
    "disallowed": "allowed",
    "forbidden": "allowed",
    "invalid": "valid",
    "incompatible": "compatible",
    "impossible": "possible",
    "optional": "required",
    **{f"un{word}": word for word in _words("able available safe stable supported used necessary reachable")},
}
# They come and go with a negation or a change, and say nothing of their own.
_FILLERS = _words("do does did any some now currently still always ever anymore yet actually instead")
_SAME_VERB = {"are": "is", "am": "is", "has": "have", "had": "have", "were": "was"}
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_DIGITS = {word: str(number) for number, word in enumerate(_NUMBERS)}
_VERBS = _words(
    """is was have can will should must need use run listen require take return contain hold cost serve
    support work fail expire live depend default keep allow accept pin"""
)
# After these a number tells which one is meant, and not how much.
_NAMING = _words(
    "issu ticket bug pr request step room floor line chapter page order invoic user custom task job id rfc"
)
# What one thing can do with several numbers at once.
_MANY = _words("support accept includ contain work test compat fix releas also")
# What only one version can be at a time.
_ONLY_ONE = _words("requir default current use pin minimum maximum latest instal need")


class Statement(NamedTuple):
    # Its words, but for case, articles, punctuation and contractions.
    wording: tuple[str, ...]
    # A digest of what is left without negations and values.
    topic: str
    negated: bool
    values: tuple[str, ...]
    # Whether other values may be true as well.
    many: bool


def statement(text: str) -> Statement:
    wording = _wording(text) or [text.strip()]
    words, negated = [], False
    for before, word, after in zip(["", *wording], wording, [*wording[1:], ""], strict=False):
        if word in _NEGATIONS and after != "only":
            negated = not negated
        elif word in _OPPOSITES or (word == "off" and before in ("is", "are", "turned")):
            negated = not negated
            words.append(_OPPOSITES.get(word, "on"))
        elif word not in _FILLERS and (before, word) not in (
            ("no", "longer"),
            ("no", "more"),
            ("any", "more"),
        ):
            words.append(_SAME_VERB.get(word) or _DIGITS.get(word, word))
    roots = stems(words)
    shape, values = list[str](), []
    for place, word in enumerate(words):
        if not _is_value(words, roots, place):
            shape.append(roots[place])
            continue
        # "On port 80" and "on 80" are about the same.
        if shape and shape[-1] in ("port", "version"):
            shape.pop()
        shape.append("#")
        values.append(word.removeprefix("v"))
    topic = hashlib.sha256(" ".join(shape).encode()).hexdigest()[:16]
    return Statement(tuple(wording), topic, negated, tuple(values), not _MANY.isdisjoint(roots[1:]))


def contradict(one: Statement, other: Statement) -> bool:
    if one.topic != other.topic:
        return False
    if one.values == other.values:
        return one.negated != other.negated
    return not (one.negated or other.negated or one.many)


def _wording(text: str) -> list[str]:
    words = []
    for token in _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold().replace("’", "'")):
        if contraction := _CONTRACTION.fullmatch(token):
            words += [contraction[1], "not"]
        elif _THOUSANDS.fullmatch(token):
            words.append(token.replace(",", ""))
        else:
            words += _SPELLED_OUT.get(token, token).split()
    # In "plan A is dead" and "use plan A" it is no article.
    return [
        word
        for word, after in zip(words, [*words[1:], "is"], strict=True)
        if word not in _ARTICLES
        or (word == "a" and (after in _VERBS or f"{after}"[:-1] in _VERBS - {"work"}))
    ]


def _is_value(words: list[str], roots: list[str], place: int) -> bool:
    """Whether a word is what the fact says of a thing, and not part of that thing's name."""
    if not _VALUE.fullmatch(words[place]) or (place and roots[place - 1] in _NAMING):
        return False
    before, after = roots[:place], roots[place + 1 :]
    in_subject = 0 < place <= 3 and bool(after) and _VERBS.isdisjoint(before[1:])
    if not in_subject or not (after[0] in _VERBS or words[place + 1].endswith("ed")):
        # In "server 1 hosts the wiki" the verb is unknown, but one word cannot be both a subject and a verb.
        return not (place == 1 and after and words[0][-1] != "s" and roots[0] not in _VERBS)
    return "." in words[place] and not _ONLY_ONE.isdisjoint(after[1:])
