"""What a chosen row gives: a line for the shell, or a way back into its session."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from smithd.client.asynchronous import AsyncClient
from smithd.client.blocking import Client
from smithd.paths import Places
from smithd.text import printable


@dataclass(frozen=True)
class Choice:
    """What the screen ends with: a text, or a command of smith's and its session."""

    action: Literal["text", "resume", "handoff"]
    value: str
    # For `resume`: another agent, and a trace to fork at.
    agent: str | None = None
    at: str | None = None


@dataclass(frozen=True)
class HandOver:
    reason: str
    note: str


class Target(NamedTuple):
    """What to forget: a session, one of its traces, or a memory."""

    session: str | None = None
    trace: str | None = None
    memory: str | None = None


async def text_of(client: AsyncClient, session: str, trace: str | None) -> str:
    """A trace's command or text. For a command's output that is the command; for a session, how to resume."""
    if trace is None:
        from smithd.resuming.ways import smith_command

        return printable(smith_command("resume", session))
    found = await client.traces.get(session, trace)
    if found.kind == "tool_result":
        for turn in await client.turns.list(found.session, since=found.created_at, until=found.created_at):
            for call in turn.calls:
                if call.command and trace in call.results:
                    found = await client.traces.get(found.session, call.trace)
    return printable(found.command or found.content).strip()


async def insertions(client: AsyncClient, session: str, trace: str | None) -> list[str]:
    """What Tab may put on the shell's line. Of an answer that is its code, if it has any."""
    found = await client.traces.get(session, trace) if trace else None
    if found and (found.role, found.kind) == ("assistant", "message"):
        from .code import code_in

        if code := code_in(printable(found.content[:200_000])):
            return code
    return [await text_of(client, session, trace)]


def resumption(places: Places, id: str) -> Choice | HandOver:
    """It blocks, and loads the importers, so it belongs in a thread."""
    from smithd.resuming.ways import Impossible, hand_over_note, way_back

    with Client(places.home, socket=places.socket if places.external else None) as client:
        session = client.sessions.find(id, latest=True)
        way = way_back(client, session)
        # `smith resume` asks for a folder, or prints the way to the other machine.
        if isinstance(way, Impossible) and not (way.needs_folder or way.elsewhere):
            return HandOver(way.reason, hand_over_note(client, session))
    return Choice("resume", id)


def installed_agents() -> dict[str, str]:
    """It loads the importers too."""
    from smithd.resuming.ways import writers

    return {format.name: format.title for format in writers()}
