"""Writes the reference half of docs/protocol.md from the method table. With `--check`, only compares."""

import json
import sys
import textwrap
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect as types

from smithd.protocol.methods import METHODS
from smithd.protocol.request import Request

PAGE = Path(__file__).parents[1] / "docs" / "protocol.md"
MARK = "<!-- `make docs` writes all that follows, from smithd/protocol/. -->\n"

PLAIN: dict[type[types.Type], str] = {
    types.AnyType: "any",
    types.BoolType: "boolean",
    types.DateTimeType: "instant",
    types.DateType: "date",
    types.FloatType: "number",
    types.IntType: "integer",
    types.NoneType: "null",
    types.StrType: "string",
}

Records = dict[str, types.StructType]


def type_of(kind: types.Type, records: Records) -> str:
    """A type in words. Each record that it names is added to `records`."""
    match kind:
        case types.StructType(cls=cls):
            records[cls.__name__] = kind
            return f"[{cls.__name__}](#{cls.__name__.lower()})"
        case types.UnionType():
            names = [type_of(one, records) for one in kind.types]
            return " or ".join(sorted(names, key=lambda name: name == "null"))
        case types.LiteralType():
            return f"`{'|'.join(map(str, kind.values))}`"
        case types.TupleType():
            return f"tuple ({', '.join(type_of(one, records) for one in kind.item_types)})"
        case types.DictType(value_type=types.AnyType()):
            return "object"
        case types.DictType(value_type=inner) | types.CollectionType(item_type=inner):
            name = type_of(inner, records)
            container = "map" if isinstance(kind, types.DictType) else "list"
            return f"{container} of ({name})" if " or " in name else f"{container} of {name}"
    return PLAIN[type(kind)]


def parameter(field: types.Field, records: Records) -> str:
    name, kind = f"`{field.encode_name}`", type_of(field.type, records)
    default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
    if field.required:
        return f"**{name}** {kind}"
    if default is None:
        return f"{name} {kind.removesuffix(' or null')}"
    if default is msgspec.NODEFAULT:
        return f"{name} {kind}"
    return f"{name} {kind} = `{json.dumps(msgspec.to_builtins(default))}`"


def bullet(head: str, docstring: str | None, fields: Iterable[str]) -> str:
    wrapper = textwrap.TextWrapper(
        118, initial_indent="  ", subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    paragraphs = head, " ".join((docstring or "").split()), ", ".join(fields)
    return "- " + "<br>\n".join(wrapper.fill(text) for text in paragraphs if text).lstrip()


def method_entry(request: type[Request[Any]], sent: Records, returned: Records) -> str:
    marks = {"not repeatable": not request.repeatable, "owner only": request.owner_only, "slow": request.slow}
    notes = ", ".join(mark for mark, applies in marks.items() if applies)
    head = f"**{request.method}** → {type_of(types.type_info(request.result_type), returned)}"
    declared = types.type_info(request)
    assert isinstance(declared, types.StructType)
    fields = [parameter(field, sent) for field in declared.fields]
    return bullet(f"{head} *({notes})*" if notes else head, request.__doc__, fields)


def record_entries(records: Records, are_sent: bool) -> dict[str, str]:
    """Also of the records inside these."""
    entries: dict[str, str] = {}
    while waiting := records.keys() - entries.keys():
        record = records[name := min(waiting)]
        fields = [f"`{record.tag_field}` `{record.tag}`"] if record.tag_field else []
        fields += [
            parameter(field, records) if are_sent else f"`{field.encode_name}` {type_of(field.type, records)}"
            for field in record.fields
        ]
        head = f'<a id="{name.lower()}"></a>**{name}**'
        entries[name] = bullet(head, record.cls.__doc__, fields or ["No fields."])
    return entries


def group_of(method: str) -> str:
    group, dot, _ = method.partition(".")
    return f"`{group}.*`" if dot else "Without a prefix"


def reference() -> str:
    sent: Records = {}
    returned: Records = {}
    blocks = ["## Methods"]
    for title, names in groupby(sorted(METHODS, key=lambda name: ("." in name, name)), group_of):
        blocks += [f"### {title}", "\n".join(method_entry(METHODS[name], sent, returned) for name in names)]
    entries = record_entries(returned, are_sent=False) | record_entries(sent, are_sent=True)
    return "\n\n".join([*blocks, "## Records", "\n".join(entries[name] for name in sorted(entries))])


def main() -> None:
    old = PAGE.read_text(encoding="utf-8")
    new = f"{old[: old.index(MARK)]}{MARK}\n{reference()}\n"
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(new, encoding="utf-8")
    elif new != old:
        sys.exit("docs/protocol.md differs from the method table: run `make docs`")


if __name__ == "__main__":
    main()
