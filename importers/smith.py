"""smith's own export."""

from collections.abc import Iterator
from typing import Any

import msgspec

from smithd.errors import ValidationError
from smithd.formats import Format, NewSession, NewTrace, Record, Source, State
from smithd.protocol.imports import Namespace
from smithd.protocol.memory import Episode, Fact, Working
from smithd.protocol.runs import Run
from smithd.protocol.tasks import Task

_NEWEST_VERSION = 1
_RECORDS: dict[str, Any] = {
    "session": NewSession,
    "trace": NewTrace,
    "run": Run,
    "working": Working,
    "episodic": Episode,
    "semantic": Fact,
    "namespace": Namespace,
    "task": Task,
}


def detect(source: Source) -> bool:
    return any("smith" in record and str(record.get("type")) in _RECORDS for record in source.head)


def read(source: Source, state: State) -> Iterator[Record]:
    for record in source.records(exact=True):
        version, kind = record.pop("smith", _NEWEST_VERSION), record.pop("type", None)
        if isinstance(version, int) and version > _NEWEST_VERSION:
            raise ValidationError(f"this export has format {version}, from a newer smith; upgrade this one")
        if not isinstance(kind, str) or kind not in _RECORDS:
            source.skip(f"`type` must be one of {', '.join(_RECORDS)}")
            continue
        # A trace refuses unknown fields by itself.
        if kind != "trace" and (unknown := record.keys() - _RECORDS[kind].__struct_fields__):
            source.skip(f"Object contains unknown field `{min(unknown)}`")
            continue
        try:
            yield msgspec.convert(record, _RECORDS[kind])
        except msgspec.ValidationError as error:
            source.skip(str(error).replace("`$.", "`"))


FORMAT = Format(
    name="smith", title="smith's export", detect=detect, read=read, appends=True, complete=True, looseness=-1
)
