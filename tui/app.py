"""The application: its theme, its layout and its link to the daemon."""

import os
import shutil
from collections.abc import Callable
from concurrent.futures import Future
from enum import Enum

from textual._ansi_sequences import ANSI_SEQUENCES_KEYS
from textual.app import App

from smithd.client.asynchronous import AsyncClient

from .choosing import Choice, HandOver, Target
from .keys import Keymap
from .listing import Listing, Question
from .look import palette
from .search import SearchScreen
from .settings import THEMES, Settings

# Textual reads Alt-1 to Alt-9 as what a Mac's Option key types, such as £, and has no setting for that.
_AltDigit = Enum("_AltDigit", {f"\x1b{digit}": f"alt+{digit}" for digit in range(1, 10)})  # type: ignore[misc]
ANSI_SEQUENCES_KEYS.update({key.name: (key,) for key in _AltDigit})  # type: ignore[attr-defined]


class SmithApp(App[Choice], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False
    INLINE_PADDING = 0
    TITLE = "smith"
    CSS = """
    Screen, Screen:inline { border: none; overflow: hidden; }
    Bar, #line { height: 1; }
    #heading, #request, #line { background: $surface; }
    Reader, Preview { height: 1fr; }
    Preview { border-bottom: solid $foreground 25%; }
    Rows { height: 42%; min-height: 3; }
    .-wide #panes { layout: horizontal; }
    .-wide Rows { dock: left; width: 52%; height: 100%; }
    .-wide Preview { border-bottom: none; border-left: solid $foreground 25%; }
    #line Box, #line Box:focus { width: 1fr; background: transparent; background-tint: transparent; }
    #line Box > .input--cursor { color: $foreground; background: $surface; text-style: reverse; }
    """

    def __init__(
        self,
        client: AsyncClient,
        question: Question,
        settings: Settings,
        first: Future[Listing] | None = None,
        imports: bool = False,
    ) -> None:
        """`first` is the answer to `question`, if that was asked already. `imports` reads the user's logs."""
        super().__init__()
        self.client, self.imports, self.label = client, imports, settings.label
        # A prompt of two lines stays in view.
        height = max(min(settings.height, shutil.get_terminal_size().lines - 2), 1)
        self.CSS += f"Screen:inline {{ height: {height}; }}"  # type: ignore[misc]
        self.keymap = Keymap(settings.keys)
        self.search = SearchScreen(question, first)
        self.theme = THEMES.get(settings.theme, settings.theme)
        if not self.current_theme.ansi:
            self.ansi_theme_dark = self.ansi_theme_light = palette(self.current_theme)

    def get_default_screen(self) -> SearchScreen:
        return self.search

    # Pages load when they are opened, so that the first rows need not wait for them.
    def open_help(self) -> None:
        from .pages import HelpPage

        self.push_screen(HelpPage())

    def open_hand_over(self, session: str, way: HandOver) -> None:
        from .pages import HandOverPage

        self.push_screen(HandOverPage(session, way))

    def open_menu(self, heading: str, verb: str, options: list[tuple[str, Choice]]) -> None:
        from .menu import MenuPage

        self.push_screen(MenuPage(heading, verb, options))

    def ask(self, label: str, text: str, then: Callable[[str], object]) -> None:
        from .asking import Asking

        self.push_screen(Asking(label, text, self.keymap, then))

    def open_forgetting(self, target: Target) -> None:
        from .forgetting import ForgetPage

        self.push_screen(ForgetPage(target))

    def refetch(self) -> None:
        self.search.refetch()

    async def on_unmount(self) -> None:
        await self.client.close()

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(text)
        # This terminal ignores the escape code that sets the clipboard.
        if os.environ.get("TERM_PROGRAM") == "Apple_Terminal" and not self.is_headless:
            import subprocess

            subprocess.run(["/usr/bin/pbcopy"], input=text.encode(), check=True)
