"""Writing a stored conversation where an agent looks for it."""

import os
import subprocess
import tempfile
import uuid
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from smithd.client.blocking import Client
from smithd.config import load_config
from smithd.errors import UnavailableError
from smithd.formats import Called, Conversation, Said, Step, Written
from smithd.masking import masker_for
from smithd.model import Trace
from smithd.resuming.fitting import Fitted, fit
from smithd.resuming.steps import steps_of, through_turn_of
from smithd.resuming.ways import Here, Rewrite
from smithd.text import counted, one_line

# Of a longer trace, no agent has room for more.
_MAX_CHARS = 200_000
_LOAD_SECONDS = 120


def write(client: Client, way: Rewrite) -> tuple[Here, str]:
    """Return how to start the agent, and a sentence on what was written."""
    session, writer, now = way.session, way.format.writer, datetime.now(UTC)
    assert writer
    traces = _traces(client, session.id)
    traces = through_turn_of(traces, way.at) if way.at else traces
    masker = masker_for(load_config(client.places.config).masking)
    if not (steps := steps_of(traces, masker, now)):
        raise UnavailableError("this session cannot be resumed: it has no messages")
    fitted = fit(steps, writer.characters)
    conversation = Conversation(
        id=str(uuid.uuid4()),
        folder=way.folder,
        title=session.title and masker.text(session.title),
        steps=_introduced(fitted, way),
        now=now,
    )
    changed = {**os.environ, "HOME": os.path.expanduser("~"), **way.env}
    environment = {name: value for name, value in changed.items() if value is not None}
    written = writer.write(conversation, environment)
    # Before the file exists, since the daemon may be watching its folder.
    client.sessions.expect(
        written.session,
        origin=traces[-1].session,
        through=traces[-1].id,
        cwd=way.folder,
        written_at=now,
        fork=bool(way.at),
        path=str(written.path) if written.path else None,
    )
    place = _save(written) if written.path else _load(written, way, environment)
    calls = sum(isinstance(step, Called) for step in conversation.steps)
    amounts = f"{counted(len(conversation.steps) - calls, 'message')} and {counted(calls, 'tool call')}"
    told = f"Wrote {amounts} for {way.format.title} {place}."
    told += f" It was too long, so it has {fitted.told}." if fitted.told else ""
    return Here([way.program, *written.arguments], way.folder, way.env), told


def _traces(client: Client, session: str) -> list[Trace]:
    traces, cursor = list[Trace](), None
    while True:
        page = client.traces.list(session, 1000, cursor=cursor, max_chars=_MAX_CHARS, inherited=True)
        traces += page.traces
        if not (cursor := page.cursor):
            return traces


def _introduced(fitted: Fitted, way: Rewrite) -> list[Step]:
    """With a prompt first, which tells the model what may differ from what it is used to."""
    session, (first, *rest) = way.session, fitted.steps
    notes = []
    if session.source != way.format.name:
        agent = one_line(session.source or "another program", 40)
        notes.append(f" It was last in {agent}, whose tools may differ from yours.")
    if fitted.left_out:
        notes.append(" Its early tool calls are left out.")
    if session.cwd and session.cwd != way.folder:
        notes.append(f" It ran in {one_line(session.cwd, 200)} until now.")
    note = f"[smith has restored this conversation.{''.join(notes)}]"
    if not (isinstance(first, Said) and first.role == "user"):
        return [Said("user", note, first.time), first, *rest]
    return [replace(first, text=f"{first.text}\n\n{note}") if notes else first, *rest]


def _save(written: Written) -> str:
    path = written.path
    assert path
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        # The log appears whole or not at all, and a link never replaces a file.
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".smith-", suffix=".partial") as file:
            file.write(written.data)
            file.flush()
            os.link(file.name, path)
    except OSError as error:
        raise UnavailableError(f"cannot write {path}: {error.strerror}") from error
    return f"to {path}"


def _load(written: Written, way: Rewrite, environment: dict[str, str]) -> str:
    """For an agent that keeps a database, which only it may write."""
    name = " ".join([os.path.basename(way.program), *written.load])
    with tempfile.TemporaryDirectory(prefix="smith-") as folder:
        (file := Path(folder, "session.json")).write_bytes(written.data)
        try:
            done = subprocess.run(
                [way.program, *written.load, file],
                cwd=way.folder,
                env=environment | {"PWD": way.folder},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_LOAD_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise UnavailableError(f"`{name}` failed: {error}") from error
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace")
        raise UnavailableError(f"`{name}` failed: {one_line(said, 500)}")
    return f"as {written.session}, by `{name}`"
