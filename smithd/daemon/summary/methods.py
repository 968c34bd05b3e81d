"""The method that summarises a session."""

import apsw

from smithd.daemon.prices import Cost, Prices
from smithd.daemon.store import sessions
from smithd.daemon.store.handlers import serves
from smithd.daemon.store.store import Store
from smithd.daemon.store.turns import turns_of_family
from smithd.daemon.store.writer import Transaction
from smithd.daemon.summary.note import summarize
from smithd.masking import masker_for
from smithd.protocol.sessions import Summarize, Summary


@serves(Summarize, "update")
async def summarize_session(store: Store, request: Summarize) -> Summary:
    def write_note(db: apsw.Connection) -> tuple[Summary, str | None, bool]:
        session = sessions.get(db, request.id)
        family, cost = turns_of_family(db, request.id), Cost()
        keys = (sessions.existing_key(db, id) for id in family)
        for _, model, usd in Prices(store.settings.current().prices).in_sessions(db, keys):
            cost.add(model, usd)
        note = summarize(session, family, cost)
        # Traces that were written with `mask: false` must not spread their secrets.
        note.summary = masker_for(store.settings.current().masking).text(note.summary)
        # A model's summary is also a trace. It was paid for, and the note can be made again at any time.
        query = """SELECT 1 FROM entries
            WHERE session = ? AND position NOT NULL AND kind = 'summary' AND content = ?"""
        values = (sessions.existing_key(db, request.id), session.summary)
        by_model = session.summary is not None and bool(db.execute(query, values).fetchone())
        return note, session.summary, by_model

    def store_note(tx: Transaction) -> None:
        if sessions.get(tx.db, request.id).summary == earlier:  # Or else a newer one came meanwhile.
            sessions.update(tx, sessions.existing_key(tx.db, request.id), {"summary": note.summary})

    note, earlier, by_model = await store.read(write_note)
    if request.store and not by_model:
        await store.write(store_note)
    return note
