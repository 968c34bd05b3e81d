"""The values that a call writes to a file of secrets, such as .env."""

import re
from collections.abc import Iterator
from typing import Any

from smithd.masking import values
from smithd.masking.files import Shown, secret_file
from smithd.masking.shapes import Span

_PATH_FIELDS = ("file_path", "filePath", "path", "target_file", "absolute_path")
_TEXT_FIELD = re.compile(r"contents?|(?:file|old|new)_?(?:text|str|string)|code_edit", re.IGNORECASE)

_ENV_FILE = re.compile(r"\.env(?:rc)?(?:[.-]\w{1,20}){0,2}(?=[\s\"':;]|\Z)")
_PATCHED = re.compile(r"(?:\*\*\* (?:Add|Update) File:|\+\+\+) \S{0,200}\Z")
_END_OF_PATCH = re.compile(r"\n(?![-+ @\n])|\n--- ")
_REDIRECTED = re.compile(r"""(?:>|\btee(?: -a)? ) ?["']?[\w./~${}-]{0,200}\Z""")
_HERE_DOCUMENT = re.compile(r"""<<-? ?["']?(\w{1,40})""")
_LINE = re.compile(
    r"""^[-+ \t#\d→]{0,20}+(?:export )?[A-Za-z_]\w{0,99}+=(?:"([^"\n]++)"|'([^'\n]++)'|([^\s"']++))""", re.M
)
_ECHOED = re.compile(r"""(?:["' ]|\\n)[A-Z_][A-Z\d_]{0,99}+=([^\s"'\\>|]++)""")
_GREPPED = re.compile(r""":(?:\d{1,7}:)?(?:export )?[A-Za-z_]\w{0,99}+=["']?([^\s"'\\]++)""")
# A port, a switch, a stage or an address.
_SETTING = re.compile(
    r"[\d.]{1,5}|(?:\d{1,3}\.){3}\d{1,3}|on|off|no|dev(?:elopment)?|prod(?:uction)?|staging|test"
    r"|local(?:host)?"
    r"|debug|info|warn|error|\w{1,20}://[\w.:-]{1,100}(?:/[a-z\d_/-]{0,20})?",
    re.IGNORECASE,
)
_LONGEST_LINE = 400


def file_of(arguments: dict[str, Any]) -> Shown:
    """How the file that a tool's arguments name holds its secrets, if it does."""
    for field in _PATH_FIELDS:
        if isinstance(path := arguments.get(field), str):
            return secret_file(path)
    return Shown.NOTHING


def is_file_text(field: str) -> bool:
    return bool(_TEXT_FIELD.fullmatch(field))


def env_values(text: str) -> Iterator[Span]:
    """In a patch, a here-document or an `echo` for an .env file, and in what an edit or grep shows of one."""
    reached = 0
    for file in _ENV_FILE.finditer(text):
        if file.start() < reached or not secret_file(file[0]):
            continue
        before = text[max(file.start() - _LONGEST_LINE, 0) : file.start()].rpartition("\n")[2]
        after = text[file.end() : file.end() + _LONGEST_LINE].partition("\n")[0]
        body = file.end() + len(after)
        if _PATCHED.search(before):
            end = _END_OF_PATCH.search(text, body)
            reached = end.start() if end else len(text)
            found = [*_LINE.finditer(text, body, reached)]
        elif before.startswith("The file ") and after.startswith(" has been updated"):
            reached, found = len(text), [*_LINE.finditer(text, body)]
        elif _REDIRECTED.search(before) and (document := _HERE_DOCUMENT.search(before + after)):
            reached = text.find(f"\n{document[1]}", body) % (len(text) + 1)
            found = [*_LINE.finditer(text, body, reached)]
        elif (
            _REDIRECTED.search(before) and (echo := max(before.rfind("echo "), before.rfind("printf "))) >= 0
        ):
            found = [*_ECHOED.finditer(text, file.start() - len(before) + echo, file.start())]
        else:
            found = [line] if (line := _GREPPED.match(text, file.end())) else []
            reached = line.end() if line else reached
        for each in found:
            group = each.lastindex or 0
            value = each[group]
            if not _SETTING.fullmatch(value) and (
                "://" in value or not values.stands_in(value[: values.JUDGED])
            ):
                yield *each.span(group), "withheld"
