"""Passwords that their place among a program's or a function's arguments gives away."""

import re
from collections.abc import Iterator

from smithd.masking import names, values
from smithd.masking.names import Name
from smithd.masking.shapes import Span
from smithd.masking.values import Form

# No string begins as JSON goes on after one, so a match never spans two.
_STRING = r"""\\?(?P<quote>["'])(?![,:\]}])(?P<quoted>[^\n"'\\]{1,300}+)\\?(?P=quote)"""
_WORD = rf"""(?:{_STRING}|(?P<bare>[^\s"'`\\;|()<>]{{1,300}}+)(?!\())"""
_REST = r"""(?P<bare>[^\s"'`\\]{1,300}+)"""
_OTHER_WORD = r"""[^\s"\\]{1,200}+"""
# Other options of the same command, over continued lines.
_OPTIONS = r"(?:(?>\\\r?\n|[^\n|;&]){0,400}?[ \t])??"
_USER = r"""\\?["']?(?!\d++:\d)[^\s:%"'\\]{0,200}+"""
_PORT = r"[\d.]{1,15}:|\d{2,5}\s"

# What follows the names of these programs.
_AFTER_PROGRAMS = {
    "curl": rf"{_OPTIONS}(?:-[A-Za-z]{{0,4}}[uU] ?|--(?:proxy-)?user[ =]){_USER}:(?!//){_REST}",
    "http, https": rf"(?:-a |--auth[ =]){_USER}:(?!\d{{2,5}}\b){_REST}",
    # Not Docker's `--name mysql -p3306:3306`, nor a long option with one dash.
    "mysql, mysqldump, mysqladmin, mariadb, mariadb-dump, 7z, 7za, unrar": (
        rf"{_OPTIONS}-p(?!{_PORT}|assword|rotocol|ort=|rint|rune|ath\b|erm\b){_WORD}"
    ),
    "mongo, mongosh, mongodump, mongorestore, mongoexport, mongoimport, twine, cqlsh": (
        rf"{_OPTIONS}-p (?!{_PORT}){_WORD}"
    ),
    "docker login, podman login, registry login, az login, oc login, cf login, skopeo login, oras login": (
        rf"{_OPTIONS}-p[ =]?{_WORD}"
    ),
    "sshpass, unlock-keychain": rf"-p ?{_WORD}",
    "sqlcmd, bcp, mosquitto_pub, mosquitto_sub, zip, unzip, ipmitool": rf"{_OPTIONS}-P ?{_WORD}",
    "ldapsearch, ldapadd, ldapmodify, ldapwhoami, add-generic-password": rf"{_OPTIONS}-w {_WORD}",
    "redis-cli, valkey-cli": rf"{_OPTIONS}(?:-a|AUTH|auth) {_WORD}",
    "ssh-keygen": rf"{_OPTIONS}-N {_WORD}",
    "openssl": rf"""{_OPTIONS}(?:-k |-pass(?:in|out|word)? ["']?pass:){_WORD}""",
    "smbclient": rf"{_OPTIONS}-U ?{_USER}%{_REST}",
    "xfreerdp": rf"{_OPTIONS}/p:{_WORD}",
    "lftp": rf"-u [\w.@-]{{1,60}}+,{_REST}",
    "sqlplus": r"(?:-\w )?\w{1,40}+/(?P<bare>[^\s@\"'\\]{1,100}+)",
    "htpasswd": rf"-[a-zA-Z]{{0,3}}b[a-zA-Z]{{0,3}} (?:-\w{{1,3}} )?(?:{_OTHER_WORD} ){{1,2}}(?!&){_WORD}",
    "rabbitmqctl": rf"(?:add_user|change_password) {_OTHER_WORD} {_WORD}",
    # These also occur in sentences.
    "net user, wpa_passphrase": rf"{_OTHER_WORD} (?=\S{{0,60}}(?:[A-Za-z]\d|\d[A-Za-z])){_WORD}",
    "convertto-securestring": rf"(?:-String )?{_STRING}",
}
# What follows these pieces of code.
_AFTER_CODE = {
    "basicauth, digestauth, networkcredential, passwordcredentials, basic_auth, auth=(, .login(, .auth(": (
        rf"""\s?\(?\s?(?:\\?["'][^\n"'\\]{{0,100}}+\\?["']|[\w.]{{1,40}}+), ?{_STRING}\s?\)"""
    ),
    "getconnection(, new pdo(, new mysqli(, jwt.sign(, jwt.verify(, jwt.encode(": (
        rf"(?:[^\n,()]{{1,200}}+, ?){{1,2}}(?!.{{1,2}}[HRE]S\d){_STRING}(?=\)|, ?[{{a])"
    ),
    "fernet(": rf"b?{_STRING}",
    # A line of .pgpass.
    ":5432:": r"[\w*-]{1,60}+:[\w.-]{1,60}+:(?P<bare>[^\s\"'\\:]{1,200}+)(?!:)",
    "mysqladmin -": rf"{_OPTIONS}password {_WORD}",
}
PATTERNS = {
    clue + space: re.compile(pattern)
    for table, space in ((_AFTER_PROGRAMS, " "), (_AFTER_CODE, ""))
    for clues, pattern in table.items()
    for clue in clues.split(", ")
}

_IDENTIFIED = re.compile(rf"(?i:(?:with \w{{1,40}} )?by ){_WORD}")
_GRANT = re.compile(r"\b(?:(?:create|alter) user|grant \w{1,20}[ ,].{0,99}\bto) ", re.IGNORECASE)
# MySQL takes this for a database, but people try it with their password.
_MYSQL_APART = re.compile(rf"{_OPTIONS}-p {_WORD}")
_KEY_AS_USER = re.compile(rf"""{_OPTIONS}(?:-u|--user) ["']?(?P<bare>[\w-]{{16,200}}+):(?![^\s"'])""")
# A word that is piped to a program that reads a password.
_PIPED = re.compile(
    rf"(?:-n |-e |'%s(?:\\n)?' )?{_WORD} ?\| ?(?:sudo -k?S\b|(?P<pair>(?:sudo )?chpasswd)"
    r"|[^\n|;&]{0,200}?(?:--password-stdin|--with-token|passwd --stdin|secret (?:create|put|set) "
    r"|secrets create ))"
)
_STORED = re.compile(rf"(?:set [\w-]{{1,60}} {_OPTIONS}(?:--body|-b)[ =]|login (?:token=)?){_WORD}")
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
