"""What all the screens share: keys, the bottom line, and acting on a selection."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import ClassVar, Protocol, cast

from rich.text import Text
from textual import events
from textual.screen import Screen
from textual.worker import Worker

from smithd.client.asynchronous import AsyncClient
from smithd.errors import SmithError

from .bar import Bar, hint_line
from .choosing import Choice, HandOver, Target, installed_agents, resumption, text_of
from .keys import CHOOSING, MOVING, Action, Keymap
from .look import flat

# A shell's line editor crawls on much more.
MAX_INSERTED = 20_000


class Application(Protocol):
    """What a screen needs of the application, which alone knows all the screens."""

    client: AsyncClient
    keymap: Keymap
    imports: bool
    label: str

    def open_help(self) -> None: ...
    def open_hand_over(self, session: str, way: HandOver) -> None: ...
    def open_agents(self, session: str, trace: str | None, agents: dict[str, str]) -> None: ...
    def open_forgetting(self, target: Target) -> None: ...
    def refetch(self) -> None: ...


class BaseScreen(Screen[None], inherit_bindings=False):
    ACTIONS: ClassVar[tuple[tuple[Action, ...], ...]] = (CHOOSING, MOVING)
    # The actions to name on the bottom line, each with its word.
    HINTS: ClassVar[dict[str, str]] = {}

    def __init__(self) -> None:
        super().__init__()
        self.footer = Bar("footer")
        self._notice: Text | None = None

    @property
    def smith(self) -> Application:
        return cast(Application, self.app)

    def on_resize(self) -> None:
        self.draw_footer()

    def on_key(self, event: events.Key) -> None:
        if self.take_key(event.key):
            event.stop()

    def take_key(self, key: str) -> bool:
        """Do what a key stands for on this screen, if anything."""
        self.say(None)
        name = self.smith.keymap.action(key, *self.ACTIONS)
        if action := getattr(self, f"action_{name}", None):
            action()
        return action is not None

    def say(self, notice: str | None, style: str = "green") -> None:
        """Put a notice on the bottom line, until the next key."""
        if notice or self._notice:
            self._notice = Text(f" {flat(notice)}", style) if notice else None
            self.draw_footer()

    def hints(self) -> dict[str, str]:
        return self.HINTS

    def standing_notice(self) -> Text | None:
        """What the bottom line says in place of the hints."""
        return None

    def draw_footer(self) -> None:
        hints = self.smith.keymap.hints(**self.hints())
        self.footer.show(self._notice or self.standing_notice() or hint_line(hints, self.size.width - 1))

    def attempt(self, work: Callable[[], Awaitable[None]], group: str) -> Worker[None]:
        """Start work in place of its group's earlier work. A failure goes to the bottom line."""

        async def guarded() -> None:
            try:
                await work()
            except SmithError as error:
                self.say(str(error), "red")

        return self.run_worker(guarded, group=group, exclusive=True)

    # Whether another agent goes on from the trace in sight, and not from the session's end.
    FORKS: ClassVar = False

    async def selection(self) -> tuple[str, str | None] | None:
        """The session, and the trace if any, that keys act on."""
        return None

    def choose(self, act: Callable[[str, str | None], Awaitable[None]]) -> None:
        async def work() -> None:
            if selection := await self.selection():
                await act(*selection)

        self.attempt(work, "choice")

    def action_resume(self) -> None:
        self.choose(self.resume)

    async def resume(self, session: str, trace: str | None) -> None:
        way = await asyncio.to_thread(resumption, self.smith.client.places, session)
        if isinstance(way, Choice):
            self.app.exit(way)
        else:
            self.smith.open_hand_over(session, way)

    def action_continue_in(self) -> None:
        async def offer(session: str, trace: str | None) -> None:
            agents = await asyncio.to_thread(installed_agents)
            self.smith.open_agents(session, trace if self.FORKS else None, agents)

        self.choose(offer)

    def action_insert(self) -> None:
        async def insert(session: str, trace: str | None) -> None:
            text = await text_of(self.smith.client, session, trace)
            if len(text) > MAX_INSERTED:
                self.say(
                    f"Too long for the shell's line. {self.smith.keymap.label('copy')} copies it.", "red"
                )
            else:
                self.app.exit(Choice("text", text))

        self.choose(insert)

    def action_copy(self) -> None:
        async def copy(session: str, trace: str | None) -> None:
            self.copy(await text_of(self.smith.client, session, trace))

        self.choose(copy)

    def copy(self, text: str) -> None:
        self.app.copy_to_clipboard(text)
        self.say(f"Copied: {text[:200]}")

    async def target(self) -> Target | None:
        selection = await self.selection()
        return Target(*selection) if selection else None

    def action_forget(self) -> None:
        async def ask() -> None:
            if target := await self.target():
                self.smith.open_forgetting(target)
            else:
                self.say("Select a trace, a session or a memory to forget.", "yellow")

        self.attempt(ask, "choice")

    def action_help(self) -> None:
        self.smith.open_help()

    def action_back(self) -> None:
        if self.is_active:
            self.app.pop_screen()

    def action_leave(self) -> None:
        self.app.exit()
