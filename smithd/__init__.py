"""smith's Python interface. Each name loads on first use, so importing the package costs nothing."""

from smithd.version import VERSION as __version__

TYPE_CHECKING = False  # Importing `typing` would slow every command's start.
if TYPE_CHECKING:
    from smithd.client.asynchronous import AsyncClient
    from smithd.client.blocking import Client
    from smithd.errors import (
        ConflictError,
        LimitError,
        NotFoundError,
        SmithError,
        StorageError,
        UnavailableError,
        ValidationError,
    )
    from smithd.model import Hit, NewTrace, Session, Trace, Usage

__all__ = [
    "AsyncClient",
    "Client",
    "ConflictError",
    "Hit",
    "LimitError",
    "NewTrace",
    "NotFoundError",
    "Session",
    "SmithError",
    "StorageError",
    "Trace",
    "UnavailableError",
    "Usage",
    "ValidationError",
    "__version__",
]

_MODULES = {"AsyncClient": "client.asynchronous", "Client": "client.blocking"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'smithd' has no attribute {name!r}")
    from importlib import import_module

    module = _MODULES.get(name, "errors" if name.endswith("Error") else "model")
    return getattr(import_module(f"smithd.{module}"), name)
