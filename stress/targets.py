"""smith's own parsers, each as a function of bytes, with sound inputs to start from.

A target returns if the parser gave a result or one of its documented errors.
"""

import importlib
import json
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from smithd.config import Config
from smithd.daemon.fixes import errors
from smithd.daemon.ingest.batch import LogFile, ParseJob
from smithd.daemon.ingest.parsing import Parser
from smithd.daemon.memory.statements import contradict, statement
from smithd.daemon.recall.question import understand
from smithd.daemon.search import query
from smithd.daemon.store.connection import open_writer
from smithd.daemon.store.functions import add_functions
from smithd.daemon.store.scope import Scope
from smithd.diary import seal
from smithd.errors import ValidationError
from smithd.masking import Masker
from smithd.model import Trace
from smithd.protocol.decoding import decode
from smithd.protocol.framing import Lines, error_reply, request_line
from smithd.protocol.search import Search
from smithd.times import parse_when
from smithd.turns import builder, failures, shell

_NOW = datetime(2026, 3, 2, 10, tzinfo=UTC)
_EXAMPLE_LOGS = Path(__file__).parents[1] / "tests/importers/logs"
_folder = tempfile.TemporaryDirectory(prefix="smith-stress-")
_DAMAGED_DATABASE = ("CorruptError", "NotADBError", "SQLError", "UnicodeDecodeError")
# An input's smallest meaningful pieces.
TOKEN = re.compile(rb"\w+|\\.|.", re.S)


class Target(NamedTuple):
    feed: Callable[[bytes], object]
    seeds: list[bytes]


def _of_text(feed: Callable[[str], object], *seeds: str) -> Target:
    return Target(lambda data: feed(data.decode(errors="replace")), [seed.encode() for seed in seeds])


def _requests(data: bytes) -> None:
    lines, found = Lines(), []
    for piece in (data[: len(data) // 2], data[len(data) // 2 :], b"\n"):
        lines.feed(piece)
        found += iter(lines.pop, None)
    assert found == data.split(b"\n")
    for envelope in map(decode, found):
        assert (envelope.request is None) != (envelope.error is None)
        msgspec.json.encode(error_reply(envelope.id, envelope.error or ValidationError()))


@cache
def _empty_store() -> Callable[[], Scope]:
    add_functions(db := open_writer(":memory:"))
    return partial(Scope, db, Search())


def _query(text: str) -> None:
    with suppress(ValidationError):
        query.parse(text, _empty_store()().take_filter)


def _time(text: str) -> None:
    with suppress(ValidationError):
        parse_when(text, _NOW)


def _mask(text: str) -> None:
    masked = Masker().text(text)
    assert Masker().text(masked) == masked


def _seal(data: bytes) -> None:
    with suppress(seal.BadSeal):
        seal.verify(seal.parse(data))


def _command(text: str) -> None:
    steps = shell.steps(text)
    assert len(shell.decides_exit_code(steps)) == len([shell.signature(step) for step in steps])
    both = {"session": "s", "created_at": datetime.now(UTC), "call_id": "c", "content": text}
    call = Trace(id="call", role="assistant", kind="tool_call", command=text, **both)
    for success in (True, False):
        turns = builder.build(
            [call, Trace(id="result", role="tool", kind="tool_result", success=success, **both)], "/src"
        )
        failures.failures_of(failures.follow(failures.attempts_in([("s", turns * 2)])))


def _error(text: str) -> None:
    if lines := errors.telling_lines(text):
        errors.closest(lines, text)
        errors.missing_files(lines[0])


def _statement(text: str) -> None:
    said = statement(text)
    assert not contradict(said, said)
    contradict(said, statement("The API's timeout is 30 seconds"))


def _log(name: str, data: bytes) -> None:
    """As an import's worker reads a file, of whose format it is told nothing."""
    (path := Path(_folder.name, name)).write_bytes(data)
    for batch in Parser(
        ParseJob([LogFile(str(path), "stamp", len(data), 0, named=True)], None, Config(), False)
    ).batches():
        msgspec.msgpack.encode(batch)
        for problem in (problem for file in batch.files for problem in file.errors):
            # That is how the worker reports an exception which a format did not expect.
            if raised := re.search(r"could not be read: (\w+Error)", problem.message):
                assert data.startswith(b"SQLite") and raised[1] in _DAMAGED_DATABASE, problem.message


def _importers() -> dict[str, Target]:
    targets = {}
    for path in sorted(_EXAMPLE_LOGS.glob("*.py")):
        log = importlib.import_module(f"tests.importers.logs.{path.stem}")
        if isinstance(example := log.example(), list):
            example = "".join(json.dumps(line) + "\n" for line in example).encode()
        targets[f"import {log.FORMAT.name}"] = Target(partial(_log, log.FILE_NAME), [example])
    return targets


_TRACE = {"session": "s", "role": "user", "content": "é", "created_at": "2026-03-02T10:00:00+01:00"}
TARGETS = {
    "requests": Target(
        _requests,
        [
            request_line(1, "traces.add_many", {"traces": [_TRACE | {"metadata": {"a": [1.5, None]}}]}),
            request_line(2, "tasks.claim", {"title": "t", "lease_ms": 5}) + request_line(None, "search", {}),
        ],
    ),
    "queries": _of_text(
        _query,
        'project:"my shop" role:user since:last week until:2026-03-01 "a phrase" !word !"not so" a | b C++',
        "is:failed tool:Bash since:3d kind:message session:ab src/app.py",
    ),
    "times": _of_text(_time, "3 days ago", "last monday", "2026-03-01T10:00:00+02:00", "12h", "2026-03"),
    "questions": _of_text(
        lambda text: understand(text, _empty_store()(), (), _NOW),
        "What did I say on the 3rd of March, 2024 about Ann's cache, or in 2023-11-05 and last 2 weeks?",
        "How do I fix this? ```code``` It broke two days ago, since last friday, this morning. When was it",
    ),
    "masking": _of_text(
        _mask,
        'export API_KEY="k3J9x0Qm7Zp2Lw8v"; password: hunter2X9 {"client_secret": "a8Fk20dLq9"}',
        "curl -u me:pa55word https://me:pa55word@example.com -H 'Authorization: Bearer a8Fk20dLq9Zx81kq0P'",
        "mysql -u root -pS3cr3t9x --token=Zx81kq0P [masked:token] sk-"
        + "a1B2" * 8
        + " ghp_"
        + "a1B2" * 9
        + " eyJa.eyJb.c",
        "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA\n-----END RSA PRIVATE KEY-----",
    ),
    "seals": Target(
        _seal,
        [json.dumps(seal.seal(seal.Key(bytes(32)), {"text": "é"}, "sha256:" + "0" * 64, _NOW)).encode()],
    ),
    "commands": _of_text(
        _command,
        "cd a && X=1 sudo -u me bash -c 'npm run build 2>&1 | tail'; echo \"$(date) `id`\" > o # n",
        "cat <<'EOF' > f\ntext\nEOF\nfor f in *; do (timeout 5 python -m pytest \\\n -k ${f}) || :; done &",
    ),
    "errors": _of_text(
        _error,
        'Traceback (most recent call last):\n  File "a/b.py", line 3\n'
        "OSError: [Errno 2] No such file: 'x.txt'",
        "\x1b[31msrc/a.ts:3:1 - error TS2304: No `x` at 0x7ffe12, 2026-03-02T10:00\nFAILED t",
    ),
    "statements": _of_text(
        _statement,
        "When it rains, the API's timeout is not 1.5 seconds but at most 2,000 ms, rather than 3 minutes.",
        "Some users don't prefer tabs (instead of spaces) in v1.2.3 if CI is on; it uses port 8080",
    ),
    **_importers(),
}
