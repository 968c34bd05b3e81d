"""Short ids, for people and models to repeat. `sessions.find` and `traces.find` take them."""

import zlib

_SHORT_TRACE = 8


def short_id(session: str) -> str:
    """Enough of a UUID for `smith show`. Some begin with a time, which takes 13 characters to differ."""
    id, slash, agent = session.partition("/")
    if not _is_uuid(id):
        return session
    if _is_uuid(agent):  # A subagent with a UUID of its own needs no other.
        return short_id(agent)
    return (id[:13] if id[14] == "7" else id[:8]) + slash + agent


def short_trace_id(trace: str) -> str:
    """A checksum, since a session's ids often begin alike. The store has an index of it."""
    return trace if len(trace) <= _SHORT_TRACE else f"{zlib.crc32(trace.encode()):08x}"


def _is_uuid(id: str) -> bool:
    return len(id) == 36 and id.count("-") == 4
