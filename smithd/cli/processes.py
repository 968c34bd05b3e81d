"""Ending a process together with its descendants."""

import os
import signal
import time
from contextlib import suppress
from glob import glob

GRACE_SECONDS = 5.0


def _parents() -> dict[int, int]:
    """Each living process with its parent. Only Linux tells this, and elsewhere it is empty."""
    found = {}
    for path in glob("/proc/[0-9]*/stat"):
        with suppress(OSError, ValueError), open(path, "rb") as stat:  # It has ended meanwhile.
            state, parent = stat.read().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                found[int(path.split("/")[2])] = int(parent)
    return found


def _alive(tree: set[int]) -> set[int]:
    """Those of the tree that still run, with all that they have started."""
    parents = _parents()
    tree = tree & parents.keys()
    while children := {pid for pid, parent in parents.items() if parent in tree} - tree:
        tree |= children
    return tree


def _send(tree: set[int], number: int) -> None:
    for pid in tree:
        with suppress(ProcessLookupError, PermissionError):  # It has ended, or runs as another user.
            os.kill(pid, number)


def end_tree(pid: int, number: int) -> None:
    """Signal them all, and kill what is left after a while.

    A process group would do that, but would take the command's terminal away.
    """
    tree, deadline = _alive({pid}) | {pid}, time.monotonic() + GRACE_SECONDS
    _send(tree, number)
    while (tree := _alive(tree)) and time.monotonic() < deadline:
        time.sleep(0.02)
    _send(tree, signal.SIGKILL)
