"""Keeping track, from one batch to the next, of the sessions that a job's conversations have become."""

import apsw

from smithd.daemon.ingest import identity
from smithd.daemon.ingest.batch import Batch, SessionPart
from smithd.daemon.ingest.identity import Place
from smithd.daemon.store import names

# By log, and then by the id that its importer gave, where each conversation has got to.
Placements = dict[str, dict[str, Place]]


class Placing:
    """Gives parts their true ids. It leaves the places that it was given alone, since a job may run twice."""

    def __init__(self, db: apsw.Connection, batch: Batch, places: Placements) -> None:
        self._db = db
        self._ended = {done.file.path for done in batch.files}
        self.places = {log: dict(each) for log, each in places.items()}
        self._claimed = {log: {place.session for place in each.values()} for log, each in places.items()}

    def place(self, part: SessionPart) -> Place | None:
        """None if its id is sure."""
        db, guess = self._db, part.id
        before = self.places.get(part.log, {}).get(guess)
        if part.name is not None:
            claimed = self._claimed.setdefault(part.log, set())
            place = identity.identify(db, part, before, claimed, part.path not in self._ended)
            claimed.add(place.session)
        elif before or (other := _other_name(db, part)):
            place = before or Place(other)
            part.id = place.session
        else:
            return None
        self.places.setdefault(part.log, {})[guess] = place
        return place


def _other_name(db: apsw.Connection, part: SessionPart) -> str:
    """An exported session's id here, if a different conversation has its own."""
    if not part.is_whole() or names.is_unique(part.id):
        return ""
    began = names.Beginning(*map(part.given.get, ("host", "log", "created_at")))
    other, theirs = names.with_digest(part.id, *began), {id: each.entry for id, each in part.traces.items()}
    return other if names.is_taken(db, other) or names.is_another(db, part.id, began, theirs) else ""
