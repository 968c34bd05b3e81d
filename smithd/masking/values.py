"""Whether a value looks secret, given its name and how it is written."""

import re
from typing import Literal

# How a value is written, from the least sure to be a literal to the surest:
# bare in what may be code, bare after a colon to the line's end, quoted, or as a shell's word.
Form = Literal["bare", "line", "literal", "shell"]

# Only these may follow a telling name. Most other suffixes, such as _FILE or _ID, name something else.
SUFFIX = r"(?:_(?i:prod(?:uction)?|dev|stag(?:e|ing)|test|qa|ci|local|live|old|new|v?\d\d?)){1,2}"
_SUFFIX = re.compile(SUFFIX + "$")
_PASSWORD_NAME = re.compile(r"(?:pass(?:word|wd|phrase)|(?:^|[_.-])pass|[_.-]pwd)$")
_PASS_OVER_DATA = re.compile(r"(?:first|second|third|last|next|single|render)[_.-]pass$")
_SECRET_NAME = re.compile(
    r"(?:(?:api|access|secret|private|auth|signing|encryption|master|account|license|app)"
    r"[_.-]?key(?:_base)?"
    r"|secret|(?<!page)(?<!page_)(?<!next)(?<!next_)token|(?:^|_)auth)$"
)
_PLACEHOLDER = re.compile(
    r"^[<{\[(:~]|://|\$[{(]|\{\w*\}|\.\.\.|…|\*\*\*|^x+$|x{8}\Z|\[masked"
    r"|^(?:your|my|insert|enter)[_ -]"
    r"|[_-]here$|redacted|placeholder|^(?:none|null|true|false|undefined|required|optional|string|changeme)$"
    r"|^(?:pass|password|passwd|secret|pwd)$",
    re.IGNORECASE,
)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HASH = re.compile(r"[0-9a-f]+|sha\d+[:-].*")
# Ratios, versions and object identifiers.
_NUMBERS = re.compile(r"\d++(?:[./:,]\d++)++%?")
# Words with at most a short number, as programmers name things: `db_password`, `Sha256Hash`, `self.token2`.
WORDS = re.compile(
    r"[_.:*&-]*+(?:(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}(?![a-z])|\d{1,3}+|[A-Za-z](?![a-z\d]))[_.:/?!-]*+)++"
)
_REFERENCE = re.compile(r"[*&]?[A-Za-z_]\w*+(?:(?:\??\.|::|->)[A-Za-z_]\w*+)+[!?]?|[A-Z]+(?:_[A-Z0-9]+)+")
_EXPRESSION = re.compile(r"[*&_]*+[A-Za-z][A-Za-z\d]*+(?:(?:\??\.|::|->|[_+*/%])_*+[A-Za-z\d]++)++[!?]?")
_PATH = re.compile(r"\.{0,2}/\w+[/.]")
_BASE64_NOT_PATH = re.compile(r"/(?![A-Z]?[a-z]+/)[A-Za-z\d+/]{31,}=*")
_TEST_OR_FILE = re.compile(r"^test|/|\.[a-z]{1,4}$", re.IGNORECASE)
_NAMES_A_SECRET = re.compile(r"pass|pwd|token|secret|key", re.IGNORECASE)
_BOAST = re.compile(r"(?:my|a)?(?:super|top|very)[_-]?secret[a-z]*", re.IGNORECASE)
_STATUS_ENDINGS = ("ed", "ing", "able")
_RUN = re.compile(r"[A-Za-z\d]+")
_DIGITS = re.compile(r"\d+")
# From here on come scripts in which a whole sentence may have no space.
_UNSPACED_SCRIPTS = "\u0e00"


def without_suffix(name: str) -> str:
    return _SUFFIX.sub("", name)


def names_a_secret(name: str) -> bool:
    return bool(_NAMES_A_SECRET.search(name))


def scrambled(value: str) -> bool:
    """Whether cases and numbers alternate more than they do in names."""
    numbers = len(_DIGITS.findall(value))
    mixed = not (value.islower() or value.isupper())
    return numbers >= (2 if mixed else 3) and not _NAMES_A_SECRET.search(value)


def is_expression(value: str) -> bool:
    """Whether names are joined as in code: `args.p2a`, `x1y2+z3`."""
    runs = _RUN.findall(value)
    return bool(_EXPRESSION.fullmatch(value)) and not any(
        scrambled(run) or (len(run) >= 16 and not WORDS.fullmatch(run)) for run in runs
    )


def stands_in(value: str) -> bool:
    """Whether it is a placeholder, a variable, an option or a path: `$db_password`, but not `$up3rS3cret`."""
    if _PLACEHOLDER.search(value):
        return True
    first, rest = value[:1], value[1:]
    if first in ("$", "@"):
        name = rest.rstrip("!#")
        if not name.isalnum():
            return True
        if first == "@" and name != rest and _DIGITS.search(name) and not _NAMES_A_SECRET.search(name):
            return False
        return name.islower() or name.isupper() or not scrambled(name) or bool(WORDS.fullmatch(name))
    if first == "-":
        return rest.startswith("-") or "=" in rest.rstrip("=") or not any(map(scrambled, _RUN.findall(rest)))
    if _PATH.match(value):
        return not (_BASE64_NOT_PATH.fullmatch(value) and sum(map(str.isupper, value)) * 4 > len(value))
    return first == "%"


def secret_kind(name: str, value: str, form: Form) -> str | None:
    """The kind of secret that this value is under this name, if any."""
    lower = name.lower()
    password = bool(_PASSWORD_NAME.search(lower)) and not _PASS_OVER_DATA.search(lower)
    telling = bool(_SECRET_NAME.search(lower))
    # STRIPE_KEY may well be a secret, but `cache_key` is none.
    maybe = name.isupper() and name.endswith("_KEY") and "PUBLI" not in name
    if not (password or telling or maybe) or len(value) < 6 or stands_in(value) or _NUMBERS.fullmatch(value):
        return None
    wordy = bool(WORDS.fullmatch(value))
    if (wordy and _REFERENCE.fullmatch(value)) or (form in ("bare", "line") and is_expression(value)):
        return None
    if not value.isascii() and (max(value) >= _UNSPACED_SCRIPTS or not _DIGITS.search(value)):
        return None  # Most likely a translated label.
    if password:
        return "password" if _is_password(name, value, form, wordy) else None
    if lower.endswith("auth") and wordy and value.isupper():
        return None  # A mechanism, as in AUTH=CRAM-MD5.
    if not telling and not any(len(run) >= 8 and not WORDS.fullmatch(run) for run in _RUN.findall(value)):
        return None
    return "secret" if _is_key(value, form, wordy, telling, sure=telling and lower != "token") else None


def _is_password(name: str, value: str, form: Form, wordy: bool) -> bool:
    if " " in value and form != "shell" and "phrase" not in name.lower():
        return False
    if form == "shell":
        return True
    if name.lower() == "pass" and _TEST_OR_FILE.search(value):
        return False
    digits = bool(_DIGITS.search(value))
    if form == "literal":
        return digits or not wordy or "!" in value or " " in value or bool(_BOAST.fullmatch(value))
    if not wordy or form == "bare":
        return not wordy
    if value.isalpha():
        # As in a Compose file. A type has a capital, and a status is short or has a telling ending.
        variable = name.isupper() and "_" in name
        return variable and value.islower() and len(value) >= 12 and not value.endswith(_STATUS_ENDINGS)
    return digits and "_" not in value and "pass" not in value.lower()


def _is_key(value: str, form: Form, wordy: bool, telling: bool, sure: bool) -> bool:
    if " " in value or len(value) < (8 if form == "shell" else 12) or value.isdigit():
        return False
    if _UUID.fullmatch(value) or _HASH.fullmatch(value):
        # Only a name that leaves no doubt makes a hash or a UUID a secret.
        return sure and len(value) >= 16
    digits, literal = sum(map(str.isdigit, value)), form in ("literal", "shell")
    if not wordy:
        return digits > 0 or (literal and not value.islower()) or len(value) >= 24
    if form == "shell" and telling:
        return digits > 0 or len(value) >= 16
    return literal and digits >= 3 and sure
