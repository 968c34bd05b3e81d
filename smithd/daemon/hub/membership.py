"""Which hub this home has joined. It is kept apart from the store, so that no backup has the password."""

import os
from pathlib import Path

import msgspec
from msgspec import Struct

from smithd.daemon.store.copies import sync
from smithd.errors import ValidationError


class Membership(Struct):
    url: str
    # None where only tasks and locks are shared.
    key: str | None


def load(path: Path) -> Membership | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Membership)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError:
        raise ValidationError(f"{path} is unreadable; delete it, and join the hub again") from None


def save(path: Path, membership: Membership) -> None:
    partial = path.with_suffix(".new")
    with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(msgspec.json.encode(membership))
    sync(partial)
    partial.replace(path)
    sync(path.parent)
