"""What git knows of lines, commits and pull requests. Nothing here writes to a repository."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache, cached_property
from typing import NamedTuple

from smithd.errors import SmithError
from smithd.repository import git_folder, read_file
from smithd.text import one_line

_BLAMED = re.compile(r"([0-9a-f]{40,64}) \d+ (\d+)")
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_SQUASHED, _MERGED = r"\(#(\d+)\)$", r"^Merge pull request #(\d+) "
_DIFF = ("diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv", "--no-color")
# A global setting may name a file of revisions to ignore that this repository lacks.
_BLAME = ("blame", "--porcelain", "--no-textconv", "--no-ignore-revs-file", "-w", "-M")


class Commit(NamedTuple):
    hash: str
    subject: str
    time: datetime


class ChangedFile(NamedTuple):
    """The lines that a commit added to a file, or `removed` from it, and the text that holds them."""

    path: str
    text: str
    numbers: list[int]
    removed: bool


def work_tree(path: str) -> str | None:
    """The top of the checkout around a path."""
    while not os.path.lexists(os.path.join(path, ".git")):
        if path == (path := os.path.dirname(path)):
            return None
    return path


class Git:
    def __init__(self, top: str) -> None:
        self.top = top
        # Many turns may be behind one commit.
        self.pull_request_of = cache(self._pull_request_of)

    @staticmethod
    def around(path: str) -> "Git | None":
        return Git(top) if (top := work_tree(path)) and shutil.which("git") else None

    def _run(self, *arguments: str, may_say_no: bool = False) -> str | None:
        """None for the exit code 1 or a silent failure, where that is an answer."""
        command = ["git", "--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=", *arguments]
        done = subprocess.run(command, cwd=self.top, stdin=subprocess.DEVNULL, capture_output=True)
        if may_say_no and done.returncode and (done.returncode == 1 or not done.stderr):
            return None
        if done.returncode:
            raise SmithError(f"git {arguments[0]}: {one_line(done.stderr.decode(errors='replace'), 300)}")
        return done.stdout.decode(errors="replace")

    def _text(self, *arguments: str) -> str:
        return self._run(*arguments) or ""

    def _resolve(self, name: str) -> str | None:
        found = self._run("rev-parse", "--verify", "--quiet", "--end-of-options", name, may_say_no=True)
        return found and found.strip()

    def _log(self, *arguments: str) -> list[Commit]:
        text = self._text("log", "--no-show-signature", "--format=%H %ct %s", *arguments, "--")
        rows = (line.split(" ", 2) for line in text.split("\n") if line)
        return [Commit(hash, subject, datetime.fromtimestamp(int(time), UTC)) for hash, time, subject in rows]

    def commit(self, revision: str) -> Commit | None:
        # In two steps, since a revision such as `:/words` would take the suffix for its own.
        hash = (named := self._resolve(revision)) and self._resolve(f"{named}^{{commit}}")
        return self._log("-1", hash)[0] if hash and not hash.startswith("^") else None

    @cached_property
    def cut_off(self) -> set[str]:
        """The oldest commits of a shallow clone. Git credits them with all that came before."""
        return set(read_file(os.path.join(git_folder(self.top) or self.top, "shallow")).split())

    def blame(self, path: str, first: int, last: int) -> dict[int, Commit]:
        """The commit that brought each of these lines, if it is committed."""
        inside = os.path.relpath(path, self.top)
        if not self._resolve(f"HEAD:{inside}"):
            return {}
        text = self._text(*_BLAME, f"-L{first},{last}", "--", inside)
        found = (match for line in text.split("\n") if (match := _BLAMED.match(line)))
        hashes = {int(match[2]): match[1] for match in found if match[1].strip("0")}
        commits = (
            {each.hash: each for each in self._log("--no-walk", *set(hashes.values()))} if hashes else {}
        )
        return {number: commits[hash] for number, hash in hashes.items()}

    def changes(self, commit: Commit) -> Iterator[ChangedFile]:
        """What it changed of its first parent."""
        parent = (
            self._resolve(f"{commit.hash}^") or self._text("hash-object", "-t", "tree", os.devnull).strip()
        )
        fields = iter(self._text(*_DIFF, "--raw", "-z", "--no-abbrev", parent, commit.hash).split("\0")[:-1])
        for record in fields:
            old_mode, new_mode, old, new, status = record[1:].split()
            paths = [next(fields) for _ in range(2 if status[0] in "RC" else 1)]
            if "160000" in (old_mode, new_mode) or old == new:  # A submodule, or no new content.
                continue
            before, after = (self._text("cat-file", "blob", x) if x.strip("0") else "" for x in (old, new))
            if "\0" in before or "\0" in after:
                continue
            diff = self._text(*_DIFF, "-U0", "-w", parent, commit.hash, "--", *paths)
            hunks = [match for line in diff.split("\n") if (match := _HUNK.match(line))]
            for path, text, at, removed in ((paths[-1], after, 3, False), (paths[0], before, 1, True)):
                numbers = [int(x[at]) + step for x in hunks for step in range(int(x[at + 1] or 1))]
                if numbers:
                    yield ChangedFile(os.path.join(self.top, path), text, numbers, removed)

    def _pull_request_of(self, commit: Commit) -> str | None:
        """Its number, from the subject of the commit or of the merge that brought it."""
        if named := re.search(f"{_SQUASHED}|{_MERGED}", commit.subject):
            return named[1] or named[2]
        for merge in self._log("--merges", "--ancestry-path", "--reverse", f"{commit.hash}..HEAD"):
            if named := re.search(_MERGED, merge.subject):
                was_there = self._run(
                    "merge-base", "--is-ancestor", commit.hash, f"{merge.hash}^", may_say_no=True
                )
                return named[1] if was_there is None else None
        return None

    def merge_of(self, number: int) -> Commit | None:
        """The commit by which a pull request was merged or squashed."""
        for commit in self._log("--all", "--fixed-strings", f"--grep=#{number}"):
            named = re.search(f"{_SQUASHED}|{_MERGED}", commit.subject)
            if named and int(named[1] or named[2]) == number:
                return commit
        return None
