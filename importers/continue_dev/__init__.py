"""Continue: a JSON file for each session, which is written again each time, and an index with their dates."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from smithd.formats import Format, Inherits, NewSession, NewTrace, Record, Source, State, Update
from smithd.model import JsonObject

from ..common.deletions import dropped
from ..common.fields import as_object, as_text, required_text
from ..common.logs import UUID, convert_each, object_beside, resume_command
from ..common.places import folder_of, moved
from ..common.times import parse_time
from .history import turns_of
from .tokens import spend

_UNTITLED = ("New Session", "Untitled Session")


def detect(source: Source) -> bool:
    return any(
        {"sessionId", "workspaceDirectory"} <= record.keys()
        and ("history" in record or "dateCreated" in record)
        for record in source.head[:1]
    )


def read(source: Source, state: State) -> Iterator[Record]:
    return convert_each(source, lambda record: _convert(source, state, record))


def _convert(source: Source, state: State, record: JsonObject) -> list[Record]:
    id = required_text(record, "sessionId")
    if "history" not in record:
        return [Update(id=id, created_at=parse_time(record.get("dateCreated")))]
    index = source.beside(source.path.with_name("sessions.json"))
    listed = list(index.records()) if index else []
    place = next((number for number, each in enumerate(listed) if each.get("sessionId") == id), len(listed))

    turns = turns_of(source, record)
    totals = as_object(record.get("usage"))
    copied = [trace for turn, _ in turns[: spend(turns, totals)] for trace in turn.traces]
    if copied and "holders" not in state:
        state["holders"] = _holders(source, record, copied, listed[:place])
    holders: dict[str, list[str]] = state.get("holders", {})
    inherited = {trace for held in holders.values() for trace in held}
    own = [trace for turn, _ in turns for trace in turn.traces if trace.id not in inherited]
    if not own:
        return []
    title = as_text(record.get("title"))
    session = NewSession(
        id=id,
        title=None if title in _UNTITLED else title,
        cwd=folder_of(record.get("workspaceDirectory")),
        created_at=parse_time(listed[place].get("dateCreated")) if place < len(listed) else None,
        metadata={"forked_from": [*holders][-1]} if holders else None,
    )
    return [
        session,
        *(Inherits(session=id, holder=x, traces={each: each for each in holders[x]}) for x in holders),
        *own,
        *dropped(state, id, own, recounted=bool(totals)),
    ]


def _holders(
    source: Source, fork: JsonObject, copied: list[NewTrace], earlier: list[JsonObject]
) -> dict[str, list[str]]:
    """The earlier sessions that a fork begins with, and the traces of each. It does not name them."""
    folder = folder_of(fork.get("workspaceDirectory"))
    wanted, holders = {trace.id for trace in copied}, {}
    for entry in earlier:
        id = as_text(entry.get("sessionId")) or ""
        if wanted and UUID.fullmatch(id) and folder_of(entry.get("workspaceDirectory")) == folder:
            path = source.path.with_name(f"{id}.json")
            turns = turns_of(Source(path), {**object_beside(source, path, "origin"), "sessionId": id})
            if held := [x.id for turn, _ in turns for x in turn.traces if x.id and x.id in wanted]:
                holders[id] = held
                wanted.difference_update(held)
    # Sessions may well open with the same prompt.
    return {} if wanted else holders


def locations(environment: Mapping[str, str]) -> list[Path]:
    return [moved(environment, "CONTINUE_GLOBAL_DIR", ".continue") / "sessions"]


FORMAT = Format(
    name="continue",
    title="Continue",
    detect=detect,
    read=read,
    locations=locations,
    variables=("CONTINUE_GLOBAL_DIR",),
    # Its `--resume` takes no id.
    resume=lambda session: resume_command(session, "cn", "--fork"),
    remembers=True,
    passed_for=("jsonl",),
)
