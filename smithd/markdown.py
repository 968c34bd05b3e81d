"""How stored text goes into Markdown: it makes no heading, HTML or image, and leaves no fence open.

What is safe here is safe in CommonMark, and with GitHub's tables and bare links.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from smithd.text import printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# A longer text is a dump. It goes into a code block, unparsed.
_LONGEST_PROSE = 200_000

_URL = r"(?P<url>://|(?i:www\.))"
_SPAN = r"(?P<span>(?<!`)(?P<ticks>`++).*?(?<!`)(?P=ticks)(?!`))"
# A link may lead to the web, or to a file and its line.
_TARGET = r" ?(?:https?://[^\s()<`\\]*+|[\w./~#%@+-]*+(?::\d[\d:-]*+)?) ?\)"
_PROSE = re.compile(
    rf"{_URL}|{_SPAN}|(?P<kept><https?://[^\s<>`|\\]++>)|\\[!-/:-@\[-`{{-~]"
    rf"|`|<(?![\s=])|!(?=\[)|(?<=\])\((?!{_TARGET})"
)
_LITERAL = re.compile(rf"{_URL}|{_SPAN}|[\\`*\[\]<~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|#$")
_WORD = re.compile(r"[^ \t]*")

# The marks of the quotes and lists that a line is in.
_MARGIN = re.compile(r"(?:[ \t>]|(?:[-+*]|\d{1,9}[.)])[ \t])*+")
_BLANK = re.compile(r"(?: {0,3}>)*+[ \t]*")
_HEADING = re.compile(r"#{1,6}(?:[ \t]+|$)")
_UNDERLINE = re.compile(r"([ \t>]*+)((?:=+|-+)[ \t]*)")
_TABLE_RULE = re.compile(r"(?=.*-)(?=.*[|:])[ \t>|:-]+")
_CELL_END = re.compile(r"(?<!\\)\||\\\\\|")
_DEFINITION = re.compile(r"\[(?:\\.|[^\]\\])*+(?:\]:|\\?$)")
# Where a backslash keeps a line from opening a list, a quote, a heading, a rule, a fence or a definition.
_BLOCK_START = re.compile(r"^(?:\d{1,9}(?=[.)](?: |$))|(?=(?:[-+*]|#{1,6})(?: |$)|[-=*_:| ]+$|[>\[]|~~~))")
_NOTE_MARK = re.compile(r"^(?:\d+\. |- | +→ )(?=\S)")


def code_span(line: str) -> str:
    longest = _longest_ticks(line)
    ticks, space = "`" * (longest + 1), " " if longest else ""
    return f"{ticks}{space}{line}{space}{ticks}"


def code_block(text: str, language: str = "") -> str:
    text = printable(text)
    fence = "`" * max(3, _longest_ticks(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def literal(text: str) -> str:
    """One line that reads as it was written, wherever it stands. Only its code spans are markup."""
    return _BLOCK_START.sub(r"\g<0>\\", _escaped(_flat(text), _LITERAL))


def heading(text: str) -> str:
    """The text of a heading, which keeps its emphasis."""
    return re.sub(r"(?<= )#(?=#*$)", r"\\#", _escaped(_flat(text), _PROSE))


def note(text: str) -> str:
    """A hand-over note, whose only blocks are its own paragraphs and lists."""
    lines = []
    for line in printable(text).split("\n"):
        rest = _NOTE_MARK.sub("", line, count=1)
        mark = line[: len(line) - len(rest)]
        lines.append(mark + _BLOCK_START.sub(r"\g<0>\\", _escaped(_flat(rest), _PROSE)))
    return "\n".join(lines)


def quoted(text: str) -> str:
    """A message, contained in a block quote."""
    return _contained(text, "> ")


def contained(text: str) -> str:
    """Text that keeps its lists, tables, emphasis and code. Its headings become bold lines."""
    return _contained(text, "")


def _contained(text: str, margin: str) -> str:
    def in_margin(text: str) -> list[str]:
        return [margin + line if line else margin.rstrip() for line in text.split("\n")]

    text = printable(text)
    if len(text) <= _LONGEST_PROSE:
        lines = in_margin(text)
        code, open_fence = _code_in(lines, tables=True)
        changed = list(_defused(lines, code))
        safe = [line for line, _ in changed] + [open_fence] * bool(open_fence)
        kept = {number for number, (_, is_code) in enumerate(changed) if is_code}
        # Only code is left as it was, so each kind of reader must still take it for code.
        readers = (True, False) if "|" in text else (True,)
        if not kept or all(_is_code(kept, safe, tables) for tables in readers):
            return "\n".join(safe)
    return "\n".join(in_margin(code_block(text)))


def _is_code(numbers: set[int], lines: list[str], tables: bool) -> bool:
    code, open_fence = _code_in(lines, tables)
    return numbers <= code and not open_fence


def _code_in(lines: list[str], tables: bool) -> tuple[set[int], str]:
    """The numbers of the lines in code blocks, and the fence that would swallow what follows the text."""
    text = "\n".join(lines)
    if not any(sign in text for sign in ("```", "~~~", "    ", "\t")):
        return set(), ""
    tokens = _block_parser(tables).parse(f"{text}\n\nend")
    blocks = [token.map for token in tokens if token.type in ("fence", "code_block") and token.map]
    numbers = {number for first, last in blocks for number in range(first, last)}
    return numbers, tokens[-1].markup if tokens[-1].type == "fence" else ""


@cache
def _block_parser(tables: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt(options_update={"html": False}).disable("reference")
    parser.core.ruler.enableOnly(["block"])
    return parser.enable("table") if tables else parser


def _defused(lines: list[str], code: set[int]) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is code."""
    in_table = after_text = False
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        if number in code or _BLANK.fullmatch(line):
            in_table = after_text = False
            yield line, number in code
            continue
        in_table = in_table or bool(_TABLE_RULE.fullmatch(following))
        rest = _MARGIN.sub("", line, count=1)
        margin = line[: len(line) - len(rest)]
        if after_text and (underline := _UNDERLINE.fullmatch(line)):
            yield f"{underline[1]}\\{underline[2]}", False
        elif marks := _HEADING.match(rest):
            title = rest[marks.end() :].rstrip()
            title = bare.rstrip() if (bare := title.rstrip("#")).endswith(" ") else title
            # A heading needs no blank lines around it, and a paragraph does.
            blank = re.sub(r"[^>\t]", " ", margin).rstrip()
            if after_text:
                yield blank, False
            yield margin + _escaped(f"**{title}**" if title else f"\\{rest}", _PROSE, in_table), False
            if not _BLANK.fullmatch(following):
                yield blank, False
        else:
            # A link's definition is not shown, and holds for the whole document.
            opens = _DEFINITION.match(rest) or rest.startswith("~~~")
            yield margin + _escaped(f"\\{rest}" if opens else rest, _PROSE, in_table), False
        after_text = True


def _escaped(line: str, markup: re.Pattern[str], in_table: bool = False) -> str:
    """Escape what the pattern finds. A backtick that opens no span on this line cannot open one at all."""
    parts, at, url_end = [], 0, 0
    while found := markup.search(line, at):
        parts.append(line[at : found.start()])
        text, at = found[0], found.end()
        # A bare link takes in backticks and backslashes, and a table cuts a span at each bar.
        in_url = found.start() < url_end
        if found["url"]:
            url_end = url_end if in_url or not (word := _WORD.match(line, at)) else word.end()
        elif found["span"] and (in_url or (in_table and _CELL_END.search(text))):
            text, at = ("&#96;" if in_url else "\\`") * len(found["ticks"]), found.end("ticks")
        elif found.lastgroup is None:
            text = f"&#{ord(text[-1])};" if in_url and text[-1] in "\\`<![]()" else f"\\{text[-1]}"
        parts.append(text)
    return "".join(parts) + line[at:]


def _flat(text: str) -> str:
    return " ".join(printable(text).split())


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
