"""What `make run` does: open smith on your own logs, or else on a made-up history."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from history import write_history

from smithd.cli.imports import log_environment
from smithd.formats import installed_formats
from smithd.paths import Places

SMITH = str(Path(sys.executable).with_name("smith"))


def has_history() -> bool:
    environment = log_environment()
    formats = [format for format in installed_formats().values() if format.locations]
    places = [place for format in formats for place in format.locations(environment)]
    has_logs = any(place.is_file() or any(path.is_file() for path in place.rglob("*")) for place in places)
    return has_logs or os.path.exists(Places().database)


def smith(*arguments: str, environment: dict[str, str]) -> int:
    print(f"\n$ smith {' '.join(arguments)}", flush=True)
    return subprocess.run([SMITH, *arguments], env=environment).returncode


def show(environment: dict[str, str], words: list[str]) -> int:
    if sys.stdin.isatty() and sys.stdout.isatty():
        return subprocess.run([SMITH], env=environment).returncode
    print("There is no terminal for the search screen, so here are an import, a search and a summary.")
    smith("import", environment=environment)
    smith("search", "--limit", "5", *words, environment=environment)
    listed = subprocess.run(
        [SMITH, "sessions", "-n", "1"], env=environment, stdout=subprocess.PIPE, text=True
    )
    return listed.returncode or smith("summary", listed.stdout.split()[0], environment=environment)


def main() -> int:
    if has_history():
        return show(dict(os.environ), [])
    with tempfile.TemporaryDirectory(prefix="smith-demo-") as home:
        print("Found no agent logs of yours, so this is a made-up history, in a scratch home.", flush=True)
        write_history(Path(home))
        Path(home, ".smith").mkdir(0o700)
        Path(home, ".smith/config.toml").write_text('[screen]\nlabel = "made-up history"\n')
        dropped = {"SMITH_SOCKET", "SMITH_HUB_URL", *log_environment()}
        environment = {name: value for name, value in os.environ.items() if name not in dropped}
        environment |= {"HOME": home, "SMITH_HOME": f"{home}/.smith"}
        try:
            return show(environment, ["biuld", "arm64"])
        finally:
            subprocess.run([SMITH, "daemon", "stop"], env=environment, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    sys.exit(main())
