"""The text of a hand-over note, for a terminal or as Markdown. Only headings are flush and end in a colon."""

from datetime import UTC

from smithd.markdown import code_span
from smithd.model import Session, Usage
from smithd.protocol.sessions import Exchange, Failure, Summary
from smithd.text import one_line

FIRST_REQUESTS = 4
LAST_REQUESTS = 16
MAX_FILES = 20
MAX_ITEMS = 10
MAX_ASIDES = 5
NAME_WIDTH = 160


def note_text(session: Session, summary: Summary) -> str:
    commits = [f"{commit.hash or ''} {commit.subject}".lstrip() for commit in summary.commits]
    unresolved = [failure for failure in summary.failures if not failure.resolved]
    failing = [_failure(failure) for failure in unresolved if not failure.look_up]
    look_ups = [_failure(failure) for failure in unresolved if failure.look_up]
    mended = [_failure(failure) for failure in summary.failures if failure.resolved]
    sections = [
        section
        for section in (
            _requests(summary.exchanges),
            _section("Files changed", [_code(path) for path in summary.files], MAX_FILES),
            _section("Edits that failed", [_code(path) for path in summary.failed_edits]),
            _section("Commits", commits),
            _section("Failed, then passed", mended),
            _section("Failed, and not seen to pass", failing),
            _section("Look-ups that failed", look_ups, MAX_ASIDES),
            _section("Permission refused", [_code(step) for step in summary.refused], MAX_ASIDES),
            _section("Still to do", summary.todos, keep_latest=False),
            _ending(summary),
        )
        if section
    ]
    title = one_line(session.title or "", NAME_WIDTH).rstrip(": ")
    paragraphs = [title, _setting(session, summary), *(sections or ["The session holds no requests."])]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)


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
        f"on {session.branch}" if session.branch not in (None, "", "HEAD") else "",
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
    return " ".join(sentences)


def _tokens(usage: Usage) -> str:
    cached = f" ({_count(usage.cache_read)} from cache)" if usage.cache_read else ""
    read = usage.input + usage.cache_read + usage.cache_write
    return f"Tokens: {_count(read)} in{cached}, {_count(usage.output)} out."


def _count(number: int) -> str:
    if number < 10_000:
        return f"{number:,}"
    return f"{number / 1000:.0f}k" if number < 999_500 else f"{number / 1_000_000:,.1f}M"


def _requests(exchanges: list[Exchange]) -> str:
    entries = [_exchange(number, exchange) for number, exchange in enumerate(exchanges, 1)]
    left_out = len(entries) - FIRST_REQUESTS - LAST_REQUESTS
    if left_out > 1:
        gap = f"\n… requests {FIRST_REQUESTS + 1} to {FIRST_REQUESTS + left_out} are left out.\n"
        entries[FIRST_REQUESTS:-LAST_REQUESTS] = [gap]
    return "\n".join(["Requests:", *entries]) if entries else ""


def _exchange(number: int, exchange: Exchange) -> str:
    marker = f"{number}. "
    request = _item(marker, exchange.request or "(work before the first request in the log)")
    outcome = exchange.answer
    if outcome is None:
        if exchange.interrupted:
            outcome = "Interrupted."
        elif exchange.error:
            outcome = f"Stopped by an error: {exchange.error.rstrip('.')}."
        elif exchange.request.startswith("/") and not exchange.last_words:
            return request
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


def _ending(summary: Summary) -> str:
    if summary.question:
        return f"Waiting for an answer:\n{_item('- ', summary.question)}"
    if summary.pending:
        return f"The session was cut off during {_code(summary.pending)}."
    if summary.cut_off and summary.exchanges[-1].interrupted:
        return "The session was cut off by an interruption."
    return "The session was cut off before a final answer." if summary.cut_off else ""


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
