"""Telling a hit that only repeats an earlier one."""

import re
from typing import Any

from smithd.daemon.search.query import Query
from smithd.daemon.search.tiers import Tier
from smithd.daemon.store.words import fold, split
from smithd.model import Hit

# Numbers, times and hashes.
_VARIES = re.compile(r"(?=[a-f]*\d)[\da-f]+(?:[mnuµ]?s)?").fullmatch
# A shorter line of a message may well be news in its numbers alone, or head another text.
_TELLING_LINE = 60


class Repeats:
    def __init__(self, query: Query) -> None:
        self._typed = tuple(query.words)
        self._seen: set[tuple[object, ...]] = set()

    def is_a_copy(self, fields: dict[str, Any], text: str, tier: Tier | None) -> bool:
        """Whether a trace would show the very same, which needs no snippet to tell."""
        mark = tier.match if tier else None, text, fields["role"], fields["kind"], fields["success"]
        is_known = fields["type"] == "trace" and mark in self._seen
        self._seen.add(mark)
        return is_known

    def is_one(self, hit: Hit, text: str, line: str) -> bool:
        if hit.type != "trace":
            return False
        if hit.kind == "message":
            said = line if len(line) >= _TELLING_LINE else text
            mark = (
                hit.role,
                *(self._steady(said, hashes_only=True) if len(said) >= _TELLING_LINE else split(said)),
            )
        else:
            mark = "failed" if hit.success is False else "tool", *self._steady(line, hashes_only=False)
        is_known = mark in self._seen
        self._seen.add(mark)
        return is_known

    def _steady(self, line: str, hashes_only: bool) -> list[str]:
        """Its words, without what varies and was not searched for."""
        return [
            word
            for word in fold(line).decode().split()
            if word.isalpha()
            or (hashes_only and len(word) < 7)
            or not _VARIES(word)
            or word.startswith(self._typed)
        ]
