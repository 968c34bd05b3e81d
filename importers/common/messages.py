"""One message of a generic log, under whichever of the common names its fields have."""

import functools
import re
import unicodedata
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from smithd.formats import NewTrace, Source, Usage
from smithd.formats.blocks import block_text, joined, without_media
from smithd.formats.lines import parse_json
from smithd.model import JsonObject, Kind
from smithd.text import one_line

from .fields import BadRecord, as_count, as_flag, as_list, as_object, as_text, one_or_many
from .responses import as_message, is_item
from .times import time_or_warning
from .tools import OpenCalls, tool_call


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Names are in lower case, without punctuation or spaces. Of several in one record, the first listed counts.
_SPELLINGS = {
    "user": "user human me you customer prompter usermessage humanmessage",
    "assistant": "assistant ai bot gpt chatgpt claude gemini bard bing model llm agent chatbot"
    " assistantmessage aimessage functioncall toolcall",
    "system": "system developer sys systemmessage",
    "tool": "tool function observation toolresult toolresponse functionresponse toolmessage ipython",
}
_ROLES = {spelling: role for role, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_ROLE = _names("role speaker sender from author who actor type")
_TEXT = _names("content text message value body msg utterance")
_TIME = _names("timestamp createdat time ts datetime date created createtime sentat")
SESSION = _names("sessionid session conversationid conversation convid chatid chat threadid thread")
MESSAGE_LISTS = _names(
    "messages conversations conversation history turns chat dialog dialogue data items records sessions"
)
_LONGEST_NAME = 200
# Open models put their reasoning before the answer.
_THOUGHT = re.compile(r"\s*<(think|thinking)>(.*?)</\1>\s*", re.DOTALL)


@functools.lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).lower()))


def known_role(name: Any) -> str | None:
    return _ROLES.get(_plain(name)) if isinstance(name, str) and len(name) < _LONGEST_NAME else None


class Fields:
    """A record's fields, to be taken out by any spelling of their names."""

    def __init__(self, record: JsonObject) -> None:
        self.rest = dict(record)
        self._keys = {_plain(key): key for key in record}

    def keys(self, names: tuple[str, ...], kind: Any = object) -> list[str]:
        """The record's own spellings of those names that it has, with a value of this kind."""
        found = [self._keys[name] for name in names if name in self._keys]
        return [key for key in found if self.rest.get(key) is not None and isinstance(self.rest[key], kind)]

    def take(self, names: tuple[str, ...], kind: Any = object) -> Any:
        keys = self.keys(names, kind)
        return self.rest.pop(keys[0]) if keys else None

    def label(self, *names: str) -> str | None:
        """An id or a name, which may be a number."""
        value = self.take(names, str | int | float)
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        return None if value is None else str(value).strip()[:_LONGEST_NAME] or None

    def time(self, source: Source) -> datetime | None:
        """An unclear time is reported, and stays among the rest."""
        keys = self.keys(_TIME)
        day, clock = self.keys(("date",), str), self.keys(("time",), str)
        if day and clock and keys[0] == clock[0] and ":" in self.rest[clock[0]][:3]:
            keys, value = day + clock, f"{self.rest[day[0]]} {self.rest[clock[0]]}"
        elif keys and self.rest[keys[0]] != "":
            keys, value = keys[:1], self.rest[keys[0]]
        else:
            return None
        if time := time_or_warning(source, keys[0], value):
            for key in keys:
                del self.rest[key]
        return time

    def usage(self, source: Source) -> Usage | None:
        """An unclear count is reported, and stays among the rest."""
        if not (keys := self.keys(("usage",), dict)):
            return None
        counts, unclear = Fields(self.rest[keys[0]]), []

        def count(fields: Fields, *names: str) -> int:
            value = fields.take(names)
            if value and not as_count(value) and str(value).strip("0. "):
                unclear.append(value)
            return as_count(value)

        # OpenAI counts cached tokens as part of the prompt, and Anthropic apart from it.
        details = Fields(counts.take(("prompttokensdetails", "inputtokensdetails"), dict) or {})
        cached = count(details, "cachedtokens")
        usage = Usage(
            max(count(counts, "prompttokens", "inputtokens") - cached, 0),
            count(counts, "completiontokens", "outputtokens"),
            cached or count(counts, "cachereadinputtokens"),
            count(counts, "cachecreationinputtokens"),
        )
        if unclear:
            source.warn(
                f"the token count {one_line(repr(unclear[0]), 30)} is no plain number", of_record=True
            )
        elif usage != Usage():
            del self.rest[keys[0]]
        return None if usage == Usage() else usage

    def about_session(self) -> dict[str, Any]:
        """The session's title, folder and project, as far as they are given."""
        about = {"title": self.label("title"), "cwd": self.take(("cwd",), str)}
        project = self.take(("project",), str)
        # A path is looked up like a folder, to find its repository.
        about["cwd" if project and project.startswith("/") and not about["cwd"] else "project"] = project
        return {key: value for key, value in about.items() if value}

    def metadata(self) -> JsonObject | None:
        own = self.take(("metadata",), dict) or {}
        rest = {key: value for key, value in self.rest.items() if value is not None}
        return without_media(own | rest) or None


class Piece(Struct):
    """What becomes one trace. A call's `content` is its arguments."""

    kind: Kind
    content: Any
    name: str | None = None
    call_id: str | None = None
    failed: bool | None = None


class Message(Struct, kw_only=True):
    role: str
    pieces: list[Piece]
    session: str | None = None
    id: str | None = None
    time: datetime | None = None
    model: str | None = None
    usage: Usage | None = None
    metadata: JsonObject | None = None
    # What it says of its session: see `Fields.about_session`.
    about: dict[str, Any] = {}


def is_turn(record: Any) -> bool:
    """Whether it is something that a person or a model said."""
    if not isinstance(record, dict):
        return False
    fields = _unwrapped(record)
    has_text = bool(fields.keys(_TEXT, str | list))
    return has_text and known_role(_take_role(fields)) in ("user", "assistant")


def read_message(source: Source, record: Any) -> Message:
    if not isinstance(record, dict):
        raise BadRecord("a message is not an object")
    fields = _unwrapped(as_message(record) if is_item(record) else record)
    if not (spelling := _take_role(fields)):
        raise BadRecord(f"a message has no role (under {', '.join(_ROLE)})")
    role = known_role(spelling) or spelling
    pieces = [Piece("thinking", fields.take(("reasoningcontent", "reasoning", "thinking"), str))]
    calls = [*(fields.take(("toolcalls",), list) or []), fields.take(("functioncall",), dict)]
    if not (
        any(calls) or pieces[0].content or any(_plain(key) in (*_TEXT, "refusal") for key in fields.rest)
    ):
        raise BadRecord(f"a message has no text (under {', '.join(_TEXT)})")
    content = fields.take(_TEXT)
    content = fields.take(("refusal",), str) if content is None else content
    if _plain(spelling) in ("functioncall", "toolcall"):
        pieces += _written_calls(content)
    elif role == "tool" and not any(as_object(b).get("type") == "tool_result" for b in as_list(content)):
        name, call_id = fields.label("name", "toolname"), fields.label("toolcallid", "callid")
        pieces.append(Piece("tool_result", _text(content), name, call_id, fields.take(("iserror",), bool)))
    elif role == "assistant" and isinstance(content, str) and (thought := _THOUGHT.match(content)):
        pieces += [Piece("thinking", thought[2].strip()), Piece("message", content[thought.end() :])]
    else:
        pieces += _blocks(content)
    pieces += [_call(call) for call in calls if call and isinstance(call, dict)]
    return Message(
        role=role,
        pieces=[piece for piece in pieces if piece.kind.startswith("tool") or (piece.content or "").strip()],
        session=fields.label(*SESSION),
        id=fields.label("id", "messageid", "uuid", "msgid"),
        time=fields.time(source),
        model=fields.take(("model",), str),
        usage=fields.usage(source),
        about=fields.about_session(),
        metadata=fields.metadata(),
    )


def traces_of(
    message: Message, session: str, link: str, time: datetime | None, calls: dict[str, Any]
) -> list[NewTrace]:
    """Their ids start with `link`. `calls` are the session's open ones, and are updated."""
    traces, open_calls = [], OpenCalls(calls)
    for number, piece in enumerate(message.pieces):
        id = f"{link}.{number}" if number else link
        if piece.kind == "tool_call":
            trace = tool_call(session, id, time, piece.name, piece.call_id or id, piece.content)
            open_calls.add(trace)
        elif piece.kind == "tool_result":
            # With no id, a result answers the oldest open call of its tool.
            waiting = (call for call, (name, _) in calls.items() if piece.name in (None, name))
            call_id = piece.call_id or next(waiting, None)
            trace = open_calls.result(session, id, time, call_id, piece.content, failed=piece.failed)
            trace.name = trace.name or piece.name
        else:
            trace = NewTrace(
                session=session, id=id, role=message.role, content=piece.content, created_at=time
            )
            trace.kind = None if piece.kind == "message" else piece.kind
        trace.model = message.model if trace.role == "assistant" else None
        traces.append(trace)
    if not traces:
        return []
    own_id = {"id": message.id} if message.id else {}
    traces[0].usage, traces[0].metadata = message.usage, own_id | (message.metadata or {}) or None
    return traces


def _unwrapped(record: JsonObject) -> Fields:
    """The fields, also where the message is inside an envelope, such as an API's response."""
    choices = as_list(record.get("choices"))
    if choices and (chosen := as_object(as_object(choices[0]).get("message"))):
        return Fields(record | {"choices": choices[1:] or None} | chosen)
    for key in ("message", "data"):
        inner = as_object(record.get(key))
        if "content" in inner or "text" in inner:
            return Fields(record | {key: None} | inner)
    return Fields(record)


def _take_role(fields: Fields) -> str | None:
    """A known role under any name, or else whatever names the speaker."""
    names = {}
    for key in fields.keys(_ROLE):
        value = fields.rest[key]
        name = as_text(value.get("role") if isinstance(value, dict) else value)
        if name and name.strip() and (_plain(key) != "type" or known_role(name)):
            names[key] = name.strip()[:_LONGEST_NAME]
    if not names:
        return None
    key = next((key for key in names if _plain(key) == "role" or known_role(names[key])), next(iter(names)))
    if isinstance(fields.rest[key], str):
        del fields.rest[key]
    return names[key]


def _text(content: Any) -> str:
    """Content of an unknown shape is kept as JSON."""
    if isinstance(content, list):
        return joined(map(_text, content))
    if content is None or isinstance(content, str):
        return content or ""
    if as_object(content).get("text") == "" or content in ({"type": "text"}, {"type": "text", "text": None}):
        return ""
    return block_text(content) or msgspec.json.encode(without_media(content)).decode()


def _blocks(content: Any) -> list[Piece]:
    pieces: list[Piece] = []
    for block in one_or_many(content):
        kind = as_text(as_object(block).get("type")) or ""
        if kind.endswith("tool_use"):
            pieces.append(_call(block))
        elif kind.endswith("tool_result"):
            call_id, failed = as_text(block.get("tool_use_id")), as_flag(block.get("is_error"))
            pieces.append(Piece("tool_result", _text(block.get("content")), None, call_id, failed))
        elif kind in ("thinking", "redacted_thinking"):
            pieces.append(Piece("thinking", as_text(block.get("thinking"))))
        elif pieces and pieces[-1].kind == "message":
            pieces[-1].content = joined([pieces[-1].content, _text(block)])
        else:
            pieces.append(Piece("message", _text(block)))
    return pieces


def _call(call: JsonObject) -> Piece:
    function = as_object(call.get("function") or call.get("custom")) or call
    arguments = next((function[key] for key in ("arguments", "input", "args") if key in function), None)
    return Piece("tool_call", arguments, as_text(function.get("name")), as_text(call.get("id")))


def _written_calls(content: Any) -> list[Piece]:
    """ShareGPT's calls: JSON in a string."""
    try:
        value = parse_json(content) if isinstance(content, str) else content
    except ValueError:
        value = content  # It is still what the model wrote.
    return [
        _call(call) if "name" in as_object(call) else Piece("tool_call", call) for call in one_or_many(value)
    ]
