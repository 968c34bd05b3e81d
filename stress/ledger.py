"""Work for a daemon that is about to fail, and a record of what it acknowledged."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import apsw

from smithd.client.connection import Connection
from smithd.daemon.maintenance import checking
from smithd.daemon.store.connection import open_reader
from smithd.errors import NotFoundError, SmithError, StorageError
from stress.harness import Home, Row, none_of, prose, write_log

Params = dict[str, Any]
_TRACES = "SELECT s.id, e.content FROM entries e JOIN sessions s ON s.key = e.session WHERE position NOT NULL"


class Findings:
    """What a trial has counted over all its homes."""

    def __init__(self) -> None:
        self.acknowledged = Counter[str]()
        self.interrupted = Counter[str]()
        self.errors: list[SmithError] = []
        self.lost: list[str] = []
        self.doubled: list[str] = []
        self.remembered: list[str] = []
        self.unsound: list[str] = []
        self.checks = 0

    def rows(self) -> Iterator[Row]:
        done = self.acknowledged
        cut = ", ".join(f"{number:,} {method}" for method, number in sorted(self.interrupted.items()))
        yield Row("requests that were hit", cut, bool(cut))
        yield none_of("acknowledged and lost", self.lost, f"{done.total():,} requests")
        yield none_of("stored twice, or in part", self.doubled, f"{self.checks} checks")
        yield none_of("forgotten and still in a file", self.remembered, f"{done['forget']:,} forgets")
        yield none_of("failed integrity checks", self.unsound, f"{self.checks} checks")


class Ledger:
    def __init__(self, home: Home, findings: Findings) -> None:
        self._home, self._found = home, findings
        self._numbers = count()
        self._lock = threading.Lock()
        # A session's texts, once they were acknowledged.
        self._sessions: dict[str, list[str]] = {}
        self._tokens: dict[str, int] = {}
        self._done: set[str] = set()
        self._forgotten: list[str] = []
        self._batches: dict[str, int] = {}
        self._unanswered: list[Callable[[Connection], None]] = []

    @contextmanager
    def working(self, chance: random.Random) -> Iterator[None]:
        """Each kind of work goes on until the block ends or a request fails."""
        end, kinds = threading.Event(), (self._write, self._claim, self._import, self._forget)
        with ThreadPoolExecutor(len(kinds)) as pool:
            work = [
                pool.submit(self._repeat, kind, self._home.connect(), random.Random(chance.random()), end)
                for kind in kinds
            ]
            try:
                yield
            finally:
                end.set()
            for each in work:
                each.result()

    def _repeat(
        self,
        kind: Callable[[str, random.Random], Callable[[Connection], None]],
        connection: Connection,
        chance: random.Random,
        end: threading.Event,
    ) -> None:
        with closing(connection):
            while not end.is_set():
                job = kind(f"n{next(self._numbers)}", chance)
                try:
                    job(connection)
                except SmithError as error:
                    self._found.errors.append(error)
                    self._unanswered.append(job)
                    return

    def _call(self, connection: Connection, method: str, params: Params) -> Any:
        tally = self._found.interrupted
        try:
            result = connection.call(method, params)
            if method == "import" and result["errors"]:
                raise StorageError(result["errors"][0]["message"])
            tally = self._found.acknowledged
            return result
        finally:
            with self._lock:
                tally[method] += 1

    def _write(self, name: str, chance: random.Random) -> Callable[[Connection], None]:
        texts = [f"{n} {prose(chance, chance.choice((5, 300)))}" for n in range(chance.choice((1, 1, 12)))]
        traces = [{"session": name, "id": str(n), "role": "user", "content": t} for n, t in enumerate(texts)]
        self._batches[name] = len(texts)

        def job(connection: Connection) -> None:
            if len(traces) == 1:
                self._call(connection, "traces.add", traces[0])
            else:
                self._call(connection, "traces.add_many", {"traces": traces})
            self._sessions[name] = texts

        return job

    def _claim(self, name: str, chance: random.Random) -> Callable[[Connection], None]:
        def job(connection: Connection) -> None:
            if name not in self._tokens:
                claim = {"title": name, "request_id": name, "lease_ms": 3_600_000}
                token = self._call(connection, "tasks.claim", claim)["token"]
                if not token or token <= max(self._tokens.values(), default=0):
                    self._found.doubled.append(f"the claim of {name} got the token {token}")
                self._tokens[name] = token
            self._call(connection, "tasks.complete", {"title": name, "token": self._tokens[name]})
            self._done.add(name)

        return job

    def _import(self, name: str, chance: random.Random) -> Callable[[Connection], None]:
        # The long ones are parsed by a worker process, and the others in a thread.
        lines, words = (300, 250) if chance.random() < 0.1 else (chance.randint(1, 100), 20)
        texts = [f"{n} {prose(chance, words)}" for n in range(lines)]
        path = write_log(self._home.path / f"{name}.jsonl", name, texts)

        def job(connection: Connection) -> None:
            self._call(connection, "import", {"paths": [path]})
            self._sessions[name] = texts

        return job

    def _forget(self, name: str, chance: random.Random) -> Callable[[Connection], None]:
        word = "".join(chance.choices("bcdfghjkmqvwxz", k=24))
        what = chance.choice(({"session": name}, {"text": word}))
        unsent = [{"session": name, "id": "1", "role": "user", "content": f"say {word} twice"}]

        def job(connection: Connection) -> None:
            if unsent:
                self._call(connection, "traces.add", unsent[0])
                unsent.clear()
            with suppress(NotFoundError):  # An attempt that got no answer has deleted it.
                self._call(connection, "forget", what)
            self._forgotten.append(word)

        return job

    def check_files(self) -> None:
        """The index shares the starts of words, so it is a word's end that is looked for."""
        for path in Path(self._home.places.home).rglob("*"):
            with suppress(FileNotFoundError):  # A running daemon has removed it.
                data = path.read_bytes() if path.is_file() else b""
                self._found.remembered += [
                    f"{word} in {path.name}" for word in self._forgotten if word[6:].encode() in data
                ]

    def check(self) -> None:
        """With the daemon running: nothing is amiss, also after what got no answer has been sent again."""
        self._check_store(thoroughly=False)
        with closing(self._home.connect()) as connection:
            while self._unanswered:
                self._unanswered.pop()(connection)
            while connection.call("daemon.status", {})["pending"]:
                time.sleep(0.01)
        self._check_store(thoroughly=True)
        self.check_files()
        self._found.checks += 1

    def _check_store(self, thoroughly: bool) -> None:
        with closing(open_reader(self._home.places.database)) as db:
            db.execute("BEGIN")
            self._compare(db)
            if thoroughly:
                self._found.unsound += filter(None, [checking.damage_in(db), *checking.disagreements(db)])

    def _compare(self, db: apsw.Connection) -> None:
        found, stored = self._found, dict[str, list[str]]()
        for session, text in db.execute(_TRACES):
            stored.setdefault(session, []).append(text)
        for session, texts in stored.items():
            if len(set(texts)) != len(texts) or len(texts) != self._batches.get(session, len(texts)):
                found.doubled.append(f"session {session} has {len(texts)} traces")
        found.lost += [
            f"session {name}" for name, texts in self._sessions.items() if {*texts} != {*stored.get(name, ())}
        ]
        tasks = {
            title: rest for title, *rest in db.execute("SELECT title, token, attempts, status FROM tasks")
        }
        for name, token in self._tokens.items():
            if (task := tasks.get(name)) not in ([token, 1, "done"], [token, 1, "pending"]) or (
                name in self._done and task[2] != "done"
            ):
                found.lost.append(f"task {name} is {task}")
