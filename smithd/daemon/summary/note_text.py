"""The text of a hand-over note, for a terminal or as Markdown. Only headings are flush and end in a colon."""

from datetime import UTC

from smithd.markdown import code_span
from smithd.model import Session, Usage
from smithd.protocol.sessions import Exchange, Summary
from smithd.protocol.turns import Failure
from smithd.text import list_price, one_line

# A session with more requests is long. Its note has the first, a recap if there is one, and the last few.
ALL_REQUESTS = 8
LAST_REQUESTS = 4
MAX_FILES = 12
MAX_ITEMS = 6
MAX_ASIDES = 3
NAME_WIDTH = 160


def note_text(session: Session, summary: Summary, told: list[int]) -> str:
    """What came of the session stands first, so that a note which is cut short still tells it.

    `told` are the numbers of the requests whose answers tell the outcome, the latest first.
    """
    real = [failure for failure in summary.failures if not failure.look_up]
    commits = [f"{commit.hash or ''} {commit.subject}".lstrip() for commit in summary.commits]
    paragraphs = [
        one_line(session.title or "", NAME_WIDTH).rstrip(": "),
        _section("Outcome", _outcome(session, summary, told)),
        _section("Commits", commits),
        _section("Waiting for an answer", [summary.question] if summary.question else []),
        _section("Failed, and not seen to pass", [_failure(each) for each in real if each.is_open]),
        _section("Still to do", summary.todos, keep_latest=False),
        _section("Files changed", [_code(path) for path in summary.files], MAX_FILES, keep_latest=False),
        _requests(summary, told) or ("" if summary.files else "The session holds no requests."),
        _section("Failed, then passed", [_failure(each) for each in real if each.resolved], MAX_ASIDES),
        _section("Failed, with no clear result since", [_failure(x) for x in real if x.in_doubt], MAX_ASIDES),
        _section("Edits that failed", [_code(path) for path in summary.failed_edits], MAX_ASIDES),
        _section("Permission refused", [_code(step) for step in summary.refused], MAX_ASIDES),
        _setting(session, summary),
    ]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)


def _outcome(session: Session, summary: Summary, told: list[int]) -> list[str]:
    lines = [_cut_off(summary)] if summary.cut_off else []
    for number in told:
        lines.append(f"{'Before that: ' if lines else ''}{summary.exchanges[number - 1].answer}")
    branch = [session.branch] if session.branch and session.branch != "HEAD" else []
    if branches := list(dict.fromkeys([*branch, *reversed(summary.branches)])):
        lines.append(_listed("Branch", "Branches", [_code(name) for name in branches]))
    if summary.pull_requests:
        urls = [one_line(url, NAME_WIDTH) for url in reversed(summary.pull_requests)]
        lines.append(_listed("Pull request", "Pull requests", urls))
    return lines


def _listed(one: str, several: str, items: list[str]) -> str:
    more = f" and {len(items) - MAX_ITEMS} more" if items[MAX_ITEMS:] else ""
    return f"{several if items[1:] else one}: {', '.join(items[:MAX_ITEMS])}{more}"


def _cut_off(summary: Summary) -> str:
    if summary.pending:
        return f"The session was cut off during {_code(summary.pending)}."
    if summary.exchanges[-1].interrupted:
        return "The session was cut off by an interruption."
    return "The session was cut off before a final answer."


def duration(milliseconds: int) -> str:
    minutes = round(milliseconds / 60_000)
    if milliseconds < 60_000:
        return f"{milliseconds // 1000} s"
    return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def _setting(session: Session, summary: Summary) -> str:
    folder = session.cwd or session.project
    article = "An" if (session.source or "").startswith(tuple("aeiou")) else "A"
    where = [
        f"{article} {session.source} session" if session.source else "A session",
        f"in {folder}" if folder else "",
    ]
    place = " ".join(one_line(part, NAME_WIDTH) for part in where if part)
    sentences = [f"{place}, started {session.created_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC."]
    if summary.active_ms >= 1000:
        sentences.append(f"Active for {duration(summary.active_ms)}.")
    if summary.models:
        label = "Models" if len(summary.models) > 1 else "Model"
        sentences.append(f"{label}: {one_line(', '.join(summary.models), NAME_WIDTH)}.")
    if summary.usage:
        sentences.append(_tokens(summary.usage))
    if price := list_price(summary.cost_usd, summary.unpriced):
        sentences.append(f"List price: {price}.")
    return " ".join(sentences)


def _tokens(usage: Usage) -> str:
    cached = f" ({_count(usage.cache_read)} from cache)" if usage.cache_read else ""
    read = usage.input + usage.cache_read + usage.cache_write
    return f"Tokens: {_count(read)} in{cached}, {_count(usage.output)} out."


def _count(number: int) -> str:
    if number < 10_000:
        return f"{number:,}"
    if number < 999_500:
        return f"{number / 1000:.0f}k"
    return f"{number / 10**6:.1f}M" if number < 999_950_000 else f"{number / 10**9:,.1f}B"


def _requests(summary: Summary, told: list[int]) -> str:
    exchanges = summary.exchanges
    shown = range(1, len(exchanges) + 1)
    is_long = len(exchanges) > ALL_REQUESTS
    entries = [
        _exchange(n, exchanges[n - 1], n in told)
        for n in ([1, *shown[-LAST_REQUESTS:]] if is_long else shown)
    ]
    if is_long:
        recap = f" The agent's own summary on the way: {summary.recap.rstrip(': ')}" if summary.recap else ""
        entries.insert(1, f"\n… requests 2 to {len(exchanges) - LAST_REQUESTS} are left out.{recap}\n")
    return "\n".join(["Requests:", *entries]) if entries else ""


def _exchange(number: int, exchange: Exchange, is_told: bool) -> str:
    """An answer may be one that `is_told` as the outcome."""
    marker = f"{number}. "
    request = _item(marker, exchange.request or "(work before the first request in the log)")
    outcome = exchange.answer
    if is_told:
        return request
    if outcome is None:
        if exchange.interrupted:
            outcome = "Interrupted."
        elif exchange.error:
            outcome = f"Stopped by an error: {exchange.error.rstrip('.')}."
        else:
            outcome = "No final answer."
        if exchange.last_words:
            outcome += f" Last said: {exchange.last_words}"
    return f"{request}\n{' ' * len(marker)}→ {outcome}"


def _failure(failure: Failure) -> str:
    times = f" ({failure.count} times)" if failure.count > 1 else ""
    error = f": {failure.error}" if failure.error else ""
    passed = f"\n  → passed as {_code(failure.passed_as)}" if failure.passed_as else ""
    return f"{_code(failure.command)}{times}{error}{passed}"


def _section(heading: str, items: list[str], limit: int = MAX_ITEMS, keep_latest: bool = True) -> str:
    if not items:
        return ""
    left_out = len(items) - limit
    if left_out > 1 and keep_latest:
        items = [f"… {left_out:,} earlier ones are left out", *items[-limit:]]
    elif left_out > 1:
        items = [*items[:limit], f"… {left_out:,} more are left out"]
    return "\n".join([f"{heading}:", *(_item("- ", item) for item in items)])


def _item(marker: str, text: str) -> str:
    """A list item, which must not pass for a heading."""
    first, newline, rest = text.partition("\n")
    return f"{marker}{first.rstrip(': ')}{newline}{rest}"


def _code(text: str) -> str:
    return code_span(one_line(text, NAME_WIDTH))
