"""`smith doctor`."""

import os
import platform
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Literal, NamedTuple

import click

from smithd.cli import output
from smithd.cli.daemon_link import call
from smithd.cli.store_file import holdings, on_the_file, with_no_daemon
from smithd.client.launch import refuse_in_sandbox
from smithd.config import load_config
from smithd.errors import SmithError
from smithd.paths import Places
from smithd.text import counted
from smithd.version import VERSION

_REPAIR = "run `smith doctor --repair`"
_LEAST_ROOM = 200 * 10**6


class Finding(NamedTuple):
    level: Literal["ok", "warning", "problem"]
    message: str
    cure: str | None = None


Findings = Iterator[Finding]


@click.command()
@click.option("--repair", is_flag=True, help="Rebuild the indexes, or salvage a damaged store.")
@output.json_option
def doctor(repair: bool, as_json: bool) -> None:
    """Check everything, and name the cure for each problem. It exits 1 if there is one.

    \b
    Example:
      smith doctor --repair
    """
    places, findings = Places(), list[tuple[str, Finding]]()
    refuse_in_sandbox(places)  # Every check would blame something else.
    checks: dict[str, Callable[[Places], Findings]] = {"repair": _repair} if repair else {}
    checks |= {"settings": _settings, "modes": _modes, "store": _store, "disk": _disk, "daemon": _daemon}
    checks |= {"sources": _sources, "meaning": _meaning, "hub": _hub, "agents": _agents}
    for name, check in checks.items():
        # With no daemon, each would only say so again.
        if name in ("sources", "meaning", "hub") and ("daemon", "problem") in [
            (n, each.level) for n, each in findings
        ]:
            continue
        try:
            findings += [(name, finding) for finding in check(places)]
        except (SmithError, OSError) as error:
            findings.append((name, Finding("problem", str(error), f"fix that, or see {places.log}")))
    healthy = all(finding.level != "problem" for _, finding in findings)
    if as_json:
        output.print_json(
            {"healthy": healthy, "findings": [{"check": n} | each._asdict() for n, each in findings]}
        )
    else:
        output.print_lines(line for name, finding in findings for line in _lines(name, finding))
    sys.exit(0 if healthy else 1)


def _lines(name: str, finding: Finding) -> Iterator[str]:
    colour = {"ok": "green", "warning": "yellow", "problem": "red"}[finding.level]
    yield f"{output.paint(f'{finding.level:8}', fg=colour)}{name:10}{output.paint(finding.message)}"
    if finding.cure:
        yield f"{'':18}{output.paint(f'Cure: {finding.cure}')}"


def _open_to_others(places: Places) -> list[Path]:
    own = [
        Path(places.home),
        *Path(places.home).glob("smith.db*"),
        *Path(places.home).glob("smithd.log*"),
        *Path(places.home).glob("hub.*"),
    ]
    return [path for path in own if path.exists() and stat.S_IMODE(path.stat().st_mode) & 0o077]


def _repair(places: Places) -> Findings:
    for path in _open_to_others(places):
        path.chmod(0o700 if path.is_dir() else 0o600)
    if not os.path.exists(places.database):
        return
    if (done := with_no_daemon("repair"))["kept"]:
        salvaged = f"salvaged {holdings(done)}; the damaged file is {done['kept']}"
        yield Finding("warning", salvaged, "`smith import` fills the gaps from the logs that remain")
    else:
        yield Finding("ok", "rebuilt the indexes and counts")


def _settings(places: Places) -> Findings:
    try:
        config = load_config(places.config)
        if config.screen:
            import_module("smithd.tui.settings").load_settings(places.config)
    except SmithError as error:
        yield Finding("problem", str(error), "correct that key")
        return
    yield Finding("ok", places.config if os.path.exists(places.config) else "the defaults")
    if not config.masking.enabled:
        yield Finding(
            "warning", "secrets are stored unmasked", "set `masking.enabled`, and run `smith redact`"
        )


def _modes(places: Places) -> Findings:
    loose = _open_to_others(places)
    yield from (Finding("problem", f"others may read {path}", _REPAIR) for path in loose)
    if not loose:
        yield Finding("ok", f"{places.home} is yours alone")


def _store(places: Places) -> Findings:
    if places.external or not os.path.exists(places.database):
        yield Finding("ok", "it is in the daemon's own home" if places.external else "nothing is stored yet")
    elif (found := on_the_file("check"))["damage"]:
        yield Finding(
            "problem", f"{places.database} is damaged: {found['damage']}", f"{_REPAIR}, or `smith restore`"
        )
    else:
        yield from (Finding("problem", problem, _REPAIR) for problem in found["problems"])
        if not found["problems"]:
            yield Finding(
                "ok", f"{holdings(found)}; the file and its indexes are sound (SQLite {found['sqlite']})"
            )


def _disk(places: Places) -> Findings:
    if not os.path.exists(places.database):
        return
    free, size = (
        shutil.disk_usage(places.home).free,
        sum(path.stat().st_size for path in Path(places.home).glob("smith.db*")),
    )
    message = f"the store has {size / 1e6:,.0f} MB, and {free / 1e6:,.0f} MB are free"
    if free < max(_LEAST_ROOM, 2 * size):
        yield Finding("warning", message, "make room: forgetting and repairing need twice the store's size")
    else:
        yield Finding("ok", message)


def _daemon(places: Places) -> Findings:
    try:
        status = call("daemon.status")
    except SmithError as error:
        yield Finding("problem", str(error), "fix the problems above, and run `smith daemon restart`")
        return
    yield Finding(
        "ok", f"smith {status['version']} runs as pid {status['pid']}; Python {platform.python_version()}"
    )
    if status["version"] != VERSION:
        yield Finding("warning", f"this command is smith {VERSION}", "upgrade the older installation")


def _sources(places: Places) -> Findings:
    if not (sources := call("sources.list")["sources"]):
        yield Finding("warning", "no logs are watched", "run `smith import`")
        return
    yield Finding("ok", f"watching {counted(sum(source['files'] for source in sources), 'log')}")
    for source in sources:
        if problems := source["problems"]:
            first = f"{problems[0]['path']}: {problems[0]['message']}"
            yield Finding("warning", first, f"`smith sources` lists all {len(problems)} of {source['path']}")
        elif not source["exists"] and not source["known"]:
            yield Finding("warning", f"{source['path']} is gone", "`smith sources remove` it")


def _meaning(places: Places) -> Findings:
    if (status := call("semantic.status"))["problem"]:
        yield Finding("problem", status["problem"], "run `smith semantic enable`, or `disable`")
    elif status["model"]:
        yield Finding(
            "ok", f"{status['model']}: {status['embedded']:,} embedded, {status['waiting']:,} waiting"
        )


def _hub(places: Places) -> Findings:
    if (status := call("hub.status"))["problem"]:
        yield Finding("problem", status["problem"], "check the hub, or run `smith hub leave`")
    elif status["joined"]:
        yield Finding("ok", f"{status['url']} answers")


def _agents(places: Places) -> Findings:
    from smithd.setup.catalogue import known_hosts
    from smithd.setup.changes import status_of

    for name, host in known_hosts().items():
        state, problem = status_of(host)
        if state == "registered" and not problem:
            yield Finding("ok", f"{name} is connected")
        elif problem:
            yield Finding("warning", f"{name}: {problem}", f"run `smith setup {name}`")
        elif host.installed:
            yield Finding("warning", f"{name} is not connected", f"run `smith setup {name}`")
