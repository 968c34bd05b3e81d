"""Secrets that their own shape gives away."""

import re
from collections.abc import Iterator

# A secret's start, its end, and what kind it is.
Span = tuple[int, int, str]

# Each kind's prefixes, and what follows one.
_TOKENS: list[tuple[str, tuple[str, ...], str]] = [
    ("aws-key", ("AKIA", "ASIA"), r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
    ("github-token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"[A-Za-z0-9]{20,}"),
    ("github-token", ("github_pat_",), r"(?=\w{0,21}[0-9A-Z])\w{22,}"),
    ("gitlab-token", ("glpat-", "gldt-", "glrt-", "glptt-"), r"[\w-]{20,}(?:\.\w\w\.\w{9})?"),
    # A name such as sk-learn-model-selection has only short words in lower case.
    ("api-key", ("sk-", "xai-", "pplx-", "nvapi-"), r"(?=[\w-]{0,40}?(?:[A-Z]|[a-z0-9]{16}))[\w-]{20,}"),
    (
        "api-key",
        ("gsk_", "r8_", "hf_", "lin_api_", "ntn_", "sbp_", "glsa_"),
        r"[A-Za-z0-9]{30,}(?:_[0-9a-f]{8})?",
    ),
    ("api-key", ("dop_v1_", "shpat_", "shpss_", "dapi"), r"[0-9a-f]{32,}"),
    ("stripe-key", ("sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"), r"[A-Za-z0-9]{16,}"),
    ("slack-token", ("xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"), r"(?=\d)[\w-]{15,}"),
    ("google-key", ("AIza",), r"[\w-]{30,}"),
    ("google-key", ("ya29.", "GOCSPX-"), r"[\w-]{20,}(?:\.[\w-]{20,})*"),
    ("npm-token", ("npm_",), r"[A-Za-z0-9]{30,}"),
    ("pypi-token", ("pypi-AgE",), r"[\w-]{30,}"),
    ("sendgrid-key", ("SG.",), r"[\w-]{16,32}\.[\w-]{30,}"),
    ("vault-token", ("hvs.",), r"(?=[\w-]{0,23}[0-9A-Z])[\w-]{24,}"),
    ("tailscale-key", ("tskey-",), r"(?=[\w-]{0,23}[0-9A-Z])[\w-]{20,}"),
    ("private-key", ("AGE-SECRET-KEY-1",), r"[0-9A-Z]{50,}"),
    ("jwt", ("eyJ",), r"[\w-]{8,2000}+\.eyJ[\w-]++\.[\w-]{8,}"),
]
PREFIXES = {prefix: (kind, re.compile(rest, re.ASCII)) for kind, starts, rest in _TOKENS for prefix in starts}
_IN_WORD = re.compile(r"[A-Za-z0-9]\Z")
# An escape in quoted text, such as \n or %20, also ends the word before a token.
_AFTER_ESCAPE = re.compile(r"(?:\\[nrt]|%[0-9A-F]{2}|\x1b\[[0-9;]*m)\Z")

_KEY_HEADER = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/]{16,}=*")
# What follows the header of a key that was cut off: lines of base64, perhaps numbered or quoted.
_KEY_START = re.compile(r"(?:(?:\\[nr]|[\s\d→\"',+>]){1,20}[A-Za-z0-9+/]{20,}=*)+")
_WEBHOOK = re.compile(
    r"(?:hooks\.slack\.com/services/\w+/\w+|discord(?:app)?\.com/api/webhooks/\d+)/([\w-]{20,})"
)


def token(text: str, start: int, end: int) -> Span | None:
    """The token that begins with the prefix in this place, if it is one."""
    kind, rest = PREFIXES.get(text[start:end], ("", None))
    before = text[max(start - 12, 0) : start]
    if rest is None or (_IN_WORD.search(before) and not _AFTER_ESCAPE.search(before)):
        return None
    found = rest.match(text, end)
    return (start, found.end(), kind) if found else None


def private_keys(text: str) -> Iterator[Span]:
    """The bodies of PEM keys. A header alone, as in code that parses keys, is no secret."""
    for header in _KEY_HEADER.finditer(text):
        end = text.find("-----", header.end())
        if end > 0 and text.startswith("-----END ", end):
            lines = _BASE64_LINE.findall(text, header.end(), end)
            if sum(map(len, lines)) * 2 > end - header.end():
                yield header.end(), end, "private-key"
                continue
        if body := _KEY_START.match(text, header.end()):
            yield body.start(), body.end(), "private-key"


def webhooks(text: str) -> Iterator[Span]:
    return ((*found.span(1), "webhook") for found in _WEBHOOK.finditer(text))
