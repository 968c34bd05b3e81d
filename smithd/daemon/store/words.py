"""How text becomes the words of the index.

Case and accents are folded away, and anything but letters and digits separates words. In scripts that
are written without spaces each character is a word, so that a phrase finds any stretch of them.

The index has no copy of the text: a delete replays what was inserted. Whoever changes what this module
returns must raise `INDEX_VERSION`, which has the index rebuilt.
"""

import functools
import re
import unicodedata
import zlib
from bisect import bisect_right
from collections.abc import Callable

from smithd.text import without_escapes

INDEX_VERSION = f"2/{unicodedata.unidata_version}"

# Longer words, such as base64, are indexed, but not searched for their parts.
MAX_WORD_BYTES = 128

# Thai, Lao, Myanmar, Khmer, Chinese, Japanese and Korean, as ranges of a regular expression.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"

# Tags stand among an entry's words, so that the index applies filters. No word can hold this sign.
TAG_SIGN = "§"
# Marks an entry that has text which the vocabulary does not show: escape codes, or overlong words.
IRREGULAR = f"{TAG_SIGN}irregular"

_UNSPACED = re.compile(f"([{UNSPACED}])")
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
# Latin, Greek and Cyrillic accents, Hebrew and Arabic vowel points, and variation selectors.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\u1dc0-\u1dff\ufe00-\ufe0f]")
# Letters whose accent Unicode does not take apart.
_STROKED = str.maketrans("øłđħı", "oldhi")
_ASCII = bytes(c if c > 127 else ord(chr(c).lower()) if chr(c).isalnum() else 32 for c in range(256))
_ONLY_ASCII = _ASCII[:128] + b" " * 128
_LOW = bytes(range(128))
_WORD_OR_SPACE = bytes(c if c == 32 else ord("w") for c in range(256))
_OVERLONG = b"w" * (MAX_WORD_BYTES + 1)


class _Letters(dict[int, str]):
    """A table for `str.translate` that folds each character when it is first met."""

    def __missing__(self, code: int) -> str:
        plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", chr(code)).casefold())
        plain = unicodedata.normalize("NFC", _ACCENTS.sub("", plain)).translate(_STROKED)
        self[code] = "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in plain)
        return self[code]


_LETTERS = _Letters()


def _fold_run(run: re.Match[str]) -> str:
    letters = unicodedata.normalize("NFKC", run[0]).translate(_LETTERS)
    return letters if letters.isascii() else " ".join(_UNSPACED.split(letters))


def beyond_ascii(data: bytes) -> set[str]:
    return set(data.translate(None, _LOW).decode())


def _has_only_ascii_words(data: bytes) -> bool:
    """Most texts have nothing beyond ASCII but a few dashes and arrows."""
    return data.isascii() or all(_LETTERS[ord(c)].isspace() for c in beyond_ascii(data))


def fold(text: str) -> bytes:
    """The text's words in UTF-8, with one or more spaces between them."""
    return fold_utf8(text.encode())


def fold_utf8(data: bytes) -> bytes:
    if _has_only_ascii_words(data):
        return data.translate(_ONLY_ASCII)
    return _NON_ASCII.sub(_fold_run, data.decode()).encode().translate(_ASCII)


def split(text: str) -> list[str]:
    return [word.decode() for word in fold(text).split()]


def indexed(text: str) -> bytes:
    """What the index gets of a text."""
    plain = without_escapes(text)
    words = fold(plain)
    if plain is not text or _OVERLONG in words.translate(_WORD_OR_SPACE):
        return b"%s %s" % (words, IRREGULAR.encode())
    return words


def shadow(text: str) -> tuple[str, Callable[[int], int]]:
    """The folded text for finding matches in, and a map from its offsets to the original's."""
    if text.isascii() or _has_only_ascii_words(text.encode()):
        return text.encode("ascii", "replace").translate(_ASCII).decode(), int
    letters = _NON_ASCII.sub(lambda run: run[0].translate(_LETTERS), text)
    folded = letters.encode().translate(_ASCII).decode()
    if len(folded) == len(text):
        return folded, int
    return folded, _way_back(text)


def _way_back(text: str) -> Callable[[int], int]:
    # Of each character that folds to more or fewer: where it starts and ends when folded, and its place.
    odd, shift = [(-1, 0, -1)], 0
    for run in _NON_ASCII.finditer(text):
        for place, character in enumerate(run[0], run.start()):
            if (length := len(_LETTERS[ord(character)])) != 1:
                odd.append((place + shift, place + shift + length, place))
                shift += length - 1
    starts = [start for start, _, _ in odd]

    def back(folded: int) -> int:
        _, end, place = odd[bisect_right(starts, folded) - 1]
        return place if folded < end else place + 1 + folded - end

    return back


def ascii_lower(text: str) -> str:
    """What SQLite's `lower` gives."""
    return text.encode().lower().decode()


def tag(field: str, value: str) -> str:
    """A word that stands for a field's value. Two values may share one, so SQL checks the field too."""
    return f"{TAG_SIGN}{zlib.crc32(f'{field}={value}'.encode()):x}"


@functools.lru_cache(maxsize=4096)
def tags(fields: tuple[str, ...], values: tuple[str | None, ...]) -> bytes:
    pairs = zip(fields, values, strict=True)
    return "".join(f" {tag(field, value)}" for field, value in pairs if value is not None).encode()
