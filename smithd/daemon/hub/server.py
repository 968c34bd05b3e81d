"""What smith asks of a database server. Each kind of server answers in a small module of its own."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote

from smithd.errors import UnavailableError, ValidationError

T = TypeVar("T")

FORMAT = 1
CONNECT_SECONDS = 3
# Rows of one reply.
PAGE = 2000

# A URL's scheme, and the extra and the module that serve it.
_KINDS = {"postgres": "postgres", "postgresql": "postgres", "mongodb": "mongodb", "mongodb+srv": "mongodb"}
_KINDS |= dict.fromkeys(("redis", "rediss", "valkey", "valkeys"), "redis")


class Shared(NamedTuple):
    """A task, a lock or a namespace. Each write gives it a new `version`. Once deleted, it has no `data`."""

    name: str
    version: str
    data: bytes | None


class Changes(NamedTuple):
    rows: list[Shared]
    # Where to go on. It is None if the server has lost changes that it gave before.
    cursor: str | None
    more: bool


class Sealed(NamedTuple):
    """An entry of a machine's log. It has no `data` once a later one has replaced it."""

    number: int
    tag: bytes
    data: bytes | None


class Server(ABC):
    """One connection, for one thread at a time. It connects when it is first needed, and again when cut."""

    # What its driver raises.
    errors: tuple[type[Exception], ...]

    def __init__(self, url: str, seconds: float) -> None:
        """No call may take longer than `seconds`."""
        self.url = url
        self.seconds = seconds
        # It is new whenever the server has lost all that it had.
        self.hub_id: str | None = None

    def call(self, work: Callable[..., T], *arguments: Any) -> T:
        """Run one of the methods below. Each can be repeated."""
        fresh = self.hub_id is None
        errors: tuple[type[Exception], ...] = (*self.errors, OSError, ValueError)
        try:
            if fresh:
                self._greet()
            return work(*arguments)
        except errors as error:
            self.hub_id = None
            self.close()
            if fresh or isinstance(error, TimeoutError) or "timeout" in type(error).__name__.lower():
                said = " ".join(str(error).split())[:300] or type(error).__name__
                raise UnavailableError(
                    f"the hub {shown(self.url)} fails: {scrubbed(said, self.url)}"
                ) from None
        return self.call(work, *arguments)  # The server may only have been restarted.

    def look_for_loss(self) -> None:
        """A database can be emptied while its connection lasts. Then it is initialised again."""
        if self.call(self.settle, "id", os.urandom(8).hex()) != self.hub_id:
            self.hub_id = None
            self.close()

    def _greet(self) -> None:
        self.connect()
        if (format := int(self.settle("format", str(FORMAT)))) > FORMAT:
            self.close()
            raise UnavailableError(f"the hub has format {format}, from a newer smith; upgrade this one")
        self.hub_id = self.settle("id", os.urandom(8).hex())

    @abstractmethod
    def connect(self) -> None:
        """Also create the tables and indexes that are missing."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def settle(self, name: str, proposed: str) -> str:
        """A setting of the hub. The first machine to propose a value decides it."""

    @abstractmethod
    def now(self) -> int:
        """The server's clock, in microseconds."""

    @abstractmethod
    def swap(self, rows: list[tuple[str, Shared]]) -> list[Shared]:
        """Write each row, atomically, unless its version is not the one given beside it.

        Return the others as they are on the server.
        """

    @abstractmethod
    def changes(self, cursor: str) -> Changes:
        """The rows that were written since. The cursor "" is the start."""


class HistoryServer(Server):
    @abstractmethod
    def heads(self) -> dict[str, int]:
        """The number of each machine's last entry."""

    @abstractmethod
    def append(self, machine: str, entries: list[Sealed]) -> bool:
        """False if one of the numbers is taken. Those before it may have been written."""

    @abstractmethod
    def entries(self, machine: str, after: int, enough_bytes: int) -> list[Sealed]: ...

    @abstractmethod
    def purge(self, tags: list[bytes], cursors: dict[str, int]) -> None:
        """Delete the data of the entries with these tags, in each machine's log up to a number."""


class Unusable(Server):
    """Stands in for a server whose driver is missing, so that only shared work fails."""

    errors = ()

    def __init__(self, url: str, problem: str) -> None:
        super().__init__(url, 0)
        self._problem = problem

    def connect(self, *arguments: Any) -> Any:
        raise UnavailableError(self._problem)

    settle = now = swap = changes = connect  # type: ignore[assignment]

    def close(self) -> None:
        """It has no connection."""


def open_server(url: str, seconds: float) -> Server:
    if (kind := _KINDS.get(url.partition("://")[0].lower())) is None:
        raise ValidationError("a hub's URL starts with postgresql://, mongodb://, redis:// or valkey://")
    try:
        server: Server = import_module(f"smithd.daemon.hub.on_{kind}").SERVER(url, seconds)
    except ImportError as error:
        raise UnavailableError(
            f"this hub needs an extra: install smith again as `smithd[{kind}]`, "
            f"or run `make install EXTRAS={kind}` ({error})"
        ) from None
    return server


def has_history(url: str) -> bool:
    return _KINDS.get(url.partition("://")[0].lower()) != "redis"


def shown(url: str) -> str:
    """With no user, password or options."""
    scheme, _, rest = url.partition("://")
    # An @ may appear in an option, and a ? in a password.
    if "/" not in (place := rest.partition("?")[0]) and "@" in rest and "@" not in place:
        place = rest.rpartition("@")[2].partition("?")[0] if ":" in place else place
    return f"{scheme}://{place.rpartition('@')[2]}"


def scrubbed(text: str, url: str) -> str:
    """A driver may quote any piece of a URL that it cannot parse."""
    passwords = [
        url.partition("://")[2].rpartition("@")[0].partition(":")[2],
        *re.findall("(?i)password=([^&]*)", url),
    ]
    pieces = {
        piece for each in passwords for piece in (each, unquote(each), *re.split("[@/:?#]", each)) if piece
    }
    for piece in sorted(pieces, key=len, reverse=True):
        # Within other words, a short piece would garble them, and so reveal the forgotten text.
        text = re.sub(re.escape(piece) if piece[5:] else rf"(?<!\w){re.escape(piece)}(?!\w)", "***", text)
    return text
