"""`smith import`."""

import os
import shutil
import stat
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any

import click

from smithd.cli import output
from smithd.cli.daemon_link import call
from smithd.cli.options import log_format_option
from smithd.client.connection import connect
from smithd.places import Places
from smithd.text import counted

_SHOWN_PROBLEMS = 30


def log_environment() -> dict[str, str]:
    """What tells the daemon where this shell's tools keep their logs."""
    from smithd.formats import installed_formats

    names = {"PWD", *(name for format in installed_formats().values() for name in format.variables)}
    return {"HOME": os.path.expanduser("~")} | {
        name: os.environ[name] for name in names if os.environ.get(name)
    }


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(allow_dash=True, readable=False))
@log_format_option
@click.option("--watch", is_flag=True, help="Keep importing the paths as they change.")
@click.option("--dry-run", is_flag=True, help="Store nothing; show what would be stored and masked.")
@click.option("--restore", is_flag=True, help="Bring back sessions and memories that you had deleted.")
@output.json_option
def import_logs(
    paths: tuple[str, ...], format: str | None, watch: bool, dry_run: bool, restore: bool, as_json: bool
) -> None:
    """Import logs: files, folders, archives, or - for stdin.

    With no path, it imports the logs of every tool that it knows, and watches them from then on.
    Secrets are masked, and nothing is stored twice.

    \b
    Examples:
      smith import
      smith import --dry-run ~/Downloads/chatgpt-export.zip
    """
    if format:
        _check_format(format, paths)
    params: dict[str, Any] = {"format": format, "watch": watch, "dry_run": dry_run, "restore": restore}
    if watch and any(map(_is_stream, paths)):
        raise click.UsageError("a pipe cannot be watched")
    with ExitStack() as cleanup:
        streams = {_spooled(path, cleanup): path for path in paths if _is_stream(path)}
        if paths:
            params["paths"] = [os.path.abspath(path) for path in paths if path not in streams.values()]
            params["streams"] = list(streams)
        else:
            params["env"] = log_environment()
        report = _import_with_progress(params)
    for problem in (*report["errors"], *report["warnings"], *report["secrets"]):
        if name := streams.get(problem["path"]):
            problem["path"] = "<stdin>" if name == "-" else name
    _tell_problems(report)
    if as_json:
        output.print_json(report)
    if watch and paths and not dry_run:
        output.tell(f"Watching {', '.join(params['paths'])} from now on.")
    if not report["files"]:
        if not report["errors"]:
            output.tell(_no_logs(paths, report["ignored"]))
        sys.exit(0 if watch and paths and not report["failed"] else 1)
    if not as_json:
        output.print_lines(
            map(output.paint, [*map(problem_line, report["secrets"]), *_outcome(report, dry_run)])
        )
    sys.exit(1 if report["failed"] else 0)


def _check_format(format: str, paths: tuple[str, ...]) -> None:
    from smithd.formats import installed_formats

    if format not in installed_formats():
        raise click.BadParameter(
            f"smith reads {', '.join(sorted(installed_formats()))}", param_hint="--format"
        )
    if not paths:
        raise click.UsageError("--format needs a path")


def _is_stream(path: str) -> bool:
    """Whether only this process can read it, as with a pipe."""
    return path in ("-", "/dev/stdin") or (os.path.exists(path) and stat.S_ISFIFO(os.stat(path).st_mode))


def _spooled(path: str, cleanup: ExitStack) -> str:
    places = Places()
    places.create()
    copy = cleanup.enter_context(tempfile.NamedTemporaryFile(dir=places.home, prefix="stream-"))  # noqa: SIM115
    with click.open_file(path, "rb") as stream:
        shutil.copyfileobj(stream, copy)
    copy.flush()
    return copy.name


def _import_with_progress(params: dict[str, Any]) -> dict[str, Any]:
    id = str(uuid.uuid4())
    connection = connect(Places())
    if not sys.stderr.isatty():
        return dict(connection.call("import", params, timeout=None))
    report: Future[dict[str, Any]] = Future()

    def run() -> None:
        try:
            report.set_result(connection.call("import", params | {"id": id}, timeout=None))
        except Exception as error:
            report.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(0.3)
    if thread.is_alive():
        try:
            _show_progress(id, thread)
        except KeyboardInterrupt:
            output.tell("The import goes on in the daemon; `smith daemon stop` ends it.")
            raise
    return report.result()


def _show_progress(id: str, thread: threading.Thread) -> None:
    with click.progressbar(
        length=1000, label="Importing", file=sys.stderr, item_show_func=lambda text: text
    ) as bar:
        while thread.is_alive():
            for running in call("daemon.status")["imports"]:
                if running["id"] == id and running["bytes_total"]:
                    reached = 1000 * running["bytes_read"] // running["bytes_total"]
                    bar.update(reached - bar.pos, counted(running["traces"], "trace"))  # type: ignore[arg-type]
            thread.join(0.1)
        bar.update(1000 - bar.pos)


def problem_line(problem: dict[str, Any]) -> str:
    line = f":{problem['line']}" if problem["line"] else ""
    return f"{problem['path']}{line}: {problem['message']}"


def _tell_problems(report: dict[str, Any]) -> None:
    problems = [*report["errors"], *report["warnings"]]
    for problem in problems[:_SHOWN_PROBLEMS]:
        output.tell(problem_line(problem))
    if problems[_SHOWN_PROBLEMS:]:
        output.tell(f"... and {len(problems) - _SHOWN_PROBLEMS} more, which --json lists")


def _no_logs(paths: tuple[str, ...], ignored: int) -> str:
    from smithd.formats import installed_formats

    formats = installed_formats().values()
    if paths:
        known = ", ".join(sorted(format.name for format in formats))
        return f"No logs among {counted(ignored, 'file')}. smith reads {known}."
    tools = ", ".join(format.title for format in formats if format.locations)
    return f"Found no logs of {tools}. If yours lie elsewhere, name them: smith import PATH"


def _outcome(report: dict[str, Any], dry_run: bool) -> Iterator[str]:
    formats = ", ".join(f"{count:,} {name}" for name, count in sorted(report["formats"].items()))
    files = f"{counted(report['files'], 'file')} ({formats})"
    new = []
    if report["traces"] or report["sessions"]:
        new += [counted(report["traces"], "trace"), counted(report["sessions"], "new session")]
    new += [
        counted(report[field], noun)
        for field, noun in (("runs", "run"), ("memories", "memory"), ("tasks", "task"))
        if report[field]
    ]
    if new:
        listed = f"{', '.join(new[:-1])} and {new[-1]}" if new[1:] else new[0]
        yield f"{'Would import' if dry_run else 'Imported'} {listed} from {files}."
    else:
        yield f"Nothing new in {files}."
    for field, noun, sentence in (
        ("revised", "trace", "Updated {}."),
        ("merged", "record", "Merged {} with stored runs, memories or tasks."),
        ("masked", "secret", "Would mask {}." if dry_run else "Masked {}."),
        ("skipped", "broken line", "Skipped {}."),
        ("failed", "file", "Could not import {}."),
        ("ignored", "file", "Passed over {} with no conversation that smith knows."),
        ("excluded", "session", "Left out {} that config.toml excludes."),
        ("excluded_memories", "memory", "Left out {} that config.toml excludes."),
        ("left_out", "deleted session", "Left out {}; --restore brings them back."),
        ("left_out_memories", "deleted memory", "Left out {}; --restore brings them back."),
    ):
        if report[field]:
            yield sentence.format(counted(report[field], noun))
