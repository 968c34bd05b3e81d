"""What lay behind a call: the request, the agent's words, and the commit and pull request that followed."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import chain, islice
from pathlib import PurePosixPath

import apsw

from smithd.daemon.blame.edits import Call, plain
from smithd.daemon.store import sessions, traces
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.turns import facets_in, turns_back_from
from smithd.daemon.store.values import from_json, to_micros
from smithd.model import Session, Trace
from smithd.protocol.blame import Change, Deed
from smithd.turns.builder import BuiltTurn
from smithd.turns.facets import Facet
from smithd.turns.gist import remark
from smithd.turns.requests import calls_off, is_reply, is_setting, only_steers

_MAX_CHARS = 4000
_LOOKED_BACK = 50
# A prompt so soon after the last call of an unanswered turn was typed while the agent worked.
_MEANWHILE = timedelta(seconds=60)
# Words that lie more traces back were about other work.
_NEARBY = 12


def change_of(scope: Scope, call: Call, did: Deed = "changed") -> Change:
    db, facet = scope.db, call.facet
    session, turns = sessions.get(db, call.session), turns_back_from(db, call.key, facet.turn)
    turn = next(turns)
    request, prompt = _request(scope, session, turn, turns, call.time)
    return Change(
        session=session.id,
        path=plain(facet.value) if facet.kind == "file" else "",
        changed_at=call.time,
        edit=traces.get(db, session.id, facet.trace, _MAX_CHARS),
        request=request,
        title=session.title,
        source=session.source,
        project=session.project,
        turn=turn.number,
        did=did,
        prompt=prompt,
        explanation=_explanation(db, call, turn),
        answer=turn.answer,
    )


def _request(
    scope: Scope, session: Session, turn: BuiltTurn, earlier: Iterator[BuiltTurn], when: datetime
) -> tuple[Trace | None, Trace | None]:
    """What a person asked for, and what they typed last if that is another prompt.

    A subagent's prompt stands in if its parent is not in scope.
    """
    id, turns = session.id, chain([turn], earlier)
    if not turn.by_person and (parent := _parent(scope, session)):
        before = (x for x in turns_back_from(scope.db, parent) if x.started_at <= when)
        if first := next(before, None):
            id, turns = session.parent or id, chain([first], before)
    asked: list[BuiltTurn] = []
    for each in islice((x for x in turns if x.request_trace and not is_setting(x.request)), _LOOKED_BACK):
        if asked and _names_work(asked[-1]) and not _is_cut_short(each, asked[-1]):
            break
        asked.append(each)
    if not asked:
        return None, None
    served = next((x for x in reversed(asked) if _names_work(x)), asked[0])
    request, prompt = (
        traces.get(scope.db, id, x.request_trace or "", _MAX_CHARS) for x in (served, asked[0])
    )
    return request, None if served is asked[0] else prompt


def _names_work(turn: BuiltTurn) -> bool:
    return not (only_steers(turn.request) or is_reply(turn.request))


def _is_cut_short(turn: BuiltTurn, by: BuiltTurn) -> bool:
    is_open = turn.outcome in ("unfinished", "interrupted") and not calls_off(by.request)
    return is_open and bool(turn.calls) and by.started_at - turn.worked_until < _MEANWHILE


def _parent(scope: Scope, session: Session) -> int | None:
    query = f"SELECT key FROM sessions s WHERE id = ? AND {scope.of_sessions}"
    key: int | None = scope.db.execute(query, (session.parent, *scope.of_sessions.values)).get
    return key


def _explanation(db: apsw.Connection, call: Call, turn: BuiltTurn) -> str | None:
    """The agent's last words before the call, unless they announced the edit of another file."""
    query = """SELECT iif(role = 'assistant' AND kind = 'message', content, ''),
            iif(action = 'edit', paths, NULL)
        FROM entries INDEXED BY entries_in_order
        WHERE session = ? AND position NOT NULL AND created_at BETWEEN ? AND ?
        ORDER BY created_at DESC, position DESC LIMIT ?"""
    rows = db.execute(query, (call.key, to_micros(turn.started_at) + 1, to_micros(call.time), _NEARBY))
    edited: list[str] = []
    for text, paths in rows:
        if text.strip():
            is_of_another = call.facet.kind == "file" and any(_mentions(text, path) for path in edited)
            return None if is_of_another and not _mentions(text, call.facet.value) else remark(text)
        edited += from_json(paths, [])
    return None


def _mentions(text: str, path: str) -> bool:
    """By its name, with or without the extension."""
    return bool(re.search(rf"(?<!\w){re.escape(PurePosixPath(plain(path)).stem)}(?!\w)", text))


def delivery(scope: Scope, call: Call) -> tuple[str | None, str | None]:
    """The commit that followed an edit on the same branch, and that branch's pull request."""
    parent = _parent(scope, sessions.get(scope.db, call.session))
    kinds = "branch", "commit", "pr", "switch"
    moves = [x for key in (call.key, parent) if key for x in facets_in(scope.db, key, *kinds)]
    moves.sort(key=lambda move: move.created_at)
    at = next((n for n, x in enumerate(moves) if x.kind == "commit" and x.created_at >= call.time), None)
    if at is None:
        return None, None
    commit = moves[at]
    return f"{commit.value} {commit.name}".strip(), _pull_request(moves[at + 1 :]) or _pull_request(
        moves[at::-1]
    )


def _pull_request(moves: list[Facet]) -> str | None:
    """The first one, unless the session changes its branch on the way."""
    first = next((move for move in moves if move.kind != "commit"), None)
    return first.value if first and first.kind == "pr" else None
