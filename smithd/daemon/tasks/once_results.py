"""Masking what `smith once` reports. The daemon does it, since a container lacks its config.toml."""

from typing import Any

from smithd.masking import Masker, Shown, reveals_secrets
from smithd.protocol import once

# A secret that the cut has split is past knowing, so this much after a cut is dropped too.
_UNSURE_BYTES = 20_000
_COMMAND_CHARACTERS = 10_000


def masked(masker: Masker, old: dict[str, Any], blanking: bool = False) -> dict[str, Any]:
    """Only what the command and its user wrote changes, and never a field's name, a number or the digest."""
    new = old | {name: masker.text(old[name]) for name in once.TEXTS if name in old}
    if len(new.get("command", "")) > _COMMAND_CHARACTERS:
        new["command"] = new["command"][: _COMMAND_CHARACTERS - 1] + "…"
    shown = reveals_secrets(old.get("command"), None)
    for stream in once.STREAMS:
        before = once.output(old, stream)
        text = before.decode(errors="surrogateescape")
        # Beside its secret, such a command prints prompts and warnings.
        among = shown if stream == "stdout" or not shown else shown | Shown.MIXED
        after = masker.text(masker.withheld(text, among)).encode(errors="surrogateescape")
        if after != before:
            new[f"{stream}_masked"] = True
        sure = once.KEPT_BYTES - _UNSURE_BYTES
        # Markers may be longer than what they hide.
        if (old.get(f"{stream}_cut") and len(before) > sure and not blanking) or len(after) > 2 * sure:
            kept = after[_UNSURE_BYTES:][-sure:].lstrip(
                bytes(range(0x80, 0xC0))
            )  # From a whole character on.
            new[f"{stream}_cut"], after = old.get(f"{stream}_cut", 0) + len(after) - len(kept), kept
        if after != before:
            once.set_output(new, stream, after)
    return new
