"""The signing key, in `.env`."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from smithd.diary import seal
from smithd.diary.files import answer_of, read_text
from smithd.errors import ConflictError, ValidationError

_SEED = re.compile(r"""^[ \t]*(?:export[ \t]+)?DIARIUM_SEED[ \t]*=[ \t]*["']?([^\s"'#]*)""", re.MULTILINE)


def find_key(root: Path) -> seal.Key | None:
    env = root / ".env"
    if not env.exists() or not (line := _SEED.search(env.read_text("utf-8-sig", "replace"))):
        return None
    if (seed := seal.decoded(line[1].rstrip("="), 32)) is None:
        raise ValidationError(f"DIARIUM_SEED in {env} is not 32 bytes in base64url")
    return seal.Key(seed)


def is_tracked(root: Path) -> bool:
    return bool(answer_of(["git", "ls-files", "--", ".env"], root))


def create_key(root: Path) -> seal.Key:
    if is_tracked(root):
        raise ConflictError("git tracks .env, so a key there would be committed: run `git rm --cached .env`")
    seed = os.urandom(32)
    with open(os.open(root / ".env", os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "r+b") as file:
        os.fchmod(file.fileno(), 0o600)
        ended = file.read()[-1:] in (b"", b"\n")
        file.write(b"%sDIARIUM_SEED=%s\n" % (b"" if ended else b"\n", seal.encoded(seed).encode()))
        file.flush()
        os.fsync(file.fileno())
    return seal.Key(seed)


def keep_out_of_git(root: Path, warn: Callable[[str], None]) -> None:
    """Also where there is no repository yet."""
    ignore = root / ".gitignore"
    listed = read_text(ignore) if ignore.exists() else ""
    if is_tracked(root):
        warn("git tracks .env, which is where the diary's key belongs: run `git rm --cached .env`")
    elif not answer_of(["git", "check-ignore", ".env"], root) and "/.env" not in listed.splitlines():
        with ignore.open("a") as file:
            file.write(("" if listed[-1:] in ("", "\n") else "\n") + "/.env\n")
        warn("git did not ignore .env, which holds the diary's key, so it is now in .gitignore")
