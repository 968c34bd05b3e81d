"""Real git repositories."""

import subprocess


def git(folder, *arguments):
    who = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    subprocess.run(["git", *who, *arguments], cwd=folder, check=True, capture_output=True)


def repository(folder, remote=None, commit=False):
    """Make one, and return its path as text."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init")
    if remote:
        git(folder, "remote", "add", "origin", f"git@example.com:team/{remote}.git")
    if commit:
        git(folder, "commit", "--allow-empty", "-m", "Begin")
    return str(folder)
