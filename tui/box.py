"""The search box."""

from collections.abc import Callable

from textual import events
from textual.widgets import Input

from .keys import EDITING, Keymap
from .look import flat


class Box(Input, inherit_bindings=False):
    """It takes every key itself. Bindings run later than typing does, which would reorder quick keys."""

    def __init__(
        self,
        query: str,
        keymap: Keymap,
        take_key: Callable[[str], bool],
        typed: Callable[[], None],
        hint: str = "type to search",
    ) -> None:
        super().__init__(flat(query), hint, select_on_focus=False, compact=True)
        self.cursor_blink = False
        self._keymap = keymap
        self._take_key = take_key
        self._typed = typed

    async def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        if self._take_key(event.key):
            return
        if action := self._keymap.action(event.key, EDITING):
            await self.run_action(action)
        elif event.character and event.is_printable and not event.key.startswith("alt+"):
            self.replace(event.character, *self.selection)
            self._typed()  # At once, and not only when the message of the change has made its way.

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        self.replace(flat(event.text).strip(), *self.selection)
