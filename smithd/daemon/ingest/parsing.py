"""Reading a job's files into batches that are ready to store."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from smithd.crashes import report_crash
from smithd.daemon.ingest.batch import Batch, FileDone, LogFile, ParseJob, Progress
from smithd.daemon.ingest.discovery import fingerprint, is_scratch, provisional_stamp
from smithd.daemon.ingest.keeping import Keeper
from smithd.daemon.ingest.reading import Reading
from smithd.daemon.store import entries
from smithd.daemon.store.values import from_json, to_json
from smithd.errors import ValidationError
from smithd.formats import Format, NewSession, NewTrace, Record, Source, State, installed_formats
from smithd.formats.detection import format_of, sources_in
from smithd.formats.kept import KeptSource
from smithd.formats.rows import Tables
from smithd.formats.taps import Tap
from smithd.model import Problem
from smithd.repository import project_of

# A batch is one transaction, which other writes wait for. The first is small, to be searchable soon.
FIRST_BATCH_TRACES = 500
BATCH_TRACES = 5000
BATCH_CHARACTERS = 4_000_000
BATCH_FILES = 500
BATCH_ITEMS = 500

_CHUNK_RECORDS = 500
_KEPT_PROBLEMS = 20


class Parser:
    def __init__(self, job: ParseJob) -> None:
        self._job = job
        self._batch = Batch()
        self._room = FIRST_BATCH_TRACES
        self._project_of = functools.cache(project_of)
        # How many of the current file's bytes have been reported as progress.
        self._counted = 0

    def batches(self) -> Iterator[Batch]:
        for file in self._job.files:
            yield from self._read_file(file)
            # A batch has each path once, and a log may have several kept copies.
            if len(self._batch.files) >= BATCH_FILES or file.from_kept:
                yield self._full_batch()
        yield self._full_batch()

    def _is_full(self) -> bool:
        batch = self._batch
        return (
            batch.traces >= self._room
            or batch.characters >= BATCH_CHARACTERS
            or len(batch.items) >= BATCH_ITEMS
        )

    def _full_batch(self) -> Batch:
        batch, self._batch, self._room = self._batch, Batch(), BATCH_TRACES
        for part in batch.parts:
            part.traces = {id: entries.prepare(entry) for id, entry in part.entries.items()}
            part.entries = {}
        return batch

    def _read_file(self, file: LogFile) -> Iterator[Batch]:
        done = FileDone(file, Progress(file.path, file.stamp, modified_at=file.modified_at, user=file.user))
        self._counted = 0
        try:
            for source in self._sources_in(file):
                yield from self._read_source(source, done)
            if done.progress.format is None and not done.errors:
                known = ", ".join(sorted(installed_formats()))
                problem = "its format is unknown" if file.size else "the file is empty"
                done.errors.append(Problem(file.path, f"{problem}; smith reads {known}"))
                done.progress.failed, done.unreadable, done.broke = 1, False, True
            elif not (done.sessions or done.items or done.resumed or done.errors):
                # Agents leave such files. It is no error, and yet no log was imported.
                done.warnings.append(Problem(file.path, "it holds no messages"))
                done.progress.format, done.progress.failed, done.unreadable = None, 1, False
        except Exception as error:  # Whatever one file does, the others go on.
            done.errors.append(Problem(file.path, _reason(error)))
            done.progress.failed, done.broke = 1, True
        if done.progress.failed or done.excluded or done.excluded_memories:
            done.progress.stamp = provisional_stamp(file, self._job.config)
            done.progress.offset, done.progress.state = 0, "{}"
        # A document is read whole, although its format remembers something of it.
        before = file.before if done.resumed and not done.is_whole else None
        earlier = from_json(before.errors) if before else []
        done.progress.errors = to_json([*earlier, *done.errors][-_KEPT_PROBLEMS:])
        unknown = Counter(from_json(before.unknown) if before else {})
        done.progress.unknown = to_json(dict((unknown + Counter(done.unknown)).most_common(_KEPT_PROBLEMS)))
        self._batch.bytes_read += file.size - self._counted
        self._batch.files.append(done)

    def _sources_in(self, file: LogFile) -> Iterable[Source]:
        if not (file.from_kept and file.kept):
            found = sources_in(Path(file.path), Path(file.found_at or file.path))
            return (source for source in found if not is_scratch(source.name, file.path))
        tables = msgspec.json.decode(file.kept.tables, type=Tables)
        return [KeptSource(Path(file.path), self._job.frames[file.kept.key], file.kept.layout, tables)]

    def _read_source(self, source: Source, done: FileDone) -> Iterator[Batch]:
        """Read a file, or one member of an archive."""
        file = done.file
        if file.from_kept and file.kept:
            format, state = installed_formats()[file.kept.format], from_json(file.kept.state)
            # Detecting also settles how long `head` is, which the format may look at.
            if file.kept.layout != "rows" and (own := _own_format(format, format_of(source))) is not format:
                format, state = own, {}
        elif found := self._format_and_state(source, done):
            format, state = found
        else:
            return
        if file.user and format.complete:
            done.progress.user = None
            raise ValidationError("an export names its own users; import it without `user`")
        done.progress.format, done.progress.version = format.name, format.version - done.is_interim
        # A pipe's copy, an archive and smith's own export are no agent's log.
        is_kept = not (self._job.dry_run or file.transient or format.complete or source.name != file.path)
        keeper = Keeper(self._job, file, format, source, state, done.resumed) if is_kept else None
        done.is_whole = not (source.offset or source.tables)
        reading = Reading(self._job, format, source, done, self._project_of, keeper)
        try:
            for chunk in _in_chunks(format.read(source, state), source, keeper.tap if keeper else None):
                reading.take(chunk, self._batch)
                if self._is_full():
                    reached = max(min(source.offset, done.file.size), self._counted)
                    self._batch.bytes_read += reached - self._counted
                    self._counted = reached
                    self._batch.kept += [keeper.part(reading.excluded)] if keeper else []
                    yield self._full_batch()
            if not (reading.sessions or reading.items or done.resumed) and source.skipped:
                raise ValidationError(f"it holds no message that reads as {format.name}")
            if not file.from_kept:
                self._remember(done, format, source, state)
        except Exception as error:  # Whatever one format does, what it has yielded is kept.
            source.errors.append(Problem(source.name, _reason(error)))
            done.progress.failed, done.broke = 1, True
        if keeper:
            keeper.pack(reading.excluded, ended=True)
            self._batch.kept.append(keeper.part(reading.excluded))
        done.sessions += len(reading.sessions)
        done.items += reading.items
        done.forkable += [(source.name, id, since) for id, since in reading.forkable.items()]
        done.skipped += source.skipped
        done.unknown = dict(source.unknown_types + Counter(done.unknown))
        done.errors += source.errors
        done.warnings += source.warnings

    def _format_and_state(self, source: Source, done: FileDone) -> tuple[Format, State] | None:
        file, before = done.file, done.file.before
        earlier = installed_formats().get(before.format or "") if before else None
        detected = format_of(source) if file.is_whole or not self._job.format else None
        format = installed_formats()[self._job.format] if self._job.format else detected
        if before and earlier and not self._job.format:
            own = _own_format(earlier, detected)
            # A store from before logs were kept does not know which traces the earlier format made.
            done.is_interim = own is not earlier and not (before.version or before.failed)
            if file.is_whole or done.is_interim:  # It may have been imported with `--format`.
                format = earlier if done.is_interim else own
        if headless := _without_its_head(file, detected if file.is_whole else format):
            return headless
        return (format, self._resume(done, format, source)) if format else None

    def _resume(self, done: FileDone, format: Format, source: Source) -> State:
        """Skip what was read before, unless the file has been rewritten since. Return the format's state."""
        file, before = done.file, done.file.before
        if before is None or before.format != format.name or not (before.offset or format.remembers):
            return {}
        # A log that is read again from its start may still need to know what it was.
        rewritten: State = from_json(before.state) if format.remembers and before.offset else {}
        if file.is_outdated or not file.keeps_its_user:
            return rewritten
        if before.offset:
            # A file that was written to and has not grown was changed somewhere inside.
            if before.offset > file.size or before.stamp.startswith(f"{file.size}:") or not source.resumable:
                return rewritten
            source.offset, source.line = before.offset, before.line
        if before.fingerprint != fingerprint(file.path, before.offset, self._job.config):
            source.offset = source.line = 0
            return rewritten
        state: State = from_json(before.state)
        done.resumed = bool(before.offset or state)
        return state

    def _remember(self, done: FileDone, format: Format, source: Source, state: State) -> None:
        progress = done.progress
        if format.appends and source.resumable:
            progress.offset, progress.line = source.offset, source.line
        if progress.offset or format.remembers:
            progress.fingerprint, progress.state = (
                fingerprint(progress.path, progress.offset, self._job.config),
                to_json(state),
            )


def _own_format(earlier: Format, detected: Format | None) -> Format:
    """A log may have passed for another program's, before smith knew its own."""
    return detected if detected and earlier.name in detected.passed_for else earlier


def _without_its_head(file: LogFile, detected: Format | None) -> tuple[Format, State] | None:
    """A log that has lost the header that identified its format, as by `tail`, keeps that format."""
    before = file.before
    format = installed_formats().get(before.format or "") if before and file.has_shrunk else None
    if before is None or format is None or format.looseness > 0 or (detected and detected.looseness <= 0):
        return None
    records = format.read(Source(Path(file.path)), from_json(before.state))
    return (format, from_json(before.state)) if any(isinstance(x, NewTrace) for x in records) else None


def _in_chunks(
    records: Iterator[Record], source: Source, tap: Tap | None
) -> Iterator[list[tuple[Record, int, int]]]:
    """Records with their lines, in the log and in its copy. Taking many at a time is a quarter faster."""
    chunk, start = [], source.content_read
    try:
        for record in records:
            kept_line = tap.line_of(record) if tap and isinstance(record, NewTrace | NewSession) else 0
            chunk.append((record, source.line, kept_line))
            if len(chunk) >= _CHUNK_RECORDS or source.content_read - start > BATCH_CHARACTERS:
                yield chunk
                chunk, start = [], source.content_read
    except Exception:
        yield chunk
        raise
    yield chunk


def _reason(error: Exception) -> str:
    if isinstance(error, OSError):
        return error.strerror or str(error)
    if isinstance(error, ValidationError):
        return str(error)
    if isinstance(error, MemoryError):
        return "the rest of the file needs more memory than the limit of this process allows"
    report_crash(error)
    return f"the rest of the file could not be read: {type(error).__name__}: {error}"
