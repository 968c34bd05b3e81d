"""A stored task under a masker: today's for `redact` and imports, or one that blanks a text for `forget`."""

from typing import Any

from msgspec.structs import replace

from smithd.daemon.store import tombstones
from smithd.daemon.store.values import from_json, to_json
from smithd.daemon.store.writer import Transaction
from smithd.daemon.tasks import keys, once_results, rows
from smithd.daemon.tasks.rows import Row
from smithd.masking import Masker
from smithd.protocol.once import is_of_once
from smithd.protocol.tasks import Attempt


def rewritten(old: Row, masker: Masker, blanking: bool) -> Row:
    """The row's new form, which equals `old` if it has nothing to hide. `save` stores it.

    Masking covers the title, the key, the reasons, and what `smith once` stored. With `blanking`, a
    program's own results, the owners and the request ids are covered too. The namespace and the session
    are ids, and stay. The task is still found by its title or its key.

    Ask this of every row. Looking for the text in the columns first would miss output that is kept as
    Base64, and a secret that release 0.1.0 left in a key in lower case.
    """

    def blanked(text: str | None) -> str | None:
        return masker.text(text) if text and blanking else text

    def outcome(result: Any, reason: str | None) -> tuple[Any, str | None]:
        if not is_of_once(result):
            return masker.json(result) if blanking else result, reason and masker.text(reason)
        is_label = reason == f"exit status {result['exit_code']}"
        return once_results.masked(masker, result, blanking), reason if is_label else reason and masker.text(
            reason
        )

    def attempt(one: Attempt) -> Attempt:
        result, reason = outcome(one.result, one.reason)
        return replace(
            one, result=result, reason=reason, owner=blanked(one.owner), request_id=blanked(one.request_id)
        )

    new = replace(
        old, title=masker.text(old.title), owner=blanked(old.owner), request_id=blanked(old.request_id)
    )
    new.key = keys.hidden(masker, old.title, old.key if blanking else keys.hidden_late(old.title, old.key))
    result, new.reason = outcome(stored := from_json(old.result), old.reason)
    if result != stored:
        new.result = to_json(result)
    before = old.attempts_before()
    if (earlier := [*map(attempt, before)]) != before:
        new.earlier = to_json(earlier)
    return new


def save(tx: Transaction, old: Row, new: Row) -> None:
    """Put a row's new form in its place, so that no earlier export brings the old one back."""
    rows.delete(tx, [old])
    if new.key != old.key:
        tombstones.add(tx, "", [rows.grave(old.namespace, old.key)])
        # A store that hid the key earlier has given this one the same task. The later one stays.
        if twin := rows.find(tx.db, new.namespace, new.key):
            if twin.updated_at > new.updated_at:
                return
            rows.delete(tx, [twin])
    rows.save(tx, new := replace(new, id=None, updated_at=new.updated_at + 1))
    rows.index(tx, [new])
