"""Separates a person's requests from the other messages that are logged as prompts."""

import re

from smithd.quoting import LEFT_OUT
from smithd.turns.gist import shortened

REQUEST_WIDTH = 200

# A go-ahead has a word of the first kind, and else only words of these two.
_ASSENT = (
    "y|yes|yep|yup|yeah|yea|ok|okay|oki|k|sure|alright|agreed|approved?|correct|fine|good|great|perfect|lgtm"
    "|go|going|do|continue|proceed|resume|carry|make it so|ship|try again|retry|please|thanks|thank you"
    r"|implement|apply|fix(?= (?:it|them|all|both|th))|option|both|\d{1,2}|[a-e]"
)
_FILLER = (
    "ahead|on|for|with|it|that|this|them|these|those|all|of|the|and|then|now|just|so|keep|let['’]?s"
    "|that['’]?s|sounds|looks|doki|until done|plan|changes?|implementation|recommended"
)
_WORDS = re.compile(rf"(?:(?:{_ASSENT}|{_FILLER})\b[\s,.!:;+&()👍-]*+)++", re.I)
_ASSENTING = re.compile(rf"\b(?:{_ASSENT})\b", re.I)
_MAX_GO_AHEAD = 60
# Words that point at what was said before, or tell how to deliver it.
_STEERING = (
    "can|could|would|you|we|i|me|also|maybe|first|next|but|or|no|sorry|in|to|as|a|an|one|each|rest|other|what|when"
    "|have|is|are|done|up|add|fix|patch|address|work|try|make|use|run|split|start|finish|suggested|said|issues|nits"
    "|findings|comments|necessary|needed|new|branch|commits?|meaningful|separate|individual|amend|squash|push|open|create|pr"
)
_STEERS = re.compile(rf"(?:(?:{_STEERING}|{_ASSENT}|{_FILLER})\b[\s,.!?:;+&()👍-]*+)++", re.I)
_MAX_STEERING = 120
_MAX_REPLY = 500
# Answers by number, and a go-ahead that goes on to say how to work.
_REPLY = re.compile(
    r"1[.):] +(?:yes|no|yeah|ok)\b|1[.):] .*\s\d[.):] +(?:yes|no|yeah|ok)\b"
    r"|(?:(?:yes|yeah|yep|ok|okay|sure|please)\W+)*"
    r"(?:start implementing|keep going|go ahead|proceed|continue)"
    r"(?:[.,;!]| and (?:keep|only|don['’]?t)\b)",
    re.I | re.DOTALL,
)
_CALLS_OFF = re.compile(
    r"\b(?:revert|undo|roll back|instead|never ?mind|forget (?:it|that)|scrap|change (?:in|of) plans?)\b",
    re.I,
)
_SMALL_TALK = re.compile(
    r"(?:(?:hi|hello|hey|yo|good morning)(?: there| claude| codex| gemini)?"
    r"|test|ping|exit|quit|\[image])?\W*",
    re.I,
)
# Their arguments set up the agent's program.
_SETTING = re.compile(
    r"/(?:add-dir|agents|color|compact|config|copy|effort|export|fast|login|mcp|model|permissions|plugins?"
    r"|remote-control|rename|resume|theme)\s"
)
# The words with which an agent's program hands over a plan.
_LEAD_IN = re.compile(
    r"[^\n#]{0,200}?\b(?:implement|execute) (?:this|the)(?: following)? plan\b"
    r"(?::?\s+(?=#)|:\s+|[^\n]{1,300}\n\s*(?=#))",
    re.I,
)
_HEADING = re.compile(r"(#{1,3}) +(?:(?:implementation )?plan\s*[:—–-]\s*)?([^\n]*)(?:\n\s*|$)", re.I)
_STOCK_HEADING = re.compile(
    r"(?:implementation |proposed )?(?:plan|context|summary|overview|goal|task|problem|background|)\W*", re.I
)


def request_line(prompt: str) -> str:
    """What a prompt asks, on one line."""
    return shortened(subject(prompt), REQUEST_WIDTH)


def subject(prompt: str) -> str:
    """A plan's heading, or else the prompt from where it begins to say something."""
    text = prompt.lstrip()
    lead_in = _LEAD_IN.match(text)
    start = lead_in.end() if lead_in else 0
    while heading := _HEADING.match(text, start):
        if not _STOCK_HEADING.fullmatch(heading[2]):
            # A comment in pasted code has no empty line after it.
            is_title = lead_in or (heading[1] == "#" and heading[0].count("\n") > 1)
            return heading[2].strip() if is_title else text[start:]
        start = heading.end()
    return text[start:] or text


def is_slash_command(prompt: str) -> bool:
    word = "".join(prompt[:200].split(maxsplit=1)[:1])
    return word.startswith("/") and "/" not in word[1:]


def is_go_ahead(prompt: str) -> bool:
    """Whether it says nothing without what came before it, as an assent or the pick of an option."""
    text = prompt.strip()
    return len(text) <= _MAX_GO_AHEAD and bool(_WORDS.fullmatch(text) and _ASSENTING.search(text))


def only_steers(prompt: str) -> bool:
    """Whether it names no work of its own, as "commit and continue" or "can you fix all of these?"."""
    text = prompt.strip()
    return len(text) <= _MAX_STEERING and bool(_STEERS.fullmatch(text))


def is_reply(prompt: str) -> bool:
    """Whether it has words of its own, but about work that was asked for before."""
    return bool(_REPLY.match(prompt.strip()[:_MAX_REPLY]))


def calls_off(prompt: str) -> bool:
    """Whether it takes back what was asked for before."""
    return bool(_CALLS_OFF.search(prompt[:_MAX_STEERING]))


def is_setting(prompt: str) -> bool:
    return bool(_SETTING.match(f"{prompt.strip()} "))


def tells_the_topic(prompt: str) -> bool:
    """Whether a session could go by it."""
    text = prompt.strip()
    if is_slash_command(text):
        return len(text.split(maxsplit=1)) > 1 and not _SETTING.match(text)
    return not (is_go_ahead(text) or _SMALL_TALK.fullmatch(text) or text.startswith(LEFT_OUT))
