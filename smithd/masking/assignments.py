"""Secrets that code or settings give to a telling name."""

import re
from collections.abc import Iterator

from smithd.masking import names, values
from smithd.masking.generated import is_generated
from smithd.masking.mentions import CLOSE, QUOTED, VALUE, Mention, secret_in
from smithd.masking.names import Name
from smithd.masking.shapes import Span
from smithd.masking.values import Form
from smithd.masking.words import (
    has_random_run,
    is_name,
    is_respelt,
    speaks_of_code,
    speaks_of_secrets,
    word_share,
)

_TYPE = r"(?:&(?:'static )?)?(?:[Ss]tr(?:ing)?|SecretStr|Final|Optional\[str\]|str \| None|bytes)\??"
_GAP = r"[ \t]{0,60}+"
# To the next field, perhaps over the margin of a diff or a read tool.
_THEN = rf"(?:(?:\r?\n|\\n)[+-]?{_GAP}(?:\d{{1,7}}(?:→|\t|[:|] ){_GAP})?| ?)"
_STRING_NEXT = r"""(?=\\?["'])"""
_NOTATIONS = {
    # An entry that has its name in one field, and its value in another.
    "entry": rf"""{CLOSE}(?:,| \{{)?{_THEN}(?:"?[tT]ype"?{_GAP}[:=] ?"?\w{{1,20}}"?,?{_THEN})?{CLOSE}"""
    rf"(?:(?:Parameter)?[vV]alue|default){CLOSE}{_GAP}[:=]{_GAP}",
    "element": r"""(?:["']?| \w{1,20}="[^"\n]{0,200}"|</(?:key|name)>\s{0,60}+<(?:string|value))>"""
    r"(?:<!\[CDATA\[|(?=[^\s<]{4,200}+</))",
    "fallback": rf"{CLOSE}[)\]]? ?(?:(?:\|\||\?\?)=?|\?:|or) {_STRING_NEXT}",
    "argument": rf"{CLOSE}, ?{_STRING_NEXT}",
    "call": rf"\({_STRING_NEXT}",
    "cell": rf"[*`]{{0,2}}{_GAP}[|│]{_GAP}",
    "assignment": rf"(?P<closed>{CLOSE})(?:\[\]|\])?(?:\*\*)?{_GAP}"
    rf"(?P<sign>(?::{_GAP})?{_TYPE} ?=|:-|<<<|[:?]=|=>|[=!]==? ?{_STRING_NEXT}|=(?!=|~ )"
    rf"|:\*\*|:(?!:)|：){_GAP}"
    rf"(?:(?P<list>\[\s{{0,60}}+{_STRING_NEXT})"
    rf"|(?P<block>(?:[|>]-?|\(|\\)?\r?\n\n?{_GAP}(?:- |```\w{{0,9}}\n)?)"
    rf"|(?<=[dD]=)\{{(?=[^\s}}]{{8,99}}\}};))?"
    rf"(?:(?:SecretStr|Secret::new|String::from|Some|\[\]byte|Buffer\.from)\({_STRING_NEXT}|\*\*(?=\w))?",
}
_ASSIGNED = re.compile(
    "(?:" + "|".join(f"(?P<{name}>{pattern})" for name, pattern in _NOTATIONS.items()) + ")" + VALUE
)
# The next string, in code of any other kind: `env::var("API_KEY").unwrap_or("…")`.
_WRAPPED = re.compile(rf"""{CLOSE}[^\n"'`,;]{{0,40}}?[({{=] ?(?P<bare>(?!))?{QUOTED}""")
# An entry whose value comes before its name.
_VALUE_FIRST = re.compile(r"""[vV]alue"?: ?"([^\s"\\]{6,200}+)",\s{0,60}+"?(?:[nN]ame|[kK]ey)"?: ?"\Z""")
_NEXT_ITEM = re.compile(rf",\s{{0,60}}+{QUOTED}")

_NAME_FIELD = re.compile(
    r"""(?:name|field|key|id|type|variable)\\?["']? ?[:= ] ?\\?["']?[\w/-]{0,50}\Z""", re.I
)
_GETS_OR_SETS = re.compile(
    r"(?:[eE]nv\w{0,20}|define|[gs]et(?:Property|default|Item|\w{0,9}[Hh]eader)|fetch|[gGsS]et|[aA]dd|put"
    r"""|config|fill|type|header)\( ?\\?["'][#.]?\Z"""
)
_SETTER = re.compile(r"(?:[sS]et|[wW]ith)[A-Za-z_]*|password|PASSWORD|apiKey|[A-Za-z]*Credential")
_IN_ROW = re.compile(r"[|│][\w *`]{0,30}\Z")
_CELL_END = re.compile(r"\*{0,2} {0,200}+[|│]")
_LINE_END = re.compile(r"""[ \t]{0,60}+(?:[\r\n#]|\\[nr]|\Z|["'`](?!\w))""")
_OPERATOR = re.compile(r" (?:[-+*/%?]|\|\||&&|[=!]=) ")
# No shell goes on like this after a variable's value.
_GOES_ON = re.compile(r" (?:[+*%] |or \w|if [^\n]{1,80} else )")
_ARITHMETIC = re.compile(r"[+*%]")
# An unquoted value with any signs, up to a space or a tag.
_WHOLE_WORD = re.compile(
    r"""(?:\*\*)?(?::(?:\*\*)? {1,9}+|=| (?:is|was):? | )(?:`|\*\*(?=\w))?"""
    r"""((?:(?!</\w{1,9}>|<br)[^\s"'`\\]){8,128}+)"""
    r"""(?=[\s<]|["'`](?!\w)|\\[nr"]|\Z)"""
)
# A call, an index or a member, or a further parameter or command.
_MORE_THAN_A_VALUE = re.compile(
    r"\A[\w$.:>-]++[(\[].*[)\]]\Z|\A[A-Za-z][a-z_]{2,}+(?:\??\.|<|\|\||\?\?|::|->)"
    r"|[;&,][A-Za-z][a-zA-Z_]{2,}+\d?=|(?:&&|[;|,])[a-z]{4}"
)
_USER_ABOVE = re.compile(r"\b(?:user(?:name)?|login|host): [\w.@-]{1,60}\r?\n[ \t]{0,20}\Z", re.IGNORECASE)


def assigned(at: Mention) -> list[Span] | None:
    """The secrets that this name is given. None if nothing is assigned to it."""
    found = _ASSIGNED.match(at.text, at.end)
    if not found:
        return _elsewhere(at)
    form = _form_after_sign(found, at) if found["assignment"] else _form(found, at)
    if not form:
        return []
    if found["list"]:
        return [*_items(found, at.name)]
    if found["element"] and found["bare"] and not found["element"].endswith("["):
        start, end = found.start("bare"), at.text.index("<", found.start("bare"))
        return [(start, end, kind)] if (kind := values.secret_kind(at.name, at.text[start:end], form)) else []
    phrase = at.name.holds == "password" and (found["sign"] == ":" or "phrase" in at.word.lower())
    span = secret_in(found, at.name, form, phrase)
    return [span] if span else _elsewhere(at) or []


def generated(at: Mention) -> Span | None:
    """An unquoted password with brackets or separators, at which any other value would end."""
    if at.name[:2] != ("password", "none") or not (found := _WHOLE_WORD.match(at.text, at.end)):
        return None
    if at.before[-1:] not in " \t\n*`\"'" or at.word.startswith(("self.", "this.")):
        return None  # Code, perhaps minified.
    value = found[1].removesuffix("**").rstrip(".,;")
    if value[-1:] in (")", "]", "}") and not any(bracket in value for bracket in "([{"):
        value = value.rstrip(")]}")
    if not is_generated(value) or _MORE_THAN_A_VALUE.search(value) or _is_arithmetic(value):
        return None
    kind = values.secret_kind(at.name, value, "word")
    return (found.start(1), found.start(1) + len(value), kind) if kind else None


def field_kind(field: str, value: str, listed: bool = False) -> str | None:
    """The kind of secret that a JSON field, or an item of its list, holds, if any."""
    # A sentence or a package's name is no field's.
    name = names.meaning(field) if field.count(" ") < 3 and "/" not in field and "::" not in field else None
    if not name or "\n" in value:
        return None
    return _item_kind(name, value) if listed else values.secret_kind(name, value, "quoted")


def _elsewhere(at: Mention) -> list[Span] | None:
    if at.name.doubt != "none" and not at.name.upper:
        return None
    if at.before.endswith('"') and (found := _VALUE_FIRST.search(at.text, max(at.start - 300, 0), at.start)):
        kind = values.secret_kind(at.name, found[1], "quoted")
        return [(*found.span(1), kind)] if kind else None
    found = _WRAPPED.match(at.text, at.end)
    if not found or " " in found["quoted"] or not has_random_run(found["quoted"][: values.JUDGED]):
        return None
    span = None if _between_strings(found, at) else secret_in(found, at.name._replace(doubt="much"), "code")
    return [span] if span else None


def _form(found: re.Match[str], at: Mention) -> Form | None:
    """How the value is written, or None if the notation only seemed to be one."""
    # A name in capitals is surely a setting's, so what is given for it is surely a value.
    given: Form = "quoted" if at.name.upper else "text"
    if found["entry"]:
        if found["bare"] and found["entry"].rstrip(" \t:=").endswith(('"', "'")):
            return None  # A number in JSON, or an expression.
        if at.word.startswith("--"):
            return "quoted"
        return ("quoted" if found["quoted"] else given) if _NAME_FIELD.search(at.before) else None
    if found["element"]:
        return "text" if at.before.endswith(("<", 'name="', 'key="', "<key>", "<name>", ":")) else None
    if found["fallback"]:
        return given
    if found["argument"]:
        if at.word.startswith("--") or _GETS_OR_SETS.search(at.before[-32:]):
            return given
        return (
            "code"
            if (at.name.upper or at.name.doubt == "none") and at.before.endswith(('("', "('"))
            else None
        )
    if found["call"]:
        return "text" if _SETTER.fullmatch(at.word.rpartition(".")[2]) else None
    return "text" if _IN_ROW.search(at.before) and _CELL_END.match(at.text, found.end()) else None


def _form_after_sign(found: re.Match[str], at: Mention) -> Form | None:
    sign, before = found["sign"], at.before
    if before.endswith("${"):
        return "word" if sign in (":-", ":=") else "code"
    if sign == ":":
        if before.endswith((":", "/")) and before[-2:-1].isalnum():
            return None  # A part of a path, or of a name such as an ARN.
        if before.rstrip("\"'").endswith(("? ", "case ")):
            return None  # A branch.
    if found["block"]:
        return "code" if found["block"][0] == "(" or _LINE_END.match(at.text, found.end()) else None
    if found["quoted"]:
        if not found["closed"] and _between_strings(found, at):
            return None
        if found["quote"] == "`" or "==" in sign:
            return "text"  # In Markdown, such quotes mark code.
        return "word" if _takes_literals(found, at) else "quoted"
    return _bare_form(found, at)


def _bare_form(found: re.Match[str], at: Mention) -> Form | None:
    sign, value, following = found["sign"], found["bare"], at.text[found.end() : found.end() + 1]
    if found["closed"] not in ("", "`"):
        return None  # In JSON and in code, a quoted name's bare value is a number or an expression.
    if following in (",", ")") and at.before.rstrip().endswith(("(", ",")) and is_name(value):
        return None  # An argument.
    if _is_expression(found):
        return "code"
    if _takes_literals(found, at):
        return "word"
    if _OPERATOR.match(at.text, found.end()):
        return "code"
    if not _LINE_END.match(at.text, found.end()):
        return "text" if following == " " and not value.isalpha() and sign in (":", ":**", "：") else "code"
    if (
        at.name.holds == "password"
        and not speaks_of_secrets(value)
        and not at.word.startswith(("self.", "this."))
    ):
        # A line of settings. Code would be indented, or have spaces, or a comma at the end of the line above.
        if found["assignment"] == "=" and at.before[-1:] in ("", "\n"):
            return "word"
        own = at.before.lower().endswith(("my ", "our "))
        if sign == ":" and value.islower() and (own or _USER_ABOVE.search(at.before)):
            return "quoted"
    return "text"


def _is_expression(found: re.Match[str]) -> bool:
    """Whether a bare value is a variable, or several with operators between them."""
    value = found["bare"]
    if "=" not in found["sign"]:
        return False
    if _is_arithmetic(value):
        return True
    if not _is_variable(value):
        return False
    if _GOES_ON.match(found.string, found.end()):
        return True
    # A number or words run together suggest a file of settings, but not in `password2` or `utf8Header`.
    named = speaks_of_secrets(value) or (speaks_of_code(value) and not value[-1].isdigit())
    chosen = re.search(r"\d\d\Z|\d{4}" if named else r"\d|[a-z]{17}", value)
    return found["assignment"].endswith(" ") and not chosen


def _is_arithmetic(value: str) -> bool:
    operands = _ARITHMETIC.split(value)
    if len(operands) < 2 or not _is_variable(operands[0]):
        return False
    # `Blue+Horse42` is no sum.
    usual = all(each[:1].islower() or each.isupper() or each.isdigit() for each in operands)
    return usual and all(_is_variable(each) or (each.isdigit() and len(each) < 3) for each in operands)


def _is_variable(word: str) -> bool:
    if not word.replace(".", "_").isidentifier() or is_respelt(word):
        return False
    return is_name(word) or word_share(word) >= 0.55


def _takes_literals(found: re.Match[str], at: Mention) -> bool:
    """As a shell, a URL, a connection string or a Java property does."""
    dotted = at.word.count(".") >= 2 and not at.word.startswith(("self.", "this."))
    placed = at.word.startswith("-") or at.before.endswith((";", "?", "&", "=", ":"))
    return found["assignment"] in ("=", "={") and (at.name.upper or dotted or placed)


def _between_strings(found: re.Match[str], at: Mention) -> bool:
    """Whether the value's first quote rather ends the string that holds the name: `"password=" + x + "!"`."""
    value = found["quoted"].strip("\\\"'") or "+"
    within = at.before.rpartition("\n")[2].count(found["quote"]) % 2
    if not within and at.before[-1:] in " \n" and is_generated(value):
        return False
    if value[0] in ",;)]}" or (value[0] in "+.&" and value[-1] in "+.&("):
        return True
    return bool(within) and value[0] in "+.&%|<~$"


def _items(first: re.Match[str], name: Name) -> Iterator[Span]:
    found: re.Match[str] | None = first
    while found and found["quoted"]:
        if kind := _item_kind(name, found["quoted"]):
            yield *found.span("quoted"), kind
        found = _NEXT_ITEM.match(first.string, found.end())


def _item_kind(name: Name, value: str) -> str | None:
    # Such lists mostly hold rules, names or error codes, so an item counts as if it had no quotes.
    return None if name[:2] == ("key", "much") else values.secret_kind(name, value, "text")
