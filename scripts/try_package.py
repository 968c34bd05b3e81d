"""Builds the wheel and the sdist, and uses each away from the checkout: with no extras, and with all.

No version is pinned, as for a user of pip.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"].keys() - {"dev"}

LOG = {"type": "user", "uuid": "u1", "sessionId": "s1", "timestamp": "2026-03-02T10:00:00Z"}
LOG_LINE = json.dumps(LOG | {"message": {"role": "user", "content": "the build fails on arm64"}})

# It loads every module, which finds a file or a dependency that the package lacks.
PROGRAM = """
import asyncio, importlib, pkgutil, sys
import smithd
from smithd.formats import installed_formats

needs = {"agents.langgraph": "langgraph", "agents.openai_agents": "openai-agents"}
needs |= {"daemon.recall.model": "semantic"}
needs |= {"agents.pydantic_ai": "pydantic-ai"}
needs |= {f"daemon.hub.on_{x}": x for x in ("mongodb", "postgres", "redis")}
for module in pkgutil.walk_packages(smithd.__path__, "smithd."):
    extra = needs.get(module.name.removeprefix("smithd."))
    if not module.name.endswith("__main__") and extra in (None, *sys.argv[1].split(",")):
        importlib.import_module(module.name)
assert "site-packages" in smithd.__file__ and "claude-code" in installed_formats()
with smithd.Client() as smith:
    assert smith.tasks.once("sum", lambda: 3) == 3
    assert smith.recall("what fails?").hits[0].session == "s1"
"""


def run(*command: str | Path, **options: object) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))[:200]} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def use(python: str, package: Path, extras: str) -> None:
    with tempfile.TemporaryDirectory(prefix="smith-package-", dir="/tmp") as home:
        programs = Path(home, "venv/bin")
        run(python, "-m", "venv", programs.parent)
        run(programs / "pip", "install", f"{package}[{extras}]" if extras else package)
        place = {"cwd": home, "env": {"HOME": home, "PATH": os.defpath}}
        smith = programs / "smith"
        try:
            run(smith, "import", "-", input=LOG_LINE + "\n", **place)
            assert "arm64" in run(smith, "search", "biuld", **place)
            run(programs / "python", "-c", PROGRAM, extras, **place)
            run(smith, "init", "zsh", **place)
            run(smith, "diary", "closed", "1", **place)
            run(smith, "diary", "write", "1", "-", input="A lesson.", **place)
            run(smith, "forget", "--text", "arm64", "--yes", **place)
            run(smith, "doctor", **place)
        finally:
            run(smith, "daemon", "stop", **place)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="*", default=[sys.executable])
    parser.add_argument("--without", action="append", default=[], help="an extra that has no build there")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as built:
        # The wheel is made from the sdist.
        run(sys.executable, "-m", "build", "--outdir", built, ROOT)
        for python in arguments.pythons:
            version = run(python, "--version").strip()
            for package in sorted(Path(built).iterdir()):
                for extras in ("", ",".join(sorted(EXTRAS - set(arguments.without)))):
                    use(python, package, extras)
                    print(f"{version}: {package.name} works with {extras or 'no extras'}", flush=True)


if __name__ == "__main__":
    main()
