"""Keeps a virtual environment working when its Python goes or changes. The Makefile calls it.

`prepare` runs on whatever `python3` is, so it must start on a Python that is too old for smith.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Anything else in the folder is the user's.
PARTS = ("bin", "include", "lib", "lib64", "pyvenv.cfg")
# Where a replaced environment waits until what was added to it is in the new one.
REPLACED = ".replaced"
# Without its pyvenv.cfg, an environment's pip would install into the Python that it was made from.
VERSION = "import pip, sys; print(sys.version_info[:2]); sys.exit(sys.prefix == sys.base_prefix)"


def version_of(folder):
    """None if the environment does not work. Under a Python of another version, it finds no packages."""
    try:
        done = subprocess.run([folder / "bin/python", "-I", "-c", VERSION], capture_output=True, text=True)
    except OSError:
        return None
    return done.stdout.strip() if done.returncode == 0 else None


def prepare(folder, *flags):
    """Make the environment unless it works. With --this-python, it must be of this version too."""
    version = version_of(folder)
    if version and ("--this-python" not in flags or version == str(sys.version_info[:2])):
        return
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("smith needs Python 3.11 or later: try make PYTHON=python3.12")
    if (folder / "pyvenv.cfg").exists():
        cause = "is of another version" if version else "is gone or has changed"
        print(f"The Python of {folder} {cause}, so the environment is made anew.", flush=True)
        if packages_in(folder / REPLACED):  # An earlier try failed, and this is what it began.
            clear(folder)
        else:
            shutil.rmtree(folder / REPLACED, ignore_errors=True)
            (folder / REPLACED).mkdir()
            for part in PARTS:
                if os.path.lexists(folder / part):
                    (folder / part).rename(folder / REPLACED / part)
    venv.create(folder, symlinks=True, with_pip=True)


def clear(folder):
    for path in (folder / part for part in PARTS):
        if path.is_symlink() or path.is_file():
            path.unlink()
        elif path.exists():
            shutil.rmtree(path)


def site_folders(folder):
    return [str(path) for path in folder.glob("lib/python*/site-packages")]


def packages_in(folder):
    found = metadata.distributions(path=site_folders(folder))
    return {name_in(each.metadata["Name"]): each for each in found if each.metadata["Name"]}


def name_in(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def restore(folder):
    """Bring over the extras and plug-ins of the environment that was replaced. Run by the new one."""
    import tomllib  # New in Python 3.11.

    if not (folder / REPLACED).exists():
        return
    old = packages_in(folder / REPLACED)
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for extra, requirements in extras.items():
        if extra != "dev" and all(name_in(each) in old for each in requirements):
            install(f"the extra {extra}", "--constraint", ROOT / "constraints.txt", *requirements)
    for name, package in old.items():
        is_plugin = any(entry.group == "smith.importers" for entry in package.entry_points)
        was_asked_for = package.read_text("REQUESTED") is not None
        if (is_plugin or was_asked_for) and name not in packages_in(folder):
            install(f"{name} {package.version}", source_of(package))
    shutil.rmtree(folder / REPLACED)


def source_of(package):
    """What to give pip. Pure Python is copied, since its source may be gone; pip then adds what it needs."""
    if "-none-any" in (package.read_text("WHEEL") or ""):
        for file in package.files or ():
            if file.locate().is_file() and file.suffix != ".pyc":
                target = Path(os.path.normpath(Path(sysconfig.get_path("purelib"), file)))
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file.locate(), target)
    elif origin := json.loads(package.read_text("direct_url.json") or "null"):
        vcs = origin.get("vcs_info")
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else origin["url"]
    return f"{package.name}=={package.version}"


def install(what, *arguments):
    command = [sys.executable, "-m", "pip", "install", "--quiet", *map(str, arguments)]
    if subprocess.run(command).returncode == 0:
        print(f"Kept {what}.", flush=True)
    else:
        print(f"Could not install {what} again. To try once more: {shlex.join(command)}", flush=True)


def uninstall(folder):
    """Have a smith whose Python is gone undo its setup. That is pure Python, so another can stand in."""
    sites = site_folders(folder) + site_folders(folder / REPLACED)
    for link in folder.glob("bin/python*"):
        link.unlink()
    # smith knows its own entries in the agents' settings by the folder of the Python that runs it.
    venv.create(folder, symlinks=True)
    command = [folder / "bin/python", "-P", "-m", "smithd.cli.uninstall"]
    sys.exit(subprocess.run(command, env=dict(os.environ, PYTHONPATH=os.pathsep.join(sites))).returncode)


if __name__ == "__main__":
    action, folder, *flags = sys.argv[1:]
    {"prepare": prepare, "restore": restore, "uninstall": uninstall}[action](Path(folder).absolute(), *flags)
