"""Themes, and stored text as Rich's text."""

import re
from collections.abc import Iterable
from itertools import islice

from rich.terminal_theme import TerminalTheme
from rich.text import Text
from textual.color import Color
from textual.strip import Strip
from textual.theme import Theme
from textual.widget import Widget

from .spans import flat


def palette(theme: Theme) -> TerminalTheme:
    variables = theme.to_color_system().generate()
    hues = ("error", "success", "warning", "primary", "secondary", "accent")
    names = ("background", *(f"text-{hue}" for hue in hues), "foreground")
    colours = [Color.parse(variables[name]).rgb for name in names]
    grey = Color(*colours[0]).blend(Color(*colours[-1]), 0.55).rgb
    return TerminalTheme(colours[0], colours[-1], colours, [grey, *colours[1:]])


def fitted(text: str | Text, width: int, style: str = "") -> Text:
    """Exactly `width` cells."""
    line = Text(flat(text), style) if isinstance(text, str) else text
    line.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return line


def strip_of(widget: Widget, line: Text) -> Strip:
    """A line that fills a widget's width."""
    whole = Text.assemble(fitted(line, widget.size.width))
    return Strip(whole.render(widget.app.console)).apply_style(widget.rich_style)


def pattern_of(words: Iterable[str]) -> re.Pattern[str] | None:
    """What finds a search's matched stretches in other text, even across a line's end."""
    choices = [
        # A letter or two would otherwise light up inside every other word.
        (r"\b" if len(word) < 3 and word.isascii() and word.isalnum() else "")
        + r"\s+".join(map(re.escape, word.split()))
        for word in sorted(set(words), key=len, reverse=True)
        if word.strip()
    ]
    return re.compile("|".join(choices), re.IGNORECASE) if choices else None


def best_match(pattern: re.Pattern[str] | None, text: str) -> re.Match[str] | None:
    """The match that has the most of the search's words close behind it, and of those the first."""
    matches = list(islice(pattern.finditer(text), 2000)) if pattern else []

    def company(index: int) -> int:
        near = [one for one in matches[index : index + 8] if one.start() < matches[index].end() + 160]
        return sum(map(len, {one[0].lower() for one in near}))

    return matches[max(range(len(matches)), key=company)] if matches else None
