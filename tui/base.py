"""What all the screens share: keys, the bottom line, and acting on a selection."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, ClassVar, Protocol, cast

from rich.text import Text
from textual import events
from textual.screen import Screen
from textual.worker import Worker

from smithd.client.asynchronous import AsyncClient
from smithd.errors import SmithError

from .bar import Bar, hint_line
from .choosing import Choice, HandOver, Target, insertions, installed_agents, resumption, text_of
from .keys import CHOOSING, MOVING, Action, Keymap
from .spans import flat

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
    def open_menu(self, heading: str, verb: str, options: list[tuple[str, Choice]]) -> None: ...
    def ask(self, label: str, text: str, then: Callable[[str], object]) -> None: ...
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
        if not self.is_active and self.app.screen.is_modal:  # It was typed ahead, for the line that opened.
            self.app.screen.post_message(events.Key(event.key, event.character))
            event.stop()
        elif self.take_key(event.key):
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
            at = trace if self.FORKS else None
            if options := [(title, Choice("resume", session, name, at)) for name, title in agents.items()]:
                self.smith.open_menu("Fork after this turn in" if at else "Continue in", "start it", options)
            else:
                self.say("None of claude, codex, gemini, opencode and pi is on your PATH.", "yellow")

        self.choose(offer)

    def action_insert(self) -> None:
        async def insert(session: str, trace: str | None) -> None:
            found = await insertions(self.smith.client, session, trace)
            if not (texts := [text for text in found if len(text) <= MAX_INSERTED]):
                self.say(
                    f"Too long for the shell's line. {self.smith.keymap.label('copy')} copies it.", "red"
                )
            elif len(texts) == 1:
                self.app.exit(Choice("text", texts[0]))
            else:
                options = [(text, Choice("text", text)) for text in texts]
                self.smith.open_menu("Put on the shell's line", "take it", options)

        self.choose(insert)

    def action_rename(self) -> None:
        async def ask(id: str, trace: str | None) -> None:
            session = await self.smith.client.sessions.get(id)
            self.smith.ask("title", session.title or "", partial(rename, id))

        def rename(id: str, title: str) -> None:
            self.attempt(partial(self._mark, id, "Renamed.", title=title), "choice")

        self.choose(ask)

    def action_star(self) -> None:
        async def star(id: str, trace: str | None) -> None:
            starred = not (await self.smith.client.sessions.get(id)).starred
            await self._mark(id, "Starred." if starred else "Its star is gone.", starred=starred)

        self.choose(star)

    async def _mark(self, id: str, notice: str, **marks: Any) -> None:
        await self.smith.client.sessions.mark(id, **marks)
        self.say(notice)
        await self.after_marking()

    async def after_marking(self) -> None:
        self.smith.refetch()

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
