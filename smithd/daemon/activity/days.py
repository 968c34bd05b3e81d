"""Calendar days in the caller's time zone, which need not be the daemon's."""

import re
from bisect import bisect_left
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from smithd.errors import ValidationError

_DAY = 86_400
_WEEK = 7 * _DAY
_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()


def zone_named(name: str) -> tzinfo:
    if name == "UTC":  # Also on a machine without a zone database.
        return UTC
    if offset := re.fullmatch(r"([+-])([01]\d|2[0-3]):?([0-5]\d)", name):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return timezone(size if offset[1] == "+" else -size)
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValidationError(
            f"the daemon knows no time zone {name!r}; give a name such as Europe/Berlin, or +05:30"
        ) from None


def day_of(instant: datetime, zone: tzinfo) -> date:
    try:
        return instant.astimezone(zone).date()
    except OverflowError:  # At the edge of the calendar.
        return instant.date()


def ordinal_sql(column: str, zone: tzinfo) -> str:
    """SQL for the day of an instant, as `date.toordinal` counts. A call into Python for each row is slow."""

    def offset(second: int) -> int:
        return int((datetime.fromtimestamp(second, zone).utcoffset() or timedelta()).total_seconds())

    def next_shift(start: int) -> int:
        """The second in the week after `start` at which the clocks change."""
        before = offset(start)
        return start + bisect_left(range(_WEEK), True, key=lambda later: offset(start + later) != before)

    horizon = int(datetime.now(UTC).timestamp()) + 366 * _DAY
    shifts = [
        next_shift(start) for start in range(0, horizon, _WEEK) if offset(start) != offset(start + _WEEK)
    ]
    # The latest first, where most traces are.
    cases = " ".join(f"WHEN {column} >= {shift * 10**6} THEN {offset(shift)}" for shift in reversed(shifts))
    seconds = f"CASE {cases} ELSE {offset(0)} END" if shifts else offset(0)
    ordinal = f"({column} + ({seconds} + {_EPOCH_ORDINAL * _DAY}) * 1000000) / {_DAY * 10**6}"
    return f"max(1, min({ordinal}, {date.max.toordinal()}))"
