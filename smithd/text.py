"""Making text of bytes, safe to keep and fit to show."""

import json
import re

TYPE_CHECKING = False  # Importing `typing` would slow every command's start.
if TYPE_CHECKING:
    from typing import Any

# Whole escape sequences: CSI, strings such as OSC up to their terminator, and two-character ones.
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
# Control characters other than tab and newline, and those that turn the direction of a line.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def encoding_of(start: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, as Windows editors and shells save text. A log may begin with a hole."""
    return json.detect_encoding(start if any(start[:4]) else b"")


def well_formed(value: "Any") -> "Any":
    """The same JSON value, with U+FFFD for each lone surrogate, which no encoder accepts."""
    if isinstance(value, str):
        return (
            value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )
    if isinstance(value, dict):
        return {well_formed(key): well_formed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [well_formed(item) for item in value]
    return value


def caveat(match: str | None, dropped: list[str]) -> str:
    """How a hit falls short of the typed words."""
    if dropped:
        return f"(without {' '.join(dropped)})"
    return "(the rest is elsewhere in the session)" if match == "spread" else ""


def without_escapes(text: str) -> str:
    """Text without the colour codes and other escape sequences that programs print."""
    return _ESCAPES.sub("", text) if "\x1b" in text else text


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    if text.replace("\n", "").isprintable():  # Several times quicker than the search.
        return text
    return _CONTROLS.sub("", without_escapes(text))


def one_line(text: str, width: int) -> str:
    """The start of a text as one printable line of at most `width` characters."""
    head = text.lstrip()[: width * 8]
    line = " ".join(printable(head).split())
    return line if len(line) <= width and len(head) < width * 8 else line[: width - 1].rstrip() + "…"


def counted(count: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("memory") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def sessions_counted(sessions: int, subagents: int, noun: str = "session") -> str:
    """Every command words the count so, and none takes a subagent for a session."""
    if not subagents:
        return counted(sessions, noun)
    return f"{counted(sessions, noun)} and " * bool(sessions) + counted(subagents, "subagent")


def with_short_links(text: str) -> str:
    """A link's end tells it from others, and would be what is cut off."""
    return re.sub(r"https?://\S{20,}(/[^\s/]+/[^\s/]+)", r"…\1", text)


def dollars(usd: float) -> str:
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"


def list_price(usd: float | None, unpriced: list[str]) -> str:
    """A sum, with the models that it lacks."""
    lacking = f"no price for {one_line(', '.join(unpriced), 200)}" if unpriced else ""
    return lacking if usd is None else f"{dollars(usd)}{lacking and ', and '}{lacking}"


def last_name(path: str | None) -> str:
    """The last part of a path or a URL, on any system."""
    return (path or "").replace("\\", "/").rstrip("/").rpartition("/")[2] or path or ""
