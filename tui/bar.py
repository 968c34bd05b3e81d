"""A line of text with a left and a right end."""

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from .look import fitted, strip_of
from .spans import FAINT


class Bar(Widget):
    ALLOW_SELECT = False

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.left, self.right = Text(), Text()

    def show(self, left: Text, right: Text | None = None) -> None:
        if (left, right := right or Text()) != (self.left, self.right):
            self.left, self.right = left, right
            self.refresh()

    def render_line(self, y: int) -> Strip:
        if not self.right:
            return strip_of(self, self.left.copy())
        # Where both ends do not fit, the left one keeps at least half.
        width = self.size.width
        room = max(width - self.right.cell_len, min(self.left.cell_len + 1, width // 2))
        left = fitted(self.left.copy(), room - 1) + " " if room > 1 else " " * room
        return strip_of(self, Text.assemble(left, self.right))


def hint_line(hints: list[tuple[str, str]], width: int) -> Text:
    """As many hints as fit, and always the last."""
    parts = [Text.assemble(" ", (key, "bold"), (f" {word} ", FAINT)) for key, word in hints]
    while len(parts) > 1 and sum(part.cell_len for part in parts) > width:
        del parts[-2]
    return Text.assemble(*parts)
