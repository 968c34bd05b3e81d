"""`smith sessions` and `smith show`."""

import functools
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import click

from smithd import markdown
from smithd.cli import output
from smithd.cli.daemon_link import call, each
from smithd.cli.filters import OF_SESSIONS, filter_options, given
from smithd.cli.options import limit_option, markdown_option
from smithd.cli.output import paint
from smithd.errors import NotFoundError
from smithd.ids import short_id, short_trace_id
from smithd.text import counted, one_line, with_short_links
from smithd.turns.diffs import quoted_edit


@click.command()
@limit_option("At most N sessions.")
@click.option("--include-subagents", is_flag=True, help="List subagents and all reviews, as --json does.")
@filter_options("project", "source", "user", "agent", "host", *OF_SESSIONS, "since", "until")
@output.json_option
def sessions(limit: int | None, include_subagents: bool, as_json: bool, **filters: Any) -> None:
    """List sessions, newest first.

    \b
    Example:
      smith sessions --project . --since 7d
    """
    result = call("sessions.list", limit=limit, subagents=include_subagents or as_json, **given(filters))
    output.report(result, as_json, _table(result["sessions"], result["folded"]))
    if not result["sessions"]:
        output.tell(
            "No sessions." if given(filters) else "No sessions yet. `smith import` reads your agents' logs."
        )
        sys.exit(1)
    if output.terminal_size() and not as_json and not result["cursor"]:
        output.tell(counted(sum(not session["parent"] for session in result["sessions"]), "session"))


def _table(found: list[dict[str, Any]], reviews: dict[str, int]) -> Iterator[str]:
    rows = [
        (
            short_id(session["id"]).replace("\n", " "),
            output.local_time(session["created_at"]),
            one_line(session["source"] or "", 20),
            output.project_name(session["project"]),
            session["state"],
            "subagent" if session["parent"] else counted(session["prompts"], "prompt"),
        )
        for session in found
    ]
    # One long id must not push every row off the screen.
    widths = [
        max((len(cell) for cell in column if len(cell) <= 24), default=0)
        for column in zip(*rows, strict=True)
    ]
    styles: list[dict[str, Any]] = [
        {"fg": "yellow"},
        {"dim": True},
        {"dim": True},
        {"fg": "magenta"},
        {"dim": True},
        {"dim": True},
    ]
    size = output.terminal_size()
    for session, row in zip(found, rows, strict=True):
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        folded = f"  +{counted(session['subagent_count'], 'subagent')}" if session["subagent_count"] else ""
        for key, words in (("continues", "continues"), ("forked_from", "fork of")):
            if isinstance(origin := session["metadata"].get(key), str):
                folded += f"  {words} {one_line(short_id(origin), 24)}"
        if earlier := reviews.get(session["id"]):
            folded += f"  +{counted(earlier, 'earlier review')}"
        room = max(size.columns - len("  ".join(cells)) - len(folded) - 2, 20) if size else 200
        painted = [paint(cell, **style) for cell, style in zip(cells, styles, strict=True) if cell]
        star = "★ " if session["starred"] else ""
        title = one_line(star + with_short_links(session["title"] or session["opening"] or ""), room)
        yield "  ".join([*painted, title]) + paint(folded, dim=True)


@click.command()
@click.argument("session")
@click.option("--brief", is_flag=True, help="Only the messages, without tools and thinking.")
@click.option("--ids", is_flag=True, help="With each trace's short id, as `smith resume --at` takes it.")
@click.option("--at", metavar="TRACE", help="Only the turn that holds this trace.")
@markdown_option
@output.json_option
def show(session: str, brief: bool, ids: bool, at: str | None, format: str, as_json: bool) -> None:
    """Print a session, given its id or the start of that.

    \b
    Example:
      smith show 3f2a --brief --format markdown
    """
    found = call("sessions.find", id=session, latest=True)
    traces = each("traces.list", "traces", session=found["id"], limit=500, inherited=True)
    if at:
        traces = _turn_around(traces, call("traces.find", session=found["id"], id=at)["id"])
    if brief:
        traces = (trace for trace in traces if trace["kind"] == "message")
    subagents = call("sessions.list", parent=found["id"])["sessions"][::-1] if not at else []
    if as_json:
        output.print_json({"session": found, "traces": list(traces), "subagents": subagents})
    elif format == "markdown":
        output.print_lines(_markdown(found, _as_read(traces)))
    else:
        output.print_lines(_transcript(found, _as_read(traces), subagents, ids))
    for other in _other_continuations(found):
        output.tell(f"It also went on in the session {one_line(other, 200)}, which is not shown.")


def _turn_around(traces: Iterator[dict[str, Any]], id: str) -> Iterator[dict[str, Any]]:
    turn, is_found = list[dict[str, Any]](), False
    for trace in traces:
        if trace["role"] == "user" and trace["kind"] == "message" and not trace["stopped"]:
            if is_found:
                break
            turn.clear()
        turn.append(trace)
        is_found |= trace["id"] == id
    yield from turn


def _other_continuations(session: dict[str, Any]) -> list[str]:
    """A conversation parts when it goes on in two places."""
    shown = [session["id"]]
    with suppress(NotFoundError):  # Its beginning was forgotten.
        while isinstance(earlier := session["metadata"].get("continues"), str) and earlier not in shown:
            shown.append(earlier)
            session = call("sessions.get", id=earlier)
    later = (each["id"] for id in shown for each in call("sessions.list", continues=id)["sessions"])
    return [id for id in later if id not in shown]


def _as_read(traces: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Edits as diffs, and results as their turns have judged them."""
    outcomes_in = functools.cache(_outcomes_in)
    for trace in traces:
        if trace["kind"] == "tool_result" and (judged := outcomes_in(trace["session"]).get(trace["id"])):
            trace["success"] = judged != "failed"
        elif trace["kind"] == "tool_call":
            edit = quoted_edit(trace["action"], trace["content"], trace["parts"], trace["paths"])
            trace["is_diff"], trace["content"] = edit is not None, edit or trace["content"]
        yield trace


def _outcomes_in(session: str) -> dict[str, str]:
    turns: list[dict[str, Any]] = []
    while page := call("turns.list", session=session, offset=len(turns))["turns"]:
        turns += page
    return {one["results"][-1]: one["outcome"] for turn in turns for one in turn["calls"] if one["results"]}


def outcome(trace: dict[str, Any]) -> str:
    if trace["metadata"].get("other_branch"):
        return "another branch"
    return trace["stopped"] or ("failed" if trace["success"] is False else "")


def facts(session: dict[str, Any]) -> str:
    found = [session["id"], output.local_time(session["created_at"])]
    return " · ".join(found + [session[name] for name in ("source", "project", "branch") if session[name]])


def _with_origins(
    session: dict[str, Any], traces: Iterator[dict[str, Any]]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each trace, after a notice where a fork's beginning starts or ends."""
    holder = session["id"]
    for trace in traces:
        before, holder = holder, trace["session"]
        is_own = holder == session["id"]
        if session["metadata"].get("continues"):
            lead = "It began" if before == session["id"] else "It goes on"
            notice = f"{lead} in the session {one_line(holder, 200)}:"
        else:
            notice = (
                "The fork goes on here." if is_own else f"Shared with the session {one_line(holder, 200)}:"
            )
        yield "" if holder == before else notice, trace


def _transcript(
    session: dict[str, Any], traces: Iterator[dict[str, Any]], subagents: list[dict[str, Any]], ids: bool
) -> Iterator[str]:
    yield paint(session["title"] or session["opening"] or session["id"], bold=True)
    yield paint(facts(session), dim=True)
    for notice, trace in _with_origins(session, traces):
        if notice:
            yield f"\n{paint(notice, fg='yellow')}"
        heading = output.speaker(trace) + (f" ({outcome(trace)})" if outcome(trace) else "")
        time = paint(output.local_time(trace["logged_at"] or trace["created_at"], "%H:%M"), dim=True)
        time += paint(f"  {short_trace_id(trace['id'])}", fg="yellow") if ids else ""
        yield ""
        yield f"{paint(heading, fg=output.speaker_colour(trace), bold=True)}  {time}"
        for line in paint(trace["content"]).rstrip().split("\n"):
            if trace.get("is_diff"):
                yield f"  {output.diff_line(line)}"
            else:
                yield f"  {line}" if trace["kind"] == "message" else f"  {paint(line, dim=True)}"
    if subagents:
        yield ""
        yield paint("Subagents", bold=True)
        for subagent in subagents:
            id = paint(short_id(subagent["id"]), fg="yellow")
            yield f"  {id}  {one_line(subagent['title'] or '', 80)}"


def _markdown(session: dict[str, Any], traces: Iterator[dict[str, Any]]) -> Iterator[str]:
    title = markdown.heading(one_line(session["title"] or session["opening"] or session["id"], 200))
    yield f"# {title}\n\n{markdown.literal(facts(session))}"
    for notice, trace in _with_origins(session, traces):
        if notice:
            yield f"\n*{markdown.literal(notice)}*"
        heading = markdown.literal(output.speaker(trace) + (f" ({outcome(trace)})" if outcome(trace) else ""))
        text = trace["content"].strip("\r\n")
        if trace["kind"] in ("tool_call", "tool_result"):
            language = "diff" if trace.get("is_diff") else "sh" if trace["command"] else ""
            yield f"\n**{heading}**\n\n{markdown.code_block(text, language)}"
        elif trace["kind"] == "message":
            time = output.local_time(trace["logged_at"] or trace["created_at"], "%H:%M")
            yield f"\n## {heading} · {time}\n\n{markdown.quoted(text)}"
        else:
            yield f"\n**{heading}**\n\n{markdown.quoted(text)}"
