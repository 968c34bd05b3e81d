"""A task's `api_conversation_history.json`, in which the person's words lie in tags among much else."""

import re
from datetime import datetime

from smithd.formats import NewTrace, Source
from smithd.formats.blocks import IMAGE, block_text, content_text, inside, without_elements
from smithd.model import JsonObject, Stopped

from ..common.anthropic_blocks import add_reply, blocks_of
from ..common.fields import as_object, as_text, digest
from ..common.tools import parsed_arguments
from ..common.turns import Turn
from .tools import ACTIONS, SPEECH, named_files, spoken, written_blocks

_TAGGED = r"<(?P<tag>task|feedback|user_message|answer)>\n?(?P<words>.*?)\n?(?:</(?P=tag)>$|\Z)"
_WORDS = re.compile(_TAGGED, re.DOTALL | re.MULTILINE)
# A file that a tool prints may have such tags too.
_WORDS_IN_OUTPUT = re.compile(
    rf"(?:^The user [^\n]*|\ACommand is still running.*?)\n{_TAGGED}", re.DOTALL | re.MULTILINE
)
# What is added to a file, a folder or a page that the person mentions.
_MENTION = re.compile(r" \(see below for [a-z ]{1,30}\)")
_RESULT = re.compile(r"\[(\w+)\b.*?\] Result:\s*", re.DOTALL)
_CUT_OFF = re.compile(r"\[Response interrupted by ([^\]\n]*)\]\s*\Z")
_EXIT_CODE = re.compile(r"[Ee]xit code:? (-?\d{1,10})")
_FOLDER = re.compile(r"^# Current Work(?:ing|space) Directory \(((?:/|[a-zA-Z]:).*)\) Files", re.MULTILINE)
_FAILURES = ("The tool execution failed", "Unable to apply diff", "<error_details>", "Error")
_REFUSALS = ("The user denied this operation", "Skipping tool")
# Reminders, notes on resuming and the like, which only the model sees.
_BOILERPLATE = ("[", "<", "#", "(tool did not return anything)")
_INTERRUPTED = "Task was interrupted before this tool call"


class Conversation:
    def __init__(self, source: Source, session: str, is_subtask: bool) -> None:
        self._source = source
        self._session = session
        self._is_subtask = is_subtask
        self.folder: str | None = None
        self.turns: list[Turn] = []
        self.replies: list[Turn] = []
        self._model: str | None = None
        self._open: list[NewTrace] = []

    def add(self, place: int, message: JsonObject, time: datetime | None) -> None:
        if message.get("isTruncationMarker") or "role" not in message:
            return
        blocks = blocks_of(self._source, message.get("content"))
        # Messages have no ids, and the oldest no times. After a rewind, another takes the same place.
        stamp, calls = message.get("ts") or place, [block["id"] for block in blocks if "id" in block]
        id = digest(f"{stamp} {content_text(blocks)} {calls}")
        model = as_text(as_object(message.get("modelInfo")).get("modelId")) or self._model
        self.turns.append(turn := Turn(self._session, id, time, model))
        if message.get("isSummary"):
            turn.say("system", content_text(blocks), "summary")
        elif message["role"] == "assistant":
            self._reply(turn, blocks)
        else:
            for words in self._request(turn, blocks):
                # When a task is resumed, its last request is written again with more in it.
                self.turns.append(prompt := Turn(self._session, digest(f"{stamp} {words}"), time))
                prompt.prompt(words, to_subagent=self._is_subtask and place == 0)

    def _reply(self, turn: Turn, blocks: list[JsonObject]) -> None:
        self.replies.append(turn)
        self._open = []
        is_native = any(block.get("type") == "tool_use" for block in blocks)
        for block in blocks:
            cut = _CUT_OFF.search(text := block_text(block))
            if block.get("type") == "text" and not is_native:
                parts = written_blocks(text[: cut.start()] if cut else text)
            else:
                parts = [block]
            add_reply(turn, parts, lambda use: self._call(turn, use))
            if cut and cut[1] == "user":
                turn.interruption()

    def _call(self, turn: Turn, block: JsonObject) -> None:
        name, arguments = as_text(block.get("name")), block.get("input")
        if name in SPEECH:
            turn.say("assistant", spoken(arguments))
            return
        self._open.append(call := turn.call(name, as_text(block.get("id")), arguments, ACTIONS.get(name)))
        if call.action == "read":
            call.paths = call.paths or named_files(arguments)

    def _request(self, turn: Turn, blocks: list[JsonObject]) -> list[str]:
        """Add the results, and return what the person said."""
        said: list[str] = []
        # Of a result whose heading is a block of its own.
        awaited: NewTrace | None = None
        for block in blocks:
            is_native = block.get("type") == "tool_result"
            text = self._without_context(
                content_text(block.get("content")) if is_native else block_text(block)
            )
            call, awaited = awaited, None
            if is_native:
                call = self._take("call_id", block.get("tool_use_id"))
            if (is_native or not call) and (heading := _RESULT.match(text)):
                call, text = call or self._take("name", heading[1]), text[heading.end() :]
                if not (text or is_native):
                    awaited = call
                    continue
            words, rest = _split(text, _WORDS_IN_OUTPUT if call else _WORDS)
            said += words
            if call:
                _result(turn, call, rest, block.get("is_error") is True)
            elif text == IMAGE and said:
                said[-1] += f"\n{IMAGE}"
            elif not (words or is_native or text.startswith(_BOILERPLATE)):
                turn.say("system", text, name="cline")
        if awaited:
            turn.result(awaited, "")
        return said

    def _without_context(self, text: str) -> str:
        """It tells the folder and the model."""
        if (rest := without_elements(text, ("environment_details",))) != text:
            details = inside(text, "environment_details") or ""
            self._model = inside(details, "model") or self._model
            if found := _FOLDER.search(details):
                self.folder = found[1]
        return rest.strip()

    def _take(self, field: str, value: object) -> NewTrace | None:
        call = next((each for each in self._open if getattr(each, field) == value), None)
        self._open = [each for each in self._open if each is not call]
        return call


def _verdict(text: str) -> JsonObject:
    """Roo Code reports an approval, a refusal or an error in a line of JSON."""
    return as_object(parsed_arguments(text.partition("\n")[0])) if text.startswith('{"status":') else {}


def _split(text: str, pattern: re.Pattern[str]) -> tuple[list[str], str]:
    """The person's words in a text, and the rest of it."""
    if feedback := as_text(_verdict(text).get("feedback")):
        return [feedback], text
    if found := pattern.search(text):
        return [_MENTION.sub("", found["words"])], text[: found.start("tag") - 1] + text[
            found.end() :
        ].lstrip("\n")
    return [], text


def _result(turn: Turn, call: NewTrace, text: str, flagged: bool) -> None:
    status = _verdict(text).get("status")
    exited = _EXIT_CODE.search(text.partition("Output:")[0][:1000]) if call.action == "run" else None
    stopped: Stopped | None = None
    if status == "denied" or text.startswith(_REFUSALS):
        stopped = "refused"
    elif text.startswith(_INTERRUPTED):
        stopped = "interrupted"
    failed: bool | None = flagged or status == "error" or text.startswith(_FAILURES)
    if call.action == "run" and not failed:
        failed = None  # Only its exit code can tell.
    turn.result(call, text, failed=failed, exit_code=int(exited[1]) if exited else None, stopped=stopped)
