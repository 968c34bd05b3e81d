"""`smith setup`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from smithd.cli import output
from smithd.cli.filters import SHORT_SOURCES
from smithd.errors import NotFoundError, SmithError

if TYPE_CHECKING:
    from smithd.setup import Change, Host


@click.command()
@click.argument("tool", required=False)
@click.option("--recall/--no-recall", default=None, help="Have the hook recall on each prompt, or stop that.")
@click.option("--remove", is_flag=True, help="Take smith out of the settings again.")
@click.option("--dry-run", is_flag=True, help="Only show the change.")
@output.yes_option
@output.json_option
def setup(
    tool: str | None, recall: bool | None, remove: bool, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Register smith's MCP server and hooks with your agents.

    TOOL is claude-code, codex, gemini-cli, copilot-cli, cursor, opencode or pi.
    Without it, all that are installed.

    \b
    Examples:
      smith setup
      smith setup claude-code --recall
      smith setup codex --remove
    """
    from smithd.setup import known_hosts, plan, status_of, this_smith

    hosts = _chosen(tool)
    if recall and (remove or not any(host.has_hooks for host in hosts)):
        hooked = ", ".join(name for name, host in known_hosts().items() if host.has_hooks)
        raise click.UsageError(f"--recall is only for registering with {hooked}")
    launcher = None if remove else this_smith()
    reports = []
    for host in hosts:
        report: dict[str, Any] = {"tool": host.name, "changed": False, "files": [], "error": None}
        try:
            changes = plan(host, launcher, recall)
            asking = bool(changes) and sys.stdin is not None and sys.stdin.isatty() and not (yes or dry_run)
            # A question needs its diff in sight, also when stdout goes elsewhere.
            if asking or not as_json:
                _show(changes, on_stderr=asking and (as_json or not sys.stdout.isatty()))
            if asking:
                if not click.confirm(f"Change the settings of {host.name}?", default=True, err=True):
                    raise SmithError("left as it is")
                changes = plan(host, launcher, recall)  # A running host may have written meanwhile.
            for change in changes:
                backup = None if dry_run else change.apply()
                file = {"path": str(change.path), "diff": change.diff, "backup": backup and str(backup)}
                report["files"].append(file)
                report["changed"] = not dry_run
        except SmithError as error:
            report["error"] = str(error)
            output.tell(f"smith: {host.name}: {error}")
        report["notice"] = None if remove or dry_run or report["error"] else host.notice
        reports.append(report | {"state": status_of(host).state})
        if not as_json:
            _print_outcome(report, remove)
    if as_json:
        output.print_json({"tools": reports})
    sys.exit(1 if any(report["error"] for report in reports) else 0)


def _chosen(tool: str | None) -> "list[Host]":
    from smithd.setup import known_hosts

    known = known_hosts()
    if tool is not None:
        if host := known.get(SHORT_SOURCES.get(tool.lower(), tool.lower())):
            return [host]
        raise click.BadParameter(f"{tool!r} is not one of {', '.join(known)}", param_hint="TOOL")
    if installed := [host for host in known.values() if host.installed]:
        return installed
    raise NotFoundError(f"found none of {', '.join(known)}; name one to set it up all the same")


def _show(changes: "list[Change]", on_stderr: bool) -> None:
    for line in (line for change in changes for line in change.diff.split("\n")):
        if on_stderr:
            output.tell(line)
        else:
            click.echo(output.paint(line, fg={"+ ": "green", "- ": "red"}.get(line[:2])))


def _print_outcome(report: dict[str, Any], remove: bool) -> None:
    for file in report["files"]:
        if file["backup"]:
            click.echo(output.paint(f"Backup: {file['backup']}"))
    if report["error"]:
        return
    if report["changed"]:
        outcome = f"{'removed' if remove else 'registered'}, from its next session on"
    elif report["files"]:
        outcome = "nothing written in a dry run"
    else:
        outcome = "nothing to remove" if remove else "registered already"
    click.echo(f"{report['tool']}: {outcome}")
    if report["notice"]:
        click.echo(f"{report['tool']}: {report['notice']}")
