"""JSON-RPC 2.0, one object a line. It needs only the standard library, so that commands start quickly."""

import json

from smithd.errors import BY_TYPE, SmithError, ValidationError

TYPE_CHECKING = False  # Importing `typing` would slow every command's start.
if TYPE_CHECKING:
    from typing import Any

MAX_REQUEST_BYTES = 128 << 20
# Ten for each item of the largest batch. All clients wait while a request is parsed.
MAX_VALUES = 2_000_000

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
UNKNOWN_METHOD = -32601


class Lines:
    """Gathers bytes into lines, and never scans a byte twice."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._scanned = 0

    def __len__(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def pop(self) -> bytearray | None:
        """The next whole line, if there is one."""
        end = self._buffer.find(b"\n", self._scanned)
        if end < 0:
            self._scanned = len(self._buffer)
            return None
        # Of the line and the rest, only the shorter is copied.
        if end > len(self._buffer) // 2:
            line, self._buffer = self._buffer, self._buffer[end + 1 :]
            del line[end:]
        else:
            line = self._buffer[:end]
            del self._buffer[: end + 1]
        self._scanned = 0
        return line


def request_line(id: int | None, method: str, params: "dict[str, Any]") -> bytes:
    """A request, or with no id a notification."""
    request = {"jsonrpc": "2.0", "method": method, "params": params} | ({} if id is None else {"id": id})
    try:
        return json.dumps(request, separators=(",", ":"), allow_nan=False).encode() + b"\n"
    except (TypeError, ValueError, RecursionError) as error:
        raise ValidationError(f"the parameters of {method} are not JSON: {error}") from error


def error_reply(id: object, error: SmithError, code: int | None = None) -> "dict[str, Any]":
    body = {"code": code or error.code, "message": str(error), "data": {"type": error.type}}
    return {"jsonrpc": "2.0", "id": id, "error": body}


def result_of(reply: "dict[str, Any]") -> "Any":
    """A reply's result, or else its error, raised."""
    if "error" not in reply:
        return reply["result"]
    error = reply["error"]
    raise BY_TYPE.get(error.get("data", {}).get("type"), SmithError)(error["message"])
