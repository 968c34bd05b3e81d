"""Traces as blocks to read: Markdown, commands with their output, and edits as diffs."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from rich.console import RenderableType
from rich.text import Text

from smithd.model import Session, Trace
from smithd.text import printable
from smithd.turns.diffs import diff_of
from smithd.turns.pairing import results_beside_calls

from .listing import speaker
from .look import best_match
from .markdown import Markdown, highlighted
from .reader import Block, text_block
from .spans import FAINT, SPEAKERS, flat

# The most characters to lay out at once. A longer message shows as plain text.
PIECE = 12_000
# When folded, a line counts once for every so many characters.
_LINE = 160

Painter = Callable[[str], RenderableType]


class Blocks:
    """Turns a session's traces into blocks. Each is folded to a number of lines; None folds nothing."""

    def __init__(
        self, session: Session, pattern: re.Pattern[str] | None, tool_lines: int | None, lines: int | None
    ) -> None:
        self._folder = (session.cwd or "").rstrip("/") + "/" if session.cwd else ""
        self._pattern = pattern
        self._tool_lines = tool_lines
        self._lines = lines

    def blocks(self, traces: list[Trace], marked: str | None = None) -> list[Block]:
        ordered = results_beside_calls(traces)
        return [block for trace in ordered for block in self._blocks(trace, trace.id == marked)]

    def _blocks(self, trace: Trace, marked: bool) -> Iterator[Block]:
        heading, body, paint = self._parts(trace, marked)
        if trace.kind != "tool_result":
            yield text_block(Text())
        if heading:
            yield Block(lambda: heading, trace.id, self._pattern, 2 if trace.kind == "tool_result" else 0)
        lines = self._lines if trace.kind in ("message", "summary") else self._tool_lines
        if lines is not None and (marked or trace.action == "edit"):
            lines = max(lines, 60 if marked else 3 * (self._tool_lines or 0))
        body = body.strip("\n").rstrip()
        indent = 2 if trace.kind == "tool_result" or (trace.kind == "tool_call" and heading) else 0
        pieces = _pieces(body) if lines is None else self._folded(body, lines, trace)
        best = best_match(self._pattern, body) if marked else None
        # Pieces end at the ends of lines, so this stretch of the match's line tells its piece.
        sought = best and body[best.start() : best.end() + 40].partition("\n")[0]
        for piece in pieces:
            if isinstance(piece, Text):
                yield Block(piece.copy, trace.id, indent=indent)
                continue
            # Markdown that lacks its start may be inside a fence, and would read inside out.
            painter = Text if paint is Markdown and not body.startswith(piece) else paint
            has_match = bool(sought and sought in piece)
            yield Block(partial(_painted, painter, piece), trace.id, self._pattern, indent, has_match)

    def _parts(self, trace: Trace, marked: bool) -> tuple[Text | None, str, Painter]:
        """A trace's heading, its body, and what paints the body."""
        if trace.kind == "tool_call":
            return self._call(trace)
        if trace.kind == "tool_result":
            if trace.success is False:
                code = trace.metadata.get("exit_code")
                return (
                    Text(flat(f"✗ failed, exit {code}" if code else "✗ failed"), "bold red"),
                    trace.content,
                    Text,
                )
            heading = Text(f"■ {trace.stopped}", "yellow") if trace.stopped else None
            return heading, trace.content, Text if marked else partial(Text, style=FAINT)
        who = flat(speaker(trace.role, trace.kind, trace.name))
        heading = Text.assemble(
            ("parent agent" if who == "parent" else who, f"bold {SPEAKERS.get(who, '')}"),
            (f"  {trace.created_at.astimezone():%d %b %Y, %H:%M}", FAINT),
            ("  ✗ failed" if trace.success is False else "", "bold red"),
        )
        if trace.kind == "thinking":
            return heading, trace.content, partial(Text, style="dim italic")
        # People paste logs and code without fences, which Markdown would mangle.
        return heading, trace.content, Text if who == "you" else Markdown

    def _call(self, call: Trace) -> tuple[Text | None, str, Painter]:
        diff = diff_of(call.content, call.parts, len(call.paths)) if call.action == "edit" else None
        if call.command and diff is None:
            # The content goes on to what the agent said the command is for, where a match may be.
            rest = call.content.removeprefix(call.command).strip()
            says_more = rest and rest != call.content and self._pattern and self._pattern.search(rest)
            return None, f"{call.command}\n# {flat(rest)}" if says_more else call.command, _command
        body = call.content.removeprefix("\n".join(call.paths))
        subject = ", ".join(path.removeprefix(self._folder) for path in call.paths[:20])
        if not subject and "\n" not in body and len(body) < _LINE:
            subject, body = body, ""
        heading = Text.assemble((flat(call.name or "tool")[:_LINE], "bold cyan"), " ", flat(subject[:PIECE]))
        if diff is None:
            return heading, body, Text
        return heading, diff.replace(f" File: {self._folder}", " File: "), _coloured

    def _folded(self, body: str, lines: int, trace: Trace) -> Iterator[str | Text]:
        """The lines around the first match, or else the first lines, and the last of a command's output."""
        start, end = 0, _after(body, 0, lines)
        if end >= len(body) and not trace.omitted:
            yield from _pieces(body)
            return
        match = best_match(self._pattern, body)
        tail = len(body)
        if match and match.end() > end:
            start = _before(body, match.start(), lines // 3 + 1)
            end = max(_after(body, start, lines), match.end())
            yield _gap(body[:start])
        elif not match and trace.kind == "tool_result" and trace.action == "run" and not trace.omitted:
            end = _after(body, 0, lines // 2)
            tail = max(end, _before(body, len(body), lines // 2))
        yield body[start:end].rstrip("\n")
        if trace.omitted:
            yield Text(f"… {len(body) - end + trace.omitted:,} more characters", "dim italic")
        elif end < tail:
            yield _gap(body[end:tail])
        if tail < len(body):
            yield body[tail:]


def _after(body: str, at: int, lines: int) -> int:
    """Where the text is, so many lines further on."""
    limit = min(at + min(lines * _LINE, PIECE), len(body))
    for _ in range(lines):
        if not (at := body.find("\n", at, limit) + 1):
            return limit
    return at


def _before(body: str, at: int, lines: int) -> int:
    limit = max(at - min(lines * _LINE, PIECE // 2), 0)
    for _ in range(lines):
        if (at := body.rfind("\n", limit, at)) < 0:
            return limit
    return at + 1


def _gap(left_out: str) -> Text:
    lines = left_out.count("\n", 0, -1) + 1
    amount = f"{lines:,} more lines" if lines > 1 else f"{len(left_out):,} more characters"
    return Text(f"… {amount}", "dim italic")


def _pieces(body: str) -> Iterator[str]:
    start = 0
    while start < len(body):
        end = _after(body, start, 400)
        if end < len(body):
            end = body.rfind("\n", start, end) + 1 or end
        yield body[start:end].removesuffix("\n")
        start = end


def _painted(paint: Painter, piece: str) -> RenderableType:
    return paint(printable(piece).expandtabs(4))


def _command(command: str) -> Text:
    return Text.assemble(("$ ", "bold cyan"), highlighted(command, "bash"))


def _coloured(diff: str) -> Text:
    styles = {"+": "green", "-": "red", "@": "dim", "*": "bold"}
    return Text("\n").join(Text(line, styles.get(line[:1], "")) for line in diff.split("\n"))
