"""What a name suggests about its value."""

import functools
import re
from typing import Literal, NamedTuple

# One of these is in every telling name, in lower case.
CLUES = (
    "pass",
    "pw",
    "psk",
    "key",
    "token",
    "secret",
    "auth",
    "cred",
    "mnemonic",
    "seed phrase",
    "seed_phrase",
    "_pat",
    "salt",
    "sessionid",
    "sessid",
    "kennwort",
    "contrase",
    "senha",
)
# Words for a password in other scripts, which the search for clues cannot see.
FOREIGN = ("密码", "密碼", "パスワード", "비밀번호", "ароль")


class Name(NamedTuple):
    # A person chooses a password, and a machine a key.
    holds: Literal["password", "key"]
    # `API_KEY` leaves no doubt. `token` is also a lexer's. `key` and `pass` are mostly something else.
    doubt: Literal["none", "some", "much"]
    # Whether it is in capitals, as a variable of the environment is.
    upper: bool = False


PASSWORD = Name("password", "none")
KEY = Name("key", "none")

_HUMP = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[A-Za-z])(?=\d)")
_TELLING = re.compile(
    r"(?P<password>pass_?(?:word|wd|wort|phrase|code)|kennwort|contrase[nñ]a|_senha|_de_passe|_mnemonic"
    r"|seed_phrase|(?<=[a-z\d])_(?:pass(?!_word|_phrase|_code)|pwd?)|(?:db|store|key|require|ssh|admin|root|smtp|bind|master)pass"
    r"|_psk(?=_\Z)"
    r"|masterauth|_pwd|rootpw|bindpw)(?=_)"
    r"|(?P<pass>_(?:pass(?!_word|_phrase|_code)|pw|passwords))(?=_)"
    r"|(?P<sure>(?:api|access|secret|private|priv|auth|signing|encryption|master|account|licen[cs]e|app"
    r"|client"
    r"|recovery|subscription|service|role|admin|deploy|consumer|hmac|aes|shared|session|jwt|write)_?keys?"
    r"(?:_base|_data)?"
    r"|secret|(?:api|access|auth|refresh|bearer|bot|session|private|security|personal)_?tokens?)(?=_)"
    r"|(?P<some>token|_(?:my|your|our|unseal)_key"
    r"|_(?:secrets|tokens|auth(?!_token|_key)|authorization|creds?|credentials?|salt)|sess(?:ion)?id)(?=_)"
    r"|(?P<much>_key|(?<=[a-z])_pat)(?=_)"
)
# With one of these before it, the word means something else.
_OTHER_BEFORE = re.compile(
    r"_(?:(?:first|second|third|last|next|single|render|one|two|multi|tests?|must|should|to|by|all|num)_pass"
    r"|(?:page|next(?:_[a-z]+)?|starting|client_request|change|creation|dkim|prev|continuation|pagination"
    r"|sync|cancel|cancellation|idempotency|eos|bos|pad|unk|sep"
    r"|lock)_?tokens?"
    r"|(?:max|min|num|n|total|input|output|prompt|completion|context|thinking|reasoning|cached|budget)"
    r"(?:_[a-z]+)?_tokens"
    r"|public_key_token|amz_credential|(?:existing|tls|pull|external)_secrets?|old_pwd"
    r"|(?:hashed|encrypted|has|is|show|use|forgot|reset|invalid|wrong|bad|incorrect|missing)_password"
    r"|(?:cache|public|pub|publishable|primary|foreign|sort|partition|row|idempotency|object|file|storage"
    r"|gpg|site"
    r"|host|routing|dedupe?|lock|state|map|index|task|project|issue|repo|lookup|s_3|kms|ssh"
    r"|translation)_key)\Z"
)
# With one of these after it, the name is of something about a secret.
_OTHER_AFTER = re.compile(
    r"_(?:id|ids|uid|uuid|arn|name|names|file|files|filename|path|dir|url|uri|endpoint|host|port|hash|hashed"
    r"|digest"
    r"|sha|checksum|fingerprint|thumbprint|len|length|size|count|limit|min|max|ttl|timeout|expiry|expires|at"
    r"|age|per|used|budget"
    r"|type|kind|format|algorithm|alg|mode|method|version|prefix|suffix|header|field|param|var|env|ref|label"
    r"|title"
    r"|text|hint|help|message|msg|error|placeholder|prompt|regex|re|pattern|chars|charset|alphabet|policy"
    r"|rules?"
    r"|strength|selector|input|class|route|link|page|enabled|required|command|cmd|provider|source|store"
    r"|scope|user"
    r"|username|email|address|public|pub|index|stdin|oid|alias|usage|domain|issuer|audience|region|bucket)_"
)
_STAGE = re.compile(
    r"(?:_(?:prod|production|dev|stage|staging|test|qa|ci|local|live|old|new|value|v|\d+))*+_"
)


@functools.lru_cache(maxsize=4096)
def meaning(name: str) -> Name | None:
    """None if the name promises no secret. Its last telling word counts."""
    words = "_" + re.sub(r"[\W_]+", "_", _HUMP.sub("_", name[-100:])).lower().strip("_") + "_"
    found = [*_TELLING.finditer(words)]
    if not found:
        return None
    last, upper = found[-1], name.isupper()
    suffix = words[last.end() :]
    if _OTHER_BEFORE.search(words[: last.end()]) or _OTHER_AFTER.search(suffix):
        return None
    if suffix.count("_") > 4:
        return None
    # Any other suffix may be an owner, as in API_KEY_BOB, or change the meaning, as in password_strength.
    plain = bool(_STAGE.fullmatch(suffix))
    match last.lastgroup:
        case "password":
            return Name("password", "none" if plain else "some", upper)
        case "pass":
            return Name("password", "much", upper) if plain else None
        case "sure":
            return Name("key", "none" if plain else "some", upper)
        case "some":
            return Name("key", "some" if plain or upper else "much", upper)
    if last[0] == "_pat":
        return Name("key", "some", upper) if re.search("git|azure|devops|_gh_|_ado_", words) else None
    # STRIPE_KEY may well be a secret.
    if upper and last.start():
        return Name("key", "some", upper)
    return Name("key", "much", upper) if plain else None
