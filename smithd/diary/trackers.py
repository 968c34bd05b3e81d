"""The trackers that tell which tasks have closed, and how a task is named in an entry."""

import json
import re
import shutil
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from smithd.diary.files import read_text
from smithd.diary.programs import answer_of, output_of
from smithd.diary.times import instant
from smithd.errors import UnavailableError, ValidationError

Source = dict[str, Any]

# Both programs page by themselves, up to a limit.
_ALL = "1000000"
_REPOSITORY = r"\w[\w.-]*/[\w.-]+"
_ISSUE = re.compile(rf"(?:({_REPOSITORY})#|#?)(\d+)", re.A)
_LOCAL = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*-[a-z0-9]+")
TASK_REF = re.compile(r"task:([^/]+)/(.+)", re.DOTALL)


class Closure(NamedTuple):
    ref: str
    title: str
    at: datetime


def origin(root: Path) -> str | None:
    url = answer_of(["git", "remote", "get-url", "origin"], root) or ""
    name = "/".join(re.split("[/:]", url.rstrip("/").removesuffix(".git"))[-2:])
    return name if re.fullmatch(_REPOSITORY, name) else None


def detected(root: Path) -> list[Source]:
    github = [{"type": "github", "repo": name}] if (name := origin(root)) else []
    return github + ([{"type": "bd", "cwd": "."}] if (root / ".beads").is_dir() else [])


def source_id(source: Source) -> str:
    return f"{source.get('type')}:{source.get('repo') or source.get('cwd') or source.get('namespace') or '.'}"


def check_type(source: Source) -> None:
    if str(source.get("type")) not in _TRACKERS:
        raise ValidationError(f"its type is unknown; smith knows {', '.join(_TRACKERS)}")


def closures(source: Source, root: Path) -> list[Closure]:
    try:
        rows = list(_TRACKERS[source["type"]](source, root))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UnavailableError(f"its answer cannot be read: {error!r}") from None
    found = [(str(ref), str(title or ""), instant(at)) for ref, title, at in rows if at]
    if undated := [ref for ref, _, at in found if at is None]:
        raise UnavailableError(f"it gives no readable time for the closing of {undated[0]}")
    return [Closure(ref, title, at) for ref, title, at in found if at]


def _github(source: Source, root: Path) -> Iterator[tuple[Any, ...]]:
    if not re.fullmatch(_REPOSITORY, name := source["repo"]):
        raise ValidationError("its `repo` must be owner/name")
    command = ["gh", "issue", "list", "-R", name, "--state", "closed", "--limit", _ALL]
    for issue in json.loads(output_of([*command, "--json", "number,closedAt,title"], root)):
        yield f"{name}#{issue['number']}", issue.get("title"), issue.get("closedAt")


def _beads(source: Source, root: Path) -> Iterator[tuple[Any, ...]]:
    folder = root / (source.get("cwd") or ".")
    if shutil.which("bd"):
        command = ["bd", "list", "--status=closed", "--limit", _ALL, "--json"]
        answer = json.loads(output_of(command, folder))
        # With BD_JSON_ENVELOPE=1, the list is wrapped.
        issues = (answer["data"] if isinstance(answer, dict) else answer) or []
    elif (file := folder / ".beads/issues.jsonl").is_file():
        issues = list(_lines_of(file))
    else:
        raise UnavailableError(f"bd is not installed, and there is no {file}")
    for issue in issues:
        if issue.get("status", "closed") == "closed" and issue.get("_type", "issue") == "issue":
            yield issue["id"], issue.get("title"), issue.get("closed_at")


def _lines_of(file: Path) -> Iterator[Any]:
    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(file)), 1):
        try:
            if line.strip():
                yield json.loads(line)
        except json.JSONDecodeError as error:
            raise UnavailableError(f"line {number} of {file} is not JSON: {error.msg}") from None


def _tasks(source: Source, root: Path) -> Iterator[tuple[Any, ...]]:
    from smithd.client.blocking import Client

    with Client() as smith:
        cursor = None
        while True:
            page = smith.tasks.list(namespace=source.get("namespace") or "default", cursor=cursor)
            for task in page:
                title = f"{task.title} (failed)" if task.status == "failed" else task.title
                yield f"task:{task.namespace}/{task.key}", title, task.finished_at
            if not (cursor := page.cursor):
                return


# Each yields a ref, a title and a time of closing for every closed task.
_TRACKERS = {"github": _github, "bd": _beads, "smith": _tasks}


def completed(ref: str, repository: str | None) -> str:
    """`12` and `#12` as `owner/name#12`."""
    issue = _ISSUE.fullmatch(ref)
    return f"{repository}#{issue[2]}" if issue and repository and not issue[1] else ref


def described(ref: str, root: Path) -> dict[str, str]:
    """The `task` of an entry."""
    issue = _ISSUE.fullmatch(ref)
    if not issue or not issue[1]:
        return {"ref": ref, "source": "tracker-local" if _LOCAL.fullmatch(ref) else "raw"}
    try:
        found = json.loads(answer_of(["gh", "api", f"repos/{issue[1]}/issues/{issue[2]}"], root) or "")
        return {"ref": ref, "source": "github", "id": str(found["id"]), "node_id": str(found["node_id"])}
    except (ValueError, KeyError, TypeError):  # The entry says so.
        return {"ref": ref, "source": "github-unresolved"}
