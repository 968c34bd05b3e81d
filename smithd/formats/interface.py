"""What a format provides, and the records that it yields."""

import functools
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from smithd.formats.source import Source
from smithd.formats.writing import Writer
from smithd.model import JsonObject, NewSession, NewTrace, Session, Stopped, Usage
from smithd.protocol.imports import Buried, Namespace
from smithd.protocol.memory import Memory
from smithd.protocol.runs import Run
from smithd.protocol.tasks import Task

log = logging.getLogger(__name__)


class Copy(NewTrace, kw_only=True):
    """A second-hand trace, such as a fork's copy of its parent's. It stands in until the original comes."""


class Guess(NewSession, kw_only=True):
    """A session whose id another conversation may have too, or whose traces' ids shift when a log is edited.

    smith then goes by what is said. It joins the stored conversation that this is, if there is one, and
    else takes the id, or `name` and a digest if that is taken. `name` is what the log calls it, if anything.
    """

    name: str


class Update(NewSession, kw_only=True):
    """What a file beside a log says of a session, such as its new name. It makes no session.

    So the log's own reading must look at that file too. No copy is kept of a file that gives these.
    """


class Inherits(Struct, kw_only=True):
    """A fork begins with `traces` of the session `holder`: its own id for each, and the holder's."""

    session: str
    holder: str
    traces: dict[str, str]


class Amendment(Struct, kw_only=True):
    """Facts that a log gives after the trace which they belong to. Each one that is set replaces the old."""

    session: str
    id: str
    success: bool | None = None
    stopped: Stopped | None = None
    usage: Usage | None = None
    # Whether the person has taken its turn back, by a rewind or an edit.
    other_branch: bool | None = None
    # Keys to set.
    metadata: JsonObject | None = None


class TitleHint(Struct, kw_only=True):
    """A title for whichever session in the same folder holds the trace `trace`, unless it has its own."""

    trace: str
    title: str


# What is stored whole. Of two with one id, the later `updated_at` wins. A run comes after its session.
Item = Run | Memory | Namespace | Task | Buried

# A session comes before its traces, and may come again: the fields that are set replace the old ones.
# Sessions and traces need ids that are the same at every reading, on every machine. A trace whose id is
# stored already revises it; one with no time follows the trace before it. They come in the log's order,
# which outranks their times.
Record = NewSession | NewTrace | Inherits | Amendment | TitleHint | Item

# JSON that a format keeps from one reading of a growing file to the next. It changes it in place, and
# finds it empty when the file is read from its start, unless it `remembers`. It is not masked, so it
# must hold no log text.
State = dict[str, Any]


class Format(Struct, kw_only=True, frozen=True):
    """One log format."""

    # The name for `--format`, and the `source` of sessions that set none.
    name: str
    # The program that writes it, as people call it.
    title: str
    # Judges by content, from `source.head`.
    detect: Callable[[Source], bool]
    read: Callable[[Source, State], Iterator[Record]]
    # Raise it when `read` gives other records for the same log. smith then reads its logs again.
    version: int = 1
    # The files and folders in which the program keeps its logs, whether they exist or not, given the
    # environment. That holds `HOME`, and whichever of `variables` are set.
    locations: Callable[[Mapping[str, str]], Iterable[Path]] | None = None
    variables: tuple[str, ...] = ()
    # What the program keeps among its logs and is none, as the ends of paths with `*`. Such a file is not
    # read, and such a folder not entered, unless the user names it.
    scratch: tuple[str, ...] = ()
    # The names of logs that the program keeps in each project's folder.
    project_files: tuple[str, ...] = ()
    # The program and arguments that reopen a session in its folder.
    resume: Callable[[Session], list[str] | None] | None = None
    # Whether that works in any folder.
    resumes_anywhere: bool = False
    # With it, the program can go on from any stored session.
    writer: Writer | None = None
    # Whether the program only appends. Then a later reading gets just the new records, and the state.
    appends: bool = False
    # Whether it gets its state back although the file was changed in place, as a database is.
    remembers: bool = False
    # Whether a fork repeats its parent's traces with their times. smith then stores them with the
    # earliest session only. A session's `metadata["forked_from"]` settles which one that is.
    forks_repeat: bool = False
    # Whether its sessions are whole as they are. Otherwise smith adds their source, host, log and project.
    complete: bool = False
    # The formats that take its logs for theirs. It is tried before them, and takes over what they have read
    # once their `version` has risen.
    passed_for: tuple[str, ...] = ()
    # A loose format is tried after all the others, higher numbers later.
    looseness: int = 0


@functools.cache
def installed_formats() -> dict[str, Format]:
    """Every format by name, in the order in which to try them."""
    from importlib.metadata import entry_points

    formats: list[Format] = []
    for entry in entry_points(group="smith.importers"):
        try:
            found = entry.load()
            if not isinstance(found, Format):
                raise TypeError("it is not a smithd.formats.Format")
        except Exception as error:  # One broken plug-in must not cost the other formats.
            log.warning("the importer %s (%s) cannot be loaded: %s", entry.name, entry.value, error)
        else:
            formats.append(found)
    return {
        found.name: found for found in sorted(formats, key=lambda f: (f.looseness, not f.passed_for, f.name))
    }
