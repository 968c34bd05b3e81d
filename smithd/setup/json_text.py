"""Editing JSON that may have comments and trailing commas."""

import json
import re
from typing import Any, NamedTuple

from smithd.setup.document import Document, Keys

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])")
_GAP = re.compile(r"[\s:]*")
_INDENT = re.compile(r"[ \t]*")
# NaN is read as text, or else a file with one would never equal itself.
_DECODER = json.JSONDecoder(parse_constant=str)


class _Item(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int
    comma: int | None


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Spaces for what the pattern's group matches, so that every position stays the same."""
    return pattern.sub(lambda found: re.sub(r"[^\r\n]", " ", found[1]) if found[1] else found[0], text)


class JsonText(Document):
    def _parse(self) -> dict[str, Any]:
        self._code = self._strict = self.text
        try:
            data = _DECODER.decode(self.text)
        except json.JSONDecodeError:
            self._code = _blanked(_COMMENT, self.text)
            if not self._code.strip():
                self.text += (self.newline if self.text.strip() else "") + "{}" + self.newline
                return self._parse()
            self._strict = _blanked(_TRAILING_COMMA, self._code)
            try:
                data = _DECODER.decode(self._strict)
            except json.JSONDecodeError as error:
                raise ValueError(f"it is not valid JSON: {error}") from error
        if not isinstance(data, dict):
            raise ValueError("it is not a JSON object")
        return data

    def _with(self, keys: Keys, value: object) -> str:
        text = self.text
        opening, items, closing = self._container(keys[:-1])
        if old := next((item for item in reversed(items) if item.key == keys[-1]), None):
            new = self._written(value, self._indent(old.start) if self._begins_line(old.start) else None)
            return text[: old.value_start] + new + text[old.end :]

        label = f"{json.dumps(keys[-1])}: " if isinstance(keys[-1], str) else ""
        if items and not self._begins_line(items[-1].start):
            return f"{text[: items[-1].end]}, {label}{self._written(value, None)}{text[items[-1].end :]}"
        indent = self._indent(items[-1].start) if items else self._indent(opening) + self._step()
        new = self.newline + indent + label + self._written(value, indent)
        # After the last line's comment, which belongs to that line.
        at = len(text[:closing].rstrip())
        rest = text[at:].lstrip(" \t")
        if rest.startswith(("\r", "\n")):
            at = len(text) - len(rest)
        after = "" if "\n" in text[at:closing] else self.newline + self._indent(opening)
        if items and items[-1].comma is None:
            return f"{text[: items[-1].end]},{text[items[-1].end : at]}{new}{after}{text[at:]}"
        return text[:at] + new + ("," if items else "") + after + text[at:]

    def _without(self, keys: Keys) -> str:
        text = self.text
        opening, items, closing = self._container(keys[:-1])
        number = max(number for number, item in enumerate(items) if item.key == keys[-1])
        item = items[number]
        if len(items) == 1 and not self._has_comment(keys[:-1]):
            return text[: opening + 1] + text[closing:]
        if item.comma is not None:
            text = text[: item.comma] + text[item.comma + 1 :]
        before, after = text[: item.start].rstrip(" \t"), text[item.end :]
        # The line goes too, unless something else is on it.
        if before.endswith("\n") and after.lstrip(" \t").startswith(("\r\n", "\n")):
            before, after = before.removesuffix("\n").removesuffix("\r"), after.lstrip(" \t")
        if item.comma is None and number and (comma := items[number - 1].comma):
            before = before[:comma] + before[comma + 1 :]
        return before + after

    def _has_comment(self, keys: Keys) -> bool:
        opening, _, closing = self._container(keys)
        return self.text[opening:closing] != self._code[opening:closing]

    def _container(self, keys: Keys) -> tuple[int, list[_Item], int]:
        """Where an object or array opens, what it holds, and where it closes."""
        opening = self._skip(0)
        for key in keys:  # Of keys that repeat, the last one counts.
            opening = {item.key: item for item in self._items(opening)[0]}[key].value_start
        return opening, *self._items(opening)

    def _items(self, opening: int) -> tuple[list[_Item], int]:
        items: list[_Item] = []
        at = self._skip(opening + 1)
        while self._code[at] not in "]}":
            is_object = self._code[opening] == "{"
            key, after_key = _DECODER.raw_decode(self._strict, at) if is_object else (len(items), at)
            value_start = self._skip(after_key)
            end = _DECODER.raw_decode(self._strict, value_start)[1]
            after = self._skip(end)
            comma = after if self._code[after] == "," else None
            items.append(_Item(key, at, value_start, end, comma))
            at = after if comma is None else self._skip(comma + 1)
        return items, at

    def _skip(self, at: int) -> int:
        gap = _GAP.match(self._code, at)
        assert gap
        return gap.end()

    def _indent(self, at: int) -> str:
        indent = _INDENT.match(self.text, self.text.rfind("\n", 0, at) + 1)
        assert indent
        return indent[0]

    def _begins_line(self, at: int) -> bool:
        return not self.text[self.text.rfind("\n", 0, at) + 1 : at].strip()

    def _step(self) -> str:
        indented = re.search(r'^([ \t]+)"', self._code, re.MULTILINE)
        return indented[1] if indented else "  "

    def _written(self, value: object, indent: str | None) -> str:
        """On one line, if there is no indent."""
        if indent is None:
            return json.dumps(value, ensure_ascii=False)
        return json.dumps(value, ensure_ascii=False, indent=self._step()).replace("\n", self.newline + indent)
