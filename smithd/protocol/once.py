"""The result that `smith once` gives a task.

exit_code             the command's
command               its line, for reading
command_digest        salted, of its arguments with their secrets, for comparing
user, host, folder    who ran it, and where
stdout, stderr        what it printed; as `stdout_base64` if that is not UTF-8
stdout_cut            how many bytes are missing at the start
stdout_masked         true if a secret or a forgotten text was taken out

Release 0.1.0 stored only the exit code and the output.
"""

import base64
from contextlib import suppress
from typing import Any

STREAMS = ("stdout", "stderr")
TEXTS = ("command", "user", "host", "folder")
# So much of the end of each stream is kept. Escaped in full, both still fit a result.
KEPT_BYTES = 320_000

_FIELDS: dict[str, type] = {"exit_code": int, "command_digest": str, **dict.fromkeys(TEXTS, str)} | {
    name + ending: kind
    for name in STREAMS
    for ending, kind in (("", str), ("_base64", str), ("_cut", int), ("_masked", bool))
}


def is_of_once(result: Any) -> bool:
    """A program's own result may well have an `exit_code` too."""
    if not isinstance(result, dict) or "exit_code" not in result:
        return False
    if any(type(value) is not _FIELDS.get(name) for name, value in result.items()):
        return False
    if "command_digest" in result:
        return True
    printed = {name for name in STREAMS if name in result or f"{name}_base64" in result}
    never_began = result["exit_code"] in (126, 127) and printed == {"stderr"}
    return result.keys().isdisjoint(TEXTS) and (never_began or printed == {*STREAMS})


def output(result: dict[str, Any], stream: str) -> bytes:
    if (encoded := result.get(f"{stream}_base64")) is None:
        return str(result.get(stream, "")).encode()
    with suppress(ValueError):  # Release 0.1.0 blanked forgotten text inside the Base64 itself.
        return base64.b64decode(encoded, validate=True)
    return str(encoded).encode()


def set_output(result: dict[str, Any], stream: str, data: bytes) -> None:
    try:
        result[stream] = data.decode()
        result.pop(f"{stream}_base64", None)
    except UnicodeDecodeError:
        result[f"{stream}_base64"] = base64.b64encode(data).decode()
        result.pop(stream, None)
