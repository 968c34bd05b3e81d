"""A stored trace as it is after a masker: today's, or one that blanks a text."""

from msgspec.structs import replace

from smithd.daemon.store import entries
from smithd.daemon.store.blanking import BLANK, Blanker
from smithd.daemon.store.entries import Entry
from smithd.daemon.store.values import from_json, now_micros, to_json
from smithd.formats.actions import action_of
from smithd.masking import Masker
from smithd.model import PARENT_AGENT

_ROLES = ("user", "assistant", "system", "developer", "tool", "memory")


def hidden_text(masker: Masker, text: str | None) -> str | None:
    return text and masker.text(text)


def hidden_json(masker: Masker, text: str | None, fields: dict[str, str] | None = None) -> str | None:
    if text is None or (hidden := masker.json(value := from_json(text), fields)) == value:
        return text
    return to_json(hidden)


def hidden_label(masker: Masker, label: str | None) -> str | None:
    """A name such as a model's goes only if it is the text itself, and not for a word in it."""
    hidden = hidden_text(masker, label)
    return hidden if hidden == BLANK else label


def hidden(masker: Masker, old: Entry) -> Entry:
    """The same object if it has nothing to hide. Otherwise it counts as edited, so that it stands."""
    fields: dict[str, str] = {}
    new = replace(old, command=hidden_text(masker, old.command), masked=hidden_text(masker, old.masked))
    new.paths, new.metadata, new.parts = (
        hidden_json(masker, each, fields) for each in (old.paths, old.metadata, old.parts)
    )
    new.content = masker.text(old.content)
    # A call's content repeats its arguments, without the names that give them away.
    for secret, marker in fields.items():
        new.content = new.content.replace(secret, marker)
    if isinstance(masker, Blanker):
        new.model, new.call_id = hidden_label(masker, old.model), hidden_label(masker, old.call_id)
        new.role = old.role if old.role in _ROLES else hidden_text(masker, old.role)
        is_own = old.name == PARENT_AGENT or action_of(old.name) or old.type != "trace"
        new.name = old.name if is_own else hidden_text(masker, old.name)
        new.labels = old.labels and entries.labels(*map(masker.text, from_json(old.labels).values()))
    elif old.masked is not None:  # It was stored with its secrets on purpose.
        new = replace(old, masked=new.masked)
    return old if new == old else edited(new)


def edited(entry: Entry) -> Entry:
    entry.digest = entries.digest(entry.content)
    entry.updated_at = max(now_micros(), (entry.updated_at or 0) + 1)
    return entry
