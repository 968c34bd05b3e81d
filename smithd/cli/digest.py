"""The stand-up note and the full digest of `smith summary --since`, for a terminal or as Markdown."""

from collections.abc import Callable, Iterator
from datetime import date
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from rich.console import Console
from rich.text import Text

from smithd import markdown
from smithd.cli import output
from smithd.cli.columns import project_labels
from smithd.cli.output import paint
from smithd.ids import short_id
from smithd.text import counted, list_price, one_line, sessions_counted, with_short_links
from smithd.turns.gist import shortened

FIRST_REQUESTS = 2
LAST_REQUESTS = 3
MAX_FILES = 6
MAX_ITEMS = 4
TEXT_WIDTH = 1600
# Of a session's line in a stand-up note.
NEWS_WIDTH = 190

Json = dict[str, Any]
Part = Literal["title", "project", "remark", "day", "session", "item", "answer", "failing"]


class Line(NamedTuple):
    part: Part
    text: str
    label: str = ""


def period(digest: Json) -> str:
    """The days that a digest covers, with the time of day where one is covered in part."""
    first, last = date.fromisoformat(digest["first_day"]), date.fromisoformat(digest["last_day"])
    start, end = (
        "" if (time := output.local_time(digest[edge], "%H:%M")) == "00:00" else f" {time}"
        for edge in ("since", "until")
    )
    if first == last:
        return f"{_day(last)} {last.year}" + (
            f",{start or ' 00:00'} to{end or ' 24:00'}" if start or end else ""
        )
    year = "" if first.year == last.year else f" {first.year}"
    return f"{_day(first)}{year}{start and ','}{start} to {_day(last)} {last.year}{end and ','}{end}"


def _day(day: date) -> str:
    return f"{day:%a} {day.day} {day:%b}"


def _lines(digest: Json, full: bool) -> Iterator[Line]:
    yield Line("title", period(digest))
    if len(digest["projects"]) > 1:
        yield Line("remark", f"{counted(len(digest['projects']), 'project')}: {_totals(digest['projects'])}")
    if digest["left_out_traces"]:
        whole = digest["left_out_sessions"]
        among = f", with {counted(whole, 'whole session')}" if whole else ""
        left_out = counted(digest["left_out_traces"], "earlier trace")
        yield Line("remark", f"Left out: {left_out}{among}. A shorter period or one project shows more.")
    labels = project_labels(project["project"] for project in digest["projects"])
    for project in digest["projects"]:
        yield Line("project", labels[project["project"]])
        yield Line("remark", _totals([project]))
        if not full:
            yield from _stand_up(project)
            continue
        for day in project["days"]:
            when = date.fromisoformat(day["day"])
            one_year = digest["first_day"][:4] == digest["last_day"][:4]
            yield Line("day", _day(when) if one_year else f"{_day(when)} {when.year}")
            for session in day["sessions"]:
                yield from _session(session)


def _totals(projects: list[Json]) -> str:
    parts = [[one for day in project["days"] for one in day["sessions"]] for project in projects]
    work = [one for part in parts for one in part]
    files = sum(len({path for one in part for path in one["files"]}) for part in parts)
    commits, failing = (sum(len(one[name]) for one in work) for name in ("commits", "failing"))
    sessions = {one["session"] for one in work if not one["parent"]}
    facts = [
        sessions_counted(len(sessions), sum(project["subagents"] for project in projects)),
        files and f"{counted(files, 'file')} changed",
        commits and counted(commits, "commit"),
        failing and f"{counted(failing, 'command')} left failing",
    ]
    priced = [one["cost_usd"] for one in work if one["cost_usd"] is not None]
    price = list_price(sum(priced) if priced else None, sorted({x for one in work for x in one["unpriced"]}))
    return ", ".join(fact for fact in facts if fact) + (f". List price: {price}." if price else ".")


def _stand_up(project: Json) -> Iterator[Line]:
    """Each session once, however many days it took: what it was about, and what came of it."""
    sessions: dict[str, list[Json]] = {}
    for day in project["days"]:
        for work in day["sessions"]:
            sessions.setdefault(work["session"], []).append(work)
    for id, days in sessions.items():
        yield Line("session", f"({short_id(id)})", _title(days[-1]["title"]))
        if news := _news(days):
            yield Line("failing" if any(work["failing"] for work in days) else "item", news)


def _title(title: str | None) -> str:
    return shortened(with_short_links(title or "Untitled"), 70)


def _news(days: list[Json]) -> str:
    exchanges, files, commits, urls, failing = (
        [item for work in days for item in work[name]]
        for name in ("exchanges", "files", "commits", "pull_requests", "failing")
    )
    # An earlier answer would pass for the outcome.
    answers = [words for last in exchanges[-1:] if (words := last["answer"] or last["last_words"])]
    numbers, files = (
        list(dict.fromkeys(f"#{url.rpartition('/')[2]}" for url in urls)),
        list(dict.fromkeys(files)),
    )
    facts = [f"PR {', '.join(numbers[-MAX_ITEMS:])}."] if numbers else []
    if commits:
        first, last = (f'"{shortened(commit["subject"], 70)}"' for commit in (commits[0], commits[-1]))
        facts.append(
            f"{len(commits):,} commits, from {first} to {last}." if commits[1:] else f"Committed {first}."
        )
    elif files:
        facts.append(f"Changed {_code(files[0])}{f' and {len(files) - 1:,} more' if files[1:] else ''}.")
    if failing:
        more = f" and {len(failing) - 1:,} more" if failing[1:] else ""
        facts.append(f"Left failing: {_code(shortened(failing[-1]['command'], 60))}{more}.")
    if days[-1]["question"]:
        facts.append(f"Asks: {shortened(days[-1]['question'], 80)}")
    elif exchanges and not exchanges[-1]["answer"]:
        facts.append("Interrupted." if exchanges[-1]["interrupted"] else "No final answer.")
    # The agent's own words fill what room the facts leave.
    room = NEWS_WIDTH - len(" ".join(facts))
    answers = [answer.removesuffix(days[-1]["question"] or "").strip() for answer in answers[-1:]]
    words = [shortened(answers[-1], room)] if answers and not commits and room > NEWS_WIDTH // 3 else []
    return " ".join([*words, *facts]).strip()


def _session(work: Json) -> Iterator[Line]:
    minutes = round(work["active_ms"] / 60_000)
    time = f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min" if minutes else ""
    price = list_price(work["cost_usd"], work["unpriced"])
    facts = ", ".join(fact for fact in (work["source"], time, price, short_id(work["session"])) if fact)
    yield Line("session", f"({facts})", _title(work["title"]))
    exchanges = work["exchanges"]
    between = len(exchanges) - FIRST_REQUESTS - LAST_REQUESTS
    for number, exchange in enumerate(exchanges):
        if between < 2 or not 0 <= number - FIRST_REQUESTS < between:
            request = exchange["request"]
            yield Line("item", request, "Asked") if request else Line("item", "Went on with earlier work")
            yield Line("answer", _outcome(exchange))
        elif number == FIRST_REQUESTS:
            yield Line("item", f"… {between:,} more requests")
    if files := work["files"]:
        more = f" and {len(files) - MAX_FILES:,} more" if files[MAX_FILES:] else ""
        yield Line("item", ", ".join(_code(path) for path in files[:MAX_FILES]) + more, "Changed")
    yield from _latest("item", "Committed", work["commits"], _commit)
    yield from (Line("item", url, "Pull request") for url in work["pull_requests"][-MAX_ITEMS:])
    yield from _latest("failing", "Left failing", work["failing"], _failure)


def _outcome(exchange: Json) -> str:
    if exchange["answer"]:
        return str(exchange["answer"])
    if exchange["error"]:
        return f"Stopped by an error: {exchange['error']}"
    reason = "Interrupted." if exchange["interrupted"] else "No final answer that day."
    return f"{reason} Last said: {exchange['last_words']}" if exchange["last_words"] else reason


def _latest(part: Part, label: str, items: list[Json], wording: Callable[[Json], str]) -> Iterator[Line]:
    shown = items if len(items) <= MAX_ITEMS + 1 else items[-MAX_ITEMS:]
    if len(shown) < len(items):
        yield Line(part, f"… {len(items) - len(shown):,} earlier ones", label)
    yield from (Line(part, wording(item), label) for item in shown)


def _commit(commit: Json) -> str:
    return f"{commit['hash'] or ''} {commit['subject']}"


def _failure(failure: Json) -> str:
    times = f" ({failure['count']} times)" if failure["count"] > 1 else ""
    return _code(failure["command"]) + times + (f": {failure['error']}" if failure["error"] else "")


def _code(text: str) -> str:
    return markdown.code_span(one_line(text, 160))


def text_lines(digest: Json, full: bool) -> Iterator[str]:
    size, console = output.terminal_size(), Console()
    leads = {"day": "  ", "session": "    ", "item": "      ", "failing": "      ", "answer": "        → "}
    styles: dict[str, Json] = {
        "title": {"bold": True},
        "project": {"bold": True, "fg": "magenta"},
        "day": {"bold": True},
        "session": {"fg": "cyan"},
        "failing": {"fg": "red"},
    }
    if not full:
        leads = {part: lead[2:] for part, lead in leads.items()}
    for part, text, label in _lines(digest, full):
        if part in ("project", "day"):
            yield ""
        lead = leads.get(part, "")
        rows = [_flat(f"{label}{':' if label and part != 'session' else ''} {text}")]
        hanging = " " * (len(lead) + (0 if part == "answer" else 2))
        if size:
            width = max(min(size.columns, 110) - len(hanging), 10)
            rows = [row.plain.rstrip() for row in Text(rows[0]).wrap(console, width)]
        for number, row in enumerate(rows):
            yield (hanging if number else lead) + paint(row, **styles.get(part, {}))


def markdown_lines(digest: Json, full: bool) -> Iterator[str]:
    marks = {"title": "# ", "project": "## ", "day": "### ", "remark": ""}
    for (before, _, _), (part, text, label) in pairwise([Line("title", ""), *_lines(digest, full)]):
        if part in marks:
            if part != "title":
                yield ""
            yield marks[part] + _escaped(text)
        elif part == "session":
            yield from [""] if before in marks else []
            yield f"- **{_escaped(label)}** {_escaped(text)}"
        elif part == "answer":
            yield f"    → {_escaped(text)}"
        else:
            yield f"  - {label}{label and ': '}{_escaped(text)}"


def _flat(text: str) -> str:
    return one_line(text, TEXT_WIDTH)


def _escaped(text: str) -> str:
    return markdown.literal(_flat(text))
