"""Making the frames of a log's kept copy, beside the reading of its traces. This runs in the worker."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from smithd.config import MaskingConfig
from smithd.daemon.ingest.batch import Again, KeptPart, LogFile, ParseJob
from smithd.daemon.ingest.kept_hiding import Hider
from smithd.daemon.store.blanking import BLANK
from smithd.daemon.store.entries import Entry
from smithd.daemon.store.fingerprints import Finder
from smithd.daemon.store.kept import logs, masking
from smithd.daemon.store.kept.logs import Frame, KeptLog, Records
from smithd.daemon.store.kept.records import NOT_KEPT
from smithd.daemon.store.values import from_json, to_json, to_micros
from smithd.formats import Format, Source, State
from smithd.formats.taps import Tap
from smithd.masking import Masker

_END = 200
_ID_OR_TIME = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[\d-]{10}T[\d:.]+Z").fullmatch
_TIME = re.compile(rb'"timestamp": ?"([^"]{19,40})"')


class _Remembering(Masker):
    """A record holds its traces' texts, often twice, and those have been through the masker already."""

    def __init__(self, config: MaskingConfig) -> None:
        super().__init__(config.enabled, config.patterns)
        self._known: dict[str, str | None] = {}
        # Long texts that have no secret, by their ends.
        self._safe: dict[str, str] = {}

    def text(self, text: str) -> str:
        if len(text) <= 40 and not self._patterns and _ID_OR_TIME(text):
            return text
        if text not in self._known:
            # An agent's log often has a header above an output.
            body = self._safe.get(text.rstrip()[-_END:], "")
            head, found, tail = text.rpartition(body) if body else ("", "", "")
            is_safe = found and head[-1:] in "\n" and not tail.strip() and super().text(head) is head
            self._known[text] = None if is_safe or (safe := super().text(text)) is text else safe
        return self._known[text] or text

    def learn(self, safe: str) -> None:
        self._known[safe] = None
        if len(safe) > _END:
            self._safe[safe.rstrip()[-_END:]] = safe

    def clear(self) -> None:
        self._known, self._safe = {}, {}


class Keeper:
    def __init__(
        self, job: ParseJob, file: LogFile, format: Format, source: Source, state: State, resumed: bool
    ) -> None:
        self.masker = _Remembering(job.config.masking)
        self._is_late = file.is_outdated and not (file.kept and not file.kept.lacks)
        # A text that was forgotten before the log was kept may stand where none of its traces had it.
        self._fingerprint_key, self._checked = job.fingerprint_key, job.fingerprints if self._is_late else []
        self._offset = source.offset
        key = int.from_bytes(os.urandom(7))
        self.log = KeptLog(key, file.path, format.name, format.version, "lines", file.modified_at)
        self.log.state, self.log.trimmed = to_json(state), int(file.has_shrunk)
        self.log.user = file.user
        if file.kept and resumed and source.offset:
            version = min(file.kept.version, format.version)
            self.log = replace(file.kept, version=version, modified_at=file.modified_at)
        if not (job.config.importing.keep_logs or file.from_kept):
            self.log.lacks = self.log.lacks or "off"
        self.tap = source._tap = Tap(wants_text=not self.log.lacks or bool(file.is_outdated))
        self._again = file.again(format)
        self._begins = True
        # Until then it has only excluded sessions.
        self._has_any = resumed
        self._frames: list[Frame] = []
        self._last = 0
        self._sessions: dict[int, set[str]] = {}
        self._made: dict[int, list[Entry]] = {}
        self._excluded: list[int] = []
        self.hider = Hider(from_json(self.log.calls), job.config.masking.enabled)
        self._unpaired: set[str] = set()

    def note(self, line: int, session: str, entry: Entry | None = None) -> None:
        self._last = line
        self._sessions.setdefault(line, set()).add(session)
        if entry and entry.id not in self._unpaired:
            self._made.setdefault(line, []).append(entry)
            if entry.masked is None and self.tap.wants_text:
                self.masker.learn(entry.content)

    def hide_output(self, line: int, text: str, unpaired: Entry | None) -> None:
        """An `unpaired` result still has the text, until the writer finds its call."""
        self._unpaired.update([unpaired.id] if unpaired else [])
        self.hider.hide_output(line, text)

    def give_up(self) -> None:
        self.log.lacks = "unfit"

    def pack(self, excluded: set[str], ended: bool = False) -> None:
        """The current record waits, since it may give more."""
        if not ended and self.tap.wants_text and self.tap.size < logs.FRAME_BYTES:
            return
        before = self.tap.line + 2 if ended else self._last
        records = self.tap.take(before)
        sessions = {line: self._sessions.pop(line) for line in list(self._sessions) if line < before}
        self._excluded += [line for line, ids in sessions.items() if ids & excluded]
        if not self.tap.is_whole:
            self.give_up()
        if self._again:
            self._look_at(records, self._again)
        self._has_any |= not excluded or any(ids - excluded for ids in sessions.values())
        if self._has_any and not self.log.lacks:
            self._frames += map(logs.packed, _in_pieces(self._cleaned(records)))
        self._made = {line: made for line, made in self._made.items() if line >= before}
        self.masker.clear()

    def part(self, excluded: set[str]) -> KeptPart:
        """What is new since the last one."""
        tap, again = self.tap, self._again
        log = replace(self.log, layout=tap.layout, calls=to_json(self.hider.latest_calls()))
        log.tables = to_json(tap.rows.tables if tap.rows else {})
        if again:
            self._look_at(tap.records if again.from_kept else [], again)
            again.skipped, again.excluded = tap.skipped, excluded
        part = KeptPart(log, self._offset, self._begins, self._frames, self._excluded, again)
        part.checked = self._checked if self._is_late else None
        self._begins, self._frames, self._excluded = False, [], []
        return part

    def _look_at(self, records: Records, again: Again) -> None:
        for line, data in records:
            if again.replaces is None:
                again.times.update(() if line in self.tap.skipped else _times_in(data))
            elif again.from_kept:
                is_sound = NOT_KEPT.encode() not in data and BLANK.encode() not in data
                (again.sound if is_sound else again.lost).add(line)
                again.masked.update([line] if b"[masked:" in data else [])

    def _cleaned(self, records: Records) -> Records:
        layout, hider, made = self.tap.layout, self.hider, self._made
        bare = ((line, masking.unsealed(x if layout == "text" else x.strip())) for line, x in records)
        records = [(line, hider.without_outputs(line, x, layout, made.get(line, []))) for line, x in bare]
        records = hider.without_secrets(masking.masked(records, layout, self.masker), layout, made)
        if self._checked:
            records = masking.masked(records, layout, Finder(self._fingerprint_key, self._checked))
        return records


def _times_in(data: bytes) -> Iterator[int]:
    for time in _TIME.findall(data):
        with suppress(ValueError, OverflowError):  # Then no trace has it.
            yield to_micros(datetime.fromisoformat(time.decode()))


def _in_pieces(records: Records) -> Iterator[Records]:
    piece, size = Records(), 0
    for record in records:
        piece.append(record)
        if (size := size + len(record[1])) >= 2 * logs.FRAME_BYTES:
            yield piece
            piece, size = [], 0
    if piece:
        yield piece
