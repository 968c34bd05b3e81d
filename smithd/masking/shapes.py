"""Secrets that their own shape gives away."""

import re
import string
from collections.abc import Iterator

from smithd.masking.words import looks_random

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
    # It begins with the bot's id in base64.
    ("discord-token", tuple(f"MT{each}" for each in "AEIMQU"), r"[\w-]{21,24}\.[\w-]{6}\.[\w-]{27,}"),
    # Twilio and Airtable. With the next letter, so that not every "task", "path" or "patch" is a clue.
    ("api-key", tuple(f"SK{each}" for each in "0123456789abcdef"), r"[0-9a-f]{31}(?!\w)"),
    (
        "api-key",
        tuple(f"pat{each}" for each in string.ascii_letters + string.digits if each not in "chtCHT"),
        r"[A-Za-z0-9]{13}\.[0-9a-f]{64}(?!\w)",
    ),
    ("private-key", ("AGE-SECRET-KEY-1",), r"[0-9A-Z]{50,}"),
    # A PEM key in base64, as kubeconfig and Secrets hold it: "-----BEGIN ", and "PRIVATE" at any offset.
    (
        "private-key",
        ("LS0tLS1CRUdJTi",),
        r"(?=\w{0,16}?(?:UklWQVRF|BSSVZBVE|QUklWQVR|FJJVkFUR))[A-Za-z0-9+/]{40,}=*",
    ),
    # The body of OpenSSH's key, without its header.
    ("private-key", ("b3BlbnNzaC1rZXktdjE",), r"[A-Za-z0-9+/]{20,}+(?:\r?\n[A-Za-z0-9+/]{20,}+)*+=*"),
    ("jwt", ("eyJ",), r"[\w-]{8,2000}+\.(?:e[yw][\w-]++\.[\w-]{8,}|[\w-]{0,700}+(?:\.[\w-]{16,}+){3})"),
]
# Other vendors' prefixes. What follows one is a token if it is long and looks random.
_VENDORS = """
    glcbt- glft- glffct- glimt- glagent- gloas- glsoat- GR1348941 xoxe- xoxe.xox xoxc- xoxd- xoxo- sk_prod_
    rk_prod_ shpca_ shppa_ doo_v1_ dor_v1_ hvb. hvr. dp.pt. dp.st. dp.sa. dp.ct. ops_eyJ ATATT3 ATCTT3 ATBB
    AKCp cmVmdGtu ABSKQmVk bedrock-api-key- LTAI dckr_pat_ dckr_oat_ sntrys_ sntryu_ glc_ eyJrIjoi PMAK-
    pul- pnu_ pscale_tkn_ pscale_pw_ pscale_oauth_ rubygems_ CLOJARS_ sq0atp- sq0csp- sqp_ squ_ sqa_ sgp_
    NRAK- NRII- NRAA- xkeysib- xsmtpsib- tfp_ fo1_ fm2_ HRKU- nfp_ vcp_ vck_ rnd_ figd_ sb_secret_ lsv2_pt_
    lsv2_sk_ pcsk_ tvly- csk- api_org_ dt0c01. duffel_live_ duffel_test_ shippo_live_ shippo_test_ EZAK
    FLWSECK- sha256~ CCIPAT_ bkua_ phx_ npg_ napi_ pat-na1- pat-eu1- access-production- access-sandbox-
    rdme_ p8e- fio-u- AQVN sk.eyJ EAAA EAAB EAAC EAAG 1//0 pypi-AgEN secret_ key- sk_
"""
# These also begin names, so the token must be one run of letters and digits.
_COMMON = ("secret_", "key-", "sk_", "rnd_", "napi_", "npg_", "pul-", "csk-", "glc_", "rubygems_")
# These also occur in base64.
_ENCODED = ("EAAA", "EAAB", "EAAC", "EAAG", "AQVN", "ATBB", "LTAI", "AKCp", "EZAK")
_VENDOR_REST = re.compile(r"(?:[a-z]{2,9}\.)?[\w+/=%-]{12,}+(?:\.[\w-]{16,}+){0,3}", re.ASCII)
_VENDOR_RUN = re.compile(r"[A-Za-z\d]{24,}+(?![\w./-]\w)")
PREFIXES = {prefix: (kind, re.compile(rest, re.ASCII)) for kind, starts, rest in _TOKENS for prefix in starts}
VENDORS = frozenset(_VENDORS.split())
_LONGEST = 2000
_IN_WORD = re.compile(r"[A-Za-z0-9]\Z")
# An escape in quoted text, such as \n or %20, also ends the word before a token.
_AFTER_ESCAPE = re.compile(r"(?:\\[nrt]|%[0-9A-F]{2}|\x1b\[[0-9;]*m)\Z")

_KEY_HEADER = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/]{16,}=*")
# What follows the header of a key that was cut off: lines of base64, perhaps numbered or quoted.
_KEY_START = re.compile(
    r"(?:\s{1,4}(?:Proc-Type|DEK-Info|Version|Comment): .{1,80}){0,3}"
    r"(?:(?:\\[nr]|[\s\d→\"',+>]){1,20}[A-Za-z0-9+/]{20,}=*)+"
)
_PUTTY_KEY = re.compile(r"Private-Lines: \d{1,3}\r?\n((?:\r?\n?[A-Za-z0-9+/=]{4,}+(?![:-]))++)")
# Tokens whose mark lies within them: what stands before the mark, backwards, and what follows it.
_MARKED = [
    ("telegram-token", ":AA", r"\d{8,10}(?!\d)", r"[\w-]{32,33}(?![\w-])"),
    ("api-key", "Q~", r"\d[\w~.-]{3}(?![\w~])", r"[\w~.-]{31,34}(?![\w~])"),  # Microsoft Entra.
    ("api-key", ".atlasv1.", r"[A-Za-z\d]{14}", r"[\w=-]{60,}"),  # Terraform.
    # Mailchimp.
    *(("api-key", f"-us{digit}", r"[0-9a-f]{32}(?!\w)", r"\d?(?![\w-])") for digit in range(1, 10)),
]
MARKS = {mark: (kind, re.compile(before), re.compile(after)) for kind, mark, before, after in _MARKED}


def token(text: str, start: int, end: int) -> Iterator[Span]:
    """The token that begins with the prefix in this place, if it is one."""
    prefix = text[start:end]
    if prefix not in PREFIXES and prefix not in VENDORS:
        return
    before = text[max(start - 12, 0) : start]
    if _IN_WORD.search(before) and not _AFTER_ESCAPE.search(before):
        return
    if prefix in PREFIXES:
        kind, rest = PREFIXES[prefix]
        if "xxxxxxxx" not in text[end : end + 20].lower() and (found := rest.match(text, end)):
            yield start, found.end(), kind
    elif prefix in _ENCODED and before.endswith(("/", "+", "\n", "\\n", ",")):
        return
    else:
        found = (_VENDOR_RUN if prefix in _COMMON else _VENDOR_REST).match(text[end : end + _LONGEST])
        if found and looks_random(found[0]) and not (prefix in _ENCODED and "/" in found[0]):
            yield start, end + found.end(), "api-key"


def marked(text: str, start: int, end: int) -> Iterator[Span]:
    if entry := MARKS.get(text[start:end]):
        kind, before, after = entry
        head, tail = before.match(text[max(start - 40, 0) : start][::-1]), after.match(text, end)
        if head and tail:
            yield start - head.end(), tail.end(), kind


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


def putty_keys(text: str) -> Iterator[Span]:
    return ((*found.span(1), "private-key") for found in _PUTTY_KEY.finditer(text))
