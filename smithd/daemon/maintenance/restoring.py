"""What a restore keeps of the store that it replaces, and what it cannot bring back."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress

import apsw

from smithd.config import load_config
from smithd.daemon.store.connection import open_reader
from smithd.paths import Places
from smithd.text import counted

# What the store has and the backup lacks.
_NEWER = {
    "session": "SELECT count(*) FROM sessions WHERE id NOT IN (SELECT id FROM backup.sessions)",
    "trace": """SELECT coalesce(sum(max(trace_count - coalesce(
        (SELECT trace_count FROM backup.sessions WHERE id = s.id), 0), 0)), 0) FROM sessions s""",
    "memory": "SELECT count(*) FROM memories WHERE id NOT IN (SELECT id FROM backup.memories)",
    "finished task": """SELECT count(*) FROM tasks WHERE status = 'done'
        AND (namespace, key) NOT IN (SELECT namespace, key FROM backup.tasks WHERE status = 'done')""",
}


def carry_over(database: str, new: apsw.Connection) -> None:
    """Tokens and change numbers only rise, and what is watched is a setting of this machine."""
    # A file that is missing or damaged has none to give. Tokens then follow the clock.
    with suppress(apsw.Error), closing(open_reader(database)) as old:
        counters = list(old.execute("SELECT value, name FROM state WHERE name IN ('change', 'token')"))
        new.executemany("UPDATE state SET value = max(value, ?) WHERE name = ?", counters)
        environment = list(old.execute("SELECT name, value FROM state WHERE name = 'environment'"))
        new.executemany("INSERT OR REPLACE INTO state VALUES (?, ?)", environment)
        # The store may be of an earlier release, with fewer columns.
        names = [name for (name,) in old.execute("SELECT name FROM pragma_table_info('sources')")]
        query = f"INSERT OR REPLACE INTO sources ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
        new.executemany(query, [*old.execute("SELECT * FROM sources")])


def notes(places: Places, backup: str) -> Iterator[str]:
    """Sentences for whoever is about to restore the backup."""
    if os.path.exists(places.database):
        try:
            yield from _since(places.database, backup)
        except apsw.Error:
            yield "The store cannot be read, so what it has gained since is unknown, as is what it watched."
    if os.path.exists(places.hub):
        yield (
            "It does not bring back what was forgotten or deleted since: the next sync with the hub erases "
            "that again, so run `smith hub leave` first to keep it. Shared tasks and locks stay as they are."
        )
    else:
        yield "It brings back whatever was forgotten since."
    if days := load_config(places.config).retention.days:
        yield f"The retention period drops its history of over {counted(days, 'day')} ago again."


def _since(database: str, backup: str) -> Iterator[str]:
    with closing(open_reader(database)) as db:
        db.execute("ATTACH ? AS backup", (backup,))
        newer = [counted(count, noun) for noun, query in _NEWER.items() if (count := db.execute(query).get)]
    if newer:
        yield (
            f"It lacks {', '.join(newer)} of today's store. Watched logs are read again; "
            "the rest is then only in the replaced store, and such tasks can run again."
        )
