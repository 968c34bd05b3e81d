"""`smith chat`."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from smithd.cli import output
from smithd.stdin import read_stdin
from smithd.text import well_formed

if TYPE_CHECKING:
    from smithd.agents.smart import SmartAgent


@click.command()
@click.option("--session", default="chat", metavar="ID", help="The session to start or continue (chat).")
@click.option("--no-recall", is_flag=True, help="Send the model only this chat's recent messages.")
def chat(session: str, no_recall: bool) -> None:
    """Chat with your model, which remembers your history.

    The model is the one under [model] in config.toml. With each message it gets the recent messages, and
    what smith recalls from all sessions. Piped input is one message.

    \b
    Examples:
      smith chat
      echo 'why did the arm64 build fail?' | smith chat --session builds
    """
    from smithd.agents.history import AgentHistory
    from smithd.agents.models import configured_model
    from smithd.agents.smart import SmartAgent

    if not session:
        raise click.UsageError("--session needs an id")
    model = configured_model()
    with AgentHistory(session) as history, SmartAgent(model, history) as agent:
        if no_recall:
            agent.recall_top_k = 0
        if sys.stdin.isatty():
            output.tell(f"Session {session}. Ctrl-C stops a reply, and Ctrl-D leaves.")
            _converse(agent)
        elif message := read_stdin(16).decode(errors="replace").strip():
            click.echo(output.paint(agent.chat(message)))
        else:
            raise click.UsageError("there is no message on stdin")


def _converse(agent: "SmartAgent") -> None:
    from smithd.agents.models import ModelError

    for message in _typed_messages():
        try:
            click.echo(output.paint(agent.chat(message)) + "\n")
        except ModelError as error:
            output.tell(f"smith: {error}")
        except KeyboardInterrupt:
            output.tell("\nInterrupted.")


def _typed_messages() -> Iterator[str]:
    with suppress(ImportError):  # It gives `input` line editing, but not every Python is built with it.
        import readline  # noqa: F401
    while True:
        try:
            line = input("> ")
        except (EOFError, KeyboardInterrupt):
            output.tell("")
            return
        if line.strip():
            yield well_formed(line)
