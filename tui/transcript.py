"""A whole session. It holds a stretch of traces, which grows as either end comes near."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

import msgspec
from rich.text import Text

from smithd.model import Hit, Session, Trace

from .blocks import Blocks
from .keys import CHOOSING, MOVING, READING
from .listing import Listing, recall
from .look import pattern_of
from .pages import Page, SummaryPage
from .preview import MAX_CHARS, heading_of, judged, traces_near

_STRETCH = 40
_MAX_MATCHES = 1000


class Transcript(Page):
    ACTIONS: ClassVar = (CHOOSING, MOVING, READING)
    FORKS: ClassVar = True
    HINTS: ClassVar = {
        "find": "search",
        "next_match": "next",
        "previous_match": "previous",
        "fold": "unfold",
        "summary": "summary",
        "subagent": "subagents",
        "resume": "resume",
        "continue_in": "fork",
        "back": "back",
    }

    def __init__(self, session: Session, trace: str | None, listing: Listing) -> None:
        super().__init__()
        self.session = session
        self._question, self._words = listing.question, list(listing.words)
        # The trace to show, which a load may still be fetching.
        self._place = (session.id, trace)
        self._family: list[str] = []
        self._matches: list[Hit] = []
        self._traces: list[Trace] = []
        self._more_above = self._more_below = self._unfolded = False
        self._ready = asyncio.Event()

    def on_mount(self) -> None:
        self.call_after_refresh(self._open, *self._place)
        self.attempt(self._survey, "survey")

    async def _survey(self) -> None:
        """Find the session's subagents, and the matches in all of them."""
        client = self.smith.client
        try:
            self._family = [self.session.parent or self.session.id]
            for parent in self._family:  # It grows on the way.
                children = (await client.sessions.list(parent=parent))[::-1]
                self._family += [child.id for child in children if child.id not in self._family]
            self._matches = sorted(await self._hits_in(self._family[0]), key=lambda hit: hit.created_at)
            self._draw_heading()
        finally:
            self._ready.set()

    async def _hits_in(self, session: str) -> Sequence[Hit]:
        client, question = self.smith.client, self._question
        if question.recalls:
            recalled = await recall(client.call, question.query, _MAX_MATCHES, session=session, type="trace")
            return msgspec.convert(recalled["hits"], list[Hit])
        if not self._words:
            return []
        found = await client.search(
            question.query, mode=question.search_mode, limit=_MAX_MATCHES, session=session, type="trace"
        )
        return found.hits

    def _open(self, session: str, trace: str | None, from_start: bool = False) -> None:
        self._place = (session, trace)
        self._more_above = self._more_below = False
        self.attempt(partial(self._load, session, trace, from_start), "traces")

    async def _load(self, id: str, trace: str | None, from_start: bool) -> None:
        client = self.smith.client
        session = await client.sessions.get(id)
        if from_start:
            first = await client.traces.list(id, _STRETCH, max_chars=self._max_chars, inherited=True)
            traces = await judged(client, first.traces)
        else:
            traces = await traces_near(client, id, trace, _STRETCH, self._max_chars)
        blocks = await asyncio.to_thread(self._blocks_of(session).blocks, traces, trace)
        self.session, self._traces = session, traces
        self._more_above, self._more_below = bool(traces) and not from_start, bool(traces)
        self.reader.show(blocks, trace, at_end=trace is None and not from_start)
        self._draw_heading()

    @property
    def _max_chars(self) -> int | None:
        return None if self._unfolded else MAX_CHARS

    def _blocks_of(self, session: Session) -> Blocks:
        tool_lines, lines = (None, None) if self._unfolded else (6, 400)
        return Blocks(session, pattern_of(self._words), tool_lines, lines)

    def on_reader_scrolled(self) -> None:
        if any(worker.group == "traces" and not worker.is_finished for worker in self.workers):
            return
        if self._more_above and self.reader.top < _STRETCH:
            self.attempt(self._load_above, "traces")
        elif self._more_below and len(self.reader.blocks) - self.reader.top < _STRETCH + self.size.height:
            self.attempt(self._load_below, "traces")

    async def _load_above(self) -> None:
        around = partial(self.smith.client.traces.around, inherited=True)
        traces = (await around(self.session.id, self._traces[0].id, _STRETCH, 0, self._max_chars))[:-1]
        await judged(self.smith.client, traces)
        self._more_above = len(traces) == _STRETCH
        self._traces[:0] = traces
        self.reader.prepend(self._blocks_of(self.session).blocks(traces))

    async def _load_below(self) -> None:
        around = partial(self.smith.client.traces.around, inherited=True)
        traces = (await around(self.session.id, self._traces[-1].id, 0, _STRETCH, self._max_chars))[1:]
        await judged(self.smith.client, traces)
        self._more_below = len(traces) == _STRETCH
        self._traces += traces
        self.reader.blocks += self._blocks_of(self.session).blocks(traces)
        self.reader.refresh()

    def hints(self) -> dict[str, str]:
        useless = {"subagent"} if len(self._family) < 2 else set()
        useless |= set() if self._matches else {"next_match", "previous_match"}
        hints = self.HINTS | {"fold": "fold" if self._unfolded else "unfold"}
        return {action: word for action, word in hints.items() if action not in useless}

    def _match_number(self) -> int | None:
        return next((n for n, hit in enumerate(self._matches) if (hit.session, hit.id) == self._place), None)

    def _draw_heading(self) -> None:
        match = ""
        if (number := self._match_number()) is not None:
            match = (
                f"match {number + 1} of {len(self._matches):,}{'+' * (len(self._matches) == _MAX_MATCHES)} "
            )
        title, facts = heading_of(self.session, self.app.size.width - len(match))
        self.heading.show(title, Text.assemble((match, "yellow"), facts))
        self.draw_footer()

    def _trace_in_sight(self) -> str | None:
        """The marked trace while it shows, or else the top one."""
        traces = [block.trace for block, _ in self.reader.in_sight() if block.trace]
        return self.reader.marked if self.reader.marked in traces else next(iter(traces), None)

    async def selection(self) -> tuple[str, str | None]:
        return self.session.id, self._trace_in_sight()

    async def after_marking(self) -> None:
        self.session = await self.smith.client.sessions.get(self.session.id)
        self._draw_heading()

    def action_find(self) -> None:
        self.smith.ask("search", "", lambda query: self.attempt(partial(self._find, query), "finding"))

    async def _find(self, query: str) -> None:
        """Go to the first match from what is in sight on, or else to the session's first."""
        if not query.strip():
            return
        whole = self._family[0] if self._family else self.session.id
        found = await self.smith.client.search(
            query, mode="exact", limit=_MAX_MATCHES, session=whole, type="trace"
        )
        if not found.hits:
            self.say(f"Nothing here has “{query}”.", "yellow")
            return
        self._matches, self._words = sorted(found.hits, key=lambda hit: hit.created_at), [query]
        in_sight = [trace.created_at for trace in self._traces if trace.id == self._trace_in_sight()]
        later = (hit for hit in self._matches if in_sight and hit.created_at >= in_sight[0])
        hit = next(later, self._matches[0])
        self._open(hit.session or self.session.id, hit.id)

    def action_next_match(self) -> None:
        self.run_worker(self._step(1))

    def action_previous_match(self) -> None:
        self.run_worker(self._step(-1))

    async def _step(self, step: int) -> None:
        await self._ready.wait()
        if not self._matches:
            self.say("No trace here matches the search.", "yellow")
            return
        number = self._match_number()
        hit = self._matches[min(step, 0) if number is None else (number + step) % len(self._matches)]
        self._open(hit.session or self.session.id, hit.id)

    def action_subagent(self) -> None:
        self.run_worker(self._next_subagent())

    async def _next_subagent(self) -> None:
        await self._ready.wait()
        if len(self._family) < 2 or self._place[0] not in self._family:
            self.say("This session has no subagents.", "yellow")
            return
        following = (self._family.index(self._place[0]) + 1) % len(self._family)
        self._open(self._family[following], None, from_start=True)

    def action_fold(self) -> None:
        self._unfolded = not self._unfolded
        self._open(self.session.id, self._trace_in_sight())

    def action_top(self) -> None:
        self._open(self.session.id, None, from_start=True)

    def action_bottom(self) -> None:
        self._open(self.session.id, None)

    def action_summary(self) -> None:
        async def show() -> None:
            summary = await self.smith.client.sessions.summarize(self.session.id, store=False)
            self.app.push_screen(SummaryPage(self.session, summary))

        self.attempt(show, "choice")

    def action_transcript(self) -> None:
        self.action_back()
