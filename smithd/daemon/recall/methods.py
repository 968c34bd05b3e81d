"""The recall method."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import apsw

from smithd.daemon.recall import pieces, unasked, vectors
from smithd.daemon.recall.candidates import Candidate
from smithd.daemon.recall.meaning import Asked, Meaning
from smithd.daemon.recall.profile import profile_of
from smithd.daemon.recall.question import Question, understand
from smithd.daemon.recall.ranking import Ranking
from smithd.daemon.store import entries
from smithd.daemon.store.handlers import Handlers
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.store import Store
from smithd.daemon.store.values import checked_limit, from_micros, now_micros
from smithd.errors import UnavailableError
from smithd.protocol.recall import Recall, Recalled

T = TypeVar("T")

# Of a longer question, such as a prompt with a pasted file, the start and the end are read.
_QUESTION_CHARACTERS = 4000


class Recaller:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.meaning = Meaning(store)

    def handlers(self) -> Handlers:
        return {Recall: ("read", self._recall), **self.meaning.handlers()}

    async def ask(
        self,
        text: str,
        scope_of: Callable[[apsw.Connection], Scope],
        finish: Callable[[apsw.Connection, Question, list[Candidate]], T],
        limit: int,
        *,
        lenient: bool = False,
        vector: list[float] | None = None,
    ) -> tuple[T, str | None]:
        """Rank what is in scope, and `finish` on the same snapshot. A warning comes with the result."""
        if len(text) > _QUESTION_CHARACTERS:
            text = f"{text[: _QUESTION_CHARACTERS // 2]} {text[-_QUESTION_CHARACTERS // 2 :]}"

        def understood(scope: Scope) -> Question:
            return understand(text, scope, self._store.vocabulary.lists(), from_micros(now_micros()))

        def read(db: apsw.Connection) -> T:
            scope = scope_of(db)
            ranked = question or understood(scope)
            return finish(
                db, ranked, Ranking(scope, ranked, _similar(scope, asked), limit).best_first(lenient)
            )

        asked = question = warning = None
        if vector:
            asked = Asked(vectors.pack(vector))
        elif await self.meaning.is_on():
            question = await self._store.read(lambda db: understood(scope_of(db)))
            try:
                asked = await self.meaning.of_question(question.topic)
            except UnavailableError as error:
                warning = f"recalled by words alone: {error}"
        return await self._store.read(read), warning

    async def _recall(self, request: Recall) -> Recalled:
        limit = checked_limit(request.limit)

        def finish(db: apsw.Connection, question: Question, found: list[Candidate]) -> Recalled:
            # Only after the ranking, in which it leads to the answer that followed it.
            if request.exclude_question:
                found = [each for each in found if not each.only_asks(request.query)]
            if request.strict:
                found = unasked.conclusions(found, request.query, question, scope_of(db))
            if not request.profile:
                return pieces.present(db, pieces.distinct(found, limit), question, request.budget)
            profile, ids = profile_of(db, request.user, request.agent, request.project, request.budget)
            sent = {one.key for one in entries.with_ids(db, None, ids, traces=False)}
            found = [each for each in found if each.key not in sent and each.name != entries.OUTDATED]
            room = max(request.budget - len(profile) - 1, 0)
            recalled = pieces.present(db, pieces.distinct(found, limit), question, room)
            recalled.profile, recalled.text = profile, f"{profile}\n{recalled.text}".strip()
            return recalled

        scope_of = partial(_scope, request)
        result, warning = await self.ask(request.query, scope_of, finish, limit, vector=request.vector)
        result.warning = warning
        return result


def _scope(request: Recall, db: apsw.Connection) -> Scope:
    scope = Scope(db, request, shared=True)
    scope.leave_out(request.exclude_session)
    if request.exclude_traces:
        scope.leave_out_traces([(trace.session, trace.id) for trace in request.exclude_traces])
    return scope


def _similar(scope: Scope, asked: Asked | None) -> dict[int, tuple[float, int]]:
    if asked is None:
        return {}
    found, unrelated = vectors.nearest(scope, asked.vector).items(), asked.unrelated
    return {key: ((cosine - unrelated) / (1 - unrelated), passage) for key, (cosine, passage) in found}
