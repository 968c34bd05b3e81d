"""Finding secrets quickly, and putting markers in their places."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from smithd.config import MaskingConfig
from smithd.masking import contexts, shapes
from smithd.masking.shapes import Span

MARKER = re.compile(r"\[masked:([a-z-]+)\]")

# Every token has a run of this many letters, digits, dots, dashes and underscores.
_RUN = b"w" * 20
_RUNS = bytes(ord("w") if c < 128 and (chr(c).isalnum() or chr(c) in "._-") else 32 for c in range(256))
# A plain scan for each of these is far quicker than the pattern that it stands guard for.
_CLUES = (
    (b"PRIVATE KEY", shapes.private_keys),
    (b"hooks", shapes.webhooks),
    (b"://", contexts.url_passwords),
    (b"curl ", contexts.curl_passwords),
    (b"earer ", contexts.authorizations),
    (b"uthorization", contexts.authorizations),
)
_SHORTEST = 8


class Masker:
    def __init__(self, enabled: bool = True, patterns: tuple[str, ...] = ()) -> None:
        self._enabled = enabled
        self._patterns = [re.compile(pattern) for pattern in patterns]

    def text(self, text: str) -> str:
        """The text without its secrets: the very same object if it has none."""
        # A marker may uncover another secret, by ending a word. Masking twice must change nothing.
        while self._enabled and (spans := self._secrets(text)):
            pieces, place = [], 0
            for start, end, kind in sorted(spans, key=lambda span: (span[0], -span[1])):
                if start >= place:
                    pieces += [text[place:start], f"[masked:{kind}]"]
                place = max(place, end)
            text = "".join([*pieces, text[place:]])
        return text

    def json(self, value: Any, fields: dict[str, str] | None = None, name: str = "") -> Any:
        """A JSON value without its secrets. A field's name counts as in an assignment.

        `fields` gets each secret that only its field's name gave away, with its marker.
        """
        if isinstance(value, str):
            masked = self.text(value)
            if self._enabled and masked is value and name and (kind := contexts.field_kind(name, value)):
                masked = f"[masked:{kind}]"
                if fields is not None:
                    fields[value] = masked
            return masked
        if isinstance(value, dict):
            return {self._key(key): self.json(item, fields, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.json(item, fields) for item in value]
        return value

    def _key(self, key: str) -> str:
        return self.text(key) if len(key) >= len(_RUN) or self._patterns else key

    def _secrets(self, text: str) -> list[Span]:
        spans = list(_built_in(text)) if len(text) >= _SHORTEST else []
        for pattern in self._patterns:
            group = 1 if pattern.groups else 0
            spans += [(*found.span(group), "custom") for found in pattern.finditer(text) if found[group]]
        if spans and "[masked:" in text:
            spans = list(_outside_markers(text, spans))
        return spans


def _built_in(text: str) -> Iterator[Span]:
    # A byte for each character, so that places in it are places in the text.
    data = text.encode("ascii", "replace")
    runs = data.translate(_RUNS)
    start = runs.find(_RUN)
    while start >= 0:
        end = runs.find(b" ", start) % (len(runs) + 1)
        yield from shapes.tokens(text, start, end)
        start = runs.find(_RUN, end)
    for clue, find in _CLUES:
        if data.find(clue) >= 0:
            yield from find(text)
    lower, covered = data.lower(), 0
    for name_end in sorted(
        found.end() for ending in contexts.NAME_ENDINGS for found in ending.finditer(lower)
    ):
        if name_end >= covered and (span := contexts.assigned(text, name_end)):
            covered = span[1]
            yield span


def _outside_markers(text: str, spans: list[Span]) -> Iterator[Span]:
    marked = bytearray(len(text))
    for marker in MARKER.finditer(text):
        marked[marker.start() : marker.end()] = b"\1" * len(marker[0])
    return (span for span in spans if marked.find(1, span[0], span[1]) < 0)


@functools.lru_cache(maxsize=4)
def masker_for(config: MaskingConfig) -> Masker:
    return Masker(config.enabled, config.patterns)
