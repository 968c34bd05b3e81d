"""Reading files into batches that are ready to store. This runs in a worker."""

import functools
import os
import socket
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import asdict, astuple

from smithd.errors import ValidationError
from smithd.formats import Amendment, Copy, Format, Record, Source, State, TitleHint, installed_formats
from smithd.ingest.batch import Batch, FileDone, Job, LogFile, Progress, SessionPart
from smithd.ingest.discovery import unreadable_stamp
from smithd.model import Id, JsonObject, NewSession, NewTrace, Problem
from smithd.repository import plain_remote, project_of
from smithd.store import entries, sessions, traces
from smithd.store.values import from_json, to_json, to_micros

# A batch is one transaction, which other writes wait for. The first is small, to be searchable soon.
FIRST_BATCH_TRACES = 500
BATCH_TRACES = 5000
BATCH_CHARACTERS = 4_000_000

_FINGERPRINT_BYTES = 4096


class UnknownFormat(ValidationError):
    pass


class Parser:
    """Reads the files of one job."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._batch = Batch()
        self._room = FIRST_BATCH_TRACES
        self._project_of = functools.cache(project_of)

    def batches(self) -> Iterator[Batch]:
        for file in self._job.files:
            yield from self._read(file)
        yield self._batch

    def _read(self, file: LogFile) -> Iterator[Batch]:
        done = FileDone(file, Progress(file.path, file.stamp, modified_at=file.modified_at))
        source = Source(Path(file.path))
        reading = None
        try:
            format = self._format_of(source)
            done.progress.format = format.name
            state = _resume(file, format, source)
            reading = _Reading(format, source, done)
            for record in format.read(source, state):
                try:
                    self._take(record, reading)
                except (
                    msgspec.ValidationError,
                    ValidationError,
                    TypeError,
                    ValueError,
                    AttributeError,
                ) as error:
                    source.skip(f"a record that smith cannot store: {error}")
                if self._batch.traces >= self._room or self._batch.characters >= BATCH_CHARACTERS:
                    yield self._full_batch(reading)
            if not reading.times and not reading.resumed and (source.skipped or self._job.format):
                raise ValidationError(f"it holds no message that reads as {format.name}")
            if format.appends:
                done.progress.offset, done.progress.line = source.offset, source.line
                done.progress.fingerprint = _fingerprint(file.path, source.offset)
                done.progress.state = to_json(state)
        except Exception as error:  # Whatever one file or its format does, the other files go on.
            done.progress.failed, done.progress.stamp = 1, unreadable_stamp(file)
            done.unreadable = not isinstance(error, UnknownFormat)
            source.errors.append(Problem(file.path, _reason(error), source.line or None))
        done.skipped, done.errors, done.warnings = source.skipped, source.errors, source.warnings
        earlier = from_json(file.before.errors) if file.before and reading and reading.resumed else []
        done.progress.errors = to_json([*earlier, *done.errors][-20:])
        self._batch.bytes_read += file.size - (reading.counted if reading else 0)
        self._batch.files.append(done)
        if len(self._batch.files) >= 500:
            yield self._full_batch(None)

    def _full_batch(self, reading: "_Reading | None") -> Batch:
        batch, self._batch, self._room = self._batch, Batch(), BATCH_TRACES
        if reading:
            reached = min(reading.source.offset, reading.done.file.size)
            batch.bytes_read += reached - reading.counted
            reading.counted = reached
        return batch

    def _format_of(self, source: Source) -> Format:
        formats = installed_formats()
        if self._job.format:
            return formats[self._job.format]
        for format in formats.values():
            if format.detect(source):
                return format
        problem = "the file is empty" if not source.path.stat().st_size else "its format is unknown"
        raise UnknownFormat(f"{problem}; smith reads {', '.join(sorted(formats))}")

    def _take(self, record: Record, reading: "_Reading") -> None:
        if isinstance(record, NewTrace):
            self._take_trace(record, reading)
        elif isinstance(record, NewSession):
            self._take_session(msgspec.convert(asdict(record), NewSession), reading)
        elif isinstance(record, Amendment):
            self._take_amendment(msgspec.convert(msgspec.to_builtins(record), Amendment), reading)
        else:
            hint = msgspec.convert(asdict(record), TitleHint)
            self._batch.title_hints.append((os.path.dirname(reading.done.file.path), hint.trace, hint.title))

    def _part(self, session: str | None, reading: "_Reading") -> SessionPart:
        if session is None:
            raise ValueError("it names no session")
        part = self._batch.sessions.get(session)
        if part is None:
            part = self._batch.sessions[msgspec.convert(session, Id)] = SessionPart()
            if not reading.format.complete:
                part.defaults = {"source": reading.format.name, "host": socket.gethostname()}
                part.defaults["log"] = "-" if reading.done.file.transient else reading.done.file.path
        return part

    def _take_session(self, session: NewSession, reading: "_Reading") -> None:
        part = self._part(session.id, reading)
        given = sessions.columns(session)
        if not reading.format.complete:
            if session.cwd:
                project, remote = self._project_of(session.cwd)
                part.defaults = {"project": project, "remote": remote} | part.defaults
            if session.remote:
                given["remote"] = plain_remote(session.remote)
        part.given |= {name: value for name, value in given.items() if value is not None}
        if session.id and session.created_at:
            reading.times.setdefault(session.id, given["created_at"])

    def _take_trace(self, trace: NewTrace, reading: "_Reading") -> None:
        if trace.created_at is None:
            time = reading.times.setdefault(trace.session, reading.done.file.modified_at)
        else:
            time = reading.times[trace.session] = to_micros(trace.created_at)
        entry = traces.to_entry(trace, trace.id or "", time)
        # A struct checks nothing when it is made, and a log may hold anything.
        msgspec.convert((astuple(entry), trace.role, trace.metadata, trace.paths), _CHECKED)
        part = self._part(trace.session, reading)
        if isinstance(trace, Copy):
            if entry.id in part.traces:
                return
            part.copies.add(entry.id)
        else:
            part.copies.discard(entry.id)
            if reading.log:
                part.given["log"] = reading.log
        if trace.created_at is None:
            part.undated.add(entry.id)
        elif reading.format.forks_repeat and time < reading.done.forkable.get(trace.session, time + 1):
            reading.done.forkable[trace.session] = time
        part.traces[entry.id] = entries.prepare(entry)
        self._batch.traces += 1
        self._batch.characters += len(entry.content) + len(entry.parts or "")

    def _take_amendment(self, amendment: Amendment, reading: "_Reading") -> None:
        part = self._part(amendment.session, reading)
        if prepared := part.traces.get(amendment.id):
            entry = amended(prepared.entry, amendment)
            if entry.success == prepared.entry.success:
                prepared.entry = entry
            else:
                part.traces[amendment.id] = entries.prepare(entry)
        else:
            part.amendments.append(amendment)


_CHECKED = tuple[entries.Entry, Id, JsonObject | None, list[str] | None]


class _Reading:
    """What is remembered while one file is read."""

    def __init__(self, format: Format, source: Source, done: FileDone) -> None:
        self.format = format
        self.source = source
        self.done = done
        # A session's log is the last file that held one of its traces at first hand.
        self.log = None if format.complete or done.file.transient else done.file.path
        self.resumed = source.offset > 0
        # The time of each session's latest trace, for the next one if that has none.
        self.times: dict[str, int] = {}
        # How many of the file's bytes the progress has been told of.
        self.counted = 0


def amended(entry: entries.Entry, amendment: Amendment) -> entries.Entry:
    entry = msgspec.structs.replace(entry)
    if amendment.stopped is not None:
        entry.stopped, entry.success = amendment.stopped, None
    if amendment.success is not None:
        entry.success = int(amendment.success)
    if usage := amendment.usage:
        entry.input_tokens, entry.output_tokens = usage.input, usage.output
        entry.cache_read_tokens, entry.cache_write_tokens = usage.cache_read, usage.cache_write
    return entry


def _resume(file: LogFile, format: Format, source: Source) -> State:
    """Skip what was read before, unless the file has been rewritten since. Return the format's state."""
    before = file.before
    if before is None or not before.offset or before.format != format.name or before.offset > file.size:
        return {}
    # A file that was written to and has not grown was changed somewhere inside.
    if before.stamp.startswith(f"{file.size}:") or before.fingerprint != _fingerprint(
        file.path, before.offset
    ):
        return {}
    source.offset, source.line = before.offset, before.line
    state: State = from_json(before.state)
    return state


def _fingerprint(path: str, offset: int) -> int:
    size = min(offset, _FINGERPRINT_BYTES)
    with open(path, "rb", buffering=0) as file:
        return zlib.crc32(os.pread(file.fileno(), size, 0) + os.pread(file.fileno(), size, offset - size))


def _reason(error: Exception) -> str:
    if isinstance(error, OSError):
        return error.strerror or str(error)
    if isinstance(error, ValidationError):
        return str(error)
    return f"the rest of the file could not be read: {type(error).__name__}: {error}"
