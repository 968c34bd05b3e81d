import os
import shutil
import subprocess

import pytest

from smithd.resuming.ways import command_line


def test_a_subagent_resumes_its_parent_in_its_folder(home, client, resumable, smith):
    client.sessions.create(id="helper", parent=resumable.id, source="claude-code")
    smith("resume", "help")
    assert (home / "started").read_text().splitlines() == [resumable.cwd, "--resume", resumable.id]


def test_another_machines_session_gives_an_ssh_command(client, smith):
    client.sessions.create(id="far", source="codex", host="desk.invalid", cwd="/src/app", log="/no/log")
    assert smith("resume", "far").stdout == "ssh -t -- desk.invalid 'cd -- /src/app && codex resume far'\n"


def test_a_session_without_its_log_or_a_writer_gets_a_note(client, resumable, smith):
    client.sessions.update(resumable.id, source="goose")
    os.remove(resumable.log)
    refusal = smith("resume", resumable.id, status=1).stderr
    assert "log.jsonl is gone" in refusal
    assert "smith handoff" in refusal
    assert "count the zebras" in smith("handoff", resumable.id).stdout


def test_json_tells_the_way_back_and_starts_nothing(home, client, resumable, smith):
    way = smith("resume", "--json", resumable.id).json
    assert way == {
        "argv": [shutil.which("claude"), "--resume", resumable.id],
        "folder": resumable.cwd,
        "env": {},
    }
    assert not (home / "started").exists()
    client.sessions.create(id="far", source="codex", host="desk.invalid", cwd="/src/app", log="/no/log")
    assert smith("resume", "--json", "far").json == {
        "host": "desk.invalid",
        "command": smith("resume", "far").stdout.strip(),
    }
    os.rmdir(resumable.cwd)
    assert smith("resume", "--json", resumable.id, status=1).json["error"]["type"] == "unavailable"
    assert smith("handoff", "--json", resumable.id[:2]).json == {
        "session": resumable.id,
        "note": smith("handoff", resumable.id).stdout.strip(),
    }


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_every_shell_reads_a_command_line_alike(home, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    words = ["a b", "\\'; echo no; '", "\\\\", "$HOME", "(x)", "=ls", "~", "*", "%self", "", "漢"]
    done = subprocess.run([shell, "-c", command_line(["printf", "%s\\n", *words])], capture_output=True)
    assert done.stdout.decode().splitlines() == words


def test_the_screen_without_a_terminal_is_an_error(smith):
    assert "needs a terminal" in smith("search", "-i", status=1).stderr


def test_init_refuses_what_is_no_key(smith):
    assert "is no key" in smith("init", "zsh", "--key", "'; ls", status=2).stderr
