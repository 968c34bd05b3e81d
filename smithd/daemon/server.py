"""The running daemon: it joins the store, the capabilities and the socket."""

import asyncio
import logging
import os
import signal
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import smithd.daemon.activity.digest
import smithd.daemon.activity.follow
import smithd.daemon.activity.stats
import smithd.daemon.blame.methods
import smithd.daemon.briefing.brief
import smithd.daemon.briefing.caller
import smithd.daemon.export.methods
import smithd.daemon.fixes.methods
import smithd.daemon.ingest.messages
import smithd.daemon.search.methods
import smithd.daemon.store.deleting
import smithd.daemon.store.listing
import smithd.daemon.store.traces
import smithd.daemon.summary.methods
import smithd.daemon.turns.methods  # noqa: F401  (Importing a capability enters its methods in HANDLERS.)
from smithd.config import Settings
from smithd.daemon.activity import tallies
from smithd.daemon.briefing.lessons import index_known
from smithd.daemon.hub.methods import Hub
from smithd.daemon.hub.mirror import Mirror
from smithd.daemon.ingest.jobs import Imports
from smithd.daemon.listener import Listener, file_identity
from smithd.daemon.maintenance.methods import Maintenance
from smithd.daemon.memory.methods import Memories
from smithd.daemon.memory.working import task_ended
from smithd.daemon.peer import Peer
from smithd.daemon.recall.methods import Recaller
from smithd.daemon.store import checkouts
from smithd.daemon.store.handlers import HANDLERS, Effect, Handlers
from smithd.daemon.store.store import Store
from smithd.daemon.store.upgrading import upgrade_sessions
from smithd.daemon.tasks import upgrading
from smithd.daemon.tasks.board import Board
from smithd.daemon.tasks.locks import LockKeeper
from smithd.daemon.turns.background import TurnKeeper
from smithd.errors import SmithError, UnavailableError
from smithd.model import JsonObject
from smithd.paths import Places
from smithd.protocol import openrpc
from smithd.protocol.daemon import Discover, Done, GetStatus, Greeting, Hello, Status, Stop
from smithd.protocol.request import Request
from smithd.version import PROTOCOL, VERSION

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1.0


class Daemon:
    def __init__(self, places: Places, settings: Settings) -> None:
        self._places = places
        self._lock = file_identity(places.lock)
        self._started_at = datetime.now(UTC)
        self._stopping = asyncio.Event()
        self._peers: set[Peer] = set()
        self._store = Store(places.database, settings)
        self._store.spawn(self._store.write(checkouts.note_from_now_on))
        # Queued before the hub's first write, so that no task moves there with its secrets.
        self._store.spawn(self._store.write(upgrade_sessions))
        upgrade = partial(upgrading.upgrade, had_hub=os.path.exists(places.hub_copy))
        self._upgraded = self._store.spawn(self._store.write(upgrade))
        self._board = Board(self._store, on_finish=task_ended)
        self._recaller = Recaller(self._store)
        self._memories = Memories(self._store, self._recaller)
        self._imports = Imports(self._store, self._board, self._memories)
        self._turns = TurnKeeper(self._store, self._imports.is_busy, partial(tallies.prepare, self._store))
        self._maintenance = Maintenance(
            self._store,
            places,
            lambda: self._hub.sharing.mirror if self._hub.sharing else None,
            lambda: self._hub.pull(),
        )
        self._hub: Hub = Hub(self._store, places, self._board, self._after_pull)
        self._listener = Listener(places, settings.current().daemon.allow_uids, self._new_peer)
        # Methods that need more than the store.
        self._own: Handlers = {
            Hello: ("read", self._hello),
            GetStatus: ("read", self._status),
            Discover: ("read", self._discover),
            Stop: ("update", self._stop),
            **self._imports.handlers(),
            **self._board.handlers(),
            **self._recaller.handlers(),
            **self._memories.handlers(),
            **self._maintenance.handlers(),
            **self._hub.handlers(),
            **LockKeeper(self._store).handlers(),
        }

    async def serve(self, on_ready: Callable[[], None]) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)
        try:
            await self._finish_upgrade()
            # So that the first request meets the diaries' new entries, and any damage, if those are quick.
            indexing = self._store.spawn(index_known(self._store, self._places.diaries))
            await asyncio.wait([indexing, self._store.first_check or indexing], timeout=0.5)
            await asyncio.wait([self._board.first_sweep], timeout=2)
            await self._listener.ensure_bound()
            Path(self._places.upgrading).unlink(missing_ok=True)
            on_ready()
            self._imports.start()
            self._turns.start()
            await self._stay()
        finally:
            self._listener.close()
            await asyncio.gather(*(peer.close() for peer in list(self._peers)))
            await self._hub.close()
            self._board.close()
            self._turns.close()
            self._maintenance.close()
            self._memories.close()
            self._recaller.meaning.close()
            await self._imports.close()
            await self._store.close()

    async def _finish_upgrade(self) -> None:
        await asyncio.wait([self._upgraded])
        if self._upgraded.exception():  # It is in the log, and a damaged store must still be served.
            return
        self._store.spawn(self._maintenance.erase_if_due())
        if self._upgraded.result() and self._hub.sharing:
            self._store.spawn(self._upgrade_hub(self._hub.sharing.mirror))

    async def _upgrade_hub(self, mirror: Mirror) -> None:
        """Requests for shared tasks queue behind this. If the hub is away, the next start tries again."""
        if changed := await mirror.forget(partial(upgrading.mask_tasks, spare_held=True)):
            await mirror.erase()
        await self._store.write(partial(upgrading.note_hub_masked, changed=changed))
        await self._maintenance.erase_if_due()

    async def _stay(self) -> None:
        stopping = asyncio.create_task(self._stopping.wait())
        while not stopping.done():
            if file_identity(self._places.lock) != self._lock:
                # The lock no longer keeps a second daemon away.
                log.warning("%s was deleted, so the daemon stops", self._places.lock)
                return
            await self._listener.ensure_bound()
            await asyncio.wait([stopping], timeout=_CHECK_SECONDS)

    async def _after_pull(self) -> None:
        self._memories.look_again()
        await self._maintenance.erase_if_due()

    def _new_peer(self) -> Peer:
        return Peer(self._route, self._listener.admit, self._peers)

    def _route(self, request: Request[Any], uid: int) -> tuple[Effect, Callable[[], Awaitable[Any]]]:
        if request.owner_only and uid != os.geteuid():
            return "read", partial(self._refuse, request)
        if self._hub.sharing and request.method.startswith(("tasks.", "locks.")):
            return self._hub.sharing.route(request, self._locally)
        return self._locally(request)

    def _locally(self, request: Request[Any]) -> tuple[Effect, Callable[[], Awaitable[Any]]]:
        if type(request) in self._own:
            effect, run = self._own[type(request)]
            return effect(request) if callable(effect) else effect, partial(run, request)
        handler = HANDLERS[type(request)]
        return handler.effect, partial(handler.run, self._store, request)

    async def _refuse(self, request: Request[Any]) -> None:
        raise UnavailableError(f"only the daemon's own user may call {request.method}")

    async def _hello(self, request: Hello) -> Greeting:
        return Greeting(os.getpid(), VERSION, PROTOCOL, self._hub.sharing is not None)

    async def _status(self, request: GetStatus) -> Status:
        store = self._store
        store.look_at_health()
        change, pending, imports = store.change, len(store.background), self._imports.progress()
        try:
            query = "SELECT count(*), count(parent), coalesce(sum(trace_count), 0) FROM sessions"
            sessions, subagents, traces = await store.read(lambda db: db.execute(query).get)
        except SmithError:
            if store.damage is None:
                raise
            sessions = subagents = traces = 0
        return Status(
            os.getpid(),
            VERSION,
            PROTOCOL,
            self._hub.sharing is not None,
            socket=self._places.socket,
            database=store.path,
            started_at=self._started_at,
            sessions=sessions,
            subagents=subagents,
            traces=traces,
            pending=pending,
            change=change,
            imports=imports,
            healthy=store.damage is None,
            damage=store.damage,
        )

    async def _discover(self, request: Discover) -> JsonObject:
        return openrpc.document()

    async def _stop(self, request: Stop) -> Done:
        self._stopping.set()
        return Done()
