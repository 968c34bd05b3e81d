"""`smith init`: the shell widget and completions."""

import re
from importlib.resources import files

import click
from click.shell_completion import get_completion_class

# How each shell writes a key with Alt, and one with Ctrl.
_NOTATIONS = {
    "bash": {"alt": r"\e{}", "ctrl": r"\C-{}"},
    "zsh": {"alt": r"\e{}", "ctrl": r"\C-{}"},
    "fish": {"alt": r"\e{}", "ctrl": r"\c{}"},
}


@click.command()
@click.argument("shell", type=click.Choice(list(_NOTATIONS)))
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
    presses = [
        re.fullmatch(r"(alt|ctrl)[-+]([a-z])|(alt)[-+]([0-9/.,])", key) for key in keys.lower().split()
    ]
    if not presses or not all(presses):
        raise click.BadParameter(
            f"{keys!r} is no key that smith can bind; try alt-r, ctrl-r or 'ctrl-x ctrl-r'",
            param_hint="--key",
        )
    return "".join(_NOTATIONS[shell][key[1] or key[3]].format(key[2] or key[4]) for key in presses if key)
