"""A masker for one piece of text, in all the spellings in which it may be stored."""

import json
import re
import unicodedata
from typing import Any

from smithd.errors import ValidationError
from smithd.masking import Masker
from smithd.text import without_escapes

BLANK = "[forgotten]"
_SHORTEST = 3
# Titles and summaries cut a long text short, and mark that.
_START = 8


class Blanker(Masker):
    def __init__(self, text: str) -> None:
        super().__init__(enabled=False)
        if len(text := text.strip()) < _SHORTEST:
            raise ValidationError(f"`text` must have at least {_SHORTEST} characters")
        # A tool's arguments are JSON within a text, and a summary joins lines.
        spellings = {text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)}
        for _ in range(2):
            spellings |= {
                json.dumps(each, ensure_ascii=plain)[1:-1] for each in spellings for plain in (True, False)
            }
        wholes = [
            r"\s+".join(map(re.escape, each.split())) for each in sorted(spellings, key=len, reverse=True)
        ]
        self._whole = re.compile("|".join(wholes), re.IGNORECASE)
        self._joined = " ".join(text.split()).lower()
        self._cut = re.compile(f"{re.escape(self._joined[:_START])}[^…\n]{{0,400}}…", re.IGNORECASE)
        # Every spelling holds this, in some case. SQL finds it far sooner than the patterns could.
        self.clue = max(
            re.findall("[a-z0-9]+", unicodedata.normalize("NFC", self._joined[: 2 * _START])),
            key=len,
            default="",
        )[:_START]

    def suspects(self, text: str) -> bool:
        return self.clue in without_escapes(text).lower()

    def text(self, text: str) -> str:
        blanked = self._whole.sub(BLANK, text)
        # A colour code may split it.
        if (plain := without_escapes(blanked)) is not blanked and self._whole.search(plain):
            blanked = self._whole.sub(BLANK, plain)
        if "…" in blanked:
            blanked = self._cut.sub(
                lambda cut: BLANK if self._joined.startswith(cut[0][:-1].lower()) else cut[0], blanked
            )
        return text if blanked == text else blanked

    def json(
        self, value: Any, fields: dict[str, str] | None = None, name: str = "", listed: bool = False
    ) -> Any:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return value if self.text(spelt := str(value)) is spelt else BLANK
        return super().json(value, fields, name, listed)
