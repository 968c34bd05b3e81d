"""Writing a conversation as an agent's own log, so that the agent can go on from it."""

from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from smithd.model import JsonObject, Session


class Said(Struct):
    role: Literal["user", "assistant"]
    text: str
    time: datetime


class Called(Struct, kw_only=True):
    """A tool's call with its result. `id` and `name` have only letters, digits, `_` and `-`.

    One with a `command` should become a call of the agent's own shell tool.
    """

    id: str
    name: str
    arguments: JsonObject
    output: str
    time: datetime
    command: str | None = None
    failed: bool = False
    exit_code: int | None = None


Step = Said | Called


class Conversation(Struct, kw_only=True):
    """It begins with a prompt, is masked, and fits the agent. `id` is a new UUID.

    Each step must keep its `time` in the log. smith knows by that what it has stored already.
    """

    id: str
    folder: str
    title: str | None
    steps: list[Step]
    now: datetime


class Written(Struct, kw_only=True):
    """A log, and the arguments that make the program resume it.

    `session` is the id under which the format's reader gives it. smith writes `data` to `path`, or else to
    a temporary file, whose name it gives to the program after the arguments `load`.
    """

    session: str
    data: bytes
    arguments: list[str]
    path: Path | None = None
    load: list[str] = []


class Writer(Struct, kw_only=True, frozen=True):
    """`write` also gets the environment, as `Format.locations` does. It touches no file."""

    program: str
    write: Callable[[Conversation, Mapping[str, str]], Written]
    # About half of a window of 200,000 tokens, so that there is room to work.
    characters: int = 300_000
    # For a log that holds many sessions: whether it still has this one.
    is_logged: Callable[[Session], bool] = lambda session: True
