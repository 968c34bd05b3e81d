"""Goose's messages as traces. Its database and its files hold the same blocks."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import astuple

from smithd.formats import NewSession, NewTrace, Source, Usage
from smithd.formats.actions import action_of
from smithd.formats.blocks import block_text, joined
from smithd.model import Action, JsonObject, Stopped

from ..common.fields import as_count, as_flag, as_integer, as_list, as_object, as_text
from ..common.times import parse_time
from ..common.tools import OpenCalls, parsed_arguments
from ..common.turns import Turn, mark_summed
from ..common.uploads import upload

TOTALS = [f"accumulated_{kind}_tokens" for kind in ("input", "output", "cache_read", "cache_write")]
_USAGE = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
# The database makes up such an id for a message that has none, so the old file lacks it.
_MADE_UP_ID = re.compile(r"msg_.+_.+")
_SUBAGENT_HEADER = re.compile(r"^Subagent ID: \S+\s+")
_AFTER_SUMMARY = ("Your context was compacted", "The previous message ")
_ACTIONS: dict[str, Action] = {
    "text_editor": "edit",
    "tree": "search",
    "analyze": "search",
    "read_image": "read",
    "delegate": "delegate",
    "todo__todo_write": "plan",
}
_STOPS: dict[str, Stopped] = {
    "The user has declined to run": "refused",
    "Tool call was cancelled": "interrupted",
    "Tool call was interrupted": "interrupted",
}
_EMPTY_BLOCKS = (
    "actionRequired",
    "contextLengthExceeded",
    "conversationCompacted",
    "redactedThinking",
    "summarizationRequested",
    "toolConfirmationRequest",
)


def traces_of(
    source: Source, session: NewSession, info: JsonObject, messages: list[JsonObject]
) -> list[NewTrace]:
    traces: list[NewTrace] = []
    calls, numbers = OpenCalls({}), Counter[str]()
    usual_model = as_text(as_object(parsed_arguments(info.get("model_config_json"))).get("model_name"))
    prompts = {_text(each) for each in messages if each.get("role") == "user" and not _is_hidden(each)}
    for message, following in zip(messages, [*messages[1:], {}], strict=False):
        role, metadata = message.get("role"), as_object(message.get("metadata"))
        if not as_text(role) or not isinstance(message.get("content"), list):
            source.skip(f"a message of the session {info['id']} has no `role` or no list as its `content`")
            continue
        if not (id := as_text(message.get("id"))) or _MADE_UP_ID.fullmatch(id):
            id = f"{role}-{message.get('created')}"
        numbers[id] += 1  # The pieces of one reply share an id.
        inference = as_object(metadata.get("inference"))
        model = as_text(inference.get("resolvedModel") or inference.get("requestedModel")) or usual_model
        turn = Turn(session.id or "", f"{id}.{numbers[id]}", parse_time(message.get("created")), model)
        text = _text(message)
        if role == "assistant":
            if not _is_hidden(message):
                _reply(turn, message, text)
        elif not _is_hidden(message):
            turn.prompt(_SUBAGENT_HEADER.sub("", text), to_subagent=info.get("session_type") == "sub_agent")
        elif _is_hidden(following) and _text(following).startswith(_AFTER_SUMMARY):
            turn.say("system", text, "summary")
        elif not metadata.get("turnContext") and text not in prompts:  # A compaction repeats the last prompt.
            turn.say("system", text, name="goose")
        for block in map(as_object, message["content"]):
            _other_block(source, turn, calls, block)
        turn.spend(_usage(as_object(metadata.get("usage")), _USAGE))
        traces += turn.traces
    _spend_the_rest(session, traces, _usage(info, TOTALS))
    return traces


def _is_hidden(message: JsonObject) -> bool:
    return as_object(message.get("metadata")).get("userVisible") is False


def _is_for(block: JsonObject, audience: str) -> bool:
    return audience in (as_list(as_object(block.get("annotations")).get("audience")) or [audience])


def _text(message: JsonObject) -> str:
    return joined(
        as_text(block.get("text"))
        if block["type"] == "text"
        else upload(block.get("mimeType"), block.get("name"))
        for block in map(as_object, as_list(message.get("content")))
        if block.get("type") in ("text", "image", "document") and _is_for(block, "user")
    )


def _reply(turn: Turn, message: JsonObject, text: str) -> None:
    for block in map(as_object, message["content"]):
        if block.get("type") in ("thinking", "reasoning"):
            turn.say("assistant", block.get("thinking") or block.get("text"), "thinking")
    if text.startswith("Ran into this error:"):
        turn.failure(text)
    else:
        turn.say("assistant", text)


def _other_block(source: Source, turn: Turn, calls: OpenCalls, block: JsonObject) -> None:
    kind = block.get("type")
    if kind in ("toolRequest", "frontendToolRequest"):
        wrapped = as_object(block.get("toolCall"))
        call = as_object(wrapped.get("value", wrapped))
        name = as_text(call.get("name"))
        tool = (name or "").removeprefix("developer__")
        arguments = call.get("arguments") or wrapped.get("error")
        calls.add(turn.call(name, as_text(block.get("id")), arguments, _ACTIONS.get(tool) or action_of(tool)))
    elif kind == "toolResponse":
        turn.traces.append(_result(turn, calls, block))
    elif kind == "error":
        turn.failure(as_text(block.get("message")))
    elif kind == "systemNotification":
        if block.get("notificationType") not in ("thinkingMessage", "progressMessage"):
            turn.say("system", block.get("msg"), name="goose")
    elif kind not in ("text", "image", "document", "thinking", "reasoning", *_EMPTY_BLOCKS):
        source.unknown(kind)


def _result(turn: Turn, calls: OpenCalls, block: JsonObject) -> NewTrace:
    wrapped = as_object(block.get("toolResult"))
    value = wrapped.get("value", wrapped)
    fields = as_object(value)
    items = [as_object(item) for item in as_list(fields.get("content", value))]
    # An output may be there once for the model, and once more for the screen.
    items = [item for item in items if _is_for(item, "assistant")] or items
    texts = [block_text(item.get("resource", item)) for item in items]
    text = joined([*texts, as_text(wrapped.get("error"))])
    exit_code = as_integer(as_object(fields.get("structuredContent")).get("exit_code"))
    stopped = next((how for start, how in _STOPS.items() if start in text[: len(start) + 10]), None)
    result = calls.result(
        turn.session,
        f"{turn.id}:result{len(turn.traces)}",
        turn.time,
        as_text(block.get("id")),
        text,
        failed=True if wrapped.get("status") == "error" else as_flag(fields.get("isError")),
        exit_code=exit_code,
        stopped=stopped,
    )
    # Older versions report each command that could be started as a success.
    if result.action == "run" and result.success and exit_code is None:
        result.success = None
    return result


def _usage(counts: JsonObject, keys: Sequence[str]) -> Usage:
    """Goose's input includes the cached tokens."""
    sent, written, cache_read, cache_write = (as_count(counts.get(key)) for key in keys)
    return Usage(max(sent - cache_read - cache_write, 0), written, cache_read, cache_write)


def _spend_the_rest(session: NewSession, traces: list[NewTrace], totals: Usage) -> None:
    """What no message accounts for, such as a compaction's tokens, goes on the last reply."""
    start, rest = session.created_at, astuple(totals)
    for trace in traces:
        # A fork's totals leave out the older messages that it copied.
        if trace.usage and not (start and trace.created_at and trace.created_at < start):
            rest = tuple(max(left - used, 0) for left, used in zip(rest, astuple(trace.usage), strict=True))
    if any(rest) and traces:
        last = next((trace for trace in reversed(traces) if trace.role == "assistant"), traces[-1])
        last.usage = Usage(*map(sum, zip(rest, astuple(last.usage or Usage()), strict=True)))
        mark_summed(last)
