"""Verifying a whole diary, and the two ways out of a finding."""

from typing import NamedTuple

from smithd.diary import keys
from smithd.diary.chain import Chain, Entry
from smithd.diary.diary import Diary
from smithd.diary.times import instant, now
from smithd.diary.witness import witness_of
from smithd.errors import ConflictError

_OR_ACCEPT = "If that is as it should be, run `smith diary accept`."


class Verdict(NamedTuple):
    entries: int
    head: str | None
    findings: list[str]
    warnings: list[str]


def verify(diary: Diary) -> Verdict:
    chain, witness = Chain(diary.folder), witness_of(diary.folder)
    findings = chain.faults()
    warnings = [f"the key changes at {entry.name}, to {entry.key_id}" for entry in chain.key_changes()]
    if witness and witness.keys:
        for hash, name in witness.heads.items():
            if hash not in chain.hashes:
                findings.append(
                    f"{name}, which smith wrote here, is missing. This may be an older git checkout or "
                    f"another branch; if not, the entry was deleted, or the chain was resealed. {_OR_ACCEPT}"
                )
        strange = [entry for entry in chain.entries if entry.key_id not in witness.keys and not entry.fault]
        if strange:
            findings.append(
                f"{strange[0].name} is sealed with a key that this diary did not have when smith last wrote "
                f"to it, {strange[0].key_id}. {_OR_ACCEPT}"
            )
    return Verdict(len(chain.files), chain.head.hash if chain.head else None, findings, warnings)


def accept(diary: Diary) -> None:
    """Take the chain as it is now for the true one."""
    with diary.opened() as (chain, witness):
        if problems := chain.faults():
            raise ConflictError(f"a broken chain cannot be accepted: {problems[0]}")
        witness.heads, witness.keys = {}, []
        witness.saw(chain.entries)


def mend(diary: Diary, new_key: bool) -> list[Entry]:
    """Make one chain of a fork, and return the entries that were sealed again. Their old files are kept."""
    with diary.opened() as (chain, witness):
        if problems := chain.bad_seals() + chain.gaps():
            raise ConflictError(
                f"only a fork can be mended; get this file back from git first: {problems[0]}"
            )
        if not chain.problems():
            return []
        # The branch that began first stays as it is.
        kept, after = list[Entry](), chain.following[None]
        while after:
            kept.append(after[0])
            after = chain.following[after[0].hash]
        moved = [entry for entry in chain.entries if entry not in kept]
        key = keys.find_key(diary.root)
        if not new_key and (foreign := [entry for entry in moved if not key or entry.key_id != key.id]):
            raise ConflictError(
                f"{foreign[0].name} has another key's seal; --new-key puts yours in its place"
            )
        key = key or keys.create_key(diary.root)
        aside, sealed = diary.folder / ".forked", list[Entry]()
        aside.mkdir(exist_ok=True)
        for entry in moved:
            # A copied file, or a mending that was cut off, has left it there already.
            if not any((each.value, each.time) == (entry.value, entry.time) for each in kept):
                kept.append(diary.append(key, entry.value, kept[-1], instant(entry.time) or now()))
                sealed.append(kept[-1])
        # Last first, so that no gap ever opens.
        for entry in reversed(moved):
            (diary.folder / entry.name).replace(aside / entry.name)
        witness.drop_heads_in(chain.hashes)
        witness.saw(kept)
        return sealed
