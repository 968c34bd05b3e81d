"""The MCP server's tools. To add one, write a function under `@tool`; models read its docstring."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, convert, to_builtins

from smithd.blaming.asking import Blamer, deed
from smithd.errors import ConflictError, NotFoundError, ValidationError
from smithd.ids import short_id
from smithd.mcp import reading
from smithd.mcp.replies import MAX_RECORD, heading, read_call, record, with_next
from smithd.mcp.schema import Tool
from smithd.mcp.toolbox import Toolbox
from smithd.protocol.advice import Fix, Unresolved
from smithd.protocol.blame import Change
from smithd.protocol.tasks import Task
from smithd.quoting import start_of
from smithd.text import caveat, last_name, one_line
from smithd.turns.diffs import diff_of
from smithd.turns.requests import only_steers

# What one piece of `recall` or `fixes` may take, on average.
_PIECE = 1500
# Without a trace, `read` gives so many of the last turns.
_LAST_TURNS = 3

Few = Annotated[int, Meta(ge=1, le=25)]
Beside = Annotated[int, Meta(ge=0, le=20, description="How many more turns.")]
Project = Annotated[
    str, Meta(description="Empty for this project. Or else 'all', or another's name or folder.")
]
Since = Annotated[str, Meta(description="Such as yesterday, 7d or 2026-03-31.")]
Within = Annotated[str, Meta(description="Only in this session.")]
Minutes = Annotated[int, Meta(ge=1, le=1440, description="How long the claim lasts unless it is renewed.")]
Namespace = Annotated[
    str,
    Meta(description="Empty for this project's. Agents that name the same one share work across projects."),
]


TOOLS: dict[str, Tool] = {}


def tool(writes: bool = False) -> Callable[[Callable[..., str]], Callable[..., str]]:
    def enter(function: Callable[..., str]) -> Callable[..., str]:
        TOOLS[function.__name__] = Tool(function, writes)
        return function

    return enter


@tool()
def search(
    box: Toolbox,
    query: str,
    project: Project = "",
    since: Since = "",
    mode: Literal["fuzzy", "exact"] = "fuzzy",
    limit: Few = 8,
    session: Within = "",
) -> str:
    """Find words that you remember in earlier agent sessions: prompts, answers, commands and their output.
    Other forms, typos and word parts are fine. For a question, use `recall`.
    """
    filters = box.filters(project, since, session)
    hits = box.smith.search(query, mode=mode, limit=limit, shared=True, **filters)
    places = [None if filters["project"] == box.project else last_name(hit.project) for hit in hits]
    text = record(
        (f"{heading(hit, place)} {caveat(hit.match, hit.dropped)}", hit.snippet)
        for hit, place in zip(hits, places, strict=True)
    )
    typos = [f"Took {typed} for {', '.join(meant[:3])}." for typed, meant in hits.corrections.items()]
    reply = box.reply(with_next(text, hits), "Nothing found", project, session)
    return "\n".join(filter(None, [reply, one_line(" ".join(typos), 200), hits.suggestion]))


@tool()
def recall(
    box: Toolbox, query: str, project: Project = "", since: Since = "", limit: Few = 4, session: Within = ""
) -> str:
    """Ask a question about past work, decisions or remembered facts, and get the passages that bear on it."""
    budget, filters = min(max(limit, 4) * _PIECE, MAX_RECORD), box.filters(project, since, session)
    recalled = box.smith.recall(query, limit=limit, budget=budget, exclude_question=True, **filters)
    text = box.reply(with_next(recalled.text, recalled), "Nothing bears on that", project, session)
    return f"{text}\n({recalled.warning})" if recalled.warning else text


@tool()
def read(
    box: Toolbox,
    session: str,
    trace: Annotated[str, Meta(description="Empty for the session's last turns.")] = "",
    earlier: Beside = 0,
    later: Beside = 0,
    offset: Annotated[int, Meta(ge=0, description="Read only this trace, from this character on.")] = 0,
    tools: Annotated[bool, Meta(description="Also give commands, their output, and edits as diffs.")] = False,
) -> str:
    """Read the turn around a trace that another tool has named: the request, that trace and the answer."""
    id = box.whole_id(session)
    if trace:
        at = box.smith.traces.find(id, trace)
    elif offset:
        raise ValidationError("`offset` needs a `trace`")
    elif last := box.smith.traces.list(id, 1, order="desc", max_chars=0, inherited=True):
        at, earlier, later = last[0], earlier + _LAST_TURNS - 1, 0
    else:
        return "The session is empty."
    if offset:
        return reading.piece(at, offset)
    # What a fork inherits is read in the session that holds it, if the caller may see that one.
    if at.session != id and box.whole_id(at.session) != at.session:
        raise NotFoundError(f"that part of {session!r} lies in a session which is out of reach")
    return reading.turns(box.smith, at, bool(trace), earlier, later, tools)


@tool()
def summary(
    box: Toolbox,
    session: Annotated[str, Meta(description="Empty for the latest session other than yours.")] = "",
    project: Project = "",
) -> str:
    """Get a hand-over note on a session: what was asked and done, the files changed, and what is open."""
    if not session:
        latest = box.smith.sessions.list(
            project=box.meant(project), user=box.user, subagents=False, by="updated", limit=50
        )
        others = [each for each in latest if each.id not in box.caller.sessions]
        if not others:
            return box.reply("", "There is no other session", project)
        # A lone prompt has nothing to hand over, and may well be the caller's.
        session = next((each for each in others if each.trace_count > 1), others[0]).id
    found = box.smith.sessions.get(box.whole_id(session))
    note = box.smith.sessions.summarize(found.id, store=False)
    head = f"{found.updated_at.astimezone():%Y-%m-%d} {found.source or ''}".strip()
    head += f", in {last_name(found.project)}" if found.project else ""
    # The note's last paragraph has the models and the tokens, which help no agent.
    text = record([(f"{head}, session {short_id(found.id)}", note.summary.rpartition("\n\n")[0])])
    return f"{text}\nIts last turns: {read_call(found.id)}"


@tool()
def fixes(box: Toolbox, error: str, project: Project = "", limit: Few = 3) -> str:
    """Give the output of a failed command, and learn what made the same error go away before."""
    budget = min(max(limit, 3) * _PIECE, MAX_RECORD)
    found = box.smith.fixes(error, limit=limit, budget=budget, **box.filters(project))
    text, both = found.text, list[Fix | Unresolved]([*found.fixes, *found.unresolved])
    if both:
        text += f"\nAll steps: {read_call(both[0].session, both[0].failure.id, tools=True)}"
    reply = box.reply(text, "No such failure is known", project)
    return reply if both else f"{reply} `search` also finds errors that were pasted or talked about."


@tool()
def blame(
    box: Toolbox,
    path: Annotated[str, Meta(description="FILE:LINE, FILE:FIRST-LAST, a file or a folder.")] = "",
    project: Project = "",
    limit: Few = 5,
    commit: str = "",
    pr: Annotated[str, Meta(description="A pull request's number or URL.")] = "",
) -> str:
    """Learn why code is as it is: the request, edit and reasons behind lines, a file, a commit or a PR."""
    if sum(map(bool, (path, commit, pr))) != 1:
        raise ValidationError("give one of `path`, `commit` and `pr`")
    filters = box.filters(project)
    folder, meant = box.folder or "/", filters["project"]
    # Another project's lines, revisions and numbers are not those of the caller's repository.
    if meant not in (None, box.project):
        folder = meant if Path(meant).is_absolute() and Path(meant).is_dir() else "/"
    blamer = Blamer(box.smith.call, folder, to_builtins(filters), limit)
    if path:
        answer = blamer.path(path, anywhere=meant != box.project)
    else:
        answer = blamer.commit(commit) if commit else blamer.pull_request(pr)
    changes = convert(answer.changes, list[Change])
    deeds = [deed(change, answer) for change in answer.changes]
    # A path is named where it differs from the one before.
    deeds = ["" if this == before else this for before, this in pairwise(["", *deeds])]
    pieces = (
        (", ".join(filter(None, (heading(change.edit), did))), _change(change, in_detail=bool(path)))
        for change, did in zip(changes, deeds, strict=True)
    )
    if not changes:
        return box.reply("", answer.remark.rstrip("."), project)
    return f"{with_next(record(pieces), [change.edit for change in changes])}\n{answer.remark}".strip()


def _change(change: Change, in_detail: bool) -> str:
    edit, lines = change.edit, [one_line(change.request.content, 240) if change.request else "(no request)"]
    if change.prompt and not only_steers(change.prompt.content):
        lines.append(f"Then: {one_line(change.prompt.content, 240)}")
    if in_detail and change.diff:
        facts = {
            "Agent": change.explanation,
            "Answer": change.answer,
            "Commit": change.commit,
            "PR": change.pull_request,
        }
        lines += [f"{name}: {one_line(text, 300)}" for name, text in facts.items() if text]
        lines.append(start_of(change.diff, 800))
    # A patch of several files would show another's lines first.
    elif in_detail and len(edit.paths) == 1 and (diff := diff_of(edit.content, edit.parts, 1, context=0)):
        lines.append(start_of(diff, 300))
    return "\n".join(lines)


@tool(writes=True)
def remember(
    box: Toolbox,
    text: str,
    scope: Literal["project", "everywhere"] = "project",
    supersedes: Annotated[str, Meta(description="The id of a fact that this one replaces.")] = "",
    key: Annotated[
        str, Meta(description="For what has one value, such as staging-port. A new one replaces it.")
    ] = "",
) -> str:
    """Keep one lasting fact, in a sentence that stands alone. Later sessions here will start with it."""
    project = (
        box.needed_project('Pass scope="everywhere" if the fact holds in all') if scope == "project" else None
    )
    if supersedes and project is None:  # The daemon keeps only a project's fact within its project.
        named = box.smith.memory.list(id_prefix=supersedes, user=box.user, limit=1)
        own = box.smith.memory.list(id_prefix=supersedes, project=box.project, limit=1)
        if not own and any(each.project is not None for each in named):
            raise ConflictError(f"`supersedes`: the fact {supersedes!r} is another project's")
    fact = box.smith.facts.add(
        text,
        source="agent",
        project=project,
        user=box.user or None,
        supersedes=[supersedes] if supersedes else [],
        key=key.strip() or None,
    )
    replaced = dict.fromkeys(fact.contradicts + fact.supersedes)
    known = "Known already, and strengthened:" if fact.times_stated > 1 else "Remembered as"
    return f"{known} fact {fact.id}." + (f" It supersedes {', '.join(replaced)}." if replaced else "")


@contextmanager
def _naming_no_holder() -> Iterator[None]:
    """The daemon's own words name the holder, who may be another user."""
    try:
        yield
    except ConflictError:
        raise ConflictError("this token does not hold the task: it has ended, or was taken over") from None


def _standing(task: Task) -> str:
    if task.status == "pending" and task.lease_until:
        return f"held by {task.owner} until {task.lease_until.astimezone():%Y-%m-%d %H:%M}"
    outcome = task.reason or (task.result if isinstance(task.result, str) else json.dumps(task.result))
    return f"{task.status} by {task.owner}: {outcome}"


@tool(writes=True)
def claim_task(box: Toolbox, title: str, namespace: Namespace = "", minutes: Minutes = 30) -> str:
    """Claim a piece of work before you start it, so that no other agent repeats it. You get a token, or else
    learn who holds it or what came of it. Agents must use the same title for the same work.
    """
    namespace = namespace or box.namespace_of(title)
    claim = box.smith.tasks.claim(title, namespace=namespace, lease_ms=minutes * 60_000)
    if claim.claimed:
        box.claimed[claim.token] = namespace
        return f"Claimed for {minutes} minutes, with token {claim.token}. Renew it if need be, and finish it."
    if not box.may_see(claim.task):
        return f"Not claimed: leave this work, which is {claim.task.status} elsewhere."
    return "Not claimed: leave this work.\n" + record([("the task", _standing(claim.task)[:8000])])


@tool(writes=True)
def renew_task(box: Toolbox, title: str, token: int, namespace: Namespace = "", minutes: Minutes = 30) -> str:
    """Keep your claim for longer. If this fails, another agent has taken the work over: stop."""
    namespace = namespace or box.namespace_of(title, token)
    with _naming_no_holder():
        box.smith.tasks.renew(title, token=token, namespace=namespace, lease_ms=minutes * 60_000)
    return f"Renewed for {minutes} minutes."


@tool(writes=True)
def finish_task(
    box: Toolbox,
    title: str,
    token: int,
    result: Annotated[
        str, Meta(description="What came of it, or why it failed. Others will read this.")
    ] = "",
    failed: bool = False,
    namespace: Namespace = "",
) -> str:
    """End your claim. A failed task can be claimed again."""
    namespace = namespace or box.namespace_of(title, token)
    with _naming_no_holder():
        if failed:
            task = box.smith.tasks.fail(title, token=token, namespace=namespace, reason=result)
        else:
            task = box.smith.tasks.complete(title, token=token, namespace=namespace, result=result)
    return f"Recorded as {task.status}."


@tool(writes=True)
def diary_owed(box: Toolbox) -> str:
    """List the closed tasks that still owe this project's diary a lesson, with the rules for writing one."""
    from smithd.diary.diary import Diary

    warnings: list[str] = []
    diary = Diary(Path(box.needed_folder()), warnings.append)
    if not diary.folder.is_dir():
        return "This project keeps no diary. `smith diary status` begins one."
    diary.scan()
    owed = "\n".join(f"{debt.ref} ({debt.kind}) {debt.title}" for debt in diary.status()[1])
    sections = [
        ("owed", owed or "nothing"),
        ("the rules", diary.rules() if owed else ""),
        ("warnings", "\n".join(warnings)),
    ]
    return record(section for section in sections if section[1])


@tool(writes=True)
def diary_write(box: Toolbox, ref: str, text: str, nothing_learned: bool = False) -> str:
    """Seal what a closed task taught you, in a few sentences, into the repository's diary for good."""
    from smithd.diary.diary import Diary
    from smithd.diary.history import tell_the_daemon

    warnings: list[str] = []
    diary = Diary(Path(box.needed_folder()), warnings.append)
    entry = diary.write(ref, text, nothing_learned)
    tell_the_daemon(diary, warnings.append)
    return "\n".join([f"Sealed as diarium/{entry.name}.", *warnings])
