"""Editing TOML.

tomlkit gets one statement at a time. Given a whole file, it deletes the comments that follow a table
together with the table, and moves dotted keys' neighbours into a new one.
"""

import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

import tomlkit

from smithd.setup.document import Document, Keys


class _Statement(NamedTuple):
    """A table's header, or a key with its value."""

    table: Keys
    keys: Keys  # From the file's root.
    start: int
    end: int

    @property
    def is_header(self) -> bool:
        return self.keys == self.table


def _within(keys: Keys, outer: Keys) -> bool:
    return keys[: len(outer)] == outer


def _without_line_end(text: str) -> str:
    return text.removesuffix("\n").removesuffix("\r")


def _keys_of(header: str) -> Keys:
    keys, nested = [], tomllib.loads(header)
    while isinstance(nested, dict) and nested:
        [(key, nested)] = nested.items()
        keys.append(key)
    return tuple(keys)


def _assignment(keys: Keys, value: Any) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(_assignment((key,), each) for key, each in value.items())
        written = f"{{ {pairs} }}"
    else:
        written = tomlkit.item(value).as_string()
    return f"{_name(keys)} = {written}"


def _name(keys: Keys) -> str:
    return tomlkit.key([str(key) for key in keys]).as_string()


class TomlText(Document):
    def _parse(self) -> dict[str, Any]:
        # Floats are read as text, or else a file with a `nan` would never equal itself.
        try:
            return tomllib.loads(self.text, parse_float=str)
        except tomllib.TOMLDecodeError as error:
            raise ValueError(f"it is not valid TOML: {error}") from error

    def _with(self, keys: Keys, value: Any) -> str:
        statements = list(self._statements())
        if holder := _holder(statements, keys):
            return self._edited(holder, keys, value)
        siblings = [
            each for each in statements if _within(each.keys, keys[:-1]) and _within(keys[:-1], each.table)
        ]
        # A new table gets a header, unless its siblings are dotted keys: a header could not extend those.
        if siblings and not (isinstance(value, dict) and siblings[-1].table == keys[:-1]):
            last = siblings[-1]
            indent = re.split(r"\S", self.text[last.start : last.end], maxsplit=1)[0]
            return self._inserted(last.end, [indent + _assignment(keys[len(last.table) :], value)])
        if not isinstance(value, dict):
            keys, value = keys[:-1], {keys[-1]: value}
        while len(value) == 1 and isinstance(inner := next(iter(value.values())), dict):
            keys, value = (*keys, *value), inner
        lines = [f"[{_name(keys)}]", *(_assignment((key,), each) for key, each in value.items())]
        return self._inserted(len(self.text), ["", *lines] if self.text else lines)

    def _without(self, keys: Keys) -> str:
        statements = list(self._statements())
        if (holder := _holder(statements, keys)) and holder.keys != keys:
            return self._edited(holder, keys, None)
        text = self.text
        for each in reversed(statements):
            if _within(each.keys, keys):
                before = text[: each.start]
                if each.is_header and before.endswith(("\n\n", "\n\r\n")):
                    before = _without_line_end(before)
                text = before + text[each.end :]
        return text if self.text.endswith("\n") else _without_line_end(text)

    def _inserted(self, at: int, lines: list[str]) -> str:
        new = self.newline.join(lines)
        before = self.text[:at]
        new = self.newline + new if before and not before.endswith("\n") else new + self.newline
        return before + new + self.text[at:]

    def _edited(self, statement: _Statement, keys: Keys, value: object) -> str:
        parent: Any
        parent = parsed = tomlkit.parse(self.text[statement.start : statement.end])
        for key in keys[len(statement.table) : -1]:
            parent = parent[key]
        if value is None:
            del parent[keys[-1]]
        else:
            parent[keys[-1]] = value
        return self.text[: statement.start] + parsed.as_string() + self.text[statement.end :]

    def _statements(self) -> Iterator[_Statement]:
        table: Keys = ()
        start = 0
        for line in re.finditer(r".*\n|.+", self.text):
            text = self.text[start : line.end()]
            try:
                is_blank = not tomllib.loads(text)
            except tomllib.TOMLDecodeError:
                continue  # The whole text parses, so this value goes on in the next line.
            if text.lstrip().startswith("["):
                table = _keys_of(text)
                yield _Statement(table, table, start, line.end())
            elif not is_blank:
                key = re.match(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^=])+""", text)
                assert key
                yield _Statement(table, table + _keys_of(f"[{key[0]}]"), start, line.end())
            start = line.end()


def _holder(statements: list[_Statement], keys: Keys) -> _Statement | None:
    """The assignment that is this key, or has it in an inline table."""
    return next((each for each in statements if not each.is_header and _within(keys, each.keys)), None)
