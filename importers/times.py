"""Times, however a log spells them."""

from datetime import UTC, datetime
from typing import Any

# As seconds this is the year 5138, and as milliseconds 1973.
_LARGEST_SECONDS = 1e11


def parse_time(value: Any) -> datetime | None:
    """The instant in ISO 8601 text (UTC if it names no zone), or in Unix seconds or milliseconds."""
    try:
        if isinstance(value, str):
            time = datetime.fromisoformat(value)
            if time.tzinfo is UTC:
                return time
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        if type(value) in (int, float) and value > 0:
            return datetime.fromtimestamp(value if value < _LARGEST_SECONDS else value / 1000, UTC)
    except (ValueError, OverflowError, OSError):
        return None
    return None
