"""The options that the commands on memories share, and how they print one."""

from collections.abc import Iterator

import click

from smithd.cli import output
from smithd.cli.filters import filter_options
from smithd.cli.options import options
from smithd.cli.output import paint
from smithd.cli.records import Record, field_lines, plain
from smithd.text import one_line

NAMES = {"working": "working", "episodic": "episode", "semantic": "fact"}
_COLOURS = {"working": "yellow", "episodic": "blue", "semantic": "green"}

SHARE = click.FloatRange(0, 1)
OUTCOME = click.Choice(["success", "failure", "partial"])

owner_options = options(
    filter_options("project"),
    click.option("--agent", metavar="NAME", help="Only for this agent."),
    click.option("--user", metavar="NAME", help="Only for this user."),
)
tag_option = click.option("--tag", "tags", multiple=True, metavar="TAG", help="A tag; repeat it for more.")
importance_option = click.option("--importance", type=SHARE, help="How much it matters.")
lesson_option = click.option(
    "--lesson", "lessons", multiple=True, help="What was learned; repeat it for more."
)


def short_id(id: str) -> str:
    """Half of one of smith's own ids. Imported ones begin alike, and stay whole."""
    return id[:8] if len(id) == 16 and id.isalnum() else one_line(id, 1024)


def line(memory: Record) -> str:
    outdated = memory.get("superseded_by")
    owners = [
        output.project_name(memory["project"]),
        *(one_line(memory[n] or "", 24) for n in ("agent", "user")),
    ]
    cells = [
        paint(short_id(memory["id"]), fg="yellow"),
        paint(output.local_time(memory["updated_at"]), dim=True),
        paint(f"{NAMES[memory['type']]:7}", fg=_COLOURS[memory["type"]]),
        *(paint(owner, fg="magenta") for owner in owners if owner),
        *([paint(f"{one_line(memory['key'], 40)}:", bold=True)] if memory.get("key") else []),
        paint(one_line(memory["text"], 160), dim=bool(outdated)),
        *(paint(f"({mark})", dim=True) for mark in ("pinned", "shared") if memory.get(mark)),
        *([paint(f"(superseded by {short_id(outdated)})", fg="red")] if outdated else []),
    ]
    return "  ".join(cells)


def details(memory: Record) -> Iterator[str]:
    fields = {"id": memory["id"]} | memory | {"type": NAMES[memory["type"]]}
    if memory["type"] == "semantic":
        fields["confidence"] = round(memory["confidence"], 2)
        fields["evidence"] = [
            one if isinstance(one, str) else f"trace {one['id']} of the session {one['session']}"
            for one in memory["evidence"]
        ]
    else:
        # Its text is made of the other fields.
        fields = {"id": memory["id"], "task": memory["task"]} | fields | {"text": None, "omitted": None}
        fields["observations"] = [f"{one['type']}: {plain(one['data'])}" for one in memory["observations"]]
        fields["actions"] = list(map(_action, memory["actions"]))
    return field_lines(fields | {"importance": round(memory["importance"], 2)})


def _action(action: Record) -> str:
    given = "" if action["parameters"] is None else f" {plain(action['parameters'])}"
    result = "" if action["result"] is None else f": {plain(action['result'])}"
    return f"{action['type']}{given}{'' if action['success'] else ' (failed)'}{result}"
