"""Styled text as plain lists, which both the first frame and Textual draw.

Styles name the terminal's own colours, which suit light and dark alike. A theme redefines those colours.
"""

import re

from rich.cells import cell_len, set_cell_size  # Textual measures with these, and they load little else.

from smithd.text import printable

# Pieces of text, each with its style in Rich's words.
Spans = list[tuple[str, str]]

MATCH = "bold underline yellow"
FAINT = "dim"
STATES = {"waiting": "bold yellow", "running": "green", "stopped": "red"}
SPEAKERS = {"you": "green", "agent": "blue", "parent": "magenta", "output": FAINT, "thought": FAINT}


def flat(text: str) -> str:
    """Text that stays on its line, and cannot steer the terminal."""
    return re.sub(r"\s+", " ", printable(text))


def plain(spans: Spans) -> str:
    return "".join(text for text, _ in spans)


def width_of(spans: Spans) -> int:
    return cell_len(plain(spans))


def cell(text: str, width: int) -> str:
    """Stored text in exactly `width` cells."""
    return plain(fit([(flat(text), "")], width))


def fit(spans: Spans, width: int) -> Spans:
    """Exactly `width` cells, padded or cut with an ellipsis."""
    width = max(width, 1)
    if (spare := width - width_of(spans)) >= 0:
        return [*spans, (" " * spare, "")]
    kept: Spans = []
    room = width - 1
    for text, style in spans:
        if cell_len(text) > room:
            return [*kept, (set_cell_size(text, room) + "…", style)]
        kept.append((text, style))
        room -= cell_len(text)
    return kept


def after(spans: Spans, start: int) -> Spans:
    """Without the first `start` characters."""
    kept = []
    for text, style in spans:
        kept.append((text[start:], style))
        start = max(start - len(text), 0)
    return kept
