"""What a release has offered stays."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(root, *arguments):
    return subprocess.run(
        [sys.executable, root / "scripts/surface.py", *arguments], capture_output=True, text=True
    )


def test_nothing_is_removed_and_all_that_is_new_is_listed(home):
    done = run(ROOT, "--check")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
def test_each_kind_of_break_is_named_and_never_written(home):
    shutil.copytree(ROOT / "scripts", home / "scripts")
    kept = json.loads((ROOT / "tests/release/surface.json").read_text())
    kept["method old"] = []
    kept["command smith search"].append("--old")
    kept["python smithd.Client.search"].append("2:old")
    kept["method traces.add"].remove("!role")
    (file := home / "tests/release/surface.json").parent.mkdir(parents=True)
    file.write_text(json.dumps(kept))
    done = run(home)
    assert done.returncode == 1 and json.loads(file.read_text()) == kept
    assert sorted(done.stderr.splitlines()[1:]) == [
        "command smith search has lost --old",
        "method old is gone",
        "method traces.add now needs role",
        "python smithd.Client.search has lost 2:old",
    ]
