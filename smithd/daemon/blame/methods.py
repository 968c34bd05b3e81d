"""The methods of blame."""

from collections import defaultdict
from collections.abc import Iterable

import apsw
from msgspec.structs import replace

from smithd.daemon.blame.alignment import squeezed
from smithd.daemon.blame.edits import Call, History
from smithd.daemon.blame.lines import Blamer, Sighting
from smithd.daemon.blame.story import change_of, delivery
from smithd.daemon.store import facets
from smithd.daemon.store.handlers import reads
from smithd.daemon.store.scope import narrowed
from smithd.daemon.store.turns import facets_in
from smithd.daemon.store.values import checked_limit
from smithd.protocol.blame import (
    Blame,
    BlameCommit,
    BlameLines,
    BlamePullRequest,
    Change,
    Changes,
    Deed,
    Lines,
)
from smithd.text import last_name
from smithd.turns.diffs import compared
from smithd.turns.facets import Facet

_DIFF_LINES = 24
_TRUNKS = ("main", "master", "trunk", "develop", "HEAD")


@reads(Blame)
def blame(db: apsw.Connection, request: Blame) -> Changes:
    history, path = History(narrowed(db, request), request.root), request.path
    calls = history.of_folder(path) if path.endswith(("/", "\\")) else history.of_file(path)
    found = [_last_edit(db, its) for its in _by_session(calls)[: checked_limit(request.limit)]]
    found.sort(key=lambda call: call.time, reverse=True)
    return Changes([change_of(history.scope, call) for call in found])


def _by_session(calls: Iterable[Call]) -> list[list[Call]]:
    """The session with the latest call first."""
    grouped = defaultdict(list)
    for call in calls:
        grouped[call.key].append(call)
    return sorted(grouped.values(), key=lambda its: its[-1].time, reverse=True)


def _last_edit(db: apsw.Connection, calls: list[Call]) -> Call:
    """A commit that names the file stands in only for an edit that was not seen."""
    commits = {facet.trace for facet in facets_in(db, calls[0].key, "commit")} if calls[1:] else set()
    return next((call for call in reversed(calls) if call.facet.trace not in commits), calls[-1])


@reads(BlameLines)
def blame_lines(db: apsw.Connection, request: BlameLines) -> Changes:
    history = History(narrowed(db, request), request.root, by_content=True)
    turns: dict[tuple[int, int], list[tuple[Lines, int, Sighting]]] = defaultdict(list)
    for file in request.files:
        for number, writer in sorted(Blamer(history, file).writers().items()):
            turns[writer.call.key, writer.call.facet.turn].append((file, number, writer))
    most = sorted(turns.values(), key=len, reverse=True)[: checked_limit(request.limit)]
    return Changes([_written(history, lines) for lines in most])


def _written(history: History, found: list[tuple[Lines, int, Sighting]]) -> Change:
    # What a turn removed is told only if it wrote nothing.
    found = [each for each in found if not each[0].removed] or found
    file, _, writer = found[0]
    change = change_of(history.scope, writer.call, "removed" if file.removed else "wrote")
    change.lines = {}
    for each, number, _ in found:
        change.lines.setdefault(each.path, []).append(number)
    change.diff = _around(compared(*writer.hunk[:2]), file, change.lines[file.path])
    change.commit, change.pull_request = delivery(history.scope, writer.call)
    return change


def _around(diff: list[str], file: Lines, numbers: list[int]) -> str:
    """The part of a diff that holds the first of these lines."""
    lines = file.text.split("\n")
    start = [squeezed(line) for line in lines[numbers[0] - 1 :][:3]]
    shown = [n for n, line in enumerate(diff) if line.startswith(("-" if file.removed else "+", " "))]
    texts = [squeezed(diff[n][1:]) for n in shown]

    def likeness(at: int) -> tuple[bool, int]:
        equal = [x == y for x, y in zip(texts[at:], start, strict=False)]
        return equal[0] and not diff[shown[at]].startswith(" "), sum(equal)

    middle = shown[max(range(len(shown)), key=likeness)] if shown else 0
    first = max(middle - 4, 0)
    return "\n".join(diff[first : first + min(len(numbers) + 8, _DIFF_LINES)])


@reads(BlameCommit)
def blame_commit(db: apsw.Connection, request: BlameCommit) -> Changes:
    history, hash = History(narrowed(db, request), None), request.hash
    found = facets.find(db, "commit", None, hash[:7])
    calls = history.calls(
        x for x in found if x[1].value and x[1].value[: len(hash)] == hash[: len(x[1].value)]
    )
    changes = [change_of(history.scope, call, "committed") for call in calls[: checked_limit(request.limit)]]
    for change, call in zip(changes, calls, strict=False):
        change.commit, change.pull_request = delivery(history.scope, call)
    return Changes(changes)


@reads(BlamePullRequest)
def blame_pr(db: apsw.Connection, request: BlamePullRequest) -> Changes:
    history, given = History(narrowed(db, request), request.root), request.pr.lstrip("#").rstrip("/")
    calls = history.calls(facets.find(db, "pr", last_name(given)))
    if given.isdigit():
        calls = [call for call in calls if not request.root or history.has_pull_request(call)]
    else:
        calls = [call for call in calls if call.facet.value == given]
    found: list[tuple[Call, Deed, str]] = []
    for url in dict.fromkeys(call.facet.value for call in calls):
        opened, *linked = (call for call in calls if call.facet.value == url)
        began = _first_edit_for(history, opened)
        later = {its[0].key: its[0] for its in _by_session(linked)}
        later |= {its[0].key: _last_edit(db, its) for its in _by_session(_on_its_branch(history, opened))}
        found += [(call, "worked on", url) for call in began if call.facet.turn != opened.facet.turn]
        found.append((opened, "opened", url))
        found += [(call, "worked on", url) for call in later.values() if call.key != opened.key]
    return Changes(
        [
            replace(change_of(history.scope, call, did), pull_request=url)
            for call, did, url in found[: checked_limit(request.limit)]
        ]
    )


def _first_edit_for(history: History, opened: Call) -> list[Call]:
    """The session's first edit since it delivered anything else, if there is one."""
    edits, committed = list[Facet](), 0
    for facet in facets_in(history.db, opened.key, "file", "commit", "branch", "switch", "pr"):
        if facet == opened.facet:
            break
        if facet.kind == "file":
            edits += [facet] if history.is_work(facet) else []
        elif facet.kind == "commit":
            committed = len(edits)
        else:
            edits, committed = [] if facet.kind == "pr" else edits[committed:], 0
    return history.calls((opened.key, facet) for facet in edits[:1])


def _on_its_branch(history: History, opened: Call) -> list[Call]:
    """The edits of the project's sessions on the branch that a pull request was opened from."""
    db = history.db
    project, branch = db.execute("SELECT project, branch FROM sessions WHERE key = ?", (opened.key,)).get
    moves = facets_in(db, opened.key, "branch", "switch")
    before = [move for move in moves if move.created_at <= opened.time]
    # The session's own branch is sure only if it never changed it.
    branch = before[-1].value if before else None if moves else branch
    if not branch or branch in _TRUNKS:
        return []
    query = "SELECT key FROM sessions WHERE project = ? AND branch = ?"
    keys = [key for (key,) in db.execute(query, (project, branch))]
    return history.calls((key, x) for key in keys for x in facets_in(db, key, "file") if history.is_work(x))
