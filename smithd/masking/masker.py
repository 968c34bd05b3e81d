"""Finding secrets quickly, and putting markers in their places."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

from smithd.config import MaskingConfig
from smithd.masking import contexts, shapes
from smithd.masking.shapes import Span
from smithd.masking.sources import Shown
from smithd.masking.withholding import withhold

MARKER = re.compile(r"\[masked:([a-z-]+)\]")

# Each secret has a clue in or before it, here in lower case. One quick pass finds them all, and most
# texts have none. After some clues, a pattern looks through the whole text.
_SCANS = {
    "-----begin ": shapes.private_keys,
    "hooks.slack.com": shapes.webhooks,
    "/api/webhooks/": shapes.webhooks,
    "://": contexts.url_passwords,
    "curl ": contexts.curl_passwords,
    **dict.fromkeys(("mysql -", "mysqldump -", "mysqladmin -", "mariadb -"), contexts.mysql_passwords),
    "bearer ": contexts.authorizations,
    "authorization": contexts.authorizations,
}
_CLUES = [*_SCANS, *contexts.NAME_ENDINGS, *(prefix.lower() for prefix in shapes.PREFIXES)]


def _clue_finder() -> Callable[[bytes], list[tuple[int, int, int]]]:
    """A function that gives the index, start and end of each clue."""
    clues = [clue.encode() for clue in _CLUES]
    try:
        from ahocorasick_rs import BytesAhoCorasick, MatchKind
    except ImportError:  # It has no build for the newest Pythons. This way is ten times slower.
        pattern = re.compile(b"|".join(map(re.escape, sorted(clues, key=len, reverse=True))))
        return lambda data: [(clues.index(found[0]), *found.span()) for found in pattern.finditer(data)]
    return BytesAhoCorasick(clues, matchkind=MatchKind.LeftmostLongest).find_matches_as_indexes


_find_clues = _clue_finder()


class Masker:
    def __init__(self, enabled: bool = True, patterns: tuple[str, ...] = ()) -> None:
        self._enabled = enabled
        self._patterns = [re.compile(pattern) for pattern in patterns]

    def suspects(self, text: str) -> bool:
        """Whether a text, or the JSON value that it spells, may hold a secret."""
        return self._enabled and bool(self._patterns or _find_clues(text.encode("ascii", "replace").lower()))

    def text(self, text: str) -> str:
        """The text without its secrets: the very same object if it has none."""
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
        return self.text(withhold(text, shown)) if self._enabled and shown else text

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
            if kind := contexts.field_kind(name, value, listed):
                masked = f"[masked:{kind}]"
                if fields is not None:
                    fields[value] = masked
            return masked
        if isinstance(value, dict):
            return {self.text(key): self.json(item, fields, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.json(item, fields, name, listed=True) for item in value]
        return value

    def _secrets(self, text: str) -> list[Span]:
        spans = list(_built_in(text))
        for pattern in self._patterns:
            group = 1 if pattern.groups else 0
            spans += [(*found.span(group), "custom") for found in pattern.finditer(text) if found[group]]
        if spans and "[masked:" in text:
            spans = list(_outside_markers(text, spans))
        return spans


def _built_in(text: str) -> Iterator[Span]:
    scans, value_end, token_end = set(), 0, 0
    # A byte for each character, so that places in it are places in the text.
    for index, start, end in _find_clues(text.encode("ascii", "replace").lower()):
        clue = _CLUES[index]
        if clue in _SCANS:
            scans.add(_SCANS[clue])
        elif clue in contexts.NAME_ENDINGS:
            if end >= value_end and (spans := contexts.assigned(text, end)):
                value_end = spans[-1][1]
                yield from spans
        elif start >= token_end and (span := shapes.token(text, start, end)):
            token_end = span[1]
            yield span
    for scan in scans:
        yield from scan(text)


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
