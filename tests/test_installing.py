"""`make install` and `make uninstall`. This environment stands in for the one that pip would build."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import write

from smithd.cli.service import service_for
from smithd.client import launch
from smithd.places import Places

MAKEFILE = Path(__file__).parents[1] / "Makefile"


@pytest.fixture
def make(home, monkeypatch):
    programs = home / ".local/share/smith/bin"
    write(programs / "python", f'#!/bin/sh\nexec {sys.executable} "$@"\n').chmod(0o755)
    for name in ("smith", "smithd"):
        (programs / name).symlink_to(Path(sys.executable).with_name(name))
    for path in (programs / "pip", home / "bin/systemctl"):
        write(path, "#!/bin/sh\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:/usr/bin:/bin")
    monkeypatch.delenv("OPENCODE_CONFIG_DIR", raising=False)

    def run(target):
        command = ["make", "-s", "-f", MAKEFILE, target, "PYTHON=true", f"PREFIX={home}/.local"]
        done = subprocess.run(command, cwd=home, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run


def test_installing_replaces_a_running_daemon_and_starts_none(make, smith):
    make("install")
    assert launch.running_pid(Places()) is None
    old = smith("daemon", "start", "--json").json["pid"]
    make("install")
    assert launch.running_pid(Places()) not in (None, old)


def test_uninstalling_leaves_nothing_that_points_at_this_smith(make, smith, home):
    make("install")
    smith("setup", "claude-code")
    smith("daemon", "install")
    smith("daemon", "start")
    another = json.dumps({"mcpServers": {"smith": {"command": "/opt/other/smith", "args": ["mcp"]}}})
    write(home / ".cursor/mcp.json", another)
    write(home / ".gemini/settings.json", "{broken")
    write(home / ".bashrc", 'eval "$(smith init bash)"\n')
    write(home / ".zshrc", '# eval "$(smith init zsh)"\n')
    said = make("uninstall")
    assert "smith" not in (home / ".claude.json").read_text() + (home / ".claude/settings.json").read_text()
    assert (home / ".cursor/mcp.json").read_text() == another
    assert not service_for(Places()).path.exists() and launch.running_pid(Places()) is None
    assert ".gemini/settings.json" in said and ".bashrc" in said and ".zshrc" not in said
    assert not list((home / ".local/bin").iterdir()) and (home / ".smith/smith.db").exists()
    assert "by hand" not in make("uninstall")


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_the_service_of_another_installation_is_told_apart(home, monkeypatch, platform):
    monkeypatch.setattr(sys, "executable", "/opt/a & $b/bin/python")
    service = service_for(Places(), platform)
    write(service.path, service.text.decode())
    monkeypatch.setattr(sys, "executable", "/opt/a & $b/bin/python3")
    assert service_for(Places(), platform).runs_this_smith()
    monkeypatch.setattr(sys, "executable", "/bin/python")
    assert not service_for(Places(), platform).runs_this_smith()
