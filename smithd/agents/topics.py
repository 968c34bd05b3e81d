"""Whether a prompt names something that the history could know of. The hook loads it, so it stays small."""

import re

# Of a longer prompt, the start and the end are read.
_ENDS = 2000
# How many topic words a prompt needs: if it asks about the past, as a rule, and if it leans on the chat.
_OF_THE_PAST, _ALONE, _LEANING = 1, 2, 5

_COMMON = """
    a about actually after again ago all already also always am an and another any anything are aren as ask
    at back be because been before being best better both but by can cannot could couldn did didn do does
    doesn doing don done each earlier either else enough even ever everything exactly few fine first for
    from get give go going good got great had has have having he help her here him his hmm how however i
    idea if in instead into is isn it its just keep know last later left let lets like little ll look looks
    lot made make many may maybe me mean might more most much must my na need needs never new next no nope
    not nothing now of off oh ok okay on once one ones only or other our out over please pls put quick re
    really remember rest right said same say second see seems she short should shouldn so some something
    still such sure take tell than thanks that thats the their them then there these they thing things think
    third this those though through time to too try two understand up us use ve very want was wasn way we
    well were what whats when where which while who why will with without won would wouldn yeah yep yes
    yesterday yet you your
"""
# Every session has these, so they tell none from another.
_ROUTINE = """
    add address ahead amend apply approve branch build change check ci clean code comment commit compile
    conflict continue create current description diff draft explain failing failure feedback file finding
    finish fix implement implementation investigate issue item latest lint linter local locally main master
    meaningful merge message open option origin plan pr proceed progress project pull push rebase remaining
    remove repo request resolve resume revert review run session ship squash stage start status step stop
    suggestion summarize summary test undo update work write
"""
_NO_TOPIC = frozenset(f"{_COMMON} {_ROUTINE}".split())

_PAST = re.compile(
    r"\b(?:last (?:time|week|month|session)|(?:previous|earlier|other|another) session|yesterday|previously"
    r"|(?:days?|weeks?|months?) ago|(?:did|didn't|have|had) we|we (?:decided|discussed|agreed)|remember)\b"
)
# It replies to the agent, or points at something that only the chat shows.
_LEANS = re.compile(
    r"^\W*(?:yes|yeah|yep|no|nope|nah?|ok|okay|oh|hmm|well|sure|great|good|thanks|but|and|also|so|then|now|\d)\b"
    r"|\b(?:it|them|that|these|those|above|too|instead|you (?:just|said|mean|\w+ed))\b"
    r"|\bthis\b(?! (?:repo|project|codebase))|\b(?:option|step|item|point|finding|fix|do) #?(?:\d|[b-e]\b)"
)
_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
# A shell's prompt, a log line, an error or a stack frame. All from there on counts as pasted.
_OUTPUT = re.compile(
    r"^(?:[$❯➜] |\[[\w:.-]+\] |(?:---|===) [A-Z]|Traceback |npm (?:ERR!|error)|\s+at \S+ \()|❯ "
    r"|(?<!\S)(?:time|level)=\S|\d\d:\d\d:\d\d|^\S+\.\w+:\d+:"
    r"|^[\w.]*(?i:error|exception|fatal|panic)\S{0,8}: ",
    re.MULTILINE,
)
_QUESTION = re.compile(r"\?(?!\S)|^\W*(?:why|what|how|where|when|which|who|any idea|can you)\b", re.MULTILINE)
# Chinese and Japanese have no spaces, and about two signs to a word.
_WORD = re.compile(r"[\u3040-\u9fff]{2}|[^\W\d_\u3040-\u9fff][^\W\u3040-\u9fff]+")


def has_a_topic(prompt: str) -> bool:
    """Not so a slash command, a go-ahead, a routine order, a pointer into the chat, or bare pasted output."""
    text = prompt.strip()
    if text.startswith("/"):
        return False
    if len(text) > 2 * _ENDS:
        text = f"{text[:_ENDS]}\n{text[-_ENDS:]}"
    own = _own_words(text).lower()
    if own != text.lower() and not _QUESTION.search(own):
        return False
    words = _WORD.findall(re.sub(r"https?://\S+|\[image[^\]]*\]", " ", own))
    topics = {word for word in words if _NO_TOPIC.isdisjoint(_forms(word))}
    needed = _OF_THE_PAST if _PAST.search(own) else _LEANING if _LEANS.search(own) else _ALONE
    return len(words) >= 4 and len(topics) >= needed


def _own_words(text: str) -> str:
    """What stands before pasted output, and a question on the last line after it."""
    text = _FENCED.sub("", text)
    if not (pasted := _OUTPUT.search(text)):
        return text
    last = text[pasted.start() :].partition("\n")[2].rpartition("\n")[2]
    return f"{text[: pasted.start()]}\n{last if _QUESTION.search(last.lower()) else ''}"


def _forms(word: str) -> tuple[str, ...]:
    stem = re.sub(r"(?:e?s|ed|ing)$", "", word)
    return word, stem, f"{stem}e", stem[:-1] if stem[-2:-1] == stem[-1:] else stem
