"""The methods that forget, redact and back up. They run one at a time."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

import apsw

from smithd.daemon.maintenance import backups, erasing, kept, removing, rewriting
from smithd.daemon.maintenance.rewriting import KINDS, LOCKS, TASKS, Kind
from smithd.daemon.store import continuations, entries, state
from smithd.daemon.store.blanking import Blanker
from smithd.daemon.store.handlers import Handlers
from smithd.daemon.store.store import Store
from smithd.daemon.store.values import from_micros, now_micros, to_json
from smithd.daemon.store.writer import Transaction
from smithd.daemon.tasks import rows as task_rows
from smithd.errors import ConflictError, SmithError, UnavailableError, ValidationError
from smithd.masking import Masker, masker_for
from smithd.paths import Places
from smithd.protocol.maintenance import Backup, Forget, Forgotten, MakeBackup, Redact
from smithd.text import one_line

T = TypeVar("T")

_BATCH = 1000
_DAY_MICROS = 86_400 * 10**6
_RETENTION_SECONDS = 3600
_FILTERS = [name for name in Forget.__struct_fields__ if name not in ("text", "dry_run")]


class Shared(Protocol):
    """A hub's tasks and locks."""

    async def forget(self, job: Callable[[Transaction], T]) -> T: ...

    async def erase(self) -> None: ...


class Maintenance:
    def __init__(
        self,
        store: Store,
        places: Places,
        shared: Callable[[], Shared | None],
        pull: Callable[[], Awaitable[None]],
    ) -> None:
        self._shared = shared
        self._pull = pull
        self._store = store
        self._places = places
        # A backup's snapshot would keep the old bytes in the WAL.
        self._lock = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None
        self._each_hour()

    def handlers(self) -> Handlers:
        # Each goes on to its end, also if its client leaves.
        answer = self._store.answer
        return {
            Forget: ("update", lambda request: answer(self._after_pulling(partial(self._forget, request)))),
            Redact: ("update", lambda request: answer(self._after_pulling(partial(self._redact, request)))),
            MakeBackup: ("update", lambda request: answer(self._back_up(request))),
        }

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _each_hour(self) -> None:
        self._store.spawn(self._keep_house())
        self._timer = asyncio.get_running_loop().call_later(_RETENTION_SECONDS, self._each_hour)

    async def _keep_house(self) -> None:
        """Finish an erasing that was cut off, and drop what has passed the retention period."""
        async with self._lock:
            config = self._store.settings.checked()
            if excluded := await self._store.read(partial(kept.excluded, config=config)):
                await self._store.write(partial(kept.drop_excluded, ids=excluded))
            if days := config.retention.days:
                # By whole days, since each erasing goes through the whole file.
                old = Forget(until=from_micros((now_micros() // _DAY_MICROS - days) * _DAY_MICROS))
                if (
                    await self._store.read(lambda db: removing.select(db, old, True))
                ) != removing.Selection():
                    await self._remove(old, retention=True)
            await self._erase()

    async def erase_if_due(self) -> None:
        async with self._lock:
            await self._erase()

    async def _after_pulling(self, work: Callable[[], Awaitable[Forgotten]]) -> Forgotten:
        """What is on the hub but not yet here would otherwise arrive afterwards, untouched."""
        warning = None
        try:
            await self._pull()
        except SmithError as error:
            warning = f"what is only on the hub was left as it is, so do this again later: {error}"
        told = await work()
        told.warning = told.warning or warning
        return told

    async def _forget(self, request: Forget) -> Forgotten:
        filters = [name for name in _FILTERS if getattr(request, name) is not None]
        if request.text is not None:
            if filters:
                raise ValidationError(f"`text` is blanked everywhere, so it cannot go with `{filters[0]}`")
            return await self._rewrite(
                Blanker(request.text, masker_for(self._store.settings.current().masking)), request.dry_run
            )
        if not filters:
            raise ValidationError(
                "say what to forget: `session`, `project`, `user`, `since`, `until` or `text`"
            )
        if request.memory and filters != ["memory"]:
            raise ValidationError("`memory` goes with nothing else")
        if request.trace and filters != ["session", "trace"]:
            raise ValidationError("`trace` goes with `session`, and with nothing else")
        async with self._lock:
            await self._erase()  # This may repeat a forget that failed after its deletion.
            selected = await self._store.read(lambda db: removing.select(db, request))
            told = await self._store.read(lambda db: removing.report(db, removing.select(db, request)))
            if not request.dry_run:
                await self._remove(request, retention=False)

            def shared_tasks(tx: Transaction) -> Forgotten:
                found = (
                    task_rows.select(tx.db, str(where), where.values) if (where := selected.of_tasks) else []
                )
                return Forgotten(tasks=len(found) if request.dry_run else removing.remove_tasks(tx, found))

            return await self._finish(told, request.dry_run, shared_tasks)

    async def _remove(self, request: Forget, retention: bool) -> None:
        """Much is removed in several transactions, so that other writes get between."""
        plan = await self._store.read(
            lambda db: removing.in_steps(db, removing.select(db, request, retention))
        )
        for ids in plan[:-1]:
            await self._store.write(partial(_remove, request, retention, ids))
        # The last also takes what has come meanwhile.
        await self._store.write(partial(_remove, request, retention, None))

    async def _redact(self, request: Redact) -> Forgotten:
        if not (config := self._store.settings.checked().masking).enabled:
            raise ConflictError("masking is turned off in config.toml")
        return await self._rewrite(masker_for(config), request.dry_run)

    async def _rewrite(self, masker: Masker, dry_run: bool) -> Forgotten:
        async with self._lock:
            found, told = await self._store.read(partial(_find, masker))
            if not dry_run:
                for kind, keys in zip(KINDS, found, strict=True):
                    # Writing the other records has moved entries, so those are looked for again.
                    if kind.table == "entries" and any(found[:-1]):
                        keys = await self._store.read(lambda db: [*rewriting.affected(db, KINDS[-1], masker)])
                    for start in range(0, len(keys), _BATCH):
                        await self._store.write(partial(_write, kind, masker, keys[start : start + _BATCH]))
            # These come last, since from now on no import brings the text into them.
            config = self._store.settings.current()
            found_logs = await self._store.read(partial(kept.affected, masker=masker, config=config))
            told.logs = len({log.path for log in found_logs})
            told.elsewhere += [log.path for log in found_logs]
            if not dry_run:
                for log in found_logs:
                    await self._store.write(partial(kept.rewrite, log=log, masker=masker, config=config))
                # Its bytes may linger from something that was deleted earlier.
                await self._store.write(lambda tx: state.mark_for_erasing(tx.db))
            return await self._finish(told, dry_run, partial(_rewrite_shared, masker, dry_run))

    async def _finish(
        self, told: Forgotten, dry_run: bool, on_hub: Callable[[Transaction], Forgotten]
    ) -> Forgotten:
        """`on_hub` does the same to the shared tasks and locks. No hub holds up the erasing here."""
        if shared := self._shared():
            try:
                there = await shared.forget(on_hub)
                told.tasks, told.ids = told.tasks + there.tasks, sorted({*told.ids, *there.ids})
                if not dry_run:
                    await shared.erase()
                if there.tasks and not dry_run:
                    await self._store.write(lambda tx: state.mark_for_erasing(tx.db))
            except UnavailableError as error:
                told.warning = f"the shared tasks were left as they are, so do this again later: {error}"
        told.safety_copies = [str(path) for path in erasing.safety_copies(self._places)]
        query = "SELECT substr(name, 7) FROM state WHERE name GLOB 'diary *' AND ?"
        diaries = await self._store.read(lambda db: [path for (path,) in db.execute(query, (told.lessons,))])
        elsewhere = told.elsewhere + diaries + backups.made_so_far(self._places)
        elsewhere += [str(path) for path in Path(self._places.home).glob("outbox/**/*.json")]
        told.elsewhere = [path for path in dict.fromkeys(elsewhere) if os.path.exists(path)]
        if not dry_run:
            await self._erase()
        return told

    async def _erase(self) -> None:
        await erasing.erase_if_marked(self._store, self._places)

    async def _back_up(self, request: MakeBackup) -> Backup:
        async with self._lock:
            return await asyncio.to_thread(backups.back_up, self._places, request)


def _remove(request: Forget, history_only: bool, only: list[str] | None, tx: Transaction) -> None:
    selected = removing.select(tx.db, request, history_only, only)
    if selected != removing.Selection():
        removing.remove(tx, selected, history_only)
        state.mark_for_erasing(tx.db, store_only=history_only)


def _find(masker: Masker, db: apsw.Connection) -> tuple[list[list[Any]], Forgotten]:
    found, told = [[*rewriting.affected(db, kind, masker)] for kind in KINDS], Forgotten()
    for kind, keys in zip(KINDS, found, strict=True):
        if kind.counted:
            setattr(told, kind.counted, len(keys))
    query = """SELECT e.type, s.id, log, e.key FROM json_each(?)
        CROSS JOIN entries e ON e.key = value LEFT JOIN sessions s ON s.key = e.session"""
    rows = list(db.execute(query, (to_json(found[-1]),)))
    told.traces, told.lessons = (sum(row[0] == type for row in rows) for type in ("trace", "diary"))
    logs = {session: log for _, session, log, _ in rows if session}
    told.elsewhere = [*filter(None, logs.values()), *continuations.logs_written_of(db, logs)]
    for type, session, _, key in rows[: removing.EXAMPLES]:
        (stored,) = entries.select(db, "key = ?", (key,))
        new = rewriting.rewritten(db, masker, stored)
        text, hidden = stored.entry.content, new.masked or new.content
        start = max(
            next((n for n, pair in enumerate(zip(text, hidden, strict=False)) if len({*pair}) > 1), 0) - 30, 0
        )
        told.examples.append(f"{session or type}: {one_line(hidden[start:], 100)}")
    told.ids = _ids_with_it(masker, db)
    return found, told


def _ids_with_it(masker: Masker, db: apsw.Connection) -> list[str]:
    if not isinstance(masker, Blanker):
        return []
    query = """SELECT id FROM sessions WHERE instr(lower(id), ?1)
        UNION SELECT name FROM namespaces WHERE instr(lower(name), ?1)
        UNION SELECT session FROM tasks WHERE instr(lower(session), ?1)
        UNION SELECT id FROM entries WHERE position NOT NULL AND instr(lower(id), ?1)"""
    return [id for (id,) in db.execute(query, (masker.clues[0],)) if masker.text(id) != id][:100]


def _rewrite_shared(masker: Masker, dry_run: bool, tx: Transaction) -> Forgotten:
    tasks, locks = (list(rewriting.affected(tx.db, kind, masker)) for kind in (TASKS, LOCKS))
    for kind, keys in () if dry_run else ((TASKS, tasks), (LOCKS, locks)):
        for key in keys:
            if write := kind.rewrite(tx.db, masker, key):
                write(tx)
    return Forgotten(tasks=len(tasks), ids=_ids_with_it(masker, tx.db))


def _write(kind: Kind, masker: Masker, keys: list[Any], tx: Transaction) -> None:
    for key in keys:
        if write := kind.rewrite(tx.db, masker, key):
            write(tx)
    state.mark_for_erasing(tx.db)
