"""smith's own copy of a log, as a format sees it: like the file, at the same path."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from smithd.formats.allowance import spend
from smithd.formats.rows import Tables, database_of
from smithd.formats.source import Source
from smithd.formats.taps import KeptLayout
from smithd.model import JsonObject


class _Frames:
    def __init__(self, frames: list[bytes]) -> None:
        self._frames = frames

    def chunks(self) -> Iterator[bytes]:
        spend(None)
        yield from self._frames

    def offset_after(self, size: int) -> int:
        return size


class KeptSource(Source):
    """`frames` unpack to a record on each line."""

    def __init__(self, path: Path, frames: list[bytes], layout: KeptLayout, tables: Tables) -> None:
        super().__init__(path)
        self._member = _Frames(frames)
        self._kept_as = layout
        self._tables = tables
        self.layout = "document" if layout == "document" else "lines"
        self.tables = frozenset(tables)

    def records(self, exact: bool = False) -> Iterator[JsonObject]:
        if self._kept_as != "document":
            yield from self._line_records(exact)
            return
        if self._tap:
            self._tap.layout = "document"
        for record in self._line_records(exact=True):
            line, self.line = self.line, 0  # A document has no lines to count.
            yield record
            self.line = line
        self.line = 0

    def _first_items(self, file: object) -> list[object]:
        with self._open() as lines:
            return list(self._first_lines(lines))

    @contextmanager
    def _connection(self) -> Iterator[apsw.Connection]:
        assert isinstance(self._member, _Frames)
        rows = KeptSource(self.path, self._member._frames, "lines", {}).records(exact=True)
        with closing(database_of(self._tables, rows)) as db:
            yield db
