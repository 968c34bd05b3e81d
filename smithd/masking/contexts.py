"""Secrets that their place gives away: after a telling name, in a header, or in a URL."""

import re
from collections.abc import Iterator

from smithd.masking.shapes import Span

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
_VALUE = re.compile(
    r"""(?P<sign>\\?["']?\]?(?:[ \t]{0,8}(?::=|=>|:[ \t]?\w{3,9}[ \t]?=|=(?!=)|:(?!:))[ \t]{0,8}| ))"""
    r"""(?:\\?(?P<quote>["'`])(?P<quoted>[^\n"'`\\]{6,4000}+)\\?(?P=quote)"""
    r"""|(?P<bare>[^\s"'`\\,;&|<>(){}\[\]\x80-\U0010ffff]{6,4000}+))"""
)
_PASSWORD_NAME = re.compile(r"(?:pass(?:word|wd|phrase)|(?:^|[_.-])pass|[_.-]pwd)$")
_SECRET_NAME = re.compile(
    r"(?:(?:api|access|secret|private|auth|signing|encryption|master|account|license|app)"
    r"[_.-]?key(?:_base)?"
    r"|secret|(?<!page)(?<!page_)(?<!next)(?<!next_)token|(?:^|_)auth)$"
)
_PLACEHOLDER = re.compile(
    r"^[$%<{\[(@:~-]|^\.{0,2}/\w+[/.]|://|\$[{(]|\{\w*\}|\.\.\.|…|\*\*\*|^x+$|x{8}\Z"
    r"|^(?:your|my|insert|enter)[_ -]"
    r"|[_-]here$|redacted|placeholder|^(?:none|null|true|false|undefined|required|optional|string|changeme)$"
    r"|^(?:pass|password|passwd|secret|pwd)$",
    re.IGNORECASE,
)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HASH = re.compile(r"[0-9a-f]+|sha\d+[:-].*")
# Words with at most a short number, as programmers name things: `db_password`, `Sha256Hash`, `self.token2`.
_WORDS = re.compile(
    r"[_.:*&-]*+(?:(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}(?![a-z])|\d{1,3}+|[A-Za-z](?![a-z\d]))[_.:/?!-]*+)++"
)
_REFERENCE = re.compile(r"[*&]?[A-Za-z_]\w*+(?:(?:\??\.|::|->)[A-Za-z_]\w*+)+[!?]?|[A-Z]+(?:_[A-Z0-9]+)+")

_URL_PASSWORD = re.compile(r"://[^\s/:@\"'<>]{0,200}+:([^\s/\"'<>]{1,300})@[\w\[]")
_AUTHORIZATION = re.compile(
    r"(?:Bearer|bearer|uthorization\W{1,6}(?:Basic|[Tt]oken)) ([\w.~+/-]{12,}+=*)", re.ASCII
)
_CURL_USER = re.compile(r"""curl [^\n]{0,500}?(?:-u|--user) ["']?[^\s:"']*+:([^\s"']{4,}+)""")


def assigned(text: str, name_end: int) -> Span | None:
    """The value after a name, if it is a literal that looks secret."""
    found = _VALUE.match(text, name_end)
    if not found:
        return None
    backwards = text[max(name_end - 60, 0) : name_end][::-1]
    name = _NAME.findall(backwards)[0][::-1]
    if not found["sign"].strip(" \\\"']") and not name.startswith("--"):
        return None  # A space assigns only after an option.
    group = "quoted" if found["quoted"] else "bare"
    value, end = found[group], found.end(group)
    if group == "bare":
        if text[end : end + 1] in ("(", "[", "<", "{"):
            return None
        value = value.rstrip(".:")
    # As in a shell or an .env file, where a bare word is a literal and not a variable.
    shell = found["sign"] == "=" and (name.isupper() or name.startswith("--"))
    ends_line = ":" in found["sign"] and text[end : end + 1] in ("", "\n", "\r")
    if kind := _kind(name, value, literal=group == "quoted" or shell, shell=shell, ends_line=ends_line):
        return found.start(group), found.start(group) + len(value), kind
    return None


def field_kind(name: str, value: str) -> str | None:
    """The kind of secret that a JSON field holds, if any."""
    if len(value) > 4000 or not name.lower().endswith(NAME_ENDINGS):
        return None
    return _kind(name, value, literal=True, shell=False, ends_line=False)


def _kind(name: str, value: str, literal: bool, shell: bool, ends_line: bool) -> str | None:
    lower = name.lower()
    password = bool(_PASSWORD_NAME.search(lower))
    # STRIPE_KEY may well be a secret, but `cache_key` is none.
    maybe = name.isupper() and name.endswith("_KEY") and "PUBLI" not in name
    if not (password or maybe or _SECRET_NAME.search(lower)) or not value:
        return None
    if (
        _PLACEHOLDER.search(value)
        or "[masked" in value
        or (_REFERENCE.fullmatch(value) and _WORDS.fullmatch(value))
    ):
        return None
    digits, wordy = sum(map(str.isdigit, value)), bool(_WORDS.fullmatch(value))
    if password:
        if len(value) < 6 or (" " in value and not shell and "phrase" not in lower):
            return None
        if literal:
            return "password" if shell or digits or not wordy or "!" in value or " " in value else None
        named = "_" in value or "pass" in value.lower() or value.isalpha()
        return "password" if not wordy or (ends_line and digits and not named) else None
    if " " in value or len(value) < (8 if shell else 12) or value.isdigit():
        return None
    if _UUID.fullmatch(value) or _HASH.fullmatch(value):
        # Only a name that leaves no doubt makes a hash or a UUID a secret.
        return "secret" if lower != "token" and _SECRET_NAME.search(lower) and len(value) >= 16 else None
    if not wordy:
        return "secret" if digits or (literal and not value.islower()) or len(value) >= 24 else None
    if shell and _SECRET_NAME.search(lower):
        return "secret" if digits or len(value) >= 16 else None
    return "secret" if literal and digits >= 3 and lower != "token" and _SECRET_NAME.search(lower) else None


def url_passwords(text: str) -> Iterator[Span]:
    return _literal_passwords(_URL_PASSWORD, text)


def curl_passwords(text: str) -> Iterator[Span]:
    return _literal_passwords(_CURL_USER, text)


def _literal_passwords(pattern: re.Pattern[str], text: str) -> Iterator[Span]:
    return (
        (*found.span(1), "password") for found in pattern.finditer(text) if not _PLACEHOLDER.search(found[1])
    )


def authorizations(text: str) -> Iterator[Span]:
    for found in _AUTHORIZATION.finditer(text):
        if not _PLACEHOLDER.search(value := found[1].rstrip(".")) and not _WORDS.fullmatch(value):
            yield found.start(1), found.start(1) + len(value), "token"
