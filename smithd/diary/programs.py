"""Asking other programs: git, and the trackers' own."""

import subprocess
from pathlib import Path

from smithd.errors import UnavailableError


def output_of(command: list[str], folder: Path, seconds: int = 300) -> str:
    try:
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds
        )
    except OSError as error:
        raise UnavailableError(f"cannot run {command[0]} in {folder}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise UnavailableError(f"{command[0]} gave no answer in {seconds} seconds") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[:300]
        raise UnavailableError(f"{command[0]} ended with status {done.returncode}: {said}")
    return done.stdout.decode(errors="replace")


def answer_of(command: list[str], folder: Path) -> str | None:
    """The output of a quick program for which failing is an answer too."""
    try:
        return output_of(command, folder, 10).strip()
    except UnavailableError:
        return None
