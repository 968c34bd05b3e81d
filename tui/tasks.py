"""The live view of tasks and locks."""

import asyncio
from typing import ClassVar

from rich.table import Column, Table
from rich.text import Text

from smithd.errors import SmithError
from smithd.protocol.locks import Lock
from smithd.protocol.once import is_of_once
from smithd.protocol.tasks import CHECKOUT_PREFIX, Task
from smithd.text import last_name
from smithd.times import age

from .keys import CHOOSING, MOVING, SEARCHING
from .pages import Page
from .reader import Block, text_block
from .spans import FAINT, flat

_SHOWN = 100
# Locks and ages change without an event. A busy swarm is drawn no more often than the pause allows.
_WAIT_MS, _PAUSE_SECONDS = 2000, 0.2
_COLOURS = {"pending": "yellow", "lapsed": "magenta", "done": "green", "failed": "red", "locked": "cyan"}


class TasksPage(Page):
    ACTIONS: ClassVar = (CHOOSING, MOVING, SEARCHING)
    HINTS: ClassVar = {"down": "more", "back": "back"}

    def on_mount(self) -> None:
        self.heading.show(Text(" Tasks", "bold"))
        self.run_worker(self._follow())

    def action_tasks(self) -> None:
        self.action_back()

    async def _follow(self) -> None:
        client, after, shown = self.smith.client, None, None
        while True:
            try:
                after = (
                    await client.tasks.events(after=after, wait_ms=_WAIT_MS if after is not None else 0)
                ).after
                running = await client.tasks.list(status="pending", limit=_SHOWN, max_chars=0)
                ended = await client.tasks.list(status=["done", "failed"], limit=_SHOWN, max_chars=2000)
                lines = [*map(_lock_line, await client.locks.list()), *map(_task_line, [*running, *ended])]
            except SmithError as error:
                self.say(f"Reconnecting: {error}", "red")
            else:
                self.say(None)
                if lines != shown:
                    shown = lines
                    self._show(lines, f"{len(running)}{'+' if running.cursor else ''} unfinished ")
            await asyncio.sleep(_PAUSE_SECONDS)

    def _show(self, lines: list[tuple[str, ...]], tally: str) -> None:
        self.heading.show(Text(" Tasks", "bold"), Text(tally, FAINT))
        fixed = [Column(width=width, no_wrap=True) for width in (8, 4, 12)]
        table = Table.grid(
            *fixed, Column(ratio=3, no_wrap=True), Column(ratio=2, no_wrap=True), padding=(0, 1), expand=True
        )
        for state, *cells in lines:
            styles = (FAINT, "magenta", "", FAINT)
            table.add_row(
                Text(state, _COLOURS[state]), *map(Text, (flat(cell[:300]) for cell in cells), styles)
            )
        nothing = text_block(
            Text("\nNo tasks yet. `smith once TITLE -- COMMAND` runs a command as one.", FAINT)
        )
        self.reader.renew([Block(lambda: table) if lines else nothing])


def _lock_line(lock: Lock) -> tuple[str, ...]:
    return "locked", age(lock.acquired_at), "", lock.name, f"{lock.owner or 'held'}, {lock.waiting} waiting"


def _task_line(task: Task) -> tuple[str, ...]:
    state = "lapsed" if task.lapsed else task.status
    detail = task.owner if task.status == "pending" else task.reason or task.result
    place = task.namespace
    if is_of_once(task.result):
        detail = task.reason or task.result.get("stdout")
        if place.startswith(CHECKOUT_PREFIX):
            place = f"{last_name(task.result.get('folder'))}/"
    attempt = f"attempt {task.attempts}: " if task.attempts > 1 else ""
    return (
        state,
        age(task.updated_at),
        place,
        task.title or task.key,
        f"{attempt}{'' if detail is None else detail}",
    )
