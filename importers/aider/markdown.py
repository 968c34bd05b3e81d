"""Telling apart the three voices in aider's Markdown: the person, the model and aider itself."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

RUN_START = re.compile(r"^# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)\s*$", re.MULTILINE)
TOKENS = re.compile(r"Tokens: (?>.*? sent, ).* received")

Voice = Literal["prompt", "answer", "output"]

_MARK = re.compile(r"(####|>)(?: |$)")
_LAST_LINE_OF_OUTPUT = re.compile(r"\S  $")
_THINKING_TAG = r"(?:thinking-content-[0-9a-f]{32}|think)"
_THINKING_START = re.compile(rf"\s*<{_THINKING_TAG}>")
_THINKING_END = re.compile(rf"</{_THINKING_TAG}>")


@dataclass
class Passage:
    """Neighbouring lines in one voice, without their marks. `start` counts from the run's heading."""

    voice: Voice
    start: int
    lines: list[str]

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip("\n")


def runs(lines: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    """Each run's start time as it is written, and its lines."""
    started, run = "", list[str]()
    for line in lines:
        if heading := RUN_START.match(line):
            if started:
                yield started, run
            started, run = heading[1], []
        else:
            run.append(line.rstrip("\r\n"))
    if started:
        yield started, run


def passages(lines: list[str]) -> list[Passage]:
    # aider ends its own lines with two spaces, unless an editor has trimmed them since.
    trimmed = not any(_MARK.match(line) and line.endswith("  ") for line in lines)
    found: list[Passage] = []
    spill_end = -1
    for number, line in enumerate(lines):
        last = found[-1].voice if found else None
        after_blank = number == 0 or not lines[number - 1].strip()
        mark = _MARK.match(line)
        voice: Voice = "answer"
        if number <= spill_end:
            voice, line = "output", line.rstrip()
        elif mark and (after_blank or last != "answer"):
            rest = line[mark.end() :].rstrip()
            if trimmed or line.endswith("  "):
                voice, line = "prompt" if mark[1] == "####" else "output", rest
            # An answer is set off by a blank line. Only there may an unfinished `>` line be its quote.
            elif mark[1] == ">" and (last is None or not after_blank or TOKENS.match(rest)):
                voice, line, spill_end = "output", rest, _spill_end(lines, number)
        if voice == "answer" and last != "answer" and not line.strip():
            continue
        if voice == last and not (voice == "prompt" and after_blank):
            found[-1].lines.append(line)
        else:
            found.append(Passage(voice, number, [line]))
    return found


def _spill_end(lines: list[str], start: int) -> int:
    """Where an output of many lines ends: only its first has the mark, and only its last the spaces."""
    for number in range(start + 1, len(lines)):
        if _LAST_LINE_OF_OUTPUT.search(lines[number]):
            return start if lines[number].startswith("#### ") else number
    return len(lines)  # It is still being written.


def split_answer(text: str) -> tuple[str, str]:
    """The model's thoughts, and the answer after them. Some providers leave out the opening tag."""
    start, end = _THINKING_START.match(text), _THINKING_END.search(text)
    if start and not end:  # It was interrupted.
        return text[start.end() :].strip(), ""
    if end and (start or (text[: end.start()].endswith("\n") and "<think" not in text[: end.start()])):
        return text[start.end() if start else 0 : end.start()].strip(), text[end.end() :].strip("\n")
    return "", text
