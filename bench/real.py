"""Real logs at the size that people have, and the keystrokes that are typed over them."""

import json
import re
import shutil
import uuid
from functools import partial
from pathlib import Path
from statistics import median

import screen
import search
from harness import WORK, ms, percentile, row, scratch_home, timed

COPIES = 3
_QUERIES = 60
_UUID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CALL = re.compile(rb"\b(msg|req|toolu|call)_(?=[0-9A-Za-z]{16})")


def copies_of(logs: Path) -> Path:
    """A home with Claude Code's and Codex's logs from this folder, several times under fresh ids."""
    folder = WORK / "real"
    shutil.rmtree(folder, ignore_errors=True)
    for number in range(COPIES):
        renamed = partial(_renamed, number)
        for path in (path for home in (".claude", ".codex") for path in (logs / home).rglob("*.jsonl")):
            target = folder / renamed(str(path.relative_to(logs)).encode()).decode()
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(renamed(path.read_bytes()))
    return folder


def _renamed(number: int, data: bytes) -> bytes:
    """Each copy is also a year earlier, or it would pass for a fork."""
    data = _UUID.sub(lambda id: str(uuid.uuid5(uuid.UUID(id[0].decode()), str(number))).encode(), data)
    data = re.sub(rb'"(20\d\d)(?=-\d\d-\d\dT)', lambda year: b'"%d' % (int(year[1]) - number), data)
    return _CALL.sub(rb"\1_%dx" % number, data)


def keywords_in(questions: Path) -> list[str]:
    return [each["keywords"] for each in json.loads(questions.read_text()) if each.get("keywords")][:_QUERIES]


def run(logs: Path, questions: Path) -> None:
    folder, queries = copies_of(logs), keywords_in(questions)
    with scratch_home(folder) as home:
        grep = search.beside_peers(home, folder, queries[0].split()[0])
        daemon = home.connect()
        keys = [query[:end] for query in queries for end in range(1, len(query) + 1)]
        times = [timed(daemon.call, "search", {"query": typed}) for typed in keys]
        row("keys typed; one `rg -lF`", f"{len(keys):,}; {ms(grep)}")
        for name, time, share in (("median", median(times), 1 / 10), ("p95", percentile(times, 95), 1 / 3)):
            row(
                f"keystroke, {name}",
                f"{ms(time)}; {time / grep:.2f} ×",
                f"{share:.2f} ×",
                time <= share * grep,
            )
        search.at_rest(home, folder)
        screen.run(home, queries[:15])
