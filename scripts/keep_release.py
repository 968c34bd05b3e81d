"""Writes tests/release/VERSION/: one of each thing that users store, and what this release answers about it.

Run it once for a release that changes a stored format. The folders of earlier releases never change.
"""

import base64
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import zstandard

from smithd import Client, Usage, __version__
from smithd.daemon.hub import shared_rows
from smithd.daemon.hub.parcels import parcels_of
from smithd.daemon.hub.sealing import Sealer, new_key
from smithd.daemon.store import tombstones
from smithd.daemon.store.connection import open_reader

KEPT = Path(__file__).parents[1] / "tests" / "release" / __version__
SMITH = Path(sys.executable).with_name("smith")
# So that nothing lapses or goes idle.
THIRTY_YEARS_MS = 30 * 365 * 86_400_000
FAR = datetime(2100, 1, 1, tzinfo=UTC)

CONFIG = """[daemon]
allow_uids = []
[import]
exclude = ["private"]
[masking]
enabled = true
patterns = ["ACME-[0-9]{8}"]
[memory]
max_semantic = 5000
[model]
command = ["cat"]
[retention]
days = 0
[hub]
local_namespaces = ["scratch-*"]
"""

QUESTIONS: list[tuple[str, dict[str, Any]]] = [
    ("sessions.list", {"subagents": True}),
    *(("traces.list", {"session": id}) for id in ("build", "build/tester", "imported")),
    ("runs.list", {}),
    ("runs.traces", {"id": "r1"}),
    ("memory.list", {}),
    ("tasks.list", {}),
    ("tasks.configure", {"namespace": "ci"}),
    ("locks.list", {}),
    ("semantic.status", {}),
    ("search", {"query": "arm64"}),
    ("search", {"query": "biuld 日本"}),
    ("search", {"query": "signedness", "type": "diary"}),
    ("search", {"query": "wheels", "type": "task"}),
    ("recall", {"query": "?", "vector": [1, 0, 0, 0, 0, 0, 0, 0], "limit": 1}),
    ("fixes", {"error": "error[E0308]: mismatched types"}),
    ("blame", {"path": "/src/shop/ffi.rs"}),
]
# Ranking and wording may improve.
_FREE = {"hits": ("type", "id", "session"), "fixes": ("session", "failure", "steps"), "changes": ("session",)}


def fill_history(smith: Client, folder: Path) -> None:
    smith.sessions.create(
        id="build", source="app", title="Port to arm64", project="/src/shop", cwd="/src/shop", branch="main",
        host="laptop", user="u1", agent="coder", metadata={"ticket": 7},
    )  # fmt: skip
    smith.sessions.create(id="build/tester", parent="build")
    smith.runs.create("build", "coder", id="r1", config={"steps": 5}, expires_at=FAR)
    smith.runs.update("r1", status="in_progress")
    call = {"role": "assistant", "kind": "tool_call"}
    shell = {"name": "Bash", "action": "run"}
    edit = {"name": "Edit", "action": "edit", "call_id": "c2"}
    traces: list[dict[str, Any]] = [
        {"role": "user", "content": "the build fails on arm64 in 日本 🌍", "run": "r1", "metadata": {"n": 1}},
        {
            "role": "assistant",
            "kind": "thinking",
            "content": "Perhaps char.",
            "model": "m",
            "usage": Usage(1, 2, 3, 4),
        },
        call | shell | {"call_id": "c1", "content": "cargo build", "command": "cargo build"},
        shell
        | {"role": "tool", "call_id": "c1", "content": "error[E0308]: mismatched types", "success": False},
        call | edit | {"content": "i8 to c_char", "paths": ["/src/shop/ffi.rs"]},
        edit | {"role": "tool", "content": "edited", "success": True},
        call | shell | {"call_id": "c3", "content": "cargo build", "command": "cargo build"},
        shell | {"role": "tool", "call_id": "c3", "content": "Finished", "success": True},
        {"role": "assistant", "content": "Use c_char.", "parts": [{"type": "text", "text": "Use c_char."}]},
        {"role": "user", "content": "masked ACME-12345678"},
        {"role": "user", "content": "kept ACME-87654321", "mask": False},
        {"role": "system", "kind": "summary", "content": "So far, a type.", "stopped": "interrupted"},
    ]
    for number, trace in enumerate(traces):
        smith.traces.add(session="build", id=f"t{number}", **trace)
    smith.traces.update("build", "t1", content="Perhaps char is unsigned.")
    smith.traces.add(session="build/tester", role="assistant", content="All pass.")
    smith.sessions.summarize("build")
    smith.call("vectors.add", vectors=[{"session": "build", "id": "t8", "vector": [1, 0, 0, 0, 0, 0, 0, 0]}])

    said = {"imported": ["a question", "an answer to forget"], "forgotten": ["a session to forget"]}
    lines = [
        {"type": "user", "sessionId": session, "uuid": f"{session}-{number}", "cwd": "/src/shop",
         "timestamp": f"2026-03-02T10:00:0{number}Z", "message": {"role": "user", "content": text}}
        for session, texts in said.items() for number, text in enumerate(texts)
    ]  # fmt: skip
    (log := folder / "log.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    smith.import_logs([str(log)], watch=True)
    smith.sessions.update("imported", host="laptop")
    smith.sessions.mark("imported", title="A marked title", starred=True)
    smith.forget(session="forgotten")
    smith.forget(session="imported", trace="imported-1")


def fill_state(smith: Client) -> None:
    smith.working.update("port", goal="run on arm", state={"step": 2}, idle_ms=THIRTY_YEARS_MS, agent="coder")
    smith.working.observe("port", {"cpu": "arm"}, agent="coder")
    smith.working.act("port", "compile", {"target": "arm"}, "failed", success=False, agent="coder")
    smith.episodes.add("release", "success", ["Tag first."], tags=["ci"], user="u1")
    old = smith.facts.add("The port is 80", project="/src/shop")
    smith.call("facts.add", text="The port is 8080", project="/src/shop", supersedes=[old.id],
               evidence=["the settings", {"session": "build", "id": "t0"}])  # fmt: skip
    smith.facts.add("Oslo", key="city", user="u1", pinned=True)
    smith.memory.delete(smith.facts.add("A fact to delete").id)

    smith.tasks.configure("ci", lease_ms=THIRTY_YEARS_MS, max_attempts=5)
    smith.tasks.claim("lint", "ci", owner="a")
    for title in ("build wheels", "deploy"):
        token = smith.tasks.claim(title, "ci", owner="a", session="build").token
        smith.tasks.fail(title, "ci", token=token, reason="no network")
    token = smith.tasks.claim("build wheels", "ci", owner="b").token
    smith.tasks.complete("build wheels", "ci", token=token, result={"wheels": 3})
    smith.locks.acquire("gpu", "a", THIRTY_YEARS_MS)


def hub_contents(database: str) -> dict[str, Any]:
    """What a hub would have been sent."""
    sealer = Sealer(key := new_key())
    with closing(open_reader(database)) as db:
        names = [id for (id,) in db.execute("SELECT id FROM sessions")]
        names += [tombstones.of_memory(id) for (id,) in db.execute("SELECT id FROM memories")]
        log = [
            (sealer.tag(name), sealer.seal(sealer.tag(name), msgspec.msgpack.encode(parcel)))
            for name in names
            for parcel in parcels_of(db, name, True, lambda *folders: False)
        ]
        places = [
            (table, *values)
            for table, keys in shared_rows.KEYS.items()
            for values in db.execute(f"SELECT {', '.join(keys)} FROM {table}")
        ]
        shared = {
            shared_rows.name_of(place): (shared_rows.data_at(db, place) or b"").decode() for place in places
        }
    return {
        "key": key,
        "log": [[base64.b64encode(part).decode() for part in entry] for entry in log],
        "shared": shared,
    }


def answer(smith: Client, method: str, params: dict[str, Any]) -> dict[str, Any]:
    result = smith.call(method, **params)
    for session in result.get("sessions", ()):
        del session["state"]  # It changes with the time.
    for name in result.keys() & _FREE.keys():
        assert result[name], f"{method} {params} finds nothing"
        found = [{field: each[field] for field in _FREE[name]} for each in result[name]]
        result = {name: sorted(found, key=json.dumps)}
    return {"method": method, "params": params, "result": result}


def main() -> None:
    if KEPT.exists():
        sys.exit(f"{KEPT} exists already: raise the version first")
    with tempfile.TemporaryDirectory(prefix="smith-release-", dir="/tmp") as scratch:
        folder = Path(scratch)
        os.environ.clear()
        os.environ.update(HOME=scratch, PATH=os.defpath)
        (folder / ".smith").mkdir()
        (folder / ".smith/config.toml").write_text(CONFIG)

        def run(*arguments: str, input: str = "") -> str:
            done = subprocess.run(
                [SMITH, *arguments], input=input, stdout=subprocess.PIPE, text=True, cwd=folder, check=True
            )
            return done.stdout

        try:
            with Client() as smith:
                fill_history(smith, folder)
                fill_state(smith)
                run("diary", "closed", "7", "--title", "Port to arm64")
                run("diary", "write", "7", "-", input="Mind the signedness of char.")
                answers = [answer(smith, *question) for question in QUESTIONS]
                smith.backup(f"{scratch}/smith.db")
                export = run("export")
        finally:
            run("daemon", "stop")
        # The diary's private key stays out.
        shutil.copytree(folder / "diarium", KEPT / "diarium", ignore=shutil.ignore_patterns(".*"))
        shutil.copy(folder / "log.jsonl", KEPT)
        (KEPT / "smith.db.zst").write_bytes(zstandard.compress((folder / "smith.db").read_bytes(), 19))
        (KEPT / "config.toml").write_text(CONFIG)
        (KEPT / "export.jsonl").write_text(export)
        (KEPT / "hub.json").write_text(json.dumps(hub_contents(f"{scratch}/smith.db")) + "\n")
        (KEPT / "answers.jsonl").write_text("".join(json.dumps(each) + "\n" for each in answers))


if __name__ == "__main__":
    main()
