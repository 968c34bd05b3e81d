"""What a turn can be looked up by: its changed files, commits, branches, pull requests and models."""

from datetime import datetime
from typing import NamedTuple

from smithd.text import last_name
from smithd.turns.builder import BuiltTurn


class Facet(NamedTuple):
    """The `name` of a file or a pull request is the end of its `value`, and a commit's is its subject."""

    turn: int
    kind: str
    name: str
    value: str
    trace: str
    created_at: datetime


def facets_of(turn: BuiltTurn) -> list[Facet]:
    """In the order of their times. In one command line, a branch is made first and a pull request last."""
    n, moves = turn.number, turn.moves
    found = [Facet(n, "model", model, model, turn.first_trace, turn.started_at) for model in turn.models]
    found += [Facet(n, x.kind, x.value, *x[1:]) for x in moves if x.kind != "pr"]
    found += [
        Facet(n, "file", last_name(x.path), x.path, x.trace, x.created_at) for x in turn.edits if x.done
    ]
    found += [Facet(n, "commit", x.subject, x.hash or "", x.trace, x.created_at) for x in turn.commits]
    found += [Facet(n, x.kind, last_name(x.value), *x[1:]) for x in moves if x.kind == "pr"]
    return sorted(found, key=lambda facet: facet.created_at)
