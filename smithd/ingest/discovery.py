"""Finding the files that an import has to read."""

import os
import stat
import zlib
from collections.abc import Iterator, Mapping

import apsw

from smithd.formats import installed_formats
from smithd.ingest.batch import LogFile, Progress
from smithd.model import Problem
from smithd.text import well_formed

_NEVER_LOGS = {".git", ".venv", "__pycache__", "node_modules"}

PROGRESS_COLUMNS = ", ".join(Progress.__struct_fields__)


def known_locations(env: Mapping[str, str]) -> list[str]:
    """Where the known tools keep their logs, whether those places exist or not."""
    formats = installed_formats().values()
    return list(
        dict.fromkeys(str(path) for each in formats if each.locations for path in each.locations(env))
    )


def find_files(paths: list[str], named: bool, problems: list[Problem]) -> list[LogFile]:
    """The files at and below these paths, newest first. A missing path is a problem if it was `named`."""
    found: dict[str, LogFile] = {}
    visited: set[str] = set()
    for given in paths:
        path = os.path.realpath(given)
        try:
            status = os.stat(path)
        except OSError as error:
            if named or not isinstance(error, FileNotFoundError | NotADirectoryError):
                problems.append(Problem(given, error.strerror or str(error)))
            continue
        if stat.S_ISDIR(status.st_mode):
            found = {file.path: file for file in _walk(path, visited, problems)} | found
        elif stat.S_ISREG(status.st_mode):
            found[path] = _log_file(path, status, named)
        else:
            problems.append(Problem(given, "neither a file nor a folder"))
    for path in [path for path in found if not path.isascii() and well_formed(path) != path]:
        problems.append(Problem(well_formed(found.pop(path).path), "its name is not UTF-8; rename it"))
    return sorted(found.values(), key=lambda file: file.modified_at, reverse=True)


def _walk(top: str, visited: set[str], problems: list[Problem]) -> Iterator[LogFile]:
    folders = [top]
    while folders:
        if (folder := folders.pop()) in visited:
            continue
        visited.add(folder)
        try:
            children = list(os.scandir(folder))
        except OSError as error:
            problems.append(Problem(well_formed(folder), error.strerror or str(error)))
            continue
        for child in children:
            try:
                path = os.path.realpath(child.path) if child.is_symlink() else child.path
                if child.is_file():
                    yield _log_file(path, child.stat(), named=False)
                elif child.is_dir() and child.name not in _NEVER_LOGS:
                    folders.append(path)
            except FileNotFoundError:
                continue  # Its agent has just deleted it.
            except OSError as error:
                problems.append(Problem(well_formed(child.path), error.strerror or str(error)))


def _log_file(path: str, status: os.stat_result, named: bool) -> LogFile:
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    return LogFile(path, stamp, status.st_size, status.st_mtime_ns // 1000, named)


def unreadable_stamp(file: LogFile) -> str:
    """The stamp of a file that no format could read, which is worth another try with other formats."""
    return f"{file.stamp}:{zlib.crc32(' '.join(installed_formats()).encode())}"


def add_progress(db: apsw.Connection, files: list[LogFile]) -> None:
    query = f"SELECT {PROGRESS_COLUMNS} FROM log_files WHERE path = ?"
    known = {row[0]: Progress(*row) for row in db.executemany(query, [(file.path,) for file in files])}
    for file in files:
        file.before = known.get(file.path)


def needs_reading(file: LogFile, format: str | None) -> bool:
    before = file.before
    if before is None or format not in (None, before.format):
        return True
    if before.failed:
        return file.named or before.stamp != unreadable_stamp(file)
    return before.stamp != file.stamp
