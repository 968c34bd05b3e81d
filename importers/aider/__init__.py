"""aider: one Markdown file in each repository, to which every run is appended."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

from smithd.formats import Format, Guess, Record, Source, State

from ..common.fields import digest
from .markdown import RUN_START, passages, runs
from .run import Run

_FILE_NAME = ".aider.chat.history.md"
_OWN_LINE = re.compile("^(?:#### |> |# aider chat started at )", re.MULTILINE)


def detect(source: Source) -> bool:
    # Under another name only at the start: further down, it is a document that quotes such a log.
    if source.filename == _FILE_NAME and _OWN_LINE.search(source.text_head):
        return True
    return bool(RUN_START.match(source.text_head.lstrip()))


def read(source: Source, state: State) -> Iterator[Record]:
    is_in_place = source.path.name.startswith(_FILE_NAME) and not source.is_member
    cwd = str(source.path.parent) if is_in_place else None
    same_second: Counter[str] = Counter()
    for started, lines in runs(source.text_lines()):
        same_second[started] += 1
        run = Run()
        for passage in passages(lines):
            run.add(passage)
        if run.opening is None:
            continue
        try:
            time = datetime.fromisoformat(started).astimezone(UTC)  # It is written in local time.
        except (ValueError, OverflowError):
            source.warn(f"a run has the impossible start time {started}, and gets the file's")
            time = None
        # What precedes the first message never changes, and tells apart runs in different repositories.
        start = "\n".join(line.rstrip() for line in lines[: run.opening + 1])
        session = "aider-" + digest(f"{started} {same_second[started]} {start}")
        yield Guess(id=session, name="aider", cwd=cwd, created_at=time)
        for trace in run.traces:
            trace.session = session
            yield trace


def locations(environment: Mapping[str, str]) -> list[Path]:
    """The logs that belong to no project. A relative name in the variable says nothing of where it is."""
    named = Path(environment.get("AIDER_CHAT_HISTORY_FILE", ""))
    return [Path(environment["HOME"], _FILE_NAME), *([named] if named.is_absolute() else [])]


# There is no `resume`: aider can reload the whole file, but not one run of it.
FORMAT = Format(
    name="aider",
    title="aider",
    detect=detect,
    read=read,
    version=2,
    locations=locations,
    variables=("AIDER_CHAT_HISTORY_FILE",),
    project_files=(_FILE_NAME,),
)
