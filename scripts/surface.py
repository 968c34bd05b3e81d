"""Keeps the public surface in tests/release/surface.json. It only ever adds. With `--check`, only compares.

Each method, record, command, setting or Python name has a list of facts, which programs may rely on:

    limit          it has this parameter, field, flag or member
    limit=20       with this default
    mode:exact     which takes this value
    1:query        in this position
    !query         which must be given. This alone may go, and must not be added to what exists
"""

import dataclasses
import inspect
import json
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, get_args, get_origin

import click
import msgspec
from msgspec import inspect as types
from smithd.tui import keys

from smithd import AsyncClient, Client
from smithd.cli import smith
from smithd.client.api import Methods
from smithd.client.leases import Lease
from smithd.config import Config
from smithd.errors import BY_TYPE
from smithd.formats import installed_formats
from smithd.mcp.tools import TOOLS
from smithd.protocol.methods import METHODS

FILE = Path(__file__).parents[1] / "tests" / "release" / "surface.json"
MODULES = (
    "smithd",
    "smithd.formats",
    *(f"smithd.agents.{name}" for name in ("langgraph", "openai_agents", "pydantic_ai")),
)

Surface = dict[str, list[str]]
Entries = Iterator[tuple[str, list[str]]]


def parts_of(kind: types.Type) -> Iterator[types.Type]:
    """A type, and all in its unions and containers."""
    yield kind
    inner = [*getattr(kind, "types", ()), *getattr(kind, "item_types", ())]
    inner += [getattr(kind, name) for name in ("item_type", "value_type") if hasattr(kind, name)]
    for each in inner:
        yield from parts_of(each)


def of_struct(name: str, struct: Any, is_sent: bool, seen: set[type]) -> Entries:
    """With the records inside it."""
    facts = []
    for field in struct.fields:
        facts.append(field.encode_name)
        if is_sent and field.required:
            facts.append(f"!{field.encode_name}")
        elif is_sent and isinstance(field.default, int | float | str):
            facts.append(f"{field.encode_name}={field.default}")
        for part in parts_of(field.type):
            facts += [f"{field.encode_name}:{value}" for value in getattr(part, "values", ())]
            if isinstance(part, types.StructType):
                facts.append(f"{field.encode_name}:{part.cls.__name__}")
        yield from of_records(field.type, is_sent, seen)
    yield name, facts


def of_records(kind: types.Type, is_sent: bool, seen: set[type]) -> Entries:
    for part in parts_of(kind):
        if isinstance(part, types.StructType) and part.cls not in seen:
            seen.add(part.cls)
            yield from of_struct(
                f"{'record' if is_sent else 'result'} {part.cls.__name__}", part, is_sent, seen
            )


def socket_methods() -> Entries:
    sent: set[type] = set()
    returned: set[type] = set()
    for name, request in METHODS.items():
        yield from of_struct(f"method {name}", types.type_info(request), True, sent)
        result = types.type_info(request.result_type)
        yield (
            f"method {name}",
            [f"->{part.cls.__name__}" for part in parts_of(result) if isinstance(part, types.StructType)],
        )
        yield from of_records(result, False, returned)
    yield "errors", [f"{name}={error.code}" for name, error in BY_TYPE.items()]


def commands(command: click.Command = smith, name: str = "command smith") -> Entries:
    facts, arguments = [], 0
    for each in command.params:
        arguments += isinstance(each, click.Argument)
        names = (
            [f"{arguments}:argument"] if isinstance(each, click.Argument) else each.opts + each.secondary_opts
        )
        facts += [*names, *[f"!{names[-1]}"] * each.required]
        facts += [f"{names[-1]}:{choice}" for choice in getattr(each.type, "choices", ())]
    yield name, facts
    if isinstance(command, click.Group):
        context = click.Context(command)
        for inner in command.list_commands(context):
            yield from commands(command.get_command(context, inner) or command, f"{name} {inner}")


def parameters(function: Any) -> list[str]:
    facts, given = [], inspect.signature(function).parameters.values()
    for place, each in enumerate((each for each in given if each.name != "self"), 1):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            # What `**options: Unpack[...]` takes.
            listed = (
                get_args(each.annotation)[0].__annotations__
                if "Unpack" in str(get_origin(each.annotation))
                else ()
            )
            facts += listed or ["*" if each.kind == each.VAR_POSITIONAL else "**"]
            continue
        facts += [each.name, *[f"{place}:{each.name}"] * (each.kind != each.KEYWORD_ONLY)]
        if each.default is each.empty:
            facts.append(f"!{each.name}")
        elif isinstance(each.default, int | float | str):
            facts.append(f"{each.name}={each.default}")
    return facts


def of_python(name: str, value: Any) -> Entries:
    if not isinstance(value, type | Methods):
        yield name, parameters(value) if inspect.isroutine(value) else []
        return
    cls = value if isinstance(value, type) else type(value)
    own = [base for base in cls.__mro__ if base.__module__.startswith("smithd")]
    members = {member for base in own for member in (*vars(base), *inspect.get_annotations(base))}
    members |= {member for member, each in vars(value).items() if isinstance(each, Methods)}
    members = {member for member in members if not member.startswith("_")}
    facts = [*members, *(f"is {base.__name__}" for base in cls.__mro__[1:] if issubclass(base, Exception))]
    is_record = issubclass(cls, msgspec.Struct) or dataclasses.is_dataclass(cls)
    # Only smith makes a lease.
    if (is_record or any("__init__" in vars(base) for base in own)) and not issubclass(cls, Lease):
        facts += parameters(cls) if value is cls or hasattr(cls, "temporary") else []
    yield name, facts
    for member in members:
        each = getattr(value, member, None)
        if inspect.isfunction(each) or inspect.ismethod(each) or isinstance(each, Methods):
            yield from of_python(f"{name}.{member}", each)


def python_names() -> Entries:
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            # A client gets its groups of methods when it is made. It connects only when one is called.
            yield from of_python(
                f"python {module.__name__}.{name}",
                value("unused") if value in (Client, AsyncClient) else value,
            )


def others() -> Entries:
    for section in types.type_info(Config).fields:
        if isinstance(section.type, types.StructType):
            yield f"settings {section.encode_name}", [field.encode_name for field in section.type.fields]
    yield "screen actions", [action.name for group in keys.GROUPS.values() for action in group]
    yield (
        "formats",
        [
            name
            for name, format in installed_formats().items()
            if format.read.__module__.startswith("smithd.")
        ],
    )
    for name, tool in TOOLS.items():
        schema = tool.described()["inputSchema"]
        yield f"mcp {name}", [*schema["properties"], *(f"!{each}" for each in schema["required"])]


def present() -> Surface:
    found: dict[str, set[str]] = {}
    for name, facts in (*socket_methods(), *commands(), *python_names(), *others()):
        found.setdefault(name, set()).update(facts)
    return {name: sorted(found[name]) for name in sorted(found)}


def breaks(kept: Surface, now: Surface) -> Iterator[str]:
    for name, facts in kept.items():
        if name not in now:
            yield f"{name} is gone"
            continue
        yield from (f"{name} has lost {fact}" for fact in facts if fact not in now[name] and fact[0] != "!")
        yield from (
            f"{name} now needs {fact[1:]}" for fact in now[name] if fact not in facts and fact[0] == "!"
        )


def main() -> None:
    kept, now = json.loads(FILE.read_text()), present()
    if broken := list(breaks(kept, now)):
        sys.exit("\n".join(["This would break programs that were written against a release:", *broken]))
    if sys.argv[1:] != ["--check"]:
        lines = (f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in now.items())
        FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    elif now != kept:
        sys.exit("the public surface has grown: run `make docs`")


if __name__ == "__main__":
    main()
