"""The diaries' entries in the index, from where search, recall and the brief bring them back."""

import asyncio
import hashlib
import logging
import os
from functools import partial
from itertools import islice
from pathlib import Path

import apsw

from smithd.daemon.store import entries, state
from smithd.daemon.store.handlers import serves
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.store import Store
from smithd.daemon.store.values import Where, to_micros
from smithd.daemon.store.writer import Transaction
from smithd.diary.times import instant
from smithd.errors import SmithError, ValidationError
from smithd.protocol.diary import IndexDiary
from smithd.protocol.search import Search
from smithd.protocol.traces import Added
from smithd.repository import project_of

log = logging.getLogger(__name__)


@serves(IndexDiary, "update")
async def index_diary(store: Store, request: IndexDiary) -> Added:
    if not os.path.isabs(request.folder) or not os.path.isdir(request.folder):
        raise ValidationError(f"`folder` must be the whole path of a folder, not {request.folder!r}")
    # Git changes a file by replacing it, which the folder's time shows.
    name, stamp = f"diary {request.folder}", os.stat(request.folder).st_mtime_ns
    if await store.read(lambda db: state.get(db, name)) == stamp:
        return Added(0)
    found = await asyncio.to_thread(_read, Path(request.folder))
    return await store.write(partial(_index, found, name, stamp))


async def index_known(store: Store, witnesses: str) -> None:
    """Catch up with the diaries that `smith diary` has worked in."""
    for file in Path(witnesses).glob("*.json"):
        from smithd.diary.witness import read_witness

        try:
            if os.path.isdir(folder := read_witness(file).folder):
                await index_diary(store, IndexDiary(folder))
        except (SmithError, OSError) as error:
            log.error("a diary is not indexed: %s", error)


def _read(folder: Path) -> list[entries.Entry]:
    from smithd.diary.chain import Chain  # Few daemons need the cryptography.

    labels, found = entries.labels(project_of(str(folder.parent))[0], None, None), []
    for entry in Chain(folder).entries:
        if entry.text and not entry.fault and not entry.nothing_learned and (time := instant(entry.time)):
            # It stays the same when a fork is fixed, and in each clone.
            id = hashlib.sha256(f"{entry.time} {entry.ref} {entry.text}".encode()).hexdigest()[:16]
            text = f"{entry.text}\n({entry.ref})" if entry.ref else entry.text
            found.append(entries.Entry("diary", id, to_micros(time), 0, labels=labels, content=text))
    return found


def _index(found: list[entries.Entry], name: str, stamp: int, tx: Transaction) -> Added:
    stored = entries.with_ids(tx.db, None, [entry.id for entry in found], traces=False)
    known = {one.entry.id for one in stored}
    known |= {id for (id,) in tx.db.execute("SELECT trace FROM tombstones WHERE session = ''")}
    new = {entry.id: entry for entry in found if entry.id not in known}
    for entry in new.values():
        entry.content = tx.masker.text(entry.content)
        entry.digest = entries.digest(entry.content)
    entries.insert(tx, [(None, None, entries.prepare(entry)) for entry in new.values()])
    tx.db.executemany(
        "INSERT OR IGNORE INTO project_records (type, id, project) VALUES ('diary', ?, ? ->> 'project')",
        [(entry.id, entry.labels) for entry in new.values()],
    )
    state.put(tx.db, name, stamp)
    return Added(len(new))


def latest(db: apsw.Connection, project: str, count: int) -> list[str]:
    scope = Scope(db, Search(project=project, type="diary"))
    rows = scope.rows("e.content", None, Where(), scope.key_ranges())
    return [text for (text,) in islice(rows, count)]
