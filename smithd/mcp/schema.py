"""A function as an MCP tool: its signature gives the schema and the validation."""

import inspect
from collections.abc import Callable
from typing import Any

import msgspec

from smithd.errors import ValidationError


class Tool:
    """The function's first parameter takes what all tools share, and the others come from the model."""

    def __init__(self, function: Callable[..., str], writes: bool) -> None:
        self._function = function
        self._writes = writes
        _, *parameters = inspect.signature(function).parameters.values()
        fields = [
            (each.name, each.annotation, msgspec.NODEFAULT if each.default is each.empty else each.default)
            for each in parameters
        ]
        self._arguments = msgspec.defstruct("Arguments", fields, forbid_unknown_fields=True)

    def described(self) -> dict[str, Any]:
        schema = msgspec.json.schema(self._arguments)["$defs"]["Arguments"]
        del schema["title"]
        for each in schema["properties"].values():
            each.setdefault("type", "string")  # Some hosts refuse a choice that has no type.
        return {
            "name": self._function.__name__,
            "description": " ".join((self._function.__doc__ or "").split()),
            "inputSchema": schema,
            "annotations": {
                "readOnlyHint": not self._writes,
                "destructiveHint": False,
                "openWorldHint": False,
            },
        }

    def call(self, shared: object, arguments: object) -> str:
        if isinstance(arguments, dict):  # Models send null for what they leave out.
            arguments = {name: value for name, value in arguments.items() if value is not None}
        try:
            given = msgspec.convert(arguments, self._arguments, strict=False)
        except msgspec.ValidationError as error:
            raise ValidationError(str(error).replace("`$.", "`")) from error
        return self._function(shared, **msgspec.structs.asdict(given))
