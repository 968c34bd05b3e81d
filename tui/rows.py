"""The list of hits, with the best one at the bottom, next to the box."""

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from smithd.text import one_line
from smithd.times import age

from .listing import Row
from .look import FAINT, MATCH, SPEAKERS, STATES, fitted, flat, strip_of

ROLE_WIDTH = 8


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
            return strip_of(self, self._line(self.rows[index], index - self.index))
        if not self.rows and index < len(self.explanation):
            style = "" if index == len(self.explanation) - 1 else FAINT
            return strip_of(self, Text(f"  {flat(self.explanation[-1 - index])}", style))
        return Strip.blank(self.size.width, self.rich_style)

    def _line(self, row: Row, above: int) -> Text:
        wide = self.size.width >= 96
        mark = "✗ " if row.failed else ""
        is_cut = cell_len(mark + row.role) > ROLE_WIDTH
        role = mark + (row.action if is_cut and row.action else row.role)
        line = Text.assemble(
            (f"{above} " if 1 <= above <= 9 else "  ", FAINT) if above else "▶ ",
            (f"{age(row.time):>{5 if wide else 4}} ", FAINT),
        )
        # Where there is little room, the session tells more than its agent.
        if wide:
            line.append(fitted(row.source.partition("-")[0], 6, "magenta")).append(" ")
        line.append(fitted(row.project, 16 if self.size.width >= 120 else 12, "cyan")).append(" ")
        if row.title:
            line.append(fitted(row.title, max(self.size.width // 4 - 4, 12), "italic")).append(" ")
        style = SPEAKERS.get(role, "") if row.trace else STATES.get(role, FAINT)
        line.append(fitted(role, ROLE_WIDTH, "red" if row.failed else style))
        if not above:
            line = Text.assemble((line.plain, "reverse blue"), style="bold")
        line.append(" ").append("★ " if row.starred else "", "yellow")
        room = self.size.width - line.cell_len
        if facts := _facts(row, self.size.width):
            return line.append(fitted(row.text, room - cell_len(facts))).append(facts, FAINT)
        return line.append(_snippet(row, room))


def _facts(row: Row, width: int) -> str:
    """A session's branch, pull request and size, in columns that all rows of that width share."""
    size = f"{row.size:>12}" if width >= 120 else ""
    if width < 70 or not (row.branch or row.pull_request or size.strip()):
        return ""
    number = row.pull_request and f" {one_line(row.pull_request, 7)}"
    room = min(width // 4 + 2, 40) - cell_len(number)
    # Its end tells a branch from others, and "fix/" or its author's name does not.
    branch = row.branch if cell_len(row.branch) <= room else row.branch.rpartition("/")[2]
    return f" {fitted(branch, room).plain}{number}{size} "


def _snippet(row: Row, width: int) -> Text:
    """The row's text, from far enough in for its first match to show."""
    text, done = Text(), 0
    for start, end in row.highlights:
        text.append(flat(row.text[done:start])).append(flat(row.text[start:end]), MATCH)
        done = end
    text.append(flat(row.text[done:]))
    if not text.spans or cell_len(text.plain[: text.spans[-1].end]) < width:
        return text
    start = match = text.spans[0].start
    lead = max(width // 5, width - 1 - cell_len(text.plain[match:]))
    while start and cell_len(text.plain[start - 1 : match]) < lead:
        start -= 1
    if not start:
        return text
    return Text("…").append(text[text.plain.find(" ", start, match) + 1 or start :])
