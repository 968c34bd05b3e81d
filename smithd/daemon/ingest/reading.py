"""Turning one source's records into parts of a batch: checked, masked, and with their words prepared."""

import socket
from collections.abc import Callable
from typing import TypeVar

import msgspec
from msgspec.structs import asdict

from smithd.config import is_among
from smithd.daemon.ingest import echoes, items
from smithd.daemon.ingest.batch import Batch, FileDone, Parcel, ParseJob, SessionPart
from smithd.daemon.ingest.keeping import Keeper
from smithd.daemon.store import entries, sessions, traces
from smithd.daemon.store.entries import Entry
from smithd.daemon.store.forks import Link
from smithd.daemon.store.kept.logs import FIELDS
from smithd.daemon.store.values import from_json, to_json, to_micros
from smithd.errors import ValidationError
from smithd.formats import Amendment, Copy, Format, Guess, Inherits, Item, Record, Source, TitleHint, Update
from smithd.masking import MARKER, masker_for
from smithd.model import Id, NewSession, NewTrace, Problem
from smithd.protocol.framing import MAX_REQUEST_BYTES
from smithd.protocol.memory import Memory
from smithd.protocol.runs import Run
from smithd.protocol.tasks import Task
from smithd.repository import plain_remote
from smithd.text import one_line

T = TypeVar("T")

# A longer text keeps its start and its end. It would otherwise be held several times over in memory.
MAX_TRACE_CHARACTERS = 16_000_000

_encode = msgspec.msgpack.Encoder().encode
_check = msgspec.msgpack.Decoder(tuple[entries.Entry, Id, list[str] | None]).decode
_LISTED_SECRETS = 200
# What a record that holds the wrong things can raise on its way into a batch.
_BAD_RECORD = (
    msgspec.MsgspecError,
    ValidationError,
    TypeError,
    ValueError,
    AttributeError,
    RecursionError,
    MemoryError,
)


class Reading:
    def __init__(
        self,
        job: ParseJob,
        format: Format,
        source: Source,
        done: FileDone,
        project_of: Callable[[str], tuple[str, str | None]],
        keeper: Keeper | None,
    ) -> None:
        self._job = job
        self._format = format
        self._source = source
        self._done = done
        self._project_of = project_of
        self._keeper = keeper
        self._masker = keeper.masker if keeper else masker_for(job.config.masking)
        # A session's log is the last file that held one of its traces at first hand.
        self._log = None if format.complete or done.file.transient else done.file.path
        self._is_resumed = done.resumed and not done.is_whole
        self._line = self._kept_line = 0
        self.excluded: set[str] = set()
        # The time of each session's latest trace, for the next one if that has none.
        self._times: dict[str, int] = {}
        # The highest of those that the log itself has given.
        self._floors: dict[str, int] = {}
        self._names: dict[str, str] = {}
        # The calls that wait for their results.
        self._calls: dict[tuple[str, str | None], echoes.Call] = {}
        self._batch: Batch | None = None
        self._parts: dict[str, SessionPart] = {}
        # The part of the session that began last.
        self._latest: SessionPart | None = None
        self.forkable: dict[str, int] = {}
        self.sessions: set[str] = set()
        self.items = 0

    def take(self, records: list[tuple[Record, int, int]], batch: Batch) -> None:
        if batch is not self._batch:
            self._batch, self._parts = batch, {}
        for record, self._line, self._kept_line in records:
            try:
                self._take(record, batch)
            except _BAD_RECORD as error:
                self._source.skip(
                    f"a record that smith cannot store: {str(error) or 'it is too large'}", self._line
                )
        if self._keeper:
            self._keeper.pack(self.excluded)

    def _note(self, session: str, part: SessionPart | None = None, entry: Entry | None = None) -> None:
        """Record that the current line produced this."""
        if self._keeper:
            self._keeper.note(self._kept_line, session, entry)
            if part:
                part.origins.append((self._kept_line, entry.id if entry else FIELDS))

    def _take(self, record: Record, batch: Batch) -> None:
        if isinstance(record, NewTrace):
            self._take_trace(record, batch)
        elif isinstance(record, NewSession):
            self._take_session(msgspec.convert(asdict(record), type(record)), batch)
        elif isinstance(record, Inherits):
            self._take_links(msgspec.convert(asdict(record), Inherits), batch)
        elif isinstance(record, Amendment):
            self._take_amendment(msgspec.convert(msgspec.to_builtins(record), Amendment), batch)
        elif isinstance(record, Item):
            self._take_item(items.checked(record), batch)
        elif not self.excluded:
            hint = msgspec.convert(asdict(record), TitleHint)
            self._done.title_hints.append((hint.trace, self._masker.text(hint.title)))

    def _part(self, session: str, batch: Batch) -> SessionPart:
        part = self._parts.get(session)
        if part is None:
            file, format = self._done.file, self._format
            part = self._parts[session] = SessionPart(
                msgspec.convert(session, Id),
                file.path,
                self._source.name,
                self._names.get(session),
                format.complete,
                format.forks_repeat,
                self._is_resumed,
                file.modified_at if file.before and not file.is_whole else None,
                self._floors.get(session),
                file.has_shrunk,
            )
            part.kept = self._keeper.log.key if self._keeper else None
            part.passed_for, part.keeps_its_user = format.passed_for, file.keeps_its_user
            batch.parts.append(part)
            if not self._format.complete:
                part.defaults = {
                    "source": self._format.name,
                    "host": socket.gethostname(),
                    "log": self._log or "-",
                    "user": file.user,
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
            self._done.excluded += session.id not in self.excluded and not isinstance(session, Update)
            self.excluded.add(session.id)
            self.sessions.add(session.id)
            if part := self._parts.pop(session.id, None):
                batch.parts.remove(part)
            self._note(session.id)
            return
        if session.remote and not self._format.complete:
            session.remote = plain_remote(session.remote)
        session.metadata = self._bounded(session.metadata)
        given = sessions.columns(session, self._masker)
        if "user" in given and not self._format.complete:  # No log takes a session from its user.
            defaults["user"] = given.pop("user")
        if session.title and given["title"] != session.title:
            self._note_secrets(session.title, given["title"])
        part = self._part(session.id, batch)
        if isinstance(session, Update):
            part.updates, part.defaults = True, {}
            if self._keeper:  # It may tell of sessions that are excluded or forgotten.
                self._keeper.give_up()
        else:
            self._note(session.id, part)
        if isinstance(session, Guess):
            part.name = self._names[session.id] = session.name
        part.given |= given
        part.defaults |= defaults
        if session.created_at:
            self._times.setdefault(session.id, given["created_at"])
            self._begins(part)

    def _begins(self, part: SessionPart) -> None:
        """What stands before the start of another session has not only just arrived."""
        if self._latest and self._latest is not part:
            self._latest.arrived_at = None
        self._latest = part

    def _take_links(self, inherits: Inherits, batch: Batch) -> None:
        if inherits.session not in self.excluded:
            links = [Link(trace, inherits.holder, original) for trace, original in inherits.traces.items()]
            self._part(inherits.session, batch).links += links

    def _is_excluded(self, session: NewSession, project: str | None) -> bool:
        if session.id in self.excluded or session.parent in self.excluded:
            return True
        is_new = session.id not in self.sessions and not isinstance(session, Update)
        # Some tools note the folder only in a database, which cannot be read in a zip.
        is_unplaced = is_new and not session.cwd and self._source.is_member and self._format.locations
        if is_unplaced and self._job.config.importing.exclude:
            self._source.warn("its folder is unknown in a zip, and may be excluded; import it unpacked")
            return True
        return self._excludes(session.cwd, session.project, project)

    def _excludes(self, *folders: str | None) -> bool:
        return is_among(self._job.config.importing.exclude, *folders)

    def _take_trace(self, trace: NewTrace, batch: Batch) -> None:
        if trace.session in self.excluded:
            self._note(trace.session)
            return
        part = self._part(trace.session, batch)
        if trace.created_at is None:
            time = self._times.setdefault(trace.session, self._done.file.modified_at)
        else:
            time = self._times[trace.session] = to_micros(trace.created_at)
        if len(trace.content) > MAX_TRACE_CHARACTERS and not self._format.complete:
            trace = self._cut(trace)
        if trace.metadata or trace.parts:
            trace.metadata, trace.parts = self._bounded(trace.metadata), self._bounded(trace.parts)
        entry = traces.to_entry(trace, trace.id or "", time, self._masker)
        # A struct checks nothing when it is made, and a log may hold anything.
        _check(_encode((entry, trace.role, trace.paths)))
        if trace.metadata and not isinstance(trace.metadata, dict):
            raise TypeError("`metadata` is not an object")
        if entry.content is not trace.content:
            self._note_secrets(trace.content, entry.content)
            if self._keeper:
                self._keeper.hider.hide_secrets(trace.content, entry.content)
        if not self._format.complete:
            said = entry.content
            self._pair(entry, part)
            if self._keeper:
                self._hide(self._keeper, entry, said, part)
        if part.name is not None and entry.id in part.entries:
            entry.id = _told_apart(entry, part, dated=trace.created_at is not None)
        self._note(part.id, part, entry)
        if isinstance(trace, Copy):
            if entry.id in part.entries:
                return
            part.copies.add(entry.id)
        else:
            part.copies.discard(entry.id)
            if self._log:
                part.given["log"] = self._log
        if trace.created_at is None:
            part.undated.add(entry.id)
        else:
            self._floors[part.id] = max(time, self._floors.get(part.id, time))
            if part.forks_repeat:
                self.forkable[part.id] = min(time, self.forkable.get(part.id, time))
        part.entries[entry.id] = entry
        batch.traces += 1
        batch.characters += len(entry.content) + len(entry.parts or "")

    def _take_item(self, item: Item, batch: Batch) -> None:
        if self._done.file.user:
            raise ValidationError("`user` is only for sessions; import runs, memories and tasks without it")
        self.items += 1
        if self._keeper:  # Forgetting a memory or a task would not reach the copy.
            self._keeper.give_up()
        if isinstance(item, Run | Task) and item.session in self.excluded:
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

    def _pair(self, entry: Entry, part: SessionPart) -> None:
        """Leave out what smith itself answered, and withhold what a call for secrets printed."""
        if entry.kind == "tool_call":
            call = self._calls[part.id, entry.call_id] = echoes.call_of(entry)
            if call.asks_smith:
                echoes.leave_out(entry)
            return
        echoes.cut_records(entry)
        if entry.kind != "tool_result":
            return
        # A call that shows secrets may have several results.
        if (answered := self._calls.get(key := (part.id, echoes.answered_id(entry)))) is None:
            part.unpaired += [entry.id] if part.resumed else []
        elif not any(answered):
            del self._calls[key]
        elif echoes.clean(entry, answered, self._masker):
            self._note_secrets("", entry.content)

    def _hide(self, keeper: Keeper, entry: Entry, said: str, part: SessionPart) -> None:
        """What a trace has lost by its call must not be in the log's copy either."""
        if entry.kind == "tool_call":
            keeper.hider.hide_call(entry.call_id, self._calls[part.id, entry.call_id])
        elif entry.content != said or (
            part.unpaired[-1:] == [entry.id] and keeper.hider.awaits(echoes.answered_id(entry))
        ):
            keeper.hide_output(self._kept_line, said, entry if entry.content == said else None)
            keeper.hider.hide_secrets(said, entry.content)

    def _bounded(self, value: T) -> T | None:
        """Metadata or parts, unless they would cost more than any text may."""
        limit = MAX_REQUEST_BYTES if self._format.complete else MAX_TRACE_CHARACTERS
        if self._source.content_read < limit or len(msgspec.json.encode(value)) <= limit:
            return value
        message = f"left out a message's metadata or arguments, which have over {limit:,} bytes"
        self._source.errors.append(Problem(self._source.name, message, self._line or None))
        return None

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
        if amendment.session in self.excluded:
            return
        part = self._part(amendment.session, batch)
        if entry := part.entries.get(amendment.id):
            part.entries[amendment.id] = amended(entry, amendment)
        else:
            part.amendments.append(amendment)


def _told_apart(entry: Entry, part: SessionPart, dated: bool) -> str:
    """The id for a line whose own is taken. One that repeats the earlier line replaces it."""
    id, number = entry.id, 1
    while earlier := part.entries.get(id):
        has_grown = earlier.created_at == entry.created_at and entry.content.startswith(earlier.content)
        if earlier.role == entry.role and (has_grown if dated else earlier.digest == entry.digest):
            break
        id = f"{entry.id}~{(number := number + 1)}"
    return id


def amended(entry: entries.Entry, amendment: Amendment) -> entries.Entry:
    entry = msgspec.structs.replace(entry)
    if amendment.stopped is not None:
        entry.stopped, entry.success = amendment.stopped, None
    if amendment.success is not None:
        entry.success = int(amendment.success)
    if amendment.other_branch is not None:
        metadata = from_json(entry.metadata, {})
        metadata.pop("other_branch", None)
        metadata |= {"other_branch": True} if amendment.other_branch else {}
        entry.metadata = to_json(metadata) if metadata else None
    if amendment.metadata:
        entry.metadata = to_json(from_json(entry.metadata, {}) | amendment.metadata)
    if usage := amendment.usage:
        entry.input_tokens, entry.output_tokens = usage.input, usage.output
        entry.cache_read_tokens, entry.cache_write_tokens = usage.cache_read, usage.cache_write
    return entry
