"""Secrets that only spaces or words tie to a telling name: in sentences, options and directives."""

import re
from collections.abc import Iterator

from smithd.masking import names, values
from smithd.masking.mentions import CLOSE, VALUE, Mention, secret_in
from smithd.masking.names import Name
from smithd.masking.shapes import Span
from smithd.masking.words import has_random_run

_SPACED = re.compile(rf"{CLOSE}[ \t]{{1,60}}+{VALUE}")
# After these, a space assigns.
_SETS = re.compile(
    r"(?:\b(?:ENV|ARG|setx|setenv|SetEnv|define|set(?: -\w{1,3})?)|config(?:ure)? set \S{0,60}?) ?\Z"
)
_DIRECTIVES = ("requirepass", "masterauth", "authtoken", "add-authtoken", "rootpw", "bindpw", "auth_pass")
_NETRC_LOGIN = re.compile(r"\b(?:login|user) \S{1,60}\s{1,20}\Z")
_LETTERS_AND_DIGITS = re.compile(r"[a-z]\d|\d[a-z]")

# "password for the staging database is", "key, in case you need it:", "token to".
_TOLD = re.compile(
    r"""[*`]{0,2}(?P<between>(?:,? (?:'[^\s']{1,99}+'(?:@'[^\s']{1,99}+')?|(?:[\w'’@/-]|\.(?=\w)){1,40}+"""
    r"|[(\[][^\n()\[\]]{1,40}+[)\]])){0,7}?)"
    r"(?:(?: (?:is|was|to|as|be|ist|es|est|é)|['’]s)(?: now| still| just)?:?| ?[:=]| [-–—→]| ->| --value|\?)"
    rf"""(?:\*\*)?(?:[ \t]{{1,9}}+|\n\n?)(?:\*\*)?"""
    rf"""(?=\S{{0,30}}[\d!@#$"'“]|\S{{17}}|(?:[a-z]++ ){{3}}){VALUE}"""
)
# Words that go on about the secret itself, unlike those of "token count" or "password field".
_ABOUT_IT = re.compile(
    r",? (?:(?i:for|of|on|in|to|from|i|we|you|that|here|below|again|now|should|will|is)\b|[(\[\d])"
)
# "… is the admin password".
_TOLD_AFTER = re.compile(
    r"""(?<![^\s`"'(])([^\s`"'\\(),;]{8,}+)[`"']? (?:is|as) (?:the|my|our|your|a)(?: \w{1,20}+){0,2} \Z"""
)
_FOREIGN = re.compile(rf"(?: ?[:：=]|是|为|為|は|는| -| —)? ?{VALUE}")


def told(at: Mention) -> Span | None:
    return _spaced(at) or _in_sentence(at) or _before_name(at)


def after_foreign_names(text: str) -> Iterator[Span]:
    for word in names.FOREIGN:
        for place in re.finditer(word, text) if word in text else ():
            found = _FOREIGN.match(text, place.end())
            if found and (span := secret_in(found, Name("password", "some"), "text")):
                yield span


def _spaced(at: Mention) -> Span | None:
    if not (found := _SPACED.match(at.text, at.end)):
        return None
    word, name, before, value = at.word, at.name, at.before, found["quoted"] or found["bare"]
    sql = found["quote"] == "'" and (word == "PASSWORD" or before.endswith(("with ", "encrypted ", "login ")))
    if sql or word in _DIRECTIVES or ((name.upper or "config" in before) and _SETS.search(before)):
        return secret_in(found, name, "code" if before.endswith("define ") and found["bare"] else "word")
    if word.startswith("-"):
        # A manual has "--password PASSWORD" and "the --token flag".
        return secret_in(
            found, name, "word" if found["quoted"] or _LETTERS_AND_DIGITS.search(value) else "text"
        )
    if word == "password" and "machine " in before and _NETRC_LOGIN.search(before):
        return secret_in(found, name, "word")
    # Any word may follow, so it must look much like a secret.
    if len(value) < (6 if name.holds == "password" else 16) or (value.isalpha() and len(value) < 20):
        return None
    if name.holds == "key":
        return secret_in(found, name if name.doubt == "none" else Name("key", "much"), "code")
    return secret_in(found, Name("password", "much"), "text" if name.doubt == "none" else "code")


def _in_sentence(at: Mention) -> Span | None:
    if not (found := _TOLD.match(at.text, at.end)):
        return None
    name, between, value = at.name, found["between"], found["quoted"] or found["bare"]
    if between and not _ABOUT_IT.match(between):
        return None
    if "\n" in found[0] and at.text.startswith(" ", found.end()):
        return None  # Other output follows a prompt.
    if name.holds == "key":
        # "The token was added in" a commit.
        vague = between.count(" ") > 3 or (between and name.doubt != "none" and not found[0].count(":"))
        return secret_in(found, Name("key", "much") if vague else name._replace(upper=False), "text")
    if name.doubt != "none":
        return secret_in(found, name, "code") if has_random_run(value[: values.JUDGED]) else None
    if between:
        far = between.count(" ") > 4 or between.startswith(" is")
        return secret_in(found, Name("password", "much" if far else "some"), "text")
    form: values.Form = "quoted" if found["quoted"] and found["quote"] != "`" else "text"
    return secret_in(found, name._replace(upper=False), form, phrase="phrase" in at.word.lower())


def _before_name(at: Mention) -> Span | None:
    near = at.before[-50:]
    if at.name.doubt == "much" or (" is " not in near and " as " not in near):
        return None
    found = _TOLD_AFTER.search(at.text, max(at.start - 300, 0), at.start)
    name = at.name if at.name[:2] == ("key", "none") else at.name._replace(doubt="much")
    if found and has_random_run(found[1]) and (kind := values.secret_kind(name, found[1], "code")):
        return *found.span(1), kind
    return None
