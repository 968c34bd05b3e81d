"""Turning one source's records into parts of a batch: checked, masked, and with their words prepared."""

import socket
from collections.abc import Callable

import msgspec
from msgspec.structs import asdict

from smithd.config import is_among
from smithd.errors import ValidationError
from smithd.formats import Amendment, Copy, Format, Item, Record, Source, TitleHint
from smithd.ingest import echoes, items
from smithd.ingest.batch import Batch, FileDone, Job, Parcel, SessionPart
from smithd.masking import MARKER, masker_for
from smithd.model import Id, NewSession, NewTrace, Problem
from smithd.protocol.memory import Memory
from smithd.protocol.runs import Run
from smithd.protocol.tasks import Task
from smithd.repository import plain_remote
from smithd.store import entries, sessions, traces
from smithd.store.entries import Entry
from smithd.store.values import to_json, to_micros
from smithd.text import one_line

# A longer text keeps its start and its end. It would otherwise be held several times over in memory.
MAX_TRACE_CHARACTERS = 16_000_000

_encode = msgspec.msgpack.Encoder().encode
_check = msgspec.msgpack.Decoder(tuple[entries.Entry, Id, list[str] | None]).decode
_LISTED_SECRETS = 200
# What a record that holds the wrong things can raise on its way into a batch.
_BAD_RECORD = (msgspec.MsgspecError, ValidationError, TypeError, ValueError, AttributeError, RecursionError)


class Reading:
    def __init__(
        self,
        job: Job,
        format: Format,
        source: Source,
        done: FileDone,
        project_of: Callable[[str], tuple[str, str | None]],
    ) -> None:
        self._job = job
        self._format = format
        self._source = source
        self._done = done
        self._project_of = project_of
        self._masker = masker_for(job.config.masking)
        # A session's log is the last file that held one of its traces at first hand.
        self._log = None if format.complete or done.file.transient else done.file.path
        self._line = 0
        self._excluded: set[str] = set()
        # The time of each session's latest trace, for the next one if that has none.
        self._times: dict[str, int] = {}
        # The calls that ask smith itself.
        self._asking: set[tuple[str, str | None]] = set()
        self.sessions: set[str] = set()
        self.items = 0

    def take(self, records: list[tuple[Record, int]], batch: Batch) -> None:
        for record, self._line in records:
            try:
                self._take(record, batch)
            except _BAD_RECORD as error:
                self._source.skip(f"a record that smith cannot store: {error}", self._line)

    def _take(self, record: Record, batch: Batch) -> None:
        if isinstance(record, NewTrace):
            self._take_trace(record, batch)
        elif isinstance(record, NewSession):
            self._take_session(msgspec.convert(asdict(record), NewSession), batch)
        elif isinstance(record, Amendment):
            self._take_amendment(msgspec.convert(msgspec.to_builtins(record), Amendment), batch)
        elif isinstance(record, Item):
            self._take_item(items.checked(record), batch)
        elif not self._excluded:
            hint = msgspec.convert(asdict(record), TitleHint)
            self._done.title_hints.append((hint.trace, self._masker.text(hint.title)))

    def _part(self, session: str, batch: Batch) -> SessionPart:
        part = batch.sessions.get(session)
        if part is None:
            part = batch.sessions[msgspec.convert(session, Id)] = SessionPart()
            if not self._format.complete:
                part.defaults = {
                    "source": self._format.name,
                    "host": socket.gethostname(),
                    "log": self._log or "-",
                }
        self.sessions.add(session)
        return part

    def _take_session(self, session: NewSession, batch: Batch) -> None:
        if session.id is None:
            raise ValueError("a session has no id")
        defaults: dict[str, str | None] = {}
        if session.cwd and not self._format.complete:
            defaults["project"], defaults["remote"] = self._project_of(session.cwd)
        if self._is_excluded(session, defaults.get("project")):
            self._done.excluded += session.id not in self._excluded
            self._excluded.add(session.id)
            self.sessions.add(session.id)
            batch.sessions.pop(session.id, None)
            return
        if session.remote and not self._format.complete:
            session.remote = plain_remote(session.remote)
        given = sessions.columns(session, self._masker)
        if session.title and given["title"] != session.title:
            self._note_secrets(session.title, given["title"])
        part = self._part(session.id, batch)
        part.given |= given
        part.whole = self._format.complete
        part.defaults = defaults | part.defaults
        if session.created_at:
            self._times.setdefault(session.id, given["created_at"])

    def _is_excluded(self, session: NewSession, project: str | None) -> bool:
        if session.id in self._excluded or session.parent in self._excluded:
            return True
        return self._excludes(session.cwd, session.project, project)

    def _excludes(self, *folders: str | None) -> bool:
        return is_among(self._job.config.importing.exclude, *folders)

    def _take_trace(self, trace: NewTrace, batch: Batch) -> None:
        if trace.session in self._excluded:
            return
        if trace.created_at is None:
            time = self._times.setdefault(trace.session, self._done.file.modified_at)
        else:
            time = self._times[trace.session] = to_micros(trace.created_at)
        if len(trace.content) > MAX_TRACE_CHARACTERS and not self._format.complete:
            trace = self._cut(trace)
        entry = traces.to_entry(trace, trace.id or "", time, self._masker)
        # A struct checks nothing when it is made, and a log may hold anything.
        _check(_encode((entry, trace.role, trace.paths)))
        if trace.metadata and not isinstance(trace.metadata, dict):
            raise TypeError("`metadata` is not an object")
        if entry.content is not trace.content:
            self._note_secrets(trace.content, entry.content)
        part = self._part(trace.session, batch)
        if not self._format.complete:
            self._drop_echo(trace.session, entry, part)
        if isinstance(trace, Copy):
            if entry.id in part.entries:
                return
            part.copies.add(entry.id)
        else:
            part.copies.discard(entry.id)
            if self._log:
                part.given["log"] = self._log
        forkable = self._done.forkable
        if trace.created_at is None:
            part.undated.add(entry.id)
        elif self._format.forks_repeat and time < forkable.get(trace.session, time + 1):
            forkable[trace.session] = time
        part.entries[entry.id] = entry
        batch.traces += 1
        batch.characters += len(entry.content) + len(entry.parts or "")

    def _take_item(self, item: Item, batch: Batch) -> None:
        self.items += 1
        if isinstance(item, Run | Task) and item.session in self._excluded:
            return
        if isinstance(item, Memory) and self._excludes(item.project):
            self._done.excluded_memories += 1
            return
        parcel = Parcel(type(item).__name__, msgspec.json.encode(item), self._source.name, self._line or None)
        # The store masks them. This is for the report.
        if self._masker.suspects(parcel.json.decode()):
            texts = [item.title, item.reason] if isinstance(item, Task) else msgspec.to_builtins(item)
            if (masked := self._masker.json(texts)) != texts:
                self._note_secrets(to_json(texts), to_json(masked))
        batch.items.append(parcel)
        batch.characters += len(parcel.json)

    def _drop_echo(self, session: str, entry: Entry, part: SessionPart) -> None:
        if entry.kind == "tool_call":
            if echoes.asks_smith(entry.name, entry.command):
                self._asking.add((session, entry.call_id))
                echoes.leave_out(entry)
        elif entry.kind == "tool_result" and (session, entry.call_id) in self._asking:
            self._asking.remove((session, entry.call_id))
            echoes.leave_out(entry)
        else:
            echoes.cut_records(entry)
            if self._done.resumed and entry.kind == "tool_result" and len(part.early_results) < 20:
                part.early_results.append(entry.id)

    def _cut(self, trace: NewTrace) -> NewTrace:
        kept, lost = MAX_TRACE_CHARACTERS // 2, len(trace.content) - MAX_TRACE_CHARACTERS
        message = f"cut {lost:,} characters from the middle of a text of {len(trace.content):,}"
        self._source.errors.append(Problem(self._source.name, message, self._line or None))
        content = f"{trace.content[:kept]}\n[smith {message}]\n{trace.content[-kept:]}"
        return msgspec.structs.replace(trace, content=content, parts=None)

    def _note_secrets(self, given: str, masked: str) -> None:
        self._done.masked += max(masked.count("[masked:") - given.count("[masked:"), 1)
        if self._job.dry_run:
            for marker in list(MARKER.finditer(masked))[: _LISTED_SECRETS - len(self._done.secrets)]:
                around = one_line(masked[max(marker.start() - 40, 0) : marker.end() + 20], 100)
                self._done.secrets.append(Problem(self._source.name, around, self._line or None))

    def _take_amendment(self, amendment: Amendment, batch: Batch) -> None:
        if amendment.session in self._excluded:
            return
        part = self._part(amendment.session, batch)
        if entry := part.entries.get(amendment.id):
            part.entries[amendment.id] = amended(entry, amendment)
        else:
            part.amendments.append(amendment)


def amended(entry: entries.Entry, amendment: Amendment) -> entries.Entry:
    entry = msgspec.structs.replace(entry)
    if amendment.stopped is not None:
        entry.stopped, entry.success = amendment.stopped, None
    if amendment.success is not None:
        entry.success = int(amendment.success)
    if usage := amendment.usage:
        entry.input_tokens, entry.output_tokens = usage.input, usage.output
        entry.cache_read_tokens, entry.cache_write_tokens = usage.cache_read, usage.cache_write
    return entry
