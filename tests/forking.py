"""Start smith's programs by forking a process that has imported them already.

Importing smith is most of a start, and here it is done once for thousands. Unlike a call within pytest, a
fork has its own streams, folder, environment and signals, and may exec or exit.
"""

import gc
import marshal
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from importlib import import_module

from fork_client import run_forked

from smithd.client import launch

_start_afresh = launch.start
SITE = os.path.join(os.path.dirname(__file__), "site")


def _read_at_start(environment):
    return {name: value for name, value in environment.items() if name.startswith(("PYTHON", "LANG", "LC_"))}


class Forker:
    """A client of the process that forks."""

    def __init__(self, address, environment):
        self.address = address
        self._started_with = _read_at_start(environment)

    def suits(self, environment):
        """Python reads some variables only when it starts."""
        return _read_at_start(environment) == self._started_with

    def run(self, command, input, cwd, env, timeout):
        """As `subprocess.run` with captured text."""
        with ExitStack() as stack:
            stdin, stdout, stderr = files = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in "ioe"]
            stdin.write(input)
            stdin.seek(0)
            streams = [file.fileno() for file in files]
            status = run_forked(self.address, "smithd", command, streams, cwd, env, timeout)
            stdout.seek(0)
            stderr.seek(0)
            return subprocess.CompletedProcess(command, status, stdout.read(), stderr.read())

    def start_daemon(self, places, module="smithd.daemon", *arguments):
        """As `launch.start`."""
        env = {name: value for name, value in os.environ.items() if name != "SMITH_SOCKET"}
        if not self.suits(env):
            return _start_afresh(places)
        reading, writing = os.pipe()
        with open(reading) as said:
            with open(os.devnull, "r+") as nothing, open(writing, "w") as stderr:
                env["SMITH_HOME"] = places.home
                streams = [nothing.fileno(), nothing.fileno(), stderr.fileno()]
                run_forked(self.address, module, ["smithd", "--detach", *arguments], streams, "/", env, 120)
            return said.read().strip().rpartition("\n")[2].removeprefix("smithd: ")


def _serve(listener):
    while True:
        client, _ = listener.accept()
        if not os.fork():
            listener.close()
            try:
                _answer(client)
            finally:
                os._exit(0)
        client.close()
        with suppress(ChildProcessError):  # All have ended.
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _answer(client):
    streams = socket.recv_fds(client, 1, 3)[1]
    with client.makefile("rb") as received:
        request = marshal.load(received)
    if not (pid := os.fork()):
        client.close()
        _become(streams, *request)
    for stream in streams:
        os.close(stream)
    threading.Thread(target=_kill_when_abandoned, args=(client, pid), daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    client.sendall(b"%d" % status)


def _kill_when_abandoned(client, pid):
    client.recv(1)
    with suppress(ProcessLookupError):  # It has ended.
        os.kill(pid, signal.SIGKILL)


def _become(streams, module, command, cwd, env, umask):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        like = getattr(sys, name)
        buffering = 1 if name == "stderr" else -1
        setattr(sys, name, open(number, like.mode, buffering, like.encoding, like.errors, "\n", False))  # noqa: SIM115
    os.setsid()
    os.umask(umask)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    tempfile.tempdir = None
    sys.argv, status = command, 0
    try:
        runpy.run_module(module, run_name="__main__")
    except SystemExit as end:
        status = end.code or 0
    except BaseException:
        sys.excepthook(*sys.exc_info())
        status = 1
    if not isinstance(status, int):
        print(status, file=sys.stderr)
        status = 1
    with suppress(ValueError):  # The program has closed it.
        sys.stdout.flush()
    os._exit(status)  # Python's own way out takes longer than most commands.


def main():
    from smithd import cli
    from smithd.formats import installed_formats

    for module in pkgutil.iter_modules(cli.__path__, "smithd.cli."):
        import_module(module.name)
    for name in (
        "mcp.server",
        "daemon.maintenance.salvage",
        "client.blocking",
        "daemon.main",
        "diary.diary",
        "migrations",
    ):
        import_module(f"smithd.{name}")
    installed_formats()
    listener = socket.socket(fileno=int(sys.argv[1]))
    launch.start = Forker(listener.getsockname(), os.environ).start_daemon
    gc.freeze()
    _serve(listener)


if __name__ == "__main__":
    main()
