"""A store for LangGraph.

An item is a trace, and a namespace is a session whose parent is the namespace around it. A search in a
session covers those below it, which makes it a search by prefix.
"""

import asyncio
import json
import logging
import operator
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    get_text_at_path,
    validate_op_namespace,
)

from smithd.agents.history import AgentHistory
from smithd.agents.paging import every
from smithd.agents.recording import hide_secrets, kept, recorded, text_of
from smithd.client.blocking import Client
from smithd.errors import ConflictError, NotFoundError, ValidationError
from smithd.model import Hit, JsonObject, NewTrace, Session, Trace
from smithd.protocol.search import NO_USER

log = logging.getLogger(__name__)

Namespace = tuple[str, ...]

__all__ = ["SmithStore"]

_FRAMEWORK = "langgraph"
_PAGE_HITS = 100
_QUERY_CHARACTERS = 4000
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class SmithStore(BaseStore):
    """Stores with the same `name` and `user` share their items, and see no others.

    With `mask`, secrets are masked in the stored values too, so those come back changed.
    """

    def __init__(
        self,
        name: str = "default",
        *,
        user: str | None = None,
        project: str | None = None,
        mask: bool = False,
        client: Client | None = None,
    ) -> None:
        self._history = AgentHistory(user=user, client=client)
        self._client = self._history.client
        self._name, self._user, self._project, self._mask = name, user, project, mask

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads of a batch come before its writes."""
        ops = list(ops)
        for op in ops:
            _check(op)
        results = [self._read(op) for op in ops]
        for op in ops:
            if isinstance(op, PutOp):
                self._write(op)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def close(self) -> None:
        """Close the client, unless it was passed in."""
        self._history.close()

    def _session(self, namespace: Namespace) -> str:
        return _id([_FRAMEWORK, self._name, self._user, *namespace])

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            trace = self._trace(self._session(op.namespace), _id(op.key))
            return Item(**fields) if trace and (fields := _fields(trace)) else None
        if isinstance(op, SearchOp):
            return list(islice(self._search(op), op.offset, op.offset + op.limit))
        if isinstance(op, ListNamespacesOp):
            used = (_namespace(session) for session in self._sessions(()) if session.trace_count)
            found = {
                namespace[: op.max_depth]
                for namespace in used
                if all(_is_named(namespace, condition) for condition in op.match_conditions or ())
            }
            return sorted(found)[op.offset : op.offset + op.limit]
        return None

    def _trace(self, session: str, id: str) -> Trace | None:
        try:
            return self._client.traces.get(session, id)
        except NotFoundError:
            return None

    def _write(self, op: PutOp) -> None:
        session, id = self._session(op.namespace), _id(op.key)
        if op.value is None:
            self._client.traces.delete(session, id)
            return
        part = {"type": _FRAMEWORK, "namespace": op.namespace, "key": op.key, "value": dict(op.value)}
        trace = NewTrace(
            session=session, role="memory", content=_searchable(op.value, op.index), parts=[part]
        )
        trace.name = op.key
        hide_secrets(self._client, [trace], {})
        fields: JsonObject = {"content": trace.content, "parts": trace.parts, "mask": self._mask}
        try:
            self._client.traces.update(session, id, **fields)
        except NotFoundError:
            self._open(op.namespace)
            self._client.traces.add(session=session, id=id, role=trace.role, name=trace.name, **fields)

    def _open(self, namespace: Namespace) -> None:
        session = self._session(namespace)
        if AgentHistory(session, user=self._user, client=self._client).info():
            return
        if namespace:
            self._open(namespace[:-1])
        with suppress(ConflictError):  # Another writer was quicker.
            self._client.sessions.create(
                id=session,
                parent=self._session(namespace[:-1]) if namespace else None,
                title=".".join(namespace) or f"LangGraph store {self._name}",
                source=_FRAMEWORK,
                user=self._user,
                project=self._project,
                metadata={"namespace": namespace},
                mask=False,
            )

    def _sessions(self, prefix: Namespace) -> Iterator[Session]:
        """The prefix's own session, and those below it in the order of their namespaces."""
        try:
            waiting = [self._client.sessions.get(self._session(prefix))]
        except NotFoundError:
            return
        while waiting:
            yield (session := waiting.pop())
            if session.subagent_count:
                waiting += sorted(self._children(session.id), key=_namespace, reverse=True)

    def _children(self, session: str) -> Iterator[Session]:
        return every(lambda cursor: self._client.sessions.list(parent=session, cursor=cursor))

    def _search(self, op: SearchOp) -> Iterator[SearchItem]:
        traces = self._ranked(op.namespace_prefix, op.query) if op.query else self._all(op.namespace_prefix)
        for rank, trace in enumerate(traces, 1):
            if (fields := _fields(trace)) and _passes(fields["value"], op.filter or {}):
                yield SearchItem(**fields, score=1 / rank if op.query else None)

    def _all(self, prefix: Namespace) -> Iterator[Trace]:
        for session in self._sessions(prefix):
            if session.trace_count:
                yield from reversed([*recorded(self._client, session.id)])

    def _ranked(self, prefix: Namespace, query: str) -> Iterator[Trace]:
        """Recall answers questions, but drops near twins, of which a filter may want the other one."""
        scope: JsonObject = {"session": self._session(prefix), "user": self._user or NO_USER, "type": "trace"}
        seen = set()
        for hit in chain(self._with_every_word(query, scope), self._recalled(query, scope)):
            if hit.session and (hit.session, hit.id) not in seen:
                seen.add((hit.session, hit.id))
                if (trace := self._trace(hit.session, hit.id)) and trace.content:
                    yield trace

    def _with_every_word(self, query: str, scope: JsonObject) -> Iterator[Hit]:
        # Bare words, since a user's `-5` or `role:admin` is not meant as an operator.
        words = " ".join(re.findall(r"[^\W_]+", query.lower()))[:_QUERY_CHARACTERS]
        if words:
            hits = every(lambda cursor: self._client.search(words, limit=_PAGE_HITS, cursor=cursor, **scope))
            yield from (hit for hit in hits if hit.match not in ("spread", "most"))

    def _recalled(self, query: str, scope: JsonObject) -> Iterator[Hit]:
        recalled = self._client.recall(query, limit=_PAGE_HITS, budget=0, **scope)
        if recalled.warning:
            log.warning("%s", recalled.warning)
        yield from recalled


def _id(name: object) -> str:
    """Keys and labels may be of any length, and ids may not."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(name)))


def _namespace(session: Session) -> Namespace:
    return tuple(session.metadata["namespace"])


def _check(op: Op) -> None:
    if not isinstance(op, GetOp | PutOp | SearchOp | ListNamespacesOp):
        raise ValidationError(f"a {type(op).__name__} is no operation of a store")
    validate_op_namespace(op)
    if isinstance(op, SearchOp | ListNamespacesOp) and min(op.limit, op.offset) < 0:
        raise ValidationError("`limit` and `offset` must be 0 or more")
    if isinstance(op, PutOp) and op.value is not None:
        if op.ttl is not None:
            raise NotImplementedError("smith's items do not expire, so `ttl` must be None")
        try:
            json.dumps(dict(op.value), allow_nan=False)
        except (TypeError, ValueError) as error:
            raise ValidationError(f"the value of {op.key!r} is not JSON: {error}") from error


def _fields(trace: Trace) -> JsonObject | None:
    if (part := kept(trace, _FRAMEWORK)) is None:
        return None
    times = {"created_at": trace.created_at, "updated_at": trace.updated_at or trace.created_at}
    return {name: part[name] for name in ("namespace", "key", "value")} | times


def _searchable(value: Mapping[str, Any], index: list[str] | bool | None) -> str:
    if index is False:
        return ""
    if isinstance(index, list):
        return text_of([text for path in index for text in get_text_at_path(dict(value), path)])
    return text_of([f"{key}: {text_of(field)}" for key, field in value.items()])


def _is_named(namespace: Namespace, condition: MatchCondition) -> bool:
    size = len(condition.path)
    if len(namespace) < size:
        return False
    labels = namespace[:size] if condition.match_type == "prefix" else namespace[len(namespace) - size :]
    return all(wanted in ("*", label) for label, wanted in zip(labels, condition.path, strict=True))


def _passes(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, list | tuple):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_passes, value, wanted))
    if not isinstance(wanted, dict):
        return bool(value == wanted)
    if any(key.startswith("$") for key in wanted):
        return all(_compares(value, name, operand) for name, operand in wanted.items())
    return isinstance(value, dict) and all(_passes(value.get(key), field) for key, field in wanted.items())


def _compares(value: Any, name: str, operand: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(value == operand) == (name == "$eq")
    if name not in _ORDERINGS:
        raise ValidationError(f"there is no filter operator {name!r}; use $eq, $ne, {', '.join(_ORDERINGS)}")
    if (bound := _number(operand)) is None:
        raise ValidationError(f"{name} needs a number; it has {operand!r}")
    return (number := _number(value)) is not None and _ORDERINGS[name](number, bound)


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None
