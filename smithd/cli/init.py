"""`smith init`: the shell widget and completions."""

import re
from importlib.resources import files

import click
from click.shell_completion import get_completion_class

# How each shell writes Ctrl in a key. They all write Alt as an escape.
_CTRL = {"bash": r"\C-", "zsh": r"\C-", "fish": r"\c"}


@click.command()
@click.argument("shell", type=click.Choice(list(_CTRL)))
@click.option(
    "--key",
    default="alt-r",
    show_default=True,
    help="The key that opens the screen: alt-X, ctrl-X, or several in a row. On a Mac, Alt-R types ® unless "
    "the terminal uses Option as Meta; try ctrl-r or 'ctrl-x ctrl-r' there.",
)
@click.pass_context
def init(context: click.Context, shell: str, key: str) -> None:
    """Print the shell code for the search key and for completions.

    \b
    Examples:
      eval "$(smith init bash)"               # in ~/.bashrc
      eval "$(smith init zsh --key ctrl-r)"   # in ~/.zshrc, after compinit
      smith init fish | source                # in ~/.config/fish/config.fish
    """
    script = files("smithd.cli").joinpath("shell", f"widget.{shell}").read_text(encoding="utf-8")
    completion = get_completion_class(shell)
    assert completion is not None
    # Not `source()`, which starts a bash to ask for its version, at every start of a shell.
    completer = completion(context.find_root().command, {}, "smith", "_SMITH_COMPLETE")
    completions = completer.source_template % completer.source_vars()
    click.echo(script.replace("@KEY@", _written(key, shell)).replace("@COMPLETIONS@", completions.strip()))


def _written(keys: str, shell: str) -> str:
    presses = keys.lower().replace("+", "-").split()
    if not presses or not all(re.fullmatch(r"ctrl-[a-z]|alt-[a-z0-9/.,]", press) for press in presses):
        raise click.BadParameter(
            f"{keys!r} is no key that smith can bind; try alt-r, ctrl-r or 'ctrl-x ctrl-r'",
            param_hint="--key",
        )
    written = [(r"\e" if press.startswith("alt") else _CTRL[shell]) + press[-1] for press in presses]
    return "".join(written)
