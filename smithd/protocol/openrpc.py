"""The table of methods as an OpenRPC document."""

import inspect
from typing import Any

import msgspec

from smithd.model import JsonObject
from smithd.protocol.methods import METHODS
from smithd.version import VERSION


def document() -> JsonObject:
    requests = [METHODS[name] for name in sorted(METHODS)]
    types: list[Any] = [*requests, *(request.result_type for request in requests)]
    schemas, components = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    methods = []
    for request, result in zip(requests, schemas[len(requests) :], strict=True):
        params = components.pop(request.__name__)
        methods.append(
            {
                "name": request.method,
                "description": inspect.getdoc(request),
                "paramStructure": "by-name",
                "params": [
                    {"name": name, "required": name in params["required"], "schema": schema}
                    for name, schema in params["properties"].items()
                ],
                "result": {"name": "result", "schema": result},
            }
        )
    return {
        "openrpc": "1.3.2",
        "info": {"title": "smith", "version": VERSION},
        "methods": methods,
        "components": {"schemas": components},
    }
