"""The filters that commands share, so that each has one flag and one meaning."""

import json
import os
from collections.abc import Callable
from typing import Any

import click

from smithd.cli.daemon_link import call
from smithd.cli.options import Command, options
from smithd.errors import NotFoundError, ValidationError

# What people type, and what the screen shows.
SHORT_SOURCES = {"claude": "claude-code", "gemini": "gemini-cli", "copilot": "copilot-cli"}


OF_SESSIONS = ("branch", "pr", "file", "model", "waiting", "starred")


class Filter(click.Option):
    """An option that the reference describes once, for all commands."""


def _instant(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    from smithd.times import parse_when

    try:
        return parse_when(text).isoformat()
    except ValidationError as error:
        raise click.BadParameter(str(error)) from None


def _project(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    if text and (text in (".", "..") or "/" in text) and os.path.isdir(text):
        from smithd.repository import project_of

        return project_of(os.path.abspath(text))[0]
    return text


def _metadata(
    context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, Any] | None:
    found = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE")
        try:
            found[key] = json.loads(text)
        except ValueError:
            found[key] = text
    return found or None


_OPTIONS: dict[str, dict[str, Any]] = {
    "session": {"metavar": "ID", "help": "Only this session and its subagents."},
    "project": {
        "metavar": "NAME",
        "callback": _project,
        "help": "Only this project: a name, a folder, or '.'.",
    },
    "source": {"metavar": "NAME", "help": "Only sessions from this program, such as claude-code."},
    "user": {"metavar": "NAME", "help": "Only this user's sessions."},
    "agent": {"metavar": "NAME", "help": "Only this agent's sessions."},
    "host": {"metavar": "NAME", "help": "Only this machine's sessions."},
    "branch": {"metavar": "NAME", "help": "Only sessions that worked on this branch."},
    "pr": {"metavar": "N", "help": "Only sessions that opened this pull request: a number or URL."},
    "file": {"metavar": "PATH", "help": "Only sessions that changed this file, or one in this folder."},
    "model": {"metavar": "NAME", "help": "Only sessions that used a model with this in its name."},
    "waiting": {"is_flag": True, "help": "Only sessions that wait for you."},
    "starred": {"is_flag": True, "help": "Only sessions with a star."},
    "type": {
        "type": click.Choice(["trace", "summary", "task", "memory", "diary"]),
        "help": "Only this type of record.",
    },
    "role": {"metavar": "ROLE", "help": "Only this role: user, assistant, tool or system."},
    "kind": {
        "type": click.Choice(["message", "tool_call", "tool_result", "thinking", "summary", "title"]),
        "help": "Only this kind of trace.",
    },
    "tool": {"metavar": "NAME", "help": "Only this tool's calls and results, such as Bash."},
    "since": {"metavar": "TIME", "callback": _instant, "help": "From yesterday, 3d, 'last week' or a date."},
    "until": {"metavar": "TIME", "callback": _instant, "help": "Before this time."},
    "metadata": {
        "metavar": "KEY=VALUE",
        "multiple": True,
        "callback": _metadata,
        "help": "Only with this value in its metadata.",
    },
    "success-only": {"is_flag": True, "help": "Leave out what failed."},
    "failed-only": {"is_flag": True, "help": "Only what failed."},
}


def filter_options(*names: str, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Add these filters to a command, or else all that are not left out."""
    chosen = names or [name for name in _OPTIONS if name not in without]
    return options(*(click.option(f"--{name}", cls=Filter, **_OPTIONS[name]) for name in chosen))


def given(filters: dict[str, Any]) -> dict[str, Any]:
    """The filters that were given, as a method's parameters."""
    found = {name: value for name, value in filters.items() if value is not None and value is not False}
    if "session" in found:
        found["session"] = whole_id(found["session"])
    if found.get("source") in SHORT_SOURCES and not _has_sessions(found["source"]):
        found["source"] = SHORT_SOURCES[found["source"]]
    return found


def whole_id(session: str) -> str:
    """The id of the stored session that this starts."""
    return str(call("sessions.find", id=session)["id"])


def whole_id_if_stored(session: str | None) -> str | None:
    """Otherwise the text itself: a running agent's session may not be stored yet."""
    try:
        return session and whole_id(session)
    except NotFoundError:
        return session


def _has_sessions(source: str) -> bool:
    return bool(call("sessions.list", source=source, limit=1)["sessions"])
