"""The traces around the selected row."""

import asyncio
import json
import re
from functools import partial
from itertools import accumulate

from msgspec.structs import asdict
from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from smithd.client.asynchronous import AsyncClient
from smithd.errors import SmithError
from smithd.model import Session, Trace
from smithd.text import counted, last_name, one_line, printable, with_short_links
from smithd.turns import marks

from .bar import Bar
from .listing import Row, facts_of, speaker
from .look import pattern_of
from .memories import memory_page
from .reader import Block, Reader, text_block
from .spans import FAINT, SPEAKERS, flat

MAX_CHARS = 20_000
# Long enough for the rows to be drawn first, and for a held key to skip the rows that it passes.
_PAUSE_SECONDS = 0.06
# Laying a preview out would delay the next key's rows, so it waits for a pause in the typing.
_TYPING_SECONDS = 0.15


class Preview(Widget):
    def __init__(self, client: AsyncClient) -> None:
        super().__init__()
        self._client = client
        self._shown: object = None
        self.heading, self.request, self.reader = Bar("heading"), Bar("request"), Reader()
        self.request.display = False

    def compose(self) -> ComposeResult:
        yield self.heading
        yield self.request
        yield self.reader

    def follow(self, row: Row | None, words: list[str], typing: bool = False) -> None:
        if self._shown != (row, words):
            self._shown = (row, list(words))
            load = partial(self._load, row, pattern_of(words), _TYPING_SECONDS if typing else _PAUSE_SECONDS)
            self.run_worker(load, exclusive=True)  # type: ignore[arg-type]

    def hold(self) -> None:
        """Drop a preview that is still loading, as its row is about to be replaced."""
        if self.workers.cancel_group(self, "default"):
            self._shown = None

    def clear(self) -> None:
        self.workers.cancel_group(self, "default")
        self._shown = None
        self._show([])

    def _show(self, blocks: list[Block], *heading: Text) -> None:
        self.request.display = False
        self.heading.show(*heading or [Text()])
        self.reader.show(blocks)

    async def _task_text(self, row: Row, namespace: str, key: str) -> Text:
        try:
            task = await self._client.tasks.get(namespace=namespace, key=key)
        except SmithError:  # It has gone, or its key is withheld for a secret in it.
            return Text(flat(row.text))
        result = task.result
        if isinstance(result, dict) and "exit_code" in result:
            result = f"{result.get('stdout') or ''}{result.get('stderr') or ''}"
        elif not isinstance(result, str):
            result = "" if result is None else json.dumps(result, indent=2, ensure_ascii=False)
        state = (
            f"{'expired' if task.expired else task.status} · {task.owner or 'no owner'} · {task.reason or ''}"
        )
        title = (f"\n{flat(task.title or task.key)}\n", "bold")
        return Text.assemble(title, (flat(state).rstrip(" ·"), FAINT), "\n\n", printable(result[:MAX_CHARS]))

    async def _load(self, row: Row | None, pattern: re.Pattern[str] | None, pause: float) -> None:
        if row and row.task:
            await asyncio.sleep(pause)
            text = await self._task_text(row, *row.task)
            self._show([text_block(text)], Text(f" Task in {flat(row.task[0])}", "bold"))
            return
        if row and row.memory:
            await asyncio.sleep(pause)
            title, text = await memory_page(self._client, row.memory)
            self._show([text_block(text)], title, Text(f"{flat(row.memory)} ", FAINT))
            return
        if row is None or row.session is None:
            self._show([text_block(Text(flat(row.text)))] if row else [])
            return
        await asyncio.sleep(pause)
        try:
            session = await self._client.sessions.get(row.session)
            traces = [] if row.trace else await _last_exchange(self._client, row.session)
            traces = traces or await traces_near(self._client, row.session, row.trace, 8, MAX_CHARS)
        except SmithError as error:
            self._shown = None
            self._show([text_block(Text(flat(str(error)), "red"))])
            return
        blocks = await asyncio.to_thread(
            _laid_out, session, traces, row.trace, pattern, self.reader.text_width
        )
        self.heading.show(*heading_of(session, self.size.width))
        self.reader.show(blocks, row.trace, at_end=row.trace is None)
        self._pin_request(None if row.trace or not traces else traces[0], blocks)

    def _pin_request(self, first: Trace | None, blocks: list[Block]) -> None:
        """A long answer shows its end, and would push its request out of sight."""
        self.request.display = False
        if first and first.role == "user":
            lines = accumulate(len(block.lines(self.reader.text_width)) for block in reversed(blocks))
            self.request.display = any(count > self.size.height for count in lines)
            who = speaker(first.role, first.kind, first.name)
            label = f"  {who}  ", f"bold {SPEAKERS.get(who, '')}"
            self.request.show(Text.assemble(label, one_line(first.content, self.size.width)))


async def _last_exchange(client: AsyncClient, session: str) -> list[Trace]:
    """The last request with its answer, or else with what the agent was last doing."""
    if not (total := (await client.turns.list(session, 1)).total):
        return []
    (turn,) = await client.turns.list(session, 1, offset=total - 1)
    ids = filter(None, (turn.request_trace, turn.answer_trace))
    traces = [one for id in ids for one in await client.traces.around(session, id, 0, 0, MAX_CHARS)]
    if not turn.answer_trace:
        last = await traces_near(client, session, None, 15, MAX_CHARS)
        own = (one for one in last if one.created_at >= turn.started_at and one.id != turn.request_trace)
        steps = [one for one in own if one.kind in ("message", "tool_call")]
        words = [one for one in steps[:-2] if one.kind == "message"]
        # Its last words say what the calls are for.
        traces += steps[-2:] if any(one.kind == "message" for one in steps[-2:]) else words[-1:] + steps[-2:]
    return traces


async def traces_near(
    client: AsyncClient, session: str, trace: str | None, count: int, max_chars: int | None
) -> list[Trace]:
    """A whole trace between its neighbours, or without one the session's last traces."""
    if trace is None:
        last = await client.traces.list(session, 2 * count, order="desc", max_chars=max_chars, inherited=True)
        return await judged(client, last[::-1])
    near = [
        await client.traces.get(session, trace) if one.id == trace and _is_cut(one) else one
        for one in await client.traces.around(session, trace, count, count, max_chars, inherited=True)
    ]
    return await judged(client, near)


async def judged(client: AsyncClient, traces: list[Trace]) -> list[Trace]:
    for session, since, until in marks.stretches(traces):
        marks.mark(traces, await client.turns.list(session, len(traces), since=since, until=until))
    return traces


def _is_cut(trace: Trace) -> bool:
    return bool(trace.omitted) or (trace.action == "edit" and trace.parts is None)


def heading_of(session: Session, width: int) -> tuple[Text, Text]:
    """The title, and as many whole facts as fit beside it in `width` cells."""
    title = Text.assemble(
        " ",
        ("★ " if session.starred else "", "yellow"),
        ("subagent " if session.parent else "", "magenta"),
        (flat(with_short_links(session.title or session.opening or session.id)), "bold"),
    )
    branch, pull_request, size = facts_of(asdict(session))
    subagents = session.subagent_count and counted(session.subagent_count, "subagent")
    agent = (session.source or "").partition("-")[0]
    room, facts = max(width // 2, width - title.cell_len - 2) - 1, ""
    for fact in (
        agent,
        pull_request,
        branch,
        not session.parent and size,
        last_name(session.project),
        subagents,
    ):
        if fact and cell_len(longer := flat(f"{facts} · {fact}" if facts else fact)) <= room:
            facts = longer
    return title, Text(f"{facts} ", FAINT)


def _laid_out(
    session: Session, traces: list[Trace], marked: str | None, pattern: re.Pattern[str] | None, width: int
) -> list[Block]:
    """Runs in a thread, so that keys never wait for Markdown to load or to be laid out."""
    from .blocks import Blocks

    # A session's last answer stays whole, since what it asks comes at its end.
    blocks = Blocks(session, pattern, tool_lines=6, lines=30 if marked else None).blocks(traces, marked)
    middle = next(
        (index for index, block in enumerate(blocks) if marked and block.trace == marked), len(blocks)
    )
    for side in (blocks[middle:], blocks[:middle][::-1]):
        lines = 0
        for block in side:
            lines += len(block.lines(width))
            if lines > 70:
                break
    return blocks
