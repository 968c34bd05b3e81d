"""What the search screen says about its results and about an import."""

from rich.text import Text

from smithd.protocol.daemon import Status
from smithd.protocol.imports import ImportReport
from smithd.text import sessions_counted

from .keys import Keymap
from .listing import SCOPES, Listing
from .spans import FAINT, flat


def why_empty(listing: Listing, status: Status | None, importing: bool, keymap: Keymap) -> list[str]:
    question = listing.question
    if question.blames:
        return [listing.suggestion or ""]
    if importing and not (question.query or listing.narrowed):
        return ["Looking for your agents' logs…"]
    if status and not status.traces and not importing:
        return ["There is no history yet.", "`smith import PATH` reads logs from any place."]
    lines = [f"Nothing matches “{question.query.strip()}”." if question.query.strip() else "Nothing here."]
    if listing.narrowed:
        lines.append(f"Narrowed by {', '.join(listing.narrowed)}")
    if SCOPES[question.scope]:
        lines.append(f"The scope is {question.scope}; {keymap.label('scope')} changes it.")
    if question.mode != "fuzzy" and question.query:
        lines.append(f"The mode is {question.mode}; {keymap.label('mode')} changes it.")
    elif listing.suggestion and not listing.narrowed:
        lines.append(listing.suggestion)
    if importing:
        lines.append("The import is still going on.")
    return lines


def progress(reports: list[ImportReport]) -> Text:
    done = sum(one.bytes_read for one in reports) / max(sum(one.bytes_total for one in reports), 1)
    filled = round(min(done, 1) * 12)
    found = ", ".join(f"{count:,} {name}" for one in reports for name, count in one.formats.items())
    return Text.assemble(
        " Importing ",
        ("━" * filled, "green"),
        ("─" * (12 - filled), FAINT),
        f" {min(done, 1):.0%}  ",
        (flat(f"logs: {found}" if found else f"{sum(one.files for one in reports):,} files"), FAINT),
    )


def outcome(report: ImportReport) -> str | None:
    """What to say after an import, unless it was routine."""
    said = []
    if report.sessions:
        sources = f" from {', '.join(report.formats)}" if report.formats else ""
        sessions = sessions_counted(report.sessions - report.subagents, report.subagents)
        said.append(f"Imported {sessions}{sources}.")
    if report.failed or report.skipped:
        said.append("Some lines or files were unreadable; `smith import` lists them.")
    return " ".join(said) or None
