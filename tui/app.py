"""The application: its theme, its layout and its link to the daemon."""

import os
import shutil
from collections.abc import Callable

from textual.app import App
from textual.drivers.linux_driver import LinuxDriver
from textual.widget import AwaitMount

from smithd.client.asynchronous import AsyncClient

from .choosing import Choice, HandOver, Target
from .keys import Keymap
from .layout import MIN_ROWS, ROWS_HEIGHT_PERCENT, ROWS_WIDTH_PERCENT, inline_height
from .listing import Listing, Question
from .look import palette
from .search import SearchScreen
from .settings import THEMES, Settings
from .terminal import ALTERNATE_SCREEN


class _Driver(LinuxDriver):
    _started = False

    def start_application_mode(self) -> None:
        self.input_tty = True  # Behind the pipe is a terminal, which can be asked for synchronized output.
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def write(self, data: str) -> None:
        # The first frame is on the alternate screen already, and switching again would blank it.
        if data == ALTERNATE_SCREEN and not self._started:
            self._started = True
        else:
            super().write(data)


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
    .-wide #panes { layout: horizontal; }
    .-wide Rows { dock: left; height: 100%; }
    .-wide Preview { border-bottom: none; border-left: solid $foreground 25%; }
    #line Box, #line Box:focus { width: 1fr; background: transparent; background-tint: transparent; }
    #line Box > .input--cursor { color: $foreground; background: $surface; text-style: reverse; }
    """
    CSS += f"""
    Rows {{ height: {ROWS_HEIGHT_PERCENT}%; min-height: {MIN_ROWS}; }}
    .-wide Rows {{ width: {ROWS_WIDTH_PERCENT}%; }}
    """

    def __init__(
        self,
        client: AsyncClient,
        question: Question,
        settings: Settings,
        first: Listing | None = None,
        imports: bool = False,
        take_over: Callable[[], object] = lambda: None,
    ) -> None:
        """`first` is the answer to `question`, if that was asked already. `imports` reads the user's logs.

        `take_over` is called just before Textual begins to use the terminal.
        """
        super().__init__(_Driver)
        self.client, self.imports, self.label = client, imports, settings.label
        self._take_over = take_over
        height = inline_height(settings.height, shutil.get_terminal_size().lines)
        self.CSS += f"Screen:inline {{ height: {height}; }}"  # type: ignore[misc]
        self.keymap = Keymap(settings.keys)
        self.search = SearchScreen(question, first)
        self.theme = THEMES.get(settings.theme, settings.theme)
        if not self.current_theme.ansi:
            self.ansi_theme_dark = self.ansi_theme_light = palette(self.current_theme)

    def on_load(self) -> None:
        self._take_over()

    async def on_mount(self) -> None:
        # Keys that were typed ahead come next, and need the box.
        await AwaitMount(self.search, [self.search])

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
