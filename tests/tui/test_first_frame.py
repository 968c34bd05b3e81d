"""The screen before Textual has loaded, and the keys typed meanwhile, under tmux."""

import re
import shlex
import time

import pytest

# The program, but Textual loads only once the file `go` exists. It notes what has loaded by then.
HELD = """
import os, sys, time
class Gate:
    def find_spec(self, name, *rest):
        if name == "smithd.client.asynchronous" and not os.path.exists("go"):
            with open("loaded", "w") as file:
                print(*sys.modules, file=file)
            while not os.path.exists("go"):
                time.sleep(0.02)
sys.meta_path.insert(0, Gate())
from smithd.__main__ import main
main()
"""
WIDGET = ("search", "-i", "--widget", "--")


@pytest.fixture
def start(home, terminal, resumable):
    def start(*arguments, size=(120, 24), env=""):
        (home / "held.py").write_text(HELD)
        script = (
            f"stty -g >before; echo prompt; {env} python held.py {shlex.join(arguments)} >out; "
            "status=$?; stty -g >after; echo status $status; read line"
        )
        size = ("-x", str(size[0]), "-y", str(size[1]))
        terminal.tmux("new-session", "-d", *size, "-c", home, "sh", "-c", script)

    return start


def assert_restored(home, terminal, status=0):
    shown = terminal.sees("prompt", f"status {status}", without="everywhere")
    assert (home / "before").read_text() == (home / "after").read_text()
    assert terminal.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}") == "0 1 1\n"
    return shown


@pytest.mark.parametrize(
    ("arguments", "size", "config"),
    [
        ((), (120, 24), ""),
        ((), (211, 37), 'label = "work"'),
        ((*WIDGET, "okapi"), (61, 52), ""),
        ((*WIDGET, "okapi"), (100, 30), 'height = 11\nmode = "exact"'),
    ],
)
def test_textual_takes_over_in_the_same_place(home, client, terminal, start, arguments, size, config):
    (home / ".smith/config.toml").write_text(f"[screen]\n{config}")
    for number in range(40):
        text = f"{'漢字 and more ' * number}\x1b[2J\x07 okapi\n{number}"
        client.traces.add(session=f"s{number}", role="user", content=text)
    start(*arguments, size=size)
    early = terminal.sees("▶", "❯").splitlines()
    (home / "go").touch()
    late = terminal.sees("▶", "F1 keys").splitlines()
    drawn = [y for y, line in enumerate(early) if line and line != "prompt"]
    assert len(drawn) > 3
    assert [late[y][: len(early[y])] for y in drawn] == [early[y] for y in drawn]
    assert not re.match(r"[\d ] +now ", late[drawn[0] - 1])


def test_the_first_frame_loads_nothing_heavy_and_heeds_no_color(home, terminal, start):
    start(env="NO_COLOR=1")
    terminal.waits_for(lambda shown: "Zebras" in shown and (home / "loaded").exists())
    assert not re.search(r"\x1b\[[\d;]*\b3[0-8]m", terminal.tmux("capture-pane", "-p", "-e"))
    terminal.waits_for(lambda _: (home / "loaded").read_text().endswith("\n"))
    loaded = set((home / "loaded").read_text().split())
    assert not {"textual", "asyncio", "rich.console", "msgspec", "click"} & loaded


def test_keys_typed_meanwhile_come_in_order(home, client, terminal, start):
    for command in ("make £™ lynx", "make £™ lynx again", "something else"):
        client.traces.add(session="s", role="assistant", kind="tool_call", content=command, command=command)
    start(*WIDGET, "make")
    terminal.sees("▶")
    terminal.press("-l", " £™")
    terminal.sees("❯ make £™")
    terminal.tmux("set-buffer", "ly\nx", ";", "send-keys", "Space", ";", "paste-buffer", "-p")
    terminal.press("Left", "BSpace", "n", "C-s", "C-r", "C-r", "C-r", "C-r", "Up")
    (home / "go").touch()
    terminal.sees("exact ❯ make £™ lynx", "2 hits")
    terminal.waits_for(lambda shown: re.search(r"▶.*\n.*make £™ lynx.*\n.*❯", shown))


@pytest.mark.parametrize(
    ("keys", "resumes"),
    [
        (["z", "e", "b", "Enter"], True),
        (["M-1"], True),
        (["C-c", "Enter"], False),
        (["Escape", "1"], False),
    ],
)
def test_a_choice_made_meanwhile(home, client, terminal, start, keys, resumes):
    client.traces.add(session="newer", role="user", content="something else")
    start(*WIDGET, "")
    terminal.sees("▶")
    for key in keys:
        terminal.press(key)
        time.sleep(0.5 if key == "Escape" else 0)  # Or else it is Alt with the next key.
    (home / "go").touch()
    terminal.sees("status 0", without="everywhere")
    assert (home / "before").read_text() == (home / "after").read_text()
    out = (home / "out").read_text()
    assert (out.startswith("run\n") and "touch hacked" in out) if resumes else not out


def test_an_error_restores_the_terminal(home, terminal, start):
    (home / ".smith/config.toml").write_text('[screen]\ntheme = "plaid"\nheight = "tall"')
    start()
    terminal.sees("▶")
    (home / "go").touch()
    assert "smith: " in assert_restored(home, terminal, status=1)


def test_the_box_does_not_wait_for_a_daemon(home, terminal, start):
    start(env="SMITH_SOCKET=none.sock")
    terminal.sees("❯ type to search")
    (home / "go").touch()
    terminal.sees("no daemon listens")
    terminal.press("C-c")
    assert_restored(home, terminal)
