"""Kilo Code, whose present versions are built on OpenCode and have its database."""

from collections.abc import Mapping
from pathlib import Path

from smithd.formats import Format, Source
from smithd.model import Session

from ..common.logs import resume_command
from .database import databases, is_database, read_database


def detect(source: Source) -> bool:
    """Only later versions have tables of their own."""
    return is_database(source) and any(name.startswith("kilo") for name in (source.filename, *source.tables))


def locations(environment: Mapping[str, str]) -> list[Path]:
    return databases(environment, "kilo")


def resume(session: Session) -> list[str] | None:
    """Tasks from before the database reopen only in the editor."""
    return None if str(session.log).endswith(".json") else resume_command(session, "kilo", "--session")


FORMAT = Format(
    name="kilo",
    title="Kilo Code",
    detect=detect,
    read=read_database,
    locations=locations,
    variables=("XDG_DATA_HOME", "KILO_DB"),
    resume=resume,
    remembers=True,
    forks_repeat=True,
    passed_for=("opencode",),
)
