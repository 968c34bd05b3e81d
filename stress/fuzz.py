"""Coverage-guided fuzzing by atheris. It ends its process, so it runs as `python -m stress.fuzz FOLDER`."""

import importlib.util
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

SECONDS = 120


def run(chance: random.Random, scale: float) -> Iterator[tuple[str, str, bool]]:
    from stress.harness import Row  # Not at the top, since atheris must be the first to import smithd.

    if importlib.util.find_spec("atheris") is None:
        yield Row("crashes", "not run, since atheris is not installed", False)
        return
    with tempfile.TemporaryDirectory(prefix="smith-stress-") as folder:
        options = [f"-seed={chance.getrandbits(31)}", f"-max_total_time={max(1, round(SECONDS * scale))}"]
        options += ["-timeout=20", "-print_final_stats=1", f"-artifact_prefix={tempfile.gettempdir()}/smith-"]
        command = [sys.executable, "-m", "stress.fuzz", folder, *options]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        print(done.stdout[-3000:], done.stderr[-1000:], file=sys.stderr)
        yield Row("crashes", "one, which is told above", False)
    else:
        inputs = int(re.findall(r"number_of_executed_units: (\d+)", done.stderr)[0])
        yield Row("crashes", f"0 in {inputs:,} inputs", True)


def main() -> None:
    import atheris

    with atheris.instrument_imports(include=["smithd"]):
        from stress.targets import TARGETS
    targets = list(TARGETS.values())
    # An input's first byte chooses the parser.
    for number, target in enumerate(targets):
        for place, seed in enumerate(target.seeds):
            Path(sys.argv[1], f"{number}-{place}").write_bytes(bytes([number]) + seed)
    atheris.Setup(sys.argv, lambda data: data and targets[data[0] % len(targets)].feed(data[1:]))
    atheris.Fuzz()


if __name__ == "__main__":
    main()
