"""A fact's words, without what makes no difference: articles, contractions, and the case of plain words.

Signs are kept, since C++ is not C and -5 is not 5. A copy of a fact does less harm than a fact that is lost.
"""

import re
import unicodedata
from itertools import pairwise


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A quotation, or else all up to the next space.
_CHUNK = re.compile(r"""`[^`]+`(?![^\s.,;:!?])|(?:"[^"]*"|'[^']*'|“[^”]*”)(?![^\s.,;:!?])|\S+""")
_PAUSE = re.compile(r"""(.*[\w)\]%+#"'`”])([,;:.])""", re.DOTALL)
_LAST_STOP = re.compile(r"""(?<=[\w)\]%+#"'`”])[.!]$""")
_APOSTROPHE = re.compile(r"(?<=\w)’(?=\w)|(?<=n)[`´‘ʼ](?=t\b)")
_PLAIN = re.compile(r"[^\W\d_]+(?:'[a-zA-Z]{1,2})?")
_THOUSANDS = re.compile(r"[$€£]?\d{1,3}(?:,\d{3})+")
_CONTRACTION = re.compile(r"(do|does|did|is|are|was|were|has|have|had|should|would|could|must|need)n'?t")
_SPELLED_OUT = {
    "can't": "can not",
    "cannot": "can not",
    "cant": "can not",
    "won't": "will not",
    "wont": "will not",
    "ain't": "is not",
    "shan't": "shall not",
    **{f"{word}'s": f"{word} is" for word in ("it", "there", "he", "she", "that")},
}
_SHORTENED = {"m": "am", "re": "are", "ve": "have", "ll": "will"}

# Other words in capitals may be names in a program, such as PATH, or units, such as MB.
_ANY_CASE = word_set("i not never always api ci db url http https cpu gpu ui ssh dns sql json pr ok")
# In lower case they mean the same, as Turkey and Bill do not.
_ONLY_NAMES = word_set(
    """redis postgres postgresql docker kubernetes linux git github gitlab jenkins kafka django nginx
    terraform monday tuesday wednesday thursday friday saturday sunday"""
)
# A sentence with one of these speaks of a name, whose case counts.
_NAMING = word_set(
    """alias argument attribute branch bucket called class code column command constant directory enum env
    export field file flag folder function header id identifier import interface key label login macro method
    module name named namespace option package parameter passphrase password path prefix property queue repo
    schema script spelled string struct suffix symbol table tag target token topic type username value
    variable"""
)
# Before these, "a" is a name or changes the sense.
_AFTER_NO_ARTICLE = word_set(
    "is was has can will should must and or to in on for of with few little needs uses runs fails works"
)


def words_of(text: str) -> list[str]:
    """A word that stands as it was quoted may have spaces. Punctuation within the text counts as words."""
    text = _LAST_STOP.sub("", unicodedata.normalize("NFC", _APOSTROPHE.sub("'", text)).strip())
    written: list[str] = []
    for chunk in _CHUNK.findall(text):
        pause = _PAUSE.fullmatch(chunk)
        written += pause.groups() if pause else [chunk]
    shouted = text.isupper() and sum(len(word) > 1 and word.isalpha() for word in written) > 2
    names = any(word.lower().removesuffix("s") in _NAMING or word.lower() in _NAMING for word in written)
    plain = [word for word in written if _PLAIN.fullmatch(word)]
    headline = len(plain) > 2 and all(word[0].isupper() for word in plain)
    words: list[str] = []
    for before, word, after in zip([".", *written], written, [*written[1:], ""], strict=False):
        # A number after it makes a name of it in any case: Python 3, Room 12.
        any_initial = not names and (headline or after[:1].isdigit() or word.lower() in _ONLY_NAMES)
        if _PLAIN.fullmatch(word) and (shouted or _has_plain_case(word, before == ".", any_initial)):
            word = word.lower()
        if word == "not" and words and words[-1].endswith("'s"):
            words[-1:] = [words[-1][:-2], "is"]
        words += _spelled_out(word)
    return [word for word, after in pairwise([*words, ""]) if not _is_article(word, after)]


def _is_article(word: str, after: str) -> bool:
    return word in ("a", "an", "the") and after[:1].isalnum() and after not in _AFTER_NO_ARTICLE


def _has_plain_case(word: str, opens: bool, any_initial: bool) -> bool:
    """Whether its capitals say nothing."""
    lower = word.lower()
    if lower in _ANY_CASE or lower.startswith("i'"):
        return True
    if word[1:] != lower[1:] or lower.endswith("file"):
        return False
    return opens or (len(word) > 1 and any_initial)


def _spelled_out(word: str) -> list[str]:
    start, _, ending = word.rpartition("'")
    if start.isalpha() and ending in _SHORTENED:
        return [start, _SHORTENED[ending]]
    if contraction := _CONTRACTION.fullmatch(word):
        return [contraction[1], "not"]
    if _THOUSANDS.fullmatch(word):
        return [word.replace(",", "")]
    if word in _SPELLED_OUT:
        return _SPELLED_OUT[word].split()
    return [word[1:-1] if len(word) > 2 and word[0] == word[-1] == "`" else word]
