"""Facts: saying one again, and which of two that clash leads."""

from collections.abc import Sequence
from datetime import timedelta

import apsw
from msgspec.structs import replace

from smithd.daemon.memory import rows
from smithd.daemon.memory.statements import Statement, contradict, statement
from smithd.daemon.store import sessions, traces
from smithd.daemon.store.projects import find_project
from smithd.daemon.store.values import AMONG, to_json
from smithd.daemon.store.writer import Transaction
from smithd.errors import ConflictError, NotFoundError, ValidationError
from smithd.protocol.memory import AddFact, Evidence, Fact, Memory

# So many of a topic's latest facts are compared.
_RIVALS = 100


def _about(db: apsw.Connection, topic: str, owner: Fact) -> list[Fact]:
    """This very owner's facts of a topic, the last touched first."""
    condition = """topic = ? AND +type = 'semantic' AND +user IS ? AND agent IS ? AND project IS ?
        ORDER BY touched_at DESC LIMIT ?"""
    found = rows.select(db, condition, (topic, owner.user, owner.agent, owner.project, _RIVALS))
    if owner.project is None or all(each.id == owner.id for each in found):
        return found
    # Another repository may have lain in this folder before.
    strangers = set(find_project(db, owner.project).strangers)
    return [each for each in found if (each.id in strangers) == (owner.id in strangers)]


def twin_of(db: apsw.Connection, fact: Fact) -> Fact | None:
    """Another fact that says the same."""
    others = (each for each in _about(db, rows.topic_of(fact), fact) if each.id != fact.id)
    return next((each for each in others if wording_of(each) == wording_of(fact)), None)


def wording_of(fact: Fact) -> object:
    """A key's value may be a bare word or sign, in which everything counts."""
    return (rows.topic_of(fact), " ".join(fact.text.split())) if fact.key else statement(fact.text).wording


def _clash(one: Fact, other: Fact, said: dict[str, Statement]) -> bool:
    if (one.user, one.agent, one.project) != (other.user, other.agent, other.project):
        return False
    if one.key or other.key:
        return one.id != other.id and rows.topic_of(one) == rows.topic_of(other)
    return contradict(said[one.id], said[other.id])


def joined(evidence: Evidence, more: Evidence) -> Evidence:
    return list({to_json(each): each for each in evidence + more}.values())


def add(tx: Transaction, request: AddFact) -> Fact:
    evidence: Evidence = [request.evidence] if isinstance(request.evidence, str) else request.evidence
    check_evidence(tx.db, evidence)
    fact = Fact(**rows.begun(request), confidence=request.confidence, stated_at=rows.now())
    fact.text = request.text
    fact.key = request.key and tx.masker.text(request.key.strip())
    masked = replace(fact, text=rows.masked_text(tx, fact))
    rivals = _about(tx.db, rows.topic_of(masked), fact)
    # A fact that was stored with no key takes it on, or it would outlast the next value.
    known = twin_of(tx.db, masked) or (twin_of(tx.db, replace(masked, key=None)) if fact.key else None)
    latest = max(rivals, key=lambda rival: rival.stated_at) if fact.key and rivals else known
    # It must be the last said, even if the clock has been put back.
    fact.stated_at = max([fact.stated_at, *(rival.stated_at + timedelta(microseconds=1) for rival in rivals)])
    if known:
        high, low = sorted((known.confidence, request.confidence), reverse=True)
        # An importance that was set apart from the confidence stays.
        follows = known.importance == known.confidence
        known.confidence = high + (1 - high) * low / 2
        known.importance = known.confidence if follows else known.importance
        known.times_stated, known.key = known.times_stated + 1, fact.key
        known.stated_at = known.updated_at = fact.stated_at
        fact = known
    else:
        fact.importance = fact.confidence
    fact.importance = fact.importance if request.importance is None else request.importance
    fact.source, fact.expires_at = request.source or fact.source, request.expires_at
    fact.pinned = bool(latest and latest.pinned) if request.pinned is None else request.pinned
    fact.shared = bool(latest and latest.shared) if request.shared is None else request.shared
    fact.tags = list(dict.fromkeys(fact.tags + request.tags))
    fact.evidence = joined(fact.evidence, evidence)
    fact.supersedes = list(dict.fromkeys(fact.supersedes + request.supersedes))
    check_supersedes(tx.db, fact, request.supersedes)
    return keep(tx, fact)


def check_is_no_copy(tx: Transaction, fact: Fact) -> None:
    if other := twin_of(tx.db, replace(fact, text=rows.masked_text(tx, fact))):
        raise ConflictError(f"`text`: the fact {other.id!r} says that already")


def check_evidence(db: apsw.Connection, evidence: Evidence) -> None:
    for each in evidence:
        if not isinstance(each, str):
            key = sessions.key_of(db, each.session)
            if key is None or not traces.stored_among(db, key, [each.id]):
                raise NotFoundError(f"`evidence`: the session {each.session!r} has no trace {each.id!r}")


def check_supersedes(db: apsw.Connection, fact: Fact, ids: list[str]) -> None:
    for id in ids:
        other = rows.get(db, id, "supersedes")
        if not isinstance(other, Fact) or id == fact.id:
            raise ValidationError(f"`supersedes` must name other facts, and {id!r} is none")
        if other.user != fact.user:
            raise ConflictError(f"`supersedes`: the fact {id!r} is another user's")
        if fact.project is not None:
            project = find_project(db, fact.project)
            if other.project not in project.names or id in project.strangers:
                whose = "holds in all projects" if other.project is None else "is another project's"
                raise ConflictError(
                    f"`supersedes`: the fact {id!r} {whose}, so this project's cannot hide it"
                )


def keep(tx: Transaction, fact: Fact) -> Fact:
    """Store a new or changed fact, and settle which facts lead."""
    if fact.shared and fact.user is not None:
        raise ValidationError("`shared`: a user's fact cannot be shared with all users")
    before = rows.find(tx.db, fact.id)
    fact.contradicts = []
    fact = rows.save(tx, fact)
    _settle(tx, [fact, before] if isinstance(before, Fact) else [fact])
    stored = rows.get(tx.db, fact.id)
    assert isinstance(stored, Fact)
    return stored


def remove(tx: Transaction, memories: Sequence[Memory]) -> None:
    """Delete memories of any type. What a fact among them had superseded may lead again."""
    rows.remove(tx, memories)
    facts = [memory for memory in memories if isinstance(memory, Fact)]
    _settle(tx, [fact for fact in facts if fact.contradicts or fact.supersedes])


def settle_again(tx: Transaction, ids: list[str]) -> None:
    """Work out these facts' marks again, however many others share their topics."""
    settled = set[str]()
    for id in ids:
        if id not in settled and isinstance(fact := rows.get(tx.db, id), Fact):
            rivals = {each.id: each for each in _about(tx.db, rows.topic_of(fact), fact)}
            _mark(tx, rivals | {id: fact})
            settled |= rivals.keys()


def _settle(tx: Transaction, changed: list[Fact]) -> None:
    """Mark the facts that these bear on."""
    named = [other for fact in changed for id in fact.supersedes if (other := rows.find(tx.db, id))]
    settled = set[tuple[str, str]]()
    for fact in (*changed, *named):
        if isinstance(fact, Fact) and ((topic := rows.topic_of(fact)), fact.id) not in settled:
            rivals = {rival.id: rival for rival in _about(tx.db, topic, fact)}
            _mark(tx, rivals)
            settled |= {(topic, id) for id in rivals}


def _mark(tx: Transaction, facts: dict[str, Fact]) -> None:
    """Of two that clash, the one that was said last leads."""
    replacing = f"""key IN (
        SELECT m.key FROM memories m INDEXED BY memories_that_supersede, json_each(supersedes)
        WHERE supersedes NOT NULL AND value {AMONG})"""
    leaders = rows.select(tx.db, replacing, (to_json([*facts]),))
    known = [fact for fact in (*facts.values(), *leaders) if isinstance(fact, Fact)]
    known.sort(key=lambda fact: (fact.stated_at, fact.id), reverse=True)
    said = {fact.id: statement(fact.text) for fact in known}
    for fact in facts.values():
        clashing = [other.id for other in known if _clash(fact, other, said)]
        later = (other for other in known if other.stated_at > fact.stated_at)
        leader = next((o.id for o in later if o.id in clashing or fact.id in o.supersedes), None)
        marks = list(dict.fromkeys(clashing)), leader
        if marks != (fact.contradicts, fact.superseded_by):
            renamed = (leader is None) != (fact.superseded_by is None)
            fact.contradicts, fact.superseded_by = marks
            rows.save(tx, fact, changed=renamed)
