"""A request, which is a prompt and all of its answer, as records."""

import re
from collections import Counter
from datetime import timedelta
from typing import Any

from smithd.formats import NewSession, NewTrace, Usage
from smithd.formats.blocks import DOCUMENT, IMAGE, joined
from smithd.model import JsonObject

from ..common.fields import as_count, as_list, as_object, as_text, one_or_many
from ..common.times import parse_time
from ..common.turns import Turn
from ..common.workspaces import path_of
from .tools import add_call, markdown, pair

_CALL = "toolInvocationSerialized"
_EDITS = ("textEditGroup", "notebookEditGroup", "externalEdit")
_NOTICES = "confirmation elicitationSerialized hook info planReview pullRequest systemNotification warning"
_NOTICE_FIELDS = ("title", "message", "content", "description", "stopReason", "systemMessage")
# Buttons, progress, and other views of the edits.
_SILENT = """autoModeResolution clearToPreviousToolInvocation codeblockUri command disabledClaudeHooks
    elicitation extensions mcpServersInteractionRequired mcpServersStarting multiDiffData
    prepareToolInvocation progressMessage progressTask progressTaskSerialized treeData undoStop
    workspaceEdit"""
_ATTACHMENTS = ("file", "directory", "image", "paste")
# A value of `modelState`.
_CANCELLED = 2
# An edit is shown inside a code fence, which is empty in the text, and at first not closed.
_EMPTY_FENCE = re.compile(r"(?:\A|\n)(`{3,9})\w*\n+\1(?:\n|\Z)|\A\s*`{3,9}\w*\s*\Z")


class Request:
    """Traces are numbered by their kind, so that they keep their ids while the response grows."""

    def __init__(self, session: str, id: str, request: JsonObject) -> None:
        self._session, self._id, self._request = session, id, request
        self._result = as_object(request.get("result"))
        self._metadata = as_object(self._result.get("metadata"))
        self._time = parse_time(request.get("timestamp"))
        self._model = (as_text(request.get("modelId")) or "").removeprefix("copilot/") or None
        self._counts: Counter[str] = Counter()
        self._turns: list[Turn] = []
        self._text = ""
        # The latest call that edits, and whether its files are yet to be told.
        self._edit: NewTrace | None = None
        self._lacks_paths = False
        self.unknown: list[Any] = []

    def records(self) -> list[NewSession | NewTrace]:
        prompt = self._prompt()
        self._response()
        self._ending()
        answer = [trace for turn in self._turns for trace in turn.traces if turn.session == self._session]
        whole = Turn(self._session, f"{self._id}:say1", self._time, self._model)
        whole.traces = answer
        whole.spend(self._usage())
        elapsed = as_count(as_object(self._result.get("timings")).get("totalElapsed"))
        if answer and self._time:
            answer[-1].created_at = self._time + timedelta(milliseconds=elapsed)
        records: list[NewSession | NewTrace] = [*prompt, *answer]
        for agent in dict.fromkeys(x.session for x in self._turns if x.traces and x.session != self._session):
            records.append(NewSession(id=agent, parent=self._session, created_at=self._time))
            records += [trace for turn in self._turns if turn.session == agent for trace in turn.traces]
        return records

    def _next(self, kind: str, agent: Any = None) -> Turn:
        self._counts[kind] += 1
        session = f"{self._session}/{agent}" if as_text(agent) else self._session
        self._turns.append(Turn(session, f"{self._id}:{kind}{self._counts[kind]}", self._time, self._model))
        return self._turns[-1]

    def _prompt(self) -> list[NewTrace]:
        request, turn = self._request, Turn(self._session, self._id, self._time)
        message = request.get("message")
        text = as_text(message) or as_text(as_object(message).get("text")) or ""
        if request.get("isSystemInitiated"):
            turn.say("system", text, name="notification")
        elif request.get("confirmation"):  # The editor's words for a button that was pressed.
            turn.say("system", text, name="confirmation")
        else:
            variables = map(as_object, as_list(as_object(request.get("variableData")).get("variables")))
            turn.prompt(joined([text, *(_attachment(each, text) for each in variables)]))
        return turn.traces

    def _response(self) -> None:
        # The first versions saved plain text.
        listed = one_or_many(self._request.get("response") or [])
        parts = [x if isinstance(x, dict) else {"value": x} for x in listed]
        # An internal tool is one that another has called.
        parts = [x for x in parts if not str(x.get("toolId")).endswith("_internal")]
        rounds = map(as_object, as_list(self._metadata.get("toolCallRounds")))
        calls = [as_object(call) for each in rounds for call in as_list(each.get("toolCalls"))]
        own = [x for x in parts if x.get("kind") == _CALL and not x.get("subAgentInvocationId")]
        paired, unshown = pair(own, calls)
        for part in parts:
            if part.get("kind") != _CALL:
                self._part(part)
            else:
                self._call(part, {} if part.get("subAgentInvocationId") else paired.pop(0))
        for call in unshown:
            add_call(self._next("unshown"), {}, call, as_object(self._metadata.get("toolCallResults")))
        self._end_text()

    def _part(self, part: JsonObject) -> None:
        kind = part.get("kind")
        if kind in (None, "markdownContent", "markdownVuln"):
            self._text += markdown(part.get("content") or part)
        elif kind == "inlineReference":
            self._text += _reference(part)
        elif kind == "thinking":
            if thought := "".join(map(markdown, one_or_many(part.get("value")))).strip():
                self._end_text()
                self._next("think").say("assistant", thought, "thinking")
        elif kind in _EDITS:
            self._edited(part)
        elif kind == "questionCarousel":
            self._questions(part)
        elif kind in _NOTICES.split():
            self._end_text()
            text = joined(markdown(part.get(field)) for field in _NOTICE_FIELDS)
            self._next("notice").say("system", text, name="hook" if kind == "hook" else "notice")
        elif kind not in _SILENT.split():
            self.unknown.append(kind)

    def _end_text(self) -> None:
        text, self._text = _EMPTY_FENCE.sub("\n", self._text).strip(), ""
        if text:
            self._next("say").say("assistant", text)

    def _call(self, shown: JsonObject, call: JsonObject) -> None:
        self._end_text()
        turn = self._next("call", shown.get("subAgentInvocationId"))
        add_call(turn, shown, call, as_object(self._metadata.get("toolCallResults")))
        if turn.traces[0].action == "edit":
            self._edit, self._lacks_paths = turn.traces[0], not turn.traces[0].paths
        details = as_object(shown.get("toolSpecificData"))
        if details.get("kind") == "subagent" and (agent := as_text(shown.get("toolCallId"))):
            self._next("task", agent).prompt(details.get("prompt"), to_subagent=True)

    def _edited(self, part: JsonObject) -> None:
        """It belongs to the call before it, but in edit mode there are no calls."""
        if not (path := path_of(part.get("uri"))):
            return
        if self._edit is None:
            edits = [as_object(edit) for group in as_list(part.get("edits")) for edit in one_or_many(group)]
            text = joined(as_text(edit.get("text")) for edit in edits)
            self._next("edit").call("edit", None, {"path": path, "text": text})
        elif self._lacks_paths:
            self._edit.paths = list(dict.fromkeys([*(self._edit.paths or ()), path]))

    def _questions(self, part: JsonObject) -> None:
        self._end_text()
        questions = map(as_object, as_list(part.get("questions")))
        asked = joined(markdown(each.get("message") or each.get("title")) for each in questions)
        answers = []
        for answer in as_object(part.get("data")).values():
            values = answer.values() if isinstance(answer, dict) else [answer]
            answers += [as_text(each) for value in values for each in one_or_many(value)]
        self._next("question").say("assistant", asked)
        self._next("answer").prompt(joined(answers))

    def _ending(self) -> None:
        error = as_object(self._result.get("errorDetails"))
        state = as_object(self._request.get("modelState")).get("value")
        # A response that is still running is saved as cancelled too, but has no result yet.
        is_cancelled = self._request.get("isCanceled") or state == _CANCELLED
        if error.get("code") == "canceled" or (is_cancelled and self._result):
            self._next("end").interruption()
        elif error:
            self._next("end").failure(as_text(error.get("message")))

    def _usage(self) -> Usage:
        """Each version has its own place for it."""
        if totals := [as_object(each) for each in as_list(self._request.get("modelTotals"))]:
            given, cached, output = (
                sum(as_count(each.get(key)) for each in totals)
                for key in ("inputTokens", "cachedTokens", "outputTokens")
            )
            return Usage(max(given - cached, 0), output, cached)
        places = self._request, as_object(self._result.get("usage")), self._metadata
        return Usage(
            max(as_count(each.get("promptTokens")) for each in places),
            max(as_count(each.get("completionTokens") or each.get("outputTokens")) for each in places),
        )


def _attachment(variable: JsonObject, text: str) -> str | None:
    """The editor adds some itself, such as the open file, and the text names others."""
    kind, name = variable.get("kind"), as_text(variable.get("name")) or ""
    if kind not in _ATTACHMENTS or str(variable.get("id")).startswith("vscode.") or f"#{name}" in text:
        return None
    return as_text(variable.get("code")) or f"{IMAGE if kind == 'image' else DOCUMENT} {name}"


def _reference(part: JsonObject) -> str:
    """A file or symbol that is named within a sentence."""
    target = as_object(part.get("inlineReference"))
    path = path_of(target.get("uri") or target) or ""
    name = as_text(part.get("name")) or as_text(target.get("name")) or re.split(r"[/\\]", path)[-1]
    return f"`{name}`" if name else ""
