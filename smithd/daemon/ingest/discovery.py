"""Finding the files that an import has to read."""

import functools
import os
import re
import stat
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress

import apsw

from smithd.config import Config
from smithd.daemon.ingest.batch import LogFile, Progress
from smithd.daemon.store.values import to_json
from smithd.formats import installed_formats
from smithd.model import Problem
from smithd.text import well_formed
from smithd.version import VERSION
from smithd.windows import windows_home

_NEVER_LOGS = (".git", ".venv", "__pycache__", "node_modules")
_FINGERPRINT_BYTES = 4096

PROGRESS_COLUMNS = ", ".join(Progress.__struct_fields__)


def known_locations(env: Mapping[str, str]) -> list[str]:
    """Where the known tools keep their logs, whether those places exist or not; and under WSL, on Windows."""
    finders = [each.locations for each in installed_formats().values() if each.locations]
    found = [path for find in finders for path in find(env)]
    if home := windows_home(env):
        found += [path for find in finders for path in find({"HOME": home}) if os.path.exists(path)]
    return list(dict.fromkeys(map(str, found)))


def find_files(paths: list[str], named: bool) -> tuple[list[LogFile], list[Problem]]:
    """The files at and below these paths, newest first. A missing path is a problem if it was `named`."""
    found: dict[str, LogFile] = {}
    problems: list[Problem] = []
    visited: set[str] = set()
    for given in paths:
        path = os.path.realpath(given)
        try:
            status = os.stat(path)
        except OSError as error:
            if named or not isinstance(error, FileNotFoundError | NotADirectoryError):
                problems.append(Problem(well_formed(given), error.strerror or str(error)))
            continue
        if stat.S_ISDIR(status.st_mode):
            for file in _walk(path, given, visited, problems):
                found.setdefault(file.path, file)
        elif stat.S_ISREG(status.st_mode):
            found[path] = _log_file(path, status, named, given)
        elif named:
            problems.append(Problem(given, "neither a file nor a folder"))
    for path in [path for path in found if not path.isascii() and well_formed(path) != path]:
        problems.append(Problem(well_formed(found.pop(path).path), "its name is not UTF-8; rename it"))
    return sorted(found.values(), key=lambda file: file.modified_at, reverse=True), problems


def looked_at_again(files: list[LogFile]) -> list[LogFile]:
    found = []
    for file in files:
        with suppress(FileNotFoundError):  # Its agent has deleted it meanwhile.
            # With no stamp, it stands only for its kept copies.
            found.append(
                _log_file(file.path, os.stat(file.path), file.named, file.found_at) if file.stamp else file
            )
    return found


@functools.cache
def _scratch() -> re.Pattern[str]:
    ends = [re.escape(end).replace(r"\*", "[^/]*") for x in installed_formats().values() for end in x.scratch]
    return re.compile(f"/(?:{'|'.join([*ends, *map(re.escape, _NEVER_LOGS)])})(?![^/])")


def is_scratch(path: str, top: str) -> bool:
    """Whether what lies below `top` is among the files that tools keep beside their logs."""
    return any(found.end() > len(top) for found in _scratch().finditer(path))


def _walk(top: str, given: str, visited: set[str], problems: list[Problem]) -> Iterator[LogFile]:
    """`given` is `top` through links."""
    folders = [(top, given := given.rstrip("/"))]
    while folders:
        folder, through_links = folders.pop()
        if folder in visited:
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
                if is_scratch(found_at := f"{through_links}/{child.name}", given):
                    continue
                if child.is_file() and not child.name.endswith(("-wal", "-shm", "-journal")):
                    yield _log_file(path, child.stat(), False, found_at)
                elif child.is_dir():
                    folders.append((path, found_at))
            except FileNotFoundError:
                continue  # Its agent has just deleted it.
            except OSError as error:
                problems.append(Problem(well_formed(child.path), error.strerror or str(error)))


def _log_file(path: str, status: os.stat_result, named: bool, found_at: str | None) -> LogFile:
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    # A database's latest changes are in its WAL, which a mere reader may create empty.
    if not path.endswith(".jsonl") and os.path.exists(f"{path}-wal"):
        with suppress(FileNotFoundError):
            if (wal := os.stat(f"{path}-wal")).st_size:
                stamp += f":{wal.st_size}:{wal.st_mtime_ns}"
    found_at = None if found_at == path else found_at and well_formed(found_at)
    return LogFile(path, stamp, status.st_size, status.st_mtime_ns // 1000, named, found_at)


def provisional_stamp(file: LogFile, config: Config) -> str:
    """The stamp of a file that was not imported whole, and is worth another try when smith changes."""
    formats = [(name, format.version) for name, format in installed_formats().items()]
    return f"{file.stamp}:{zlib.crc32(repr((VERSION, formats, config.importing)).encode())}"


def fingerprint(path: str, offset: int, config: Config) -> int:
    """Of both ends of what was read, and of the exclusions: only a session's start names its project."""
    size = min(offset, _FINGERPRINT_BYTES)
    with open(path, "rb", buffering=0) as file:
        ends = os.pread(file.fileno(), size, 0) + os.pread(file.fileno(), size, offset - size)
    return zlib.crc32(ends + to_json({"exclude": config.importing.exclude}).encode())


def add_progress(db: apsw.Connection, files: list[LogFile]) -> None:
    query = f"SELECT {PROGRESS_COLUMNS} FROM log_files WHERE path = ?"
    known = {row[0]: Progress(*row) for row in db.executemany(query, [(file.path,) for file in files])}
    for file in files:
        file.before = known.get(file.path)


def needs_reading(file: LogFile, format: str | None, config: Config) -> bool:
    before = file.before
    if before is None or file.is_outdated or (file.named and before.failed):
        return True
    if before.format and not file.keeps_its_user:
        return True
    if format not in (None, before.format) and not before.failed:
        return True
    return before.stamp != file.stamp and before.stamp != provisional_stamp(file, config)
