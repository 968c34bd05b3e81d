"""A line to type into, over the bottom of the screen."""

from collections.abc import Callable

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import ModalScreen

from .bar import Bar
from .box import Box
from .keys import CHOOSING, Keymap


class Asking(ModalScreen[None], inherit_bindings=False):
    AUTO_FOCUS = "Box"
    DEFAULT_CSS = "Asking { background: transparent; } Asking #line { dock: bottom; }"

    def __init__(self, label: str, text: str, keymap: Keymap, then: Callable[[str], object]) -> None:
        super().__init__()
        self._label, self._keymap, self._then = Text(f" {label} ❯", "blue"), keymap, then
        self._box = Box(text, keymap, self._take_key, lambda: None, "")

    def compose(self) -> ComposeResult:
        label = Bar("label")
        label.styles.width = self._label.cell_len + 1
        label.show(self._label)
        yield Horizontal(label, self._box, id="line")

    async def on_key(self, event: events.Key) -> None:
        """For keys that come before the box has the focus."""
        await self._box.on_key(event)

    def _take_key(self, key: str) -> bool:
        if key != "enter" and self._keymap.action(key, CHOOSING) not in ("back", "leave"):
            return False
        if self.is_active:
            self.app.pop_screen()
            if key == "enter":
                self._then(self._box.value)
        return True
