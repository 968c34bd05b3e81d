"""Telling what a machine drew at random from what a programmer named."""

import re

# For each letter, those that follow it in 97% of the letter pairs of Python's library and npm's manual.
_FOLLOWERS = (
    "a:bcdfgiklmnprstuvwxy b:aceijlorsuy c:acehiklmorstuy d:abdeilorstu e:abcdefgilmnopqrstvwxy f:aefilorstu"
    " g:aeghilnorsu h:aeiortu i:abcdefglmnoprstvxz j:eos k:aeils l:adefilopstuy m:abdeilmopsu"
    " n:acdefgiklnopstuvy o:abcdfgiklmnoprstuvw p:adehiloprstuy q:u r:acdefgiklmnoprstuvy s:aceghiklmopstuy"
    " t:acdefhilmnoprstuwy u:abcdefgilmnprst v:aei w:aehinors x:ceipt y:einpst z:e"
)
_USUAL_PAIRS = {entry[0] + follower for entry in _FOLLOWERS.split() for follower in entry[2:]}
_RUN = re.compile(r"[A-Za-z\d]+", re.ASCII)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Words with at most a short number, as programmers name things: `db_password`, `Sha256Hash`, `self.token2`.
_NAME = re.compile(
    r"[_.:*&-]*+(?:(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}(?![a-z])|\d{1,3}+|[vV](?=\d)"
    r"|[A-Za-z](?![a-z\d]))[_.:/?!-]*+)++"
)
_RESPELT = re.compile(
    r"[A-Za-z][b-df-hj-np-tv-z](?<![pP]w)(?<![aA]ws)(?<![wW]eb)(?<![aA]uth)(?<!pv)[0134][a-z]"
)

_OF_SECRETS = """
    apikey auth cred credential credentials creds key keys oauth pass passphrase passwd password passwords
    pw pwd secret secrets token tokens
"""
# Types, states, rules and formats, and the word for a password on a form in other languages.
_OF_CODE = """
    alphanumeric any arg argon args argv array ascii auto base bcrypt bearer between bit bits blank bool
    boolean buf buffer byte bytea bytes cert cfg char character characters chars check column conf config
    confirm current data default digest digit digits dummy empty env err error example fail failure fake
    false field file form function hash haslo hex hidden include inherit input int invalid ipv json jwt
    kennwort label len length list lock login max maximum md min minimum mismatch mock name new nil no none
    null number numeric obj object off ok old omit on option optional options opts output param params
    parola passwort path pbkdf pem pkcs plain plaintext policy prompt ref regex req request required reset
    result rfc rsa rule sample schema scram scrypt senha sha short ssl stdin str string strong symbol text
    tls true type uint undefined unicode unknown unset url user username utf uuid val valid value values var
    varchar vault wachtwoord weak wrong yes
"""
_GRAMMAR = """
    a about after all also always an and are as at be been before but by can das de del der des die do du
    during el en enter est for from has have here if in into is ist it its la le los may must my never no
    not of only or our over per please should that the their this through to un under use via was when which
    will with without you your
"""
_SECRET_WORDS = frozenset(_OF_SECRETS.split())
_CODE_WORDS = frozenset(_OF_CODE.split())
_GRAMMAR_WORDS = frozenset(_GRAMMAR.split())
_STATE_ENDINGS = ("ed", "ing", "able", "tion", "ly")


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text)) and not looks_random(text)


def _words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


def word_share(value: str) -> float:
    """How much of it is words of four letters or more that can be spoken."""
    return sum(len(word) for word in _words(value) if len(word) > 3 and _can_be_spoken(word)) / len(value)


def _can_be_spoken(word: str) -> bool:
    odd = sum(word[place : place + 2] not in _USUAL_PAIRS for place in range(len(word) - 1))
    return odd <= len(word) // 6


def is_respelt(value: str) -> bool:
    """Whether a digit stands for a vowel, as in `Str0ng`."""
    return bool(_RESPELT.search(value))


def odd_pairs(value: str) -> tuple[int, int]:
    """How many pairs of neighbouring letters and digits are unlikely in a name, and of how many."""
    odd = pairs = 0
    for run in _RUN.findall(value[:120]):
        for place in range(1, len(run)):
            first, second = run[place - 1], run[place]
            if first.isdigit() or second.isdigit():
                if first.isdigit() and second.isdigit():
                    continue
                odd += 1
            elif first.islower() and second.isupper():
                odd += not (
                    run[place + 1 : place + 2].islower() and run[place : place + 2].lower() in _USUAL_PAIRS
                )
            else:
                odd += (first + second).lower() not in _USUAL_PAIRS
            pairs += 1
    return odd, pairs


def looks_random(value: str) -> bool:
    """Whether neighbouring characters are unlikely in a name far more often than in one."""
    odd, pairs = odd_pairs(value)
    if odd < 4 or odd * 10 < pairs * (4 if odd < 10 else 3):
        return False
    # Abbreviations are unlikely too, as in `utf8PwdStr`.
    known = sum(len(word) for word in _words(value[:120]) if word in _SECRET_WORDS or word in _CODE_WORDS)
    return known * 3 < min(len(value), 120) * 2


def has_random_run(value: str, length: int = 7) -> bool:
    """Whether it has as many random letters and digits in a row."""
    return any(len(run) >= length and looks_random(run) for run in _RUN.findall(value))


def speaks_of_secrets(value: str) -> bool:
    return not _SECRET_WORDS.isdisjoint(_words(value))


def speaks_of_code(value: str) -> bool:
    """Whether one of its words is a type, a state or the like."""
    words = _words(value)
    state = value.isalpha() and value.endswith(_STATE_ENDINGS)
    return state or not _CODE_WORDS.isdisjoint(words)


def is_sentence(value: str) -> bool:
    return not _GRAMMAR_WORDS.isdisjoint(value.lower().split())
