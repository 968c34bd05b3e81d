"""smith's own export."""

from collections.abc import Iterator

import msgspec

from smithd.errors import ValidationError
from smithd.formats import Format, NewSession, NewTrace, Record, Source, State

_NEWEST_VERSION = 1
_RECORDS: dict[str, type[NewSession | NewTrace]] = {"session": NewSession, "trace": NewTrace}


def detect(source: Source) -> bool:
    return any(record.get("type") == "session" and "smith" in record for record in source.head)


def read(source: Source, state: State) -> Iterator[Record]:
    for record in source.records(exact=True):
        version, kind = record.pop("smith", _NEWEST_VERSION), record.pop("type", None)
        if isinstance(version, int) and version > _NEWEST_VERSION:
            raise ValidationError(f"this export has format {version}, from a newer smith; upgrade this one")
        if not isinstance(kind, str) or kind not in _RECORDS:
            source.skip(f"`type` must be one of {', '.join(_RECORDS)}")
            continue
        try:
            yield msgspec.convert(record, _RECORDS[kind])
        except msgspec.ValidationError as error:
            source.skip(str(error).replace("`$.", "`"))


FORMAT = Format(
    name="smith", title="smith's export", detect=detect, read=read, appends=True, complete=True, looseness=-1
)
