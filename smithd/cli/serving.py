"""`smith mcp` and `smith hook`, which agents run."""

import click


@click.command()
@click.option("--user", metavar="NAME", help="Serve what belongs to this user, and not what has no user.")
def mcp(user: str | None) -> None:
    """Serve smith to an agent over MCP, on stdin and stdout.

    `smith setup` has your agents run it.

    \b
    Example:
      claude mcp add --scope user smith -- smith mcp
    """
    from smithd.mcp.server import Server

    Server(user).serve()


@click.command()
@click.option("--recall", is_flag=True, help="Also answer each prompt with what bears on it.")
@click.option(
    "--host", default="claude-code", help="Who asks: claude-code, codex, gemini-cli or copilot-cli."
)
def hook(recall: bool, host: str) -> None:
    """Answer an agent's hook event on stdin. It always exits 0.

    \b
    Example:
      echo '{"hook_event_name": "SessionStart"}' | smith hook
    """
    from smithd.agents.hook import run

    run(["--host", host, *(["--recall"] if recall else [])])
