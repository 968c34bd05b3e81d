"""What OpenClaw adds to pi's entries: chats, and prompts that are not the person's."""

import re
from collections.abc import Callable, Mapping
from typing import ClassVar, NamedTuple

from smithd.formats import NewSession, Source, State
from smithd.formats.blocks import content_text, joined, placeholder
from smithd.model import Action, JsonObject

from ..common.fields import as_list, as_object, as_text, digest
from ..common.pi_entries import EntryReader
from ..common.turns import Turn

# What the gateway puts in front of a message: facts of its channel and sender, and the time.
_PREAMBLE = re.compile(
    r"(?:[^\n]*(?:\(untrusted[^\n)]*\):|⟦openclaw:ctx⟧)\n```json\n(?>.*?\n```)\s*"
    r"|<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>(?>.*?<<<END_OPENCLAW_INTERNAL_CONTEXT>>>)\s*"
    r"|\[[A-Z][a-z]{2} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]*\] *)*+",
    re.DOTALL,
)
_TRAILER = re.compile(r"^(?:Context: ⟦openclaw:ctx⟧$|Untrusted context \(metadata)", re.MULTILINE)
_AUTOMATIC = {
    "heartbeat": (
        "[OpenClaw heartbeat poll]",
        "Read HEARTBEAT.md if it exists",
        "Follow the heartbeat monitor scratch context",
        "Run the following periodic tasks (only those due",
    ),
    "cron": ("[cron:", "[OpenClaw cron wake]"),
    "peer": ("[Inter-session message]",),
    "gateway": (
        "[OpenClaw exec completion]",
        "[OpenClaw session event]",
        "A new session was started via /new",
    ),
}
_PROVENANCES = {"inter_session": "peer", "internal_system": "gateway"}


class Chat(NamedTuple):
    """What the index or the database says of a session."""

    id: str
    # It names a lasting chat, such as `agent:main:main`, which may have one session after another.
    key: str | None = None
    title: str | None = None
    parent: str | None = None
    forked_from: str | None = None


class Reader(EntryReader):
    """The state also holds whether the chat is a `group`, and a digest of the last `reply`."""

    actions: ClassVar[Mapping[str | None, Action]] = {"exec": "run", "sessions_spawn": "delegate"}

    def __init__(self, source: Source, state: State, chat_of: Callable[[str], Chat]) -> None:
        super().__init__(source, state)
        self.chat_of = chat_of

    def describe(self, session: NewSession) -> None:
        chat = self.chat_of(session.id or "")
        session.id, session.title, session.parent = chat.id, chat.title, chat.parent
        if chat.forked_from:
            session.metadata = {"forked_from": chat.forked_from}
        if chat.key:
            session.metadata = (session.metadata or {}) | {"session_key": chat.key}
            self.state["group"] = bool({"group", "channel", "room"} & set(chat.key.split(":")[2:-1]))

    def prompt(self, turn: Turn, message: JsonObject, text: str) -> None:
        own = as_object(message.get("__openclaw"))
        text = _TRAILER.split(_PREAMBLE.sub("", text, count=1), maxsplit=1)[0].rstrip()
        text = joined([text, *map(_attachment, map(as_object, as_list(own.get("media"))))])
        if text.startswith("[Subagent Context]"):
            turn.prompt(text.partition("\n[Subagent Task]")[2].lstrip(": \n") or text, to_subagent=True)
        elif speaker := _automatic_speaker(message, text):
            turn.say("system", text, name=speaker)
        # Outside groups, the person is no owner either until they have set themselves up as one.
        elif self.state.get("group") and own.get("senderIsOwner") is False:
            turn.say("system", text, name="group member", metadata={"sender": as_text(own.get("senderName"))})
        else:
            super().prompt(turn, message, text)

    def reply(self, turn: Turn, message: JsonObject) -> None:
        """What was sent to a channel is logged once more, by a made-up model."""
        said = digest(content_text(message.get("content")).strip())
        if turn.model != "delivery-mirror":
            self.state["reply"] = said
        elif said == self.state.get("reply"):
            return
        if message.get("provider") == "openclaw":
            turn.model = None
        super().reply(turn, message)


def _automatic_speaker(message: JsonObject, text: str) -> str | None:
    if "<<<EXTERNAL_UNTRUSTED_CONTENT" in text and "SECURITY NOTICE" in text:
        return "hook"
    by_text = (name for name, starts in _AUTOMATIC.items() if text.startswith(starts))
    return next(by_text, None) or _PROVENANCES.get(str(as_object(message.get("provenance")).get("kind")))


def _attachment(media: JsonObject) -> str:
    name = as_text(media.get("fileName") or media.get("path")) or ""
    return f"{placeholder(media.get('contentType'))} {name}".rstrip()
