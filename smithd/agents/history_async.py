"""`AgentHistory` for asyncio."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from smithd.agents.history import AgentHistory
from smithd.client.asynchronous import AsyncClient
from smithd.client.blocking import Client

P = ParamSpec("P")
R = TypeVar("R")


def _in_thread(
    method: Callable[Concatenate[AgentHistory, P], R],
) -> Callable[Concatenate["AsyncAgentHistory", P], Coroutine[Any, Any, R]]:
    async def call(self: "AsyncAgentHistory", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await asyncio.to_thread(method, self._blocking, *args, **kwargs)

    return wraps(method)(call)


class AsyncAgentHistory:
    """`AgentHistory`'s methods, awaitable. They run in threads, so one set of rules keeps users apart."""

    def __init__(
        self,
        session: str | None = None,
        *,
        user: str | None = None,
        agent: str | None = None,
        project: str | None = None,
        client: AsyncClient | Client | None = None,
    ) -> None:
        # A temporary store lasts only as long as its client.
        self._given_client = client
        if isinstance(client, AsyncClient):
            socket = client.places.socket if client.places.external else None
            client = Client(client.places.home, socket=socket, timeout=client.timeout)
        self._blocking = AgentHistory(session, user=user, agent=agent, project=project, client=client)
        self.session, self.user = self._blocking.session, user

    log_turn = _in_thread(AgentHistory.log_turn)
    add_trace = _in_thread(AgentHistory.add_trace)
    log_messages = _in_thread(AgentHistory.log_messages)
    remember = _in_thread(AgentHistory.remember)
    recent = _in_thread(AgentHistory.recent)
    recent_turns = _in_thread(AgentHistory.recent_turns)
    recent_messages = _in_thread(AgentHistory.recent_messages)
    search = _in_thread(AgentHistory.search)
    recall = _in_thread(AgentHistory.recall)
    summarize = _in_thread(AgentHistory.summarize)
    summary = _in_thread(AgentHistory.summary)
    import_jsonl = _in_thread(AgentHistory.import_jsonl)
    export_jsonl = _in_thread(AgentHistory.export_jsonl)
    info = _in_thread(AgentHistory.info)
    open = _in_thread(AgentHistory.open)

    async def close(self) -> None:
        """Close the connections that this handle made."""
        if self._blocking.client is not self._given_client:
            self._blocking.client.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()
