"""smith's Python interface. Each name loads on first use, so importing the package costs nothing."""

from smithd.version import VERSION as __version__

TYPE_CHECKING = False  # Importing `typing` would slow every command's start.
if TYPE_CHECKING:
    from smithd.agents.answers import Reply
    from smithd.agents.history import AgentHistory
    from smithd.agents.history_async import AsyncAgentHistory
    from smithd.agents.models import ModelError, configured_model
    from smithd.agents.smart import AsyncSmartAgent, SmartAgent
    from smithd.agents.summarizing import summarize_with
    from smithd.client.asynchronous import AsyncClient
    from smithd.client.blocking import Client
    from smithd.client.leases import HeldLock, HeldTask
    from smithd.errors import (
        ConflictError,
        InternalError,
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
    "HeldLock",
    "HeldTask",
    "Hit",
    "InternalError",
    "LeaseLost",
    "LimitError",
    "ModelError",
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
    "configured_model",
    "summarize_with",
]

# The module of each, if it is not `errors`.
_HOMES = {
    "agents.history": ["AgentHistory"],
    "agents.history_async": ["AsyncAgentHistory"],
    "agents.models": ["ModelError", "configured_model"],
    "agents.answers": ["Reply"],
    "agents.smart": ["AsyncSmartAgent", "SmartAgent"],
    "agents.summarizing": ["summarize_with"],
    "client.asynchronous": ["AsyncClient"],
    "client.blocking": ["Client"],
    "client.leases": ["HeldLock", "HeldTask"],
    "model": ["Hit", "NewTrace", "Session", "Trace", "Usage"],
    "protocol.memory": ["Episode", "Fact", "Working"],
    "protocol.runs": ["Run"],
    "protocol.tasks": ["Task"],
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'smithd' has no attribute {name!r}")
    from importlib import import_module

    module = next((module for module, names in _HOMES.items() if name in names), "errors")
    return getattr(import_module(f"smithd.{module}"), name)


def __dir__() -> list[str]:
    return __all__
