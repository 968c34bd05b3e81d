"""`make install` and `make uninstall`. This environment stands in for the one that pip would build."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import click
import pytest
import tomlkit
from support import write

import smithd
from smithd.cli.service import service_for
from smithd.client import launch
from smithd.paths import Places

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


def test_the_command_disconnects_for_any_installer(smith, home):
    smith("setup", "claude-code")
    smith("daemon", "start")
    assert "can be removed now" in smith("uninstall").stderr
    assert "smith" not in (home / ".claude.json").read_text() and launch.running_pid(Places()) is None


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


def environment_script(python, *arguments):
    script = MAKEFILE.parent / "scripts/environment.py"
    offline = os.environ | {"PIP_NO_INDEX": "1"}
    done = subprocess.run([python, script, *arguments], env=offline, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def add_package(site, name, tag="py3-none-any", **files):
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        "WHEEL": f"Tag: {tag}\n",
    } | files
    paths = {f"{name}-1.0.dist-info/{file}": text for file, text in files.items()} | {f"{name}.py": ""}
    for path, text in (paths | {f"{name}-1.0.dist-info/RECORD": ",,\n".join([*paths, ""])}).items():
        write(site / path, text)


def lose_python(folder):
    for link in folder.glob("bin/python*"):
        link.unlink()
        link.symlink_to("/gone/python3")


@pytest.mark.slow
def test_an_environment_without_its_settings_is_made_anew(home):
    venv.create(app := home / "app", symlinks=True)
    (app / "pyvenv.cfg").unlink()
    environment_script(sys.executable, "prepare", app)
    prefix = subprocess.check_output([app / "bin/python", "-c", "import sys; print(sys.prefix)"], text=True)
    assert prefix.strip() == str(app)


@pytest.mark.slow
@pytest.mark.parametrize("lost", [True, False], ids=["gone", "upgraded"])
def test_an_environment_is_mended_with_what_was_added_to_it(home, lost):
    venv.create(app := home / "app", symlinks=True)
    site = next(app.glob("lib/python*")).rename(app / "lib/python3.1") / "site-packages"
    add_package(site, "my_logs", **{"entry_points.txt": "[smith.importers]\nmine = my_logs:FORMAT\n"})
    add_package(site, "my_binary", tag="cp31-cp31-linux_x86_64", REQUESTED="")
    add_package(site, "redis")
    write(app / "home/smith.db", "kept")
    if lost:
        lose_python(app)
    assert "made anew" in environment_script(sys.executable, "prepare", app)
    assert environment_script(sys.executable, "prepare", app, "--this-python") == ""
    said = environment_script(app / "bin/python", "restore", app)
    assert "Kept my-logs 1.0" in said and "my-binary 1.0 again" in said and "the extra redis again" in said
    subprocess.run([app / "bin/python", "-c", "import my_logs"], check=True)
    assert (app / "home/smith.db").read_text() == "kept" and not (app / ".replaced").exists()


def test_uninstalling_needs_neither_the_old_python_nor_a_download_and_spares_a_store(home):
    venv.create(app := home / "share/smith", symlinks=True)
    site = next(app.glob("lib/python*/site-packages"))
    for module in (smithd, click, tomlkit):
        (site / module.__name__).symlink_to(Path(module.__file__).parent)
    write(app / "bin/smith", f"#!{app}/bin/python\nfrom smithd.__main__ import main\nmain()\n").chmod(0o755)
    subprocess.run([app / "bin/smith", "setup", "cursor", "--yes"], check=True, capture_output=True)
    site.parent.rename(app / "lib/python3.1")
    lose_python(app)
    write(app / "home/smith.db", "kept")
    command = ["make", "-s", "-f", MAKEFILE, "uninstall", f"PYTHON={sys.executable}", f"PREFIX={home}"]
    assert "by hand" not in subprocess.check_output(command, cwd=home, text=True)
    assert "smith" not in (home / ".cursor/mcp.json").read_text()
    assert [path.name for path in app.iterdir()] == ["home"]
