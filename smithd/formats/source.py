"""A log file as a format sees it: records, however the bytes were saved."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from copy import copy
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Protocol

import msgspec

from smithd.density import has_more_values
from smithd.errors import ValidationError
from smithd.formats import streams
from smithd.formats.allowance import open_counted, spend
from smithd.formats.lines import (
    MAX_VALUES,
    NO_MEMORY,
    PADDING,
    TOO_DENSE,
    Layout,
    as_record,
    is_blank,
    layout_after_long_line,
    layout_of,
    objects_by_margin,
    objects_in_a_row,
    parse_json,
    pass_line,
    past_remarks,
)
from smithd.formats.streams import ChunkFile, Damaged
from smithd.model import JsonObject, Problem

if TYPE_CHECKING:
    import apsw

    from smithd.formats.taps import Tap

# Past this many, a file's problems are only counted.
MAX_PROBLEMS = 20
# A longer line or item is skipped. Parsing takes twice the size or more.
MAX_RECORD_BYTES = 256 << 20
_TOO_LONG = f"the line is longer than smith's limit of {MAX_RECORD_BYTES >> 20} MB"

_TYPE_NAME = re.compile(r"[$a-zA-Z][a-zA-Z_./:-]{0,60}\d{0,2}").fullmatch

_START_BYTES = 16 << 10
# `head` holds only the beginning of a longer record, and stops once it has read this much.
_HEAD_BYTES = 2 << 20
# Lines up to this size go to the faster parser, which needs several times their size.
_SHORT_LINE_BYTES = 1 << 20
_FEWEST_HEAD_LINES = 5


class Packed(Protocol):
    """Content that is no file of its own."""

    def chunks(self) -> Iterator[bytes]: ...

    def offset_after(self, size: int) -> int: ...


class Source:
    """One file or member of a zip, to be read from `offset` on.

    `offset` counts the raw bytes read. `line` is the number of the line read last, and 0 in a document.
    """

    def __init__(self, path: Path, offset: int = 0, line: int = 0) -> None:
        self.path = path
        # The same through the links by which it was found. Files that go with it may lie beside those.
        self.found_at = path
        self.is_member = False
        # For messages.
        self.name = str(path)
        self.offset = offset
        self.line = line
        self.skipped = 0
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self.unknown_types: Counter[str] = Counter()
        self._member: Packed | None = None
        self._tap: Tap | None = None
        self._head_lines = 200
        self._item = self._unpacked = 0
        self._damaged = False

    @cached_property
    def filename(self) -> str:
        """The file's or member's own name, without `.gz` or `.zst`."""
        return self.name.rpartition("/")[2].removesuffix(".gz").removesuffix(".zst")

    @property
    def content_read(self) -> int:
        """As `offset`, but of the unpacked content."""
        return self.offset if self._is_plain else self._unpacked

    @cached_property
    def layout(self) -> Layout:
        if self._is_array:
            with self._open() as file:  # Lists on lines show only at the end of the first.
                start = file.read(_HEAD_BYTES)
                if len(start) == _HEAD_BYTES and b"\n" not in start.lstrip(PADDING):
                    return layout_after_long_line(file, start, MAX_RECORD_BYTES)
                return layout_of(start)
        return layout_of(self._start)

    @cached_property
    def resumable(self) -> bool:
        """Whether a later reading can start at `offset`."""
        return self._is_plain and self.layout == "lines" and not self._is_database

    def _look_at(self, lines: int) -> None:
        """Set how many lines or records `head` is taken from."""
        self._head_lines = lines
        vars(self).pop("head", None)

    @cached_property
    def head(self) -> list[JsonObject]:
        """The JSON objects among the file's first lines or items. Of a huge one, only its beginning."""
        from_start = self._first_lines if self.layout == "lines" else self._first_items
        with self._open() as file:
            return [record for value in from_start(file) if (record := as_record(value)) is not None]

    def records(self, exact: bool = False) -> Iterator[JsonObject]:
        """Each JSON object not read before. A broken line is reported, and an unfinished one waits.

        A list of objects comes as `{"messages": [...]}`.
        """
        if self.layout == "lines":
            return self._line_records(exact)
        return self._tapped(self._document_records())

    def records_ahead(self) -> Iterator[JsonObject]:
        """The same records, for a look at what is to come. This moves nothing, and reports nothing."""
        twin = copy(self)
        twin._tap, twin.errors, twin.warnings = None, [], []
        return twin.records()

    def _tapped(self, records: Iterator[JsonObject]) -> Iterator[JsonObject]:
        for number, record in enumerate(records, 1):
            if self._tap:
                self._tap.layout = "document"
                self._tap.add(number, msgspec.json.encode(record))
            yield record
        self._end_tap()

    def _end_tap(self) -> None:
        if self._tap:
            self._tap.ended = True

    @cached_property
    def text_head(self) -> str:
        """The start of the text, with LF line endings."""
        return self._start.decode("utf-8-sig", "replace").replace("\r\n", "\n")

    def text_lines(self) -> Iterator[str]:
        """Each line not read before, without its ending."""
        with self._open_to_read() as file:
            while data := file.readline(MAX_RECORD_BYTES):
                too_long = len(data) == MAX_RECORD_BYTES and not data.endswith(b"\n")
                size = len(data) + (pass_line(file)[0] if too_long else 0)
                self.line += 1
                if self._is_plain:
                    self.offset += size
                if too_long:
                    self.skip(_TOO_LONG)
                    continue
                text = data.decode(errors="replace").removeprefix("\ufeff")
                text = text.removesuffix("\n").removesuffix("\r")
                if self._tap:
                    self._tap.layout = "text"
                    self._tap.add(self.line, text.encode())
                yield text
        self._end_tap()

    @cached_property
    def tables(self) -> frozenset[str]:
        """The names of the tables, if this is an SQLite database."""
        if not self._is_database:
            return frozenset()
        import apsw

        try:
            with self._connection() as db:
                rows = db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
                return frozenset(str(name) for (name,) in rows)
        except ValidationError as error:
            self.skip(str(error))
            return frozenset()
        except (apsw.SQLError, UnicodeDecodeError) as error:
            self.skip(f"the database is damaged ({error})")
            return frozenset()

    @contextmanager
    def database(self) -> Iterator["apsw.Connection"]:
        """A read-only connection that sees one snapshot. Select text as a BLOB if it may hold bad bytes."""
        with self._connection() as db:
            if self._tap:
                self._tap.listen_to(db)
            yield db

    @contextmanager
    def _connection(self) -> Iterator["apsw.Connection"]:
        if not self._is_database:
            raise ValidationError("it is not an SQLite database; one that is packed must be unpacked first")
        import apsw

        from smithd.formats.databases import snapshot

        for file in (self.path, Path(f"{self.path}-wal")):
            with suppress(FileNotFoundError):
                spend(file.stat().st_size)
        try:
            with snapshot(self.path, uses_wal=self._raw_start[18:19] == b"\x02") as db:
                yield db
        except (apsw.CorruptError, apsw.NotADBError) as error:
            raise ValidationError(f"the database is damaged ({error})") from None

    def beside(self, path: Path) -> "Source | None":
        """A file that goes with this one, if it is there."""
        return Source(path) if path.is_file() else None

    def skip(self, reason: str, line: int | None = None) -> None:
        """Report that a record is left out: by default the one read last."""
        self.skipped += 1
        if self._tap:
            self._tap.skipped.add(line or self._tap.line)
        if len(self.errors) < MAX_PROBLEMS:
            self.errors.append(self._problem(reason, line))

    def unknown(self, kind: object) -> None:
        """Count a record or a part of one whose type the format does not know, for `smith sources`."""
        # The counts are not masked, so only what looks like a type's name is kept.
        name = kind if isinstance(kind, str) and _TYPE_NAME(kind) else "other"
        is_listed = name in self.unknown_types or len(self.unknown_types) < MAX_PROBLEMS
        self.unknown_types[name if is_listed else "other"] += 1

    def decline_copy(self) -> None:
        """Have smith keep no copy, as of a database whose packed rows it could not mask."""
        if self._tap:
            self._tap.is_whole = False

    def warn(self, message: str, of_record: bool = False) -> None:
        """Report something that cost no text, about the file or about the record read last."""
        if len(self.warnings) < MAX_PROBLEMS:
            self.warnings.append(self._problem(message) if of_record else Problem(self.name, message))

    def _problem(self, message: str, line: int | None = None) -> Problem:
        place = f"item {self._item}: " if self._item else ""
        return Problem(self.name, place + message, line or self.line or None)

    @cached_property
    def _raw_start(self) -> bytes:
        if self._member:
            return b""
        with open(self.path, "rb", buffering=0) as file:
            return file.read(_START_BYTES)

    @property
    def _is_database(self) -> bool:
        return self._raw_start.startswith(b"SQLite format 3\0")

    @cached_property
    def _is_plain(self) -> bool:
        """Whether the file's bytes can be read as they are."""
        start = self._raw_start
        if self._member or streams.is_packed(start) or not streams.is_utf8(start):
            return False
        if len(start) == _START_BYTES and b"\n" not in start:
            with open(self.path, "rb") as file:
                start = file.read(streams.CHUNK_BYTES)
        return not streams.ends_lines_with_cr(start)

    @cached_property
    def _start(self) -> bytes:
        if self._is_plain:
            return self._raw_start
        with self._open() as file:
            return file.read(_START_BYTES)

    def _open(self) -> IO[bytes]:
        """For a look at the start. Damage is left for the reading to report."""
        if self._is_plain:
            return open_counted(self.path)
        return io.BufferedReader(ChunkFile(streams.utf8_chunks(self._raw_chunks(False)), lambda _: None))

    def _open_to_read(self) -> IO[bytes]:
        if not self.resumable:
            self.offset = self.line = self._item = 0
        if not self._is_plain:
            return io.BufferedReader(ChunkFile(self._content(), self._report_damage), streams.CHUNK_BYTES)
        file = open_counted(self.path, 1 << 18)
        file.seek(self.offset)
        return file

    def _content(self) -> Iterator[bytes]:
        for chunk in streams.utf8_chunks(self._raw_chunks(True)):
            self._unpacked += len(chunk)
            yield chunk

    def _raw_chunks(self, moves_offset: bool) -> Iterator[bytes]:
        size, member = 0, self._member
        packed = streams.is_packed(self._raw_start)
        for chunk in member.chunks() if member else streams.file_chunks(self.path):
            spend(None if packed else len(chunk))
            size += len(chunk)
            if moves_offset:
                self.offset = member.offset_after(size) if member else size
            yield chunk

    def _report_damage(self, damage: Damaged) -> None:
        self.skipped += 1
        self._damaged = True
        place = f" after item {self._item}" if self._item else ""
        self.errors.append(Problem(self.name, f"{damage}; the rest{place} is left out"))

    def _first_lines(self, file: IO[bytes]) -> Iterator[Any]:
        lines = size = 0
        while lines < self._head_lines and (data := file.readline(_HEAD_BYTES)):
            size += len(data)
            opening = data[:64].lstrip(PADDING)[:1] or data.lstrip(PADDING)[:1]
            lines += bool(opening)
            is_json = opening in (b"{", b"[")
            if len(data) == _HEAD_BYTES and not data.endswith(b"\n"):
                from smithd.formats.documents import beginning

                yield beginning(data) if is_json else None
                if not pass_line(file, MAX_RECORD_BYTES if is_json else _HEAD_BYTES)[1]:
                    return
            elif is_json:
                try:
                    yield parse_json(data)
                except ValueError:  # If it is broken, reading reports that.
                    yield from objects_in_a_row(data)
            if size > _HEAD_BYTES and (lines >= _FEWEST_HEAD_LINES or not opening):
                return

    def _first_items(self, file: IO[bytes]) -> list[Any]:
        from smithd.formats.documents import beginning, items

        start, found = file.read(_HEAD_BYTES), []
        with suppress(Damaged), closing(items(io.BytesIO(start), self._is_array, _HEAD_BYTES)) as values:
            for value in values:
                found.append(value)
                if len(found) == self._head_lines:
                    break
        if found:
            return found
        begun = beginning(start)
        if isinstance(begun, list):
            return begun[:1]
        later = islice(objects_by_margin(io.BytesIO(start), _HEAD_BYTES), self._head_lines)
        return [begun, *(value for _, value in later)]

    @property
    def _is_array(self) -> bool:
        return past_remarks(self._start).startswith(b"[")

    def _line_records(self, exact: bool) -> Iterator[JsonObject]:
        plain = self._is_plain
        with self._open_to_read() as file:
            while data := file.readline(MAX_RECORD_BYTES):
                size, finished, problem = len(data), data.endswith(b"\n"), None
                values: list[Any] = []
                if size == MAX_RECORD_BYTES and not finished:
                    more, finished = pass_line(file)
                    size += more
                    problem = _TOO_LONG
                elif size > MAX_VALUES and has_more_values(data, MAX_VALUES):
                    problem = TOO_DENSE
                else:
                    try:
                        values = [parse_json(data, exact or size > _SHORT_LINE_BYTES)]
                    except MemoryError:
                        problem = NO_MEMORY
                    except ValueError as error:
                        if not is_blank(data) and not (values := objects_in_a_row(data)):
                            if not finished and self._damaged:
                                break  # The damage that cut it is reported.
                            if not finished and not (self._member or streams.is_packed(self._raw_start)):
                                self.warn("the last line is unfinished; it is imported once it is complete")
                                break
                            problem = f"not JSON: {error}"
                if values and self._tap:
                    self._tap.add(self.line + 1, data)
                del data  # It may be huge.
                if plain:
                    self.offset += size
                self.line += 1
                if problem:
                    self.skip(problem, self.line)
                for value in values:
                    if type(value) is dict or (value := as_record(value)) is not None:
                        yield value
                    else:
                        self.skip("not a JSON object")
                if not finished:
                    self.line -= 1  # Its line ending may yet come, and is no line of its own.
        self._end_tap()

    def _document_records(self) -> Iterator[JsonObject]:
        from smithd.formats.documents import Refused, items

        with self._open_to_read() as file:
            try:
                for value in items(file, self._is_array, MAX_RECORD_BYTES):
                    self._item += 1
                    if self._is_plain:
                        self.offset = file.tell()
                    if isinstance(value, Refused):
                        self.skip(value.cause, value.line)
                    elif (record := as_record(value)) is None:
                        self.skip("not a JSON object")
                    else:
                        yield record
            except Damaged as damage:
                if self._is_array:
                    self._report_damage(damage)
                else:
                    yield from self._records_after_damage()

    def _records_after_damage(self) -> Iterator[JsonObject]:
        """Past a broken object, the brackets tell nothing, so the file is gone through again."""
        given, self._item = self._item, 0
        with self._open() as file:
            for self.line, value in islice(objects_by_margin(file, MAX_RECORD_BYTES), given, None):
                if isinstance(value, str):
                    self.skip(value)
                else:
                    yield value
