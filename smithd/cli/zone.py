"""This process's time zone, in a form that the daemon can use."""

import os
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from smithd.cli import output


def local_zone() -> str:
    """Its name, or else its present offset."""
    now = datetime.now(UTC)
    seasons = [now - timedelta(days=days) for days in range(0, 365, 30)]
    for name in _candidates():
        try:
            zone = ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            continue  # A rule such as EST5EDT,M3.2.0,M11.1.0, or a file that has no name.
        if all(each.astimezone(zone).utcoffset() == each.astimezone().utcoffset() for each in seasons):
            return name
    offset = f"{now.astimezone():%z}"
    if time.daylight:
        output.tell(
            f"Your time zone has no name, so all days are at {offset}. Set TZ, as in TZ=Europe/Berlin."
        )
    return offset


def _candidates() -> Iterator[str]:
    setting = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    yield (os.path.realpath(setting) if setting.startswith("/") else setting).rpartition("zoneinfo/")[2]
    if (named := Path("/etc/timezone")).is_file():
        yield named.read_text(errors="replace").strip()
