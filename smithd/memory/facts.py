"""Facts: saying one again, and which of two that clash leads."""

from collections.abc import Sequence
from datetime import timedelta

import apsw

from smithd.errors import ConflictError, NotFoundError, ValidationError
from smithd.memory import rows
from smithd.memory.statements import contradict, statement
from smithd.protocol.memory import AddFact, Evidence, Fact, Memory
from smithd.store import sessions, traces
from smithd.store.values import AMONG, to_json
from smithd.store.writer import Transaction

# So many of a topic's latest facts are compared.
_RIVALS = 100
_MAX_EVIDENCE = 100


def add(tx: Transaction, request: AddFact) -> Fact:
    evidence: Evidence = [request.evidence] if isinstance(request.evidence, str) else request.evidence
    check_evidence(tx.db, evidence)
    fact = Fact(**rows.begun(request), confidence=request.confidence, stated_at=rows.now())
    fact.text = request.text
    said = statement(tx.masker.text(request.text))
    rivals = rows.about(tx.db, "semantic", said.topic, request, _RIVALS)
    # It must be the last said, even if the clock has been put back.
    fact.stated_at = max([fact.stated_at, *(rival.stated_at + timedelta(microseconds=1) for rival in rivals)])
    if known := next((each for each in rivals if statement(each.text).wording == said.wording), None):
        high, low = sorted((known.confidence, request.confidence), reverse=True)
        # An importance that was set apart from the confidence stays.
        follows = known.importance == known.confidence
        known.confidence = high + (1 - high) * low / 2
        known.importance = known.confidence if follows else known.importance
        known.times_stated += 1
        known.stated_at = known.updated_at = fact.stated_at
        fact = known
    else:
        fact.importance = fact.confidence
    fact.importance = fact.importance if request.importance is None else request.importance
    fact.source, fact.expires_at = request.source or fact.source, request.expires_at
    fact.tags = list(dict.fromkeys(fact.tags + request.tags))[-100:]
    fact.evidence += [each for each in evidence if each not in fact.evidence]
    del fact.evidence[:-_MAX_EVIDENCE]
    fact.supersedes = list(dict.fromkeys(fact.supersedes + request.supersedes))
    check_supersedes(tx.db, fact, request.supersedes)
    return keep(tx, fact)


def check_is_no_copy(tx: Transaction, fact: Fact) -> None:
    said = statement(tx.masker.text(fact.text))
    for other in rows.about(tx.db, "semantic", said.topic, fact, _RIVALS):
        if other.id != fact.id and statement(other.text).wording == said.wording:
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


def keep(tx: Transaction, fact: Fact) -> Fact:
    """Store a new or changed fact, and settle which facts lead."""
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


def _settle(tx: Transaction, changed: list[Fact]) -> None:
    """Mark the facts that these bear on. Of two that clash, the one that was said last leads."""
    db, facts = tx.db, dict[str, Fact]()
    named = [other for fact in changed for id in fact.supersedes if (other := rows.find(db, id))]
    for fact in (*changed, *named):
        rivals = rows.about(db, "semantic", statement(fact.text).topic, fact, _RIVALS)
        facts |= {rival.id: rival for rival in rivals}
    replacing = f"""key IN (
        SELECT m.key FROM memories m INDEXED BY memories_that_supersede, json_each(supersedes)
        WHERE supersedes NOT NULL AND value {AMONG})"""
    leaders = rows.select(db, replacing, (to_json([*facts]),))
    known = [fact for fact in (*facts.values(), *leaders) if isinstance(fact, Fact)]
    known.sort(key=lambda fact: (fact.stated_at, fact.id), reverse=True)
    said = {fact.id: statement(fact.text) for fact in known}
    for fact in facts.values():
        owner = fact.user, fact.agent, fact.project
        clashing = [
            other.id
            for other in known
            if (other.user, other.agent, other.project) == owner and contradict(said[fact.id], said[other.id])
        ]
        later = (other for other in known if other.stated_at > fact.stated_at)
        leader = next((o.id for o in later if o.id in clashing or fact.id in o.supersedes), None)
        marks = list(dict.fromkeys(clashing)), leader
        if marks != (fact.contradicts, fact.superseded_by):
            renamed = (leader is None) != (fact.superseded_by is None)
            fact.contradicts, fact.superseded_by = marks
            rows.save(tx, fact, changed=renamed)
