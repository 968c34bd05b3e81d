"""The times of a part's traces. Sessions are read in the order of time, so the times must follow the log."""

from smithd.daemon.ingest.batch import SessionPart
from smithd.daemon.store import keys
from smithd.daemon.store.entries import Entry, Stored
from smithd.daemon.store.values import now_micros

_DAY_MICROS = 86_400 * 10**6


def put_in_order(part: SessionPart, stored: dict[str, Stored], floor: int | None) -> None:
    """Give no trace a time before that of the one above it. `floor` is the time of the one above the part."""
    future, arrived_at = now_micros() + _DAY_MICROS, part.arrived_at
    # What an old conversation says did not arrive just now, although its file has changed.
    if arrived_at and not stored and part.given.get("created_at", arrived_at) < arrived_at - _DAY_MICROS:
        arrived_at = None
    for trace, ceiling in zip(part.traces.values(), _ceilings(part, stored), strict=True):
        entry = trace.entry
        given, old = entry.created_at, stored.get(entry.id)
        if entry.metadata and '"other_branch":true' in entry.metadata and entry.id not in part.undated:
            continue  # It follows its own parent, and not the trace above it.
        if old and (
            entry.id in part.undated
            or entry.id in part.copies
            or (_logged(old.entry) == given and not part.corrects)
        ):
            entry.created_at, entry.logged_at = old.entry.created_at, old.entry.logged_at
        elif entry.id in part.undated:
            if ceiling is None:
                entry.created_at = max(arrived_at or given, floor or 0)
            else:
                entry.created_at = min(given, ceiling) if floor is None else floor
        else:
            # One wrong date must not carry all that follows it into the future.
            time = ceiling if given > future and ceiling is not None and ceiling < future else given
            entry.created_at = time if floor is None else max(time, floor)
            entry.logged_at = None if entry.created_at == given else given
        if entry.created_at != given:
            trace.key = keys.wanted_key(keys.band_of(trace.key), entry.created_at)
        if floor is None or entry.created_at > floor:
            floor = entry.created_at


def _logged(entry: Entry) -> int:
    return entry.created_at if entry.logged_at is None else entry.logged_at


def _ceilings(part: SessionPart, stored: dict[str, Stored]) -> list[int | None]:
    """For each trace, the next time after it that is known."""
    ceilings, following = list[int | None](), None
    for id, trace in reversed(part.traces.items()):
        ceilings.append(following)
        if id in stored:
            following = stored[id].entry.created_at
        elif id not in part.undated:
            following = trace.entry.created_at
    return ceilings[::-1]


def displaced(part: SessionPart, stored: dict[str, Stored]) -> list[Stored]:
    """The stored traces that a new one of the same time has come before, as in an edited log."""
    found, new_time, last = [], None, (0, 0)
    for id, trace in part.traces.items():
        time = trace.entry.created_at
        if id not in stored:
            new_time = time
        elif time == new_time:
            found.append(stored[id])
        elif part.corrects and time == last[0] and (stored[id].position or 0) < last[1]:
            found.append(stored[id])  # An earlier version gave them in another order.
            new_time = time
        else:
            last = time, stored[id].position or 0
    return found
