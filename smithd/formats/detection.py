"""What a file holds: which sources, and in which format. Plug-ins have no need of this."""

import math
from collections.abc import Iterator
from pathlib import Path

from smithd.errors import ValidationError
from smithd.formats.interface import Format, installed_formats
from smithd.formats.source import Source

_FIRST_LINES, _MORE_LINES = 5, 200


def sources_in(path: Path, found_at: Path | None = None) -> Iterator[Source]:
    """The members of a zip, or else the file itself."""
    whole = Source(path)
    whole.found_at = found_at or path
    if not whole._raw_start.startswith(b"PK\x03\x04"):
        if whole._start[257:].startswith((b"ustar\0", b"ustar  \0")):
            raise ValidationError(
                "it is a tar archive, and zip is the only archive that smith reads; "
                "unpack it and import the folder"
            )
        yield whole
        return
    from smithd.formats.archives import MemberSource, members_of

    for member in members_of(path):
        yield MemberSource(path, member)


def format_of(source: Source) -> Format | None:
    # Nearly always the first lines tell. Only then are more read, and the loose formats asked.
    for lines, loosest in ((_FIRST_LINES, 0), (_MORE_LINES, math.inf)):
        source._look_at(lines)
        for format in installed_formats().values():
            if format.looseness <= loosest and format.detect(source):
                return format
    return None


def is_unknown_text(start: Path) -> bool:
    """Whether a file that starts so is no log, whatever follows. Of JSON or an archive, that is too soon."""
    source = Source(start)
    if source._is_database or source._raw_start.startswith(b"PK\x03\x04"):
        return False
    return not source.head and format_of(source) is None
