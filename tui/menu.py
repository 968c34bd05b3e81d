"""A page that offers a few numbered ways to end the screen."""

from functools import partial
from itertools import accumulate
from typing import ClassVar

from rich.table import Column, Table
from rich.text import Text

from smithd.text import counted, printable

from .bar import hint_line
from .choosing import Choice
from .pages import Page
from .reader import Block, text_block
from .spans import FAINT

_LINES = 3


class MenuPage(Page):
    HINTS: ClassVar = {"back": "back"}

    def __init__(self, heading: str, verb: str, options: list[tuple[str, Choice]]) -> None:
        super().__init__()
        self._title, self._verb, self._options, self._place = heading, verb, options, 0

    def on_mount(self) -> None:
        self.heading.show(Text(f" {self._title}", "bold"))
        self._draw()

    def _draw(self) -> None:
        blocks = [Block(partial(self._shown, n, text)) for n, (text, _) in enumerate(self._options)]
        # Those far above the selected one make way, so that it is in sight.
        heights = (len(block.lines(self.app.size.width - 3)) for block in blocks[self._place :: -1])
        in_sight = sum(lines <= self.app.size.height - 3 for lines in accumulate(heights)) or 1
        self.reader.show([text_block(Text(" ")), *blocks[self._place + 1 - in_sight :]])

    def _shown(self, number: int, text: str) -> Table:
        lines = printable(text).split("\n")
        is_selected = number == self._place
        shown = Text("\n".join(lines[:_LINES]), "bold" if is_selected else "")
        if lines[_LINES:]:
            shown.append(f"\n… {counted(len(lines) - _LINES, 'more line')}", FAINT)
        # In a column of its own, a long line wraps clear of the numbers.
        table = Table.grid(Column(width=6), Column(overflow="fold"))
        table.add_row(Text.assemble("▶ " if is_selected else "  ", (str(number + 1), "cyan")), shown)
        if any("\n" in other for other, _ in self._options):
            table.add_row()
        return table

    def standing_notice(self) -> Text | None:
        return hint_line(self.smith.keymap.hints(resume=self._verb, back="back"), self.size.width - 1)

    def take_key(self, key: str) -> bool:
        if key not in [str(n + 1) for n in range(len(self._options))]:
            return super().take_key(key)
        self._place = int(key) - 1
        self.action_resume()
        return True

    def action_up(self) -> None:
        self._place = max(self._place - 1, 0)
        self._draw()

    def action_down(self) -> None:
        self._place = min(self._place + 1, len(self._options) - 1)
        self._draw()

    def action_resume(self) -> None:
        self.app.exit(self._options[self._place][1])

    def action_insert(self) -> None:
        if self._options[self._place][1].action == "text":
            self.action_resume()
