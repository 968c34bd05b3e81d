"""Ending a command together with all that it has started, also when smith itself is killed.

A process group would do that, but would take the command's terminal away. The watcher runs this file by
itself, so it imports nothing of smith's.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from glob import glob

GRACE_SECONDS = 5.0

# In a watcher's environment, as PID:MARK of its smith.
_WATCHES = "SMITH_WATCHES"
# It reads the command's pid, and then a line that says all is well. Until then it costs no Python. Its
# arguments do not name smith, so that it outlives a `pkill -f smith`.
_WATCHER = f'read pid; read over || exec "$PYTHON" -I "$SCRIPT" "${{{_WATCHES}#*:}}" "$SESSION" "${{pid:-0}}"'


def _ps(*arguments: str) -> list[list[bytes]]:
    return [
        line.split() for line in subprocess.run(["ps", *arguments], capture_output=True).stdout.splitlines()
    ]


def _has_proc() -> bool:
    return bool(glob("/proc/self/stat"))


def _parents() -> dict[int, int]:
    """Each living process with its parent."""
    if not _has_proc():
        listed = _ps("-A", "-o", "pid=", "-o", "ppid=", "-o", "stat=")
        return {int(pid): int(parent) for pid, parent, state in listed if not state.startswith(b"Z")}
    found = {}
    for path in glob("/proc/[0-9]*/stat"):
        with suppress(OSError, ValueError), open(path, "rb") as stat:  # It has ended meanwhile.
            state, parent = stat.read().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                found[int(path.split("/")[2])] = int(parent)
    return found


def _environments(pids: set[int]) -> dict[int, list[bytes]]:
    """The words of the environment that each began with."""
    if pids and not _has_proc():
        listed = _ps("eww", "-o", "pid=", "-o", "command=", "-p", ",".join(map(str, pids)))
        return {int(words[0]): words for words in listed if words and words[0].isdigit()}
    found = {}
    for pid in pids:
        # It has ended, or is another user's.
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as environment:
            found[pid] = environment.read().replace(b"\0", b" ").split()
    return found


def _is_in(session: int, pid: int) -> bool:
    with suppress(OSError):
        return os.getsid(pid) == session
    return False


def _alive(tree: set[int], mark: str, session: int) -> set[int]:
    """Those of the tree that still run, with all that they have started.

    An orphan is known by the mark in its environment. One that has left the session is a daemon, such as
    smith's own, and others may rely on it.
    """
    parents = _parents()
    others = _environments({pid for pid in parents.keys() - tree if _is_in(session, pid)})
    tree = tree & parents.keys()
    tree |= {pid for pid, words in others.items() if any(word.endswith(mark.encode()) for word in words)}
    while children := {pid for pid, parent in parents.items() if parent in tree} - tree:
        tree |= children
    return tree


def _send(tree: set[int], number: int) -> set[int]:
    """Return those that got it."""
    reached = set()
    for pid in tree:
        with suppress(ProcessLookupError, PermissionError):  # It has ended, or runs as another user.
            os.kill(pid, number)
            reached.add(pid)
    return reached


def end_tree(tree: set[int], mark: str, session: int, number: int) -> None:
    """Signal them all, and kill what is left after a while."""
    tree, deadline = _send(_alive(tree, mark, session), number), time.monotonic() + GRACE_SECONDS
    # Any of them may start another just before it dies.
    while (tree := _alive(tree, mark, session)) and time.monotonic() < deadline + GRACE_SECONDS:
        is_late = number == signal.SIGKILL or time.monotonic() > deadline
        if is_late and not _send(tree, signal.SIGKILL):
            return
        time.sleep(0.02)


@contextmanager
def watched(mark: str, sockets: list[int]) -> Iterator[Callable[[int], object]]:
    """Kill the command if smith does not reach the block's end. It yields what takes the command's pid.

    The watcher keeps smith's connection open, so that nobody takes over before the command is gone.
    """
    given = {
        _WATCHES: f"{os.getpid()}:{mark}",
        "PYTHON": sys.executable,
        "SCRIPT": __file__,
        "SESSION": str(os.getsid(0)),
    }
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHER],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        env=os.environ | given,
        cwd="/",
        pass_fds=sockets,
        start_new_session=True,
    ) as watcher:

        def tell(line: object) -> None:
            assert watcher.stdin
            with suppress(BrokenPipeError):  # It was signalled with smith, or has read all that it needs.
                watcher.stdin.write(f"{line}\n".encode())

        yield tell
        tell("\n")


def enclosing_marks() -> list[str]:
    """Those of the smiths that this process descends from, even if its environment was cleared since."""
    parents, pid, ancestors = _parents(), os.getpid(), set[int]()
    while (pid := parents.get(pid, 0)) and pid not in ancestors:
        ancestors.add(pid)
    siblings = _environments(
        {pid for pid, parent in parents.items() if parent in ancestors and _is_in(pid, pid)}
    )
    # The watcher of a killed smith has a new parent, which may be an ancestor too.
    own = {pid: f"{_WATCHES}={parents[pid]}:".encode() for pid in siblings}
    return [
        os.fsdecode(word.removeprefix(own[pid]))
        for pid, words in siblings.items()
        for word in words
        if word.startswith(own[pid])
    ]


if __name__ == "__main__":
    end_tree({int(sys.argv[3])} - {0}, sys.argv[1], int(sys.argv[2]), signal.SIGKILL)
