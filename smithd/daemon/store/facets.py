"""What a session's turns say about it: its state, and the branches, pull requests, files and models."""

import re
from collections.abc import Callable
from datetime import timedelta

import apsw

from smithd.daemon.store import words
from smithd.daemon.store.entries import file_tag
from smithd.daemon.store.turns import FACET, IS_STALE, facets_in, outline_of, to_facet
from smithd.daemon.store.values import AMONG, now_micros, to_json
from smithd.model import Session, SessionState
from smithd.text import last_name
from smithd.turns.facets import Facet
from smithd.turns.standing import Ending, state_of

VALUED = ("branch", "pr", "file", "model")
FLAGS = ("waiting", "starred")

_FEW = 50
_LAST_SIGN = """SELECT max((
        SELECT created_at FROM entries INDEXED BY entries_in_order
        WHERE session = s.key AND position NOT NULL ORDER BY created_at DESC LIMIT 1))
    FROM sessions s WHERE key = ?1 OR parent = ?2"""
# Only such a session can be waiting.
_MAY_WAIT = f"""{IS_STALE} OR (SELECT ending FROM turns WHERE session = s.key ORDER BY number DESC LIMIT 1)
    IN ('asked', 'quick call', 'slow call')"""


def describe(db: apsw.Connection, key: int, session: Session) -> Session:
    turns = outline_of(db, key)
    session.state = _state(db, key, session.id, turns[-1].ending if turns else None)
    session.prompts = sum(bool(turn.request) for turn in turns)
    session.pull_request = next((facet.value for facet in reversed(facets_in(db, key, "pr"))), None)
    return session


def _state(db: apsw.Connection, key: int, id: str, ending: Ending | None) -> SessionState:
    if ending in (None, "answered"):
        return "done"
    last = db.execute(_LAST_SIGN, (key, id)).get
    query = """SELECT 1 FROM written_logs CROSS JOIN sessions ON id = session
        WHERE origin = ? AND NOT is_fork AND created_at > ?"""
    if db.execute(query, (id, last)).fetchone():  # It goes on in another session.
        return "done"
    return state_of(ending, timedelta(microseconds=now_micros() - last))


def sessions_with(db: apsw.Connection, name: str, value: str = "") -> list[str]:
    """The ids of the sessions that pass a filter. A subagent's work counts for its parent too."""
    if name == "starred":
        return [id for (id,) in db.execute("SELECT id FROM sessions WHERE starred")]
    if name == "waiting":
        rows = list(db.execute(f"SELECT key, id FROM sessions s WHERE parent IS NULL AND ({_MAY_WAIT})"))
        last = ((key, id, turn.ending) for key, id in rows for turn in outline_of(db, key)[-1:])
        return [id for key, id, ending in last if _state(db, key, id, ending) == "waiting"]
    named, clue, matches = _test(name, value)
    keys = {key for key, facet in find(db, name, named, clue) if matches(facet.value)}
    query = f"""WITH RECURSIVE found (id) AS (
            SELECT id FROM sessions WHERE key {AMONG} OR branch = ?
            UNION SELECT parent FROM found CROSS JOIN sessions USING (id) WHERE parent NOT NULL)
        SELECT id FROM found"""
    return [id for (id,) in db.execute(query, (to_json(list(keys)), value if name == "branch" else None))]


def _test(kind: str, value: str) -> tuple[str | None, str, Callable[[str], bool]]:
    """The name that a match must have or a text that it must hold, and the test of its value."""
    if kind == "pr":
        end = f"/{value.lstrip('#')}" if re.fullmatch(r"#?\d+", value) else value.rstrip("/")
        return last_name(end), "", lambda url: url.endswith(end)
    if kind == "file":
        path = "/" + value.replace("\\", "/").removeprefix("./").strip("/")
        return None, path[1:], lambda found: f"{path}/" in "/" + found.replace("\\", "/") + "/"
    if kind == "model":
        return None, "", lambda model: value.lower() in model.lower()
    return value, "", lambda branch: branch == value


def find(db: apsw.Connection, kind: str, name: str | None = None, *clues: str) -> list[tuple[int, Facet]]:
    """The facets with this name, or else those that may hold a clue, each with its session's key."""
    stale = {key for (key,) in db.execute(f"SELECT key FROM sessions s WHERE {IS_STALE}")}
    if name is None:
        holds = r"EXISTS (SELECT 1 FROM json_each(?) c WHERE instr(replace(f.value, '\', '/'), c.value))"
        found, given = f"{'+' * (kind == 'file')}kind = ? AND {holds}", to_json(clues or [""])
    else:
        found, given = "kind = ? AND name = ?", name
    rows = db.execute(f"SELECT session, {FACET} FROM facets f WHERE {found}", (kind, given))
    facets = [(row[0], to_facet(row[1:])) for row in rows if row[0] not in stale]
    # After a large import, building all sessions' turns would take minutes.
    needed = name if kind == "file" and len(stale) > _FEW else None
    for key in stale:
        if needed is None or _mentions(db, key, needed):
            facets += [(key, facet) for facet in facets_in(db, key, kind) if name in (None, facet.name)]
    return facets


def _mentions(db: apsw.Connection, key: int, name: str) -> bool:
    """Whether a session may have changed a file of this name."""
    id = db.execute("SELECT id FROM sessions WHERE key = ?", (key,)).get
    match = f'"{words.tag("id", id)}" AND ("{file_tag(name)}" OR "{" ".join(words.split(name))}")'
    return bool(db.execute("SELECT 1 FROM words(?) LIMIT 1", (match,)).get)
