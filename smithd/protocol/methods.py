"""The table of methods. Importing this module fills it."""

from smithd.protocol import (
    activity,
    advice,
    blame,
    daemon,
    diary,
    hub,
    imports,
    locks,
    maintenance,
    memory,
    recall,
    runs,
    search,
    sessions,
    tasks,
    traces,
    turns,
)
from smithd.protocol.request import METHODS

__all__ = [
    "METHODS",
    "activity",
    "advice",
    "blame",
    "daemon",
    "diary",
    "hub",
    "imports",
    "locks",
    "maintenance",
    "memory",
    "recall",
    "runs",
    "search",
    "sessions",
    "tasks",
    "traces",
    "turns",
]
