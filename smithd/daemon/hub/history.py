"""One round of syncing history: read the other machines' logs, and then append to this one's.

It runs on a thread of its own, and may be cut off anywhere: a cursor commits with what it accounts for,
and a parcel that is sent twice changes nothing.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import Any

import apsw
import msgspec

from smithd.config import is_among
from smithd.daemon.hub import receiving
from smithd.daemon.hub.parcels import Parcel, memory_id, parcels_of
from smithd.daemon.hub.receiving import Arrival, Taken
from smithd.daemon.hub.sealing import Sealer
from smithd.daemon.hub.server import HistoryServer, Sealed
from smithd.daemon.store import state
from smithd.daemon.store.connection import open_reader
from smithd.daemon.store.values import from_json, to_json
from smithd.daemon.store.writer import Transaction
from smithd.errors import ConflictError, UnavailableError
from smithd.protocol.hub import Synced

# Compressed bytes for one exchange with the hub, and traces for one transaction here.
_BATCH_BYTES, _BATCH_PARCELS, _BATCH_TRACES = 2 << 20, 1000, 5000

Write = Callable[[Callable[[Transaction], Any]], Future[Any]]

_DECODER = msgspec.msgpack.Decoder(Parcel)
WAITING = """
    SELECT name FROM unsent UNION
    SELECT id FROM sessions INDEXED BY sessions_to_send WHERE change > sent"""


def check_key(server: HistoryServer, sealer: Sealer) -> None:
    if server.call(server.settle, "key", sealer.check) != sealer.check:
        raise ConflictError(
            "this hub's history has another key: run `smith hub key` on a machine that has joined, "
            "and join with that in SMITH_HUB_KEY, or with --tasks-only"
        )


class Round:
    def __init__(
        self,
        database: str,
        server: HistoryServer,
        sealer: Sealer,
        write: Write,
        kept_out: list[str],
        stop: threading.Event,
    ) -> None:
        self._database = database
        self._server = server
        self._sealer = sealer
        self._write = write
        self._kept_out = kept_out
        self._stop = stop
        self._cursors: dict[str, int] = {}
        self._machine = ""
        self.synced = Synced()
        self.machines = 0
        self.has_pulled = False

    def run(self, push: bool) -> None:
        self._server.look_for_loss()
        check_key(self._server, self._sealer)
        heads = self._server.call(self._server.heads)
        with closing(open_reader(self._database)) as db:
            self._begin(db, heads)
            self._pull(heads)
            if push:
                self._push(db)
        self.machines = len({*heads, self._machine})

    def _go_on(self) -> None:
        if self._stop.is_set():
            raise UnavailableError("the sync was stopped")

    def _begin(self, db: apsw.Connection, heads: dict[str, int]) -> None:
        hub, self._machine, kept_out = from_json(state.get(db, "hub"), [None] * 3)
        self._cursors = dict(db.execute("SELECT machine, number FROM hub_cursors"))
        # The hub is another one, or has lost entries, whose numbers will be used again.
        anew = hub != self._server.hub_id or any(
            heads.get(each, 0) < number for each, number in self._cursors.items()
        )
        if anew:
            self._machine, self._cursors = os.urandom(8).hex(), {}
        if anew or kept_out != self._kept_out:
            self._write(
                partial(_send_everything, [self._server.hub_id, self._machine, self._kept_out], anew)
            ).result()

    def _pull(self, heads: dict[str, int]) -> None:
        """Its own log too, which a restored home lacks the end of, and a copied home also writes."""
        storing: Future[Taken] | None = None
        for machine, head in heads.items():
            while self._cursors.get(machine, 0) < head:
                for arrivals, number in self._batches(machine):
                    # The next batch has been made ready meanwhile.
                    self.synced.received += storing.result().records if storing else 0
                    storing = self._write(partial(_store, arrivals, machine, number))
                    self._cursors[machine], self.has_pulled = number, True
        self.synced.received += storing.result().records if storing else 0

    def _batches(self, machine: str) -> Iterator[tuple[list[Arrival], int]]:
        self._go_on()
        found = self._server.call(self._server.entries, machine, self._cursors.get(machine, 0), _BATCH_BYTES)
        if not found:
            raise UnavailableError("the hub has lost entries during the sync")
        arrivals, count = list[Arrival](), 0
        for number, tag, data in found:
            if data:
                arrivals.append(receiving.prepare(_DECODER.decode(self._sealer.open(tag, data))))
                count += len(arrivals[-1].traces) + 10
            if count >= _BATCH_TRACES or number == found[-1].number:
                yield arrivals, number
                arrivals, count = [], 0

    def _push(self, db: apsw.Connection) -> None:
        # Only what this machine had taken in before it read a session is in that session's new copy.
        merged = dict(self._cursors)
        sealed, size = list[tuple[bytes, bytes]](), 0
        done: list[tuple[str, int | None, int | None]] = []
        # The tags whose earlier entries go: all of them, or only this machine's.
        replaced, withdrawn = list[bytes](), list[bytes]()

        def flush() -> None:
            self._append(sealed)
            for tags, cursors in (
                (replaced, merged),
                (withdrawn, {self._machine: merged.get(self._machine, 0)}),
            ):
                if tags and cursors:
                    self._server.call(self._server.purge, tags, cursors)
            self._write(
                partial(_mark_sent, [*done], self._machine, self._cursors.get(self._machine, 0))
            ).result()
            for each in (sealed, done, replaced, withdrawn):
                each.clear()

        # A fork comes after the session that holds its beginning, so that others can drop their copies of it.
        forks_last = "EXISTS (SELECT 1 FROM inherited WHERE session = name)"
        for (name,) in list(db.execute(f"SELECT name FROM ({WAITING}) ORDER BY {forks_last}, name")):
            self._go_on()
            tag = self._sealer.tag(name)
            with db:
                change = db.execute("SELECT change FROM sessions WHERE id = ?", (name,)).get
                stamp = db.execute("SELECT stamp FROM unsent WHERE name = ?", (name,)).get
                parcel = None
                for parcel in parcels_of(db, name, stamp is not None, partial(is_among, self._kept_out)):
                    if size > _BATCH_BYTES or len(sealed) >= _BATCH_PARCELS:
                        flush()
                        size = 0
                    sealed.append((tag, self._sealer.seal(tag, msgspec.msgpack.encode(parcel))))
                    size += len(sealed[-1][1])
                    self.synced.sent += len(parcel.traces) + bool(memory_id(name))
            done.append((name, change, stamp))
            if parcel and stamp is not None:
                (withdrawn if parcel.partial else replaced).append(tag)
        if done:
            flush()

    def _append(self, sealed: list[tuple[bytes, bytes]]) -> None:
        server, machine = self._server, self._machine
        while sealed:
            last = self._cursors.get(machine, 0)
            if server.call(
                server.append, machine, [Sealed(last + n, *each) for n, each in enumerate(sealed, 1)]
            ):
                self._cursors[machine] = last + len(sealed)
                return
            # A copy of this home has written there, or a reply was lost.
            self._pull({machine: server.call(server.heads)[machine]})


def _send_everything(membership: list[Any], anew: bool, tx: Transaction) -> None:
    state.put(tx.db, "hub", to_json(membership))
    state.put(tx.db, "syncing", 1)
    tx.db.execute(
        """UPDATE sessions SET sent = 0;
        INSERT OR REPLACE INTO unsent SELECT session, random()
            FROM tombstones WHERE session != '' AND life >= 0 GROUP BY session;
        INSERT OR REPLACE INTO unsent SELECT char(1) || id, random()
            FROM (SELECT id FROM memories UNION SELECT id FROM gone_memories);
        DELETE FROM hub_cursors WHERE ?""",
        (anew,),
    )


def _store(arrivals: list[Arrival], machine: str, number: int, tx: Transaction) -> Taken:
    taken = receiving.take(tx, arrivals)
    tx.db.execute("INSERT OR REPLACE INTO hub_cursors VALUES (?, ?)", (machine, number))
    if taken.must_erase:
        state.mark_for_erasing(tx.db, store_only=True)
    return taken


def _mark_sent(
    done: list[tuple[str, int | None, int | None]], machine: str, number: int, tx: Transaction
) -> None:
    tx.db.executemany("UPDATE sessions SET sent = ?2 WHERE id = ?1", [each[:2] for each in done if each[1]])
    tx.db.executemany(
        "DELETE FROM unsent WHERE name = ? AND stamp = ?", [(name, stamp) for name, _, stamp in done]
    )
    tx.db.execute("INSERT OR REPLACE INTO hub_cursors VALUES (?, ?)", (machine, number))


def stop_syncing(tx: Transaction) -> None:
    state.drop(tx.db, "hub")
    state.put(tx.db, "syncing", 0)
    tx.db.execute("DELETE FROM hub_cursors; DELETE FROM unsent")
