"""The hook that agents run. It always exits 0, soon, and says nothing unless it has something good."""

from __future__ import annotations

import json
import os
import signal
import socket
import sys

from smithd.agents.hook_hosts import answer, translated
from smithd.errors import SmithError
from smithd.paths import Places
from smithd.repository import project_of
from smithd.stdin import read_stdin

TYPE_CHECKING = False  # Importing `typing` would slow every hook.
if TYPE_CHECKING:
    from typing import Any

DEADLINE_SECONDS = 1.0
BUDGET = 3000
_MAX_EVENT_MIB = 8


def run(arguments: list[str]) -> None:
    signal.signal(signal.SIGALRM, _give_up)
    signal.setitimer(signal.ITIMER_REAL, DEADLINE_SECONDS)
    try:
        host, event = _host(arguments), _read_event()
        requests = [request_for(each, "--recall" in arguments) for each in translated(host, event)]
        if text := "\n".join(filter(None, [_ask(*request) for request in requests if request])):
            signal.setitimer(signal.ITIMER_REAL, 0)
            print(json.dumps(answer(host, event, text)), flush=True)
    except BaseException as error:  # Whatever it is, the agent must go on.
        signal.setitimer(signal.ITIMER_REAL, 0)
        if not isinstance(error, OSError | ValueError | RecursionError | SmithError | KeyboardInterrupt):
            from smithd.crashes import report_crash

            report_crash(error)
        print(f"smith hook: {str(error) or repr(error)}", file=sys.stderr, flush=True)
    finally:
        os._exit(0)


def _give_up(number: int, frame: object) -> None:
    raise TimeoutError(f"gave up after {DEADLINE_SECONDS:g} s")


def _host(arguments: list[str]) -> str:
    words = [word for argument in arguments for word in argument.split("=", 1)]
    return [*words, ""][words.index("--host") + 1] if "--host" in words else "claude-code"


def _read_event() -> dict[str, Any]:
    event = json.loads(read_stdin(_MAX_EVENT_MIB).decode("utf-8-sig", "replace"))
    if not isinstance(event, dict) or "hook_event_name" not in event:
        raise ValueError("an event is a JSON object with a `hook_event_name`")
    return event


def request_for(event: dict[str, Any], recalling: bool) -> tuple[str, dict[str, Any]] | None:
    """The method that answers an event in Claude Code's form, with its parameters."""
    name, session, source = event["hook_event_name"], event.get("session_id"), event.get("source")
    # The agent's `cd` changes `cwd`, but not whose project this is.
    folder = os.environ.get("CLAUDE_PROJECT_DIR") or event.get("cwd") or os.getcwd()
    if not isinstance(folder, str):
        raise ValueError("`cwd` must be text")
    project = project_of(folder)[0]
    # A resumed or forked session still has its brief.
    if name == "SessionStart" and source not in ("resume", "fork"):
        return "brief", {"project": project, "session": session, "compacted": source == "compact"}
    # An empty user stands for nobody.
    scope = {"project": project, "user": "", "exclude_session": session}
    error, prompt = str(event.get("error") or ""), str(event.get("prompt") or "")
    if name == "PostToolUseFailure" and error.strip() and not event.get("is_interrupt"):
        given = event.get("tool_input")
        command = given.get("command") if isinstance(given, dict) else None
        asked = {"error": error, "command": command if isinstance(command, str) else None}
        return "fixes", scope | asked | {"limit": 1, "reusable_only": True}
    # The other sources are the machine's own: notices and timers.
    if recalling and name == "UserPromptSubmit" and source in (None, "user", "sdk"):
        from smithd.agents.topics import has_a_topic  # Other events need not compile its patterns.

        if has_a_topic(prompt):
            return "recall", scope | {"query": prompt, "limit": 2, "exclude_question": True, "strict": True}
    return None


def _ask(method: str, params: dict[str, Any]) -> str:
    places = Places()
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"budget": BUDGET}}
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
