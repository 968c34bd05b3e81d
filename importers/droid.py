"""Factory Droid: a JSONL file for each session, and beside it a file of settings with its tokens."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from smithd.formats import Amendment, Format, NewSession, Record, Source, State, Update, Usage
from smithd.formats.blocks import block_text, content_text, joined, without_elements
from smithd.model import Action, JsonObject, Stopped

from .common.anthropic_blocks import add_reply, blocks_of
from .common.branches import read_branching
from .common.fields import BadRecord, as_count, as_flag, as_integer, as_object, as_text, digest, required_text
from .common.logs import from_first_message, object_beside, resume_command
from .common.places import moved
from .common.times import parse_time
from .common.tools import OpenCalls, parsed_arguments
from .common.turns import Turn

_SETTINGS = ".settings.json"
_SILENT = ("todo_state", "agent_turn_outcome", "session_end")
_ACTIONS: dict[str | None, Action] = {"Execute": "run", "FetchUrl": "fetch"}
_COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheCreationTokens")
_EXIT_CODE = re.compile(r"\[Process exited with code (-?\d{1,10})\]\s*$")
_CANCELLED = re.compile(r"(?:Error: )?Tool (?:cancelled:|execution (?:cancelled by user|was interrupted))")
_INTERRUPTIONS = ("Request interrupted by user", "Request cancelled by user")
_ERROR = re.compile(r"(?:\w+ )?Error:")
_ATTACHED = re.compile(r"Contents of .* \(lines ")


def detect(source: Source) -> bool:
    return any(
        (line.get("type") == "session_start" and "id" in line and "title" in line)
        or (source.filename.endswith(_SETTINGS) and ("tokenUsage" in line or "autonomyMode" in line))
        for line in source.head[:1]
    )


def read(source: Source, state: State) -> Iterator[Record]:
    if source.filename.endswith(_SETTINGS):
        return _read_settings(source)
    return read_branching(source, state, lambda *its: _Reader(*its).convert, _link, by_prompts=True)


def _link(line: JsonObject) -> tuple[str | None, str | None]:
    return as_text(line.get("id")), as_text(line.get("parentId"))


def _read_settings(source: Source) -> Iterator[Record]:
    """New totals, for the trace that bears them. The log is read only as far as that."""
    log = source.beside(source.path.with_name(source.filename.removesuffix(_SETTINGS) + ".jsonl"))
    if not log:
        return
    state = State()
    for _ in from_first_message(log, state, _Reader(log, state).convert):
        if "bearer" in state:
            break
    for settings in source.records() if "session" in state else ():
        yield Update(id=state["session"])
        if "bearer" in state:
            yield Amendment(session=state["session"], id=state["bearer"], usage=_usage(settings))


def _usage(settings: JsonObject) -> Usage:
    """The session's own: neither a fork's copied turns nor subagents count in it."""
    return Usage(*(as_count(as_object(settings.get("tokenUsage")).get(key)) for key in _COUNTS))


class _Reader:
    """The state holds the `session`, whether it is a `subagent`, and its open `calls`.

    `copied_to` is a fork's last copied line, until that has come. `bearer` is the first reply after it,
    which gets all the tokens.
    """

    def __init__(self, source: Source, state: State) -> None:
        self._source = source
        self._state = state
        self._settings = object_beside(source, source.path.with_suffix(_SETTINGS), "count of tokens")

    def convert(self, line: JsonObject) -> Sequence[Record]:
        kind, state = line.get("type"), self._state
        if kind == "session_start":
            return [self._session(line)]
        if kind not in ("message", "compaction_state"):
            if kind not in _SILENT:
                self._source.unknown(kind)
            return []
        if "session" not in state:
            raise BadRecord("no header with the session's id comes before it")
        message = as_object(line.get("message"))
        model = as_text(message.get("modelId")) or as_text(self._settings.get("model"))
        id = as_text(line.get("id")) or digest(str(line))
        turn = Turn(state["session"], id, parse_time(line.get("timestamp")), model)
        calls = OpenCalls(state.setdefault("calls", {}))
        blocks = blocks_of(self._source, message.get("content"))
        if kind == "compaction_state":
            # A change of provider writes the whole conversation out again as its summary.
            if line.get("summaryKind") != "provider_switch_serialization":
                turn.say("system", line.get("summaryText"), "summary")
        elif required_text(message, "role") == "assistant":
            add_reply(turn, blocks, lambda block: _call(turn, block, calls))
            if turn.traces and not state.get("copied_to") and state.setdefault("bearer", turn.id) == turn.id:
                turn.spend(_usage(self._settings), summed=True)
        else:
            for block in blocks:
                if block.get("type") == "tool_result":
                    _result(turn, block, calls)
            self._words(turn, message, blocks)
        if state.get("copied_to") == turn.id:
            del state["copied_to"]
        return turn.traces

    def _session(self, header: JsonObject) -> NewSession:
        if not (id := as_text(header.get("id"))):
            raise BadRecord("the header's `id` is missing or not text")
        caller, origin = as_text(header.get("callingSessionId")), as_text(header.get("parent"))
        if "session" not in self._state:
            self._state["copied_to"] = as_text(header.get("forkedAtMessageId"))
        self._state.update(session=id, subagent=bool(caller))
        titles = (as_text(header.get(key)) for key in ("sessionTitle", "title"))
        return NewSession(
            id=id,
            title=next((title for title in titles if title not in (None, "New Session")), None),
            cwd=as_text(header.get("lastCwd")) or as_text(header.get("cwd")),
            parent=caller,
            metadata={"forked_from": origin} if origin else None,
        )

    def _words(self, turn: Turn, message: JsonObject, blocks: list[JsonObject]) -> None:
        """Droid's own notices have the role `user` too."""
        texts = [without_elements(block_text(block), ("system-reminder",)) for block in blocks]
        text = joined([*texts[:1], *(each for each in texts[1:] if not _ATTACHED.match(each))])
        ran, shown_to = as_object(parsed_arguments(text)), message.get("visibility")
        if ran.get("type") == "bash_result":
            call = turn.own_command(required_text(ran, "command"))
            output = joined([as_text(ran.get("stdout")), as_text(ran.get("stderr"))])
            turn.result(call, output, exit_code=as_integer(ran.get("exitCode")))
        elif text in _INTERRUPTIONS:
            turn.interruption(text)
        elif shown_to in ("user_only", "both") and _ERROR.match(text) and "interactionMode" not in message:
            turn.failure(text)
        elif shown_to in ("user_only", "llm_only") or message.get("role") != "user":
            turn.say("system", text, name="droid")
        else:
            turn.prompt(text, to_subagent=self._state["subagent"])


def _call(turn: Turn, block: JsonObject, calls: OpenCalls) -> None:
    name = as_text(block.get("name"))
    calls.add(turn.call(name, as_text(block.get("id")), block.get("input"), _ACTIONS.get(name)))


def _result(turn: Turn, block: JsonObject, calls: OpenCalls) -> None:
    text, call_id = content_text(block.get("content")), as_text(block.get("tool_use_id"))
    failed, exited = as_flag(block.get("is_error")), _EXIT_CODE.search(text[-100:])
    if failed is None and not exited:  # Older versions flag only failures.
        failed = text.startswith("Error:")
    stopped: Stopped | None = "interrupted" if _CANCELLED.match(text) else None
    code = int(exited[1]) if exited else None
    id = f"{turn.id}:{call_id}"
    turn.traces.append(
        calls.result(
            turn.session, id, turn.time, call_id, text, failed=failed, exit_code=code, stopped=stopped
        )
    )


def locations(environment: Mapping[str, str]) -> list[Path]:
    return [moved(environment, "FACTORY_HOME_OVERRIDE", "") / ".factory/sessions"]


FORMAT = Format(
    name="droid",
    title="Factory Droid",
    detect=detect,
    read=read,
    locations=locations,
    variables=("FACTORY_HOME_OVERRIDE",),
    scratch=("*.settings.json.bak",),
    resume=lambda session: resume_command(session, "droid", "--resume"),
    appends=True,
    forks_repeat=True,
    passed_for=("jsonl", "anthropic"),
)
