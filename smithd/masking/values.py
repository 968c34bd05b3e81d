"""Whether a value is a secret, given its name and how it is written."""

import re
from typing import Literal

from smithd.masking.generated import is_generated
from smithd.masking.names import Name
from smithd.masking.words import (
    has_random_run,
    is_name,
    is_respelt,
    is_sentence,
    looks_random,
    speaks_of_code,
    speaks_of_secrets,
    word_share,
)

# How a value is written, from the least sure to be a literal to the surest: bare in what may be code,
# bare in a sentence or up to a line's end, quoted, or where only a literal can stand, as in a shell.
Form = Literal["code", "text", "quoted", "word"]

_PLACEHOLDER = re.compile(
    r"://|\$[{(]|#\{|\{\{|<%|\{[\w.:!\[\]]{0,60}\}|<[\w -]{1,60}>|%\(\w{1,60}\)|\.\.\.|…|\*\*\*|•|^x+$|x{8}"
    r"|\[masked|\[forgotten|[_-]here$|redacted|placeholder|^(?:change|replace)[_-]?(?:me|this|it)\D*+$"
    r"|^todo$|^tbd$"
    r"|^(?:none|null|nil|true|false|undefined|required|optional|string|yes|empty|unset|hidden|stdin|prompt)$"
    r"|^(?:pass|password|passwd|secret|pwd|token)$",
    re.IGNORECASE,
)
_INVITATION = re.compile(
    r"(?:your|insert|enter|replace|paste)[_ -]|my[_ -]\D*+\Z|your[a-z]++\Z", re.IGNORECASE
)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HEX = re.compile(r"(?:0x)?[0-9a-f]++|[0-9A-F]++")
# Other things that stand after telling names, whatever their letters.
_OTHER = re.compile(
    r"[\^~<>=v ]{0,3}\d++(?:\.[\dx*]++)++(?:[-+][\w.+-]++|[a-z]{1,4}\d*+)?%?(?:,? .*)?"  # A version.
    r"|0x[0-9a-fA-F]{1,16}[uUL]{0,3}"
    r"|\d++(?:[./:,xT-]\d++)++[%Z]?"  # A ratio or a date.
    r"|\d++-?(?:[a-z]{1,2}|bits?|bytes?|chars?|characters?|digits?|days?|hours?|mins?)\+?"  # An amount.
    r"|(?:sha\d{1,3}|md5|h1|SHA256|arn|urn|npm|workspace|file|env|ref|vault|projects)[:/].*|sha\d{3}-.*"
    r"|\$(?:2[abxy]?|[156y]|argon2\w{0,2}|apr1|scrypt)\$.*|(?:pbkdf2|scrypt)[_:].*|ENC[(\[].*"
    r"|(?:ssh-(?:rsa|ed25519)|ecdsa-sha2).*|pk_(?:live|test)_\w++|0x[0-9a-fA-F]{40}"  # Public.
    r"|[\w.+-]{1,60}@[a-z\d-]{1,60}(?:\.[a-z]{2,20}){1,4}"  # An e-mail address.
    r"|[\w.~/\\:@-]{1,200}\.(?:pem|key|crt|cer|p12|pfx|p8|jks|pub|json|ya?ml|toml|ini|conf|txt|env|enc|gpg"
    r"|md|sh"
    r"|[jt]sx?|py|go|rs|rb|php|java|html?|css|png|jpe?g|svg|pdf|csv|log|gz|zip|com|org|net|io)(?::[\d:]++)?"
    r"|[A-Za-z]:[\\/].*|#[0-9a-fA-F]{3,8}|(?:\\++[xu][0-9a-fA-F]{2,4}.{0,3}?)++"
)
_PATTERN = re.compile(
    r"\(\?|\\[dwsSb]|\[\^|\[[\w-]{0,9}[a0A]-[z9Zf]|\.[*+]\)?\$|^\^.*\$$"
    r"|\[[a-z-]{2,20}[*^$]?=|%[-+#\d.]{0,4}[sdvq](?![A-Za-z\d])"
)
_PATH = re.compile(r"(?:~|\.{1,2})?/|[a-z][a-z_.-]{2,}+/")
_BASE64 = re.compile(r"[A-Za-z\d+/]{24,}+=*+")
_EXPRESSION = re.compile(r"[*&!_$@]*+[A-Za-z][\w$]*+(?:(?:[?!]?\.(?!\d\w{3})|::|->|[+*/%])[\w$]++)++[!?]?")
_OPERATOR = re.compile(r"\w\?\.\w|[=!]==?[!\w]|\?\?\w|\w\?!?\w{1,40}:|=![01]")
_VARIABLE = re.compile(r"[$@%][A-Za-z_][\w.:/\\-]*+[%@]?|\$\d.*|\$\W.*")
_CONSTANT = re.compile(r"[A-Z][A-Z\d]*+(?:_[A-Z\d]++)++")
# Words with signs between them, as in a rule, a selector, a key of a translation or the name of a resource.
_JOINED = re.compile(
    r"[#.:*&_-]{0,2}[A-Za-z]++\d{0,3}(?:[-_.:|,=/\\#> ]++(?:[A-Za-z]++\d{0,3}[a-z]?|\d{1,4}))++"
)
_BOAST = re.compile(r"(?:super|top|very|my)[_-]?(?:secret|secure|strong)", re.IGNORECASE)
_SIGN = re.compile(r"[!#$%&*+@^?~]|[)\]][A-Za-z\d]")
_WORD_AND_NUMBER = re.compile(r"[A-Za-z@$]{5,}\d{2,4}[!#]?")
# A year or a run of digits ends many passwords, and few variables.
_DATED = re.compile(r"[A-Za-z][A-Za-z_-]{3,}+(?:(?:19|20)\d\d|123\d{0,3})!?")
_CAPITAL_AND_NUMBER = re.compile(r"[A-Z][a-z]{4,}+\d++")
_TEST = re.compile(r"\A(?:[Tt]est|Benchmark|Example|Fuzz)|/")
_APP_PASSWORD = re.compile(r"(?:[a-z]{4} ){3}[a-z]{4}")
_SELECTOR = re.compile(r"[#.][a-z]+\d?")
# The name of a resource, which Kubernetes may have given a random ending.
_RESOURCE = re.compile(r"[a-z]{3,}+(?:-[a-z\d]{1,10}+){2,}+")
_PREFIXED = re.compile(r"[a-z]++:(.++)")
_DIGIT = re.compile(r"\d")
# Scripts in which a whole sentence may have no space.
_UNSPACED_SCRIPTS = "\u0e00"
# This much of a value tells what it is.
JUDGED = 200


def secret_kind(name: Name, value: str, form: Form) -> str | None:
    """The kind of secret that this value is under this name, if any."""
    value = value[:JUDGED]
    if len(value) < 3 or stands_in(value) or _OTHER.fullmatch(value) or value != value.strip():
        return None
    if (
        not value.isascii()
        and form != "word"
        and (max(value) >= _UNSPACED_SCRIPTS or not _DIGIT.search(value))
    ):
        return None  # Most likely a translated label.
    if name.doubt == "none" and form in ("quoted", "word") and is_generated(value):
        return "password" if name.holds == "password" else "secret"
    if _is_code(value, form):
        return None
    if name.holds == "password":
        return "password" if _is_password(name, value, form) else None
    return "secret" if _is_key(name, value, form) else None


def stands_in(value: str) -> bool:
    """Whether it is a placeholder, a variable, an option or a path: `$db_password`, but not `$up3rS3cret`."""
    return _has_sign_of_stand_in(value) and not is_generated(value)


def _has_sign_of_stand_in(value: str) -> bool:
    if _PLACEHOLDER.search(value) or (value[:1] + value[-1:]) in ("<>", "{}", "[]", "()", "%%"):
        return True
    if _INVITATION.match(value):
        return not has_random_run(value)
    if _VARIABLE.fullmatch(value):
        name = value[1:]
        mixed = name.isalnum() and not (name.islower() or name.isupper())
        return not (mixed and looks_random(name)) or speaks_of_secrets(name)
    if _PATH.match(value):
        return not (_BASE64.fullmatch(value) and sum(map(str.isupper, value)) * 4 > len(value))
    if value.startswith(("-", "<", "{", "[", "(", ":", "~", "%", "=")):
        return value.startswith("--") or "=" in value.rstrip("=") or not has_random_run(value)
    return False


def _is_code(value: str, form: Form) -> bool:
    if _PATTERN.search(value) and not has_random_run(value):
        return True
    if form in ("code", "text") and _OPERATOR.search(value):
        return True
    if form in ("code", "text") and _is_long_variable(value):
        return True
    if _CONSTANT.fullmatch(value):
        return not has_random_run(value)
    if not _EXPRESSION.fullmatch(value) or has_random_run(value):
        return False
    # `blue.horse7` is no attribute of anything usual, and a shell has no attributes.
    usual = speaks_of_secrets(value) or speaks_of_code(value) or value.startswith(("self.", "this."))
    if form in ("quoted", "word"):
        return ("." in value or "::" in value) and (usual or not _DIGIT.search(value))
    return usual or form == "code" or not re.fullmatch(r"[A-Za-z]{3,}\.[A-Za-z]{3,}\d+!?", value)


def _is_long_variable(value: str) -> bool:
    """Abbreviations make `b64EncodedJwtV2Payload` look random, but most of it is words."""
    named = len(value) >= 14 and value.isidentifier() and value[0].islower() and not value.islower()
    return named and word_share(value) >= 0.5 and looks_random(value) and not is_respelt(value)


def _is_password(name: Name, value: str, form: Form) -> bool:
    if " " in value:
        return (name.doubt == "none" or bool(_APP_PASSWORD.fullmatch(value))) and _is_passphrase(value, form)
    if name.doubt == "much":
        # It may follow a test's verdict, or a verb.
        likely = form in ("word", "quoted") or has_random_run(value) or _WORD_AND_NUMBER.fullmatch(value)
        if not likely or value.isalpha() or _HEX.fullmatch(value) or _TEST.search(value):
            return False
    if form == "word" and name.doubt == "none":
        return len(value) > 3 or not value.isalpha()
    if name.doubt == "none" and form != "code" and _is_chosen(value):
        return True
    if not _is_made_up(value):
        return name.doubt == "none" and form != "code" and _is_plain_password(name, value, form)
    if has_random_run(value):
        return True
    if form == "code":
        return len(value) >= 8 and bool(_SIGN.search(value[1:-1]))
    if form == "quoted" and name.doubt == "none":
        return len(value) > 3
    # Unquoted, `password2` and `sha256` are likelier a variable and a format.
    usual = (
        speaks_of_code(value) or "_" in value or (speaks_of_secrets(value) and not re.search(r"\d\d", value))
    )
    return len(value) >= 6 and not (usual and is_name(value) and not value.endswith("!"))


def _is_chosen(value: str) -> bool:
    """As people make a password of words, even of "secret" or "pass"."""
    if len(value) < 8:
        return False
    if _DATED.fullmatch(value) or (is_respelt(value) and value.isidentifier()):
        return True
    return bool(_CAPITAL_AND_NUMBER.fullmatch(value)) and not speaks_of_code(value)


def _is_made_up(value: str) -> bool:
    """Whether it has digits or signs as passwords have them, and not as names and rules do."""
    if not any(map(str.isalpha, value)):
        return False
    if has_random_run(value):
        return True
    if _SELECTOR.fullmatch(value) or (
        value[:-1].isalpha() and value[-1] == "!" and speaks_of_code(value[:-1])
    ):
        return False
    if _is_joined_name(value) or (value[0] in "#." and _JOINED.fullmatch(value)):
        return bool(_BOAST.match(value))
    return bool(_DIGIT.search(value) or _SIGN.search(value[1:].rstrip("?*")) or looks_random(value))


def _is_joined_name(value: str) -> bool:
    return bool(_JOINED.fullmatch(value)) and (speaks_of_secrets(value) or speaks_of_code(value))


def _is_plain_password(name: Name, value: str, form: Form) -> bool:
    """Of a number, or of words with no digit or sign."""
    if value.isdigit():
        return len(value) >= (4 if form == "quoted" else 6)
    if _BOAST.match(value) and (form == "quoted" or name.upper):
        return True
    # Two words with a hyphen are likelier a class or an icon.
    if speaks_of_code(value) or speaks_of_secrets(value) or len(value) < 5 or value.count("-") == 1:
        return False
    if form == "quoted":
        # A single word with a capital is a label or a type.
        return value[0].isalpha() and value[-1].isalpha() and not (value.istitle() or value.isupper())
    if not value.islower() or "_" in value:
        return False
    if value.isalpha() and len(value) >= 17:
        return "passw" not in value  # Longer than English words are.
    long = len(value) >= 17 and not is_sentence(value.replace("-", " "))
    return name.upper or value.count("-") >= (2 if long else 3)


def _is_passphrase(value: str, form: Form) -> bool:
    """As opposed to a label or a message."""
    words = value.split()
    if has_random_run(value) and len(words) <= 12:
        return True
    if speaks_of_secrets(value) or not all(word.rstrip("!").isalnum() for word in words):
        return False
    if form == "word" and not is_sentence(value):
        return True
    # A wallet's recovery phrase.
    if len(words) in (12, 24) and value.islower() and min(map(len, words)) >= 3 and "the" not in words:
        return True
    if is_sentence(value) or any(map(speaks_of_code, words)):
        return False
    return len(words) >= 3 and (value.islower() or bool(_DIGIT.search(value)))


def _is_key(name: Name, value: str, form: Form) -> bool:
    if " " in value or len(value) < (8 if form == "word" or name.doubt == "none" else 12) or value.isdigit():
        return False
    if _UUID.fullmatch(value):
        return name.doubt == "none" or (name.doubt == "some" and (form in ("word", "text") or name.upper))
    if _HEX.fullmatch(value):
        return name.doubt != "much" and (len(value) >= 16 or name.doubt == "none" or form == "word")
    if name.doubt == "much":
        return not (value.islower() or value.isupper()) and has_random_run(value, 20)
    if _RESOURCE.fullmatch(value) and form != "word":
        return False
    if name.doubt == "some" and (pair := _PREFIXED.fullmatch(value)):
        # A user and a password, or the key of a cache.
        login = _WORD_AND_NUMBER.fullmatch(pair[1]) or has_random_run(pair[1])
        return form == "word" and bool(login) and not (_UUID.search(value) or _HEX.fullmatch(pair[1]))
    if has_random_run(value) or (len(value) >= 16 and looks_random(value) and not _JOINED.fullmatch(value)):
        return form != "code" or len(value) >= 12
    if form == "code" or (form == "text" and not name.upper):
        return False
    if _BOAST.search(value):
        return name.doubt == "none"
    if _is_joined_name(value) or (":" in value and _JOINED.fullmatch(value)):
        return False
    digits = len(_DIGIT.findall(value))
    if name.doubt == "some":
        return form == "word" and digits >= 3 and value.isalnum()
    if form == "word":
        return digits > 0 or len(value) >= 16
    return digits >= 3 or (digits > 0 and bool(_SIGN.search(value)))
