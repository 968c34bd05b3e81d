"""The method that summarises a session."""

import apsw

from smithd.daemon.store import sessions, traces, users
from smithd.daemon.store.handlers import serves
from smithd.daemon.store.store import Store
from smithd.daemon.store.writer import Transaction
from smithd.daemon.summary.note import summarize
from smithd.masking import masker_for
from smithd.protocol.sessions import Summarize, Summary


@serves(Summarize, "update")
async def summarize_session(store: Store, request: Summarize) -> Summary:
    def write_note(db: apsw.Connection) -> tuple[Summary, str | None, bool]:
        session = sessions.get(db, request.id)
        family = _of_one_user(db, request.id)
        everything = [trace for id in family for trace in traces.in_order(db, id)]
        note = summarize(session, everything)
        # Traces that were written with `mask: false` must not spread their secrets.
        note.summary = masker_for(store.settings.current().masking).text(note.summary)
        # A model's summary is also a trace. It was paid for, and the note can be made again at any time.
        by_model = any(trace.kind == "summary" and trace.content == session.summary for trace in everything)
        return note, session.summary, by_model

    def store_note(tx: Transaction) -> None:
        if sessions.get(tx.db, request.id).summary == earlier:  # Or else a newer one came meanwhile.
            sessions.update(tx, sessions.existing_key(tx.db, request.id), {"summary": note.summary})

    note, earlier, by_model = await store.read(write_note)
    if request.store and not by_model:
        await store.write(store_note)
    return note


def _of_one_user(db: apsw.Connection, id: str) -> list[str]:
    """The session and its subagents, without those of another user."""
    heirs = users.heirs(db)
    owners = {
        member: db.execute("SELECT user FROM sessions WHERE key = ?", (key,)).get or heirs.get(member)
        for key, member in sessions.family(db, id)
    }
    return [member for member, owner in owners.items() if owner == owners[id]]
