"""OpenTelemetry's GenAI spans and events, in OTLP JSON as the file exporters write it."""

from collections.abc import Iterator

from smithd.formats import Format, Record, Source, State

from .reader import Reader


def detect(source: Source) -> bool:
    return any(isinstance(x.get("resourceSpans") or x.get("resourceLogs"), list) for x in source.head)


def read(source: Source, state: State) -> Iterator[Record]:
    return Reader(source).read()


# It is read whole each time, since a span's parent, which may name its user, is written after it.
FORMAT = Format(name="otel", title="OpenTelemetry GenAI", detect=detect, read=read)
