"""What a person asked for, as told from the other things that stand in a prompt's place."""

import re

from smithd.turns.gist import shortened

REQUEST_WIDTH = 200

_GO_AHEAD = re.compile(
    r"(?:(?:y|yes|yep|yeah|ok|okay|sure|go|ahead|on|do|it|that|continue|proceed|please|thanks|lgtm)\W*){1,5}",
    re.I,
)


def request_line(prompt: str) -> str:
    """What a prompt asks, on one line."""
    return shortened(prompt, REQUEST_WIDTH)


def is_slash_command(prompt: str) -> bool:
    word = prompt.partition(" ")[0]
    return word.startswith("/") and "/" not in word[1:]


def is_go_ahead(prompt: str) -> bool:
    """Whether it says nothing without what came before it."""
    return bool(_GO_AHEAD.fullmatch(prompt[:60].strip()))
