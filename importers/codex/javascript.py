"""Parsing the part of JavaScript in which models write scripts. A node is a tuple of type and parts."""

import re
from collections.abc import Callable
from typing import Any

Node = tuple[Any, ...]

_SPACE = r"(?:\s++|//[^\n]*+|/\*.*?\*/)*+"
_TOKEN = re.compile(
    _SPACE
    + r"""("(?:[^"\\\n]++|\\.)*+" | '(?:[^'\\\n]++|\\.)*+' | \d[\d_]*+(?:\.\d+)?(?:e\d+)? | [\w$]++
      | \.\.\. | [=!]==? | => | [<>+-]= | \+\+ | -- | && | \|\| | \?\? | \?\.(?!\d) | . | $)""",
    re.VERBOSE | re.DOTALL,
)
_TEMPLATE_TEXT = re.compile(r"((?:[^`\\$]++|\\.|\$(?!\{))*+)(`|\$\{)", re.DOTALL)
_REGEX = re.compile(r"(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\])++/[a-z]*")
_NAME = re.compile(r"[A-Za-z_$][\w$]*")
# Parameters hold no parentheses, so a look ahead to the first closing one tells a function.
_ARROW = re.compile(r"(?:\([^()]*+\)|[\w$]++)\s*+=>")
_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,6})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": None}
_DECLARATIONS = ("const", "let", "var")
_NOT_READ = ("break", "class", "continue", "delete", "do", "function", "switch", "throw", "try", "while")
_PRECEDENCE = {
    operator: level
    for level, operators in enumerate(("?? ||", "&&", "== != === !==", "< > <= >= in", "+ -", "* / %"), 1)
    for operator in operators.split()
}


class Opaque(Exception):
    """Only running the script would tell what it does."""


def parse(script: str) -> Node:
    return _Parser(script).block("")


def _unescaped(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if code := escape[1] or escape[2] or escape[3]:
            return chr(min(int(code, 16), 0x10FFFF))
        return _ESCAPED.get(escape[4], escape[4])

    # The way through UTF-16 joins a pair of escapes into its one character.
    return _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class _Parser:
    def __init__(self, script: str) -> None:
        self.script = script
        # The next token, and where it starts and ends.
        self.token, self.start, self.end = "", 0, 0
        self.take()

    def match(self, pattern: re.Pattern[str]) -> re.Match[str]:
        """Read on from the end of the next token."""
        if not (found := pattern.match(self.script, self.end)):
            raise Opaque
        self.end = found.end()
        return found

    def take(self) -> str:
        taken, found = self.token, self.match(_TOKEN)
        self.token, self.start = found[1], found.start(1)
        return taken

    def accept(self, *tokens: str) -> str:
        return self.take() if self.token in tokens else ""

    def expect(self, token: str) -> None:
        if self.take() != token:
            raise Opaque

    def listed(self, item: Callable[[], Node], closing: str) -> list[Node]:
        items = []
        while not self.accept(closing):
            items.append(item())
            if self.token != closing:
                self.expect(",")
        return items

    def block(self, closing: str) -> Node:
        statements = []
        while self.token != closing:
            statements.append(self.statement())
        self.take()
        return ("block", statements)

    def statement(self) -> Node:
        if self.accept("{"):
            return self.block("}")
        if self.accept("if"):
            test, then = self.primary(), self.statement()
            return ("choice", test, then, self.statement() if self.accept("else") else ("value", None))
        if self.accept("for"):
            return self.loop()
        if self.accept(*_DECLARATIONS):
            node = self.declarations(self.primary())
        elif self.accept("return"):
            node = ("return", self.expression())
        else:
            node = ("value", None) if self.token == ";" else self.expression()
        self.accept(";")
        return node

    def declarations(self, target: Node) -> Node:
        pairs = [(target, self.expression() if self.accept("=") else ("value", None))]
        while self.accept(","):
            pairs.append((self.primary(), self.expression() if self.accept("=") else ("value", None)))
        return ("declare", pairs)

    def loop(self) -> Node:
        self.expect("(")
        if not self.accept(*_DECLARATIONS):
            raise Opaque
        target = self.primary()
        if self.accept("of"):
            items = self.expression()
            self.expect(")")
            return ("each", target, items, self.statement())
        parts = [self.declarations(target)]
        for _ in ("test", "step"):
            self.expect(";")
            parts.append(self.expression())
        self.expect(")")
        return ("count", *parts, self.statement())

    def expression(self) -> Node:
        self.accept("async")
        if _ARROW.match(self.script, self.start):
            parameters = self.listed(self.primary, ")") if self.accept("(") else [self.primary()]
            self.expect("=>")
            body = self.block("}") if self.accept("{") else ("return", self.expression())
            return ("function", parameters, body)
        node = self.binary(1)
        if self.accept("?"):
            then = self.expression()
            self.expect(":")
            return ("choice", node, then, self.expression())
        if self.accept("="):
            return ("assign", node, self.expression())
        if operator := self.accept("+=", "-=", "++", "--"):
            amount = self.expression() if operator[1] == "=" else ("value", 1)
            return ("assign", node, ("binary", operator[0], node, amount))
        return node

    def binary(self, lowest: int) -> Node:
        node = self.unary()
        while (level := _PRECEDENCE.get(self.token, 0)) >= lowest:
            node = ("binary", self.take(), node, self.binary(level + 1))
        return node

    def unary(self) -> Node:
        if self.accept("await"):
            return self.unary()
        if self.accept("-"):
            return ("binary", "-", ("value", 0), self.unary())
        if self.accept("!", "typeof", "new"):
            return ("unknown", self.unary())
        node = self.primary()
        while True:
            dotted = self.accept(".", "?.")
            if self.accept("("):
                node = ("call", node, self.listed(self.element, ")"))
            elif self.accept("["):
                node = ("member", node, self.expression())
                self.expect("]")
            elif dotted:
                node = ("member", node, ("value", self.take()))
            elif self.token == "`" and node == ("member", ("name", "String"), ("value", "raw")):
                node = self.template(str)
            else:
                return node

    def element(self) -> Node:
        return ("spread", self.expression()) if self.accept("...") else self.expression()

    def property(self) -> Node:
        if self.token == "...":
            return self.element()
        key = self.take()
        if not self.accept(":"):
            return (("value", key), ("name", key))
        return (("value", _unescaped(key[1:-1]) if key[:1] in "\"'" else key), self.expression())

    def template(self, unescape: Callable[[str], str]) -> Node:
        node: Node = ("value", "")
        while True:
            text, mark = self.match(_TEMPLATE_TEXT).groups()
            node = ("binary", "+", node, ("value", unescape(text)))
            self.take()
            if mark == "`":
                return node
            node = ("binary", "+", node, self.expression())
            if self.token != "}":
                raise Opaque

    def primary(self) -> Node:
        if self.token == "`":
            return self.template(_unescaped)
        if self.token == "/":
            self.match(_REGEX)
            self.take()
            return ("unknown", ("value", None))
        token = self.take()
        if token == "(":
            node = self.expression()
            self.expect(")")
            return node
        if token == "[":
            return ("array", self.listed(self.element, "]"))
        if token == "{":
            return ("object", self.listed(self.property, "}"))
        if len(token) > 1 and token[0] in "\"'":
            return ("value", _unescaped(token[1:-1]))
        if re.match("[0-9]", token):
            number = float(token.replace("_", ""))
            return ("value", int(number) if number.is_integer() else number)
        if not _NAME.fullmatch(token) or token in _NOT_READ:
            raise Opaque
        return ("value", _CONSTANTS[token]) if token in _CONSTANTS else ("name", token)
