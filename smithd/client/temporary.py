"""A throwaway home."""

import os
import shutil
import tempfile
import weakref

from smithd.client import launch
from smithd.paths import TEMPORARY_PREFIX, Places


class TemporaryHome:
    """A new home. It goes, with its daemon, at `remove`, or else with this object or the program."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix=TEMPORARY_PREFIX)
        self.remove = weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(home: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child leaves it to its parent.
        # Another thread's call would otherwise start a new daemon in between.
        with launch.turn_to_start(places := Places(home)):
            launch.stop(places)
            shutil.rmtree(home)
