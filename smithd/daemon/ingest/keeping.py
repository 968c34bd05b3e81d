"""Making the frames of a log's kept copy, beside the reading of its traces. This runs in the worker."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from smithd import quoting
from smithd.config import MaskingConfig
from smithd.daemon.ingest import echoes
from smithd.daemon.ingest.batch import Again, KeptPart, LogFile, ParseJob
from smithd.daemon.store.blanking import BLANK
from smithd.daemon.store.entries import Entry
from smithd.daemon.store.kept import logs, masking
from smithd.daemon.store.kept.logs import Frame, KeptLog, Records
from smithd.daemon.store.kept.records import NOT_KEPT, Copies, changed, emptied, texts_of
from smithd.daemon.store.values import from_json, to_json, to_micros
from smithd.formats import Format, Source, State
from smithd.formats.taps import Tap
from smithd.masking import Masker, reveals_secrets

_HIDDEN_CALLS = 50
_END = 200
_ID_OR_TIME = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[\d-]{10}T[\d:.]+Z").fullmatch
_OUTPUTS = ("aggregated_output", "formatted_output", "output", "stderr", "stdout")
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
        self._masks = job.config.masking.enabled
        self._is_late = file.is_outdated and not (file.kept and not file.kept.lacks)
        self._offset = source.offset
        key = int.from_bytes(os.urandom(7))
        self.log = KeptLog(key, file.path, format.name, format.version, "lines", file.modified_at)
        self.log.state, self.log.trimmed = to_json(state), int(file.has_shrunk)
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
        self._calls: list[str] = from_json(self.log.calls)
        # The outputs that the traces do not have, and the lines that had them.
        self._hidden, self._hiding = Copies(), set[int]()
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
        self._hidden.add([text])
        self._hiding.add(line)

    def hide_call(self, id: str | None, call: echoes.Call) -> None:
        if id and (call.asks_smith or (call.shown and self._masks)):
            self._calls.append(id)

    def awaits(self, call_id: str | None) -> bool:
        return call_id in self._calls

    def give_up(self) -> None:
        self.log.lacks = "unfit"

    def pack(self, excluded: set[str], ended: bool = False) -> None:
        """The record at hand waits, since it may give more."""
        if not ended and self.tap.size < logs.FRAME_BYTES:
            return
        before = self.tap.line + 2 if ended else self._last
        records, layout = self.tap.take(before), self.tap.layout
        sessions = {line: self._sessions.pop(line) for line in list(self._sessions) if line < before}
        self._excluded += [line for line, ids in sessions.items() if ids & excluded]
        if not self.tap.is_whole:
            self.give_up()
        if self._again:
            self._look_at(records, self._again)
        self._has_any |= not excluded or any(ids - excluded for ids in sessions.values())
        if self._has_any and not self.log.lacks:
            calls = [msgspec.json.encode(id) for id in self._calls[-_HIDDEN_CALLS:]]
            records = [(line, self._cleaned(line, data, calls)) for line, data in records]
            self._frames += map(logs.packed, _in_pieces(masking.masked(records, layout, self.masker)))
        self._made = {line: made for line, made in self._made.items() if line >= before}
        self.masker.clear()

    def part(self, excluded: set[str]) -> KeptPart:
        """What is new since the last one."""
        tap, again = self.tap, self._again
        log = replace(self.log, layout=tap.layout, calls=to_json(self._calls[-_HIDDEN_CALLS:]))
        log.tables = to_json(tap.rows.tables if tap.rows else {})
        if again:
            self._look_at(tap.records if again.from_kept else [], again)
            again.skipped, again.excluded = tap.skipped, excluded
        part = KeptPart(log, self._offset, self._begins, self._frames, self._excluded, again, self._is_late)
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

    def _cleaned(self, line: int, data: bytes, calls: list[bytes]) -> bytes:
        layout = self.tap.layout
        data = masking.unsealed(data if layout == "text" else data.strip())
        if quoting.OPENING.encode() in data:
            data = changed(data, layout, _without_answers)
        if line not in self._made and layout != "text" and b'"command"' in data:
            data = changed(data, layout, self._without_output)
        is_hidden = line in self._hiding or any(id in data for id in calls)
        if data and (is_hidden or self._hidden):
            spare = "\n".join(text for entry in self._made.get(line, ()) for text in texts_of(entry))
            only = None if is_hidden else partial(self._hidden.are_in, spare=spare)
            data = changed(data, layout, partial(emptied, spare=spare, only=only))
        return data

    def _without_output(self, value: Any) -> Any:
        """An event may tell of a command and its output, and give no trace."""
        if not isinstance(value, dict):
            return value
        if (command := value.get("command")) and not value.keys().isdisjoint(_OUTPUTS):
            words = [*map(str, command)] if isinstance(command, list) else [str(command)]
            line = words[-1] if words[1:-1] in (["-c"], ["-lc"]) else " ".join(words)
            if echoes.asks_smith(None, line) or (self._masks and reveals_secrets(line, None)):
                return emptied(value, "")
        return {key: self._without_output(item) for key, item in value.items()}


def _without_answers(value: Any) -> Any:
    return emptied(value, "", lambda text: quoting.without_records(text) is not text)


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
