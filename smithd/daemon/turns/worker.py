"""The process that builds the turns of many sessions."""

from collections.abc import Iterator

import apsw

from smithd.daemon.store.turns import Update, update_for
from smithd.daemon.store.workers import serve_reading

# A message is one transaction, which other writes wait for.
_TURNS_A_MESSAGE = 2000


def build(db: apsw.Connection, keys: list[int]) -> Iterator[list[Update]]:
    updates, turns = list[Update](), 0
    for key in keys:
        with db:
            if update := update_for(db, key):
                updates.append(update)
                turns += 1 + len(update.rows)
        if turns >= _TURNS_A_MESSAGE:
            yield updates
            updates, turns = [], 0
    yield updates


if __name__ == "__main__":
    serve_reading(build, list[int])
