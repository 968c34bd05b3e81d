"""The page that offers the installed agents to go on in."""

from typing import ClassVar

from rich.text import Text

from .bar import hint_line
from .choosing import Choice
from .look import FAINT
from .pages import Page
from .reader import text_block


class AgentsPage(Page):
    """`agents` has each one's title by its name. With a `trace`, the session is forked after its turn."""

    HINTS: ClassVar = {"back": "back"}

    def __init__(self, session: str, trace: str | None, agents: dict[str, str]) -> None:
        super().__init__()
        self._session, self._trace, self._agents = session, trace, [*agents.items()][:9]
        self._place = 0

    def on_mount(self) -> None:
        self.heading.show(Text(" Fork after this turn in" if self._trace else " Continue in", "bold"))
        self._draw()

    def _draw(self) -> None:
        lines = [
            Text.assemble("▶ " if n == self._place else "  ", (f"{n + 1}  ", "cyan"), title)
            for n, (_, title) in enumerate(self._agents)
        ] or [Text("None of claude, codex, gemini, opencode and pi is on your PATH.", FAINT)]
        self.reader.show([text_block(line) for line in (Text(" "), *lines)])

    def standing_notice(self) -> Text | None:
        hints = self.smith.keymap.hints(resume="start it", back="back")
        return hint_line(hints, self.size.width - 1) if self._agents else None

    def take_key(self, key: str) -> bool:
        if key not in [str(n + 1) for n in range(len(self._agents))]:
            return super().take_key(key)
        self._place = int(key) - 1
        self.action_resume()
        return True

    def action_up(self) -> None:
        self._place = max(self._place - 1, 0)
        self._draw()

    def action_down(self) -> None:
        self._place = max(min(self._place + 1, len(self._agents) - 1), 0)
        self._draw()

    def action_resume(self) -> None:
        if self._agents:
            self.app.exit(Choice("resume", self._session, self._agents[self._place][0], self._trace))
