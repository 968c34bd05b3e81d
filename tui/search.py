"""The search screen: the box, the rows and the preview."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Horizontal

from smithd.errors import SmithError
from smithd.protocol.daemon import Status
from smithd.protocol.request import MAX_LIMIT

from . import notices
from .bar import Bar
from .base import BaseScreen
from .box import Box
from .choosing import Target
from .keys import CHOOSING, MOVING, SEARCHING
from .layout import WIDE, label_line, tally_line, tally_width
from .listing import MODES, PAGE, SCOPES, Listing, Question, fetch, has_other_hosts
from .preview import Preview
from .rows import Rows
from .spans import flat, width_of

POLL_SECONDS = 0.5
# Searching again takes time from an import.
IMPORT_REFRESH_SECONDS = 2
# A session's state also changes by its silence.
STATE_SECONDS = 10
# How long a key waits for rows. Esc may be next in line.
KEY_WAIT_SECONDS = 1


class SearchScreen(BaseScreen):
    AUTO_FOCUS = "Box"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide")]
    ACTIONS: ClassVar = (CHOOSING, MOVING, SEARCHING)
    HINTS: ClassVar = {
        "resume": "resume",
        "insert": "insert",
        "transcript": "read",
        "scope": "scope",
        "view": "sessions",
        "mode": "mode",
        "copy": "copy",
        "continue_in": "other agent",
        "back": "leave",
        "help": "keys",
    }

    def __init__(self, question: Question, first: Listing | None) -> None:
        super().__init__()
        self.question, self.listing = question, Listing(question)
        self._first = first
        # Set while the rows answer the present question.
        self._answered = asyncio.Event()
        self._fetching = self._moved = self._importing = False
        # The session that the user last came to. Changing the scope moves the selection, but not this.
        self._session: str | None = None
        self.other_hosts = False
        self._status: Status | None = None
        self._trouble: str | None = None

    def compose(self) -> ComposeResult:
        self.preview, self.rows = Preview(self.smith.client), Rows()
        self.box = Box(
            self.question.query,
            self.smith.keymap,
            self.take_key,
            self.on_input_changed,
            before_key=self._catch_up,
        )
        self.label, self.tally = Bar("label"), Bar("tally")
        yield Container(self.preview, self.rows, id="panes")
        yield Horizontal(self.label, self.box, self.tally, id="line")
        yield self.footer

    def on_mount(self) -> None:
        self._importing = self.smith.imports
        self.set_focus(self.box)  # At once, for the keys that were typed ahead.
        if self._first:
            self._draw_label()
            self._show(self._first)
        else:
            self._ask()
        self.run_worker(self._watch())
        self.attempt(self._look_for_hosts, "hosts")
        if self.smith.imports:
            self.attempt(self._import, "import")

    def on_input_changed(self) -> None:
        if self.box.value != self.question.query:
            self._ask()

    def _ask(self, **changes: Any) -> None:
        self.question = self.question._replace(query=self.box.value, **changes)
        self._answered.clear()
        self.preview.hold()
        self._moved = False
        self._draw_label()
        self._start(partial(self._search, self.question))

    def _draw_label(self) -> None:
        label = label_line(self.question, self.smith.label)
        self.label.styles.width = width_of(label)
        self.label.show(Text.assemble(*label))

    def _start(self, work: Callable[[], Awaitable[None]]) -> None:
        """There is one fetch at a time. A new one cancels the last, whose rows therefore never show."""
        self._fetching = True
        self.attempt(work, "rows")

    async def _search(self, question: Question, again: bool = False) -> None:
        # A key fetches only what is in sight. New rows push the selected one further up.
        limit = self.rows.size.height + 1 if self.rows.size.height else PAGE
        if again:
            limit = min(max(self.rows.index + PAGE, len(self.rows.rows)), MAX_LIMIT)
        try:
            listing = await fetch(self.smith.client, question, limit)
            self._trouble = None
        except SmithError as error:
            listing, self._trouble = self.listing if again else Listing(question), str(error)
        self._show(listing, again)

    def _show(self, listing: Listing, again: bool = False) -> None:
        question = listing.question
        # In an import, the best row so far is not worth holding on to.
        keep = again and (self._moved or not self._importing)
        self.rows.show(listing.rows, self.rows.selected if keep else None)
        only_narrowed = SCOPES[question.scope] and question.query == self.listing.question.query
        if self.rows.selected and not (only_narrowed and self._session):
            self._session = self.rows.selected.session
        self.listing, self._fetching = listing, False
        self._answered.set()
        self._draw()

    async def _more(self) -> None:
        listing = self.listing
        try:
            page = await fetch(self.smith.client, listing.question, cursor=listing.cursor)
        except SmithError:
            self._fetching = False
            raise
        known = {row.key for row in listing.rows}
        self.rows.rows = rows = listing.rows + [row for row in page.rows if row.key not in known]
        words = listing.words + [word for word in page.words if word not in listing.words]
        self.listing, self._fetching = listing._replace(rows=rows, words=words, cursor=page.cursor), False
        self.rows.refresh()
        self._draw()

    def _draw(self) -> None:
        tally = tally_line(self.listing)
        self.tally.styles.width = tally_width(tally)
        self.tally.show(Text.assemble(*tally))
        if not self.listing.rows:
            why = notices.why_empty(self.listing, self._status, self._importing, self.smith.keymap)
            self.rows.explanation = [self._trouble] if self._trouble else why
            self.rows.refresh()
        self.preview.follow(self.rows.selected, self.listing.words, typing=True)
        self.draw_footer()

    def hints(self) -> dict[str, str]:
        return self.HINTS | {"view": "hits" if self.question.by_session else "sessions"}

    def standing_notice(self) -> Text | None:
        if trouble := self._trouble or (self._status and self._status.damage):
            return Text(f" {flat(trouble)}", "red")
        if self._status and self._status.imports:
            return notices.progress(self._status.imports)
        return Text(f" {flat(self.listing.warning)}", "yellow") if self.listing.warning else None

    async def _watch(self) -> None:
        """Follow the store's changes. Asking also brings back a daemon that has died."""
        await self._answered.wait()
        shown, refreshed = None, 0.0
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                self._status = status = await self.smith.client.daemon.status()
            except SmithError as error:
                self._trouble, shown = f"Reconnecting: {error}", None
            else:
                due = not status.imports or time.monotonic() - refreshed > IMPORT_REFRESH_SECONDS
                has_aged = self.question.by_session and time.monotonic() - refreshed > STATE_SECONDS
                if (
                    (status.change != shown or self._trouble or has_aged)
                    and due
                    and self.is_active
                    and not self._fetching
                ):
                    shown, refreshed = status.change, time.monotonic()
                    self._start(partial(self._search, self.question, again=True))
            self._draw()

    async def _import(self) -> None:
        await self._answered.wait()
        await asyncio.sleep(0.1)  # The first rows get drawn meanwhile.
        try:
            env = await asyncio.to_thread(lambda: import_module("smithd.cli.imports").log_environment())
            report = await self.smith.client.import_logs(env=env)
            if not self._fetching:
                self._start(partial(self._search, self.question, again=True))
                self._status = None  # It may still say that the store is empty.
        finally:
            self._importing = False
        self.say(notices.outcome(report))
        if report.sessions:
            self.attempt(self._look_for_hosts, "hosts")

    async def _look_for_hosts(self) -> None:
        await self._answered.wait()
        if not self._trouble:
            self.other_hosts = await has_other_hosts(self.smith.client)

    def refetch(self) -> None:
        """After forgetting: the preview may show what has gone, even beside a row that stays."""
        self.preview.clear()
        self._start(partial(self._search, self.question, again=True))

    async def _catch_up(self, key: str) -> None:
        """A move right after typing means the rows of what was typed, whose coming would undo it."""
        if self.smith.keymap.action(key, MOVING):
            with suppress(TimeoutError):
                await asyncio.wait_for(self.selection(), KEY_WAIT_SECONDS)

    def take_key(self, key: str) -> bool:
        if not self.box.value and key in ("ctrl+d", "question_mark"):
            (self.action_leave if key == "ctrl+d" else self.action_help)()
            return True
        if key in (picks := self.smith.keymap.keys["pick"]):
            self.attempt(partial(self._pick, picks.index(key) + 1), "choice")
            return True
        return super().take_key(key)

    async def selection(self) -> tuple[str, str | None] | None:
        # A key right after typing means the rows of what was typed, which may not be here yet.
        self.on_input_changed()
        await self._answered.wait()
        row = self.rows.selected
        return (row.session, row.trace) if row and row.session else None

    async def target(self) -> Target | None:
        await self.selection()
        # A task or a lesson may name a session, but does not stand for it.
        if (row := self.rows.selected) is None or row.task or row.lesson:
            return None
        if row.memory:
            return Target(memory=row.memory)
        return Target(row.session, None if self.question.by_session else row.trace) if row.session else None

    async def _pick(self, number: int) -> None:
        if await self.selection() and self.rows.index + number < len(self.rows.rows):
            self.rows.move(number)
            if selection := await self.selection():
                await self.resume(*selection)

    def on_rows_moved(self) -> None:
        self._moved = True
        if row := self.rows.selected:
            self._session = row.session
        self.preview.follow(row, self.listing.words)
        near_end = len(self.rows.rows) - self.rows.index <= self.rows.size.height
        if near_end and self.listing.cursor and not self._fetching:
            self._start(self._more)

    def action_up(self) -> None:
        self.rows.move(1)

    def action_down(self) -> None:
        self.rows.move(-1)

    def action_page_up(self) -> None:
        self.rows.move(self.rows.size.height)

    def action_page_down(self) -> None:
        self.rows.move(-self.rows.size.height)

    def action_preview_up(self) -> None:
        self.preview.reader.scroll_lines(-3)

    def action_preview_down(self) -> None:
        self.preview.reader.scroll_lines(3)

    def action_scope(self) -> None:
        useless = {"session": not self._session, "host": not self.other_hosts}
        scopes = [name for name, filter in SCOPES.items() if not (filter and useless.get(filter))]
        self._ask(scope=_following(scopes, self.question.scope), session=self._session)

    def action_mode(self) -> None:
        self._ask(mode=_following(list(MODES), self.question.mode))

    def action_view(self) -> None:
        self._ask(sessions_chosen=not self.question._replace(query=self.box.value).by_session)

    def action_transcript(self) -> None:
        async def read(session: str, trace: str | None) -> None:
            from .transcript import Transcript

            self.app.push_screen(
                Transcript(await self.smith.client.sessions.get(session), trace, self.listing)
            )

        self.choose(read)

    def action_tasks(self) -> None:
        from .tasks import TasksPage

        self.app.push_screen(TasksPage())

    def action_back(self) -> None:
        self.app.exit()


def _following(choices: list[str], present: str) -> str:
    return choices[(choices.index(present) + 1) % len(choices)] if present in choices else choices[0]
