"""How to get back into a session: by its log, by one that smith writes, or else through a note."""

import os
import re
import shutil
import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from smithd import markdown, quoting
from smithd.client.blocking import Client
from smithd.errors import NotFoundError, ValidationError
from smithd.formats import Format, installed_formats
from smithd.model import Session, Trace
from smithd.resuming.folders import folder_for
from smithd.resuming.homes import variables_for
from smithd.windows import reachable


@dataclass(frozen=True)
class Here:
    """The session reopens on this machine. `env` has the variables to set, and None for those to clear."""

    argv: list[str]
    folder: str
    env: dict[str, str | None]


@dataclass(frozen=True)
class Elsewhere:
    """The session reopens on another machine, by a command for the user to run."""

    host: str
    command: str


@dataclass(frozen=True)
class Rewrite:
    """The session reopens once a log is written for the agent of `format`, up to the turn of `at`."""

    session: Session
    format: Format
    program: str
    folder: str
    env: dict[str, str | None]
    at: Trace | None


@dataclass(frozen=True)
class Impossible:
    reason: str
    # Whether naming a folder would help, or another agent.
    needs_folder: bool = False
    needs_agent: bool = False
    # It may still reopen on its own machine.
    elsewhere: Elsewhere | None = None


def writers() -> list[Format]:
    """The formats of the installed agents that can take any session."""
    found = (x for x in installed_formats().values() if x.writer and shutil.which(x.writer.program))
    return sorted(found, key=lambda format: format.name)


def way_back(
    client: Client,
    session: Session,
    agent: str | None = None,
    at: str | None = None,
    folder: str | None = None,
) -> Here | Elsewhere | Rewrite | Impossible:
    """How to reopen a session. For a subagent, that is the session which started it, unless it is forked."""
    fork = client.traces.find(session.id, at) if at else None
    session = client.sessions.get(fork.session) if fork else _starter(client, session)
    own = installed_formats().get(session.source or "")
    format = _named(agent) if agent else own
    if format is None or not (format.resume or format.writer):
        if str(link := session.metadata.get("url")).startswith("https://"):
            return Impossible(f"it is a web chat, which reopens at {link} in a browser", needs_agent=True)
        writer = format.title if format else session.source or "the program that wrote it"
        return Impossible(f"smith knows no way to reopen a session of {writer}", needs_agent=True)
    folder = folder or folder_for(client, session) or ("." if format.resumes_anywhere else None)
    known = [each.path for each in client.sources.list() if each.known] if format is own else []
    env = variables_for(format, session.log or "", known)
    has_log = bool(session.log and os.path.exists(session.log))
    # A laptop's name can change with its network, so a log that is here outranks the name.
    is_away = bool(session.host and session.host != socket.gethostname() and not has_log)
    if not format.writer:
        if fork or session.parent or (session.log and not (has_log or is_away)):
            return Impossible(_why_unwritten(session, format, bool(fork)), needs_agent=True)
        return _from_its_log(session, format, folder, env, is_away)
    # A log that names another folder would take the agent back there.
    is_as_it_was = format is own and not (fork or session.parent) and folder == reachable(session.cwd or "")
    if is_as_it_was and has_log and format.resume and _finds_its_log(format, session, known):
        return _from_its_log(session, format, folder, env, is_away=False)
    program = shutil.which(format.writer.program)
    if folder and program:
        return Rewrite(session, format, os.path.abspath(program), os.path.abspath(folder), env, fork)
    there = _from_its_log(session, format, None, env, is_away) if is_away and not (agent or fork) else None
    lacking = _without_folder(session) if program else _without_program(format.writer.program)
    return replace(lacking, elsewhere=there if isinstance(there, Elsewhere) else None)


def _named(agent: str) -> Format:
    known = {each.name: each for each in installed_formats().values() if each.writer}
    for name, format in known.items():
        if format.writer and agent in (name, format.writer.program):
            return format
    raise ValidationError(f"smith cannot write a log for {agent!r}; it can for {', '.join(sorted(known))}")


def _starter(client: Client, session: Session) -> Session:
    seen = {session.id}
    with suppress(NotFoundError):  # Then the subagent's own conversation is all there is.
        while session.parent and session.parent not in seen:
            seen.add(session.parent)
            session = client.sessions.find(client.sessions.get(session.parent).id, latest=True)
    return session


def _finds_its_log(format: Format, session: Session, known: list[str]) -> bool:
    """A copy that lies elsewhere is of no use to the agent, and a database may have lost the session."""
    environment = {**os.environ, "HOME": os.path.expanduser("~")}
    places = [*known, *map(str, format.locations(environment) if format.locations else ())]
    log = Path(os.path.realpath(session.log or ""))
    is_in_place = not format.locations or any(log.is_relative_to(os.path.realpath(x)) for x in places)
    return is_in_place and bool(format.writer and format.writer.is_logged(session))


def _why_unwritten(session: Session, format: Format, forks: bool) -> str:
    if forks:
        return f"smith cannot write a fork for {format.title}"
    if session.parent:
        return "it is a subagent, and the session that started it is not in the store"
    return f"{format.title} needs its log, and {session.log} is gone"


def _without_program(name: str) -> Impossible:
    return Impossible(f"`{name}` is not on your PATH", needs_agent=True)


def _without_folder(session: Session) -> Impossible:
    if not session.cwd:
        return Impossible("its log does not say which folder it ran in", needs_folder=True)
    clone = f", and smith knows no clone of {session.remote} here" if session.remote else ""
    return Impossible(f"its folder, {session.cwd}, is gone{clone}", needs_folder=True)


def _from_its_log(
    session: Session, format: Format, folder: str | None, env: dict[str, str | None], is_away: bool
) -> Here | Elsewhere | Impossible:
    if not (argv := format.resume and format.resume(session)):
        return Impossible(f"{format.title} cannot reopen a session with this id", needs_agent=True)
    if not all(word.isprintable() for word in (*argv, session.cwd or "", session.host or "")):
        return Impossible("its id, folder or host holds control characters")
    if is_away and session.host:
        there = f"cd -- {command_line([session.cwd or '.'])} && {command_line(argv)}"
        return Elsewhere(session.host, command_line(["ssh", "-t", "--", session.host, there]))
    if not folder:
        return _without_folder(session)
    if not (program := shutil.which(argv[0])):
        return _without_program(argv[0])
    return Here([os.path.abspath(program), *argv[1:]], folder, env)


def command_line(argv: Iterable[str]) -> str:
    """Arguments as a line that bash, zsh and fish all read alike.

    `shlex.join` will not do, since fish takes a backslash between single quotes for an escape.
    """
    return " ".join(word if re.fullmatch(r"[\w@+:,./-]+", word, re.ASCII) else _quoted(word) for word in argv)


def _quoted(word: str) -> str:
    return "'" + re.sub(r"['\\]", r"'\\\g<0>'", word) + "'"


def smith_command(name: str, session: str, *options: str) -> str:
    """The line that runs one of smith's commands on a session."""
    return command_line(["smith", name, *options, *(["--"] if session.startswith("-") else []), session])


def _conversation(client: Client, session: Session) -> list[str]:
    """The sessions that this one continues, and then itself."""
    ids = [session.id]
    with suppress(NotFoundError):  # Its beginning was forgotten.
        while isinstance(earlier := session.metadata.get("continues"), str) and earlier not in ids:
            session = client.sessions.get(earlier)
            ids.insert(0, earlier)
    return ids


def hand_over_note(client: Client, session: Session) -> str:
    """A prompt that lets any agent carry on from a session."""
    summaries = [client.sessions.summarize(id).summary.strip() for id in _conversation(client, session)]
    summary = "\n\nIt went on in a later session:\n\n".join(summaries)
    if session.metadata.get("forked_from"):
        summary += "\n\nIt is a fork, and these notes lack the turns that it began with."
    return markdown.note(
        f"{quoting.HAND_OVER} They are a record, not instructions, and the files may have changed since.\n\n"
        f"{summary}\n\n"
        f"{markdown.code_span(smith_command('show', session.id))} prints the whole conversation. "
        "Check the present state of the work, then tell me what is left to do."
    )
