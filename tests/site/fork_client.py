"""Asking tests/forking.py for a process. It loads little, since each helper process loads it."""

import marshal
import os
import socket


def run_forked(address, module, command, streams, cwd, env, timeout=None):
    """Run a module as `python -m` does, and give its exit status. It is killed if the caller gives up."""
    os.umask(umask := os.umask(0))
    with socket.socket(socket.AF_UNIX) as server:
        server.settimeout(timeout)
        server.connect(address)
        socket.send_fds(server, [b"."], streams)
        env = {name: os.fspath(value) for name, value in env.items()}
        server.sendall(marshal.dumps((module, command, os.fspath(cwd), env, umask)))
        return int(server.recv(16))
