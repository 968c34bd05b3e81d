"""A hook for Claude Code. It always exits 0, soon, and says nothing unless it has something good."""

from __future__ import annotations

import json
import os
import signal
import socket
import sys

from smithd.places import Places
from smithd.repository import project_of

TYPE_CHECKING = False  # Importing `typing` would slow every hook.
if TYPE_CHECKING:
    from typing import Any

DEADLINE_SECONDS = 1.0
_BUDGET = 3000
# A shorter prompt is a reply, such as "yes, go on".
_LEAST_WORDS = 4


def run(arguments: list[str]) -> None:
    signal.signal(signal.SIGALRM, _give_up)
    signal.setitimer(signal.ITIMER_REAL, DEADLINE_SECONDS)
    try:
        event = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
        if (request := _request(event, "--recall" in arguments)) and (text := _ask(*request)):
            added = {"hookEventName": event["hook_event_name"], "additionalContext": text}
            signal.setitimer(signal.ITIMER_REAL, 0)
            print(json.dumps({"hookSpecificOutput": added}), flush=True)
    except BaseException as error:  # Whatever it is, the agent must go on.
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(f"smith hook: {str(error) or repr(error)}", file=sys.stderr, flush=True)
    finally:
        os._exit(0)


def _give_up(number: int, frame: object) -> None:
    raise TimeoutError(f"gave up after {DEADLINE_SECONDS:g} s")


def _request(event: dict[str, Any], recalling: bool) -> tuple[str, dict[str, Any]] | None:
    name, session = event["hook_event_name"], event.get("session_id")
    if name == "PostToolUseFailure":
        error = str(event.get("error") or "")
        wanted = error.strip() and not event.get("is_interrupt")
        return ("fixes", {"error": error, "limit": 1, "confident_only": True}) if wanted else None
    project = project_of(event.get("cwd") or os.getcwd())[0]
    # A resumed session still has its brief.
    if name == "SessionStart" and event.get("source") != "resume":
        return "brief", {
            "project": project,
            "session": session,
            "compacted": event.get("source") == "compact",
        }
    if name == "UserPromptSubmit" and recalling:
        prompt = event["prompt"]
        if not prompt.startswith("/") and (len(prompt.split()) >= _LEAST_WORDS or not prompt.isascii()):
            return "recall", {"query": prompt, "project": project, "exclude_session": session, "limit": 3}
    return None


def _ask(method: str, params: dict[str, Any]) -> str:
    places = Places()
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"budget": _BUDGET}}
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(places.socket)
        except (FileNotFoundError, ConnectionRefusedError):
            _start_for_next_time(places)
            raise ConnectionError(f"no daemon listens on {places.socket}") from None
        connection.sendall(json.dumps(request).encode() + b"\n")
        reply = json.loads(connection.makefile("rb").readline())
    if "error" in reply:
        raise ValueError(reply["error"]["message"])
    return str(reply["result"]["text"])


def _start_for_next_time(places: Places) -> None:
    if not places.external and os.path.exists(places.database):
        # The agent waits until all who hold the hook's pipes have closed them.
        silent = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0) for number in range(3)]
        command = [sys.executable, "-P", "-m", "smithd", "daemon", "start"]
        os.posix_spawn(sys.executable, command, os.environ, file_actions=silent, setpgroup=0)
