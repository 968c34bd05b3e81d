"""`smith import`."""

import os
import signal
import sys
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack
from typing import Any

import click

from smithd.cli import output
from smithd.cli.daemon_link import call
from smithd.cli.options import log_format_option
from smithd.cli.spool import is_stream, spooled
from smithd.client.connection import connect
from smithd.paths import Places
from smithd.text import counted, sessions_counted

_SHOWN_PROBLEMS = 30


def log_environment() -> dict[str, str]:
    """What tells the daemon where this shell's tools keep their logs."""
    from smithd.formats import installed_formats
    from smithd.windows import windows_home

    names = {"PWD", *(name for format in installed_formats().values() for name in format.variables)}
    homes = {"HOME": os.path.expanduser("~"), "USERPROFILE": windows_home(os.environ) or ""}
    return homes | {name: os.environ[name] for name in names if os.environ.get(name)}


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(allow_dash=True, readable=False))
@log_format_option
@click.option("--user", metavar="NAME", help="Give this user to the sessions that name none.")
@click.option("--watch", is_flag=True, help="Keep importing the paths as they change.")
@click.option("--dry-run", is_flag=True, help="Store nothing; show what would be stored and masked.")
@click.option("--restore", is_flag=True, help="Bring back sessions and memories that you had deleted.")
@output.json_option
def import_logs(
    paths: tuple[str, ...],
    format: str | None,
    user: str | None,
    watch: bool,
    dry_run: bool,
    restore: bool,
    as_json: bool,
) -> None:
    """Import logs: files, folders, archives, or - for stdin.

    With no path, it imports the logs of every tool that it knows, and watches them from then on.
    Secrets are masked, and nothing is stored twice.

    \b
    Examples:
      smith import
      smith import --dry-run ~/Downloads/chatgpt-export.zip
      smith import --user ann logs/ann.jsonl
    """
    if format:
        _check_format(format, paths)
    params: dict[str, Any] = {"format": format, "watch": watch, "dry_run": dry_run, "restore": restore}
    if user is not None:
        if not paths:
            raise click.UsageError("--user needs a path")
        params["user"] = user
    if watch and any(map(is_stream, paths)):
        raise click.UsageError("a pipe cannot be watched")
    # As with Ctrl-C, the import is stopped, and no unmasked copy of a pipe stays behind.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    with ExitStack() as cleanup:
        streams = {cleanup.enter_context(spooled(path, format)): path for path in paths if is_stream(path)}
        if paths:
            params["paths"] = [os.path.abspath(path) for path in paths if path not in streams.values()]
            params["streams"] = list(streams)
        else:
            params["env"] = log_environment()
        report = _import_with_progress(params, watched=(watch or not paths) and not dry_run)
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


def _import_with_progress(params: dict[str, Any], watched: bool) -> dict[str, Any]:
    id = str(uuid.uuid4())
    connection = connect(Places())
    report: Future[dict[str, Any]] = Future()

    def run() -> None:
        try:
            report.set_result(connection.call("import", params | {"id": id}, timeout=None))
        except Exception as error:
            report.set_exception(error)

    try:
        threading.Thread(target=run, daemon=True).start()
        if sys.stderr.isatty() and not _ends_within(0.3, report):
            _show_progress(id, report)
        return report.result()
    except KeyboardInterrupt:
        if watched:
            output.tell("The import goes on in the daemon, which watches these logs; see `smith sources`.")
            raise
        # More than once, since the import's own request may not have been sent yet.
        while not report.done():
            connection.stop_import()
            _ends_within(0.2, report)
        if not params["dry_run"]:
            output.tell("Stopped the import. What it had read is stored, and importing again adds the rest.")
        raise


def _ends_within(seconds: float, report: Future[dict[str, Any]]) -> bool:
    return bool(wait([report], seconds).done)


def _show_progress(id: str, report: Future[dict[str, Any]]) -> None:
    with click.progressbar(
        length=1000, label="Importing", file=sys.stderr, item_show_func=lambda text: text
    ) as bar:
        while not _ends_within(0.1, report):
            for running in call("daemon.status")["imports"]:
                if running["id"] == id and running["bytes_total"]:
                    reached = 1000 * running["bytes_read"] // running["bytes_total"]
                    bar.update(reached - bar.pos, counted(running["traces"], "trace"))  # type: ignore[arg-type]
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
        sessions = sessions_counted(
            report["sessions"] - report["subagents"], report["subagents"], "new session"
        )
        new += [counted(report["traces"], "trace"), *sessions.split(" and ")]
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
    if report["unknown"]:
        yield f"Passed over {unknown_records(report['unknown'])}."


def unknown_records(counts: dict[str, int]) -> str:
    listed = [f"{kind} ({counts[kind]:,})" for kind in sorted(counts, key=lambda kind: -counts[kind])[:10]]
    return f"records of unknown types: {', '.join(listed)}"
