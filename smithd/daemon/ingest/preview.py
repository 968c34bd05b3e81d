"""A dry run: what storing a batch would add. This runs on a reader."""

import apsw
import msgspec

from smithd.daemon.ingest.batch import Batch
from smithd.daemon.ingest.outcome import Outcome
from smithd.daemon.ingest.placing import Placements, Placing
from smithd.daemon.ingest.storing import drop_deleted
from smithd.daemon.ingest.storing_items import preview_items
from smithd.daemon.store import continuations, sessions, tombstones, traces


def preview_batch(db: apsw.Connection, encoded: bytes, restore: bool, places: Placements) -> Outcome:
    """What storing the batch would add, with a fork's copies counted in."""
    batch = msgspec.msgpack.decode(encoded, type=Batch)
    placing, counted = Placing(db, batch, places), set[tuple[str, str]]()
    outcome = Outcome(batch.files, batch.bytes_read, placing.places)
    for part in batch.parts:
        placing.place(part)
        if outcome.refuses(db, part):
            continue
        if not restore and tombstones.deleted_among(db, [part.id]):
            outcome.left_out.add(part.id)
            continue
        key = sessions.key_of(db, part.id)
        drop_deleted(db, part)
        if written := continuations.expected(db, part.id):
            part.traces = {id: x for id, x in part.traces.items() if x.entry.created_at >= written.written_at}
        new = {
            (part.id, id)
            for id in part.traces.keys() - (traces.stored_among(db, key, part.traces) if key else ())
        }
        outcome.traces += len(new - counted)
        counted |= new
        if key is None and part.traces:
            outcome.add_session(part)
    outcome.merged = preview_items(db, batch.items, restore)
    return outcome
