"""The gist of an answer: a few of its own sentences, on one line and without their Markdown."""

import json
import re

from smithd.markdown import code_span
from smithd.text import one_line, printable

GIST_WIDTH = 320
REMARK_WIDTH = 180
RECAP_WIDTH = 700
# Of a code block in a gist.
CODE_WIDTH = 160
# Of a longer answer, only the start is read for the gist and the end for a question.
MAX_ANSWER = 12_000

_BARE_QUESTION = 12
# How much may follow a question: the options to choose from, or a last remark.
_OPTIONS_LENGTH = 1500
_AFTERWORD_LENGTH = 300
_FENCE = re.compile(r"^[ \t]*+(?:> )?(?:```|~~~).*$", re.MULTILINE)
_HEADING = re.compile(r"#{1,6} +(.+)|\*\*([^*]{1,60})\*\*:?")
_ITEM = re.compile(r"(?:[-*+•]|\d{1,3}[.)]) +(?:\[ \] )?")
_DECORATION = re.compile(r"[-*_=|: ─]+|</?[\w-]+>|::[\w-]+\{.*\}")
_WRAPPER = re.compile(r"<([\w-]+)>(.*)</\1>", re.DOTALL)
# Code comes first, so that nothing inside it is taken for markup.
_INLINE = re.compile(
    r"(?=[`!\[*])(?:(`[^`]++`)|!?\[([^\[\]]++)\]\([^()\s]++\)"
    r"|(?<![\w/*])\*\*(?=[^\s/])|(?<=[^\s/])\*\*(?!\w))"
)
_SENTENCE_END = re.compile(
    r"(?<=[.!?。！？])(?:(?<=[。！？])|(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\d\.) +(?=[^a-z]))"
)
_CONCLUSION = re.compile(r"(?i)(?:.{0,16}\W)?(?:summary|tl;?dr|conclusion|verdict|bottom line):")
_FILLER = re.compile(
    r"(?i)(?:perfect|great|excellent|done|all done|sure|ok(?:ay)?|good|got it|certainly|of course"
    r"|(?:great|good) (?:question|catch)|you['’]re (?:absolutely )?right)[.!]"
    r"|(?:now )?let me .*"
    r"|here(?:['’]s| is| are) (?:what|the|a|my)\b[^,.`]{0,30}:"
)
# What asks without a question mark. "Let me know if you want more" can go unanswered, and is not here.
_REQUEST = re.compile(
    r"(?:Please )?(?i:let me know|tell me) (?:which|whether)\b|Say the word\b"
    r"|Please (?:reply|confirm|approve|choose|pick|review)\b"
)
_OFFER = re.compile(r"(?i)\b(?:want me to|(?:do|did|would|can|could) you|(?:shall|should) (?:I|we))\b")
_LETTERED = re.compile(r"(?:[-*] )?\**(?:Option )?\(?[Aa][).:]")
_INTENT = re.compile(r"(?i)Primary Request and Intent\W*|<overall_goal>|^#+ Goal\b", re.MULTILINE)
_NUMBERED = re.compile(r"\n(?:#+ |\**2\. \**Key |\s*</overall_goal>)")
_PREAMBLE = re.compile(r"\A(?:This session is being continued|Another language model started).*")
_CAVEAT = re.compile(
    r"(?i)\b(?:I (?:did|have|was) ?n[o'’]t|could ?n[o'’]t|unable to|still fail(?:s|ing)?|untested"
    r"|not (?:yet )?(?:been )?(?:run|tested|verified)|no (?:\w+ )?tests (?:were )?run)\b"
)


def gist(answer: str) -> str:
    """The opening of an answer, or of its summary if it has one, and any caveat that comes later."""
    text = printable(answer[:MAX_ANSWER]).strip()
    sentences = _json_fields(text) or _from_conclusion(_sentences(text))
    sentences = [each for each in sentences if not _FILLER.fullmatch(each)] or sentences
    # Whole sentences while they fit, and the start of one more if that leaves much room.
    taken, room = 0, GIST_WIDTH
    while taken < len(sentences) and (len(sentences[taken]) < room or room > GIST_WIDTH // 3):
        room -= len(sentences[taken]) + 1
        taken += 1
    opening, rest = sentences[:taken], sentences[taken:]
    while len(opening) > 1 and opening[-1].endswith(":"):
        opening.pop()
    line = shortened(" ".join(opening) or text, GIST_WIDTH).rstrip(";")
    if rest and not line.endswith("…"):
        line += " …"
    caveat = next((sentence for sentence in rest if _CAVEAT.search(sentence)), None)
    return f"{line} {shortened(caveat, REMARK_WIDTH).rstrip(';')}" if caveat else line


def recap(summary: str) -> str:
    """What the user wanted, from a summary that an agent made of its own context."""
    text = printable(summary[: 4 * MAX_ANSWER])
    if intent := _INTENT.search(text):
        text = _NUMBERED.split(text[intent.end() :], 1)[0]
    return shortened(" ".join(_sentences(_PREAMBLE.sub("", text).strip())), RECAP_WIDTH).rstrip(";")


def remark(message: str) -> str:
    """A message from the midst of the work, where "let me check the logs" is the news."""
    text = printable(message[:MAX_ANSWER]).strip()
    return shortened(" ".join(_sentences(text)) or text, REMARK_WIDTH).rstrip(":;")


def closing_question(answer: str) -> str | None:
    """What an answer asks in its last paragraph, or before its options or a short afterword."""
    rest, after = printable(answer[-MAX_ANSWER:]).strip(), ""
    while rest and len(after) <= _OPTIONS_LENGTH:
        rest, _, paragraph = rest.rstrip().rpartition("\n\n")
        # Counted from the end, since the answer's start may be cut off.
        begins_in_code = len(_FENCE.findall(f"{paragraph}\n{after}")) % 2
        question = _question_in("```\n" * begins_in_code + paragraph)
        if question and (
            not after
            or _LETTERED.match(after)
            or (len(after) <= _AFTERWORD_LENGTH and _OFFER.search(question))
        ):
            return question
        after = f"{paragraph}\n\n{after}".strip()
    return None


def _question_in(paragraph: str) -> str | None:
    sentences = _sentences(paragraph)
    questions = [each for each in sentences if each.endswith(("?", "？")) or _REQUEST.match(each)]
    if not questions:
        return None
    lead_in = sentences[:1] if sentences[0].endswith(":") else []
    # "Want me to?" says nothing without the offer before it.
    if not lead_in and len(" ".join(questions)) <= _BARE_QUESTION:
        lead_in = [
            shortened(each, REMARK_WIDTH - 20) for each in sentences[: sentences.index(questions[0])][-1:]
        ]
    return shortened(" ".join(lead_in + questions), REMARK_WIDTH)


def shortened(text: str, width: int) -> str:
    """One line that ends at a word, and leaves no code span open."""
    line = one_line(text, width)
    if line.endswith("…") and " " in line[-24:]:
        line = line.rpartition(" ")[0].rstrip(",;:") + "…"
    return f"{line[:-1]}`…" if line.endswith("…") and line.count("`") % 2 else line


def _sentences(markdown: str) -> list[str]:
    """Prose on one line: headings get a colon, items a semicolon, and code blocks become spans."""
    if wrapped := _WRAPPER.fullmatch(markdown):
        markdown = wrapped[2]
    sentences: list[str] = []
    for number, part in enumerate(_FENCE.split(markdown)):
        if number % 2 == 0:
            sentences += _prose(part)
        elif code := " ⏎ ".join(line.strip() for line in part.splitlines() if line.strip()):
            # It stays with the words that introduce it.
            lead = f"{sentences.pop()} " if sentences and sentences[-1].endswith(":") else ""
            sentences.append(f"{lead}{code_span(one_line(code, CODE_WIDTH))};")
    return sentences


def _prose(markdown: str) -> list[str]:
    blocks: list[str] = []
    continues = is_heading = False
    for raw in markdown.splitlines():
        line = raw.strip().removeprefix("> ")
        before = len(blocks)
        if not line or line.startswith("|") or _DECORATION.fullmatch(line):
            continues = False
        elif heading := _HEADING.fullmatch(line):
            # One that had only a table under it would seem to head the next.
            blocks[len(blocks) - is_heading :] = [_ended(_plain(heading[1] or heading[2]), ":")]
            continues = False
        elif item := _ITEM.match(line):
            blocks.append(_plain(line[item.end() :]))
            continues = True
        elif continues and not line.startswith("**"):
            blocks[-1] += f" {_plain(line)}"
        else:
            blocks.append(_plain(line))
            continues = True
        is_heading = bool(_HEADING.fullmatch(line)) or (is_heading and len(blocks) == before)
        continues &= not raw.endswith("  ")  # Markdown's line break
    sentences: list[str] = []
    for block in filter(None, blocks):
        in_code = False
        for part in filter(None, _SENTENCE_END.split(_ended(block, ";"))):
            sentences.append(f"{sentences.pop()} {part}" if in_code else part)
            in_code ^= part.count("`") % 2 == 1
    return sentences


def _from_conclusion(sentences: list[str]) -> list[str]:
    for index, sentence in enumerate(sentences[:-1]):
        if label := _CONCLUSION.match(sentence):
            return [part for part in (sentence[label.end() :].strip(), *sentences[index + 1 :]) if part]
    return sentences


def _json_fields(text: str) -> list[str]:
    """The fields of an answer that is one JSON object, as a review or another program's request gets."""
    if not (text.startswith("{") and text.endswith("}")):
        return []
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        return []  # It is prose or code after all.
    return [_ended(f"{key.replace('_', ' ')}: {_json_value(value)}", ";") for key, value in fields.items()]


def _json_value(value: object) -> str:
    """A list of findings goes by their titles."""
    if isinstance(value, list) and all(isinstance(each, dict) and "title" in each for each in value):
        return "; ".join(str(each["title"]) for each in value) or "none"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _plain(line: str) -> str:
    return _INLINE.sub(lambda found: found[1] or found[2] or "", line).strip()


def _ended(text: str, mark: str) -> str:
    return text if text.rstrip("\"'”)*_").endswith(tuple(".!?:;…。！？")) else text + mark
