"""What a script calls and prints, worked out from its text with a placeholder for each result."""

import copy
import json
import operator
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from .javascript import Node, Opaque, parse

Scope = ChainMap[str, Any]

# The work that a script may cost, counted in nodes and in the values and characters that they handle.
_MAX_WORK = 2_000_000
_NODE_WORK = 50
_MAX_CALLS = 100
_MAX_PRINTS = 300
_FIELDS = ("output", "exit_code", "session_id")
_ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Result:
    """What the call with this number returns, or one `field` of that."""

    call: int
    field: str = ""


@dataclass(frozen=True)
class Unknown:
    """Any value. It was worked out from the results of `calls`."""

    calls: frozenset[int] = frozenset()


@dataclass
class Text:
    """Strings and placeholders, one after the other."""

    pieces: list[Any]


@dataclass
class Json:
    """The JSON text of a list or object that holds placeholders."""

    value: Any


@dataclass
class _Function:
    parameters: list[Node]
    body: Node
    scope: Scope


class _Return(Exception):
    pass


class Print(NamedTuple):
    value: Any
    # Whether it depends on a result if this is printed at all.
    optional: bool


class Script(NamedTuple):
    # Each tool's name and arguments.
    calls: list[tuple[str, Any]]
    prints: list[Print]


def take_apart(text: str) -> Script | None:
    """Nothing if the script calls no tool, or if only running it would tell which calls it makes."""
    walk = _Walk(_MAX_WORK + 10 * len(text))
    try:
        walk.value(parse(text), ChainMap())
    except (Opaque, _Return, RecursionError):
        return None
    return Script(walk.calls, walk.prints) if walk.calls else None


def leaves(value: Any) -> Iterator[Any]:
    """The plain values and placeholders inside a value."""
    if isinstance(value, Text):
        value = value.pieces
    elif isinstance(value, Json):
        value = [value.value]
    if value and isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def calls_in(value: Any) -> frozenset[int]:
    found: set[int] = set()
    for leaf in leaves(value):
        found |= {leaf.call} if isinstance(leaf, Result) else getattr(leaf, "calls", set())
    return frozenset(found)


def _is_known(value: Any) -> bool:
    return not any(isinstance(leaf, (Result, Unknown, _Function)) for leaf in leaves(value))


def _joined(values: list[Any]) -> str | Text:
    pieces: list[Any] = []
    for value in values:
        if type(value) is int:
            value = str(value)
        if isinstance(value, Text):
            pieces += value.pieces
        else:
            pieces.append(value if isinstance(value, (str, Result, Json)) else Unknown(calls_in(value)))
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else Text(pieces)


def _stringified(value: Any, *layout: Any) -> Any:
    if _is_known(value) and not layout:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if isinstance(value, Result) and not value.field:
        return value
    return Json(value) if isinstance(value, (list, dict)) and calls_in(value) else Unknown(calls_in(value))


def _member(owner: Any, key: Any) -> Any:
    if isinstance(owner, Result) and not owner.field and key in _FIELDS:
        return Result(owner.call, key)
    if isinstance(owner, dict) and isinstance(key, str):
        return owner.get(key)
    if isinstance(owner, list) and key == "length":
        return len(owner)
    if isinstance(owner, list) and type(key) is int:
        return owner[key] if 0 <= key < len(owner) else None
    return Unknown(calls_in([owner, key]))


class _Walk:
    """Goes through a script as running it would. Each type of node has a method."""

    def __init__(self, work: int) -> None:
        self.calls: list[tuple[str, Any]] = []
        self.prints: list[Print] = []
        self.work = work
        # Whether the current code may not run at all, and whether it may run many times.
        self.optional = self.repeated = False

    def value(self, node: Node, scope: Scope) -> Any:
        value = getattr(self, f"on_{node[0]}")(scope, *node[1:])
        self.work -= _NODE_WORK
        for leaf in leaves(value):
            self.work -= len(leaf) // 10 + 10 if isinstance(leaf, str) else 10
            if self.work < 0:
                raise Opaque
        return value

    @contextmanager
    def perhaps(self, *, repeated: bool = False) -> Iterator[None]:
        before = self.optional, self.repeated
        self.optional, self.repeated = True, self.repeated or repeated
        try:
            yield
        except _Return:
            raise Opaque from None
        self.optional, self.repeated = before

    def bind(self, scope: Scope, target: Node, value: Any) -> None:
        if target[0] == "name":
            scope[target[1]] = value
        elif target[0] == "array":
            for number, inner in enumerate(target[1]):
                self.bind(scope, inner, _member(value, number))
        elif target[0] == "object" and all(key != "spread" for key, _ in target[1]):
            for key, inner in target[1]:
                self.bind(scope, inner, _member(value, key[1]))
        else:
            raise Opaque

    def apply(self, function: Any, arguments: list[Any]) -> Any:
        if not isinstance(function, _Function):
            return Unknown(calls_in([function, arguments]))
        scope = function.scope.new_child()
        self.bind(scope, ("array", function.parameters), arguments)
        try:
            self.value(function.body, scope)
        except _Return as returned:
            return returned.args[0]
        return None

    def on_value(self, _scope: Scope, value: Any) -> Any:
        return value

    def on_unknown(self, scope: Scope, operand: Node) -> Unknown:
        return Unknown(calls_in(self.value(operand, scope)))

    def on_name(self, scope: Scope, name: str) -> Any:
        if name in scope:
            return scope[name]
        if name in ("tools", "exit", "notify", "eval", "globalThis"):
            raise Opaque
        if name in ("text", "image"):
            return _Function([("name", "x")], ("print",), ChainMap())
        return Unknown()

    def on_print(self, scope: Scope) -> None:
        value = Unknown(calls_in(scope["x"])) if self.repeated else scope["x"]
        if len(self.prints) >= _MAX_PRINTS:
            raise Opaque
        self.prints.append(
            Print(_stringified(value) if isinstance(value, (list, dict)) else value, self.optional)
        )

    def on_function(self, scope: Scope, parameters: list[Node], body: Node) -> _Function:
        return _Function(parameters, body, scope)

    def on_return(self, scope: Scope, value: Node) -> None:
        raise _Return(self.value(value, scope))

    def on_block(self, scope: Scope, statements: list[Node]) -> None:
        scope = scope.new_child()
        for statement in statements:
            self.value(statement, scope)

    def on_declare(self, scope: Scope, pairs: list[tuple[Node, Node]]) -> None:
        for target, value in pairs:
            self.bind(scope, target, self.value(value, scope))

    def on_assign(self, scope: Scope, target: Node, source: Node) -> Any:
        value = self.value(source, scope)
        if target[0] == "name":
            holder, key = next((x for x in scope.maps if target[1] in x), scope.maps[-1]), target[1]
        elif target[0] == "member":
            holder, key = self.value(target[1], scope), self.value(target[2], scope)
        else:
            raise Opaque
        if not isinstance(holder, dict) or not isinstance(key, str):
            raise Opaque
        holder[key] = Unknown(calls_in([holder.get(key), value])) if self.optional else value
        return value

    def on_array(self, scope: Scope, elements: list[Node]) -> list[Any]:
        items: list[Any] = []
        for element in elements:
            if element[0] != "spread":
                items.append(self.value(element, scope))
            elif isinstance(spread := self.value(element[1], scope), list):
                items += spread
            else:
                raise Opaque
        return items

    def on_object(self, scope: Scope, properties: list[Node]) -> Any:
        fields: dict[str, Any] = {}
        for key, node in properties:
            value = self.value(node, scope)
            if key != "spread":
                fields[key[1]] = value
            elif isinstance(value, Result):
                fields |= {field: _member(value, field) for field in _FIELDS}
            elif isinstance(value, dict):
                fields |= value
            else:
                raise Opaque
        return fields

    def on_member(self, scope: Scope, owner: Node, key: Node) -> Any:
        return _member(self.value(owner, scope), self.value(key, scope))

    def on_binary(self, scope: Scope, sign: str, first: Node, second: Node) -> Any:
        left = self.value(first, scope)
        if sign in ("??", "||", "&&"):
            with self.perhaps():
                right = self.value(second, scope)
            # `r.output ?? ""` prints the output.
            is_default = sign != "&&" and isinstance(left, Result) and left.field == "output" and right == ""
            return left if is_default else Unknown(calls_in([left, right]))
        right = self.value(second, scope)
        if type(left) is int and type(right) is int and sign in _ARITHMETIC and abs(left) < 2**53:
            return _ARITHMETIC[sign](left, right)
        if sign == "+" and any(isinstance(side, (str, Text, Result)) for side in (left, right)):
            return _joined([left, right])
        return Unknown(calls_in([left, right]))

    def on_choice(self, scope: Scope, test: Node, then: Node, otherwise: Node) -> Any:
        if isinstance(decided := self.value(test, scope), bool):
            return self.value(then if decided else otherwise, scope)
        with self.perhaps():
            return Unknown(calls_in([decided, self.value(then, scope), self.value(otherwise, scope)]))

    def on_each(self, scope: Scope, target: Node, source: Node, body: Node) -> None:
        def step(item: Any) -> None:
            self.bind(inner := scope.new_child(), target, item)
            self.value(body, inner)

        if isinstance(items := self.value(source, scope), list):
            for item in items:
                step(item)
        else:
            with self.perhaps(repeated=True):
                step(Unknown(calls_in(items)))

    def on_count(self, scope: Scope, start: Node, test: Node, step: Node, body: Node) -> None:
        self.value(start, scope := scope.new_child())
        while (goes_on := self.value(test, scope)) is True:
            self.value(body, scope)
            self.value(step, scope)
        if goes_on is not False:
            raise Opaque

    def on_call(self, scope: Scope, callee: Node, elements: list[Node]) -> Any:
        if callee[0] != "member":
            function = self.value(callee, scope)
            return self.apply(function, self.on_array(scope, elements))
        name = self.value(callee[2], scope)
        if callee[1] == ("name", "tools"):
            return self.tool(name, _member(self.on_array(scope, elements), 0))
        owner, arguments = self.value(callee[1], scope), self.on_array(scope, elements)
        first = _member(arguments, 0)
        if callee[1] == ("name", "Promise") and name in ("all", "allSettled") and isinstance(first, list):
            return first if name == "all" else [{"status": Unknown(), "value": x} for x in first]
        if callee[1] == ("name", "JSON") and name == "stringify":
            return _stringified(first, *arguments[1:])
        if callee[1] == ("name", "Object") and name == "entries" and isinstance(first, dict):
            return [list(pair) for pair in first.items()]
        if isinstance(owner, list):
            return self.list_method(owner, name, arguments)
        if name == "trim" and isinstance(owner, (str, Result)):
            return owner.strip() if isinstance(owner, str) else owner
        if name == "replaceAll" and [type(x) for x in (owner, *arguments)] == [str] * 3:
            self.work -= owner.count(first) * len(arguments[1])
            if self.work > 0 and "$" not in arguments[1]:
                return owner.replace(*arguments)
        if name == "then" and isinstance(owner, Result):
            return self.apply(first, [owner])
        with self.perhaps(repeated=True):
            made = [self.apply(x, [Unknown(calls_in(owner))] * 3) for x in arguments]
        return Unknown(calls_in([owner, arguments, made]))

    def tool(self, name: Any, arguments: Any) -> Result:
        if (
            self.optional
            or len(self.calls) >= _MAX_CALLS
            or not (isinstance(name, str) and _is_known(arguments))
        ):
            raise Opaque
        self.calls.append((name, copy.deepcopy(arguments)))
        return Result(len(self.calls) - 1)

    def list_method(self, items: list[Any], name: Any, arguments: list[Any]) -> Any:
        if name in ("map", "forEach") and arguments:
            return [self.apply(arguments[0], [item, number]) for number, item in enumerate(items)]
        if name == "entries":
            return [[number, item] for number, item in enumerate(items)]
        if name == "join":
            between = arguments[0] if arguments else ","
            return _joined([piece for item in items for piece in (between, item)][1:])
        if name == "push" and not self.optional:
            return items.extend(arguments)
        raise Opaque
