"""What `smith once` records of its command, and what it tells those who come after."""

import hashlib
import json
import os
import pwd
import re
import shlex
import socket
from contextlib import suppress
from typing import Any

from smithd.checkout import working_folder
from smithd.cli import command_output, output
from smithd.cli.wrapped_command import SMITH_FAILED
from smithd.protocol import once
from smithd.protocol.tasks import Task
from smithd.text import one_line, well_formed

# The digest is all that is kept of a password among the arguments, so guessing should be slow.
_ROUNDS = 50_000
_WAYS_ON = "--force runs this command all the same, or give it another title"


def record_of(command: tuple[str, ...]) -> dict[str, Any]:
    user = str(os.geteuid())
    with suppress(KeyError):  # A container's user may have no name.
        user = pwd.getpwuid(os.geteuid()).pw_name
    line = " ".join(map(_quoted, command))
    texts = {"command": line, "user": user, "host": socket.gethostname(), "folder": str(working_folder())}
    return dict(well_formed(texts), command_digest=_digest(command, os.urandom(8).hex()))


def _quoted(word: str) -> str:
    """As people type it, which is how masking and forgetting know it: no escapes, and NAME='value'."""
    name = found[0] if (found := re.match(r"[\w-]+=", word)) else ""
    value = word.removeprefix(name)
    return name + (f'"{value}"' if "'" in value else shlex.quote(value))


def _digest(command: tuple[str, ...], salt: str) -> str:
    arguments = b"\0".join(map(os.fsencode, command))
    return f"{salt}:{hashlib.pbkdf2_hmac('sha256', arguments, salt.encode(), _ROUNDS, 16).hex()}"


def ran_another(task: Task, command: tuple[str, ...]) -> bool:
    """Whether the task is known to have ended without this very command."""
    if not once.is_of_once(task.result):
        return True
    digest = task.result.get("command_digest")
    return digest is not None and digest != _digest(command, digest.partition(":")[0])


def _history(task: Task) -> str:
    """Who did what, where and when."""
    when, who = output.local_time(task.updated_at.isoformat(), "%F %T"), task.owner or "somebody"
    if not once.is_of_once(task.result):
        said = task.reason or (
            task.result if isinstance(task.result, str | None) else json.dumps(task.result)
        )
        return f"{who} marked it {task.status} at {when}" + (f" ({one_line(said, 200)})" if said else "")
    if "command" not in task.result:
        return f"{who} ran a command for it at {when}, and that release of smith did not record which"
    command, user, host, folder = (task.result.get(name, "") for name in once.TEXTS)
    who = user if who.startswith(f"{host}:") else f"{who} ({user})"
    return f"{who} ran `{one_line(command, 500)}` in {host}:{folder} at {when}"


def refuse(task: Task) -> int:
    """For a task that has ended without this command. Return the exit status."""
    name = task.title or task.key
    output.tell(f"smith: not run, as {name!r} has ended without this command: {_history(task)}; {_WAYS_ON}")
    return SMITH_FAILED


def replay(task: Task) -> int:
    """Print what the command printed, and return the exit status."""
    result = task.result
    output.tell(f"smith: not run again: {_history(task)}")
    for stream in once.STREAMS:
        command_output.write(stream, once.output(result, stream))
    if lacks := _lacks(result, "stderr"):
        output.tell(f"smith: this is not the command's whole stderr: {lacks}")
    if lacks := _lacks(result, "stdout"):
        output.tell(
            f"smith: the command exited {result['exit_code']}, but this is not its whole stdout: {lacks}. "
            "--force runs it again; for later callers, have it write to a file"
        )
        return SMITH_FAILED
    return int(result["exit_code"])


def _lacks(result: dict[str, Any], stream: str) -> str:
    reasons = []
    if cut := result.get(f"{stream}_cut"):
        reasons.append(f"it was cut, and the first {cut:,} bytes were not kept")
    # Release 0.1.0 did not note what it blanked.
    blanked = "command_digest" not in result and b"[forgotten]" in once.output(result, stream)
    if blanked or result.get(f"{stream}_masked"):
        reasons.append("a secret or a forgotten text in it was masked")
    return "; ".join(reasons)
