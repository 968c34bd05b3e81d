"""What a command line leaves behind: files, commits, branches and pull requests."""

import posixpath
import re
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from typing import Literal, NamedTuple

from smithd.protocol.turns import Commit
from smithd.text import one_line, without_escapes
from smithd.turns.jobs import changed_to
from smithd.turns.pairing import Pair
from smithd.turns.shell import Step, decides_exit_code, signature

SUBJECT_WIDTH = 160

_COMMITTING = {"git cherry-pick", "git commit", "git merge", "git revert"}
_COMMIT_LINE = re.compile(r"^\[[^\n\]]{1,200} ([0-9a-f]{7,40})\] (.+)", re.MULTILINE)
_NOT_COMMITTED = re.compile(r"(?i)nothing (?:added )?to commit|no changes added|error|fatal|fail")
_PULL_REQUEST = re.compile(r"^https://\S+/(?:pull|merge_requests)/\d+$", re.MULTILINE)
_SCRATCH = re.compile(
    r"(?:/private)?/(?:tmp|var/folders)/|(?:~|/root|/(?:Users|home)/[^/]+)/\.claude/(?:plans|projects)/"
)
_NEW_BRANCH = {"git checkout": ("-b", "-B"), "git switch": ("-c", "-C"), "git worktree": ("-b", "-B")}


class Move(NamedTuple):
    """A branch that was made, a pull request that was opened, or a `switch` to some other branch."""

    kind: Literal["branch", "pr", "switch"]
    value: str
    trace: str
    created_at: datetime


def written(line: list[Step], folder: str, committed: bool) -> Iterator[str]:
    """The files that a command line plainly changes: by `>`, `tee` or `sed -i`, or by name in a commit."""
    for step in line:
        operands = [word for word in step.words[1:] if word and not word.startswith("-")]
        paths = list(step.writes)
        if step.program in ("cd", "pushd"):
            folder = changed_to(step, folder)
        elif step.program == "tee":
            paths += operands
        elif step.edits_in_place:
            paths += operands[max(1, step.words.count("-e")) :]
        elif committed and signature(step)[0] == "git add":
            paths += [word for word in operands if posixpath.splitext(word)[1]]
        for path in paths:
            full = path if path.startswith("~") else posixpath.join(folder, path)
            is_a_file = path and not full.startswith("/dev/")
            if is_a_file and step.after != "||" and not re.search(r"[$*?{`]|^\[", full + step.program):
                yield full


def is_scratch(path: str) -> bool:
    """Whether a file is a temporary one, or one that an agent keeps for itself."""
    return bool(_SCRATCH.match(path))


def commits(line: list[Step], pair: Pair, passed: bool) -> list[Commit]:
    if all(step.program != "git" for step in line):
        return []
    committing = [
        (step, decides)
        for step, decides in zip(line, decides_exit_code(line), strict=True)
        if step.program == "git" and signature(step)[0] in _COMMITTING and "--dry-run" not in step.words
    ]
    if not committing:
        return []
    # Git's own line proves a commit, even if a later step such as the push failed.
    output = without_escapes(pair.output).replace("\r", "")
    made = _COMMIT_LINE.findall(output)
    # A quiet commit shows in the exit code, in a `git log` after it, or in that nothing complains.
    for step, decides in [] if made else committing:
        if subject := _subject(step):
            logged = re.search(rf"(?m)^([0-9a-f]{{7,40}}) (?:\(.*\) )?{re.escape(subject)}$", output)
            is_silent = any(re.fullmatch("-[a-z]*q[a-z]*|--quiet", word) for word in step.words)
            if logged or (passed and (decides or (is_silent and not _NOT_COMMITTED.search(output)))):
                made.append((logged[1] if logged else None, subject))
    amends, call = "--amend" in committing[0][0].words, pair.call
    return [
        Commit(hash, one_line(subject, SUBJECT_WIDTH), call.id, call.created_at, amends and not number)
        for number, (hash, subject) in enumerate(made)
    ]


def _subject(step: Step) -> str:
    """The first line of the message that a `git commit` was given."""
    if signature(step)[0] != "git commit":
        return ""
    message = step.input
    for option, value in zip(step.words, [*step.words[1:], ""], strict=True):
        if re.fullmatch(r"-[a-z]*m|--message", option) or option.startswith("--message="):
            message = option.partition("=")[2] or value
            break
    return message.strip().partition("\n")[0]


def moves(line: list[Step], pair: Pair, passed: bool) -> list[Move]:
    at = pair.call.id, pair.call.created_at
    found = [Move("branch", branch, *at) for branch in _branches(line, pair, passed)]
    if not found and any(map(_switches, line)):
        found.append(Move("switch", "", *at))
    return found + [Move("pr", url, *at) for url in _pull_requests(line, pair)]


def _switches(step: Step) -> bool:
    if step.program not in ("gh", "git"):
        return False
    name, words = signature(step)
    return name in ("git checkout", "git switch", "gh pr checkout", "gh pr merge") and "--" not in words


def _branches(line: list[Step], pair: Pair, passed: bool) -> Iterator[str]:
    for step in (step for step in line if step.program == "git"):
        name, words = signature(step)
        for option, branch in pairwise(words):
            if option not in _NEW_BRANCH.get(name, ()) or "$" in branch:
                continue
            if f"new branch '{branch}'" in pair.output or (passed and "fatal: " not in pair.output):
                yield branch


def _pull_requests(line: list[Step], pair: Pair) -> list[str]:
    opening = (step for step in line if step.program in ("gh", "glab"))
    if not any(step.words[1:3] in (["pr", "create"], ["mr", "create"]) for step in opening):
        return []
    return _PULL_REQUEST.findall(without_escapes(pair.output).replace("\r", ""))
