"""Secrets that their place gives away: after a telling name, in a header, or in a URL."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from smithd.masking import values
from smithd.masking.shapes import Span
from smithd.masking.values import Form

# What a name ends in, in lower case, if its value may be a secret.
NAME_ENDINGS = (
    "key",
    "key_base",
    "token",
    "secret",
    "pass",
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "auth",
)

_NAME = re.compile(r"[\w.-]*", re.ASCII)
_QUOTED = r"""\\?(?P<quote>["'`])(?P<quoted>[^\n"'`\\]{6,4000}+)\\?(?P=quote)"""
# Most clues end here, in one failed match.
_VALUE = re.compile(
    rf"(?:{values.SUFFIX})?(?P<sign>"
    r"""\\?["']?\]?(?:\*\*)?[ \t]{0,60}+"""
    r"(?::=|=>|:[ \t]?\w{3,9}[ \t]?=|=(?!=)|:\*\*(?= )|:(?!:))[ \t]{0,60}+"
    r"""(?P<list>\[\s{0,60}+(?=\\?["']))?"""
    r"""|["']? |(?P<argument>["'], ?(?=["']))|(?P<element>>(?=[^\s<]{6,200}+</))"""
    r"""|(?P<entry>["']?\r?\n[ ]{0,60}+value:[ ]))"""
    rf"(?:b?{_QUOTED}"
    r"""|(?=[^\s"'`\\]{6})(?P<bare>[^\s"'`\\,;&|<>(){}\[\]\x80-\U0010ffff]{1,1000}+))"""
)
_NEXT_ITEM = re.compile(rf",\s{{0,60}}+{_QUOTED}")
_MOST_ITEMS = 20
# What else a shell's word may hold, if it is a password and no second command or parameter.
_REST_OF_WORD = re.compile(r"(?:[,;&(\[{]?[A-Za-z\d!#%*+@^?_\xc0-\u052f-]{1,60}+){1,8}+(?![=./:$(\[])")
# A digit that does not merely end a command's name, as that of `;python3` does.
_MIXED_DIGIT = re.compile(r"\d[^\d]|\d\d")
_SETTER = re.compile(r"""(?:define|[sS]etenv|setProperty)\( ?["']\Z""")
_ENTRY_NAME = re.compile(r"""name: ["']?\Z""")

_URL_PASSWORD = re.compile(r"://[^\s/:@\"'<>]{0,200}+:([^\s/\"'<>]{1,300})@(?!sha\d{3}:)[\w\[]")
_PERCENT_ENCODED = re.compile(r"%[2-7][0-9A-Fa-f](?!.*%\Z).{5}")
_AUTHORIZATION = re.compile(
    r"(?:Bearer|bearer|uthorization\W{1,6}(?:Basic|[Tt]oken)) ([\w.~+/-]{12,}+=*)", re.ASCII
)
_CURL_USER = re.compile(
    r"curl(?= )(?>\\\r?\n|[^\n]){0,500}?\s(?:-[A-Za-z]{0,4}u|--user) "
    r"""["']?[^\s:"']{0,200}+:([^\s"']{4,}+)"""
)
# Not Docker's `--name mysql -p3306:3306`, nor a long option with one dash.
_MYSQL_PASSWORD = re.compile(
    r"(?:mysql(?:dump|admin)?|mariadb)(?= -)[^\n|;&]{0,300}? -p"
    r"(?![\d.]{1,15}:|assword|rotocol|ort=|rint|rune)"
    r"""["']?([^\s"'`;|)]{6,}+)"""
)


def assigned(text: str, clue_end: int) -> list[Span]:
    """The values after a name that are literals and look secret."""
    found = _VALUE.match(text, clue_end)
    if not found:
        return []
    backwards = text[max(clue_end - 60, 0) : clue_end][::-1]
    name = _NAME.findall(backwards)[0][::-1]
    name_start = clue_end - len(name)
    form = _form(found, name, before=text[max(name_start - 16, 0) : name_start])
    if not form:
        return []
    if found["list"]:
        return list(_items(text, found, name))
    start, end = found.span("quoted") if found["quoted"] else _bare_span(text, found, form)
    kind = values.secret_kind(name, text[start:end], form)
    return [(start, end, kind)] if kind else []


def _form(found: re.Match[str], name: str, before: str) -> Form | None:
    """How the value is written, or None if nothing is assigned here."""
    sign, quoted = found["sign"], bool(found["quoted"])
    if not sign.strip(" \"'"):
        # A space assigns only after an option, in `aws configure set`, and in SQL.
        if name.startswith("--") or before.endswith("configure set "):
            return "literal" if quoted else "bare"
        sql = name == "PASSWORD" or (name == "password" and before.endswith(("with ", "encrypted ")))
        return "literal" if sql and found["quote"] == "'" else None
    if found["argument"]:
        return "literal" if _SETTER.search(before) else None
    if found["element"]:
        return "line" if before.endswith("<") else None
    if found["entry"]:
        return "literal" if _ENTRY_NAME.search(before) else None
    if before.endswith("[masked:") or (sign == ":" and before.endswith((":", "${"))):
        return None  # A part of a marker, of a name such as an ARN, or of a shell's expansion.
    if "**" in sign:
        return "bare"  # Prose, in which quotes mark code too.
    if name == "PASS" and sign.startswith(":") and not quoted:
        return None  # A test's verdict.
    # As in a shell or an .env file, where a bare word is a literal and not a variable.
    if sign == "=" and (name.isupper() or name.startswith("--")):
        return "shell"
    if quoted:
        return "literal"
    if ":" in sign:
        return "line" if found.string[found.end() : found.end() + 1] in ("", "\n", "\r") else "bare"
    # A connection string, or a Java property.
    setting = before.endswith(";") or (name.count(".") >= 2 and not name.startswith(("self.", "this.")))
    return "line" if sign == "=" and setting else "bare"


def _bare_span(text: str, found: re.Match[str], form: Form) -> tuple[int, int]:
    """Where an unquoted value lies. The span is empty if the value is a call, an index or a generic type."""
    start, end = found.span("bare")
    value = found["bare"]
    if found["element"]:
        return start, text.index("<", start)
    opens = text[end : end + 1] in ("(", "[", "<", "{")
    if form == "shell" and (rest := _REST_OF_WORD.match(text, end)):
        call = opens and (values.WORDS.fullmatch(value) or text.startswith((")", "]", "}", ","), rest.end()))
        if not call and _MIXED_DIGIT.search(rest[0]) and (not opens or values.scrambled(rest[0])):
            return start, rest.end()
    return start, start if opens else start + len(value.rstrip(".:"))


def _items(text: str, first: re.Match[str], name: str) -> Iterator[Span]:
    found: re.Match[str] | None = first
    for _ in range(_MOST_ITEMS):
        if not found or not found["quoted"]:
            return
        if kind := field_kind(name, found["quoted"], listed=True):
            yield *found.span("quoted"), kind
        found = _NEXT_ITEM.match(text, found.end())


def field_kind(name: str, value: str, listed: bool = False) -> str | None:
    """The kind of secret that a JSON field, or an item of its list, holds, if any."""
    name = values.without_suffix(name) if "_" in name else name
    if len(value) > 4000 or not name.lower().endswith(NAME_ENDINGS):
        return None
    # Such lists mostly hold rules or error codes, so more is asked of an item.
    if listed and not (values.scrambled(value) and not any(sign in value for sign in ":,|")):
        return None
    return values.secret_kind(name, value, "literal")


def url_passwords(text: str) -> Iterator[Span]:
    for found in _URL_PASSWORD.finditer(text):
        password = found[1]
        if _PERCENT_ENCODED.match(password):
            # An encoded @ or % is that very character, but a template may have been encoded whole.
            password = unquote(password).lstrip("@%")
        if not values.stands_in(password):
            yield *found.span(1), "password"


def curl_passwords(text: str) -> Iterator[Span]:
    return _literal_passwords(_CURL_USER, text)


def mysql_passwords(text: str) -> Iterator[Span]:
    return _literal_passwords(_MYSQL_PASSWORD, text)


def _literal_passwords(pattern: re.Pattern[str], text: str) -> Iterator[Span]:
    return (
        (*found.span(1), "password") for found in pattern.finditer(text) if not values.stands_in(found[1])
    )


def authorizations(text: str) -> Iterator[Span]:
    for found in _AUTHORIZATION.finditer(text):
        if not values.stands_in(value := found[1].rstrip(".")) and not values.WORDS.fullmatch(value):
            yield found.start(1), found.start(1) + len(value), "token"
