"""The list of hits, with the best one at the bottom, next to the box."""

from rich.text import Text
from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from .layout import row_line
from .listing import Row
from .look import strip_of
from .spans import FAINT, flat


class Rows(Widget):
    ALLOW_SELECT = False

    class Moved(Message):
        """The user selected another row."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self.index = 0
        # What to say when there are no rows.
        self.explanation: list[str] = []
        self._lowest = 0

    @property
    def selected(self) -> Row | None:
        return self.rows[self.index] if self.rows else None

    def show(self, rows: list[Row], keep: Row | None = None) -> None:
        """Replace the rows. The selection goes to `keep` if that is among them, or else to the best."""
        index = next((index for index, row in enumerate(rows) if keep and row.key == keep.key), 0)
        self.rows, self.index = rows, index
        self._lowest = self._lowest if keep else 0
        self.refresh()

    def move(self, steps: int) -> None:
        self.index = max(0, min(self.index + steps, len(self.rows) - 1))
        self.refresh()
        self.post_message(self.Moved())

    def on_mouse_scroll_up(self) -> None:
        self.move(1)

    def on_mouse_scroll_down(self) -> None:
        self.move(-1)

    def on_click(self, event: events.Click) -> None:
        self.move(self._index_at(event.y) - self.index)

    def _index_at(self, y: int) -> int:
        self._lowest = max(min(self._lowest, self.index), self.index - self.size.height + 1)
        return self._lowest + self.size.height - 1 - y

    def render_line(self, y: int) -> Strip:
        index = self._index_at(y)
        if index < len(self.rows):
            line = row_line(self.rows[index], index - self.index, self.size.width)
            return strip_of(self, Text.assemble(*line))
        if not self.rows and index < len(self.explanation):
            style = "" if index == len(self.explanation) - 1 else FAINT
            return strip_of(self, Text(f"  {flat(self.explanation[-1 - index])}", style))
        return Strip.blank(self.size.width, self.rich_style)
