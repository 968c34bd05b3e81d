"""The variables with which an agent finds a session's log, such as CODEX_HOME."""

import os
from collections.abc import Mapping
from pathlib import Path

from smithd.formats import Format

# No place is there, so a format names only those that it always has.
_NO_HOME = "/nonexistent/smith"


def variables_for(format: Format, log: str, known_places: list[str]) -> dict[str, str | None]:
    """Those to set, and None for those to clear.

    Only a place that smith was once led to by the variable counts. A folder of imported copies must not
    become the agent's home, whose settings can run commands.
    """
    places = [Path(x) for x in known_places if Path(log).is_relative_to(os.path.realpath(x))]
    present = {name: os.environ[name] for name in format.variables if os.environ.get(name)}
    if not places or _leads_to(format, present, places):
        return {}
    cleared: dict[str, str | None] = dict.fromkeys(present)
    if _leads_to(format, {}, places):
        return cleared
    for name in format.variables:
        for folder in (folder for place in places for folder in (place, *place.parents)):
            if _leads_to(format, {name: str(folder)}, places):
                return cleared | {name: str(folder)}
    return {}


def _leads_to(format: Format, variables: Mapping[str, str], places: list[Path]) -> bool:
    found = format.locations({"HOME": _NO_HOME, **variables}) if format.locations else ()
    home = os.path.expanduser("~")
    return any(Path(str(path).replace(_NO_HOME, home, 1)) in places for path in found)
