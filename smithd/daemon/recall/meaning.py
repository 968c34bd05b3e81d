"""Meaning: which model is on, the job that embeds what was said, and the vector of a question."""

import asyncio
import logging
import os
import time
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

import apsw
import msgspec
from msgspec import Struct

from smithd.daemon.matching.passages import starts_of
from smithd.daemon.recall import vectors
from smithd.daemon.recall.candidates import READ_CHARACTERS
from smithd.daemon.recall.embedder import Described, Embedder
from smithd.daemon.recall.vectors import Packed
from smithd.daemon.search.tiers import TEXT
from smithd.daemon.store import keys, state
from smithd.daemon.store.handlers import Handlers
from smithd.daemon.store.store import Store
from smithd.daemon.store.values import to_json
from smithd.daemon.store.writer import Transaction
from smithd.errors import ConflictError, SmithError, UnavailableError, ValidationError
from smithd.protocol.recall import DisableSemantic, EnableSemantic, GetSemantic, Semantic

log = logging.getLogger(__name__)

# In passages.
_BATCH = 64
# The model reads no further into a question.
_CHARACTERS = 1500
_RETRY_SECONDS = 60
# Recall goes on without the model after this long.
_QUESTION_SECONDS = 10

# An entry's key, change number and passages.
Waiting = tuple[int, int, list[str]]


class Chosen(Struct):
    """The model that is on, as the store keeps it."""

    name: str
    folder: str
    query_prefix: str
    text_prefix: str
    described: Described


class Asked(NamedTuple):
    """A question's vector, and the cosine that means nothing."""

    vector: Packed
    unrelated: float = 0.0


class _Running(NamedTuple):
    chosen: Chosen
    # Two processes, so that a question never waits behind a batch at the lowest priority.
    for_texts: Embedder
    for_questions: Embedder


class Meaning:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._running: _Running | None = None
        self._job: asyncio.Future[None] | None = None
        self._problem: str | None = None
        self._retry_at = 0.0
        self._resumed = store.spawn(self._resume())
        store.on_commit.append(self._wake)

    def handlers(self) -> Handlers:
        return {
            EnableSemantic: ("update", self._enable),
            DisableSemantic: ("update", self._disable),
            GetSemantic: ("read", self._status),
        }

    async def is_on(self) -> bool:
        await asyncio.shield(self._resumed)
        return self._running is not None

    async def of_question(self, text: str) -> Asked | None:
        if not (running := self._running) or not text.strip():
            return None
        # An abandoned question, as on each keystroke, must not end the process.
        embedding = self._store.spawn(
            running.for_questions.embed([running.chosen.query_prefix + text[:_CHARACTERS]])
        )
        try:
            (vector,) = await asyncio.wait_for(asyncio.shield(embedding), _QUESTION_SECONDS)
        except TimeoutError:
            raise UnavailableError(f"the model took over {_QUESTION_SECONDS} seconds") from None
        return Asked(vector, running.chosen.described.unrelated)

    def close(self) -> None:
        self._use(None)

    async def _resume(self) -> None:
        self._use(await self._store.read(_chosen))

    def _use(self, chosen: Chosen | None) -> None:
        if self._job:
            self._job.cancel()
        if self._running:
            self._running.for_texts.stop()
            self._running.for_questions.stop()
        self._running, self._job, self._problem, self._retry_at = None, None, None, 0.0
        if chosen:
            process = partial(Embedder, chosen.folder, chosen.described.fingerprint)
            self._running = _Running(chosen, process(19, 60), process(0, 1800))
            self._wake()

    def _wake(self) -> None:
        if self._running and (not self._job or self._job.done()) and time.monotonic() >= self._retry_at:
            self._job = self._store.spawn(self._embed(self._running))

    async def _embed(self, running: _Running) -> None:
        store, prefix = self._store, running.chosen.text_prefix
        # More writes are likely to follow.
        await asyncio.sleep(0.2)
        try:
            while True:
                change = store.change
                if batch := await store.read(_waiting):
                    found = await running.for_texts.embed(
                        [prefix + x for _, _, texts in batch for x in texts]
                    )
                    await store.write(partial(_keep, running.chosen, batch, found))
                elif change == store.change:
                    break
                self._problem = None
        except SmithError as error:
            log.error("embedding has stopped: %s", error)
            self._problem, self._retry_at = str(error), time.monotonic() + _RETRY_SECONDS
            asyncio.get_running_loop().call_later(_RETRY_SECONDS + 1, self._wake)

    async def _enable(self, request: EnableSemantic) -> Semantic:
        if not os.path.isabs(request.folder) or not os.path.isdir(request.folder):
            raise ValidationError(f"`folder` must be the whole path of a folder, not {request.folder!r}")
        trial = Embedder(request.folder, None, 0, 60)
        try:
            described = await trial.describe()
        except UnavailableError as error:
            raise ValidationError(str(error)) from error
        finally:
            trial.stop()
        name = request.name or request.folder
        await self._switch(Chosen(name, request.folder, request.query_prefix, request.text_prefix, described))
        return await self._status(request)

    async def _disable(self, request: DisableSemantic) -> Semantic:
        await self._switch(None)
        return await self._status(request)

    async def _switch(self, chosen: Chosen | None) -> None:
        await asyncio.shield(self._resumed)
        await self._store.write_then(partial(_choose, chosen), lambda _: self._use(chosen))

    async def _status(self, request: object) -> Semantic:
        def read(db: apsw.Connection) -> Semantic:
            chosen = _chosen(db)
            counts = db.execute(
                "SELECT (SELECT count(DISTINCT key) FROM vectors), (SELECT count(*) FROM unembedded)"
            ).get
            if chosen:
                return Semantic(chosen.name, chosen.described.dimensions, counts[0], counts[1], self._problem)
            return Semantic(None, vectors.dimensions(db), *counts)

        return await self._store.read(read)


def _chosen(db: apsw.Connection) -> Chosen | None:
    stored = state.get(db, "model")
    return msgspec.json.decode(stored, type=Chosen) if stored else None


def _embeds_alike(one: Chosen | None, other: Chosen | None) -> bool:
    if not one or not other:
        return False
    return (one.described.fingerprint, one.text_prefix) == (other.described.fingerprint, other.text_prefix)


def _choose(chosen: Chosen | None, tx: Transaction) -> None:
    before = _chosen(tx.db)
    if chosen and not before and vectors.dimensions(tx.db):
        raise ConflictError("the store has vectors of your own; `smith semantic disable` deletes them")
    if not _embeds_alike(before, chosen):
        tx.db.execute("DELETE FROM vectors; DELETE FROM unembedded")
        state.drop(tx.db, "model")
        if chosen:
            tx.db.execute("INSERT INTO unembedded SELECT key FROM entries WHERE key < ?", (keys.SAID_END,))
    if chosen:
        state.put(tx.db, "model", to_json(chosen))


def _waiting(db: apsw.Connection) -> list[Waiting]:
    """The newest entries that have no vectors."""
    query = f"""
        SELECT e.key, e.change, substr({TEXT}, 1, ?)
        FROM unembedded u CROSS JOIN entries e ON e.key = u.key ORDER BY u.key LIMIT ?"""
    batch, count = [], 0
    for key, change, text in list(db.execute(query, (READ_CHARACTERS, _BATCH))):
        if count < _BATCH:
            batch.append((key, change, [text[a:b] for a, b in pairwise([*starts_of(text), len(text)])]))
            count += len(batch[-1][2])
    return batch


def _keep(chosen: Chosen, batch: list[Waiting], found: list[Packed], tx: Transaction) -> None:
    if not _embeds_alike(chosen, _chosen(tx.db)):
        return
    made = iter(found)
    for key, change, passages in batch:
        its = list(islice(made, len(passages)))
        # Meanwhile the entry may have gone, and another have taken its key.
        if tx.db.execute("SELECT change FROM entries WHERE key = ?", (key,)).get == change:
            vectors.put(tx, key, its)
            tx.db.execute("DELETE FROM unembedded WHERE key = ?", (key,))
