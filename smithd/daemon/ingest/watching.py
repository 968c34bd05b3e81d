"""Noticing that logs have changed. The system's events are only hints, so a slow rescan backs them up."""

import asyncio
import logging
import os
import time
from collections.abc import Callable

from smithd.daemon.ingest import live_logs, sources
from smithd.daemon.ingest.discovery import is_scratch
from smithd.daemon.ingest.sources import Watched
from smithd.daemon.store.store import Store

log = logging.getLogger(__name__)

RESCAN_SECONDS = 120.0
# Where the system gives no events, as when it has run out of watches.
POLL_SECONDS = 10.0
# How often to look whether a source has appeared or been recreated, and whether a live log has grown.
_ROOTS_SECONDS = 2.0
# A file that is written into a new folder before that is watched gives no event.
_NEW_FOLDER_SECONDS = 0.2
_DATABASE_SIDE_FILES = ("-wal", "-journal")

# Starts importing what has changed at and below these paths, as this format if one is given.
Importer = Callable[[list[str], str | None], asyncio.Future[object]]
# A source's real path, and the identity of the folder to watch for it.
Root = tuple[str, bool, int, Watched]


class Watcher:
    def __init__(self, store: Store, start_import: Importer) -> None:
        self._store = store
        self._start_import = start_import
        self._sources: list[Watched] = []
        self._roots: list[Root] = []
        self._changed: set[str] = set()
        self._live = live_logs.LiveLogs()
        self._has_imported = False
        self._wake = asyncio.Event()
        self._stop_listening = asyncio.Event()
        self._listeners: list[asyncio.Task[None]] = []
        self._tasks: list[asyncio.Task[None]] = []
        self.trouble: str | None = None

    async def reload(self) -> None:
        """Take up the stored sources, and begin to catch up with them."""
        self._sources = await self._store.read(sources.watched)
        if self._sources and not self._tasks:
            self._tasks = [
                asyncio.create_task(self._keep_roots()),
                asyncio.create_task(self._import_changes()),
            ]
        self._renew_roots()
        # The listeners' catching up must count as pending before this no longer does.
        for _ in range(3):
            await asyncio.sleep(0)

    async def close(self) -> None:
        self._stop_listening.set()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, *self._listeners, return_exceptions=True)

    async def _keep_roots(self) -> None:
        rescanned = time.monotonic()
        while True:
            await asyncio.sleep(_ROOTS_SECONDS)
            self._renew_roots()
            self._note(self._live.changed())
            if self._has_imported:
                self._has_imported = False
                self._store.spawn(self._renew_live_logs())
            if time.monotonic() - rescanned > (POLL_SECONDS if self.trouble else RESCAN_SECONDS):
                rescanned = time.monotonic()
                self._import([path for path, *_ in self._roots])
                self._store.spawn(self._watch_new_places())

    async def _renew_live_logs(self) -> None:
        self._live.paths = await self._store.read(live_logs.latest)

    async def _watch_new_places(self) -> None:
        if new := await self._store.read(sources.new_places):
            await self._store.write(lambda tx: sources.add(tx, new, None, known=True))
            await self.reload()

    def _renew_roots(self) -> None:
        roots = [root for source in self._sources if (root := _root_of(source))]
        if roots == self._roots:
            return
        self._roots = roots
        self._stop_listening.set()
        self._stop_listening, self.trouble = asyncio.Event(), None
        # A file is watched through its folder, since editors and databases replace files.
        folders = {path for path, is_folder, *_ in roots if is_folder}
        parents = {os.path.dirname(path) for path, is_folder, *_ in roots if not is_folder}
        self._listeners = [task for task in self._listeners if not task.done()] + [
            asyncio.create_task(self._listen(paths, recursive, self._stop_listening))
            for paths, recursive in ((folders, True), (parents, False))
            if paths
        ]

    async def _listen(self, folders: set[str], recursive: bool, stop: asyncio.Event) -> None:
        from watchfiles import Change, awatch

        events = awatch(
            *folders,
            watch_filter=None,
            debounce=150,
            step=100,
            stop_event=stop,
            recursive=recursive,
            rust_timeout=0,
            ignore_permission_denied=True,
        )
        # The watches stand once the loop below first waits. What changed before that gave no event.
        asyncio.get_running_loop().call_soon(
            self._import, [path for path, is_folder, *_ in self._roots if is_folder == recursive]
        )
        try:
            async for batch in events:
                self._note({path for _, path in batch})
                if any((Change.deleted, folder) in batch for folder in folders):
                    self._roots = []  # Its watch is gone, even if a new folder has its name and inode.
        except FileNotFoundError:
            self._roots = []  # One went away meanwhile, so they are looked at again.
        except (OSError, RuntimeError) as error:
            self.trouble = f"changes are only looked for every {POLL_SECONDS:.0f} s: {error}"
            log.warning("%s", self.trouble)

    def _note(self, paths: set[str], again: bool = True) -> None:
        for path in paths:
            if path.endswith(_DATABASE_SIDE_FILES):
                path = path.rpartition("-")[0]
            if self._root_around(path) and os.path.exists(path):
                self._changed.add(path)
                self._wake.set()
                if again and os.path.isdir(path):
                    asyncio.get_running_loop().call_later(_NEW_FOLDER_SECONDS, self._note, {path}, False)

    async def _import_changes(self) -> None:
        while await self._wake.wait():
            self._wake.clear()
            changed, self._changed = self._changed, set()
            # One import at a time gathers the changes that come meanwhile. A long one holds up no others.
            if imports := self._import(sorted(changed)):
                await asyncio.wait(imports, timeout=0.2)

    def _import(self, paths: list[str]) -> list[asyncio.Future[object]]:
        by_format: dict[str | None, list[str]] = {}
        for path in paths:
            if root := self._root_around(path):
                real, *_, source = root
                # Through the source's links, beside which a tool may keep more.
                if not is_scratch(found_at := source.path + path.removeprefix(real), source.path):
                    by_format.setdefault(source.format, []).append(found_at)
        imports = [self._start_import(paths, format) for format, paths in by_format.items()]
        for each in imports:
            each.add_done_callback(self._imported)
        return imports

    def _imported(self, done: asyncio.Future[object]) -> None:
        self._has_imported = True

    def _root_around(self, path: str) -> Root | None:
        holding = (root for root in self._roots if f"{path}/".startswith(f"{root[0]}/"))
        return max(holding, key=lambda root: len(root[0]), default=None)


def _root_of(source: Watched) -> Root | None:
    if not os.path.exists(source.path):
        return None
    path = os.path.realpath(source.path)
    is_folder = os.path.isdir(path)
    try:
        return path, is_folder, os.stat(path if is_folder else os.path.dirname(path)).st_ino, source
    except OSError:
        return None
