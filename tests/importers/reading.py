"""Reads logs as the import does, and folds the records as the interface promises, with no daemon."""

import json
from collections import Counter

import msgspec

from smithd.formats import Amendment, Copy, Inherits, NewSession, NewTrace, Source, TitleHint, Update


def jsonl(lines):
    return b"".join(json.dumps(line).encode() + b"\n" for line in lines)


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(jsonl(lines))
    return path


def _set_fields(record):
    return {key: value for key, value in msgspec.structs.asdict(record).items() if value is not None}


class History:
    def __init__(self):
        self.sessions = {}
        self.by_id = {}
        self.hints = []
        self.inherited = {}
        self.errors = []
        self.warnings = []
        self.unknown = Counter()
        self.state = "{}"
        self.offset = self.line = 0

    def read(self, log_format, path):
        """Read a file from its start."""
        self.state, self.offset, self.line = "{}", 0, 0
        return self.read_on(log_format, path)

    def read_on(self, log_format, path):
        """Read what was appended to the file read last."""
        source, state = Source(path, self.offset, self.line), json.loads(self.state)
        for record in log_format.read(source, state):
            if log_format.complete and isinstance(record, NewTrace):  # An export is passed on as it is.
                self.sessions.setdefault(record.session, NewSession(id=record.session))
            self.add(record)
        self.state, self.offset, self.line = json.dumps(state), source.offset, source.line
        self.unknown += source.unknown_types
        self.errors += source.errors
        self.warnings += source.warnings
        return self

    def add(self, record):
        is_copy = isinstance(record, Copy)
        # The round trip checks the type of every field.
        record = msgspec.json.decode(msgspec.json.encode(record), type=NewTrace if is_copy else type(record))
        if isinstance(record, Update) and record.id not in self.sessions:
            return
        if isinstance(record, NewSession):
            known = self.sessions.get(record.id, record)
            self.sessions[record.id] = msgspec.structs.replace(known, **_set_fields(record))
        elif isinstance(record, TitleHint):
            self.hints.append(record)
        elif isinstance(record, Inherits):
            self.inherited.setdefault(record.session, []).extend((record.holder, id) for id in record.traces)
        elif isinstance(record, Amendment) and (record.session, record.id) not in self.by_id:
            return
        elif isinstance(record, Amendment):
            key, fields = (record.session, record.id), _set_fields(record)
            if "metadata" in fields:
                fields["metadata"] = (self.by_id[key].metadata or {}) | fields["metadata"]
            if (other_branch := fields.pop("other_branch", None)) is not None:
                metadata = (self.by_id[key].metadata or {}) | {"other_branch": other_branch}
                fields["metadata"] = {name: x for name, x in metadata.items() if x is not False} or None
            self.by_id[key] = msgspec.structs.replace(self.by_id[key], **fields)
        else:
            assert record.session in self.sessions, "a session comes before its traces"
            assert record.id
            if not (is_copy and (record.session, record.id) in self.by_id):
                self.by_id[record.session, record.id] = record

    @property
    def contents(self):
        return self.sessions, self.traces(), self.hints, self.inherited

    def traces(self, **wanted):
        return [
            trace
            for trace in self.by_id.values()
            if all(getattr(trace, key) == value for key, value in wanted.items())
        ]

    def texts(self, **wanted):
        return [trace.content for trace in self.traces(**wanted)]

    def tokens(self, session):
        """Input, output, cache reads and cache writes."""
        used = [msgspec.structs.astuple(trace.usage) for trace in self.traces(session=session) if trace.usage]
        return tuple(map(sum, zip((0, 0, 0, 0), *used, strict=True)))


def read_in_pieces(log_format, path, pieces):
    history = History()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"")
    for piece in pieces:
        with path.open("ab") as file:
            file.write(piece)
        history.read_on(log_format, path)
    return history
