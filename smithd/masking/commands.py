"""Passwords that their place among a program's or a function's arguments gives away."""

import re
from collections.abc import Iterator

from smithd.masking import names, values
from smithd.masking.names import Name
from smithd.masking.shapes import Span
from smithd.masking.values import Form

_WORD = (
    r"""(?:\\?(?P<quote>["'])(?P<quoted>[^\n"'\\]{1,300}+)\\?(?P=quote)"""
    r"""|(?P<bare>[^\s"'`\\;|()<>]{1,300}+)(?!\())"""
)
# Up to an option of the same command, over continued lines.
_UP_TO = r"(?>\\\r?\n|[^\n|;&]){0,400}?[ \t]"
_USER = r"""\\?["']?[^\s:%"'\\]{0,200}+"""
_REST = r"""(?P<bare>[^\s"'`\\]{1,300}+)"""
_STRING = r"""\\?(?P<quote>["'])(?P<quoted>[^\n"'\\]{1,300}+)\\?(?P=quote)"""
_AFTER_USER = rf"""\s?\(?\s?(?:\\?["'][^\n"'\\]{{0,100}}+\\?["']|[\w.]{{1,40}}+), ?{_STRING}\s?\)"""

# What each of these, in lower case, is followed by. The last group is the password.
_PLACES: dict[tuple[str, ...], str] = {
    (
        "curl ",
        "http ",
        "https ",
    ): rf"(?:{_UP_TO})??(?:-[A-Za-z]{{0,4}}[uUa] ?|--(?:proxy-)?user[ =]|--auth[ =]){_USER}:(?!//){_REST}",
    # Not Docker's `--name mysql -p3306:3306`, nor a long option with one dash.
    ("mysql ", "mysqldump ", "mysqladmin ", "mariadb ", "mariadb-dump ", "7z ", "7za ", "unrar "): (
        rf"(?:{_UP_TO})??-p(?![\d.]{{1,15}}:|assword|rotocol|ort=|rint|rune|ath\b|erm\b){_WORD}"
    ),
    ("lftp ",): rf"-u [^\s,]{{1,60}}+,{_REST}",
    ("net user ", "wpa_passphrase "): rf"""(?:"[^"\n]{{1,60}}+"|\S{{1,60}}+) (?![/*]){_WORD}""",
    ("xfreerdp ",): rf"(?:{_UP_TO})??/p:{_WORD}",
    ("sshpass ", "unlock-keychain "): rf"-p ?{_WORD}",
    (
        "mongo ",
        "mongosh ",
        "mongodump ",
        "mongorestore ",
        "mongoexport ",
        "mongoimport ",
        "twine ",
        "cqlsh ",
    ): (rf"(?:{_UP_TO})??-p (?![\d.:]{{1,25}}\s){_WORD}"),
    tuple(
        f"{program} login "
        for program in ("docker", "podman", "registry", "az", "oc", "cf", "skopeo", "oras")
    ): (rf"(?:{_UP_TO})??-p[ =]?{_WORD}"),
    ("redis-cli ", "valkey-cli "): rf"(?:{_UP_TO})??(?:-a|AUTH|auth) {_WORD}",
    (
        "sqlcmd ",
        "bcp ",
        "mosquitto_pub ",
        "mosquitto_sub ",
        "zip ",
        "unzip ",
        "ipmitool ",
    ): rf"(?:{_UP_TO})??-P ?{_WORD}",
    (
        "ldapsearch ",
        "ldapadd ",
        "ldapmodify ",
        "ldapwhoami ",
        "add-generic-password ",
    ): rf"(?:{_UP_TO})??-w {_WORD}",
    ("ssh-keygen ",): rf"(?:{_UP_TO})??-N {_WORD}",
    ("openssl ",): rf"""{_UP_TO}(?:-k |-pass(?:in|out|word)? ["']?pass:){_WORD}""",
    ("smbclient ",): rf"(?:{_UP_TO})??-U ?{_USER}%{_REST}",
    ("sqlplus ",): r"(?:-\w )?\w{1,40}+/(?P<bare>[^\s@\"'\\]{1,100}+)",
    (
        "htpasswd ",
    ): rf"-[a-zA-Z]{{0,3}}b[a-zA-Z]{{0,3}} (?:-\w{{1,3}} )?(?:\S{{1,200}}+ ){{1,2}}(?![>|&]){_WORD}",
    ("rabbitmqctl ",): rf"(?:add_user|change_password) \S{{1,100}}+ {_WORD}",
    ("mysqladmin -",): rf"{_UP_TO}password {_WORD}",
    ("convertto-securestring ",): rf"(?:-String )?{_STRING}",
    (
        "basicauth",
        "digestauth",
        "networkcredential",
        "passwordcredentials",
        "basic_auth",
        "auth=(",
        ".login(",
        ".auth(",
    ): _AFTER_USER,
    ("getconnection(", "new pdo(", "new mysqli(", "jwt.sign(", "jwt.verify(", "jwt.encode("): (
        rf"""(?:[^\n,()]{{1,200}}+, ?){{1,2}}(?=\\?["'][^\n"']{{1,300}}+["'](?:\)|, ?[{{a]))"""
        rf"""(?!.{{1,2}}[HRE]S\d){_STRING}"""
    ),
    ("fernet(",): rf"b?{_STRING}",
    # A line of .pgpass.
    (":5432:",): r"[\w*-]{1,60}+:[\w.-]{1,60}+:(?P<bare>[^\s\"'\\:]{1,200}+)(?!:)",
}
PATTERNS = {clue: re.compile(pattern) for clues, pattern in _PLACES.items() for clue in clues}

_IDENTIFIED = re.compile(rf"(?i:(?:with \w{{1,40}} )?by ){_WORD}")
_GRANT = re.compile(r"\b(?:(?:create|alter) user|grant \w{1,20}[ ,].{0,99}\bto) ", re.IGNORECASE)
# MySQL takes this for a database, but people try it with their password.
_MYSQL_APART = re.compile(rf"(?:{_UP_TO})??-p {_WORD}")
_KEY_AS_USER = re.compile(rf"""(?:{_UP_TO})??(?:-u|--user) ["']?(?P<bare>[\w-]{{16,200}}+):(?![^\s"'])""")
# A word that is piped to a program that reads a password.
_PIPED = re.compile(
    rf"(?:-n |-e |'%s(?:\\n)?' )?{_WORD} ?\| ?(?:sudo -k?S\b|(?P<pair>(?:sudo )?chpasswd)"
    r"|[^\n|;&]{0,200}?(?:--password-stdin|--with-token|passwd --stdin|secret (?:create|put|set) "
    r"|secrets create ))"
)
_STORED = re.compile(rf"(?:set [\w-]{{1,60}}{_UP_TO}(?:--body|-b)[ =]|login (?:token=)?){_WORD}")
# "admin / hunter22", after a word that announces a login.
_PAIR = re.compile(
    r"[a-z]{0,8}(?: [\w.-]{1,20}+| \([^\n()]{1,40}+\)){0,6}?"
    r"(?::\*{0,2}| are| is| with| as) `?[\w.@+-]{2,60}+`?(?: / |/|:| and )`?"
    r"(?P<bare>[^\s\"'`\\,;()<>]{6,100}+)(?!\()"
)


def argument(text: str, start: int, end: int) -> Iterator[Span]:
    clue = text[start:end].lower()
    if clue.endswith(" ") and text[start - 1 : start].isalnum() and text[start - 2 : start] != "\\n":
        return
    if found := PATTERNS[clue].match(text, end):
        # A function's argument may be a fixture's name or a realm.
        yield from _judged(found, names.PASSWORD, "word" if clue.endswith((" ", ":", "-")) else "quoted")


def identified(text: str, start: int, end: int) -> Iterator[Span]:
    found = _IDENTIFIED.match(text, end)
    # English has these words too.
    if found and (text[start] + text[end - 2] == "ID" or _GRANT.search(text, max(start - 200, 0), start)):
        yield from _judged(found, names.PASSWORD, "word" if found["quoted"] else "text")


def mysql_apart(text: str, start: int, end: int) -> Iterator[Span]:
    if found := _MYSQL_APART.match(text, end):
        yield from _judged(found, Name("password", "much"), "code")


def key_as_user(text: str, start: int, end: int) -> Iterator[Span]:
    if found := _KEY_AS_USER.match(text, end):
        yield from _judged(found, Name("key", "some"), "code")


def piped(text: str, start: int, end: int) -> Iterator[Span]:
    if not (found := _PIPED.match(text, end)):
        return
    for begin, stop, kind in _judged(found, names.PASSWORD, "word"):
        begin += text[begin:stop].find(":") + 1 if found["pair"] else 0
        if not values.stands_in(text[begin:stop]):
            yield begin, stop, kind


def stored(text: str, start: int, end: int) -> Iterator[Span]:
    if found := _STORED.match(text, end):
        yield from _judged(found, names.KEY if found[0].startswith("login") else names.PASSWORD, "word")


def login(text: str, start: int, end: int) -> Iterator[Span]:
    found = _PAIR.match(text, end)
    if found and values.secret_kind(Name("password", "much"), value := found["bare"].rstrip("."), "text"):
        yield found.start("bare"), found.start("bare") + len(value), "password"


def _judged(found: re.Match[str], name: Name, form: Form) -> Iterator[Span]:
    group = "quoted" if found.groupdict().get("quoted") else "bare"
    if kind := values.secret_kind(name, found[group], form):
        yield *found.span(group), kind
