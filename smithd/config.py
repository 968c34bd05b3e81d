"""The settings in config.toml."""

import tomllib
from typing import Any

import msgspec
from msgspec import Struct

from smithd.errors import ValidationError


class DaemonConfig(Struct, forbid_unknown_fields=True):
    # Users other than the daemon's own who may connect.
    allow_uids: list[int] = []


class Config(Struct, forbid_unknown_fields=True):
    daemon: DaemonConfig = msgspec.field(default_factory=DaemonConfig)
    # The screen checks its own section.
    screen: dict[str, Any] = {}


def load_config(path: str) -> Config:
    try:
        with open(path, "rb") as file:
            # Windows editors put a byte order mark first.
            return msgspec.convert(tomllib.loads(file.read().decode("utf-8-sig")), Config)
    except FileNotFoundError:
        return Config()
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise ValidationError(f"{path}: {str(error).replace('`$.', '`')}") from error
