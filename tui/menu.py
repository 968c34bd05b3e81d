"""A page that offers a few numbered ways to end the screen."""

from typing import ClassVar

from rich.text import Text

from smithd.text import printable

from .bar import hint_line
from .choosing import Choice
from .look import FAINT
from .pages import Page
from .reader import text_block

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
        blocks = [text_block(self._shown(n, text)) for n, (text, _) in enumerate(self._options)]
        # Those far above the selected one make way, so that it is in sight.
        in_sight = max((self.size.height - 3) // (_LINES + 1), 1)
        self.reader.show([text_block(Text(" ")), *blocks[max(self._place + 1 - in_sight, 0) :]])

    def _shown(self, number: int, text: str) -> Text:
        lines = printable(text).split("\n")
        more = f"\n      … {len(lines) - _LINES:,} more lines" if lines[_LINES:] else ""
        return Text.assemble(
            "▶ " if number == self._place else "  ",
            (f"{number + 1:<4}", "cyan"),
            "\n      ".join(lines[:_LINES]),
            (more, FAINT),
        )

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
