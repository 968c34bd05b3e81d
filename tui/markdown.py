"""Markdown and code, in the terminal's colours. It is slow to import, so it loads after the first rows."""

from typing import ClassVar

from markdown_it import MarkdownIt
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.syntax import Syntax
from rich.text import Text
from rich.theme import Theme

# Without HTML, since Rich would drop whatever looks like a tag.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_STYLES = Theme({"markdown.code": "cyan", "markdown.h1": "bold underline"})


def highlighted(code: str, language: str) -> Text:
    text = Syntax("", language, theme="ansi_light", background_color="default").highlight(code)
    # The spans alone: Syntax also sets a background, and forbids wrapping.
    plain = Text(text.plain, spans=text.spans, overflow="fold")
    plain.rstrip()
    return plain


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in highlighted(self.text.plain, self.lexer_name).wrap(
            console, max(options.max_width - 2, 1)
        ):
            yield Text.assemble(("│ ", "dim"), line)


class _Heading(markdown.Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class Markdown(markdown.Markdown):
    elements: ClassVar = {
        **markdown.Markdown.elements,
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
    }

    def __init__(self, text: str) -> None:
        # A link shows its address, and is not live.
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(text)
        # In a chat, a new line is meant as one.
        for token in self.parsed:
            for child in token.children or ():
                if child.type == "softbreak":
                    child.type = "hardbreak"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        with console.use_theme(_STYLES):
            yield from super().__rich_console__(console, options)
