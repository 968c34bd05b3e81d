"""A log file as a format sees it: records, however the bytes were saved."""

import codecs
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import orjson

from smithd.model import JsonObject, Problem
from smithd.text import well_formed

# Past this many, a file's problems are only counted.
MAX_PROBLEMS = 20


def parse_json(data: bytes | str, exact: bool = False) -> Any:
    """Parse JSON. Half an emoji or a bad byte becomes U+FFFD; anything worse raises ValueError.

    Unless it is `exact`, an integer beyond 64 bits becomes a float.
    """
    try:
        return msgspec.json.decode(data) if exact else orjson.loads(data)
    except (ValueError, RecursionError, msgspec.DecodeError):
        text = data.decode(errors="replace") if isinstance(data, bytes) else data
        try:
            return well_formed(json.loads(text.lstrip("\ufeff"), strict=False))
        except RecursionError:
            raise ValueError("it is nested too deeply") from None


class Source:
    """One file, to be read from `offset` on. `line` is the number of the line read last."""

    def __init__(self, path: Path, offset: int = 0, line: int = 0) -> None:
        self.path = path
        # For messages.
        self.name = str(path)
        # Whether a later reading can start at `offset`.
        self.resumable = True
        self.offset = offset
        self.line = line
        self.skipped = 0
        self._head_lines = 200
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []

    @cached_property
    def modified(self) -> datetime:
        return datetime.fromtimestamp(self.path.stat().st_mtime, UTC)

    def look_at(self, lines: int) -> None:
        """Set how many lines or records `head` is taken from."""
        self._head_lines = lines
        vars(self).pop("head", None)

    @cached_property
    def head(self) -> list[JsonObject]:
        """The JSON objects among the file's first lines."""
        with self.path.open("rb") as file:
            lines = [
                line
                for line in islice(file, self._head_lines)
                if line.lstrip(codecs.BOM_UTF8 + b" ")[:1] == b"{"
            ]
        found = []
        for line in lines:
            try:
                found.append(parse_json(line))
            except ValueError:
                continue  # Reading reports it.
        return found

    def records(self, exact: bool = False) -> Iterator[JsonObject]:
        """Each JSON object not read before. A broken line is reported, and an unfinished one waits."""
        with self.path.open("rb", buffering=1 << 18) as file:
            file.seek(self.offset)
            for data in file:
                finished = data.endswith(b"\n")
                try:
                    record = parse_json(data, exact)
                except ValueError as error:
                    if not finished and data.strip():
                        self.warn("the last line is unfinished; it is imported once it is complete")
                        return
                    record = error
                self.offset += len(data)
                self.line += 1
                if isinstance(record, dict):
                    yield record
                elif data.strip():
                    self.skip(
                        f"not JSON: {record}" if isinstance(record, ValueError) else "not a JSON object"
                    )
                if not finished:
                    self.line -= 1  # Its line ending may yet come, and is no line of its own.

    def members(self) -> Iterator["Source"]:
        """The sources in an archive, or else this one."""
        yield self

    def skip(self, reason: str, line: int | None = None) -> None:
        """Report that a record is left out: by default the one read last."""
        self.skipped += 1
        if len(self.errors) < MAX_PROBLEMS:
            self.errors.append(Problem(str(self.path), reason, line or self.line or None))

    def warn(self, message: str) -> None:
        """Report something that cost no text."""
        if len(self.warnings) < MAX_PROBLEMS:
            self.warnings.append(Problem(str(self.path), message))
