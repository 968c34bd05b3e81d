"""Taking text out of a kept record, which stays valid."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

import msgspec

from smithd.daemon.store.entries import Entry
from smithd.daemon.store.values import from_json
from smithd.formats.lines import objects_in_a_row, parse_json
from smithd.formats.taps import KeptLayout
from smithd.text import without_escapes

NOT_KEPT = "[not kept]"

# Fields whose one word says what a record is, and is not users' text.
_LABEL = re.compile(
    r"(?:^|_)(?:id|uuid|hash|type|subtype|role|kind|status|name|tool|model|version|timestamp|time|ts|at|utc)$"
    r"|[a-z](?:Id|ID|Uuid|UUID|Type|Name|Time|Hash|At)$"
)
_WORD = re.compile(r"[\w:.+/|-]{1,128}")
_MARGIN = re.compile(r"^[ \t]*(?:\d{1,7}[→\t:]|[+>-]|####)?[ \t]*", re.MULTILINE)
# Shorter lines are too common to indicate a copy.
_TELLING = 6
# A copy may be wrapped or cut short, so the starts of the first lines are looked for anywhere.
_STARTS, _START_CHARACTERS = 30, 40


def changed(data: bytes, layout: KeptLayout, change: Callable[[Any], Any]) -> bytes:
    """The same bytes if its value stays the same."""
    if layout == "text":
        return str(change(data.decode())).encode()
    try:
        old = values_in(data)
        if layout == "rows":
            new = [
                x | {"row": {name: change({name: v}).popitem()[1] for name, v in x["row"].items()}}
                for x in old
            ]
        else:
            new = [change(value) for value in old]
        return data if new == old else b"".join(map(msgspec.json.encode, new))
    except RecursionError:
        return b""


def values_in(data: bytes) -> list[Any]:
    try:
        return [parse_json(data, exact=True)]
    except ValueError:
        return objects_in_a_row(data)


def nested(text: str) -> Any:
    """The object or list that a text spells, if any."""
    if text.startswith(("{", "[")) and text.rstrip().endswith(("}", "]")):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(text)
    return None


def changed_lines(lines: list[str], change: Callable[[str], str]) -> list[str]:
    """Change them as one text, since a secret may span several. They stay as many."""
    if (text := change(joined := "\n".join(lines))) == joined:
        return lines
    if any("\n" in line for line in lines):
        return [change(line) for line in lines]
    new = text.split("\n")
    if len(new) == len(lines):
        return new
    padded: list[str] = []
    for _, start, end, first, last in SequenceMatcher(None, lines, new).get_opcodes():
        padded += [*new[first:last], *[NOT_KEPT] * (end - start)][: end - start]
    return padded


def emptied(value: Any, spare: str, only: Callable[[str], bool] | None = None, name: str = "") -> Any:
    """Without its texts, or `only` some. Labels stay, and so does what is part of `spare`."""
    if isinstance(value, dict):
        return {
            key if key.isidentifier() else emptied(key, spare, only): emptied(item, spare, only, key)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [emptied(item, spare, only, name) for item in value]
    if not isinstance(value, str) or value.strip() in spare:
        return value
    if inner := nested(value):
        return value if (new := emptied(inner, spare, only)) == inner else msgspec.json.encode(new).decode()
    goes = only(value) if only else not (_LABEL.search(name) and _WORD.fullmatch(value))
    return NOT_KEPT if goes else value


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def texts_of(entry: Entry) -> list[str]:
    arguments = [part.get("input") if isinstance(part, dict) else part for part in from_json(entry.parts, [])]
    return [*texts_in([entry.content, entry.command, from_json(entry.paths), arguments])]


class Copies:
    """Knows texts again in other records, which may have them with other margins, or only in part."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._lines: set[str] = set()
        self._short: set[str] = set()
        self._starts: list[str] = []
        self.add(texts)

    def __bool__(self) -> bool:
        return bool(self._lines or self._short)

    def add(self, texts: Iterable[str]) -> None:
        for text in texts:
            lines = _bare_lines(text)
            telling = [line for line in lines if len(line) >= _TELLING]
            self._lines.update(telling)
            self._short.update(line for line in lines if len(line) < _TELLING)
            self._starts += [line[:_START_CHARACTERS] for line in telling[: _STARTS - len(self._starts)]]

    def are_in(self, text: str, spare: str) -> bool:
        lines = _bare_lines(text)
        found = self._lines.intersection(lines) | (
            self._short.intersection(lines) if len(lines) == 1 else set()
        )
        return any(each not in spare for each in (*found, *(x for x in self._starts if x in text)))


def _bare_lines(text: str) -> list[str]:
    return [bare for line in _MARGIN.sub("", without_escapes(text)).split("\n") if (bare := line.strip())]
