"""What a host's settings say of smith now, and what would have to change."""

import codecs
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import ndiff
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from smithd.errors import SmithError, ValidationError
from smithd.setup import files
from smithd.setup.catalogue import Host
from smithd.setup.document import Document, dotted
from smithd.setup.entries import Entry
from smithd.setup.json_text import JsonText
from smithd.setup.launcher import Launcher, this_smith
from smithd.setup.toml_text import TomlText


class Change(NamedTuple):
    path: Path
    old: bytes | None
    new: bytes
    # Of smith's own settings. The file's lines would show their neighbours' secrets.
    diff: str

    def apply(self) -> Path | None:
        """Write it, and return the backup's path."""
        return files.replace(self.path, self.old, self.new)


class Status(NamedTuple):
    state: Literal["absent", "registered", "stale", "unreadable"]
    problem: str | None = None


def plan(host: Host, launcher: Launcher | None, recall: bool | None = None) -> list[Change]:
    """The changes that register smith or, with no launcher, remove it. A `recall` of None stays as it is."""
    holding = [entry for entry in host.alternatives if _programs(entry)]
    entries = [*holding, *filter(_programs, host.entries)] if holding else host.entries
    by_file = [list(group) for _, group in groupby(entries, key=lambda entry: entry.path)]
    return [change for group in by_file if (change := _change(group, launcher, recall))]


def status_of(host: Host) -> Status:
    """`stale` means that the host would run a program that is gone, or another installation of smith."""
    try:
        programs = [program for entry in host.entries + host.alternatives for program in _programs(entry)]
    except SmithError as error:
        return Status("unreadable", str(error))
    this = os.path.realpath(this_smith().command[0])
    for program in programs:
        found = shutil.which(os.path.expanduser(program))
        if not found or os.path.realpath(found) != this:
            why = "is not this smith" if found else "is gone"
            return Status("stale", f"{program} {why}; run `smith setup {host.name}`")
    if programs and not any(map(_programs, host.alternatives)) and not all(map(_programs, host.entries)):
        return Status("registered", "it lacks smith's hooks or its server")
    return Status("registered" if programs else "absent")


def _programs(entry: Entry) -> list[str]:
    with _opened(entry.path) as (_, document):
        return entry.programs(document)


def _change(entries: list[Entry], launcher: Launcher | None, recall: bool | None) -> Change | None:
    """The entries share a file, which is written once."""
    path = entries[0].path
    with _opened(path) as (old, document):
        text, before = document.text, _lines(entries, document)
        for entry in entries:
            if launcher:
                entry.register(document, launcher, recall)
            else:
                entry.remove(document)
        if document.text == text:
            return None
        new = document.text.encode("utf-8-sig" if old and old.startswith(codecs.BOM_UTF8) else "utf-8")
        lines = [line for line in ndiff(before, _lines(entries, document)) if not line.startswith("?")]
    heads = [f"--- {os.devnull if old is None else path}", f"+++ {path}"]
    return Change(path, old, new, "\n".join(heads + lines))


def _lines(entries: list[Entry], document: Document) -> list[str]:
    own = {keys: value for entry in entries for keys, value in entry.own_settings(document).items()}
    return [f"{dotted(keys)} = {json.dumps(own[keys], ensure_ascii=False, default=str)}" for keys in own]


@contextmanager
def _opened(path: Path) -> Iterator[tuple[bytes | None, Document]]:
    content = files.read(path)
    try:
        text = (content or b"").decode("utf-8-sig")
        yield content, TomlText(text) if path.suffix == ".toml" else JsonText(text)
    except UnicodeError as error:
        what = "it" if isinstance(error, UnicodeDecodeError) else "one of smith's paths"
        raise ValidationError(f"{path} was left alone: {what} is not UTF-8 text") from error
    except (ValueError, RecursionError) as error:
        raise ValidationError(f"{path} was left alone: {error}") from error
