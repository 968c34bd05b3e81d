"""A telling name in a text, and the value that follows it."""

import re
import string
from typing import NamedTuple

from smithd.masking import names, values
from smithd.masking.names import Name
from smithd.masking.shapes import Span
from smithd.masking.values import Form
from smithd.masking.words import is_name, looks_random, speaks_of_secrets

# A string, also one within JSON text. It never reaches beyond the JSON string that holds it.
QUOTED = (
    r"""(?:[bru]|[@$](?=["']))?(?P<quote>\\{0,3}+(?:"{3}|["'`])|[“‘]|&quot;)"""
    r"""(?P<quoted>(?:(?!(?P=quote)|"[,:}\]])(?:[^\n\\”’]|\\[^n\n])){3,8000}+)(?:(?P=quote)|[”’])"""
    # A marker counts as the word that it replaced, or each one would uncover another secret.
    r"(?!\w|\[masked:)"
)
# No space, quote, bracket or separator, and no script in which a word need not end at a space.
_BARE_LETTER = r"[A-Za-z\d!#$%*+./:=?@^_~\xa1-\u052f-]"
VALUE = rf"(?:{QUOTED}|(?P<bare>{_BARE_LETTER}{{2,{values.JUDGED}}}+))"
# The quote that ends a name, if there is one.
CLOSE = r"""(?:\\{0,3}+["'`]|&quot;)?"""

# Most clues end here, in a word that nothing can be said of.
_NAME_END = re.compile(
    r"""[A-Za-z\dñ_-]{0,60}+(?=[\s"'`’\\:=：?<>|│*\]]|\[\]|&q|\(\\?["']|, (?:\\?["']|[a-z]+ [a-z])"""
    r"""|[.!]?(?:\s|\Z))"""
)
_NAME_LETTERS = string.ascii_letters + string.digits + "_.-"
_REST_OF_VALUE = re.compile(rf"{_BARE_LETTER}*+")
# What else a word may hold, if it is a password and no second command or parameter.
_REST_OF_WORD = re.compile(
    r"(?:[,;&|<>()\[\]{}]{1,2}[A-Za-z\d!#$%*+@^?_~\xc0-\u052f-]{1,60}+){1,8}+(?![=./:(\[])"
)
_MORE_WORDS = re.compile(r"(?: [a-z]{1,20}+){3,23}+(?=\.?\r?(?:\n|\Z))")
# A digit that does not merely end a command's name, as that of `;python3` does.
_NO_COMMAND = re.compile(r"\d\D|\d\d|[!#%^@]|\A&\w{1,9}\Z")
_BEFORE = 80


class Mention(NamedTuple):
    text: str
    start: int
    end: int
    word: str
    name: Name
    # A line's worth of the text before it.
    before: str


def mention_at(text: str, start: int, end: int) -> Mention | None:
    """The name around a clue, if it suggests a secret."""
    if not (rest := _NAME_END.match(text, end)):
        return None
    end, head = rest.end(), text[max(start - 60, 0) : start]
    start -= len(head) - len(head.rstrip(_NAME_LETTERS))
    if text[start - 1 : start] == "\\" and text[start] in "nrt":
        start += 1
    word, before = text[start:end], text[max(start - _BEFORE, 0) : start]
    if before.endswith(("[masked:", "://")) or (before.endswith("::") and not word.isupper()):
        return None
    # "API key" says more than "key", and "public key" less.
    earlier = ""
    if before.endswith(" ") and word.lower() in ("key", "keys", "token", "passe", "phrase"):
        earlier = before[:-1].rpartition(" ")[2].lstrip("*`\"'(")
    name = names.meaning(f"{earlier} {word.lower()}" if earlier.isalpha() else word)
    return Mention(text, start, end, word, name, before) if name else None


def secret_in(found: re.Match[str], name: Name, form: Form, phrase: bool = False) -> Span | None:
    """The `VALUE` of a match, if it is a secret. With `phrase`, a bare one may be several words."""
    text = found.string
    if found["quoted"]:
        start, end = found.span("quoted")
        if text[found.start("quote") - 1] == "r" and form != "word":
            form = "code"  # A raw string mostly holds a pattern.
    elif phrase and found["bare"].isalpha() and (words := _MORE_WORDS.match(text, found.end())):
        start, end = found.start("bare"), words.end()
    else:
        start, end = found.start("bare"), _bare_end(found, form)
    if not (kind := values.secret_kind(name, text[start:end], form)):
        return None
    if found["bare"] and end - start == values.JUDGED and (rest := _REST_OF_VALUE.match(text, end)):
        end = rest.end()
    return start, end, kind


def _bare_end(found: re.Match[str], form: Form) -> int:
    """Where an unquoted value ends. It is empty if it is a call, an index or a generic type."""
    text, value, (start, end) = found.string, found["bare"], found.span("bare")
    if len(value) == values.JUDGED:
        return end
    in_query = "=" in found[0] and re.search(
        r"[?&][\w.-]*\Z", text[max(found.start() - 40, 0) : found.start()]
    )
    if not in_query and (rest := _REST_OF_WORD.match(text, end)) and _is_one_word(value, rest, form):
        return rest.end()
    if text.startswith(("(", "[", "<", "{"), end) and not text.startswith("</", end):
        return start
    return start + len(value.removesuffix("**").rstrip("." if form == "word" else ".:?"))


def _is_one_word(value: str, rest: re.Match[str], form: Form) -> bool:
    """Whether what follows a sign such as & or ( belongs to a password, and is no command or argument."""
    more = rest[0]
    if more[0] in "([<{":
        named = is_name(value) and (len(value) > 3 or value.islower())
        closed = rest.string.startswith((")", "]", "}", ">", ","), rest.end())
        return not (named or closed or speaks_of_secrets(more)) and looks_random(value + more)
    if more.startswith(("&&", "||", ")", "]", "}", ">")):
        return False
    return bool(_NO_COMMAND.search(more)) and (form == "word" or not is_name(value) or more[0] == "&")
