"""The commands of diarium's README, on a scratch project whose tracker is beads."""

import json
import os
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path


def diary(*arguments, status=0):
    command = [sys.executable, "-m", "smithd", "diary", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout


def scan_and_status():
    (issues := Path(".beads/issues.jsonl")).parent.mkdir()
    issues.touch()
    diary("scan")  # The first only notes the time.
    closed = {"title": "Slow labels", "status": "closed", "closed_at": datetime.now(UTC).isoformat()}
    issues.write_text("".join(json.dumps(closed | {"id": id}) + "\n" for id in ("shop-a1", "shop-b2")))
    diary("scan")
    assert "shop-a1" in diary("status", status=1)


def write():
    Path("entry.txt").write_text("The printer wants one job for all labels.")
    diary("write", "shop-a1", "entry.txt")
    Path("entry.txt").write_text("It was the same fault.")
    diary("write", "shop-b2", "entry.txt", "--nothing-learned")
    diary("status")


def read_and_render():
    latest = diary("read", "--depth", "1")
    assert "same fault" in latest and "printer" not in latest
    page = diary("render")
    assert page.index("printer") < page.index("same fault")


def verify():
    diary("verify")
    (entry,) = Path("diarium").glob("*shop-a1*.ust.json")
    diary("verify", entry)
    entry.write_text(entry.read_text().replace("one job", "two jobs"))
    diary("verify", status=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["SMITH_HOME"] = f"{folder}/.smith"
        scan_and_status()
        write()
        read_and_render()
        verify()
