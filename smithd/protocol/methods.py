"""The table of methods. Importing this module fills it."""

from smithd.protocol import daemon, imports, search, sessions, traces
from smithd.protocol.request import METHODS

__all__ = ["METHODS", "daemon", "imports", "search", "sessions", "traces"]
