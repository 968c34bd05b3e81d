"""The output of a call that shows secrets, with its names kept and its values gone."""

import re

from smithd.masking.files import Shown, secret_file
from smithd.masking.words import is_name, speaks_of_secrets
from smithd.text import without_escapes

WITHHELD = "[masked:withheld]"

# What a read tool, grep or diff puts before a line.
_MARGIN = re.compile(
    r"(?:Output: |Stdout: )?(?: {0,9}(?:L|Line )?\d{1,7}(?:→|\t|\| ?|: ?(?!\d)|-(?=[A-Z#]))"
    r"|[\w~./-]{0,200}[./][\w-]{0,40}(?:env|rc|credentials|config)[\w.-]{0,40}:(?:\d{1,7}:)?|[<>] "
    r"|[+-](?=[A-Za-z#\[]))?"
    r"[ \t]*+"
)
# What agents' tools, and head, diff and PEM, put around the content.
_FRAME = re.compile(
    r"(?:Exit [Cc]ode:? -?\d{1,3}|Wall time: [\d.]{1,12} seconds|Output:|Chunk ID: \w{1,12}"
    r"|(?:Original token count|Total output lines|Process Group PGID): \d{1,9}"
    r"|Process (?:exited with code|running with session ID) -?\d{1,9}|(?:Command|Directory): .*"
    r"|[A-Z][\w ]{1,20}: \((?:none|empty)\)|\([A-Z][a-z]+ [\w ,.=-]{1,90}\)|<(?:path|type)>.*"
    r"|</?[a-z_-]{1,30}>|<exited with exit code \d{1,3}>|==> .{1,300} <=="
    r"|-----(?:BEGIN|END) [A-Z\d ]{1,40}-----"
    r"|(?:---|\+\+\+|diff --git) [\w./ -]{1,300}|@@ [\d ,+-]{1,40} @@|```\w{0,12}|The file .{1,300} updated.*"
    r"|(?:un|not )?set|missing|empty|None|null|undefined|File created successfully.*|Shell cwd was reset.*"
    r"|Found \d{1,9} (?:file|match|line).*|gpg: .*"
    r"|\[[A-Za-z][\w .-]{0,60}\]|[\W_]{0,3}|[-= \t]++"
    r"|[\]}) ,]++)"
)
_ERROR = re.compile(
    r"(?:<tool_use_error>)?(?:error|fatal|warning|usage)\b[: ]"
    r"|.{0,300}?(?:no such file|(?:permission|access) ?denied"
    r"|not (?:be )?(?:found|logged|set|exist|permitted|signed|in the password)|is a directory|error occurred"
    r"|no (?:\w+ ){0,2}found|unable to |cannot |can't |could not |failed to |was (?:rejected|blocked|denied)"
    r"|doesn't want to|interrupted by user|timed out|please run)",
    re.IGNORECASE,
)
_VARIABLE = re.compile(
    r"(?P<comment>[#;]++ ?)?(?:export |declare -x |set )?"
    r"(?P<name>[A-Za-z_][\w.-]{0,99}+|[/@][\w./:@-]{1,200}+)"
    r"(?P<sign>[ \t]{0,40}+=(?!=)[ \t]?)"
)
_FIELD = re.compile(
    r"(?:- )?(?P<name>[A-Za-z_.][\w./-]{0,99}+(?: [A-Za-z]{1,20}+){0,2})(?::(?: ++|\Z)|\t++| {2,}+)"
)
_NETRC = re.compile(r"(?:\A| )(?:password|account) ++(\S++)")
_NETRC_LINE = re.compile(r"(?:(?:machine|login|password|account) ++\S++ *+|default *+)++")
_JSON_LINE = re.compile(r"""[\[{]++ *+"|"[^"]{0,200}+" ?:""")
_JSON_VALUE = re.compile(
    r'(?P<name>"(?:\\.|[^"\\])*+" ?: ?)?+(?P<value>"(?:\\.|[^"\\])*+"?|-?\d[\d.eE+-]*+)?'
)
# Fields that say which secret this is.
_LABELS = {"apiVersion", "kind", "name", "namespace", "type", "Name", "ARN", "Key"}
_UPPER_NAME = re.compile(r"[A-Z][A-Z\d]*+(?:_[A-Z\d]++)++|[A-Z]{2,12}")
_PLAIN_COMMENT = re.compile(
    r"[#;][\W_]*+(?:[A-Za-z][a-z]*+(?:[A-Z]{1,4}[a-z]*+)?(?:[ ,.:()/'-]++|\Z))*+[\W_]*+"
)
# Plain words may still give a password: "# old: plum", "# the login is bo plum", "# password plum".
_TELLING_COMMENT = re.compile(
    r": *+\w|\w / \w|\b(?:is|was|old|previous(?:ly)?) \w|[a-z]{15}"
    r"|\b(?:pass(?:word|wd|phrase)?|pwd?|pin|log ?in|secret|token|key) (?!(?:for|of|to|keys?|settings)\b)\w",
    re.IGNORECASE,
)
# A search names each file that it found.
_FOUND_FILE = re.compile(r"(?:File: )?((?:[\w./~-]{0,300}/)?\.?[\w.-]{1,60}):?")
_HARMLESS_VALUE = re.compile(
    r"\d{1,5}(?:\.\d{1,3})?[a-z%]{0,2}|true|false|null|\S{1,200}+(?: [a-z_]{1,30}=\S{1,200}+)++"
)
_MAY_BE_BARE = re.compile(r"\S++|[a-z ]++")
_FILE_NAME = re.compile(r"[\w./@~-]{1,200}(?:\.[a-z]{1,5}|/)|[\d.:,%v-]{1,20}")


def withhold(text: str, shown: Shown) -> str:
    lines = without_escapes(text).split("\n")
    places = [place for place, line in enumerate(lines) if not _FRAME.fullmatch(line.strip())]
    ends = places[:1] * (Shown.FIRST in shown) + places[-1:] * (Shown.LAST in shown)
    changed, reminder, quote = False, False, ""
    for place, line in enumerate(lines):
        # Claude Code adds a note of its own to what it reads.
        reminder = line.startswith("<system-reminder>") or (reminder and "</system-reminder>" not in line)
        start, end = len(_MARGIN.findall(line[:400])[0]), len(line.rstrip())
        content = line[start:end]
        if reminder or _FRAME.fullmatch(content) or _FRAME.fullmatch(line.strip()):
            quote = "" if quote and quote in content else quote
            continue
        if quote:
            safe, quote = WITHHELD, "" if quote in content else quote
        else:
            safe = _line(
                content,
                Shown.BARE
                if place in ends and _MAY_BE_BARE.fullmatch(content) and "[masked:" not in content
                else shown,
            )
            quote = _left_open(content, lines[place + 1 : place + 100]) if safe != content else ""
        if safe != content:
            lines[place], changed = line[:start] + safe + line[end:], True
    return "\n".join(lines) if changed else text


def _left_open(line: str, following: list[str]) -> str:
    """The quote that a variable's value opens, if a later line closes it."""
    value = line.partition("=")[2].lstrip()
    quote = value[:1]
    opens = quote in ("'", '"') and value.count(quote) == 1
    return quote if opens and any(each.rstrip().endswith(quote) for each in following) else ""


def _line(line: str, shown: Shown) -> str:
    mixed = Shown.MIXED in shown
    if line == WITHHELD or _names_a_file(line):
        return line
    if Shown.VARIABLES in shown and (found := _VARIABLE.match(line)) and _is_label(found["name"], shown):
        value, upper = line[found.end() :], found["name"].isupper()
        # Code has spaces around the sign, and logs have counts.
        code = " " in found["sign"] and not upper and Shown.FIELDS not in shown
        if mixed and (code or (not upper and _HARMLESS_VALUE.fullmatch(value))):
            return line
        return line[: found.end()] + _value(value)
    if Shown.FIELDS in shown and _JSON_LINE.match(line):
        return _JSON_VALUE.sub(lambda found: _json_value(found, mixed), line)
    if Shown.FIELDS in shown and _NETRC_LINE.fullmatch(line):
        return _NETRC.sub(lambda found: found[0].removesuffix(found[1]) + WITHHELD, line)
    if " " in line and _ERROR.match(line):
        return line
    field = _FIELD.match(line) if Shown.FIELDS in shown or (Shown.VARIABLES in shown and not mixed) else None
    if field and _is_label(field["name"], shown):
        value = line[field.end() :]
        stays = field["name"] in _LABELS or (mixed and not _may_be_secret(value, field["name"]))
        return line if stays else line[: field.end()] + _value(value)
    if mixed:
        head, space, last = line.rpartition(" ")
        bare = (
            Shown.BARE in shown
            and _may_be_secret(last)
            and (not head or (len(last) >= 16 and head != "commit"))
        )
        return head + space + WITHHELD if bare else line
    if Shown.VARIABLES in shown and _UPPER_NAME.fullmatch(line):
        return line
    if Shown.VARIABLES in shown and _PLAIN_COMMENT.fullmatch(line) and not _TELLING_COMMENT.search(line):
        return line
    return f'"{WITHHELD}"{"," * line.endswith(",")}' if line.startswith('"') else WITHHELD


def _names_a_file(line: str) -> bool:
    found = _FOUND_FILE.fullmatch(line)
    return bool(found and ("/" in line or found[1].startswith(".env")) and secret_file(found[1]))


def _is_label(name: str, shown: Shown) -> bool:
    """As opposed to the start of a bare secret, such as base64 with its padding."""
    if Shown.BARE not in shown:
        return len(name) < 40 or "_" in name or "." in name
    return name[0] in "/@" or bool(_UPPER_NAME.fullmatch(name) or is_name(name.replace(" ", "_")))


def _value(value: str) -> str:
    if value in ("", '""', "''", "|", "|-", ">", ">-", "{", "[", "{}", "[]"):
        return value
    return f"{value[0]}{WITHHELD}{value[0]}" if value[0] in "\"'" else WITHHELD


def _json_value(found: re.Match[str], mixed: bool) -> str:
    field, value = found["name"] or "", found["value"]
    name = field.strip('": ')
    if value in (None, '""') or name in _LABELS or (mixed and not _may_be_secret(value.strip('"'), name)):
        return found[0]
    return f'{field}"{WITHHELD}"'


def _may_be_secret(value: str, name: str = "") -> bool:
    """Among other output, where words, numbers and file names are likelier to be that."""
    if value.lstrip("\"'").startswith("[masked:"):
        return False
    if value and speaks_of_secrets(name) and name != "PASS":
        return True
    plain = " " in value or is_name(value) or _FILE_NAME.fullmatch(value)
    return len(value) >= 8 and not plain and not value.startswith(("http://", "https://"))
