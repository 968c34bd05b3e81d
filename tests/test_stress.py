"""A short seeded form of `make stress`, without the trials that compare times."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SCALES = {"kills": 0.01, "power": 0.04, "disk": 0.05, "parsers": 0.01, "soak": 0.003}


@pytest.mark.parametrize("trial", SCALES)
def test_a_short_trial_passes(home, trial):
    done = subprocess.run(
        [sys.executable, "-m", "stress", trial, "--scale", str(SCALES[trial])],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| ok |" in done.stdout
