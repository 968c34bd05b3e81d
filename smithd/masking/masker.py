"""Putting markers in the places of secrets."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from smithd.config import MaskingConfig
from smithd.masking import assignments, finding, writes
from smithd.masking.files import Shown
from smithd.masking.shapes import Span
from smithd.masking.withholding import withhold

MARKER = re.compile(r"\[masked:([a-z-]+)\]")
_VALUES = ("value", "Value")
_HEADERS = ("authorization", "proxy-authorization", "cookie", "set-cookie")
_COMMAND_LINES = ("args", "argv", "cmd", "command")


class Masker:
    def __init__(self, enabled: bool = True, patterns: tuple[str, ...] = ()) -> None:
        self._enabled = enabled
        self._patterns = [re.compile(pattern) for pattern in patterns]

    def suspects(self, text: str) -> bool:
        """Whether a text, or the JSON value that it spells, may hold a secret."""
        return self._enabled and bool(self._patterns or finding.has_clue(text))

    def text(self, text: str) -> str:
        """The text without its secrets: the same object if it has none."""
        # A marker may uncover another secret, by ending a word. Masking twice must change nothing.
        while self._enabled and (spans := self._secrets(text)):
            pieces, place = [], 0
            for start, end, kind in sorted(spans, key=_outermost_first):
                if start >= place:
                    pieces += [text[place:start], f"[masked:{kind}]"]
                place = max(place, end)
            text = "".join([*pieces, text[place:]])
        return text

    def withheld(self, text: str, shown: Shown = Shown.ANY) -> str:
        """The output of a call that shows secrets, with the values withheld and the names kept.

        `shown` is what `reveals_secrets` said of the call. If the call did other work too, only the lines
        that are written like its secrets go. Line numbers, error messages and a tool's own header stay.
        """
        # A marker may change how its line reads. Withholding twice must change nothing.
        while self._enabled and shown and (safe := self.text(withhold(text, shown))) != text:
            text = safe
        return text

    def json(
        self, value: Any, fields: dict[str, str] | None = None, name: str = "", listed: bool = False
    ) -> Any:
        """A JSON value without its secrets. A field's name counts as in an assignment.

        `fields` gets each secret that only its field's name gave away, with its marker.
        """
        if isinstance(value, str):
            masked = self.text(value)
            if masked is not value or not (self._enabled and name):
                return masked
            if name.lower() in _HEADERS:
                masked = self.text(f"{name}: {value}").removeprefix(f"{name}: ")
            elif kind := assignments.field_kind(name, value, listed):
                masked = f"[masked:{kind}]"
            if fields is not None and masked != value:
                fields[value] = masked
            return masked
        if isinstance(value, dict):
            if self._enabled and (shown := writes.file_of(value)):
                value = self._written(value, shown, fields)
            # An entry may have its name in a field of its own.
            label = value.get("name") or value.get("key") or value.get("Name") or value.get("Key")
            return {
                self.text(key): self.json(
                    item, fields, label if key in _VALUES and isinstance(label, str) else key
                )
                for key, item in value.items()
            }
        if isinstance(value, list):
            if self._enabled and name in _COMMAND_LINES and all(isinstance(item, str) for item in value):
                value = self._command_line(value, fields)
            return [self.json(item, fields, name, listed=True) for item in value]
        return value

    def _command_line(self, words: list[str], fields: dict[str, str] | None) -> list[str]:
        """A program's arguments, of which one may give the next away."""
        line, place, safe = " ".join(words), 0, []
        by_end = {end: (start, kind) for start, end, kind in self._secrets(line)}
        for word in words:
            start, kind = by_end.get(place + len(word), (-1, ""))
            # A word with spaces is a text, such as a script, and is masked as one.
            safe.append(f"{line[place:start]}[masked:{kind}]" if start >= place and " " not in word else word)
            if fields is not None and safe[-1] != word:
                fields[word] = safe[-1]
            place += len(word) + 1
        return safe

    def _written(self, arguments: Any, shown: Shown, fields: dict[str, str] | None, name: str = "") -> Any:
        """The arguments of a write or an edit of a file of secrets, with the file's values withheld."""
        if isinstance(arguments, dict):
            return {key: self._written(item, shown, fields, key) for key, item in arguments.items()}
        if isinstance(arguments, list):
            return [self._written(item, shown, fields, name) for item in arguments]
        if not (isinstance(arguments, str) and writes.is_file_text(name)):
            return arguments
        masked = self.text(arguments)
        safe = withhold(masked, shown)
        if fields is not None:
            lines = zip(masked.split("\n"), safe.split("\n"), strict=True)
            changes = fields | {old: new for old, new in lines if old != new and len(old) > 3}
            # An edit's old line may be the start of its new one.
            fields.clear()
            fields.update(sorted(changes.items(), key=lambda change: -len(change[0])))
        return safe

    def _secrets(self, text: str) -> list[Span]:
        spans = finding.secrets(text)
        for pattern in self._patterns:
            group = 1 if pattern.groups else 0
            spans += [(*found.span(group), "custom") for found in pattern.finditer(text) if found[group]]
        if spans and "[masked:" in text:
            spans = list(_outside_markers(text, spans))
        return spans


def _outermost_first(span: Span) -> tuple[int, int, bool]:
    # Of two alike, the kind that a shape gave says more.
    return span[0], -span[1], span[2] in ("secret", "password", "token")


def _outside_markers(text: str, spans: list[Span]) -> Iterator[Span]:
    marked = bytearray(len(text))
    for marker in MARKER.finditer(text):
        marked[marker.start() : marker.end()] = b"\1" * len(marker[0])
    return (span for span in spans if marked.find(1, span[0], span[1]) < 0)


@functools.lru_cache(maxsize=4)
def masker_for(config: MaskingConfig) -> Masker:
    return Masker(config.enabled, config.patterns)
