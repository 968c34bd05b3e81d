"""The signing key, in `.env`."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from smithd.diary import seal
from smithd.diary.files import read_text
from smithd.diary.programs import answer_of
from smithd.errors import ConflictError, ValidationError

_SEED = re.compile(r"""^[ \t]*(?:export[ \t]+)?DIARIUM_SEED[ \t]*=[ \t]*["']?([^\s"'#]+)""", re.MULTILINE)


def _written_seed(root: Path) -> str | None:
    if not (env := root / ".env").exists():
        return None
    if "\0" in (text := env.read_text("utf-8-sig", "replace")):  # A line added to UTF-16 would spoil it.
        raise ValidationError(f"{env} is not text in UTF-8: save it as that")
    return line[1].rstrip("=") if (line := _SEED.search(text)) else None


def find_key(root: Path) -> seal.Key | None:
    if (written := _written_seed(root)) is None:
        return None
    if (seed := seal.decoded(written, 32)) is None:
        raise ValidationError(f"DIARIUM_SEED in {root / '.env'} is not 32 bytes in base64url")
    return seal.Key(seed)


def is_in(text: str, root: Path) -> bool:
    return (written := _written_seed(root)) is not None and written in text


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
