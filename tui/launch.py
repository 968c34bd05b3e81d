"""Starting the screen. Each step loads only what it needs, so that the earlier ones need not wait."""

import gc
import os
import threading

from smithd.errors import SmithError, ValidationError
from smithd.paths import Places

from .keyboard import Keyboard

TYPE_CHECKING = False  # Importing `typing` would delay the keyboard.
if TYPE_CHECKING:
    from typing import Any

    from .choosing import Choice

# Loading Textual slows the drawing of the first rows, so it waits for them, unless they take long.
_ROWS_SECONDS = 0.1
_FRAME_SETTINGS = {"mode": str, "inline": bool, "height": int, "label": str}


def run(
    query: str, mode: str | None, filters: "dict[str, Any]", inline: bool | None, widget: bool
) -> "Choice | None":
    # Textual reads stdin and draws on stderr. Without a terminal there it would wait for ever.
    if not (os.isatty(0) and os.isatty(2)):
        raise ValidationError(
            "the screen needs a terminal on stdin and stderr; without one, use `smith search QUERY`"
        )
    # A full collection stalls the screen for longer than a frame.
    gc.set_threshold(100_000)
    with Keyboard() as keyboard:
        from .first_frame import FirstFrame
        from .layout import INLINE_HEIGHT
        from .listing import MODES, Question
        from .spans import flat
        from .terminal import Canvas, terminal_as_stdout

        places = Places()
        chosen = _frame_settings(places.config)
        question = Question(flat(query), mode or chosen.get("mode", MODES[0]), filters)
        if inline is None:
            inline = chosen.get("inline", widget)
        height = chosen.get("height", INLINE_HEIGHT) if inline else None
        with terminal_as_stdout(), Canvas(inline, below_prompt=widget and inline) as canvas:
            frame = FirstFrame(canvas, keyboard, question, chosen.get("label", ""), height)
            keyboard.on_input = frame.draw
            fetching = threading.Thread(target=frame.fetch, args=[places], daemon=True)
            frame.draw()
            fetching.start()
            fetching.join(_ROWS_SECONDS)

            from smithd.client.asynchronous import AsyncClient

            from .app import SmithApp
            from .settings import load_settings

            settings = load_settings(places.config)
            app = SmithApp(
                AsyncClient(), question, settings, frame.listing, not places.external, canvas.release
            )
            choice = app.run(inline=inline)
    if app.return_code:
        raise SmithError("the search screen stopped on the error above")
    return choice


def _frame_settings(path: str) -> "dict[str, Any]":
    """The settings that shape the first frame. Their full check needs Textual, and comes later."""
    if not os.path.exists(path):
        return {}
    import tomllib

    try:
        with open(path, "rb") as file:
            section = dict(tomllib.load(file).get("screen", {}))
    except (OSError, ValueError, TypeError):  # The full reader knows more encodings, and words the error.
        from smithd.config import load_config

        section = load_config(path).screen
    return {name: value for name, value in section.items() if type(value) is _FRAME_SETTINGS.get(name)}
