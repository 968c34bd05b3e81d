"""Withholding what a call printed, if its whole purpose was a secret. Only the call tells that."""

import apsw

from smithd.daemon.store import entries
from smithd.daemon.store.entries import Entry
from smithd.daemon.store.values import from_json, to_json
from smithd.masking import Masker, Shown, shown_by_call, verb_of

# How many traces may lie between a call and its result.
_REACH = 300


def shown_by(call: Entry) -> Shown:
    # This runs for each call of an import, so the arguments are parsed only if nothing else names the file.
    verb = verb_of(call.name) if call.kind == "tool_call" and not (call.command or call.paths) else None
    parts = from_json(call.parts) if verb else None
    # A reader's only argument may be its whole content.
    paths = [call.content] if verb == "read" and not parts else from_json(call.paths)
    return shown_by_call(call.name, call.action, call.command, paths, parts)


def stored_call(db: apsw.Connection, session: int, call_id: str | None, before: int = 2**62) -> Entry | None:
    """The call that a result answers. Without ids, that is the latest one."""
    condition = f"""key = (
        SELECT key FROM (
            SELECT key, kind, call_id FROM entries INDEXED BY entries_in_order
            WHERE session = ? AND created_at <= ? ORDER BY created_at DESC, position DESC LIMIT {_REACH})
        WHERE kind = 'tool_call' AND call_id IS ? LIMIT 1)"""
    return next((one.entry for one in entries.select(db, condition, (session, before, call_id))), None)


def withhold(masker: Masker, result: Entry, shown: Shown, keeps_secrets: bool = False) -> bool:
    """Change a result in place, and return whether it had anything to withhold."""
    text = result.content if result.masked is None else result.masked
    if not shown or (safe := masker.withheld(text, shown)) == text:
        return False
    if keeps_secrets:
        result.masked = safe
        return True
    # Parts that do not simply repeat the text may hold the values in any shape.
    spelt, parts = to_json(text), result.parts or ""
    result.parts = parts.replace(spelt, to_json(safe)) if spelt in parts else None
    result.content, result.digest = safe, entries.digest(safe)
    return True
