"""Whether two facts say the same, or cannot both be true. It goes by their wording, in English."""

import hashlib
import re
import unicodedata
from typing import NamedTuple

from smithd.recall.english import stems

# Signs within and after a word belong to it: C++ is not C#, and 1.5 is not 15.
_TOKEN = re.compile(
    r"(?:(?<!\w)[-./~$#]{1,20}+)?\w+(?:[-.,:/'+@]+\w+)*[+#%]*"
    r"|[<>=!]=|[<>≤≥≠€£¥\u2600-\u27bf\U0001f000-\U0001faff]"
)
_APOSTROPHE = re.compile(r"’|(?<=n)[`´‘ʼ](?=t\b)")
# A name with its port or version: localhost:8080, node:18, python3.11.
_NUMBERED = re.compile(r"(.*[a-z]):(\d[\d.]*)|([a-z]{2,})(\d+\.[\d.]+)")
# What is denied or counted in a condition says when a fact holds, and not what holds.
_CONDITION = re.compile(
    r"\b(?:if|when|whenever|unless|until|while|because)\b(?:[^,;]|,(?=\d))*", re.IGNORECASE
)
# "9090, not 8080" says 9090.
_REJECTED = re.compile(r"(?:, not| instead of| rather than) [^,;]{1,100}$", re.IGNORECASE)
_DURATION = re.compile(
    r"(?<![\w.,-])(\d{1,9}(?:\.\d{1,9})?) ?(ms|s|h|d|(?:millisecond|sec|second|min|minute|hour|day|week)s?)\b"
)
_MILLISECONDS = {"ms": 1, "mil": 1, "s": 1e3, "min": 6e4, "h": 36e5, "d": 864e5, "w": 6048e5}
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
    **{f"{word}'s": f"{word} is" for word in ("it", "there", "he", "she", "that")},
}
_SHORTENED = {"m": "am", "re": "are", "ve": "have", "ll": "will"}


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ARTICLES = _words("a an the")
_NEGATIONS = _words("not no never none nor neither")
# A word that is another one, negated.
_OPPOSITES = {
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
    **{
        f"un{word}": word
        for word in _words("able available safe stable supported used necessary reachable set")
    },
}
# They come and go with a negation or a change, and say nothing of their own.
_FILLERS = _words("do does did any some now currently still always ever anymore yet actually instead")
_SAME_VERB = {"are": "is", "am": "is", "has": "have", "were": "was"}
# "It ran" is denied by "it did not run".
_PAST = {"had": "have", "ran": "run", "went": "go", "broke": "break", "took": "take", "built": "build"}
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
_MANY = _words(
    "support accept includ contain work test compat fix releas allow block open fail crash break appear"
)
# With these a fact is one among others, wherever they stand.
_AMONG_OTHERS = _words("also sometimes avoid")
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
    conditions = _wording(" ".join(_CONDITION.findall(text)))
    claim = _wording(_DURATION.sub(_in_milliseconds, _REJECTED.sub("", _CONDITION.sub("", text))))
    # "Some are" and "some are not" can both be true.
    if not claim or claim[0] == "some":
        conditions, claim = _wording(text) or [text.strip()], []
    words, negated = [], False
    for before, word, after in zip(["", *claim], claim, [*claim[1:], ""], strict=False):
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
    roots = stems([_PAST.get(word, word) for word in words])
    shape, values, many = list[str](), list[str](), not _AMONG_OTHERS.isdisjoint(words)
    for place, word in enumerate(words):
        if not _is_value(words, roots, place):
            shape.append(roots[place])
            continue
        # "On port 80" and "on 80" are about the same.
        if shape and shape[-1] in ("port", "version"):
            shape.pop()
        shape.append("#")
        many |= not values and _takes_many(words[:place], roots[:place])
        values.append(word.removeprefix("v"))
    topic = hashlib.sha256(" ".join(shape + conditions).encode()).hexdigest()[:16]
    return Statement(tuple(_wording(text) or conditions), topic, negated, tuple(values), many)


def contradict(one: Statement, other: Statement) -> bool:
    if one.topic != other.topic:
        return False
    if one.values == other.values:
        return one.negated != other.negated
    if one.negated or other.negated or one.many or other.many:
        return False
    return not all(map(_agree, one.values, other.values))


def _agree(one: str, other: str) -> bool:
    """1.0 is 1, and 3.11.4 is a 3.11."""
    short, long = sorted((one, other), key=len)
    more = r"(\..+)?" if "." in short else r"(\.0+)?"
    return bool(re.fullmatch(re.escape(short) + more, long))


def _in_milliseconds(duration: re.Match[str]) -> str:
    unit = next(size for start, size in _MILLISECONDS.items() if duration[2].startswith(start))
    return f"{float(duration[1]) * unit:f}".rstrip("0").rstrip(".") + "ms"


def _takes_many(words: list[str], roots: list[str]) -> bool:
    """Whether the last verb of these words can be true of several values. What happened can happen again."""
    for place in reversed(range(len(words))):
        word, root = words[place], roots[place]
        # In "test timeout: 30" the first word is no verb.
        if root in _MANY and (place or words[1:] in ([], ["port"])):
            return True
        if place and (word in _PAST or re.fullmatch(r".+[^e]ed", word)):
            return words[place - 1] != "is"
        if root in _VERBS and root not in _MANY:
            return False
    return False


def _wording(text: str) -> list[str]:
    words: list[str] = []
    for written in _TOKEN.findall(unicodedata.normalize("NFKC", _APOSTROPHE.sub("'", text))):
        # Case tells options, variables and paths apart: -d is not -D.
        token = written if written[0] in "-./~$" else written.casefold()
        start, _, ending = token.rpartition("'")
        if token == "not" and words and words[-1].endswith("'s"):
            words[-1:] = [words[-1][:-2], "is", "not"]
        elif start and ending in _SHORTENED:
            words += [start, _SHORTENED[ending]]
        elif numbered := _NUMBERED.fullmatch(token):
            words += filter(None, numbered.groups())
        elif contraction := _CONTRACTION.fullmatch(token):
            words += [contraction[1], "not"]
        elif _THOUSANDS.fullmatch(token):
            words.append(token.replace(",", ""))
        else:
            words += _SPELLED_OUT.get(token, token).split()
    # In "plan A is dead" and "use plan A" it is no article.
    return [
        word
        for word, after in zip(words, [*words[1:], "is"], strict=False)
        if word not in _ARTICLES
        or (word == "a" and (after in _VERBS or f"{after}"[:-1] in _VERBS - {"work"}))
    ]


def _is_value(words: list[str], roots: list[str], place: int) -> bool:
    """Whether a word is what the fact says of a thing, and not part of that thing's name."""
    if not _VALUE.fullmatch(words[place]) or (place and roots[place - 1] in _NAMING):
        return False
    if place > 3:  # Too far in to be part of the subject.
        return True
    before, after = roots[:place], roots[place + 1 :]
    in_subject = place > 0 and bool(after) and _VERBS.isdisjoint(before[1:])
    if not in_subject or not (after[0] in _VERBS or words[place + 1].endswith("ed")):
        # In "server 1 hosts the wiki" the verb is unknown, but one word cannot be both a subject and a verb.
        return not (place == 1 and after and words[0][-1] != "s" and roots[0] not in _VERBS)
    # "Python 3.11 is required" names the one version, and "port 80 is used" one port of many.
    is_version = "." in words[place] or after[1:] in (["requir"], ["need"])
    return is_version and not _ONLY_ONE.isdisjoint(after[1:])
