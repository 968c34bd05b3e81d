"""The recall method."""

from datetime import UTC, datetime
from functools import partial

import apsw

from smithd.errors import UnavailableError
from smithd.protocol.recall import Recall, Recalled
from smithd.recall import pieces, vectors
from smithd.recall.meaning import Asked, Meaning
from smithd.recall.question import Question, understand
from smithd.recall.ranking import rank
from smithd.search.scope import Scope
from smithd.store.handlers import Handlers
from smithd.store.store import Store
from smithd.store.values import checked_limit

# Of a longer question, such as a prompt with a pasted file, the start and the end are read.
_QUESTION_CHARACTERS = 4000


class Recaller:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.meaning = Meaning(store)

    def handlers(self) -> Handlers:
        return {Recall: ("read", self._recall), **self.meaning.handlers()}

    async def _recall(self, request: Recall) -> Recalled:
        asked = question = warning = None
        if request.vector:
            asked = Asked(vectors.pack(request.vector))
        elif await self.meaning.is_on():
            question = await self._store.read(lambda db: self._understand(request, Scope(db, request)))
            try:
                asked = await self.meaning.of_question(question.topic)
            except UnavailableError as error:
                warning = f"recalled by words alone: {error}"
        result = await self._store.read(partial(self._read, request, question, asked))
        result.warning = warning
        return result

    def _understand(self, request: Recall, scope: Scope) -> Question:
        if len(text := request.query) > _QUESTION_CHARACTERS:
            text = f"{text[: _QUESTION_CHARACTERS // 2]} {text[-_QUESTION_CHARACTERS // 2 :]}"
        return understand(text, scope, self._store.vocabulary.lists(), datetime.now(UTC))

    def _read(
        self, request: Recall, question: Question | None, asked: Asked | None, db: apsw.Connection
    ) -> Recalled:
        limit, scope = checked_limit(request.limit), Scope(db, request)
        if request.exclude_session is not None:
            scope.leave_out(request.exclude_session)
        if request.exclude_traces:
            scope.leave_out_traces([(trace.session, trace.id) for trace in request.exclude_traces])
        question = question or self._understand(request, scope)
        similar = {}
        if asked:
            cosines = vectors.nearest(scope, asked.vector).items()
            similar = {key: (cosine - asked.unrelated) / (1 - asked.unrelated) for key, cosine in cosines}
        found = pieces.distinct(rank(scope, question, similar, limit), limit)
        return pieces.present(db, found, question, request.budget)
