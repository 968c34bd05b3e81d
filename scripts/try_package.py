"""Builds the wheel and the sdist, and uses each away from the checkout: with no extras, and with all.

No version is pinned, as for a user of pip. Then the wheel is used with the lowest versions that
pyproject.toml allows: with no extras, and with each alone, since one extra may raise another's.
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
needs |= {"agents.pydantic_ai": "pydantic-ai", "agents.pydantic_ai_runs": "pydantic-ai"}
needs |= {f"daemon.hub.on_{x}": x for x in ("mongodb", "postgres", "redis")}
for module in pkgutil.walk_packages(smithd.__path__, "smithd."):
    extra = needs.get(module.name.removeprefix("smithd."))
    if not module.name.endswith("__main__") and extra in (None, *sys.argv[1].split(",")):
        importlib.import_module(module.name)
assert "site-packages" in smithd.__file__ and "claude-code" in installed_formats()
with smithd.Client() as smith:
    assert smith.tasks.once("sum", lambda: 3) == 3
    assert smith.recall("what fails?").hits[0].session == "s1"
if "openai" in sys.argv[1].split(","):
    from http.server import BaseHTTPRequestHandler, HTTPServer
    from threading import Thread
    from smithd.agents.models import EndpointModel
    from smithd.config import ModelConfig

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\\r\\nContent-Type: application/json\\r\\n\\r\\n")
            self.wfile.write(b'{"choices": [{"finish_reason": "stop", "message": {"content": "yes"}}]}')

    server = HTTPServer(("127.0.0.1", 0), Endpoint)
    Thread(target=server.serve_forever, daemon=True).start()
    model = EndpointModel(ModelConfig(url=f"http://127.0.0.1:{server.server_port}", name="m"))
    assert model([{"role": "user", "content": "?"}]) == "yes"
"""


def run(*command: str | Path, **options: object) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))[:200]} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def install_lowest(python: Path, package: Path, extras: str) -> None:
    """Only what is named counts as direct. Old versions may lack a wheel for this Python, and are skipped."""
    direct = PROJECT["dependencies"] + PROJECT["optional-dependencies"].get(extras, [])
    lowest = ("--resolution", "lowest-direct", "--only-binary", ":all:")
    run(sys.executable, "-m", "uv", "pip", "install", "--python", python, *lowest, package, *direct)


def use(python: str, package: Path, extras: str, lowest: bool = False) -> None:
    with tempfile.TemporaryDirectory(prefix="smith-package-", dir="/tmp") as home:
        programs = Path(home, "venv/bin")
        if lowest:
            run(python, "-m", "venv", "--without-pip", programs.parent)
            install_lowest(programs / "python", package, extras)
        else:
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
    parser.add_argument("--lowest", action="store_true", help="try only the lowest versions")
    arguments = parser.parse_args()
    wanted = sorted(EXTRAS - set(arguments.without))
    with tempfile.TemporaryDirectory() as built:
        # The wheel is made from the sdist.
        run(sys.executable, "-m", "build", "--outdir", built, ROOT)
        for python in arguments.pythons:
            version = run(python, "--version").strip()
            for package in [] if arguments.lowest else sorted(Path(built).iterdir()):
                for extras in ("", ",".join(wanted)):
                    use(python, package, extras)
                    print(f"{version}: {package.name} works with {extras or 'no extras'}", flush=True)
            for extra in ("", *wanted):
                use(python, next(Path(built).glob("*.whl")), extra, lowest=True)
                print(f"{version}: the lowest versions work with {extra or 'no extras'}", flush=True)


if __name__ == "__main__":
    main()
