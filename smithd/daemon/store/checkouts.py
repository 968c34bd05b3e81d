"""Knowing a repository again after it has moved, by git's own files. Nothing is written into it."""

import os
import zlib
from contextlib import suppress
from functools import lru_cache

import msgspec
from msgspec import Struct

from smithd.daemon.store.values import to_json
from smithd.daemon.store.writer import Transaction
from smithd.repository import git_folder, project_of, read_file

# `git init` makes these, and they are hardly ever changed. An empty template has only the last.
_MADE_AT_BIRTH = ("description", "hooks", "objects/info")
# Repositories that a script makes one after the other may begin with the same commit.
_TWIN_NANOS = 5 * 10**9
_MAX_PATH = 4096
# They are temporary, since no other program that opens the store has their functions.
# The second is for a session in which the agent runs `git init`.
_TRIGGERS = """
    CREATE TEMP TRIGGER IF NOT EXISTS note_checkout AFTER INSERT ON main.project_records
    WHEN new.project GLOB '/*' BEGIN
        UPDATE project_records SET checkout = checkout_around(new.project) WHERE rowid = new.rowid;
    END;
    CREATE TEMP TRIGGER IF NOT EXISTS note_new_repository AFTER UPDATE OF trace_count ON main.sessions
    WHEN new.project GLOB '/*' AND (SELECT max(checkout) FROM project_records WHERE project = new.project
        AND remote = coalesce(new.remote, '')) = '' AND has_git(new.project) BEGIN
        UPDATE project_records SET checkout = checkout_around(new.project)
        WHERE type = 'session' AND id = new.id;
    END"""


class Checkout(Struct, array_like=True, frozen=True):
    """A repository on this disk. It has no device number, since those change with a restart."""

    top: str
    remote: str | None
    inode: int
    # When it was made, in nanoseconds. Inodes are used again.
    born: int
    # A digest of its reflog's first line, and 0 before the first commit.
    start: int

    def continues(self, earlier: "Checkout") -> bool:
        """Whether this is that repository, wherever it lies now."""
        if self.born == earlier.born and (self.inode == earlier.inode or self.top == earlier.top):
            return True
        if not self.start or self.start != earlier.start:
            return False
        if self.top == earlier.top:
            # It was put back from a backup, which gave it a new time or kept only whole seconds.
            rounded = not self.born % 10**9 or not earlier.born % 10**9
            return rounded or abs(self.born - earlier.born) > _TWIN_NANOS
        if self.born != earlier.born:
            return False
        # It was moved to another disk, unless the original is still there.
        original = checkout_around(earlier.top)
        return original is None or original.born != earlier.born


def checkout_around(folder: str) -> Checkout | None:
    if not os.path.isabs(folder) or len(folder) > _MAX_PATH:
        return None
    top, remote = project_of(folder)
    if git := git_folder(top):
        first_line = read_file(os.path.join(git, "logs/HEAD"), 1000).partition("\n")[0]
        for name in _MADE_AT_BIRTH:
            with suppress(OSError):
                born = os.stat(os.path.join(git, name)).st_mtime_ns
                return Checkout(top, remote, os.stat(git).st_ino, born, zlib.crc32(first_line.encode()))
    return None


@lru_cache(maxsize=4096)
def from_column(text: str) -> Checkout | None:
    return msgspec.json.decode(text, type=Checkout) if text else None


def _column(project: str) -> str:
    checkout = checkout_around(project)
    return to_json(checkout) if checkout else ""


def note_from_now_on(tx: Transaction) -> None:
    """Note the repository of each record as it is stored, and of those whose project has had none so far."""
    db = tx.db
    db.create_scalar_function("checkout_around", lambda *project: _column(str(project[0])), 1)
    db.create_scalar_function("has_git", lambda *project: os.path.lexists(f"{project[0]!s}/.git"), 1)
    db.execute(_TRIGGERS)
    noted = dict(db.execute("SELECT project, max(checkout) FROM project_records GROUP BY project"))
    for project in (project for project, column in noted.items() if not column):
        # Where a repository has been noted, the present one may be its successor.
        if (checkout := checkout_around(project)) and not noted.get(checkout.top):
            query = "UPDATE project_records SET checkout = ? WHERE project = ?"
            db.execute(query, (to_json(checkout), project))
