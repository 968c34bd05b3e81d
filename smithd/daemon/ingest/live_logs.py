"""Polling the latest logs. macOS reports no write to a file that stays open, as Codex's do."""

import os

import apsw

_COUNT = 32

Stamp = tuple[int, int] | None


def latest(db: apsw.Connection) -> list[str]:
    query = "SELECT path FROM log_files WHERE format NOT NULL ORDER BY modified_at DESC LIMIT ?"
    return [path for (path,) in db.execute(query, (_COUNT,))]


class LiveLogs:
    def __init__(self) -> None:
        self.paths: list[str] = []
        self._stamps: dict[str, tuple[Stamp, Stamp]] = {}

    def changed(self) -> set[str]:
        """Since the last call. A log that is new here counts, as it may have grown since it was read."""
        before = self._stamps
        self._stamps = {path: (_stamp(path), _stamp(f"{path}-wal")) for path in self.paths}
        return {path for path, stamps in self._stamps.items() if stamps != before.get(path)}


def _stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:  # The import reports a log that cannot be read.
        return None
    return status.st_size, status.st_mtime_ns
