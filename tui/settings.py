"""The `[screen]` section of config.toml."""

import re
from typing import Annotated, NoReturn

import msgspec
from msgspec import Meta, Struct
from textual.keys import Keys
from textual.theme import BUILTIN_THEMES

from smithd.config import load_config
from smithd.errors import ValidationError

from .keys import Keymap
from .layout import INLINE_HEIGHT
from .listing import MODES

# Other names for Textual's themes. The first leaves every colour to the terminal.
THEMES = {"terminal": "ansi-dark", "dark": "tokyo-night", "light": "catppuccin-latte"}

_MODIFIERS = re.compile(r"(?:(?:alt|ctrl|shift|super)\+)*")


class Settings(Struct, forbid_unknown_fields=True):
    theme: str = "terminal"
    mode: str = MODES[0]
    # By default the shell's key opens the screen inline, and a command opens it full screen.
    inline: bool | None = None
    height: Annotated[int, Meta(ge=8)] = INLINE_HEIGHT
    # Shown beside the box, to tell one store from another.
    label: str = ""
    keys: dict[str, str] = {}


def load_settings(path: str) -> Settings:
    def refuse(problem: str) -> NoReturn:
        raise ValidationError(f"{path}: [screen]: {problem}")

    try:
        settings = msgspec.convert(load_config(path).screen, Settings)
    except msgspec.ValidationError as error:
        refuse(str(error).replace("`$.", "`"))
    if settings.theme not in (themes := [*THEMES, *BUILTIN_THEMES]):
        refuse(f"there is no theme {settings.theme!r}; choose from {', '.join(themes)}")
    if settings.mode not in MODES:
        refuse(f"there is no mode {settings.mode!r}; choose from {', '.join(MODES)}")
    actions, named_keys = Keymap({}).keys, {key.value for key in Keys}
    for action, keys in settings.keys.items():
        if action not in actions:
            refuse(f"there is no action {action!r}; choose from {', '.join(actions)}")
        for key in keys.split():
            bare = _MODIFIERS.sub("", key, count=1)
            if bare not in named_keys and not (len(bare) == 1 and bare.isalnum()):
                refuse(f"{key!r} is no key; write keys like ctrl+t, alt+x, f2 or pageup")
    return settings
