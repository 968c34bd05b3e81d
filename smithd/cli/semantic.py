"""`smith semantic`."""

import os
import re
import sys
import time
from importlib.util import find_spec
from typing import Any

import click

from smithd.cli import output
from smithd.cli.daemon_link import call, wait
from smithd.cli.options import run_or_pass_on
from smithd.embedding_files import POOLING, TOKENIZER, WEIGHTS
from smithd.errors import NotFoundError, UnavailableError
from smithd.paths import Places
from smithd.text import counted

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"


@click.group(invoke_without_command=True)
@output.json_option
@click.pass_context
def semantic(context: click.Context, as_json: bool) -> None:
    """Let recall go by meaning too, with a small local model.

    With no command, this is `status`.

    \b
    Example:
      smith semantic enable
    """
    run_or_pass_on(context, status)


@semantic.command()
@click.argument("model", default=DEFAULT_MODEL)
@click.option("--query-prefix", metavar="TEXT", help="What the model wants before a question.")
@click.option("--text-prefix", metavar="TEXT", help="What it wants before a stored text.")
@click.option("--wait", "waiting", is_flag=True, help="Show the progress until all is embedded.")
@output.json_option
def enable(
    model: str, query_prefix: str | None, text_prefix: str | None, waiting: bool, as_json: bool
) -> None:
    """Embed what was said, newest first, in the background.

    MODEL is a folder, or the name of an ONNX model on Hugging Face, which is downloaded once.

    \b
    Example:
      smith semantic enable ~/models/e5-small-v2
    """
    if not all(map(find_spec, ("huggingface_hub", "onnxruntime", "tokenizers"))):
        raise UnavailableError(
            "this needs smith's `semantic` extra: install smith again as `smithd[semantic]`, "
            "or run `make install EXTRAS=semantic`"
        )
    folder = os.path.abspath(model) if os.path.isdir(model) else _download(model)
    # The E5 family was trained with these, and its files do not say so.
    prefixes = ("query: ", "passage: ") if re.search(r"\be5-", model.lower()) else ("", "")
    found = wait(
        "semantic.enable",
        folder=folder,
        name=folder if os.path.isdir(model) else model,
        query_prefix=prefixes[0] if query_prefix is None else query_prefix,
        text_prefix=prefixes[1] if text_prefix is None else text_prefix,
    )
    _show(_finished(found) if waiting else found, as_json)


@semantic.command()
@click.option("--wait", "waiting", is_flag=True, help="Show the progress until all is embedded.")
@output.json_option
def status(waiting: bool, as_json: bool) -> None:
    """Show the model, and how far embedding has come.

    \b
    Example:
      smith semantic status --wait
    """
    found = call("semantic.status")
    _show(_finished(found) if waiting else found, as_json)


@semantic.command()
@output.yes_option
@output.json_option
def disable(yes: bool, as_json: bool) -> None:
    """Stop embedding, and delete the vectors. The history stays.

    \b
    Example:
      smith semantic disable
    """
    found = call("semantic.status")
    if found["embedded"] and not found["model"]:
        output.confirm(f"Delete {counted(found['embedded'], 'vector')} of your own?", yes)
    _show(wait("semantic.disable"), as_json)


def _download(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise NotFoundError(f"{name} is neither a folder nor a model's name, such as {DEFAULT_MODEL}")
    places = Places()
    places.create()
    folder = os.path.join(places.home, "models", name.replace("/", "--"))
    # The tokenizer comes last, so it shows that the folder is whole.
    if os.path.exists(os.path.join(folder, TOKENIZER)):
        return folder
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, list_repo_files

    output.tell(f"Downloading {name} to {folder}")
    try:
        files = list_repo_files(name)
        weights = next((file for file in WEIGHTS if file in files), None)
        if weights and TOKENIZER in files:
            for file in filter(files.__contains__, (POOLING, weights, TOKENIZER)):
                hf_hub_download(name, file, local_dir=folder)
            return folder
    except Exception as error:  # The hub's client raises those of its HTTP library too.
        raise UnavailableError(f"cannot download {name}: {error}") from error
    raise NotFoundError(f"{name} has no ONNX weights with a {TOKENIZER}; try {DEFAULT_MODEL}")


def _finished(found: dict[str, Any]) -> dict[str, Any]:
    total = found["embedded"] + found["waiting"]
    with click.progressbar(length=total, label="Embedding", show_pos=True, file=sys.stderr) as bar:
        while found["waiting"] and not found["problem"]:
            time.sleep(0.3)
            found = call("semantic.status")
            bar.length = found["embedded"] + found["waiting"]
            bar.update(found["embedded"] - bar.pos)
    return found


def _show(found: dict[str, Any], as_json: bool) -> None:
    done, waiting = found["embedded"], found["waiting"]
    if as_json:
        output.print_json(found)
    elif found["model"]:
        rest = f" {waiting:,} wait; recall works meanwhile." if waiting else ""
        click.echo(output.paint(f"On, with {found['model']}. {done:,} embedded.{rest}"))
    elif done:
        click.echo(f"No model is on. The store has {counted(done, 'vector')} of your own.")
    else:
        click.echo("Off: recall goes by words. `smith semantic enable` turns it on.")
    if found["problem"]:
        output.tell(f"Embedding has stopped, and is tried again each minute: {found['problem']}")
        sys.exit(1)
