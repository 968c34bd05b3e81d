"""A log as a whole: going through its records, the files beside it, and reopening its session."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec.structs import asdict

from smithd.formats import Copy, NewTrace, Record, Source, State
from smithd.formats.lines import parse_json
from smithd.model import JsonObject, Session

from .fields import BadRecord, as_object

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Of a file beside a log in a zip, whose size on disk tells little.
_MAX_LINES = 100_000


def convert_each(source: Source, convert: Callable[[JsonObject], Sequence[Record]]) -> Iterator[Record]:
    """What `convert` makes of each new record. One that it cannot handle is reported, and costs no other."""
    for record in source.records():
        try:
            converted = convert(record)
        except BadRecord as error:
            source.skip(str(error))
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            source.skip(f"a record of an unexpected shape ({type(error).__name__}: {error})")
        else:
            yield from converted


def from_first_message(
    source: Source, state: State, convert: Callable[[JsonObject], Sequence[Record]]
) -> Iterator[Record]:
    """Like `convert_each`, but a log gives no session until it has a trace.

    The state may not hold the header's text, so until then each reading starts from the top.
    """
    if "spoken" not in state:
        state.clear()
        source.offset = source.line = 0
    held: list[Record] = []
    for record in convert_each(source, convert):
        held.append(record)
        if isinstance(record, NewTrace):
            state["spoken"] = True
        if "spoken" in state:
            yield from held
            held.clear()


def second_hand(record: Record) -> Record:
    """The record with a trace as a copy, which yields to the original: a parent's, or a newer file's."""
    return Copy(**asdict(record)) if isinstance(record, NewTrace) else record


def text_beside(source: Source, path: Path, tells: str) -> str:
    """The text of a file that goes with a log, or nothing. If it cannot be read, a warning says so."""
    if source.is_member:
        member = source.beside(path)
        return "\n".join(islice(member.text_lines(), _MAX_LINES)) if member else ""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except FileNotFoundError:
        return ""
    except OSError as error:
        source.warn(f"its {tells} is unknown, as {path.name} cannot be read: {error.strerror}")
        return ""


def object_beside(source: Source, path: Path, tells: str) -> JsonObject:
    """As `text_beside`, for a file of JSON."""
    try:
        return as_object(parse_json(text_beside(source, path, tells) or "{}"))
    except ValueError as error:
        source.warn(f"its {tells} is unknown, as {path.name} is not JSON: {error}")
        return {}


def resume_command(session: Session, *program: str) -> list[str] | None:
    """The program with the id to reopen: for a subagent, its parent's."""
    target = (session.parent or session.id).partition("/")[0]
    # An id comes from a log, and must not pass for an option.
    return [*program, target] if target and not target.startswith("-") else None
