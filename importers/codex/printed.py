"""Sharing out what a script printed among its calls.

Each `text(…)` makes one block of the output. Its pattern says where in the block a call's output, exit code
and process stand. Patterns wait in the state, so the script's own words are in them only as digests.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from smithd.formats.lines import parse_json
from smithd.model import JsonObject

from ..common.fields import as_integer, digest
from .script import Json, Print, Result, Text, calls_in

# A call's number, the field of its result, and that field's value. Text of no known field is `output`.
Fact = tuple[int, str, Any]

_NUMBER = re.compile(r"-?\d{1,10}|undefined|null")
_NUMBER_FIELDS = ("exit_code", "session_id")
# The start of a command's result as JSON. Codex may have cut its middle out.
_CUT_RESULT = re.compile(r'\{\s*"chunk_id":[^{}]{0,200}?"(exit_code|session_id)":\s*(-?\d{1,10})')
TRUNCATED = "Warning: truncated output"


def pattern_of(printed: Print) -> JsonObject:
    value = printed.value
    pattern: JsonObject = {"calls": sorted(calls_in(value)), "optional": printed.optional}
    if isinstance(value, Json):
        found = [(path, leaf) for path, leaf in _paths(value.value) if calls_in(leaf)]
        if all(len(calls_in(leaf)) == 1 for _, leaf in found):
            pattern["json"] = {digest(path): _slot(leaf) for path, leaf in found}
    elif isinstance(value, (str, Text, Result)):
        pieces = [piece for piece in (value.pieces if isinstance(value, Text) else [value]) if piece != ""]
        pattern["pieces"] = [
            {"length": len(piece), "digest": digest(piece)} if isinstance(piece, str) else _slot(piece)
            for piece in pieces
        ]
    return pattern


def share_out(blocks: list[str], patterns: list[JsonObject], *, ended: bool) -> tuple[list[Fact], list[str]]:
    """The facts in a script's blocks, and the blocks that are no one call's. Used patterns are removed."""
    owners = {call for pattern in patterns for call in pattern["calls"]}
    if len(owners) == 1 and all(pattern["calls"] or _is_label(pattern) for pattern in patterns):
        return [fact for block in blocks for fact in _of_one_call(block, patterns, *owners)], []
    needed = sum(not pattern["optional"] for pattern in patterns)
    # Codex makes one block of an output that is too long.
    if (ended and len(blocks) < needed) or (len(blocks) == 1 < needed and blocks[0].startswith(TRUNCATED)):
        patterns.clear()
    facts, rest = list[Fact](), []
    for block in blocks:
        if (found := _next(block, patterns)) is None:
            rest.append(block)
        else:
            facts += found
    return facts, rest


def _is_label(pattern: JsonObject) -> bool:
    return "pieces" in pattern and all("digest" in piece for piece in pattern["pieces"])


def _of_one_call(block: str, patterns: list[JsonObject], call: int) -> list[Fact]:
    # The pattern with most pieces says most, and a bare output fits any block.
    for pattern in sorted(patterns, key=lambda x: -len(x.get("pieces") or x.get("json") or ())):
        if (facts := _fit(block, pattern)) is not None:
            return facts
    return _as_it_is(block, call)


def _next(block: str, patterns: list[JsonObject]) -> list[Fact] | None:
    while patterns:
        pattern = patterns.pop(0)
        if pattern["optional"] and not any("digest" in piece for piece in pattern.get("pieces", ())):
            patterns.clear()  # Nothing tells whether this block is that one, so the count is lost.
        elif (facts := _fit(block, pattern)) is not None:
            return facts
        elif not pattern["optional"]:
            return _as_it_is(block, *pattern["calls"]) if len(pattern["calls"]) == 1 else None
    return None


def _as_it_is(block: str, call: int) -> list[Fact]:
    cut = _CUT_RESULT.search(block, 0, 400) if block.startswith(TRUNCATED) else None
    return [(call, "output", block), *([(call, cut[1], int(cut[2]))] if cut else [])]


def _slot(value: Any) -> JsonObject:
    if isinstance(value, Result):
        return {"call": value.call, "field": value.field}
    calls = calls_in(value)
    return {"call": min(calls) if len(calls) == 1 else None, "field": "output"}


def _paths(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths(item, f"{path}/{key}")
    else:
        yield path, value


def _fit(block: str, pattern: JsonObject) -> list[Fact] | None:
    if "json" in pattern:
        return list(_in_json(value, pattern["json"])) or None if (value := _json(block)) else None
    if "pieces" not in pattern:
        return None
    # Pieces of a known extent are taken off both ends. What is left is the one piece that has none.
    pieces, facts, start, end = list(pattern["pieces"]), list[Fact](), 0, len(block)
    for side in (0, -1):
        while pieces and ("digest" in pieces[side] or pieces[side]["field"] in _NUMBER_FIELDS):
            piece = pieces.pop(side)
            size = piece.get("length") or _number_length(block[start:end], at_end=bool(side))
            text = block[end - size : end] if side else block[start : start + size]
            if not 0 < size <= end - start or piece.get("digest", digest(text)) != digest(text):
                return None
            start, end = (start, end - size) if side else (start + size, end)
            if "field" in piece and text[-1].isdigit():
                facts.append((piece["call"], piece["field"], int(text)))
    if not pieces:
        return facts if start == end else None
    if len(pieces) > 1 or pieces[0]["call"] is None:
        return None
    middle = block[start:end]
    if pieces[0]["field"]:
        return [*facts, (pieces[0]["call"], "output", middle)]
    return facts + (_of_result(_json(middle), pieces[0]["call"]) or _as_it_is(middle, pieces[0]["call"]))


def _number_length(text: str, *, at_end: bool) -> int:
    found = re.search(f"(?:{_NUMBER.pattern})\\Z", text[-12:]) if at_end else _NUMBER.match(text)
    return len(found[0]) if found else 0


def _json(text: str) -> Any:
    try:
        return parse_json(text) if text.startswith(("{", "[")) else None
    except ValueError:
        return None  # Codex has cut it, or the tool returns plain text.


def _of_result(value: Any, call: int) -> list[Fact]:
    """The fields of what a command returns."""
    if not isinstance(value, dict) or not isinstance(value.get("output"), str):
        return []
    numbers = [(call, field, as_integer(value.get(field))) for field in _NUMBER_FIELDS]
    return [(call, "output", value["output"]), *(fact for fact in numbers if fact[2] is not None)]


def _in_json(value: Any, slots: JsonObject, path: str = "") -> Iterator[Fact]:
    if slot := slots.get(digest(path)):
        call, field = slot["call"], slot["field"]
        if field in _NUMBER_FIELDS:
            yield from [(call, field, value)] if as_integer(value) is not None else []
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield from (not field and _of_result(value, call)) or [(call, "output", text)]
    elif isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _in_json(item, slots, f"{path}/{key}")
