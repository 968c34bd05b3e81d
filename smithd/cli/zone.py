"""The time zone in which a command counts days."""

import time

from smithd.cli import output
from smithd.zone import local_zone


def zone_of_days() -> str:
    zone = local_zone()
    if zone.startswith(("+", "-")) and time.daylight:
        output.tell(f"Your time zone has no name, so all days are at {zone}. Set TZ, as in TZ=Europe/Berlin.")
    return zone
