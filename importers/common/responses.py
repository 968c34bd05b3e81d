"""The items of OpenAI's Responses API, in the shape of chat messages with blocks."""

from typing import Any

from smithd.formats.blocks import IMAGE, content_text, joined
from smithd.model import JsonObject

from .fields import as_list, as_object, as_text

# They hold nothing that was said or done.
_SILENT = ("item_reference", "compaction", "mcp_list_tools", "mcp_approval_request", "mcp_approval_response")
_ARGUMENTS = ("arguments", "input", "action", "operation", "code", "queries", "revised_prompt")
# Where a tool that the API runs itself has its result.
_RESULTS = ("output", "outputs", "results", "error")
_KEPT = ("model", "usage", "session_id", "conversation_id", "timestamp", "user", "user_id")


def is_response(record: Any) -> bool:
    return as_object(record).get("object") == "response" and isinstance(record.get("output"), list)


def items_of(record: Any) -> list[Any]:
    """A whole response's items, the last of them with its model and tokens. Anything else stands alone."""
    if not is_response(record):
        return [record]
    items = [as_object(item) | {"model": record.get("model")} for item in record["output"]]
    return items[:-1] + [item | {"usage": record.get("usage")} for item in items[-1:]]


def is_item(record: JsonObject) -> bool:
    """Whether it is an item that has no role."""
    kind = as_text(record.get("type")) or ""
    if kind == "reasoning":
        return isinstance(record.get("summary"), list)
    is_call = kind.endswith(("_call", "_call_output")) and ("call_id" in record or "status" in record)
    return "role" not in record and (is_call or kind in _SILENT)


def as_message(item: JsonObject) -> JsonObject:
    kind, call_id = item["type"], item.get("call_id") or item.get("id")
    blocks: list[JsonObject] = []
    if kind == "reasoning":
        thought = joined([content_text(as_list(item.get(name))) for name in ("summary", "content")])
        blocks.append({"type": "thinking", "thinking": thought})
    elif kind.endswith("_call"):
        arguments = next((item[name] for name in _ARGUMENTS if item.get(name) is not None), None)
        name = item.get("name") or kind.removesuffix("_call")
        blocks.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
    if kind not in _SILENT:
        drawn = IMAGE if kind == "image_generation_call" and item.get("result") else None
        result = next((item[name] for name in _RESULTS if item.get(name) is not None), drawn)
        if result is not None or kind.endswith("_output"):
            failed = True if item.get("error") or item.get("status") == "failed" else None
            blocks.append(
                {"type": "tool_result", "tool_use_id": call_id, "content": result, "is_error": failed}
            )
    kept = {name: item[name] for name in _KEPT if name in item}
    return {"role": "tool" if kind.endswith("_output") else "assistant", "content": blocks} | kept
