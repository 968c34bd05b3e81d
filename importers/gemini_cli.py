"""Gemini CLI: one JSON document for each session, or JSONL in which a message comes again as it grows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from smithd.formats import Format, NewSession, Record, Source, State, Usage
from smithd.model import JsonObject, Stopped

from .common.blocks import block_text, joined, placeholder, without_elements
from .common.fields import BadRecord, as_count, as_list, as_object, as_text, one_or_many
from .common.logs import from_first_message, object_beside, resume_command, second_hand, text_beside
from .common.times import parse_time
from .common.turns import Turn

_INJECTED = ("session_context", "hook_context")
_CONTINUATION = "System: Please continue."
_REFERENCED_FILES = "--- Content from referenced files ---"
_OWN_COMMAND = re.compile(
    r"I ran the following shell command:\n```sh\n(?>(.*?)\n```\s+This produced the following result:\n"
    r"```\n)(.*)\n```\s*",
    re.DOTALL,
)
# Only among the lines that close a result: a command may print the same words.
_EXIT_CODE = re.compile(
    r"\nExit Code: (-?\d{1,10})(?:\n(?:Signal: |Background PIDs: |Process Group PGID: |</).*)*\s*$"
)
_REFUSAL = re.compile(r"User (?:did not allow|denied)|denied by policy")
_LEFTOVER = re.compile(r"\.jsonl?\.(?:tmp|unreadable)-")


def detect(source: Source) -> bool:
    return _is_side_file(source) or any(map(_is_header, source.head[:1]))


def _is_header(record: JsonObject) -> bool:
    return "sessionId" in record and "projectHash" in record


def _is_side_file(source: Source) -> bool:
    """Whether it is one of the files that lie around the chats: prompt lists, checkpoints, tool output.

    Their folder is watched whole, to notice new projects. Some look like other formats' logs, so they are
    claimed here, and give nothing.
    """
    _, in_folder, below = source.path.as_posix().rpartition("/.gemini/tmp/")
    if in_folder and (below.split("/")[1:2] != ["chats"] or _LEFTOVER.search(below)):
        return True
    return source.path.name == "logs.json" and any(
        "sessionId" in prompt and "messageId" in prompt for prompt in source.head[:1]
    )


def read(source: Source, state: State) -> Iterator[Record]:
    if _is_side_file(source):
        return
    # Resuming a .json session carries it on in a .jsonl file, and leaves the old one behind.
    superseded = source.path.suffix == ".json" and source.path.with_suffix(".jsonl").is_file()
    for record in from_first_message(source, state, _Reader(source, state, superseded).convert):
        yield second_hand(record) if superseded else record


class _Reader:
    """The state holds the id of the `session`, and whether it is a `subagent`."""

    def __init__(self, source: Source, state: State, superseded: bool) -> None:
        self.source = source
        self.state = state
        self.superseded = superseded

    def convert(self, record: JsonObject) -> Sequence[Record]:
        if "sessionId" in record and "type" not in record:
            return [self.session(record), *self.update(record)]
        if "session" not in self.state:
            raise BadRecord("no header with the session's id comes before it")
        if "$set" in record:
            return self.update(as_object(record["$set"]))
        # What `$rewindTo` takes back was said all the same, and stays.
        return self.message(record) if "type" in record else []

    def session(self, header: JsonObject) -> NewSession:
        if not (id := as_text(header["sessionId"])):
            raise BadRecord("`sessionId` is empty or not text")
        session = NewSession(id=id, created_at=parse_time(header.get("startTime")))
        folder = self.source.path.parent
        self.state["subagent"] = header.get("kind") == "subagent"
        if self.state["subagent"] and folder.parent.name == "chats":
            # Only its folder names a subagent's parent.
            session.id, session.parent, folder = f"{folder.name}/{id}", folder.name, folder.parent
        if folder.name == "chats":
            session.cwd = self.project_root(folder.parent, header.get("projectHash"))
        self.state["session"] = session.id
        return session

    def project_root(self, project: Path, project_hash: Any) -> str | None:
        """A project's folder is named by the hash of its root, or by a short name."""
        if root := text_beside(self.source, project / ".project_root", "project").strip():
            return root
        listing = object_beside(self.source, project.parent.parent / "projects.json", "project")
        names = as_object(listing.get("projects"))
        by_hash = (root for root in names if sha256(root.encode()).hexdigest() == project_hash)
        by_name = (root for root, name in names.items() if name == project.name)
        return next(by_hash, None) or next(by_name, None)

    def update(self, fields: JsonObject) -> list[Record]:
        records: list[Record] = []
        if not self.superseded and (title := as_text(fields.get("summary"))):
            records.append(NewSession(id=self.state["session"], title=title))
        for number, message in enumerate(as_list(fields.get("messages")), 1):
            try:
                records += self.message(as_object(message))
            except (BadRecord, RecursionError) as error:
                self.source.skip(f"message {number}: {error}")
        return records

    def message(self, message: JsonObject) -> Sequence[Record]:
        if not (id := as_text(message.get("id"))):
            raise BadRecord("`id` is missing or not text")
        time, model = parse_time(message.get("timestamp")), as_text(message.get("model"))
        turn = Turn(self.state["session"], id, time, model)
        kind, text = message.get("type"), joined(_texts(message.get("content")))
        if kind == "gemini":
            _reply(turn, message, text)
        elif kind == "error":
            turn.failure(text)
        elif kind == "info" and text.startswith("Request cancelled"):
            turn.interruption(text)
        elif kind == "user":
            self.prompt(turn, message)
        return turn.traces

    def prompt(self, turn: Turn, message: JsonObject) -> None:
        parts = _texts(message.get("displayContent") or message.get("content"))
        text = joined(without_elements(part, _INJECTED) for part in parts)
        text = text.partition(_REFERENCED_FILES)[0].strip()
        if text.startswith("<state_snapshot>"):
            turn.say("system", text, "summary")
        elif command := _OWN_COMMAND.fullmatch(text):
            turn.result(turn.own_command(command[1]), command[2])
        elif text == _CONTINUATION:
            turn.say("system", text, name="auto continuation")
        elif not text.startswith(tuple(f"<{tag}>" for tag in _INJECTED)):
            turn.prompt(text, to_subagent=self.state["subagent"])


def _texts(content: Any) -> list[str]:
    """The text of each part. Thoughts and tool calls among them repeat the message's own fields."""
    texts = []
    for part in one_or_many(content):
        fields = as_object(part)
        if media := as_object(fields.get("inlineData") or fields.get("fileData")):
            texts.append(placeholder(media.get("mimeType")))
        elif not fields.get("thought"):
            texts.append(block_text(part))
    return texts


def _reply(turn: Turn, message: JsonObject, text: str) -> None:
    thoughts = map(as_object, as_list(message.get("thoughts")))
    thinking = joined(as_text(thought.get(key)) for thought in thoughts for key in ("subject", "description"))
    turn.say("assistant", thinking, "thinking")
    turn.say("assistant", text)
    started = turn.time
    for call in filter(None, map(as_object, as_list(message.get("toolCalls")))):
        _call(turn, call)
        turn.time = started
    tokens = as_object(message.get("tokens"))
    sent, cached, for_tools, written, thought = (
        as_count(tokens.get(key)) for key in ("input", "cached", "tool", "output", "thoughts")
    )
    turn.spend(Usage(input=max(sent - cached, 0) + for_tools, output=written + thought, cache_read=cached))


def _call(turn: Turn, call: JsonObject) -> None:
    trace = turn.call(as_text(call.get("name")), as_text(call.get("id")), call.get("args"))
    status, result = call.get("status"), call.get("result")
    if status not in ("success", "error", "cancelled"):
        return
    texts: list[str | None] = []
    for part in one_or_many(result):
        response = as_object(as_object(as_object(part).get("functionResponse")).get("response"))
        texts += [as_text(response.get("output")), as_text(response.get("error")), *_texts(part)]
    text = joined(texts) or as_text(call.get("resultDisplay")) or ""
    stopped: Stopped | None = None
    if status != "success" and _REFUSAL.search(text[:100]):
        stopped = "refused"
    elif status == "cancelled" or text.startswith("Command was cancelled by user"):
        stopped = "interrupted"
    exited = _EXIT_CODE.search(text[-500:]) if trace.command else None
    exit_code = int(exited[1]) if exited else None
    turn.time = parse_time(call.get("timestamp")) or turn.time
    # A command that fails still has the status `success`.
    turn.result(
        trace, text, failed=status == "error" or bool(exit_code), exit_code=exit_code, stopped=stopped
    )


def locations(environment: Mapping[str, str]) -> list[Path]:
    """The credentials lie one folder further up."""
    return [Path(environment.get("GEMINI_CLI_HOME") or environment["HOME"], ".gemini", "tmp")]


FORMAT = Format(
    name="gemini-cli",
    title="Gemini CLI",
    detect=detect,
    read=read,
    locations=locations,
    variables=("GEMINI_CLI_HOME",),
    resume=lambda session: resume_command(session, "gemini", "--resume"),
    appends=True,
    version=2,
    # It is asked first, so that no other format takes its side files for logs.
    looseness=-1,
    forks_repeat=True,
)
