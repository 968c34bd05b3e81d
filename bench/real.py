"""Real logs at the size that people have, and the keystrokes that are typed over them."""

import json
import re
import shutil
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from harness import WORK

COPIES = 3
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
    found = json.loads(questions.read_text())
    listed = found["questions"] if isinstance(found, dict) else found
    return [each["keywords"] for each in listed if each.get("keywords")]


def keystrokes(queries: list[str]) -> Iterator[dict[str, Any]]:
    return ({"query": query[:end]} for query in queries for end in range(1, len(query) + 1))
