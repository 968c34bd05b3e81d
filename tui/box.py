"""The search box."""

from collections.abc import Awaitable, Callable

from textual import events
from textual.widgets import Input

from .keys import EDITING, Keymap
from .layout import PLACEHOLDER
from .spans import flat


class Box(Input, inherit_bindings=False):
    """It takes every key itself. Bindings run later than typing does, which would reorder quick keys."""

    def __init__(
        self,
        query: str,
        keymap: Keymap,
        take_key: Callable[[str], bool],
        typed: Callable[[], None],
        hint: str = PLACEHOLDER,
        before_key: Callable[[str], Awaitable[None]] | None = None,
    ) -> None:
        super().__init__(flat(query), hint, select_on_focus=False, compact=True)
        self.cursor_blink = False
        self._keymap = keymap
        self._take_key = take_key
        self._typed = typed
        self._before_key = before_key

    async def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        if self._before_key:
            await self._before_key(event.key)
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
        # Terminals paste a line's end as a carriage return, which `flat` would drop.
        self.replace(flat(event.text.replace("\r", "\n")).strip(), *self.selection)
