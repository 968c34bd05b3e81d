"""The settings in config.toml."""

import logging
import os
import re
import tomllib
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from smithd.errors import ValidationError
from smithd.folders import lies_in
from smithd.model import Count
from smithd.text import encoding_of

log = logging.getLogger(__name__)


class DaemonConfig(Struct, forbid_unknown_fields=True):
    # Users other than the daemon's own who may connect.
    allow_uids: list[int] = []


class MaskingConfig(Struct, forbid_unknown_fields=True, frozen=True):
    enabled: bool = True
    # Regular expressions. Of one with a group, only the first group is masked.
    patterns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for pattern in self.patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} in `patterns` is no regular expression: {error}") from error


class ImportConfig(Struct, forbid_unknown_fields=True):
    # Projects that are not imported: folders or names, with * and ?.
    exclude: list[str] = []
    # Whether smith keeps a copy of each log, to read it again when its importer has improved.
    keep_logs: bool = True


class McpConfig(Struct, forbid_unknown_fields=True):
    # Whether a tool may ask for more than the caller's project.
    other_projects: bool = True


class ModelConfig(Struct, forbid_unknown_fields=True):
    """The model of `smith chat` and `smith summary --use-model`. There is none until one is named."""

    # An OpenAI-compatible endpoint, the model's name there, and the variable that holds the key.
    url: str | None = None
    name: str | None = None
    key_variable: str | None = None
    max_output_tokens: Annotated[int, Meta(ge=1)] = 2048
    retries: Annotated[int, Meta(ge=0, le=10)] = 2
    # Or a program and its arguments.
    command: tuple[str, ...] = ()
    timeout_seconds: Annotated[float, Meta(gt=0, le=86_400)] = 120
    # How much of a session one call gets, and what one run of a summary may spend.
    piece_chars: Annotated[int, Meta(ge=1000)] = 12_000
    max_calls: Annotated[int, Meta(ge=1)] = 10
    max_input_chars: Annotated[int, Meta(ge=1)] = 150_000

    def __post_init__(self) -> None:
        if self.url is not None and self.command:
            raise ValueError("give `url` or `command`, not both")
        if self.url is not None and not re.match(r"https?://[^/\s]", self.url):
            raise ValueError("`url` must start with http:// or https:// and a host")
        if self.url and not self.name:
            raise ValueError("`url` needs the model's `name`")
        # The value is not repeated, since it may be the key.
        if self.key_variable is not None and not self.key_variable.isidentifier():
            raise ValueError("`key_variable` takes the name of an environment variable, not the key")


class MemoryConfig(Struct, forbid_unknown_fields=True):
    # For each user. 0 is no limit.
    max_working: Count = 0
    max_episodic: Count = 0
    max_semantic: Count = 0
    idle_minutes: Annotated[float, Meta(gt=0, le=10**7)] = 60


class RetentionConfig(Struct, forbid_unknown_fields=True):
    # History that is older is forgotten. 0 keeps all.
    days: Annotated[int, Meta(ge=0, le=100_000)] = 0


class HubConfig(Struct, forbid_unknown_fields=True):
    # What stays on this machine: names with * and ?, and projects as in `import.exclude`.
    local_namespaces: list[str] = []
    local_locks: list[str] = []
    exclude: list[str] = []
    sync_seconds: Annotated[float, Meta(ge=0.1, le=10**7)] = 10


Rate = Annotated[float, Meta(ge=0, le=10**6)]


class Price(Struct, forbid_unknown_fields=True):
    """Dollars for a million tokens."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None
    cache_write_1h: Rate | None = None


def is_among(patterns: list[str], *folders: str | None) -> bool:
    """A pattern names a folder or its last parts, and takes in all below it, however either is spelled."""
    return bool(patterns) and any(lies_in(patterns, folder) for folder in folders if folder)


class Config(Struct, forbid_unknown_fields=True):
    daemon: DaemonConfig = field(default_factory=DaemonConfig)
    masking: MaskingConfig = MaskingConfig()
    importing: ImportConfig = field(default_factory=ImportConfig, name="import")
    model: ModelConfig = field(default_factory=ModelConfig)
    memory: MemoryConfig = field(default_factory=MemoryConfig)
    retention: RetentionConfig = field(default_factory=RetentionConfig)
    hub: HubConfig = field(default_factory=HubConfig)
    mcp: McpConfig = field(default_factory=McpConfig)
    # By the model's name.
    prices: dict[str, Price] = {}
    # The screen checks its own section.
    screen: dict[str, Any] = {}


def load_config(path: str) -> Config:
    try:
        with open(path, "rb") as file:
            data = file.read()
        return msgspec.convert(tomllib.loads(data.decode(encoding_of(data))), Config)
    except FileNotFoundError:
        return Config()
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise ValidationError(f"{path}: {str(error).replace('`$.', '`')}") from error


class Settings:
    """config.toml as it is now, for a daemon that outlives its edits."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._stamp = self._read_stamp()
        self._config = load_config(path)
        self._mistake: str | None = None

    def _read_stamp(self) -> tuple[int, int] | None:
        try:
            status = os.stat(self._path)
        except OSError:
            return None
        return status.st_ctime_ns, status.st_size

    def current(self) -> Config:
        """The latest settings that had no mistake, so that an error in the file blocks no write."""
        if (stamp := self._read_stamp()) != self._stamp:
            try:
                self._config, self._mistake = load_config(self._path), None
            except ValidationError as error:
                log.error("%s", error)
                self._mistake = str(error)
            self._stamp = stamp
        return self._config

    def checked(self) -> Config:
        """The settings, or their mistake: for work that can wait until it is fixed."""
        config = self.current()
        if self._mistake:
            raise ValidationError(self._mistake)
        return config
