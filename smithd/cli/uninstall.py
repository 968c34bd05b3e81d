"""`smith uninstall`, which undoes all that would point at a program that is gone."""

import re
import sys
from pathlib import Path

import click

from smithd.cli.output import tell
from smithd.cli.service import service_for
from smithd.client import launch
from smithd.errors import SmithError
from smithd.paths import Places
from smithd.setup import known_hosts, plan, status_of

_PROFILES = (".bashrc", ".bash_profile", ".profile", ".zshrc", ".config/fish/config.fish")


def _disconnect_agents() -> None:
    for name, host in known_hosts().items():
        state, problem = status_of(host)
        # What is stale runs another installation, which stays.
        if state == "registered":
            try:
                for change in plan(host, None):
                    backup = change.apply()
                    tell(f"Took smith out of {change.path}; the old file is {backup}")
            except SmithError as error:
                state, problem = "unreadable", str(error)
        if state == "unreadable":
            tell(f"{problem}. If {name}'s settings name smith, take it out by hand.")


def _remove_service(places: Places) -> None:
    if (service := service_for(places)).runs_this_smith():
        problem = service.remove()
        tell(f"Removed {service.path}" + (f", but {problem}" if problem else ""))


def _name_shell_profiles() -> None:
    for path in (Path.home() / name for name in _PROFILES):
        if path.is_file() and re.search(rb"(?m)^[^#\n]*\bsmith init\b", path.read_bytes()):
            tell(f"Take the line with `smith init` out of {path}.")


@click.command()
def uninstall() -> None:
    """Disconnect your agents and stop the daemon, before removal.

    It also removes the login service. Your history stays, and so does the program, which its installer
    removes.

    \b
    Example:
      smith uninstall && uv tool uninstall smithd
    """
    places = Places()
    try:
        _disconnect_agents()
        _remove_service(places)
        _name_shell_profiles()
        launch.stop(places)
    except (SmithError, OSError) as error:
        sys.exit(f"smith: {error}")
    tell(f"smith can be removed now. Your history stays in {places.home}.")


if __name__ == "__main__":
    uninstall()
