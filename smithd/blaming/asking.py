"""Turning what is to be blamed into the daemon's questions. It works on plain JSON, as commands do."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from smithd.blaming.git import Commit, Git, work_tree
from smithd.errors import LimitError, NotFoundError, ValidationError
from smithd.repository import project_of

Call = Callable[..., Any]
Json = dict[str, Any]

# As the daemon takes for a file.
_MAX_TEXT = 2_000_000
_MAX_FILES = 500
_MANY = 10_000
# As editors, grep, git and forges write them: FILE:12:5, FILE:12:text, FILE:12,20, FILE:12,+9, FILE#L12-L20.
_LINES = re.compile(
    r"(?P<path>.+?)(?:: ?L?|#L)(?P<first>\d{1,9})(?:C\d+)?"
    r"(?:,\+(?P<count>\d{1,9})|[-–,]L?(?P<last>\d{1,9})(?:C\d+)?|(?P<rest>[-,]))?(?::.*)?",
    re.DOTALL,
)


@dataclass
class Answer:
    """`changes` are the daemon's. `remark` tells what they leave unexplained."""

    changes: list[Json]
    remark: str = ""
    # The whole path that was asked about, if it is the one that was found.
    path: str = ""
    unexplained: list[int] = field(default_factory=list)


@dataclass
class Blamer:
    """Paths count from `folder`. The `filters` go with each question."""

    call: Call
    folder: str
    filters: Json
    limit: int = 20

    def _ask(self, method: str, **params: Any) -> list[Json]:
        return list(self.call(method, **{"limit": self.limit} | self.filters | params)["changes"])

    def path(self, target: str, anywhere: bool = False) -> Answer:
        """A file, its lines or a folder. A relative path that is not here may be the end of any path."""
        if not os.path.lexists(self._whole(target)):
            target = target.strip()
        whole = self._whole(target)
        if not os.path.lexists(whole) and (lines := _LINES.fullmatch(target)):
            return self._lines(self._whole(lines["path"]), *_range(lines))
        end = "/" if os.path.isdir(whole) or target.endswith("/") else ""
        changes: list[Json] = []
        for path in dict.fromkeys([whole, os.path.realpath(whole)]):
            changes = changes or self._ask("blame", path=path.rstrip("/") + end, root=_root(path))
        if not changes and os.path.isfile(whole) and 0 < os.path.getsize(whole) <= _MAX_TEXT:
            changes = self._by_content(whole)
        if not changes and not os.path.isabs(target) and (anywhere or not os.path.exists(whole)):
            changes, whole = self._ask("blame", path=target.rstrip("/") + end), ""
        return Answer(changes, "" if changes else f"No session is known to have changed {target}.", whole)

    def _whole(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.folder, os.path.expanduser(path)))

    def _by_content(self, path: str) -> list[Json]:
        """The sessions behind a file that none changed under this name, as after a renaming."""
        written = replace(self, limit=_MANY)._lines(path, 1, _MAX_TEXT).changes
        latest: dict[str, Json] = {}
        for change in sorted(written, key=lambda change: change["changed_at"], reverse=True):
            latest.setdefault(change["session"], change | {"did": "changed", "lines": {}, "diff": None})
        return list(latest.values())[: self.limit]

    def _lines(self, path: str, first: int, last: int) -> Answer:
        if not os.path.isfile(path):
            raise NotFoundError(f"there is no file {path}; lines are matched by their content")
        if os.path.getsize(path) > _MAX_TEXT:
            raise LimitError(f"{path} is larger than {_MAX_TEXT // 10**6} MB")
        text = Path(path).read_bytes().decode(errors="replace")
        count = len(text.removesuffix("\n").split("\n")) if text else 0
        if not 1 <= first <= min(last, count):
            raise ValidationError(
                f"{path} has lines 1 to {count}, and a range goes from the first to the last"
            )
        numbers, real = list(range(first, min(last, count) + 1)), os.path.realpath(path)
        git = Git.around(real)
        commits = git.blame(real, first, numbers[-1]) if git else {}
        times = [commits[n].time.isoformat() if n in commits else None for n in numbers]
        changes: list[Json] = []
        for each in dict.fromkeys([path, real]):
            file = {"path": each, "text": text, "numbers": numbers, "committed_at": times}
            changes = changes or self._ask("blame_lines", files=[file], root=_root(each), limit=_MANY)
        written = {number for change in changes for number in _numbers(change)}
        changes = sorted(changes[: self.limit], key=_numbers)
        for change in changes:
            if git and (commit := commits.get(_numbers(change)[0])):
                if commit.hash not in git.cut_off:
                    _add_commit(change, git, commit)
            elif git:
                change["commit"] = change["pull_request"] = None
        lines = text.split("\n")
        rest = [n for n in numbers if n not in written and (lines[n - 1].strip() or not written)]
        remark = f"No agent is known to have written {spans(rest)}." if rest else ""
        return Answer(changes, remark, path, rest)

    def commit(self, revision: str) -> Answer:
        git, revision = Git.around(self.folder), revision.strip()
        commit = git and git.commit(revision)
        if not (git and commit):
            # A rebase may have done away with it, while the log still names it.
            if not re.fullmatch("[0-9a-fA-F]{7,64}", revision):
                why = "; give one, not a range" * (".." in revision) if git else ", outside of a repository"
                raise NotFoundError(f"{revision!r} is no commit here{why}")
            made = self._ask("blame_commit", hash=revision.lower())
            return Answer(made, f"The commit {revision} is not in a repository here{_and_no_session(made)}.")
        answer = self._content_of(git, commit)
        answer.changes = _merged(answer.changes, self._ask("blame_commit", hash=commit.hash))[: self.limit]
        for change in answer.changes:
            _add_commit(change, git, commit)
        return answer

    def pull_request(self, given: str) -> Answer:
        if not (
            named := re.fullmatch(r"#?(\d{1,9})|(https?://\S+/(?:pull|merge_requests)/(\d{1,9}))\S*", given)
        ):
            raise ValidationError(f"{given!r} is neither a pull request's number nor its URL")
        git, number = Git.around(self.folder), int(named[1] or named[3])
        logged = self._ask("blame_pr", pr=named[2] or str(number), root=work_tree(self.folder))
        is_ours = not named[2] or f"//{project_of(self.folder)[1]}/" in named[2].lower()
        if git and is_ours and (merge := git.merge_of(number)):
            answer = self._content_of(git, merge)
            answer.changes = _merged(answer.changes, logged)[: self.limit]
            return answer
        return Answer(logged, "" if logged else f"No session is known to be behind pull request {given}.")

    def _content_of(self, git: Git, commit: Commit) -> Answer:
        if commit.hash in git.cut_off:
            return Answer([], f"This clone is too shallow to tell what {commit.hash[:7]} changed.")
        files, skipped = list[Json](), 0
        for each in git.changes(commit):
            if len(files) == 2 * _MAX_FILES:
                raise LimitError(f"the commit changes more than {_MAX_FILES} files; blame a file or a folder")
            skipped += len(each.text) > _MAX_TEXT
            if len(each.text) <= _MAX_TEXT:
                files.append(each._asdict() | {"committed_at": [commit.time.isoformat()] * len(each.numbers)})
        changes = self._ask("blame_lines", files=files, root=git.top, limit=_MANY)
        added = sum(len(file["numbers"]) for file in files if not file["removed"])
        written = sum(
            len(x) for change in changes if change["did"] == "wrote" for x in change["lines"].values()
        )
        remark = f"Agents are known to have written {written:,} of the {added:,} lines that it adds."
        if not changes:
            remark = f"No agent is known to have written a line of {commit.hash[:7]}."
        elif written == added:
            remark = ""
        return Answer(
            changes, remark + (f" Files over {_MAX_TEXT // 10**6} MB were left out." if skipped else "")
        )


def _range(lines: re.Match[str]) -> tuple[int, int]:
    first = int(lines["first"])
    if lines["count"]:
        return first, first + int(lines["count"]) - 1
    return first, _MAX_TEXT if lines["rest"] else int(lines["last"] or first)


def _root(path: str) -> str:
    return work_tree(path) or project_of(path if os.path.isdir(path) else os.path.dirname(path))[0]


def _numbers(change: Json) -> list[int]:
    return list(next(iter(change["lines"].values())))


def _and_no_session(changes: list[Json]) -> str:
    return "" if changes else ", and no session is known to have made it"


def _add_commit(change: Json, git: Git, commit: Commit) -> None:
    """The repository knows better than the log what became of an edit."""
    change["commit"] = f"{commit.hash[:7]} {commit.subject}"
    if number := git.pull_request_of(commit):
        logged = change["pull_request"] or ""
        change["pull_request"] = logged if logged.endswith(f"/{number}") else f"#{number}"


def _merged(written: list[Json], logged: list[Json]) -> list[Json]:
    """Those that wrote lines first. A turn is given once."""
    turns = {(each["session"], each["turn"]) for each in written}
    return written + [each for each in logged if (each["session"], each["turn"]) not in turns]


def spans(numbers: Iterable[int]) -> str:
    """Such as `lines 3-5, 9`."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda each: each[1] - each[0])]
    named = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"line {named}" if named.isdigit() else f"lines {named}"


def deed(change: Json, answer: Answer) -> str:
    """What a turn did, in a few words. The file that was asked about is not named."""
    lines, did = change["lines"], change["did"]
    if answer.path and lines:
        name = os.path.basename(change["path"])
        other = "" if name == os.path.basename(answer.path) else f" (as {name})"
        return f"{did} {spans(_numbers(change))}{other}"
    if lines:
        count, names = sum(map(len, lines.values())), [os.path.basename(path) for path in lines]
        more = f" and {len(names) - 3} more" if names[3:] else ""
        return f"{did} {count:,} line{'s' * (count > 1)} in {', '.join(names[:3])}{more}"
    if did == "changed":
        inside = str(change["path"]).removeprefix(f"{change['project']}/") if answer.path else change["path"]
        return "" if answer.path.endswith(f"/{inside.lstrip('/')}") else inside
    # Outside of a repository, a number may mean several projects' pull requests.
    return f"{did} {change['pull_request'] if did == 'opened' else 'it'}"
