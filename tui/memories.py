"""The preview of a memory."""

from rich.text import Text

from smithd.client.asynchronous import AsyncClient
from smithd.errors import SmithError
from smithd.protocol.memory import Fact, Memory
from smithd.text import one_line, printable

from .spans import FAINT, flat

_TITLES = {"working": "Working memory", "episodic": "Episode", "semantic": "Fact"}
_MAX_CHARS, _MAX_LINES = 20_000, 100


async def memory_page(client: AsyncClient, id: str) -> tuple[Text, Text]:
    """Its heading and its text."""
    try:
        # `memory.get` would count a glance as a use, and so raise its rank.
        memory = next((one for one in await client.memory.list(id_prefix=id) if one.id == id), None)
    except SmithError as error:
        return Text(), Text(flat(str(error)), "red")
    if memory is None:
        return Text(), Text("This memory has gone.", FAINT)
    text = Text(f"\n{printable(memory.text[:_MAX_CHARS])}\n\n")
    if isinstance(memory, Fact) and memory.superseded_by:
        text.append(f"Superseded by {flat(memory.superseded_by)}\n", "red")
    text.append("\n".join(one_line(line, 300) for line in _about(memory)), FAINT)
    return Text(f" {_TITLES[memory.type]}", "bold"), text


def _latest(lines: list[str]) -> list[str]:
    earlier = len(lines) - _MAX_LINES
    return [f"({earlier:,} earlier ones: `smith memory show`)", *lines[earlier:]] if earlier > 0 else lines


def _about(memory: Memory) -> list[str]:
    known = {"project": memory.project, "agent": memory.agent, "user": memory.user}
    known["tags"] = ", ".join(memory.tags)
    if isinstance(memory, Fact):
        known |= {"confidence": f"{memory.confidence:.2f}", "source": memory.source}
        shown = (one if isinstance(one, str) else f"trace {one.id}" for one in memory.evidence)
        more = _latest([f"Evidence: {one}" for one in shown])
    else:
        more = _latest([f"Saw: {one.data}" for one in memory.observations])
        more += _latest(
            [
                f"{'Did' if one.success else 'Failed'}: {one.type} {one.parameters or ''}"
                for one in memory.actions
            ]
        )
    return [" · ".join(f"{name} {value}" for name, value in known.items() if value), *more]
