"""What `smith memory` and `smith runs` share: short ids, and setting and printing fields."""

import json
from collections.abc import Iterator
from typing import Any

from smithd.cli import output
from smithd.cli.daemon_link import each
from smithd.errors import ConflictError, NotFoundError, ValidationError

Record = dict[str, Any]


def named(noun: str, start: str) -> Record:
    """The memory or run with this id, or else the only one whose id starts so. It counts as no use."""
    method, field = ("runs.list", "runs") if noun == "run" else ("memory.list", "memories")
    if not start:
        raise ValidationError(f"the {noun}'s id is empty")
    found: list[Record] = []
    for record in each(method, field, id_prefix=start):
        if record["id"] == start:
            return dict(record)
        found.append(record)
    if not found:
        raise NotFoundError(f"no {noun}'s id starts with {start!r}")
    if found[1:]:
        listed = ", ".join(record["id"] for record in found[:5]) + (", ..." if found[5:] else "")
        raise ConflictError(f"several {field} start with {start!r}: {listed}")
    return found[0]


def stated(params: dict[str, Any]) -> dict[str, Any]:
    """The options that were given. An empty value clears its field."""
    return {
        name: [one for one in value if one != ""]
        if isinstance(value, tuple)
        else None
        if value == ""
        else value
        for name, value in params.items()
        if value is not None and value != ()
    }


def plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def field_lines(fields: Record) -> Iterator[str]:
    """Each field that is set, with a line for each item of a list."""
    for name, value in fields.items():
        if value is False or value in (None, "", [], {}):
            continue
        if name.endswith("_at"):
            name, value = name.removesuffix("_at"), output.local_time(value, "%F %T")
        text = "\n".join(map(plain, value if isinstance(value, list) else [value]))
        for number, line in enumerate(output.paint(text).split("\n")):
            yield output.paint(f"{'' if number else name.replace('_', ' '):16}", dim=True) + line
