"""Storing a batch's runs, memories and tasks. This runs on the writer."""

from collections import Counter

import apsw
from msgspec import Struct

from smithd.daemon.ingest import deletions
from smithd.daemon.ingest.batch import Parcel
from smithd.daemon.ingest.items import decoded
from smithd.daemon.ingest.placing import Placements
from smithd.daemon.memory import common, runs
from smithd.daemon.memory import importing as memory_merging
from smithd.daemon.memory.facts import wording_of
from smithd.daemon.memory.importing import Effect
from smithd.daemon.store import sessions, state, tombstones
from smithd.daemon.store.writer import Transaction
from smithd.daemon.tasks import exchanging as task_merging
from smithd.daemon.tasks import rows as task_rows
from smithd.daemon.tasks import rules
from smithd.daemon.tasks.rules import TaskJob
from smithd.errors import LimitError, NotFoundError
from smithd.formats import Item
from smithd.model import Problem
from smithd.protocol.imports import Buried, Namespace
from smithd.protocol.memory import Fact, Memory
from smithd.protocol.runs import Run
from smithd.protocol.tasks import Task


class Merged(Struct):
    # By the fields of the import's report.
    counts: Counter[str]
    # The tasks' pending events.
    step: TaskJob | None = None
    errors: list[Problem] = []
    warnings: list[Problem] = []


def store_items(tx: Transaction, parcels: list[Parcel], restore: bool, places: Placements) -> Merged:
    step = TaskJob(tx)
    merged = Merged(Counter(), step)
    # The last new memory of each limit, and the file that each namespace's tasks came from.
    newest: dict[tuple[str, str | None], tuple[Memory, str]] = {}
    namespaces: dict[str, str] = {}
    for parcel in parcels:
        item = decoded(parcel.type, parcel.json)
        if isinstance(item, Run | Task | Buried) and (
            place := places.get(parcel.path, {}).get(item.session or "")
        ):
            item.session = place.session
        if isinstance(item, Buried):
            if kept := deletions.adopt(tx, item):
                message = (
                    f"{kept} was forgotten where this export was made, and stays here until you forget it"
                )
                merged.warnings.append(Problem(parcel.path, message, parcel.line))
            continue
        try:
            effect = _store(step, item, restore)
        except (LimitError, NotFoundError) as error:
            merged.errors.append(Problem(parcel.path, str(error), parcel.line))
            continue
        _count(merged, item, effect)
        if isinstance(item, Task) and effect != "known":
            namespaces[item.namespace] = parcel.path
        elif isinstance(item, Memory) and effect == "new":
            newest[item.type, item.user] = item, parcel.path
    for memory, path in newest.values():
        before = state.get(tx.db, "evicted")
        common.make_room(tx, memory)
        if evicted := state.get(tx.db, "evicted") - before:
            message = f"`max_{memory.type}` in config.toml evicted {evicted:,} of the memories"
            merged.warnings.append(Problem(path, message))
    for name, path in namespaces.items():
        step.tell("imported", name)
        if evicted := rules.evict(step, name):
            message = f"`max_finished` of the namespace {name!r} evicted {evicted:,} of its tasks"
            merged.warnings.append(Problem(path, message))
    return merged


def _store(step: TaskJob, item: Run | Memory | Namespace | Task, restore: bool) -> Effect:
    tx = step.tx
    if isinstance(item, Namespace):
        task_merging.merge_namespace(tx, item)
        return "known"
    if isinstance(item, Task):
        return task_merging.merge(step, item)
    if isinstance(item, Run):
        return "known" if _lost_its_session(tx.db, item) else memory_merging.merge_run(tx, item)
    return memory_merging.merge_memory(tx, item, restore)


def preview_items(db: apsw.Connection, parcels: list[Parcel], restore: bool) -> Merged:
    """Count what would be new."""
    merged, said = Merged(Counter()), set[object]()
    for parcel in parcels:
        item = decoded(parcel.type, parcel.json)
        if isinstance(item, Task):
            merged.counts["tasks"] += task_rows.find(db, item.namespace, item.key) is None
        elif isinstance(item, Run):
            merged.counts["runs"] += not (
                runs.find(db, item.id) or (not restore and _lost_its_session(db, item))
            )
        elif isinstance(item, Memory):
            if isinstance(item, Fact):
                if (saying := (item.user, item.agent, item.project, wording_of(item))) in said:
                    continue
                said.add(saying)
            effect, _ = memory_merging.effect_of(db, item, restore)
            _count(merged, item, "known" if effect == "revised" else effect)
    return merged


def _lost_its_session(db: apsw.Connection, run: Run) -> bool:
    return sessions.key_of(db, run.session) is None and bool(tombstones.deleted_among(db, [run.session]))


def _count(merged: Merged, item: Item, effect: Effect) -> None:
    if effect == "new":
        field = "runs" if isinstance(item, Run) else "tasks" if isinstance(item, Task) else "memories"
        merged.counts[field] += 1
    elif effect != "known":
        merged.counts["merged" if effect == "revised" else "left_out_memories"] += 1
