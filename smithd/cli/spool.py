"""Copying a pipe into a file, which the daemon can read."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from smithd.errors import LimitError
from smithd.paths import Places

_MIB = 1 << 20
MAX_MIB = 1024
# What has this much and is plainly no log is not read on.
MAX_UNKNOWN_MIB = 16
# The store must still be able to write.
SPARED_MIB = 256


def is_stream(path: str) -> bool:
    """Whether only this process can read it, as with a pipe."""
    return path in ("-", "/dev/stdin") or (os.path.exists(path) and stat.S_ISFIFO(os.stat(path).st_mode))


@contextmanager
def spooled(path: str, format: str | None) -> Iterator[str]:
    name = "stdin" if path == "-" else path
    places = Places()
    places.create()
    with tempfile.NamedTemporaryFile(dir=places.home, prefix="stream-") as copy:
        with click.open_file(path, "rb") as stream:
            for mebibytes, chunk in enumerate(iter(lambda: stream.read(_MIB), b"")):
                if mebibytes == MAX_MIB:
                    raise LimitError(
                        f"{name} has more than {MAX_MIB:,} MiB, which is the limit for a pipe; "
                        "save it as a file, and import that"
                    )
                if mebibytes == MAX_UNKNOWN_MIB and not format and _is_no_log(Path(copy.name)):
                    raise LimitError(
                        f"{name} has more than {MAX_UNKNOWN_MIB} MiB, which is the limit for a pipe "
                        "that starts in no format that smith knows"
                    )
                if mebibytes and shutil.disk_usage(places.home).free < SPARED_MIB * _MIB:
                    raise LimitError(
                        f"{name} is too long: its copy would leave less than the limit of {SPARED_MIB} MiB "
                        f"free on the disk of {places.home}"
                    )
                copy.write(chunk)
                copy.flush()
        yield copy.name


def _is_no_log(start: Path) -> bool:
    from smithd.formats.detection import is_unknown_text

    return is_unknown_text(start)
