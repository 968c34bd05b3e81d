"""The `read` tool's replies: turns, in which requests and answers get their room before all else."""

from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from smithd import quoting
from smithd.client.blocking import Client
from smithd.ids import short_trace_id
from smithd.mcp.replies import MAX_RECORD, heading, read_call, record, speaker, text_of
from smithd.model import Trace
from smithd.protocol.turns import Turn
from smithd.text import counted, last_name, one_line
from smithd.turns import marks

# More turns would leave each too little room.
_MAX_TURNS = 12
# The most characters of a request, of the tool work that is named, and of a step on the way.
_REQUEST, _NAMED_WORK, _STEP, _EDIT = 1200, 2500, 400, 1500
# What the remarks between a request and its answer may take together, unless tool work is asked for.
_REMARKS = 1000
# What a heading may grow by when its text is cut.
_CUT_NOTE = 40
_PAGE = 1000


class Stretch(NamedTuple):
    """A turn's traces. Those before a session's first turn belong to none."""

    turn: Turn | None
    traces: list[Trace]


class Block(NamedTuple):
    """`width` is the most that is shown of the text."""

    trace: Trace
    head: str
    text: str
    width: int

    @property
    def size(self) -> int:
        return len(self.head) + _CUT_NOTE + min(len(quoting.quote(self.text)), self.width)


def piece(trace: Trace, offset: int) -> str:
    whole = text_of(trace)
    # Quoting adds to each line, and the offset must follow what is really shown.
    text = whole[offset : offset + MAX_RECORD // 2]
    text = text if len(quoting.quote(text)) < MAX_RECORD - 600 else text[: len(text) // 2]
    end = offset + len(text)
    shown = record(
        [(f"{heading(trace)}, characters {min(offset, len(whole))} to {end} of {len(whole)}", text)]
    )
    return f"{shown}\nThe rest: {read_call(trace.session, trace.id, offset=end)}" if whole[end:] else shown


def turns(smith: Client, at: Trace, is_named: bool, earlier: int, later: int, tools: bool) -> str:
    """The turn that holds a trace, and its neighbours. One that `is_named` is shown whatever it is."""
    earlier = min(earlier, _MAX_TURNS - 1 - min(later, _MAX_TURNS // 2))
    stretches, total = _stretches(smith, at, earlier, min(later, _MAX_TURNS - 1 - earlier))
    traces = [trace for stretch in stretches for trace in stretch.traces]
    blocks = {
        block.trace.id: block
        for stretch in stretches
        for block in _essentials(smith, stretch, at if is_named else None, total)
    }
    room = MAX_RECORD - 100 - sum(block.size for block in blocks.values())
    room = room if tools else min(room, _REMARKS)
    steps = [each for each in traces if each.id == at.id or _is_a_step(each, tools)]
    left_out = None
    for step in _outwards(steps, at):
        if step.id not in blocks:
            block = _block(smith, step, _EDIT if step.action == "edit" else _STEP)
            if (room := room - block.size) < 0:
                left_out = step
                break
            blocks[step.id] = block
    text, cut = _record([blocks[each.id] for each in traces if each.id in blocks])
    hints = [*([cut] if cut else []), *_hints(smith, stretches, total, at, left_out, tools)]
    return "\n".join([text, *hints])


def _stretches(smith: Client, at: Trace, earlier: int, later: int) -> tuple[list[Stretch], int]:
    """Some logs give many turns one time, so times only narrow down what the requests then divide."""
    total = smith.turns.list(at.session, 1).total
    begun = smith.turns.list(at.session, 1, until=at.created_at).total
    ended = total - smith.turns.list(at.session, 1, since=at.created_at).total
    first = max(min(ended, begun - 1) - earlier, 0)
    near = [
        turn
        for offset in range(first, begun + later + 1, _PAGE)
        for turn in smith.turns.list(at.session, min(begun + later + 1 - offset, _PAGE), offset=offset)
    ]
    tick = timedelta(microseconds=1)
    after = near[0].started_at - tick if first else None
    # The last of them only marks the end.
    before = near[-1].started_at + tick if near and near[-1].number > begun + later else None
    traces, cursor = list[Trace](), None
    while True:
        page = smith.traces.list(
            at.session, _PAGE, after=after, before=before, cursor=cursor, max_chars=MAX_RECORD
        )
        traces += page.traces
        if not (cursor := page.cursor):
            break
    marks.mark(traces, near)
    by_request = {turn.request_trace: turn for turn in near}
    found = [Stretch(by_request.get(None), [])]
    for trace in traces:
        if trace.id in by_request:
            found.append(Stretch(by_request[trace.id], []))
        found[-1].traces.append(trace)
    place = next((n for n, each in enumerate(found) if any(x.id == at.id for x in each.traces)), 0)
    wanted = found[max(place - earlier, 0) : place + later + 1]
    return [each for each in wanted if each.traces], total


def _essentials(smith: Client, stretch: Stretch, named: Trace | None, total: int) -> Iterator[Block]:
    """The request, the named trace with its call or result, and the answer or else the last words."""
    turn, traces = stretch
    said = [each for each in traces if each.kind == "message"]
    answer = turn and turn.answer_trace
    last = answer or (said or traces)[-1].id
    pairs = ([call.trace, *call.results[-1:]] for call in (turn.calls if turn else ()))
    pair = next((ids for ids in pairs if named and named.id in ids), [])
    for trace in traces:
        is_named = named is not None and trace.id == named.id
        if turn and trace.id == turn.request_trace:
            block = _block(smith, trace, MAX_RECORD if is_named else _REQUEST)
            when = f"{turn.started_at.astimezone():%Y-%m-%d %H:%M}"
            yield block._replace(head=f"turn {turn.number} of {total}, {when} {block.head}{_work(turn)}")
        elif is_named or trace.id == last:
            yield _block(smith, trace, _NAMED_WORK if trace.kind.startswith("tool_") else MAX_RECORD)
        elif trace.id in pair:
            yield _block(smith, trace, _NAMED_WORK if trace.kind == "tool_result" else _STEP)


def _work(turn: Turn) -> str:
    files = list(dict.fromkeys(last_name(edit.path) for edit in turn.edits if edit.done))
    facts = [
        turn.calls and counted(len(turn.calls), "call"),
        files and f"edited {one_line(' '.join(files), 100)}",
        turn.commits and counted(len(turn.commits), "commit"),
        {"failing": "left failing", "answered": "", "asked": ""}.get(
            turn.outcome, f"no answer ({turn.outcome})"
        ),
    ]
    told = ", ".join(fact for fact in facts if isinstance(fact, str) and fact)
    return f"; {told}" if told else ""


def _is_a_step(trace: Trace, tools: bool) -> bool:
    if trace.kind == "tool_result":  # The file is there to be read, and an edit's diff says it all.
        return tools and (trace.success is False or trace.action not in ("read", "edit", "plan"))
    return (trace.kind == "message" and trace.role != "system") or (tools and trace.kind == "tool_call")


def _outwards(steps: list[Trace], at: Trace) -> list[Trace]:
    """Onwards from the trace first, so that the next call can go on where this one stops."""
    place = next((n for n, each in enumerate(steps) if each.id == at.id), len(steps))
    return steps[place:] + steps[:place][::-1]


def _block(smith: Client, trace: Trace, width: int) -> Block:
    if trace.omitted or (trace.kind == "tool_call" and trace.action == "edit" and trace.parts is None):
        whole = text_of(smith.traces.get(trace.session, trace.id))
    else:
        whole = text_of(trace)
    return Block(trace, f"{speaker(trace)}, trace {short_trace_id(trace.id)}", whole, width)


def _record(blocks: list[Block]) -> tuple[str, str | None]:
    """With it comes the call for the rest of the most important text that was cut."""
    heads = [one_line(block.head, 300) for block in blocks]
    starts = [quoting.start_of(block.text, block.width) for block in blocks]
    texts = quoting.fitted([head + " " * _CUT_NOTE for head in heads], starts, MAX_RECORD)
    cut = []
    for n, (block, text) in enumerate(zip(blocks, texts, strict=False)):
        if text != block.text:
            heads[n] += f", cut at {len(text) - 1} of {len(block.text)}"
            cut.append((block.width, len(text) - 1, n))
    shown = quoting.record([f"[{head}]" for head in heads], texts)
    if not cut:
        return shown, None
    _, offset, n = max(cut)
    return (
        shown,
        f"The rest of a cut text: {read_call(blocks[n].trace.session, blocks[n].trace.id, offset=offset)}",
    )


def _hints(
    smith: Client, stretches: list[Stretch], total: int, at: Trace, left_out: Trace | None, tools: bool
) -> Iterator[str]:
    shown = [each.turn for each in stretches if each.turn]
    if tools and left_out:
        yield f"More steps: {read_call(at.session, left_out.id, tools=True)}"
    elif not tools and any(turn.calls for turn in shown):
        yield "tools=true adds the commands, diffs and all remarks."
    if shown[1:] and shown[-1].number < total:
        yield f"The next turns: {read_call(at.session, stretches[-1].traces[0].id, later=3)}"
    elif len(shown) < total:
        yield "earlier=N and later=N add turns."
    if not shown or shown[0].number == 1:
        start = stretches[0].traces[0]
        before = smith.traces.around(at.session, start.id, 1, 0, 0, inherited=True)[0]
        if before.session != at.session:
            yield f"It was forked from: {read_call(before.session, before.id)}"
