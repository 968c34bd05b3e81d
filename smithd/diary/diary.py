"""A project's diary, and what can be done to it."""

import fcntl
import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from smithd.diary import debts, keys, seal, trackers
from smithd.diary.chain import SUFFIX, Chain, Entry, read_entry
from smithd.diary.debts import Debt
from smithd.diary.files import read_object, read_text, write_json
from smithd.diary.times import instant, now, written
from smithd.diary.witness import Witness, witness_of
from smithd.errors import ConflictError, LimitError, SmithError, ValidationError
from smithd.text import well_formed

FOLDER = "diarium"
DEFAULT_CAP = 560
RULES = f"""# How to write an entry

cap: {DEFAULT_CAP}

- Say what you learned. What you did is in the log already.
- A failure or a wrong guess is worth as much as a success.
- Keep to one subject. If it is too long, cut it; don't spread it over several entries.
- Leave out how it felt.
- If you no longer remember the task, say so, and make nothing up.
- If nothing was learned, say that in a sentence, with --nothing-learned.
"""


def normal(text: str) -> str:
    return unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", well_formed(text))).strip()


class Diary:
    def __init__(self, root: Path, warn: Callable[[str], None]) -> None:
        self.root = root.resolve()
        self.folder = self.root / FOLDER
        self._pending = self.folder / ".pending"
        self._settings = self.folder / "settings.json"
        self._warn = warn
        if not self.folder.is_dir():
            above = (each for each in self.root.parents if (each / FOLDER / "rules.md").is_file())
            if other := next(above, None):
                warn(f"this folder has no diary yet; to use the one in {other}, run smith there")

    @cached_property
    def _origin(self) -> str | None:
        return trackers.origin(self.root)

    def whole_ref(self, ref: str) -> str:
        if not (ref := normal(ref)):
            raise ValidationError("the task's ref is empty")
        return trackers.completed(ref, self._origin)

    def rules(self) -> str:
        return read_text(path) if (path := self.folder / "rules.md").exists() else RULES

    def cap(self) -> int:
        found = re.search(r"^cap:\s*([0-9]{1,9})", normal(self.rules()), re.MULTILINE)
        return int(found[1]) if found else DEFAULT_CAP

    @contextmanager
    def opened(self) -> Iterator[tuple[Chain, Witness]]:
        """Take the lock, and create what is missing."""
        self._pending.mkdir(parents=True, exist_ok=True)
        lock = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (self.folder / "rules.md").exists():
                (self.folder / "rules.md").write_text(RULES)
            if not self._settings.exists():
                write_json(self._settings, {"sources": trackers.detected(self.root), "cursors": {}})
            chain = Chain(self.folder)
            keys.keep_out_of_git(self.root, self._warn)
            # Beside a chain, a new key would only be in the way of putting the old one back.
            if not chain.files and not keys.find_key(self.root) and not keys.is_tracked(self.root):
                keys.create_key(self.root)
            witness = witness_of(self.folder) or Witness(str(self.folder))
            self._review_debts(chain, witness)
            yield chain, witness
            witness.debts = [debt.record() for debt in self._debts(witness)]
            witness.save()
        finally:
            os.close(lock)

    def _debts(self, witness: Witness | None) -> list[Debt]:
        """A lost file is not put back: it may be on another branch, and would block its checkout."""
        remembered = [debts.from_record(each) for each in witness.debts] if witness else []
        present = debts.read_debts(self._pending)
        refs = {self.whole_ref(debt.ref) for debt in present}
        return debts.oldest_first(
            present + [debt for debt in remembered if self.whole_ref(debt.ref) not in refs]
        )

    def _review_debts(self, chain: Chain, witness: Witness) -> None:
        for debt in self._debts(witness):
            at = instant(debt.at)
            # Writing was cut off before it could clear the debt, or happened in another clone.
            if (at or not debt.file) and self._entry_for(chain, debt.ref, at):
                self._settle(debt, witness)

    def _settle(self, debt: Debt, witness: Witness) -> None:
        if debt.file:
            debt.file.unlink()
        witness.debts = [each for each in witness.debts if each["ref"] != debt.ref]

    def _entry_for(self, chain: Chain, ref: str, closed_at: datetime | None) -> Entry | None:
        ref = self.whole_ref(ref)
        own = (entry for entry in chain.entries if trackers.completed(entry.ref, self._origin) == ref)
        return next((entry for entry in own if debts.settles(entry, closed_at)), None)

    def debts_for(self, ref: str, witness: Witness | None) -> list[Debt]:
        return [debt for debt in self._debts(witness) if self.whole_ref(debt.ref) == self.whole_ref(ref)]

    def status(self) -> tuple[int, list[Debt]]:
        with self.opened() as (chain, witness):
            for debt in (owed := self._debts(witness)):
                if not debt.file:
                    self._warn(
                        f"{debt.ref} is still owed, though its file is gone; --nothing-learned settles it"
                    )
            return len(chain.files), owed

    def close(self, ref: str, kind: str, title: str) -> bool:
        """Record that a task owes an entry, and return whether that is new."""
        with self.opened() as (chain, witness):
            if self.debts_for(ref, witness):
                return False
            debts.add_debt(
                self._pending, normal(ref), kind, normal(title), written(self._closing(chain, ref))
            )
            return True

    def _closing(self, chain: Chain, ref: str) -> datetime:
        """Now, or the first moment that none of the task's entries accounts for."""
        time = now()
        for _ in range(2):
            if self._entry_for(chain, ref, time):
                time = time.replace(microsecond=0) + timedelta(seconds=1)
        return time

    def _read_settings(self) -> dict[str, Any]:
        settings = read_object(self._settings)
        sources, cursors = settings.setdefault("sources", []), settings.setdefault("cursors", {})
        if not isinstance(sources, list) or not all(isinstance(each, dict) for each in (*sources, cursors)):
            raise ValidationError(f"{self._settings}: `sources` must list objects, and `cursors` be one")
        return settings

    def track(self, namespace: str) -> None:
        with self.opened():
            settings, source = self._read_settings(), {"type": "smith", "namespace": namespace}
            if trackers.source_id(source) not in map(trackers.source_id, settings["sources"]):
                settings["sources"].append(source)
                settings["cursors"][trackers.source_id(source)] = written(now())
                write_json(self._settings, settings)

    def scan(self) -> dict[str, list[Debt]]:
        """The new debts, by the id of each source that could be asked."""
        found = {}
        with self.opened() as (chain, witness):
            settings = self._read_settings()
            for source in settings["sources"]:
                if source.get("enabled") is not False:
                    id = trackers.source_id(source)
                    try:
                        found[id] = self._scan(source, settings["cursors"], chain, witness)
                    except SmithError as error:
                        self._warn(f"{id} is unreachable, and keeps its cursor: {error}")
            write_json(self._settings, settings)
        return found

    def _scan(
        self, source: trackers.Source, cursors: dict[str, Any], chain: Chain, witness: Witness
    ) -> list[Debt]:
        trackers.check_type(source)
        id = trackers.source_id(source)
        if not cursors.get(id):  # What closed before the diary began owes nothing.
            cursors[id] = written(now())
            return []
        if (cursor := instant(cursors[id])) is None:
            raise ValidationError(f"the cursor {cursors[id]!r} is no time")
        owed, new, latest = {self.whole_ref(debt.ref) for debt in self._debts(witness)}, [], cursor
        for ref, title, at in sorted(trackers.closures(source, self.root), key=lambda closure: closure.at):
            # The cursor's own instant counts again, and its whole second if the tracker is no finer.
            if at >= (cursor if at.microsecond else cursor.replace(microsecond=0)):
                latest = max(latest, at)
                if self.whole_ref(ref) not in owed and not self._entry_for(chain, ref, at):
                    new.append(debts.add_debt(self._pending, normal(ref), "done", title, written(at)))
                    owed.add(self.whole_ref(ref))
        # A tracker whose clock is ahead must not hide what closes meanwhile.
        cursors[id] = written(max(cursor, min(latest, now())))
        return new

    def write(self, ref: str, text: str, nothing_learned: bool = False, new_key: bool = False) -> Entry:
        ref, text = self.whole_ref(ref), normal(text)
        task = trackers.described(ref, self.root)
        with self.opened() as (chain, witness):
            if not text:
                raise ValidationError("the text is empty")
            # Characters count as JavaScript counts them, in UTF-16.
            if (length := len(text.encode("utf-16-be")) // 2) > self.cap():
                raise LimitError(f"the text has {length} characters, and the cap is {self.cap()}: cut it")
            if problems := chain.faults():
                raise ConflictError(f"the chain has a problem, so nothing was written: {problems[0]}")
            owed = self.debts_for(ref, witness)
            if not owed and (earlier := self._entry_for(chain, ref, None)):
                raise ConflictError(
                    f"{ref} has its entry, {earlier.name}; if it closed again, use `smith diary closed`"
                )
            key = self.key_for(chain, witness, new_key)
            if keys.is_in(text, self.root):
                raise ValidationError("the text holds the diary's key, which would then be committed")
            task |= {"closed_at": normal(owed[-1].at)} if owed and owed[-1].at else {}
            value = {"text": text, "task": task} | ({"learned": "none"} if nothing_learned else {})
            entry = self.append(key, value, chain.head, now())
            for debt in owed:
                self._settle(debt, witness)
            witness.drop_heads_in(chain.hashes)
            if witness.heads:
                self._warn("an entry that smith wrote is not in this chain; `smith diary verify` tells more")
            witness.saw([*chain.entries, entry])
            return entry

    def key_for(self, chain: Chain, witness: Witness, new_key: bool) -> seal.Key:
        key, expected = keys.find_key(self.root), chain.head.key_id if chain.head else None
        known = [expected] if expected else witness.keys
        strange = key and witness.keys and key.id not in witness.keys
        if not new_key and known and (key is None or key.id not in known or strange):
            raise ConflictError(
                f"this diary's key is {(witness.keys if strange else known)[-1]}, and .env has "
                f"{'another' if key else 'none'}. Put that DIARIUM_SEED back, or go on with --new-key"
            )
        return key or keys.create_key(self.root)

    def append(self, key: seal.Key, value: seal.Document, head: Entry | None, time: datetime) -> Entry:
        document = seal.seal(key, value, head.hash if head else None, time)
        try:
            seal.verify(document)
        except seal.BadSeal as fault:
            raise ValidationError(f"the entry cannot be sealed: {fault}") from None
        slug, hash = _slug(Entry("", document, None, None).ref), seal.content_hash(document)
        path = self.folder / f"{document['state']['id']['ust_id'][4:]}_{slug}_{hash[7:15]}{SUFFIX}"
        write_json(path, document, compact=True)
        return read_entry(path)


def _slug(ref: str) -> str:
    issue = re.fullmatch(r"[^/]+/([^/#]+)#(\d+)", ref)
    parts = (re.sub(r"[^A-Za-z0-9.]+", "-", part).strip("-") for part in (issue.groups() if issue else [ref]))
    return "_".join(parts)[:100] or "task"
