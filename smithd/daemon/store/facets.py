"""What a session's turns say about it: its state, and the branches, pull requests, files and models."""

import re
from collections.abc import Callable, Iterator
from datetime import timedelta

import apsw

from smithd.daemon.store.turns import IS_STALE, outline_of
from smithd.daemon.store.values import AMONG, from_json, now_micros, to_json
from smithd.model import Session, SessionState
from smithd.turns.standing import Ending, state_of

VALUED = ("branch", "pr", "file", "model")
FLAGS = ("waiting", "starred")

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
    urls = [url for turn in turns if '"pr":' in turn.facets for url in from_json(turn.facets)["pr"]]
    session.pull_request = urls[-1] if urls else None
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
    clue, matches = _test(name, value)
    keys = {key for key, facets in _facets(db, clue) if any(map(matches, from_json(facets).get(name, ())))}
    query = f"""WITH RECURSIVE found (id) AS (
            SELECT id FROM sessions WHERE key {AMONG} OR branch = ?
            UNION SELECT parent FROM found CROSS JOIN sessions USING (id) WHERE parent NOT NULL)
        SELECT id FROM found"""
    return [id for (id,) in db.execute(query, (to_json(list(keys)), value if name == "branch" else None))]


def _test(name: str, value: str) -> tuple[str, Callable[[str], bool]]:
    """A text that a match must hold, and the test itself."""
    if name == "pr":
        end = f"/{value.lstrip('#')}" if re.fullmatch(r"#?\d+", value) else value.rstrip("/")
        return end, lambda url: url.endswith(end)
    if name == "file":
        path = "/" + value.replace("\\", "/").removeprefix("./").strip("/")
        return path.rpartition("/")[2], lambda found: f"{path}/" in "/" + found.replace("\\", "/") + "/"
    if name == "model":
        return "", lambda model: value.lower() in model.lower()
    return value, lambda branch: branch == value


def _facets(db: apsw.Connection, clue: str) -> Iterator[tuple[int, str]]:
    query = "SELECT session, facets FROM turns WHERE instr(facets, ?)"
    yield from db.execute(query, (to_json(clue)[1:-1],))
    for (key,) in list(db.execute(f"SELECT key FROM sessions s WHERE {IS_STALE}")):
        yield from ((key, turn.facets) for turn in outline_of(db, key))
