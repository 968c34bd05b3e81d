"""Secrets in URLs, headers and cookies."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from smithd.masking import values
from smithd.masking.generated import is_generated
from smithd.masking.names import Name
from smithd.masking.shapes import Span
from smithd.masking.words import has_random_run, is_name, is_respelt, looks_random

_USER_INFO = re.compile(
    r"""(?P<user>[^\s/:"'<>?\\]{0,200}?)(?::(?P<password>[^\s"'<>\\]{1,300}?))?"""
    r"""@(?!sha\d{3}:)(?=[\w\[${])(?![^\s/"'<>?\\,]{0,200}@)"""
)
_HAS_USER = re.compile(r"""[^\s"'\\@]{0,500}+@""")
# People paste passwords without encoding their signs. Such a one ends at the last @.
_UNENCODED = re.compile(r"""[\w.%+-]{0,60}+:(?!\d{2,5}/)([^\s"'`\\]{4,128})@(?!sha\d{3}:)(?=[\w\[${])""")
# The @ was in a path, a query or another URL, if one of these came before it.
_PAST_THE_HOST = re.compile(
    r"://|@(?:localhost|[a-z\d-]++(?:\.[a-z\d-]{2,}+)++|[\w-]++:\d++)[:/?,]|[?&]\w{3,}+="
    r"|@[a-z-]++/[a-z_-]{3,}+\Z"
)
_SPLIT_PASSWORD = re.compile(r"@[^@,]{0,60}\d")
# `bob:…@db:5432` without a scheme. What precedes the @ is read backwards, and is no mailto, sip or acct.
_HOST = re.compile(
    r"(?!sha\d)(?:(?P<server>localhost|(?:\d{1,3}\.){3}\d|[\w.-]{1,99}+(?::\d\d|/\w))|[A-Za-z][\w-])"
)
_LOGIN_BACKWARDS = re.compile(
    r"""([^\s"'`:/\\,;()<>=]{6,60}+):(?!otliam|pis|tcca)[\w.-]{2,40}+(?![^\s"'`=(])"""
)
_PORT = re.compile(r"(?:\d{1,5}|\$?\{?[A-Za-z_]{0,30}(?:port|PORT)\}?|%[sd])(?:[/?#,;)\]]|\Z)")
_PERCENT_ENCODED = re.compile(r"%[2-7][0-9A-Fa-f](?!.*%\Z).{5}")
# Go's and Oracle's connection strings, read backwards from the @.
_DSN_BACKWARDS = re.compile(r"""([^\s"'`:\\]{4,100}+):\w""")
_ORACLE = re.compile(r"\w{1,40}/([^\s@\"'\\]{4,100}+)@")
_CREDENTIALS = re.compile(
    r"""(?:(?<= )|(?=[\\"'\]:=, ]))"""
    r"""(?:(?:\\?["'])?\]?[:=, ]{1,4}(?:\\?["'`])?"""
    r"""(?i:basic|token|bot|api-?key|key|ssws|digest|negotiate|oauth) )?"""
    r"(?P<value>[\w.~+/|-]{8,}+(?::[\w.~+/-]{8,}+)?+=*+)(?![(\[\w\"]\w)",
    re.ASCII,
)
_COOKIES = re.compile(
    r"""s?(?:\\?["'])?(?:: ?| ?= ?| )(?:\\?["'])?"""
    r"""((?:[\w.-]{1,60}=(?:(?!ookie)[^\s;"'\\]){0,4000}+;? ?){1,60}+)"""
)
_COOKIE = re.compile(r"([\w.-]{1,60})=([^\s;]*+)")
_SESSION_COOKIE = re.compile(r"sess|sid|auth|token|jwt|login|remember|csrf|xsrf|clearance", re.IGNORECASE)
_PARAMETER = re.compile(r"[\w%+/=.~-]{16,}+")
_WEBHOOK = re.compile(
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)(?:/[A-Z\d]{1,30}){1,3}|/api/webhooks/\d{1,30}"
    r"|/IncomingWebhook|hooks\.zapier\.com/hooks/catch/\d{1,30}|infura\.io/v3|alchemy\.com/v2)/([\w-]{6,}+)"
)


def user_info(text: str, start: int, end: int) -> Iterator[Span]:
    """After the :// of a URL."""
    if not _HAS_USER.match(text, end):
        return
    if (found := _UNENCODED.match(text, end)) and not _PAST_THE_HOST.search(found[1]):
        # Only the web's addresses have an @ in their paths.
        split = _SPLIT_PASSWORD.search(found[1]) and not text.endswith(("http", "https"), 0, start)
        if is_generated(found[1]) or (split and not values.stands_in(found[1])):
            yield *found.span(1), "password"
            return
    if not (found := _USER_INFO.match(text, end)):
        return
    user, password = found["user"], found["password"]
    # A token may take the user's place.
    if (
        len(user) >= 20
        and not text.endswith("ssh", 0, start)
        and password in (None, "x-oauth-basic", "x")
        and values.secret_kind(Name("key", "some"), user, "code")
    ):
        yield *found.span("user"), "token"
    elif (password and not _PORT.match(password)) or (password and password.isdigit()):
        if _PERCENT_ENCODED.match(password):
            # An encoded @ or % is that very character, but a template may have been encoded whole.
            password = unquote(password).lstrip("@%")
        # With a slash, it is likelier a path, such as that of a package with its version.
        plain = "/" not in password or looks_random(password)
        if plain and not user.startswith("[") and not values.stands_in(password):
            yield *found.span("password"), "password"


def login_at_host(text: str, start: int, end: int) -> Iterator[Span]:
    before = text[max(start - 102, 0) : start]
    if ":" not in before or not (found := _LOGIN_BACKWARDS.match(before[::-1])):
        return
    value, host = found[1][::-1], _HOST.match(text, end)
    # `cc:Bob1990@shop.example` is an e-mail address.
    random = is_generated(value) or has_random_run(value.rstrip("0123456789"))
    name = Name("password", "none" if is_respelt(value) else "some")
    if host and (host["server"] or random or is_respelt(value)) and values.secret_kind(name, value, "text"):
        yield start - len(value), start, "password"


def go_dsn(text: str, start: int, end: int) -> Iterator[Span]:
    found = _DSN_BACKWARDS.match(text[max(start - 110, 0) : start][::-1])
    if found and not values.stands_in(found[1][::-1]):
        yield start - len(found[1]), start, "password"


def oracle_dsn(text: str, start: int, end: int) -> Iterator[Span]:
    if (found := _ORACLE.match(text, end)) and not values.stands_in(found[1]):
        yield *found.span(1), "password"


def credentials(text: str, start: int, end: int) -> Iterator[Span]:
    """After "Bearer " or "Authorization"."""
    if not (found := _CREDENTIALS.match(text, end)):
        return
    value = found["value"].rstrip(".:")
    named = is_name(value) and len(re.findall(r"\d", value)) < 3 and not is_respelt(value)
    if not named and values.secret_kind(Name("key", "none"), value, "word"):
        yield found.start("value"), found.start("value") + len(value), "token"


def cookies(text: str, start: int, end: int) -> Iterator[Span]:
    if text[start:end] == " -b " and "curl " not in text[max(start - 2000, 0) : start]:
        return
    found = _COOKIES.match(text, end - (text[end - 1] == " "))
    for cookie in _COOKIE.finditer(text, *found.span(1)) if found else ():
        name = Name("key", "none" if _SESSION_COOKIE.search(cookie[1]) else "much")
        if values.secret_kind(name, cookie[2], "quoted"):
            yield *cookie.span(2), "cookie"


def signature(text: str, start: int, end: int) -> Iterator[Span]:
    """Of a signed URL, or the code of a login."""
    in_query = re.search(
        r"(?:[?&]|&amp;|\\u0026|, )(?:X-\w{1,9}-)?\Z", text[max(start - 14, 0) : start], re.IGNORECASE
    )
    found = _PARAMETER.match(text, end) if in_query else None
    if found and looks_random(found[0]) and not values.stands_in(found[0].lstrip("%")):
        yield *found.span(), "token"


def webhook(text: str, start: int, end: int) -> Iterator[Span]:
    if (found := _WEBHOOK.match(text, start)) and not values.stands_in(found[1]) and not is_name(found[1]):
        yield *found.span(1), "webhook"
