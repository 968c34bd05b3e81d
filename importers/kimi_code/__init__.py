"""Kimi Code: a folder for each session, with its `state.json` and a `wire.jsonl` for each of its agents."""

from collections.abc import Iterator

from smithd.formats import Format, Record, Source, State

from ..common.fields import as_text
from ..common.logs import convert_each, resume_command
from ..common.places import moved
from ..common.undo import UndoStack, read_undoing
from .reader import Reader
from .sessions import is_header, is_manifest, updates


def detect(source: Source) -> bool:
    return is_manifest(source) or any(
        is_header(line)
        or as_text(line.get("type")) in ("context.append_message", "context.append_loop_event")
        for line in source.head
    )


def read(source: Source, state: State) -> Iterator[Record]:
    return updates(source) if is_manifest(source) else read_undoing(source, state, _read_wire)


def _read_wire(source: Source, state: State, stack: UndoStack) -> Iterator[Record]:
    return convert_each(source, Reader(source, state, stack).convert)


FORMAT = Format(
    name="kimi-code",
    title="Kimi Code",
    detect=detect,
    read=read,
    locations=lambda environment: [moved(environment, "KIMI_CODE_HOME", ".kimi-code") / "sessions"],
    variables=("KIMI_CODE_HOME",),
    scratch=(
        "sessions/.index-*",
        "wd_*/*/state.json.tmp.*",
        *(f"wd_*/*/{name}" for name in ("attachments", "logs", "media", "media-originals", "notify")),
        *(
            f"wd_*/*/agents/*/{name}"
            for name in ("blobs", "cron", "file-history", "plans", "tasks", "tool-results")
        ),
    ),
    resume=lambda session: resume_command(session, "kimi", "--session"),
    appends=True,
    forks_repeat=True,
    passed_for=("jsonl",),
)
