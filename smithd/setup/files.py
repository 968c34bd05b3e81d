"""Reading and replacing a settings file, which its host may be using."""

import os
import stat
import tempfile
from itertools import count
from pathlib import Path

from smithd.errors import ConflictError, StorageError


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror}") from error


def replace(path: Path, old: bytes | None, new: bytes) -> Path | None:
    """Write the file in one step, through any link, and return where the old content is kept."""
    target = Path(os.path.realpath(path))
    try:
        found = None if old is None else target.stat()
        # A rename would succeed, but somebody has chosen that this file should not change.
        if found and not (found.st_mode & 0o222 and os.access(target, os.W_OK)):
            raise StorageError(f"{path} is read-only, and was left alone")
        target.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".smith-", dir=target.parent) as scratch:
            draft = Path(scratch, target.name)
            _create(draft, new)
            if found:
                if (found.st_uid, found.st_gid) != (draft.stat().st_uid, draft.stat().st_gid):
                    os.chown(draft, found.st_uid, found.st_gid)
                draft.chmod(stat.S_IMODE(found.st_mode))
            backup = None if old is None else _back_up(path, old)
            if read(path) != old:
                raise ConflictError(f"another program has just changed {path}; run this again")
            draft.replace(target)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from error
    return backup


def _back_up(path: Path, content: bytes) -> Path:
    """No backup is overwritten, so the first one is always the file as it was before smith."""
    names = (Path(f"{path}.smith-backup{f'.{number}' if number > 1 else ''}") for number in count(1))
    backup = next(name for name in names if not os.path.lexists(name))
    _create(backup, content)
    return backup


def _create(path: Path, content: bytes) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
