"""Commands in an agent's sandbox. A seccomp filter stands in for it, so the refusals are the kernel's."""

import errno
import platform
import subprocess
import sys
from pathlib import Path

import pytest

SMITH = str(Path(sys.executable).with_name("smith"))
CALLS = {
    "x86_64": {"socket": [41], "connect": [42], "bind": [49], "mkdir": [83, 258]},
    "aarch64": {"socket": [198], "connect": [203], "bind": [200], "mkdir": [34]},
}.get(platform.machine())
FILTERED = """
import ctypes, json, os, struct, sys
LOAD, IF_EQUAL, RETURN, ERRNO, ALLOW = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000
NO_NEW_PRIVS, SET_SECCOMP, MODE_FILTER = 38, 22, 2
steps = [(LOAD, 0, 0, 0)]
for call in json.loads(sys.argv[1]):
    steps += [(IF_EQUAL, 0, 1, call), (RETURN, 0, 0, ERRNO | int(sys.argv[2]))]
steps.append((RETURN, 0, 0, ALLOW))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(NO_NEW_PRIVS, 1, 0, 0, 0) == 0
assert prctl(SET_SECCOMP, MODE_FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
os.execv(sys.argv[3], sys.argv[3:])
"""

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux" or not CALLS, reason="needs seccomp, on x86-64 or ARM64"),
    pytest.mark.processes,
]


def refusal(call, *arguments, error=errno.EPERM):
    command = [sys.executable, "-c", FILTERED, str(CALLS[call]), str(error), SMITH, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, input="", timeout=60)
    assert done.returncode != 0 and done.stderr.startswith("smith: "), done.stderr
    return done.stderr


def names_the_cure(message):
    return all(words in message for words in ("sandbox", "MCP", "exempt this one command"))


@pytest.mark.parametrize("call", ["socket", "connect"])
def test_a_forbidden_socket_is_explained_and_the_daemon_left_running(client, call):
    pid = client.daemon.status().pid
    for command in (["search", "walrus"], ["daemon", "stop"], ["daemon", "restart"], ["doctor"]):
        assert names_the_cure(refusal(call, *command))
    assert client.daemon.status().pid == pid


@pytest.mark.parametrize(
    ("call", "error"),
    [("connect", errno.EPERM), ("bind", errno.EPERM), ("mkdir", errno.EPERM), ("mkdir", errno.EROFS)],
)
def test_so_is_a_daemon_that_cannot_be_started(home, call, error):
    assert names_the_cure(refusal(call, "search", "walrus", error=error))


@pytest.mark.parametrize("call", ["connect", "mkdir"])
def test_a_files_mode_is_not_blamed_on_a_sandbox(home, call):
    message = refusal(call, "search", "walrus", error=errno.EACCES)
    assert "Permission denied" in message and "sandbox" not in message
