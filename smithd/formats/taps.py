"""Listening in on a source, so that smith can keep the records which a format reads."""

from typing import TYPE_CHECKING, Literal

from smithd.model import NewSession, NewTrace

if TYPE_CHECKING:
    import apsw

    from smithd.formats.rows import RowsRead

# JSON on lines, JSON saved otherwise, plain text, or a database.
KeptLayout = Literal["lines", "document", "text", "rows"]

# Beyond these, of one record and of those that wait for the format to yield, records are passed over.
_RECORD_BYTES, _WAITING_BYTES = 32 << 20, 96 << 20


class Tap:
    """Each record becomes a line. Its number is that of the log's own line, where the log has such."""

    def __init__(self, wants_text: bool) -> None:
        self.wants_text = wants_text
        self.layout: KeptLayout = "lines"
        self.records: list[tuple[int, bytes]] = []
        self.size = 0
        self.line = 0
        self.skipped: set[int] = set()
        # Whether the format has had the last record.
        self.ended = False
        # Whether the records are all that the format was given.
        self.is_whole = True
        self.rows: RowsRead | None = None
        self._yielded_at = 0
        self._looks_ahead = False

    def add(self, line: int, data: bytes) -> None:
        if line <= self.line:  # A format may go through a file twice.
            return
        self.line = line
        if self.wants_text and len(data) <= _RECORD_BYTES and self.size <= _WAITING_BYTES:
            self.records.append((line, data))
            self.size += len(data)

    def listen_to(self, db: "apsw.Connection") -> None:
        from smithd.formats.rows import RowsRead

        self.layout = "rows"
        if self.wants_text:
            self.rows = self.rows or RowsRead()
            self.rows.listen_to(db)

    def take(self, before: int) -> list[tuple[int, bytes]]:
        taken = [record for record in self.records if record[0] < before]
        del self.records[: len(taken)]
        self.size = sum(len(data) for _, data in self.records)
        return taken

    def line_of(self, record: NewSession | NewTrace) -> int:
        """Where what the format has just yielded ends in the log."""
        if self.rows:
            for row in self.rows.claim(record):
                self.add(self.line + 1, row)
            self.is_whole &= self.rows.is_whole
        elif self.ended:
            return self.line + 1
        if self.line != self._yielded_at:
            # That a passage of several lines has ended shows only at the start of the next.
            self._looks_ahead = self.layout == "text" and self.line > self._yielded_at + 1
            self._yielded_at = self.line
        return self.line - self._looks_ahead
