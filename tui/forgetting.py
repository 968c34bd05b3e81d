"""The page that shows what forgetting would take, asks, and then tells what may still have it."""

from typing import ClassVar, Literal

from rich.text import Text

from smithd.errors import SmithError
from smithd.protocol.maintenance import Forgotten
from smithd.text import counted

from .bar import hint_line
from .choosing import Target
from .pages import Page
from .reader import text_block
from .spans import FAINT, flat


class ForgetPage(Page):
    HINTS: ClassVar = {"back": "back"}

    def __init__(self, target: Target) -> None:
        super().__init__()
        self._target = target
        self._stage: Literal["looking", "asking", "working", "over"] = "looking"
        self._began = False

    def on_mount(self) -> None:
        self._look()

    def _look(self) -> None:
        self._stage = "looking"
        self._show(Text("Looking at what would go…", FAINT))
        self.run_worker(self._ask(), exclusive=True)

    def _show(self, *lines: Text) -> None:
        noun = "memory" if self._target.memory else "trace" if self._target.trace else "session"
        self.heading.show(Text(f" Forget this {noun}", "bold"))
        self.reader.show([text_block(line) for line in (Text(" "), *lines)])
        self.draw_footer()

    async def _ask(self) -> None:
        try:
            lines = await self._plan()
            self._stage = "asking"
        except SmithError as error:
            lines, self._stage = [Text(flat(str(error)), "red")], "over"
        self._show(*lines)

    async def _plan(self) -> list[Text]:
        told = await self.smith.client.forget(**self._target._asdict(), dry_run=True)
        return [
            *_listed(f"This will forget {_amounts(told)}:", told.examples),
            *_listed("These forks stay whole, with the messages that they began with:", told.forks),
            *_listed("It began in these sessions, which stay:", told.beginnings),
            *_listed("It also deletes smith's own safety copies:", told.safety_copies),
        ]

    async def _forget(self) -> None:
        try:
            told = await self.smith.client.forget(**self._target._asdict())
            lines = [
                Text(f"Forgot {_amounts(told)}, and erased the bytes from smith's files.\n", "green"),
                *_listed("These may still have it. smith leaves them alone:", told.elsewhere),
            ]
        except SmithError as error:
            lines = [Text(flat(str(error)), "red")]
        self._stage = "over"
        self.smith.refetch()
        self._show(*lines)

    def standing_notice(self) -> Text | None:
        if self._stage == "working":
            return Text(" It goes on if you leave.", FAINT)
        if self._stage != "asking":
            return None
        hints = [("y", "forget for good"), *([("s", "the whole session")] if self._target.trace else [])]
        return hint_line(hints + self.smith.keymap.hints(back="keep it"), self.size.width - 1)

    def take_key(self, key: str) -> bool:
        # Only a plan that is on the screen can be agreed to, and never with Enter, a key of habit.
        if self._stage != "asking" or key not in ("y", "n", "s"):
            return super().take_key(key)
        if key == "y":
            self._stage, self._began = "working", True
            self._show(Text("Forgetting… A large store takes a while.", FAINT))
            self.run_worker(self._forget())
        elif key == "n":
            self.action_back()
        elif self._target.trace:
            self._target = Target(self._target.session)
            self._look()
        return True

    def action_forget(self) -> None:
        """The key that opened this page does no more here."""

    def action_back(self) -> None:
        if not self._began:
            super().action_back()
        elif self._stage == "over":
            # A transcript below this page would still show what has gone.
            while len(self.app.screen_stack) > 1:
                self.app.pop_screen()


def _amounts(told: Forgotten) -> str:
    counts = {"session": told.sessions, "trace": told.traces, "run": told.runs, "task": told.tasks}
    counts["memory"] = told.memories
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)


def _listed(heading: str, items: list[str]) -> list[Text]:
    lines = [Text(f"  {flat(item)}", overflow="fold") for item in items]
    return [Text(heading, "bold"), *lines, Text(" ")] if items else []
