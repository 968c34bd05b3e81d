"""A throwaway home."""

import os
import shutil
import tempfile
import weakref

from smithd.client import launch
from smithd.places import Places


class TemporaryHome:
    """A new home. It goes, with its daemon, at `remove`, or else with this object or the program."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="smith-")
        self.remove = weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(home: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child leaves it to its parent.
        launch.stop(Places(home))
        shutil.rmtree(home)
