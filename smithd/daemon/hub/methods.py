"""Joining and leaving a hub, and syncing with it in the background."""

import asyncio
import logging
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from contextvars import Context
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from smithd.daemon.hub import history, membership, mirror
from smithd.daemon.hub.membership import Membership
from smithd.daemon.hub.sealing import Sealer, new_key
from smithd.daemon.hub.server import HistoryServer, Server, Unusable, has_history, open_server, shown
from smithd.daemon.hub.sharing import Sharing
from smithd.daemon.store.handlers import Handlers
from smithd.daemon.store.store import Store
from smithd.daemon.store.writer import Transaction
from smithd.daemon.tasks.board import Board
from smithd.errors import ConflictError, NotFoundError, SmithError, UnavailableError
from smithd.paths import Places
from smithd.protocol import hub
from smithd.protocol.hub import HubStatus, Joined, Synced

log = logging.getLogger(__name__)

# The longest that the hub may take over a claim, and over a batch of history.
_CLAIM_SECONDS, _BATCH_SECONDS = 5, 120
_MERGE_AFTER = 20_000


class Hub:
    def __init__(
        self, store: Store, places: Places, board: Board, after_pull: Callable[[], Awaitable[object]]
    ) -> None:
        self._store = store
        self._board = board
        self._after_pull = after_pull
        self._file, self._copy = Path(places.hub), places.hub_copy
        self._last_key = Path(places.last_hub_key)
        self.sharing: Sharing | None = None
        self._joined: Membership | None = None
        self._history: HistoryServer | None = None
        self._syncing: asyncio.Task[None] | None = None
        self._turn, self._stop = asyncio.Lock(), threading.Event()
        self._last = HubStatus(joined=True)
        if joined := self._chosen(places.hub_from_environment()):
            self._start(joined)

    def _chosen(self, url: str | None) -> Membership | None:
        """The environment wins over an earlier `join`."""
        stored = membership.load(self._file)
        if not url:
            return stored
        if stored and shown(stored.url) != shown(url):
            raise ConflictError(
                f"this home has joined {shown(stored.url)}, and SMITH_HUB_URL names another hub"
            )
        key = os.environ.get("SMITH_HUB_KEY") or (stored.key if stored else None)
        # Its tasks move to the hub, so it stays joined until it leaves.
        membership.save(self._file, joined := Membership(url, key if has_history(url) else None))
        return joined

    def handlers(self) -> Handlers:
        return {
            hub.JoinHub: ("update", lambda request: self._store.answer(self._join(request))),
            hub.LeaveHub: ("update", lambda request: self._store.answer(self._leave())),
            hub.SyncHub: ("update", lambda request: self._store.answer(self._sync_now())),
            hub.GetHubStatus: ("wait", self._status),
            hub.GetHubKey: ("read", self._key),
        }

    def _start(self, joined: Membership) -> None:
        claims = _server(joined.url, _CLAIM_SECONDS)
        self.sharing = Sharing(self._copy, self._store, self._board, claims, self._after_pull)
        self._joined, self._last, self._stop = joined, HubStatus(joined=True), threading.Event()
        if joined.key and isinstance(server := _server(joined.url, _BATCH_SECONDS), HistoryServer):
            self._history = server
            self._syncing = asyncio.create_task(self._keep_syncing(), context=Context())

    async def close(self) -> None:
        self._stop.set()
        sharing, self.sharing, self._joined = self.sharing, None, None
        if self._syncing:
            self._syncing.cancel()
        if sharing:
            await sharing.close()
        server, self._history = self._history, None
        if server and not self._turn.locked():  # Or else a round still uses it, and it closes when that ends.
            server.close()

    async def _join(self, request: hub.JoinHub) -> Joined:
        if self._joined and shown(self._joined.url) != shown(request.url):
            raise ConflictError(
                f"this home has joined {shown(self._joined.url)}; run `smith hub leave` first"
            )
        self._keep_key()
        earlier = membership.load(self._last_key)
        given = request.key or (earlier.key if earlier and earlier.url == shown(request.url) else None)
        key = given or new_key()

        def greet() -> bool:
            with closing(open_server(request.url, _CLAIM_SECONDS)) as server:
                server.call(server.now)
                if not request.history or not isinstance(server, HistoryServer):
                    return False
                if not given:  # A key that the hub has taken must not be lost in a crash.
                    membership.save(self._file.with_suffix(".proposed"), Membership(request.url, key))
                history.check_key(server, Sealer(key))
                return True

        try:
            joined = Membership(request.url, key if await asyncio.to_thread(greet) else None)
            membership.save(self._file, joined)
        finally:
            self._file.with_suffix(".proposed").unlink(missing_ok=True)
        await self.close()
        self._start(joined)
        assert self.sharing
        moved, superseded = await self.sharing.adopt()
        status = asdict(await self._status(request))
        return Joined(**status, made_key=bool(joined.key and not given), moved=moved, superseded=superseded)

    async def _leave(self) -> HubStatus:
        sharing, problem = self._member(), None
        try:
            await self._sync_now()
        except SmithError as error:
            problem = (
                f"the last changes, deletions too, did not reach the hub, nor its own this machine: {error}"
            )
        await sharing.hand_back()
        self._keep_key()
        await self.close()
        async with self._turn:
            await self._store.write(history.stop_syncing)
        self._file.unlink()
        mirror.delete(self._copy)
        return HubStatus(joined=False, problem=problem)

    def _keep_key(self) -> None:
        """It may be the only copy, and joining the same hub again finds it here."""
        if self._joined and self._joined.key:
            membership.save(self._last_key, Membership(shown(self._joined.url), self._joined.key))

    def _member(self) -> Sharing:
        if self.sharing is None:
            raise NotFoundError("this home has joined no hub; `smith hub join URL` does that")
        return self.sharing

    async def _key(self, request: object) -> hub.HubKey:
        self._member()
        if not self._joined or not self._joined.key:
            raise NotFoundError("only tasks and locks are shared with this hub, and those need no key")
        return hub.HubKey(self._joined.key)

    async def _status(self, request: object) -> HubStatus:
        if not self.sharing or not (joined := self._joined):
            return HubStatus(joined=False)
        status = HubStatus(**asdict(self._last))
        status.url, status.history = shown(joined.url), bool(joined.key)
        try:
            await self.sharing.mirror.refresh()
        except SmithError as error:
            status.problem = str(error)
        if status.history:
            status.unsent = await self._store.read(
                lambda db: db.execute(f"SELECT count(*) FROM ({history.WAITING})").get
            )
        return status

    async def _sync_now(self) -> Synced:
        await self._member().adopt()
        await self._member().mirror.refresh()
        await self._member().erase_if_told()
        return await self._sync()

    async def pull(self) -> None:
        """Take in what the hub has, if one is joined, and send nothing."""
        if self.sharing:
            await self.sharing.mirror.refresh()  # It fails sooner than a sync does.
            await self._sync(push=False)

    async def _keep_syncing(self) -> None:
        while True:
            with suppress(SmithError):  # It is logged, and in the status.
                await self._sync()
            await asyncio.sleep(self._store.settings.current().hub.sync_seconds)

    async def _sync(self, push: bool = True) -> Synced:
        loop, store = asyncio.get_running_loop(), self._store

        async def written(job: Callable[[Transaction], Any]) -> Any:
            return await store.write(job)

        def write(job: Callable[[Transaction], Any]) -> Future[Any]:
            return asyncio.run_coroutine_threadsafe(written(job), loop)

        async with self._turn:
            if not (server := self._history) or not self._joined or not self._joined.key:
                return Synced()
            try:
                kept_out = store.settings.checked().hub.exclude
                round = history.Round(
                    store.path, server, Sealer(self._joined.key), write, kept_out, self._stop
                )
                await _in_own_thread(lambda: round.run(push))
            except Exception as error:
                problem = (
                    error if isinstance(error, SmithError) else SmithError(f"the sync failed: {error!r}")
                )
                if self._last.problem != str(problem):
                    log.warning("%s", problem, exc_info=problem is not error)
                self._last.problem = str(problem)
                raise problem from None
            self._last = HubStatus(joined=True, machines=round.machines, synced_at=datetime.now(UTC))
        if round.has_pulled:
            await self._after_pull()
        if round.synced.received > _MERGE_AFTER:
            store.spawn(store.merge_index())
        return round.synced


def _server(url: str, seconds: float) -> Server:
    try:
        return open_server(url, seconds)
    except UnavailableError as error:
        return Unusable(url, str(error))


async def _in_own_thread(work: Callable[[], None]) -> None:
    """Unlike `to_thread`, it does not keep a stopping daemon waiting for a hub that hangs."""
    done: Future[None] = Future()

    def run() -> None:
        done.set_running_or_notify_cancel()
        try:
            work()
            done.set_result(None)
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=run, name="sync", daemon=True).start()
    await asyncio.wrap_future(done)
