"""Filters, as conditions on the index and in SQL.

The index's tags and key ranges make a filter quick. The SQL makes it exact.
"""

from array import array
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

import apsw

from smithd.daemon.store import entries, facets, keys, sessions, users
from smithd.daemon.store.answers import answers_of
from smithd.daemon.store.projects import find_project, project_names
from smithd.daemon.store.values import AMONG, Where, from_json, to_json, to_micros
from smithd.daemon.store.words import ascii_lower, tag
from smithd.errors import ValidationError
from smithd.protocol.advice import Narrowed
from smithd.protocol.search import Filtered, Search
from smithd.times import parse_when

_SESSION_FIELDS = ("id", "project", "cwd", "source", "user", "agent", "host")
_NAMED_FILTERS = ("session", "cwd", "source", "agent", "host", "type", "role", "kind", "tool")
# With more values than this, looking up their tags costs more than it saves.
_MAX_TAGS = 200


def quoted(words: Sequence[str]) -> str:
    """An FTS5 phrase. Words hold only letters and digits, so nothing in them needs escaping."""
    return f'"{" ".join(words)}"'


def any_of(expressions: Sequence[str]) -> str:
    return expressions[0] if len(expressions) == 1 else f"({' OR '.join(expressions)})"


def all_of(expressions: Sequence[str]) -> str:
    return expressions[0] if len(expressions) == 1 else f"({' AND '.join(expressions)})"


class Scope:
    """The entries that a search may return."""

    def __init__(
        self, db: apsw.Connection, filters: Filtered[Any], shared: bool = False, along: Sequence[str] = ()
    ) -> None:
        """With `shared`, a document of no project or agent in particular passes those filters,
        and a shared fact that of any user.

        The sessions `along` pass the filter `session` too.
        """
        self._along = along
        self.db = db
        self.answers = answers_of(db)
        self.answers.follow(db)
        self.type = filters.type
        self._shared = shared
        self.where = Where()
        # Conditions on the entry are in `where`, and those on its session here.
        self.of_sessions = Where()
        # The same for the labels of a document that has no session.
        self._of_labels = Where()
        self.tags: list[str] = []
        self.excluded: list[str] = []
        # The keys of the sessions that are left out.
        self.left_out: set[int] = set()
        # The filters in force, as `name:value`.
        self.narrowed: list[str] = []
        self.since: int | None = None
        self.until: int | None = None
        self.one_session = False
        # Whether the index alone would let many entries through that the filters drop.
        self.needs_sql = bool(filters.metadata)
        if filters.project is not None:
            self._keep_to_project(filters.project)
        for name in _NAMED_FILTERS:
            if (value := getattr(filters, name)) is not None:
                self._narrow(name, value, self._meant(name, value))
        for name in (*facets.VALUED, *facets.FLAGS):
            if (value := getattr(filters, name)) not in (None, False):
                shown = f"is:{name}" if value is True else f"{name}:{value}"
                self._keep_to_sessions(shown, facets.sessions_with(db, name, str(value)))
        if filters.user is not None:
            self._keep_to_user(filters.user)
        for name in ("since", "until"):
            if (instant := getattr(filters, name)) is not None:
                self._bound(name, instant.isoformat(), instant)
        if filters.failed_only:
            self._only_failed()
        self.success_only = filters.success_only
        if filters.success_only:
            self.narrowed.append("is:successful")
            self.where.add("e.success IS NOT 0")
        for key, value in (filters.metadata or {}).items():
            self.narrowed.append(f"metadata:{key}")
            self._with_metadata(key, value)

    def take_filter(self, name: str, value: str) -> bool:
        """Apply a filter from the box, if it names a time or something that is stored. A start will do."""
        if name in ("since", "until"):
            try:
                self._bound(name, value, parse_when(value))
            except ValidationError:
                return False
        elif name == "is" and value in facets.FLAGS:
            self._keep_to_sessions(f"is:{value}", facets.sessions_with(self.db, value))
        elif name in facets.VALUED:
            if not (ids := value and facets.sessions_with(self.db, name, value)):
                return False
            self._keep_to_sessions(f"{name}:{value}", ids)
        elif name == "is":
            if value != "failed":
                return False
            self._only_failed()
        elif values := self._stored_values(name, value):
            self._narrow(name, value, values)
        else:
            return False
        return True

    def _meant(self, name: str, value: str) -> list[str]:
        if name == "session":
            return [id for top in {value, *self._along} for _, id in sessions.family(self.db, top)] or [value]
        if name == "project":
            return project_names(self.db, value)
        return [ascii_lower(value) if name == "tool" else value]

    def _stored_values(self, name: str, typed: str) -> list[str]:
        if name == "session":
            query = "SELECT id FROM sessions WHERE id >= ?1 AND id < ?1 || char(0x10ffff)"
            return [id for (id,) in self.db.execute(query, (typed,))]
        usual = name == "role" and typed.lower() in ("user", "assistant", "system", "tool")
        for value in (typed, typed.lower()):
            if found := [one for one in self._meant(name, value) if self._is_used(tag(name, one))]:
                return found
        if usual:
            return [typed.lower()]
        if name not in _SESSION_FIELDS:
            return []
        query = rf"""SELECT DISTINCT {name} FROM sessions
            WHERE instr('/' || lower(replace({name}, '\', '/')), '/' || lower(replace(?, '\', '/')))"""
        return [value for (value,) in self.db.execute(query, (typed.lstrip("/"),))]

    def _is_used(self, tag: str) -> bool:
        return bool(self.db.execute("SELECT 1 FROM words(?) LIMIT 1", (quoted([tag]),)).get)

    def _narrow(self, name: str, shown: str, values: list[str]) -> None:
        self.narrowed.append(f"{name}:{shown}")
        self.one_session |= name == "session"
        field = "id" if name == "session" else name
        if field in _SESSION_FIELDS:
            where, column = self.of_sessions, f"s.{field}"
        else:
            where, column = self.where, "lower(e.name)" if name == "tool" else f"e.{name}"
        where.add(f"{column} {AMONG}", to_json(values))
        if field in entries.LABELS:
            values = [*{*values, shown}, *([""] if self._shared else [])]
            condition = f"e.labels ->> '{field}' {AMONG}"
            self._of_labels.add(condition, to_json(values))
        elif field in _SESSION_FIELDS:
            self._of_labels.add("0")
        # Traces, being nearly everything, have no tag for their type.
        if (name, shown) != ("type", "trace"):
            self._require([quoted([tag(field, value)]) for value in values])

    def _keep_to_sessions(self, shown: str, ids: list[str]) -> None:
        self.narrowed.append(shown)
        self.of_sessions.add(f"s.id {AMONG}", to_json(ids))
        self._of_labels.add("0")
        self._require([quoted([tag("id", id)]) for id in ids or [""]])

    def _keep_to_project(self, wanted: str) -> None:
        project = find_project(self.db, wanted)
        self.narrowed.append(f"project:{wanted}")
        labels = [*project.names, *([""] if self._shared else [])]
        self.of_sessions.add(f"s.project {AMONG}", to_json(project.names))
        self._of_labels.add(
            f"iif(e.type = 'task', e.name {AMONG}, e.labels ->> 'project' {AMONG})",
            to_json(project.namespaces),
            to_json(labels),
        )
        tags = [tag("project", label) for label in labels]
        tags += [tag("tool", ascii_lower(namespace)) for namespace in project.namespaces]
        # An alternative slows each step through the index, also if no entry has it.
        used = [each for each in tags if len(tags) > _MAX_TAGS or self._is_used(each)]
        self._require([quoted([each]) for each in used or tags[:1]])
        if project.strangers:
            self.of_sessions.add(f"s.id NOT {AMONG}", to_json(project.strangers))
            self._of_labels.add(f"e.id NOT {AMONG}", to_json(project.strangers))
            self.needs_sql = True

    def _keep_to_user(self, user: str) -> None:
        self.narrowed.append(f"user:{user}")
        heirs = [quoted([tag("id", id)]) for id in users.keep_to(self.of_sessions, self.db, user)]
        labels = [user, entries.ALL_USERS] if self._shared or not user else [user]
        self._of_labels.add(f"coalesce(e.labels ->> 'user', '') {AMONG}", to_json(labels))
        if user:
            self._require([*(quoted([tag("user", label)]) for label in labels), *heirs])
            return
        # A task that ended before its session was stored is indexed under none.
        claimed = f"""SELECT 1 FROM tasks t CROSS JOIN sessions s ON s.id = t.session
            WHERE t.namespace = e.name AND t.status IN ('done', 'failed') AND t.updated_at = e.created_at
                AND NOT ({self.of_sessions.conditions[-1]})"""
        self._of_labels.add(f"(e.type != 'task' OR NOT EXISTS ({claimed}))", self.of_sessions.values[-1])
        # Recall reads only so many matches, which must not all be those of users.
        query = """SELECT DISTINCT user FROM memories
            WHERE type IN ('working', 'episodic', 'semantic') AND user > '' LIMIT ?"""
        names = {name for (name,) in self.db.execute(query, (_MAX_TAGS + 1,))}
        names.update(users.names(self.db, _MAX_TAGS + 1))
        if len(names) + len(heirs) <= _MAX_TAGS:
            self.excluded += [*(quoted([tag("user", name)]) for name in names), *heirs]
            return
        query = f"SELECT id FROM sessions s WHERE {self.of_sessions} LIMIT {_MAX_TAGS}"
        tags = [tag("id", id) for (id,) in self.db.execute(query, self.of_sessions.values)]
        self._require([quoted([each]) for each in (*tags, tag("user", user), tag("type", "task"))])

    def _require(self, tags: list[str]) -> None:
        """Have the index look for one of these tags, if they are few."""
        if len(tags) <= _MAX_TAGS:
            self.tags.append(any_of(tags))
        else:
            self.needs_sql = True

    def _bound(self, name: str, shown: str, instant: datetime) -> None:
        self.narrowed.append(f"{name}:{shown}")
        micros = to_micros(instant)
        if name == "since":
            self.since = micros if self.since is None else max(micros, self.since)
            self.where.add("e.created_at >= ?", micros)
        else:
            self.until = micros if self.until is None else min(micros, self.until)
            self.where.add("e.created_at < ?", micros)

    def _only_failed(self) -> None:
        self.narrowed.append("is:failed")
        self.where.add("e.success = 0")
        self.tags.append(quoted([tag("failed", "yes")]))

    def _with_metadata(self, key: str, value: object) -> None:
        # Stored JSON is in one spelling, so the key's text rules out most entries without parsing them.
        self.where.add(
            "instr(e.metadata, ?) AND metadata_is(e.metadata, ?, ?)", to_json(key), key, to_json(value)
        )

    def leave_out(self, given: str | list[str] | None) -> None:
        """Drop sessions and their subagents."""
        ids = [given] if isinstance(given, str) else given or []
        if family := [member for id in ids for member in sessions.family(self.db, id)]:
            query = f"(e.session IS NULL OR e.session NOT {AMONG})"
            self.where.add(query, to_json([key for key, _ in family]))
            self.left_out.update(key for key, _ in family)
            self.excluded += [quoted([tag("id", id)]) for _, id in family[:_MAX_TAGS]]

    def leave_out_traces(self, traces: list[tuple[str, str]]) -> None:
        """Drop traces, each named by its session and its id."""
        known = [(key, id) for session, id in traces if (key := sessions.key_of(self.db, session))]
        stored = [one.key for key, id in known for one in entries.with_ids(self.db, key, [id], traces=True)]
        self.where.add(f"e.key NOT {AMONG}", to_json(stored))

    def size(self) -> tuple[int, float]:
        """How many traces the sessions in scope have, and their share of all."""
        query = f"SELECT total(iif({self.of_sessions}, trace_count, 0)), total(trace_count) FROM sessions s"
        if (asked := (query, *self.of_sessions.values)) not in self.answers.lookups:
            self.answers.lookups[asked] = array(
                "q", map(int, self.db.execute(query, self.of_sessions.values).get)
            )
        inside, everywhere = self.answers.lookups[asked]
        if self.type == "memory":
            inside = self.db.execute("SELECT coalesce(max(key), 0) FROM memories").get
            everywhere += inside
        return inside, inside / (everywhere or 1)

    def exactly(self) -> tuple[str, Where]:
        """What to join to `entries e`, and the conditions that make the scope exact."""
        where, join = Where(), ""
        if self.of_sessions.conditions:
            join = " LEFT JOIN sessions s ON s.key = e.session"
            owned = f"iif(e.session NOT NULL, {self.of_sessions}, {self._of_labels})"
            where.add(owned, *self.of_sessions.values, *self._of_labels.values)
        where.add(str(self.where), *self.where.values)
        return join, where

    def among(self, columns: str, wanted: list[int], check: Where | None = None) -> Iterator[tuple[Any, ...]]:
        """Those of the entries with these keys that are in scope and pass the check, in the given order."""
        join, where = self.exactly()
        if check:
            where.add(str(check), *check.values)
        query = (
            f"SELECT {columns} FROM json_each(?) CROSS JOIN entries e ON e.key = value{join} WHERE {where}"
        )
        return self.db.execute(query, [to_json(wanted), *where.values])

    def key_ranges(self) -> list[tuple[int, int]]:
        return keys.key_ranges(self.db, self.since, self.until)

    def matching(self, expression: str, most: int, ranges: list[tuple[int, int]]) -> list[int]:
        """The first keys that the index matches. Some may be out of scope, which `among` then drops."""
        if self.needs_sql:
            rows = self.rows("e.key", expression, Where(), ranges)
            return [key for (key,) in islice(rows, most)]
        match = all_of([expression, *self.tags])
        if unwanted := self.excluded + ([quoted([tag("failed", "yes")])] if self.success_only else []):
            match += f" NOT {any_of(unwanted)}"
        return self.in_index(match, most, ranges)

    def in_index(self, match: str, most: int, ranges: list[tuple[int, int]]) -> list[int]:
        """The same without the filters."""
        if (found := self.answers.lookups.get((match, most, *ranges))) is None:
            found = array("q")
            for low, high in ranges:
                query = "SELECT rowid FROM words(?) WHERE rowid BETWEEN ? AND ? LIMIT ?"
                query = f"SELECT json_group_array(rowid) FROM ({query})"
                found.extend(from_json(self.db.execute(query, (match, low, high, most - len(found))).get))
            self.answers.lookups[match, most, *ranges] = found
        return found.tolist()

    def rows(
        self,
        columns: str,
        match: str | None,
        check: Where,
        ranges: list[tuple[int, int]],
        excluding: bool = True,
    ) -> Iterator[tuple[Any, ...]]:
        """In the order of their keys, the entries in scope that the index matches and that pass the check."""
        wanted, excluded = [match, *self.tags] if match else self.tags, self.excluded if excluding else []
        if wanted:
            tables, key = "words CROSS JOIN entries e ON e.key = words.rowid", "words.rowid"
            found, values = (
                "words MATCH ?",
                [all_of(wanted) + (f" NOT {any_of(excluded)}" if excluded else "")],
            )
        else:
            tables, key = "entries e NOT INDEXED", "e.key"
            found = "e.key NOT IN (SELECT rowid FROM words(?))" if excluded else "1"
            values = [any_of(excluded)] if excluded else []
        join, where = self.exactly()
        where.add(str(check), *check.values)
        query = (
            f"SELECT {columns} FROM {tables}{join} WHERE {key} BETWEEN ? AND ? AND {found} "
            f"AND {where} ORDER BY {key}"
        )
        for low, high in ranges:
            yield from self.db.execute(query, [low, high, *values, *where.values])


def narrowed(db: apsw.Connection, request: Narrowed[Any]) -> Scope:
    scope = Scope(db, Search(**{name: getattr(request, name) for name in Narrowed.__struct_fields__}))
    scope.leave_out(request.exclude_session)
    return scope
