"""Starting the screen."""

import asyncio
import gc
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from smithd.client.asynchronous import AsyncClient
from smithd.config import load_config
from smithd.errors import SmithError

from .listing import MODES, Listing, Question, fetch

if TYPE_CHECKING:
    from .choosing import Choice


def run(
    query: str, mode: str | None, filters: dict[str, Any], inline: bool | None, widget: bool
) -> "Choice | None":
    client = AsyncClient()
    # The settings need Textual, and are checked once that has loaded.
    mode = mode or load_config(client.places.config).screen.get("mode", MODES[0])
    question = Question(query, mode, filters)
    # A full collection stalls the screen for longer than a frame.
    gc.set_threshold(100_000)
    # The daemon starts and answers while Textual loads.
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(asyncio.run, _first_listing(question))

        from .app import SmithApp
        from .settings import load_settings

        settings = load_settings(client.places.config)
        if inline is None:
            inline = widget if settings.inline is None else settings.inline
        app = SmithApp(client, question, settings, first, imports=not client.places.external)
        with _below_prompt() if widget and inline else nullcontext():
            choice = app.run(inline=inline)
    if app.return_code:
        raise SmithError("the search screen stopped on the error above")
    return choice


@contextmanager
def _below_prompt() -> Iterator[None]:
    """The shell's key leaves the cursor on the prompt's line, and wants it back there.

    Textual's own padding erases from that line down. On the top line, tmux saves all that to its scrollback.
    """
    print(file=sys.stderr, flush=True)
    try:
        yield
    finally:
        print("\x1b[A\r\x1b[K", end="", file=sys.stderr, flush=True)


async def _first_listing(question: Question) -> Listing:
    async with AsyncClient() as client:
        return await fetch(client, question)
