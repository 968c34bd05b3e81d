"""smith's own export."""

from collections.abc import Iterator
from typing import Any

import msgspec

from smithd.errors import ValidationError
from smithd.formats import Format, Inherits, NewSession, NewTrace, Record, Source, State
from smithd.protocol.imports import Buried, Namespace
from smithd.protocol.memory import Episode, Fact, Working
from smithd.protocol.runs import Run
from smithd.protocol.tasks import Task

_NEWEST_VERSION = 2
_RECORDS: dict[str, Any] = {
    "session": NewSession,
    "trace": NewTrace,
    "run": Run,
    "working": Working,
    "episodic": Episode,
    "semantic": Fact,
    "namespace": Namespace,
    "task": Task,
    "fork": Inherits,
    "forgotten": Buried,
}


def detect(source: Source) -> bool:
    return any(
        "smith" in record and str(record.get("type")) in (*_RECORDS, "start") for record in source.head
    )


def read(source: Source, state: State) -> Iterator[Record]:
    for record in source.records(exact=True):
        version, kind = record.pop("smith", None), record.pop("type", None)
        if isinstance(version, int) and version > _NEWEST_VERSION:
            raise ValidationError(f"this export has format {version}, from a newer smith; upgrade this one")
        if kind in ("start", "end"):
            if kind == "start" and state.get("unfinished"):
                source.skip("the export before this one was cut off")
            state["unfinished"] = kind == "start"
            continue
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
    if state.get("unfinished"):
        raise ValidationError("this export was cut off: its `end` record is missing. What it has is stored")


FORMAT = Format(
    name="smith", title="smith's export", detect=detect, read=read, appends=True, complete=True, looseness=-1
)
