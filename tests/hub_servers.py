"""Real database servers on loopback, each in a folder of its own."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

from support import eventually

from smithd.daemon.hub.server import open_server
from smithd.errors import UnavailableError

PASSWORD = "made-up-walrus"
KINDS = ("postgres", "mongodb", "redis")


class Server:
    def __init__(self, kind):
        self.kind, self._names = kind, count(1)
        self.folder = Path(tempfile.mkdtemp(prefix=f"smith-{kind}-", dir="/tmp"))
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if kind == "postgres" and os.geteuid() == 0 else None
        if kind == "postgres":
            (self.folder / "password").write_text(PASSWORD)
            shutil.chown(self.folder, self._user or os.geteuid())
            setup = ["initdb", "-N", "-U", "smith", "-A", "scram-sha-256", "--pwfile", "password", "data"]
            subprocess.run(setup, cwd=self.folder, user=self._user, check=True, capture_output=True)
        self.start()

    def start(self):
        command = {
            "postgres": f"postgres -D data -h 127.0.0.1 -p {self.port} -k {self.folder}",
            "mongodb": f"mongod --dbpath . --bind_ip 127.0.0.1 --port {self.port} --nounixsocket",
            "redis": f"redis-server --bind 127.0.0.1 --port {self.port} --requirepass {PASSWORD} "
            "--appendonly yes --appendfsync always --databases 500",
        }[self.kind]
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                command.split(),
                cwd=self.folder,
                user=self._user,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        eventually(self._answers, 60)

    def _answers(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        server = open_server(self._url("postgres" if self.kind == "postgres" else "0"), 5)
        try:
            return server.call(server.now)
        except UnavailableError:
            return None
        finally:
            server.close()

    def _url(self, name):
        start = {"postgres": f"postgresql://smith:{PASSWORD}@", "redis": f"redis://:{PASSWORD}@"}
        return f"{start.get(self.kind, 'mongodb://')}127.0.0.1:{self.port}/{name}"

    def new_url(self):
        """Of an empty database."""
        name = f"{'' if self.kind == 'redis' else 'hub'}{next(self._names)}"
        if self.kind == "postgres":
            import psycopg

            with psycopg.connect(self._url("postgres"), autocommit=True) as db:
                db.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def signal(self, number):
        """PostgreSQL's processes each have a session of their own."""
        listed = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True).splitlines()
        for pid, parent in (map(int, line.split()) for line in listed):
            if self._process.pid in (pid, parent):
                with suppress(ProcessLookupError):
                    os.kill(pid, number)

    def kill(self):
        # For PostgreSQL this is a crash too, but one that takes all its processes.
        self.signal(signal.SIGCONT)
        self._process.send_signal(signal.SIGQUIT if self.kind == "postgres" else signal.SIGKILL)
        self._process.wait()

    def remove(self):
        self.kill()
        shutil.rmtree(self.folder)
