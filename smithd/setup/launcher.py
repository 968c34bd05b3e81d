"""How a host starts smith."""

import os
import shutil
import sys
from typing import NamedTuple

from smithd.paths import Places

VARIABLES = ("SMITH_HOME", "SMITH_SOCKET")


class Launcher(NamedTuple):
    command: list[str]
    environment: dict[str, str]


def this_smith() -> Launcher:
    """All paths are absolute: a host has its own PATH and folder, and may strip the environment."""
    # Links stay unresolved, because an installer's link outlives the version that it points to.
    scripts = (os.path.abspath(sys.argv[0]), os.path.join(os.path.dirname(sys.executable), "smith"))
    script = next(
        (path for path in scripts if os.path.basename(path) == "smith" and shutil.which(path)), None
    )
    places = Places()
    values = zip(VARIABLES, (places.home, places.socket), strict=True)
    return Launcher(
        [script] if script else [sys.executable, "-P", "-m", "smithd"],
        {name: value for name, value in values if os.environ.get(name)},
    )
