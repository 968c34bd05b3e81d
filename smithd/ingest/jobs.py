"""Running imports."""

import asyncio
import os
import uuid
from contextlib import aclosing
from functools import partial

from smithd.errors import ValidationError
from smithd.formats import installed_formats
from smithd.ingest import discovery
from smithd.ingest.batch import FileDone, Job, LogFile
from smithd.ingest.storing import Outcome, apply_title_hints, store_batch
from smithd.ingest.workers import Workers
from smithd.protocol.imports import Import, ImportReport
from smithd.store.store import Store

# More would only wait for the one writer.
_MAX_WORKERS = 2
_BYTES_PER_WORKER = 20 << 20
# After this many new traces, the index has enough segments to be worth merging.
_MERGE_AFTER_TRACES = 20_000
_MAX_PROBLEMS = 1000


class Imports:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._workers = Workers()
        self._running: list[ImportReport] = []

    def progress(self) -> list[ImportReport]:
        return list(self._running)

    async def close(self) -> None:
        await self._workers.close()

    async def run(self, request: Import) -> ImportReport:
        formats = await asyncio.to_thread(installed_formats)
        if request.format is not None and request.format not in formats:
            raise ValidationError(
                f"there is no format {request.format!r}; smith reads {', '.join(sorted(formats))}"
            )
        if request.format is not None and request.paths is None:
            raise ValidationError("`format` needs `paths`")
        for path in (*(request.paths or ()), *request.streams):
            if not os.path.isabs(path) or "\0" in path:
                raise ValidationError(f"`paths` must be absolute, and {path!r} is not")
        return await self._store.spawn(self._import(request))

    async def _import(self, request: Import) -> ImportReport:
        report = ImportReport(id=request.id or str(uuid.uuid4()))
        self._running.append(report)
        try:
            files = await self._files_to_read(request, report)
            report.bytes_total = sum(file.size for file in files)
            workers = min(
                _MAX_WORKERS, os.cpu_count() or 1, len(files), 1 + report.bytes_total // _BYTES_PER_WORKER
            )
            left_out: set[str] = set()
            jobs = [
                Job(files[first::workers], request.format, self._store.config) for first in range(workers)
            ]
            ends = await asyncio.gather(
                *(self._run_job(job, request.restore, report, left_out) for job in jobs),
                return_exceptions=True,
            )
            for error in filter(None, ends):
                raise error
            if files:
                await self._store.write(partial(apply_title_hints, paths=[file.path for file in files]))
                await self._store.learn_words()
            if report.traces > _MERGE_AFTER_TRACES:
                self._store.spawn(self._store.merge_index())
        finally:
            self._running = [other for other in self._running if other is not report]
        # A fork's copies may have been stored by an earlier import.
        report.traces, report.sessions = max(report.traces, 0), max(report.sessions, 0)
        return report

    async def _files_to_read(self, request: Import, report: ImportReport) -> list[LogFile]:
        paths = [*(request.paths or ()), *request.streams]
        if request.paths is None:
            paths += discovery.known_locations(
                {"HOME": os.path.expanduser("~")} | dict(request.env or os.environ)
            )
        files = await asyncio.to_thread(discovery.find_files, paths, request.paths is not None, report.errors)
        report.failed = len(report.errors)
        for file in files:
            file.transient = file.path in request.streams
        if not request.restore:
            await self._store.read(partial(discovery.add_progress, files=files))
        changed = []
        for file in files:
            if discovery.needs_reading(file, request.format):
                changed.append(file)
            elif file.before and file.before.format:
                _count_log(report, file.before.format)
                report.unchanged += 1
            else:
                report.ignored += 1
        return changed

    async def _run_job(self, job: Job, restore: bool, report: ImportReport, left_out: set[str]) -> None:
        async with aclosing(self._workers.run(job)) as batches:
            async for batch in batches:
                outcome = await self._store.write(partial(store_batch, encoded=batch, restore=restore))
                left_out |= outcome.left_out
                report.left_out = len(left_out)
                _count_batch(report, outcome)


def _count_batch(report: ImportReport, outcome: Outcome) -> None:
    report.sessions += outcome.sessions
    report.traces += outcome.traces
    report.revised += outcome.revised
    report.bytes_read += outcome.bytes_read
    for done in outcome.files:
        _count_file(report, done)


def _count_file(report: ImportReport, done: FileDone) -> None:
    if done.progress.format:
        _count_log(report, done.progress.format)
    elif not done.file.named and not done.unreadable:
        report.ignored += 1
        return
    report.failed += bool(done.progress.failed)
    report.skipped += done.skipped
    report.errors += done.errors[: _MAX_PROBLEMS - len(report.errors)]
    report.warnings += done.warnings[: _MAX_PROBLEMS - len(report.warnings)]


def _count_log(report: ImportReport, format: str) -> None:
    report.files += 1
    report.formats[format] = report.formats.get(format, 0) + 1
