"""The messages so far, which tell what a rewind takes back and what a compression only repeats."""

from collections import defaultdict
from dataclasses import dataclass


@dataclass
class Said:
    # A digest of its role and text.
    mark: str
    traces: list[str]
    is_prompt: bool


class History:
    def __init__(self) -> None:
        self.known: set[str] = set()
        # Whether the model has yet to answer the last prompt or tool result.
        self.awaits_reply = False
        self._live: dict[str, Said] = {}
        self._undone: dict[str, list[str]] = {}
        self._original: dict[str, str] = {}
        # By mark, during a replay: the messages from before it, and their copies.
        self._earlier: dict[str, list[str]] = {}
        self._copies: dict[str, list[str]] = {}

    def is_settled(self, id: str) -> bool:
        """Whether it is a copy or was taken back. Then it is no news when its line comes again."""
        return id in self.known and id not in self._live

    def add(self, id: str, said: Said) -> None:
        self.known.add(id)
        self._live[id] = said

    def begin_replay(self) -> None:
        self._earlier, self._copies = defaultdict(list), defaultdict(list)
        for id, said in self._live.items():
            self._earlier[said.mark].append(id)

    def take_as_copy(self, id: str, mark: str) -> bool:
        """Whether a message of a replay repeats an earlier one. Of several alike, the last are kept."""
        earlier = self._earlier.get(mark, [])
        if len(self._copies.get(mark, [])) == len(earlier):
            return False
        self.known.add(id)
        self._copies[mark].append(id)
        self._original |= zip(reversed(self._copies[mark]), reversed(earlier), strict=False)
        return True

    def rewind(self, id: str) -> list[str]:
        """The traces that are taken back with this message."""
        id, ids = self._original.get(id, id), list(self._live)
        if id in self._live and id not in self._undone:
            later = ids[ids.index(id) :]
            # The program also drops a turn whose request fails or is stopped. Its edits were still made.
            has_failed = self.awaits_reply and not any(self._live[each].is_prompt for each in later[1:])
            self._undone[id] = (
                [] if has_failed else [x for each in later for x in self._live.pop(each).traces]
            )
            self.awaits_reply = False
        return self._undone.get(id, [])
