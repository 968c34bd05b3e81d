"""Keeping out of a log's copy what its traces were not given: withheld outputs, smith's answers, secrets."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from smithd import quoting
from smithd.daemon.ingest import echoes
from smithd.daemon.store.blanking import hidden_in
from smithd.daemon.store.entries import Entry
from smithd.daemon.store.kept.logs import Records
from smithd.daemon.store.kept.records import Copies, changed, emptied, texts_of
from smithd.formats.taps import KeptLayout
from smithd.masking import MARKER, shown_by_call

# How many are remembered for the log's next reading.
_CALLS = 50
# Each costs a pass over the records. A shorter one may as well be a word.
_SECRETS, _SHORTEST_SECRET = 200, 8
_OUTPUTS = ("aggregated_output", "formatted_output", "output", "stderr", "stdout")
_OPENING = quoting.OPENING.encode()


class Hider:
    def __init__(self, calls: list[str], masks: bool) -> None:
        self._masks = masks
        # The calls whose output is hidden, by how a record spells their ids.
        self._calls = {_spelt(id): id for id in calls}
        # The outputs that the traces do not have, and the lines that had them.
        self._outputs, self._lines = Copies(), set[int]()
        # Each with a piece that no escaping changes.
        self._secrets: dict[str, bytes] = {}

    def latest_calls(self) -> list[str]:
        return [*self._calls.values()][-_CALLS:]

    def awaits(self, call_id: str | None) -> bool:
        return call_id is not None and _spelt(call_id) in self._calls

    def hide_call(self, id: object, call: echoes.Call) -> None:
        if id and isinstance(id, str) and self._hides(call):
            self._calls[_spelt(id)] = id

    def hide_output(self, line: int, text: str) -> None:
        self._outputs.add([text])
        self._lines.add(line)

    def hide_secrets(self, given: str, masked: str) -> None:
        """Another record may repeat one without the name that gave it away, or have a key's lines apart."""
        for secret in (
            line.strip() for whole in hidden_in(masked, given) or () for line in whole.splitlines()
        ):
            if len(secret) >= _SHORTEST_SECRET and not MARKER.search(secret):
                self._secrets[secret] = max(re.findall(rb"\w+", secret.encode()), key=len, default=b"")
                if len(self._secrets) > _SECRETS:
                    del self._secrets[next(iter(self._secrets))]

    def without_outputs(self, line: int, data: bytes, layout: KeptLayout, made: list[Entry]) -> bytes:
        """`made` has the traces that the line gave."""
        if _OPENING in data:
            data = changed(data, layout, _without_answers)
        if not made and layout != "text" and _may_tell_of_a_call(data):
            data = changed(data, layout, self._without_output)
        if line in self._lines or (self._calls and not self._calls.keys().isdisjoint(data.split(b'"'))):
            return changed(data, layout, partial(emptied, spare=_spare(made)))
        return _without(data, layout, made, self._outputs.are_in) if data and self._outputs else data

    def without_secrets(self, records: Records, layout: KeptLayout, made: dict[int, list[Entry]]) -> Records:
        """For records that are masked already. Lines of text are their traces' own."""
        if layout == "text" or not self._secrets:
            return records
        found = []
        for line, data in records:
            if secrets := [secret for secret, piece in self._secrets.items() if piece in data]:
                data = _without(data, layout, made.get(line, []), partial(_has_any, secrets))
            found.append((line, data))
        return found

    def _hides(self, call: echoes.Call) -> bool:
        return call.asks_smith or bool(call.shown and self._masks)

    def _without_output(self, value: Any) -> Any:
        """A record that gives no trace may contain a command and its output, or of a subagent's call."""
        if isinstance(value, list):
            return [*map(self._without_output, value)]
        if not isinstance(value, dict):
            return value
        if value.get("type") == "tool_use":
            self.hide_call(value.get("id"), _call_of(str(value.get("name")), value.get("input")))
        elif not value.keys().isdisjoint(_OUTPUTS) and self._hides(_call_of(None, value)):
            return emptied(value, "")
        return {key: self._without_output(item) for key, item in value.items()}


def _may_tell_of_a_call(data: bytes) -> bool:
    return b'"tool_use"' in data or (b'"command"' in data and (b'output"' in data or b'"std' in data))


def _spelt(id: str) -> bytes:
    return msgspec.json.encode(id).split(b'"')[1]


def _call_of(name: str | None, arguments: Any) -> echoes.Call:
    command = arguments.get("command") if isinstance(arguments, dict) else None
    if isinstance(command, list):
        words = [*map(str, command)]
        command = words[-1] if words[1:-1] in (["-c"], ["-lc"]) else " ".join(words)
    line = str(command) if command else None
    return echoes.Call(
        echoes.asks_smith(name, line), shown_by_call(name, None, line, None, [{"input": arguments}])
    )


def _spare(made: list[Entry]) -> str:
    return "\n".join(text for entry in made for text in texts_of(entry))


def _without(data: bytes, layout: KeptLayout, made: list[Entry], goes: Callable[..., bool]) -> bytes:
    spare = _spare(made)
    return changed(data, layout, partial(emptied, spare=spare, only=partial(goes, spare=spare)))


def _has_any(secrets: list[str], text: str, spare: str) -> bool:
    return any(secret in text and secret not in spare for secret in secrets)


def _without_answers(value: Any) -> Any:
    return emptied(value, "", lambda text: quoting.without_records(text) is not text)
