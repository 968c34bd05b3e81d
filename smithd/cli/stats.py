"""`smith stats`."""

import sys
from bisect import bisect_left
from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from typing import Any

import click
from rich.cells import cell_len

from smithd.cli import output
from smithd.cli.columns import clipped, padded, project_labels
from smithd.cli.daemon_link import call
from smithd.cli.filters import filter_options, given
from smithd.cli.options import limit_option
from smithd.cli.output import paint
from smithd.cli.zone import zone_of_days
from smithd.ids import short_id
from smithd.text import counted, dollars, list_price, sessions_counted

SHADES = "░▒▓█"
MIN_WEEKS, MAX_WEEKS = 12, 53
MAX_WIDTH = 110

Json = dict[str, Any]
# A name, a value, and a remark.
Bar = tuple[str, float, str]


@click.command()
@click.option("--cost", is_flag=True, help="Chart the list price by day, project, session and model.")
@limit_option("At most N bars a chart (8).", default=8)
@filter_options(without=("type",))
@output.json_option
def stats(cost: bool, limit: int, as_json: bool, **filters: Any) -> None:
    """Chart the work by day, source, project, model and tool.

    \b
    Examples:
      smith stats --project . --since 'last month'
      smith stats --cost --since 30d --limit 30
    """
    result = call("stats", zone=zone_of_days(), **given(filters))
    if as_json:
        output.print_json(result)
    elif result["days"]:
        size = output.terminal_size()
        width = min(size.columns, MAX_WIDTH) if size else 80
        output.print_lines((_cost_lines if cost else _lines)(result, width, limit))
    if not result["days"]:
        narrowed = any(filters.values())
        output.tell("Nothing found." if narrowed else "Nothing is stored yet. `smith import` reads the logs.")
        sys.exit(1)


def _lines(result: Json, width: int, top: int) -> Iterator[str]:
    total = result["total"]
    days = {date.fromisoformat(day["name"]): day["traces"] for day in result["days"]}
    sessions = sessions_counted(total["sessions"], total["subagents"])
    counts = [sessions, counted(total["prompts"], "prompt"), counted(total["traces"], "trace")]
    yield paint(", ".join(counts), bold=True)
    busiest = max(days, key=days.__getitem__)
    span = f"{counted(len(days), 'active day')} from {min(days)} to {max(days)}"
    yield f"{span}; the busiest was {busiest}" if len(days) > 1 else f"All on {busiest}"
    if price := list_price(total["cost_usd"], total["unpriced"]):
        yield paint(f"List price: {price}")
    yield ""
    yield from heat_map(days, width)
    labels = project_labels(each["name"] for each in result["projects"])
    kinds = {"input": "input", "output": "output", "cache_read": "cache read", "cache_write": "cache write"}
    has_tokens = bool(_tokens(total))
    charts: dict[str, list[Bar]] = {
        "Sources, by traces": [_by_traces(each["name"], each) for each in result["sources"]],
        "Projects, by traces": [_by_traces(labels[each["name"]], each) for each in result["projects"]],
        f"Models, by {'tokens' if has_tokens else 'traces'}": [
            _by_tokens(each) if has_tokens else _by_traces(each["name"], each) for each in result["models"]
        ],
        "Tools, by calls": [
            (each["name"], each["calls"], f"{each['failed']:,} failed" if each["failed"] else "")
            for each in result["tools"]
        ],
        "Tokens": [(name, total["usage"][kind], "") for kind, name in kinds.items() if has_tokens],
    }
    names = [name for bars in charts.values() for name, _, _ in _ranked(bars)[:top]]
    name_width = min(max(cell_len(clipped(name, 28)) for name in names), width // 3)
    for heading, bars in charts.items():
        if bars:
            yield ""
            yield paint(heading, bold=True)
            yield from _chart(
                _ranked(bars), len(kinds) if heading == "Tokens" else top, name_width, width, _short, 6
            )


def _cost_lines(result: Json, width: int, top: int) -> Iterator[str]:
    total = result["total"]
    yield paint(
        f"List price: {list_price(total['cost_usd'], total['unpriced']) or 'no tokens are logged'}", bold=True
    )
    labels = project_labels(each["name"] for each in result["projects"])
    charts = {
        "Latest days": [_by_cost(each["name"], each) for each in reversed(result["days"])],
        "Projects": _ranked([_by_cost(labels[each["name"]], each) for each in result["projects"]]),
        "Sessions": [
            _by_cost(f"{short_id(each['name'])} {each['title'] or ''}", each)
            for each in result["sessions"][:top]
        ],
        "Models": _ranked([_by_cost(each["name"], each) for each in result["models"]]),
    }
    for heading, bars in charts.items():
        if bars := [bar for bar in bars if bar[1] or bar[2]]:
            yield ""
            yield paint(heading, bold=True)
            yield from _chart(bars, top, width * 2 // 5, width, dollars, 10)


def _by_cost(name: str | None, tally: Json) -> Bar:
    remark = "" if not tally["unpriced"] else "no price" if tally["cost_usd"] is None else "in part"
    return name or "(unknown)", tally["cost_usd"] or 0, remark


def _tokens(tally: Json) -> int:
    return int(sum(tally["usage"].values()))


def _by_traces(name: str | None, tally: Json) -> Bar:
    noun = "session" if tally["sessions"] else "subagent"
    return name or "(unknown)", tally["traces"], counted(tally[f"{noun}s"], noun)


def _by_tokens(tally: Json) -> Bar:
    remark = f"{_short(tally['usage']['output'])} output" if _tokens(tally) else "not logged"
    return tally["name"] or "(unknown)", _tokens(tally), remark


def _ranked(bars: list[Bar]) -> list[Bar]:
    return sorted(bars, key=lambda bar: -bar[1])


def _chart(
    bars: list[Bar], top: int, name_width: int, width: int, worded: Callable[[Any], str], digits: int
) -> Iterator[str]:
    remark_width = 16 if width >= 60 else 0
    room = max(width - name_width - remark_width - digits - 6, 1)
    most = max(bar[1] for bar in bars[:top])
    for name, value, remark in bars[:top]:
        eighths = max(round(value / most * room * 8), 1) if value else 0
        bar = "█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip()
        amount = "" if remark == "no price" else worded(value)
        line = f"  {padded(name, name_width)} {amount:>{digits}} {paint(bar.ljust(room), fg='cyan')}"
        yield (
            f"{line}  {paint(clipped(remark, remark_width), dim=True)}"
            if remark and remark_width
            else line.rstrip()
        )
    if rest := bars[top:]:
        yield paint(f"  … {len(rest):,} more, with {worded(sum(bar[1] for bar in rest))} in all", dim=True)


def _short(number: int) -> str:
    """At most six characters."""
    if number < 100_000:
        return f"{number:,}"
    size = float(number)
    for unit in "kMBT":
        size /= 1000
        if size < 999.5:
            return f"{size:.{1 if size < 99.95 else 0}f}{unit}"
    return f"{number:.0e}"


def heat_map(days: dict[date, int], width: int) -> Iterator[str]:
    """A column a week, up to the last active one. Shades, not colours, tell the counts."""
    today = datetime.now().astimezone().date()
    # One trace with a wrong clock must not push all others off the map.
    last = max((day for day in days if day <= today + timedelta(days=1)), default=max(days))
    last_monday = last.toordinal() - last.weekday()
    active = (last_monday - min(days).toordinal() + 6) // 7 + 1
    wanted = min(max(active, MIN_WEEKS), MAX_WEEKS)
    cell = 2 if wanted * 2 + 4 <= width else 1
    weeks = max(min(wanted, (width - 4) // cell), 1)
    mondays = range(max(last_monday - 7 * (weeks - 1), 1), last_monday + 1, 7)
    shown = {
        day.toordinal(): count
        for day, count in days.items()
        if mondays[0] <= day.toordinal() <= last.toordinal()
    }
    counts = sorted(shown.values())
    tops = sorted({counts[(len(counts) * quarter - 1) // 4] for quarter in (1, 2, 3, 4)})
    shades = SHADES[-len(tops) :]
    yield f"    {_months(mondays, cell)[: width - 4]}".rstrip()
    for weekday, name in enumerate(("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")):
        marks = [
            paint(shades[bisect_left(tops, shown[day])], fg="green") if day in shown else paint("·", dim=True)
            for monday in mondays
            if (day := monday + weekday) <= last.toordinal()
        ]
        yield f"{name} {(' ' * (cell - 1)).join(marks)}"
    key = "  ".join(
        f"{paint(shade, fg='green')} ≤{_short(top)}" for shade, top in zip(shades, tops, strict=True)
    )
    yield f"    Traces a day: {key}" if width >= 60 else key
    if hidden := len(days) - len(shown):
        yield paint(f"    Not on the map: {counted(hidden, 'active day')}", dim=True)


def _months(mondays: range, cell: int) -> str:
    """Each month's name above its first Monday, where there is room."""
    line = ""
    for week, monday in enumerate(map(date.fromordinal, mondays)):
        begins = monday.day <= 7 or (week == 0 and monday.day <= 14)
        if begins and (not line or len(line) < week * cell):
            line = line.ljust(week * cell) + f"{monday:%b}"
    return line
