"""This process's time zone, in a form that the daemon can use."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import tzlocal


def local_zone() -> str:
    """Its name, or else its present offset."""
    now = datetime.now(UTC)
    try:
        zone = ZoneInfo(tzlocal.get_localzone_name() or "UTC")
    except ZoneInfoNotFoundError:  # The system's settings contradict each other, or it has no zone database.
        return f"{now.astimezone():%z}"
    # Where TZ holds a rule such as EST5EDT,M3.2.0,M11.1.0, tzlocal names the system's zone.
    seasons = [now - timedelta(days=days) for days in range(0, 365, 30)]
    is_ours = all(each.astimezone(zone).utcoffset() == each.astimezone().utcoffset() for each in seasons)
    return zone.key if is_ours else f"{now.astimezone():%z}"
