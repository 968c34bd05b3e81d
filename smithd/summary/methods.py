"""The method that summarises a session."""

from itertools import chain

import apsw

from smithd.masking import masker_for
from smithd.protocol.sessions import Summarize, Summary
from smithd.store import sessions, traces
from smithd.store.handlers import serves
from smithd.store.store import Store
from smithd.summary.note import summarize


@serves(Summarize, "update")
async def summarize_session(store: Store, request: Summarize) -> Summary:
    def write_note(db: apsw.Connection) -> Summary:
        session = sessions.get(db, request.id)
        family = sessions.family(db, request.id)
        note = summarize(session, chain.from_iterable(traces.in_order(db, id) for _, id in family))
        # Traces that were written with `mask: false` must not spread their secrets.
        note.summary = masker_for(store.settings.current().masking).text(note.summary)
        return note

    note = await store.read(write_note)
    if request.store:
        given = {"summary": note.summary}
        await store.write(lambda tx: sessions.update(tx, sessions.existing_key(tx.db, request.id), given))
    return note
