"""Kept records without their secrets, and without what masking cannot read."""

import re
from functools import partial
from typing import Any

import msgspec

from smithd.daemon.store.blanking import Blanker
from smithd.daemon.store.kept.logs import Records
from smithd.daemon.store.kept.records import NOT_KEPT, changed, changed_lines, emptied, nested
from smithd.formats.taps import KeptLayout
from smithd.masking import Masker
from smithd.masking.files import secret_file

_MARK = NOT_KEPT.encode()
_VALUE = rb'\\*": ?\\*")%b(?=\\*")'
_SIGNED, _INLINE = _VALUE % rb"[\w+/=.:|-]{16,}+", _VALUE % rb"[A-Za-z0-9+/=]{40,}+"
# Signatures, encrypted reasoning and inline files, by the end of a field's name. Each key costs a pass.
_SEALED = {
    b"ignature": [re.compile(rb"(ignature" + _SIGNED)],
    b"ncrypted": [re.compile(rb"(ncrypted(?:_c|C)ontent" + _SIGNED)],
    b"Opaque": [re.compile(rb"(Opaque" + _SIGNED)],
    b'"data': [re.compile(rb'("data' + _INLINE)],
    b"base64": [re.compile(rb'("base64' + _INLINE), re.compile(rb"(;base64,)[A-Za-z0-9+/=]++")],
}
_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=_-"
_AS_RUNS = bytes(ord("a") if byte in _BASE64 else ord(" ") for byte in range(256))
_BULK, _STRIDE = b"a" * 512, 8
# Far fewer than a stretch of base64 has, and more than a rule or a number.
_BULK_SIGNS = 32
# An escape that may spell a clue's digit or letter, split it by a colour, or mark a cut.
_ESCAPE = re.compile(rb"\\u(?:00(?:3\d|[4-7]|1[bB])|2026)")
_PATH_FIELDS = frozenset(
    ("file_path", "filePath", "filename", "path", "absolute_path", "target_file", "displayPath")
)
_LABELS, _VALUES = ("name", "key", "Name", "Key"), ("value", "Value")
# Those that `Masker.json` checks although they are no clue, and those that name a file.
_TELLING_NAMES = {"args", "argv", "cmd", "command", "value", *map(str.lower, _PATH_FIELDS)}


def unsealed(data: bytes) -> bytes:
    """This works on the bytes, since most records need no parsing for anything else."""
    for clue, patterns in _SEALED.items():
        for pattern in patterns if clue in data else ():
            data = pattern.sub(rb"\1" + _MARK, data)
    # A look at every few bytes rules most records out.
    if _BULK[::_STRIDE] not in data[::_STRIDE].translate(_AS_RUNS):
        return data
    runs = data.translate(_AS_RUNS)
    pieces, done, end = list[bytes](), 0, 0
    while (start := runs.find(_BULK, end)) >= 0:
        end = space if (space := runs.find(b" ", start)) >= 0 else len(runs)
        if data[start - 1 : start] == b"\\":  # It may begin with the rest of an escape.
            start += 5 if data[start] == ord("u") else 1
        if len(set(data[start : start + len(_BULK)])) > _BULK_SIGNS:
            pieces, done = [*pieces, data[done:start], _MARK], end
    return b"".join([*pieces, data[done:]])


def masked(records: Records, layout: KeptLayout, masker: Masker) -> Records:
    """After today's masker, or one that blanks a text."""
    if layout == "text":
        lines = changed_lines([data.decode() for _, data in records], masker.text)
        return [(line, text.encode()) for (line, _), text in zip(records, lines, strict=True)]
    if isinstance(masker, Blanker):
        blank = partial(_blanked, masker)
        return [(line, changed(x, layout, blank) if _suspects(masker, x) else x) for line, x in records]
    if not masker.suspects("password"):  # It is turned off.
        return records
    mask = _Masking(masker).value
    return [(line, changed(data, layout, mask)) for line, data in records]


def _suspects(masker: Masker, data: bytes) -> bool:
    return masker.suspects(data.decode(errors="replace")) or bool(_ESCAPE.search(data))


def _blanked(blanker: Blanker, value: Any) -> Any:
    def across_lines(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: across_lines(item) for key, item in value.items()}
        if isinstance(value, list):
            return changed_lines(value, blanker.text) if _are_lines(value) else [*map(across_lines, value)]
        return value

    return blanker.json(across_lines(value))


def _are_lines(items: list[Any]) -> bool:
    return len(items) > 1 and all(type(item) is str for item in items)


class _Masking:
    """A log has shapes that no trace has: JSON in a text, a text as a list of lines, and whole files.

    It has a million fields too, so `Masker.json` gets only those whose name may tell of a secret.
    """

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._names: set[str] = set()
        self._telling: set[str] = set()
        # Names that are paths of files of secrets.
        self._files: set[str] = set()
        # Texts that have no secret, and those that have none under a telling name either.
        self._plain_texts: set[str | tuple[str, str]] = set()

    def value(self, value: Any) -> Any:
        """The same object if it has no secret."""
        if type(value) is str:
            return self._text(value)
        if type(value) is dict:
            return self._fields(value)
        if type(value) is not list:
            return value
        new = changed_lines(value, self._masker.text) if _are_lines(value) else [*map(self.value, value)]
        if _are_lines(new):
            new = [self._text(item) if item.startswith(("{", "[")) else item for item in new]
        return value if new == value else new

    def _fields(self, fields: dict[str, Any]) -> Any:
        if not self._names.issuperset(fields) and not all(map(self._learn, fields.keys() - self._names)):
            return self._fields({self._masker.text(key): each for key, each in fields.items()})
        new, plain, telling = fields, self._plain_texts, self._telling
        for name, item in fields.items():
            if (kind := type(item)) is str:
                safe = item if item in plain else self._text(item)
            elif kind is dict:
                safe = self._fields(item)
            elif kind is list:
                safe = self.value(item)
            else:
                continue
            if name in telling and (kind is not str or (name, item) not in plain):
                if name in self._files or (kind is str and name in _PATH_FIELDS and secret_file(item)):
                    return self._masker.json(emptied(fields, name if name in self._files else item))
                if (safe := self._named(fields, name, safe)) is item and kind is str and name not in _VALUES:
                    plain.add((name, item))
            if safe is not item:
                new = new | {name: safe}
        return new

    def _learn(self, name: str) -> bool:
        """Return whether a field's name is free of secrets itself."""
        if self._masker.text(name) is not name:
            return False
        self._names.add(name)
        if not name.isidentifier() and secret_file(name):
            self._files.add(name)
        if (
            name.lower() in _TELLING_NAMES
            or "/" in name
            or name in self._files
            or self._masker.suspects(name)
        ):
            self._telling.add(name)
        return True

    def _named(self, fields: dict[str, Any], name: str, item: Any) -> Any:
        """An entry may have its name in a field of its own."""
        if type(item) not in (str, list):
            return item
        labels = {key: fields[key] for key in _LABELS if name in _VALUES and isinstance(fields.get(key), str)}
        safe = self._masker.json(labels | {name: item})[name]
        return item if safe == item else safe

    def _text(self, text: str) -> str:
        safe = self._masker.text(text)
        if text.startswith(("{", "[")) and (inner := nested(text)):
            # A change to the text leaves its spacing, which a trace may show.
            simple = inner if safe is text else nested(safe)
            if (new := self.value(simple or inner)) is not simple:
                return msgspec.json.encode(new).decode()
        if safe is text:
            self._plain_texts.add(text)
        return safe
