"""A masker for one piece of text, in all the spellings in which it may be stored."""

import json
import re
import unicodedata
from typing import Any

from smithd.errors import ValidationError
from smithd.masking import MARKER, Masker
from smithd.quoting import ASKED, LEFT_OUT
from smithd.text import printable, without_escapes

BLANK = "[forgotten]"
SHORTEST = 3
# Titles and summaries cut a long text short, and masking may take a part of it. So much of the rest counts.
_PART = 6
# So many of its words rule out nearly all other texts.
_WORDS = 8
_CUT = f"(?:…|{MARKER.pattern})"

_OWN_MARKS = (BLANK, ASKED, LEFT_OUT, "[image]", "[audio]", "[document]", "[empty reply]")
_OWN_MARK = "|".join([*map(re.escape, _OWN_MARKS), MARKER.pattern])
# The fields whose values name a kind of thing, and the other fields that smith and its adapters read back.
_KINDS = re.compile("type|kind|role|status|part_kind|state")
_FIELDS = re.compile(
    f"{_KINDS.pattern}|applied|args|arguments|call_id|cmd|command|content|conversation_id|created_at"
    "|duration_ms|exit_code|file_path|forked_from|id|input|instructions|key|message|metadata|model|name"
    "|namespace|new_string|old_string|other_branch|output|parts|path|plan|recalled_traces|run_id|session|step"
    "|success|text|through|timestamp|todos|tokens_used|tool_call_id|tool_name|tools_called|url|usage|value"
)
_COUNTS = ("duration_ms", "exit_code", "recalled_traces", "tokens_used")
_KIND = re.compile(
    r"user|assistant|system|developer|message|reasoning|thinking|request|response|complete(?:d)?|pending"
    r"|in_progress|(?:(?:in|out)put_)?(?:text|image|file)|(?:tool|function|user|system|retry)[_-][a-z_-]{1,20}"
)

# JSON within a text, to any likely depth.
_BACKSLASHES = r"\\{0,7}"
_SPACE = r"(?:\s|\\{1,8}[nrt])+"
# What a quotation, a diff or a numbered listing puts before a line.
_MARGIN = r"(?:(?:[>+-]|\d{1,7}[→:|\t])(?: |\\{1,8}t)*)?"
_EMPHASIS = "[*`]{0,3}"


class Blanker(Masker):
    """`masker` tells how the text looks where a secret in it was masked."""

    def __init__(self, text: str, masker: Masker | None = None) -> None:
        super().__init__(enabled=False)
        text = unicodedata.normalize("NFC", printable(text.replace("\r", "\n"))).strip()
        if len(text) < SHORTEST:
            raise ValidationError(f"`text` must have at least {SHORTEST} characters")
        masked = masker.text(text) if masker else text
        has_more = len(re.findall(r"\w", MARKER.sub("", masked))) >= SHORTEST
        self.forms = [text, masked] if masked != text and has_more else [text]
        # In an alternation with smith's own marks, the text is never found inside one.
        self._whole = re.compile(f"(?P<it>{'|'.join(map(_pattern, self.forms))})|{_OWN_MARK}", re.IGNORECASE)
        self._joined = " ".join(text.split()).lower()
        start, end = self._joined[:_PART], self._joined[-_PART:]
        self._start = re.compile(f"({re.escape(start)}[^…\n]{{0,400}}?)(?={_CUT})", re.IGNORECASE)
        self._end = re.compile(f"{_CUT}(?P<rest>[^…\n]{{0,400}}?{re.escape(end)})", re.IGNORECASE)
        # Each spelling holds one of these, in some case. SQL finds them far sooner than the patterns could.
        self.clues = [_clue(MARKER.sub(" ", form)) for form in self.forms]
        self.clues_beside_a_cut = [_clue(start), _clue(end)]
        # A whole spelling holds all of its form's words.
        self._words = [re.findall("[A-Za-z0-9]+", form)[:_WORDS] for form in self.forms]

    def suspects(self, text: str) -> bool:
        plain = without_escapes(text).lower()
        for clue, words in zip(self.clues, self._words, strict=True):
            if clue in plain and all(word.lower() in plain for word in words):
                return True
        return ("…" in text or "[masked:" in text) and any(clue in plain for clue in self.clues_beside_a_cut)

    def text(self, text: str) -> str:
        if "\x1b" not in text and not self.suspects(text):
            return text
        blanked = self._without_wholes(text)
        # A colour code may split it.
        if "\x1b" in blanked and (found := self._without_wholes(plain := without_escapes(blanked))) != plain:
            blanked = found
        if "…" in blanked or "[masked:" in blanked:
            blanked = self._end.sub(self._without_end, self._start.sub(self._without_start, blanked))
        return text if blanked == text else blanked

    def _without_wholes(self, text: str) -> str:
        return self._whole.sub(lambda found: BLANK if found["it"] else found[0], text)

    def _without_start(self, found: re.Match[str]) -> str:
        return BLANK if self._joined.startswith(found[0].lower()) else found[0]

    def _without_end(self, found: re.Match[str]) -> str:
        is_its_end = self._joined.endswith(found["rest"].lower())
        return found[0].removesuffix(found["rest"]) + BLANK if is_its_end else found[0]

    def json(
        self, value: Any, fields: dict[str, str] | None = None, name: str = "", listed: bool = False
    ) -> Any:
        """The names of fields and kinds stay, since they are labels and not users' text."""
        if isinstance(value, str):
            return value if _KINDS.fullmatch(name) and _KIND.fullmatch(value) else self.text(value)
        if isinstance(value, dict):
            return {
                key if _FIELDS.fullmatch(key) else self.text(key): self.json(item, name=key)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.json(item) for item in value]
        if isinstance(value, int | float) and not isinstance(value, bool) and name not in _COUNTS:
            return value if self.text(spelt := str(value)) is spelt else BLANK
        return value


def _clue(text: str) -> str:
    return max(re.findall("[a-z0-9]+", text.lower()), key=len, default="")[:12]


def _pattern(text: str) -> str:
    pieces = []
    # A summary drops an answer's emphasis, but `a*b` is not `ab`.
    is_prose = len(text.split()) > 1 and len(re.findall(r"\w", text)) >= _PART
    for piece in re.findall(r"\s+|\\+|\*{2,3}|[A-Za-z0-9]+|.", text):
        if piece.isspace():
            space = _SPACE + (_MARGIN if "\n" in piece else "")
            pieces.append(f"{_EMPHASIS}{space}{_EMPHASIS}" if is_prose else space)
        elif piece.startswith("\\"):
            pieces.append(r"\\{1,32}")
        elif piece.isascii() and piece.isalnum():
            pieces.append(piece)
        else:
            optional = is_prose and piece in ("**", "***", "`")
            pieces.append(f"(?:{'|'.join(_spellings(piece))}){'?' if optional else ''}")
    return "".join(pieces)


def _spellings(sign: str) -> list[str]:
    """Of a character that is no ASCII letter or digit: as it is, decomposed, and escaped."""
    if sign.isascii():
        in_a_shell = [rf"'{_BACKSLASHES}\"'{_BACKSLASHES}\"'", r"'\\{1,8}''"] if sign == "'" else []
        escaped = "".join(_BACKSLASHES + re.escape(each) for each in sign)
        return [*in_a_shell, escaped, rf"\\{{1,8}}u{ord(sign[0]):04x}"]
    cases = dict.fromkeys((sign, sign.lower(), sign.upper()))
    forms = dict.fromkeys(unicodedata.normalize(form, each) for each in cases for form in ("NFC", "NFD"))
    return [*map(re.escape, forms), *(json.dumps(each)[1:-1].replace("\\", r"\\{1,8}") for each in forms)]


def hidden_in(blanked: str, text: str) -> list[str] | None:
    """What the marks of a blanked or masked text stand for in `text`. None if that is another text."""
    first, *kept = re.split(r"\[(?:forgotten|masked:[a-z-]+)\]", blanked)
    if not kept or not text.startswith(first):
        return None
    found, place = [], len(first)
    for number, piece in enumerate(kept, 1):
        end = len(text) - len(piece) if number == len(kept) else text.find(piece, place + 1)
        if end <= place or not text.startswith(piece, end):
            return None
        found.append(text[place:end])
        place = end + len(piece)
    return found
