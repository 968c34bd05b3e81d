"""Running imports, whether a client asked for them or a log has changed."""

import asyncio
import os
import uuid
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial

from msgspec.structs import replace

from smithd.daemon.ingest import discovery, rereading, sources, title_hints
from smithd.daemon.ingest.batch import LogFile, ParseJob
from smithd.daemon.ingest.dispatch import parsed
from smithd.daemon.ingest.outcome import Outcome
from smithd.daemon.ingest.placing import Placements
from smithd.daemon.ingest.preview import preview_batch
from smithd.daemon.ingest.storing import store_batch
from smithd.daemon.ingest.tally import Tally
from smithd.daemon.ingest.watching import Watcher
from smithd.daemon.memory.methods import Memories
from smithd.daemon.store import fingerprints
from smithd.daemon.store.handlers import Handlers
from smithd.daemon.store.store import Store
from smithd.daemon.tasks.board import Board
from smithd.errors import ValidationError
from smithd.formats import installed_formats
from smithd.protocol.imports import Import, ImportReport, ListSources, Removed, RemoveSource, Sources

# Parsing takes about three times as long as storing, so more would only wait for the one writer.
_MAX_WORKERS = 3
_BYTES_PER_WORKER = 20 << 20
# After this many new traces, the index has enough segments to be worth merging.
_MERGE_AFTER_TRACES = 20_000


class Imports:
    def __init__(self, store: Store, board: Board, memories: Memories) -> None:
        self._store = store
        self._board = board
        self._memories = memories
        self._watcher = Watcher(store, self._catch_up)
        self._running: list[Tally] = []
        # The files that an import has taken on, each with the event of its being done.
        self._taken: dict[str, asyncio.Event] = {}
        # The kept logs that were read again. One that fails waits for the next start.
        self._tried: set[int] = set()
        self._worker_slots = asyncio.Semaphore(2 * _MAX_WORKERS)

    def start(self) -> None:
        self._store.spawn(self._watcher.reload())
        self._store.spawn(self._tallied(Import([]), self._read_outdated))

    def handlers(self) -> Handlers:
        return {
            Import: ("update", self._run),
            ListSources: ("read", self._list_sources),
            RemoveSource: ("update", self._remove_source),
        }

    def progress(self) -> list[ImportReport]:
        return [tally.report for tally in self._running if tally.report.bytes_total]

    def is_busy(self) -> bool:
        """Whether an import of more than a few new lines is under way."""
        return any(report.bytes_total - report.bytes_read > _BYTES_PER_WORKER for report in self.progress())

    async def close(self) -> None:
        await self._watcher.close()

    async def _list_sources(self, request: ListSources) -> Sources:
        return await self._store.read(partial(sources.describe, trouble=self._watcher.trouble))

    async def _remove_source(self, request: RemoveSource) -> Removed:
        _check_paths([request.path])
        removed = await self._store.write(partial(sources.remove, path=request.path))
        await self._watcher.reload()
        return removed

    async def _run(self, request: Import) -> ImportReport:
        formats = await asyncio.to_thread(installed_formats)
        if request.format is not None and request.format not in formats:
            raise ValidationError(
                f"there is no format {request.format!r}; smith reads {', '.join(sorted(formats))}"
            )
        for name in ("format", "user"):
            if getattr(request, name) is not None and request.paths is None:
                raise ValidationError(f"`{name}` needs `paths`")
        _check_paths([*(request.paths or ()), *request.streams])
        return await self._store.spawn(self._tallied(request, self._import_asked))

    def _catch_up(self, paths: list[str], format: str | None) -> asyncio.Future[object]:
        async def import_changed(request: Import, tally: Tally) -> None:
            await self._import_paths(paths, request, tally, named=False)

        return self._store.spawn(self._tallied(Import(paths, format), import_changed))

    async def _read_outdated(self, request: Import, tally: Tally) -> None:
        """A changed file is left to the watcher: if it is not watched, its new lines are not wanted."""
        stamps = await self._store.read(partial(rereading.outdated, config=self._store.settings.current()))
        files, _ = await asyncio.to_thread(discovery.find_files, list(stamps), False)
        unchanged = [file for file in files if stamps.get(file.path, "").startswith(file.stamp)]
        await self._import_taken(unchanged, request, tally, self._import_files)
        others = [LogFile(path, "", 0, 0, False) for path in stamps.keys() - {x.path for x in unchanged}]
        await self._import_taken(others, request, tally, self._read_kept)

    async def _read_kept(
        self, files: list[LogFile], request: Import, tally: Tally, own: dict[str, asyncio.Event]
    ) -> None:
        """Read the outdated copies of these files, but for those that a file itself will stand in for."""
        for copies in await self._store.read(
            partial(rereading.copies_to_read, files=files, tried=self._tried)
        ):
            self._tried.update(copy.kept.key for copy in copies if copy.kept)
            frames = await self._store.read(partial(rereading.frames_of, copies=copies))
            job = ParseJob(copies, None, self._store.settings.checked(), False, frames)
            await self._run_job(job, Import([]), tally, own)

    async def _tallied(
        self, request: Import, work: Callable[[Import, Tally], Awaitable[None]]
    ) -> ImportReport:
        tally = Tally(request.id or str(uuid.uuid4()))
        self._running.append(tally)
        try:
            await work(request, tally)
            if tally.bulk:
                await self._store.learn_words()
        finally:
            self._running.remove(tally)
        if tally.report.traces > _MERGE_AFTER_TRACES and not request.dry_run:
            self._store.spawn(self._store.merge_index())
        return tally.finished()

    async def _import_asked(self, request: Import, tally: Tally) -> None:
        if request.paths is not None:
            watch = partial(self._watch, request.paths, request, known=False) if request.watch else None
            await self._import_paths(
                [*request.paths, *request.streams], request, tally, named=True, then=watch
            )
            return
        env = {"HOME": os.path.expanduser("~")} | dict(request.env or os.environ)
        if not request.dry_run:
            await self._store.write(partial(sources.remember_environment, env=env))
        removed = await self._store.read(sources.removed)
        known = [path for path in discovery.known_locations(env) if path not in removed]
        added = [source for source in await self._store.read(sources.watched) if not source.known]
        paths = [*known, *(source.path for source in added if source.format is None)]
        await self._import_paths(
            paths, request, tally, named=False, then=partial(self._watch, known, request)
        )
        # Only now are the projects known.
        if logs := await self._store.read(partial(sources.in_projects, more=[env.get("PWD", "")])):
            await self._import_paths(
                logs, request, tally, named=False, then=partial(self._watch, logs, request)
            )

    async def _watch(self, paths: list[str], request: Import, known: bool = True) -> None:
        if not request.dry_run:
            await self._store.write(
                partial(sources.add, paths=paths, format=request.format, known=known, user=request.user)
            )
            await self._watcher.reload()

    async def _import_paths(
        self,
        paths: list[str],
        request: Import,
        tally: Tally,
        named: bool,
        then: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """Import what is at these paths. `then` runs once the files are taken, so no watcher takes them."""
        files, problems = await asyncio.to_thread(discovery.find_files, paths, named)
        # A path that is to be watched may appear later.
        tally.count_problems([one for one in problems if not request.watch or os.path.lexists(one.path)])
        if await self._import_taken(files, request, tally, self._import_files, then):
            # The other import may have left its words for later.
            tally.bulk |= named or request.paths is None

    async def _import_taken(
        self,
        files: list[LogFile],
        request: Import,
        tally: Tally,
        work: Callable[[list[LogFile], Import, Tally, dict[str, asyncio.Event]], Awaitable[None]],
        then: Callable[[], Awaitable[None]] | None = None,
    ) -> bool:
        """Work on each file once no other import has it. Return whether any had to be waited for."""
        waited = False
        while files or then:
            busy = [file for file in files if file.path in self._taken]
            own = {file.path: asyncio.Event() for file in files if file.path not in self._taken}
            self._taken |= own
            try:
                if then:
                    await then()
                    then = None
                await work([file for file in files if file.path in own], request, tally, own)
            finally:
                self._release(list(own), own)
            for file in busy:
                if done := self._taken.get(file.path):
                    await done.wait()
            files = await asyncio.to_thread(discovery.looked_at_again, busy) if busy else []
            waited |= bool(busy)
        return waited

    def _release(self, paths: list[str], own: dict[str, asyncio.Event]) -> None:
        for path in paths:
            own.pop(path).set()
            del self._taken[path]

    async def _import_files(
        self, files: list[LogFile], request: Import, tally: Tally, own: dict[str, asyncio.Event]
    ) -> None:
        # With a mistake in it, the file may mean to exclude or mask what is about to be stored.
        config = self._store.settings.checked()
        await self._store.read(partial(sources.give_users, files=files, user=request.user))
        if not request.restore:
            await self._store.read(partial(discovery.add_progress, files=files))
            if not request.dry_run:
                mark = partial(rereading.mark, files=files, format=request.format, config=config)
                if await self._store.read(mark):
                    await self._read_kept(files, request, tally, own)
                    await self._store.read(mark)
        changed = []
        for file in files:
            file.transient = file.path in request.streams
            if discovery.needs_reading(file, request.format, config):
                changed.append(file)
            else:
                tally.count_unchanged(file)
                self._release([file.path], own)
        if not changed:
            return
        size = sum(file.unread for file in changed)
        tally.report.bytes_total += sum(file.size for file in changed)
        workers = min(_MAX_WORKERS, os.cpu_count() or 1, len(changed), 1 + size // _BYTES_PER_WORKER)
        jobs = [
            ParseJob(changed[first::workers], request.format, config, request.dry_run)
            for first in range(workers)
        ]
        ends = await asyncio.gather(
            *(self._run_job(job, request, tally, own) for job in jobs), return_exceptions=True
        )
        for error in filter(None, ends):
            raise error
        if not request.dry_run:
            await self._store.write(partial(title_hints.apply, paths=[file.path for file in changed]))

    async def _run_job(
        self, job: ParseJob, request: Import, tally: Tally, own: dict[str, asyncio.Event]
    ) -> None:
        places: Placements = {}
        again: list[LogFile] = []
        if any(file.is_outdated for file in job.files):
            job.fingerprint_key, job.fingerprints = await self._store.read(fingerprints.among)
        async with self._worker_slots, aclosing(parsed(job)) as batches:
            async for batch in batches:
                if request.dry_run:
                    outcome = await self._store.read(
                        partial(preview_batch, encoded=batch, restore=request.restore, places=places)
                    )
                else:
                    outcome = await self._store.write_then(
                        partial(store_batch, encoded=batch, restore=request.restore, places=places),
                        self._stored,
                    )
                places = outcome.places
                again += outcome.again
                tally.count_batch(outcome)
                self._release([done.file.path for done in outcome.files if not done.file.from_kept], own)
        if again and job.frames:
            await self._run_job(replace(job, files=again), request, tally, own)
        elif again:
            await self._import_files(again, request, tally, own)

    def _stored(self, outcome: Outcome) -> Outcome:
        """Set the timers for what has arrived, and wake those who wait for it."""
        if outcome.merged and outcome.merged.step:
            self._board.publish(outcome.merged.step)
            self._memories.look_again()
        return outcome


def _check_paths(paths: list[str]) -> None:
    for path in paths:
        if not os.path.isabs(path) or "\0" in path:
            raise ValidationError(f"paths must be absolute, and {path!r} is not")
