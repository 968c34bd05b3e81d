"""What is known of the file's health, kept beside it so that it outlasts the daemon."""

import os
from contextlib import suppress
from pathlib import Path


class Health:
    def __init__(self, database: str) -> None:
        self._database = database
        self._damaged = Path(f"{database}.damaged")
        self._closed = Path(f"{database}.closed")

    def damage(self) -> str | None:
        return self._damaged.read_text(errors="replace") if self._damaged.exists() else None

    def note_damage(self, problem: str | None) -> None:
        if problem is None:
            self._damaged.unlink(missing_ok=True)
            return
        with suppress(OSError):  # On a full disk the daemon still knows, and has logged it.
            self._damaged.write_text(problem)

    def _stamp(self) -> str:
        status = os.stat(self._database)
        return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"

    def note_closed(self) -> None:
        with suppress(OSError):  # Then the next start checks the file.
            self._closed.write_text(self._stamp())

    def was_emptied(self) -> bool:
        """SQLite would take it for a new file."""
        return self._closed.exists() and not os.path.getsize(self._database)

    def is_as_closed(self) -> bool:
        """False after a crash, and after anything else has written to the file."""
        try:
            return self._closed.read_text() == self._stamp()
        except (OSError, ValueError):
            return False
