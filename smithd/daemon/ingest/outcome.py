"""What storing a batch has done, or would do."""

import apsw
from msgspec import Struct

from smithd.daemon.ingest import owners
from smithd.daemon.ingest.batch import FileDone, LogFile, SessionPart
from smithd.daemon.ingest.placing import Placements
from smithd.daemon.ingest.storing_items import Merged
from smithd.model import Problem


class Outcome(Struct):
    files: list[FileDone]
    bytes_read: int
    # For the job's next batch.
    places: Placements = {}
    # The files that must be read again from their start.
    again: list[LogFile] = []
    bulk: bool = False
    new_sessions: set[str] = set()
    # Those of them that have a parent.
    new_subagents: set[str] = set()
    lost_sessions: set[str] = set()
    traces: int = 0
    # By session.
    revised: dict[str, int] = {}
    left_out: set[str] = set()
    # The sessions that are another user's, each with what to report.
    refused: dict[str, Problem] = {}
    merged: Merged | None = None

    def refuses(self, db: apsw.Connection, part: SessionPart) -> bool:
        """A guessed id was already changed to avoid a clash, and a certain one cannot be."""
        if part.name is None and owners.is_anothers(db, part.id, part, is_its_own=True):
            message = f"left out the session {part.id}, which belongs to another user"
            self.refused[part.id] = Problem(part.log, message)
            return True
        return False

    def add_session(self, part: SessionPart) -> None:
        self.new_sessions.add(part.id)
        if (part.defaults | part.given).get("parent"):
            self.new_subagents.add(part.id)
