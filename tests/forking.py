"""Start smith's programs by forking a process that has imported them already.

Importing smith is most of a start, and here it is done once for thousands. Unlike a call within pytest, a
fork has its own streams, folder, environment and signals, and may exec or exit.
"""

import gc
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from importlib import import_module

from smithd.client import launch

_start_afresh = launch.start


def _read_at_start(environment):
    return {name: value for name, value in environment.items() if name.startswith(("PYTHON", "LANG", "LC_"))}


class Forker:
    """A client of the process that forks."""

    def __init__(self, address):
        self._address = address
        self._started_with = _read_at_start(os.environ)

    def suits(self, environment):
        """Python reads some variables only when it starts."""
        return _read_at_start(environment) == self._started_with

    def run(self, command, input, cwd, env, timeout):
        """As `subprocess.run` with captured text."""
        with ExitStack() as stack:
            stdin, stdout, stderr = files = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in "ioe"]
            stdin.write(input)
            stdin.seek(0)
            status = self._call(command, files, cwd, env, timeout)
            stdout.seek(0)
            stderr.seek(0)
            return subprocess.CompletedProcess(command, status, stdout.read(), stderr.read())

    def start_daemon(self, places):
        """As `launch.start`."""
        env = {name: value for name, value in os.environ.items() if name != "SMITH_SOCKET"}
        if not self.suits(env):
            return _start_afresh(places)
        reading, writing = os.pipe()
        with open(reading) as said:
            with open(os.devnull, "r+") as nothing, open(writing, "w") as stderr:
                env["SMITH_HOME"] = places.home
                self._call(["smithd", "--detach"], [nothing, nothing, stderr], "/", env, 120)
            return said.read().strip().rpartition("\n")[2].removeprefix("smithd: ")

    def _call(self, command, files, cwd, env, timeout):
        os.umask(umask := os.umask(0))
        with socket.socket(socket.AF_UNIX) as server, server.makefile("rw") as lines:
            server.settimeout(timeout)
            server.connect(self._address)
            socket.send_fds(server, [b"."], [file.fileno() for file in files])
            print(json.dumps([command, str(cwd), dict(env), umask], default=str), file=lines, flush=True)
            pid = int(lines.readline())
            try:
                return int(lines.readline())
            except TimeoutError:
                os.kill(pid, signal.SIGKILL)
                raise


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
    with client.makefile() as lines:
        request = json.loads(lines.readline())
    if not (pid := os.fork()):
        client.close()
        _become(streams, *request)
    for stream in streams:
        os.close(stream)
    client.sendall(b"%d\n" % pid)
    client.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _become(streams, command, cwd, env, umask):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.setsid()
    os.umask(umask)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    tempfile.tempdir = None
    sys.argv, status = command, 0
    try:
        import_module("smithd.daemon.main" if command[0] == "smithd" else "smithd.__main__").main()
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
    for name in ("__main__", "daemon.main", "client.blocking", "diary.diary"):
        import_module(f"smithd.{name}")
    installed_formats()
    listener = socket.socket(fileno=int(sys.argv[1]))
    launch.start = Forker(listener.getsockname()).start_daemon
    gc.freeze()
    _serve(listener)


if __name__ == "__main__":
    main()
