"""A scrolling view that lays out only the blocks in sight, so that their number and size cost nothing."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.text import Text
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from smithd.text import printable

from .look import best_match, strip_of
from .spans import MATCH


@dataclass(eq=False)
class Block:
    """A few screens of text at most. `draw` is called when it first comes into sight."""

    draw: Callable[[], RenderableType]
    trace: str | None = None
    pattern: re.Pattern[str] | None = None
    indent: int = 0
    # Whether it holds its trace's best match, which is known without laying it out.
    has_match: bool = False
    _laid_out: dict[int, list[Text]] = field(default_factory=dict)

    def lines(self, width: int) -> list[Text]:
        if (lines := self._laid_out.get(width)) is None:
            console = Console(width=max(width - self.indent, 8), height=25, markup=False, emoji=False)
            rendered = console.render_lines(self.draw(), pad=False)
            whole = Text("\n").join(map(self._text, rendered))
            for match in self.pattern.finditer(whole.plain) if self.pattern else ():
                whole.stylize(f"not dim {MATCH}", *match.span())
            lines = list(whole.split(allow_blank=True))
            self._laid_out = {width: lines}
        return lines

    def _text(self, segments: list[Segment]) -> Text:
        # Markdown's entities can spell characters that the stored text did not hold.
        return Text.assemble(" " * self.indent, *((printable(one.text), one.style or "") for one in segments))


def text_block(text: Text) -> Block:
    return Block(lambda: text)


class Reader(Widget):
    ALLOW_SELECT = False

    class Scrolled(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Block] = []
        # The trace with a bar in the margin.
        self.marked: str | None = None
        # The top of the view: a block's index, and a line counted from that block's start.
        self.top = self._line = 0
        # Until it is scrolled, it stays at the end whatever its height.
        self._is_at_end = False
        self._view: list[tuple[Block, Text]] = []

    @property
    def text_width(self) -> int:
        return self.size.width - 3

    def show(self, blocks: list[Block], marked: str | None = None, at_end: bool = False) -> None:
        """Show blocks from their start, their end, or the marked trace."""
        self.blocks, self.marked = blocks, marked
        self.top, self._line, self._is_at_end = len(blocks) if at_end else 0, 0, at_end and not marked
        if own := [index for index, block in enumerate(blocks) if marked and block.trace == marked]:
            self._go_to(own)
        self.refresh()

    def _go_to(self, own: list[int]) -> None:
        height = self.size.height
        found = next((index for index in own if self.blocks[index].has_match), own[0])
        text = "\n".join(line.plain for line in self._lines(found))
        match = best_match(self.blocks[found].pattern, text)
        line = text.count("\n", 0, match.start()) if match else 0
        # Start at the trace's heading, below what led to it, unless the match would then be out of sight.
        above = sum(len(self._lines(index)) for index in own[:2] if index < found) + line
        if found in own[:3] and above < height - 2:
            self.top, self._line = own[0], -min(height // 4, height - 3 - above)
        else:
            self.top, self._line = found, line - height // 3

    def renew(self, blocks: list[Block]) -> None:
        """Show a newer form of the same blocks, from the same place."""
        self.blocks = blocks
        self.refresh()

    def prepend(self, blocks: list[Block]) -> None:
        self.blocks[:0] = blocks
        self.top += len(blocks)
        self.refresh()

    def scroll_lines(self, count: int) -> None:
        self._line, self._is_at_end = self._line + count, False
        self._settle()
        self.refresh()
        self.post_message(self.Scrolled())

    def on_resize(self) -> None:
        if self._is_at_end:
            self.top, self._line = len(self.blocks), 0
            self.refresh()

    def on_mouse_scroll_up(self) -> None:
        self.scroll_lines(-3)

    def on_mouse_scroll_down(self) -> None:
        self.scroll_lines(3)

    def in_sight(self) -> list[tuple[Block, Text]]:
        self._settle()
        return self._from_top()

    def _lines(self, index: int) -> list[Text]:
        return self.blocks[index].lines(self.text_width)

    def _from_top(self) -> list[tuple[Block, Text]]:
        view: list[tuple[Block, Text]] = []
        for index in range(self.top, len(self.blocks)):
            view += [(self.blocks[index], line) for line in self._lines(index)]
            if len(view) >= self._line + self.size.height:
                break
        return view[self._line : self._line + self.size.height]

    def _settle(self) -> None:
        """Bring the top line into its block, and leave no room below the last line."""
        self._carry()
        self._line -= self.size.height - len(self._from_top())
        self._carry()

    def _carry(self) -> None:
        while self._line < 0 and self.top > 0:
            self.top -= 1
            self._line += len(self._lines(self.top))
        while self.top < len(self.blocks) and self._line >= len(self._lines(self.top)):
            self._line -= len(self._lines(self.top))
            self.top += 1
        self._line = max(self._line, 0) if self.top < len(self.blocks) else 0

    def render_lines(self, crop: Region) -> list[Strip]:
        self._view = self.in_sight()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if y >= len(self._view):
            return Strip.blank(self.size.width, self.rich_style)
        block, line = self._view[y]
        margin = "▌ " if self.marked and block.trace == self.marked else "  "
        return strip_of(self, Text.assemble((margin, "blue"), line))
