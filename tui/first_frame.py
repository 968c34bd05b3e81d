"""The box and the first rows, which show while Textual loads."""

from itertools import takewhile
from shutil import get_terminal_size
from typing import Any

from rich.cells import cell_len

from smithd.client.connection import connect
from smithd.errors import SmithError
from smithd.paths import Places

from . import layout
from .keyboard import Keyboard
from .listing import Listing, Question, search
from .spans import FAINT, Spans, fit, flat, width_of
from .terminal import Canvas


class FirstFrame:
    def __init__(
        self, canvas: Canvas, keyboard: Keyboard, question: Question, label: str, inline_height: int | None
    ) -> None:
        self._canvas, self._keyboard, self._question = canvas, keyboard, question
        self._label = layout.label_line(question, label)
        self._inline_height = inline_height
        self.listing: Listing | None = None

    def draw(self) -> None:
        self._canvas.draw(self._lines)

    def fetch(self, places: Places) -> None:
        """Start the daemon if need be, ask it, and draw its answer."""
        try:
            self.listing = _ask(places, self._question)
        except SmithError:
            return  # The screen asks again, and shows the error.
        self.draw()

    def _lines(self) -> list[Spans]:
        width, height = get_terminal_size()
        if self._inline_height:
            height = layout.inline_height(self._inline_height, height)
        # The box and the hints have a line each. The preview and the hints come with Textual.
        panes = max(height - 2, 0)
        if width >= layout.WIDE:
            count, list_width = panes, width * layout.ROWS_WIDTH_PERCENT // 100
        else:
            count = max(panes * layout.ROWS_HEIGHT_PERCENT // 100, layout.MIN_ROWS)
            count, list_width = min(count, panes), width
        rows = self.listing.rows[:count] if self.listing else []
        lines = [fit(layout.row_line(row, above, list_width), list_width) for above, row in enumerate(rows)]
        blank: Spans = []
        return [*[blank] * (panes - len(lines)), *reversed(lines), self._box_line(width), blank][:height]

    def _box_line(self, width: int) -> Spans:
        tally = layout.tally_line(self.listing) if self.listing else []
        room = width - width_of(self._label) - layout.tally_width(tally)
        # What any other key does is for Textual to show.
        typed = "".join(takewhile(str.isprintable, self._keyboard.typed.decode(errors="ignore")))
        if text := (flat(self._question.query) + typed)[-width:]:
            while text and cell_len(text) >= room:
                text = text[1:]
            box = [(text, ""), (" ", "reverse")]
        else:
            box = [(layout.PLACEHOLDER[0], f"reverse {FAINT}"), (layout.PLACEHOLDER[1:], FAINT)]
        return fit([*self._label, *fit(box, room), *tally], width)


def _ask(places: Places, question: Question) -> Listing | None:
    connection = connect(places)

    async def call(method: str, /, **params: Any) -> Any:
        return connection.call(method, params)

    try:
        if not question.blames:
            # Since `call` blocks, the search ends in one step and needs no event loop.
            search(call, question).send(None)
    except StopIteration as end:
        listing: Listing = end.value
        return listing
    finally:
        connection.close()
    return None
