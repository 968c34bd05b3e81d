"""smith's Python interface. Each name loads on first use, so importing the package costs nothing."""

from smithd.version import VERSION as __version__

TYPE_CHECKING = False  # Importing `typing` would slow every command's start.
if TYPE_CHECKING:
    from smithd.agents.history import AgentHistory
    from smithd.agents.history_async import AsyncAgentHistory
    from smithd.agents.smart import AsyncSmartAgent, Reply, SmartAgent
    from smithd.client.asynchronous import AsyncClient
    from smithd.client.blocking import Client
    from smithd.errors import (
        ConflictError,
        LeaseLost,
        LimitError,
        NotFoundError,
        SmithError,
        StorageError,
        TaskFailed,
        UnavailableError,
        ValidationError,
        WaitTimeout,
    )
    from smithd.model import Hit, NewTrace, Session, Trace, Usage
    from smithd.protocol.memory import Episode, Fact, Working
    from smithd.protocol.runs import Run
    from smithd.protocol.tasks import Task

__all__ = [
    "AgentHistory",
    "AsyncAgentHistory",
    "AsyncClient",
    "AsyncSmartAgent",
    "Client",
    "ConflictError",
    "Episode",
    "Fact",
    "Hit",
    "LeaseLost",
    "LimitError",
    "NewTrace",
    "NotFoundError",
    "Reply",
    "Run",
    "Session",
    "SmartAgent",
    "SmithError",
    "StorageError",
    "Task",
    "TaskFailed",
    "Trace",
    "UnavailableError",
    "Usage",
    "ValidationError",
    "WaitTimeout",
    "Working",
    "__version__",
]

_MODULES = {"AsyncClient": "client.asynchronous", "Client": "client.blocking", "Task": "protocol.tasks"}
_MODULES |= dict.fromkeys(("Hit", "NewTrace", "Session", "Trace", "Usage"), "model")
_MODULES |= {"AgentHistory": "agents.history", "AsyncAgentHistory": "agents.history_async"}
_MODULES |= dict.fromkeys(("AsyncSmartAgent", "Reply", "SmartAgent"), "agents.smart")
_MODULES |= dict.fromkeys(("Episode", "Fact", "Working"), "protocol.memory") | {"Run": "protocol.runs"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'smithd' has no attribute {name!r}")
    from importlib import import_module

    module = _MODULES.get(name, "errors")
    return getattr(import_module(f"smithd.{module}"), name)
