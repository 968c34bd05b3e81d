"""Taking what was deleted out of the index, the free pages, the WAL and smith's other files.

A deletion marks the store in its own transaction, so that a daemon which is killed erases at its next start.
"""

import os
import shutil
from pathlib import Path

import apsw

from smithd.daemon.matching.memo import forget_texts
from smithd.daemon.store import entries, state
from smithd.daemon.store.copies import SAFETY
from smithd.daemon.store.store import Store
from smithd.daemon.store.writer import Transaction
from smithd.paths import Places


def safety_copies(places: Places) -> list[Path]:
    """With what a killed import or restore has left."""
    home = Path(places.home)
    return sorted([*home.glob(f"{SAFETY}/*"), *home.glob("stream-*"), *home.glob(".work-*")])


async def erase_if_marked(store: Store, places: Places) -> None:
    if not (due := await store.read(lambda db: state.get(db, "erasing"))):
        return
    if due == "everything":
        for path in safety_copies(places):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        for path in Path(places.home).glob("smithd.log*"):
            os.truncate(path, 0)
    # The index drops a deleted word only when its segments become one.
    await store.merge_index()
    if await store.read(_may_keep_marks):
        # Segments on two levels are merged into a new top one. Unlike a rebuild, that goes in steps.
        await store.write(entries.add_empty_segment)
        await store.merge_index()
    await store.write(_check_the_merge)
    await store.learn_words()
    forget_texts()
    await store.scrub()
    await store.write(lambda tx: state.drop(tx.db, "erasing"))


def _may_keep_marks(db: apsw.Connection) -> bool:
    """Only a merge into its top level makes FTS5 drop the marks of deletion, which spell the words.

    If that level is empty, its structure record ends in two zeros. It is so after a write or a deletion
    that was as large as the whole index.
    """
    return bool(db.execute("SELECT block FROM words_data WHERE id = 10").get.endswith(b"\0\0"))


def _check_the_merge(tx: Transaction) -> None:
    # By now only an index that is as small as a single write can be so.
    if _may_keep_marks(tx.db):
        entries.rebuild_index(tx)
    tx.vocabulary.mark_stale()
