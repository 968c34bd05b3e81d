"""The search screen's measures and lines, which the first frame and Textual share."""

from rich.cells import cell_len

from smithd.text import one_line
from smithd.times import age

from .listing import Listing, Question, Row
from .spans import FAINT, MATCH, SPEAKERS, STATES, Spans, after, cell, flat, plain, width_of

INLINE_HEIGHT = 30
# From this width on the preview is beside the list. A narrower list would cut most titles and branches.
WIDE = 200
# The list's share: of the height under the preview, or of the width beside it.
ROWS_HEIGHT_PERCENT, ROWS_WIDTH_PERCENT = 42, 52
MIN_ROWS = 3
ROLE_WIDTH = 8
PLACEHOLDER = "type to search"


def inline_height(wanted: int, lines: int) -> int:
    """A prompt of two lines stays in view."""
    return max(min(wanted, lines - 2), 1)


def label_line(question: Question, store: str) -> Spans:
    label = [(f" {question.scope} ", "reverse bold"), (f" {flat(question.mode)} ❯", "blue"), (" ", "")]
    return [(f" {flat(store)} ", "reverse yellow"), *label] if store else label


def tally_line(listing: Listing) -> Spans:
    # A subagent whose parent is missing has a row, but is no session.
    count = sum(not row.subagent for row in listing.rows)
    noun = ("session" if listing.question.by_session else "hit") + "s" * (count != 1)
    if listing.rows and not count:
        count, noun = len(listing.rows), "subagent" + "s" * (len(listing.rows) != 1)
    corrections = ", ".join(f"{typed} → {found[0]}" for typed, found in listing.corrections.items() if found)
    return [
        (flat(corrections) + "  " if corrections else "", "yellow"),
        (flat(f"some without {', '.join(listing.dropped)}") + "  " if listing.dropped else "", "yellow"),
        (f"{count:,}{'+' if listing.cursor else ''} {noun} ", FAINT),
    ]


def tally_width(tally: Spans) -> int:
    """Mostly the same, since a change of width costs a new layout."""
    return max(width_of(tally) + 1, 16)


def row_line(row: Row, above: int, width: int) -> Spans:
    """`above` is how far the row is above the selected one."""
    wide = width >= 96
    mark = "✗ " if row.failed else ""
    is_cut = cell_len(mark + row.role) > ROLE_WIDTH
    role = mark + (row.action if is_cut and row.action else row.role)
    line = [
        (f"{above} " if 1 <= above <= 9 else "  " if above else "▶ ", FAINT),
        (f"{age(row.time):>{5 if wide else 4}} ", FAINT),
    ]
    # Where there is little room, the session tells more than its agent.
    if wide:
        line.append((cell(row.source.partition("-")[0], 6) + " ", "magenta"))
    line.append((cell(row.project, 16 if width >= 120 else 12) + " ", "cyan"))
    if row.title:
        line.append((cell(row.title, max(width // 4 - 4, 12)) + " ", "italic"))
    style = SPEAKERS.get(role, "") if row.trace else STATES.get(role, FAINT)
    line.append((cell(role, ROLE_WIDTH), "red" if row.failed else style))
    if not above:
        line = [(plain(line), "reverse blue")]
    line += [(" ", ""), ("★ " if row.starred else "", "yellow")]
    room = width - width_of(line)
    if facts := _facts(row, width):
        line += [(cell(row.text, room - cell_len(facts)), ""), (facts, FAINT)]
    else:
        line += _snippet(row, room)
    return line if above else [(text, f"bold {style}") for text, style in line]


def _facts(row: Row, width: int) -> str:
    """A session's branch, pull request and size, in columns that all rows of that width share."""
    size = f"{row.size:>12}" if width >= 120 else ""
    if width < 70 or not (row.branch or row.pull_request or size.strip()):
        return ""
    number = row.pull_request and f" {one_line(row.pull_request, 7)}"
    room = min(width // 4 + 2, 40) - cell_len(number)
    # Its end tells a branch from others, and "fix/" or its author's name does not.
    branch = row.branch if cell_len(row.branch) <= room else row.branch.rpartition("/")[2]
    return f" {cell(branch, room)}{number}{size} "


def _snippet(row: Row, width: int) -> Spans:
    """The row's text, from far enough in for its first match to show."""
    spans, done = [], 0
    for start, end in row.highlights:
        spans += [(flat(row.text[done:start]), ""), (flat(row.text[start:end]), MATCH)]
        done = end
    fits = not spans or width_of(spans) < width
    spans.append((flat(row.text[done:]), ""))
    if fits:
        return spans
    text = plain(spans)
    start = match = len(spans[0][0])
    lead = max(width // 5, width - 1 - cell_len(text[match:]))
    while start and cell_len(text[start - 1 : match]) < lead:
        start -= 1
    if not start:
        return spans
    return [("…", ""), *after(spans, text.find(" ", start, match) + 1 or start)]
