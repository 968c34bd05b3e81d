"""Errors without what changes from one time to the next: paths, numbers, ids and times."""

import re
from itertools import islice
from typing import NamedTuple

from smithd.turns.output import error_lines

_LINE_WIDTH = 400
_MAX_LINES = 8
_QUOTED = re.compile(r"""(?<!\w)(?:'[^'\n]{1,200}'|"[^"\n]{1,200}"|`[^`\n]{1,200}`|‘[^’\n]{1,200}’)""")
_TOKEN = re.compile(r"[\w./\\~@:+-]+")
_PATH = re.compile(r"[/\\]|\.(?:[a-z]{1,4}|swift)(?::\d+)*$")
# A compiler's or a database's code names the kind of an error, as no other number does.
_CODE = re.compile(r"[a-z]{1,5}-?\d{3,5}|#.+")
_CONSTANT = re.compile(r"\b(?!ERRORS?\b|EXCEPTION\b|EXPECTED\b)E[A-Z]{4,}\b|\bERR_\w+")
_PROGRAM = re.compile(r"command not found: ([\w.+-]+)|(?<![\w.+-])([\w.+-]+): (?:command )?not found$")
_NUMBERED = re.compile(r"\b(?:errno|http|status|code|error|signal) (\d{1,4})\b")
_VARYING = re.compile(
    r"[\d.:+-]+(?:[a-zµ]{1,3}|t[\d:.+-]+z?)?|v\d[\d.]*|(?:0x)?(?=[a-f-]*\d)[0-9a-f-]{6,}|tmp\w{6,}"
    r"|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun|utc|gmt|[ap]m"
)
_MISSING = re.compile(r"no such file|not exist|not found|enoent")
_FINDING = re.compile(r"\.\w{1,5}(?::\d+:\d+|\(\d+,\d+\))|^error\[")
_OF_CODE = re.compile(rf"{_FINDING.pattern}|\b[Aa]ssert|^CONFLICT |paths are ignored")
_ANY_ERROR = {"assert", "assertionerror", "code", "e", "error", "fail", "failed", "fatal", "npm"}
# What a name counts for, beside a word.
_NAME_WEIGHT = 0.5
# A line with a smaller share of the asked words is not compared.
_LEAST_SHARE = 0.57


class Line(NamedTuple):
    text: str
    words: frozenset[str]
    # What it is about: that which it quotes, or the file that is missing.
    names: frozenset[str]

    @property
    def essence(self) -> tuple[frozenset[str], frozenset[str]]:
        """What two lines of the same error have in common."""
        return self.words, self.names


def line_of(text: str) -> Line:
    lower = text[:_LINE_WIDTH].lower()
    quoted = [each[1:-1] for each in _QUOTED.findall(lower)]
    names = {each for each in quoted if not _PATH.search(each) and not _VARYING.fullmatch(each)}
    # A `#` makes a word a code, in which two errors must not differ.
    words = {f"#{number}" for number in _NUMBERED.findall(lower)}
    words |= {f"#{name.lower()}" for name in _CONSTANT.findall(text[:_LINE_WIDTH])}
    # Which program is missing is all that such an error says.
    words |= {f"#{after or before}" for after, before in _PROGRAM.findall(lower)}
    for token in _TOKEN.findall(_QUOTED.sub(" ", lower)):
        token = token.strip(".:+-")
        if token and not _PATH.search(token) and (_CODE.fullmatch(token) or not _VARYING.fullmatch(token)):
            words.add(re.sub(r"(?<=[-_:])\d+$", "", token) if not _CODE.fullmatch(token) else token)
    return Line(text[:_LINE_WIDTH], frozenset(words), frozenset(names))


def telling_lines(error: str) -> list[Line]:
    """The lines of an error that name it."""
    lines = {line.essence: line for line in map(line_of, error_lines(error)[:100]) if line.words}
    return list(lines.values())[:_MAX_LINES]


def missing_files(line: Line) -> set[str]:
    """The names of the files in an error that says only that one is not there."""
    if not _MISSING.search(lower := line.text.lower()):
        return set()
    paths = [token.strip(":.") for token in _TOKEN.findall(lower) if _PATH.search(token.strip(":."))]
    return {re.split(r"[/\\]", path)[-1] for path in paths}


def points_at_code(line: Line) -> bool:
    """Whether it is a compiler's or a linter's finding, a failed assertion, a conflict or an ignored file."""
    return bool(_OF_CODE.search(line.text))


def similarity(asked: Line, other: Line) -> float:
    """Mostly how much of the asked line the other has, since people paste a part of an error too."""
    codes = [{word for word in line.words if _CODE.fullmatch(word)} for line in (asked, other)]
    if all(codes) and codes[0].isdisjoint(codes[1]):
        return 0
    if _are_about_other_names(asked, other):
        return 0
    # What any error says, such as "assert" or "error", makes no two alike.
    if asked.words <= _ANY_ERROR and not asked.names & other.names:
        return float(asked.text.split() == other.text.removeprefix("E ").split())
    shared = len(asked.words & other.words) + _NAME_WEIGHT * len(asked.names & other.names)
    sizes = [len(line.words) + _NAME_WEIGHT * len(line.names) for line in (asked, other)]
    return shared and 0.7 * shared / sizes[0] + 0.3 * shared / sizes[1]


def _are_about_other_names(one: Line, other: Line) -> bool:
    """Whether two compilers' findings each name what the other does not. No edit cures both."""
    if not (_FINDING.search(one.text) and _FINDING.search(other.text)):
        return False
    # An import's name may look like a path.
    first, second = (
        line.words | {name[1:-1] for name in _QUOTED.findall(line.text.lower()) if name[1] not in "/.~"}
        for line in (one, other)
    )
    return bool(first - second and second - first)


def closest(asked: list[Line], output: str) -> tuple[float, Line, Line]:
    """The asked line and the line of an output that are most alike, and how much."""
    best = 0.0, asked[0], asked[0]
    lower, lines = output.lower(), None
    for one in asked:
        # Most outputs, and most lines of the others, lack too many words to need a closer look.
        words = [word for each in one.words if (word := each.lstrip("#")) in lower]
        if len(words) < (enough := _LEAST_SHARE * len(one.words)):
            continue
        lines = lines or list(zip(output.splitlines(), lower.splitlines(), strict=False))
        alike = (text for text, low in lines if sum(map(low.__contains__, words)) >= enough)
        for text in islice(alike, 20):
            other = line_of(text.strip())
            if (score := similarity(one, other)) > best[0]:
                best = score, one, other
            if score == 1:
                return best
    return best
