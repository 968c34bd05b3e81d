"""Screens that are one text to read: the help, a summary, a hand-over note."""

import re
from functools import partial
from typing import ClassVar

from rich.table import Column, Table
from rich.text import Text
from textual.app import ComposeResult

from smithd.model import Session
from smithd.protocol.sessions import Summary
from smithd.text import list_price, printable

from .bar import Bar
from .base import BaseScreen
from .choosing import Choice, HandOver
from .keys import GROUPS, written
from .reader import Block, Reader, text_block
from .spans import FAINT, flat

_QUERIES = {
    '"a phrase"': "these words together",
    "this | that": "either word",
    "!word": "without this word",
    "is:failed": "only what failed",
    "is:waiting": "sessions that wait for you; likewise is:starred",
    "branch:NAME": "sessions on that branch; likewise pr: file: model:",
    "project:NAME": "likewise source: role: tool: kind: host: session:",
    "since:3d": "likewise until:, with yesterday, monday or 2026-03-31",
}


class Page(BaseScreen):
    def __init__(self) -> None:
        super().__init__()
        self.heading, self.reader = Bar("heading"), Reader()

    def compose(self) -> ComposeResult:
        yield self.heading
        yield self.reader
        yield self.footer

    def take_key(self, key: str) -> bool:
        if super().take_key(key):
            return True
        # With no box here, a pager's keys are free.
        pager = {"q": self.action_back, "j": self.action_down, "k": self.action_up}
        pager |= {"space": self.action_page_down, "b": self.action_page_up, "question_mark": self.action_help}
        if key in pager:
            pager[key]()
        return key in pager

    def action_up(self) -> None:
        self.reader.scroll_lines(-1)

    def action_down(self) -> None:
        self.reader.scroll_lines(1)

    def action_page_up(self) -> None:
        self.reader.scroll_lines(2 - self.reader.size.height)

    def action_page_down(self) -> None:
        self.reader.scroll_lines(self.reader.size.height - 2)


class HelpPage(Page):
    HINTS: ClassVar = {"down": "more", "back": "back"}

    def on_mount(self) -> None:
        keymap = self.smith.keymap
        sections = {
            title: [(_listed(keymap.keys[action.name]), action.help) for action in actions]
            for title, actions in GROUPS.items()
        }
        table = Table.grid(padding=(0, 2))
        for title, lines in (sections | {"In a fuzzy query": list(_QUERIES.items())}).items():
            table.add_row()
            table.add_row(Text(title, "bold"))
            for keys, help in lines:
                table.add_row(Text(keys, "cyan"), Text(help))
        self.heading.show(Text(" Keys", "bold"), Text("[screen.keys] in config.toml changes them ", FAINT))
        self.reader.show([Block(lambda: table)])

    def action_help(self) -> None:
        self.action_back()


class SummaryPage(Page):
    HINTS: ClassVar = {"resume": "resume", "copy": "copy", "back": "back"}

    def __init__(self, session: Session, summary: Summary) -> None:
        super().__init__()
        self._session, self._summary = session, summary

    def on_mount(self) -> None:
        session, usage = self._session, self._summary.usage
        figures = {
            "Session": session.id,
            "Folder": session.cwd,
            "Host": session.host,
            "Models": ", ".join(self._summary.models),
            "Traces": f"{session.trace_count:,}",
            "Subagents": session.subagent_count,
            "Tokens": usage
            and f"{usage.input:,} in, {usage.output:,} out; "
            f"cache: {usage.cache_read:,} read, {usage.cache_write:,} written",
            "List price": list_price(self._summary.cost_usd, self._summary.unpriced),
        }
        table = Table.grid(padding=(0, 2))
        for name, value in figures.items():
            if value:
                table.add_row(Text(name, "cyan"), Text(flat(str(value)), overflow="fold"))
        price = Text(flat(f"List price: {figures['List price']} ") if figures["List price"] else "", FAINT)
        self.heading.show(Text(" Summary", "bold"), price)
        self.reader.show([*_paragraphs(f"\n{self._summary.summary.strip()}\n"), Block(lambda: table)])

    async def selection(self) -> tuple[str, None]:
        return self._session.id, None

    def action_copy(self) -> None:
        self.copy(printable(self._summary.summary))


class HandOverPage(Page):
    HINTS: ClassVar = {
        "continue_in": "other agent",
        "copy": "copy the note",
        "resume": "print it and leave",
        "back": "back",
    }

    def __init__(self, session: str, hand_over: HandOver) -> None:
        super().__init__()
        self._session, self._hand_over = session, hand_over

    def on_mount(self) -> None:
        why = Text(f"\nThis session cannot be resumed: {flat(self._hand_over.reason)}.", "yellow")
        offer = Text("To carry on, paste this note into any agent.\n", "bold")
        self.heading.show(Text(" Hand-over note", "bold"))
        self.reader.show([text_block(why), text_block(offer), *_paragraphs(self._hand_over.note)])

    async def selection(self) -> tuple[str, None]:
        return self._session, None

    def action_resume(self) -> None:
        self.app.exit(Choice("handoff", self._session))

    def action_copy(self) -> None:
        self.copy(self._hand_over.note)


def _paragraphs(text: str) -> list[Block]:
    return [Block(partial(_paragraph, line)) for line in printable(text).split("\n")]


def _paragraph(line: str) -> Text | Table:
    """A line of a note. An item of a list wraps under its own start."""
    if not (bullet := re.match(r" *(?:\d+\.|-|→) ", line)):
        return Text(line, "bold" if line.endswith(":") else "")
    item = Table.grid(Column(no_wrap=True), Column(overflow="fold"))
    item.add_row(Text(bullet[0], "cyan"), Text(line[bullet.end() :]))
    return item


def _listed(keys: list[str]) -> str:
    return f"{written(keys[0])} … {written(keys[-1])}" if len(keys) > 3 else ", ".join(map(written, keys[:2]))
