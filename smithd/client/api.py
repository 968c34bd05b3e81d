"""The methods as both clients offer them: blocking on `Client`, awaitable on `AsyncClient`."""

import os
import socket
import uuid
from collections.abc import Callable, Coroutine
from typing import Any, Generic, ParamSpec, TypeVar, overload

import msgspec

from smithd.errors import ValidationError
from smithd.protocol import (
    activity,
    advice,
    blame,
    daemon,
    hub,
    imports,
    locks,
    maintenance,
    memory,
    recall,
    runs,
    search,
    sessions,
    tasks,
    traces,
    turns,
)
from smithd.protocol.request import METHODS, Request

P = ParamSpec("P")
R = TypeVar("R")


class Blocking:
    """Marks methods that return their result."""


class Awaiting:
    """Marks methods that return a coroutine."""


Style = TypeVar("Style", Blocking, Awaiting)


class Methods(Generic[Style]):
    def __init__(self, send: Callable[[Request[Any]], Any]) -> None:
        self._send = send


class Remote(Generic[P, R]):
    """A method whose parameters and result are those of its declaration in the protocol."""

    def __init__(self, declared: Callable[P, Request[R]]) -> None:
        self._declared = declared

    @overload
    def __get__(self, methods: Methods[Blocking], owner: type) -> Callable[P, R]: ...
    @overload
    def __get__(self, methods: Methods[Awaiting], owner: type) -> Callable[P, Coroutine[Any, Any, R]]: ...
    def __get__(self, methods: Any, owner: type) -> Any:
        def call(*args: P.args, **kwargs: P.kwargs) -> Any:
            return methods._send(self._declared(*args, **kwargs))

        call.__doc__ = self._declared.__doc__
        call.__wrapped__ = self._declared  # type: ignore[attr-defined]  # For help() and signature().
        return call


class DaemonMethods(Methods[Style]):
    status = Remote(daemon.GetStatus)
    discover = Remote(daemon.Discover)


class TurnMethods(Methods[Style]):
    list = Remote(turns.ListTurns)


class SessionMethods(Methods[Style]):
    create = Remote(sessions.CreateSession)
    get = Remote(sessions.GetSession)
    find = Remote(sessions.FindSession)
    expect = Remote(sessions.ExpectSession)
    list = Remote(sessions.ListSessions)
    update = Remote(sessions.UpdateSession)
    mark = Remote(sessions.MarkSession)
    delete = Remote(sessions.DeleteSession)
    summarize = Remote(sessions.Summarize)


class TraceMethods(Methods[Style]):
    add = Remote(traces.AddTrace)
    add_many = Remote(traces.AddTraces)
    log_messages = Remote(traces.LogMessages)
    get = Remote(traces.GetTrace)
    find = Remote(traces.FindTrace)
    update = Remote(traces.UpdateTrace)
    delete = Remote(traces.DeleteTrace)
    list = Remote(traces.ListTraces)
    around = Remote(traces.TracesAround)
    follow = Remote(activity.FollowTraces)


class RunMethods(Methods[Style]):
    create = Remote(runs.CreateRun)
    get = Remote(runs.GetRun)
    update = Remote(runs.UpdateRun)
    list = Remote(runs.ListRuns)
    traces = Remote(runs.ListRunTraces)
    delete = Remote(runs.DeleteRun)


class WorkingMethods(Methods[Style]):
    update = Remote(memory.UpdateWorking)
    get = Remote(memory.GetWorking)
    observe = Remote(memory.Observe)
    act = Remote(memory.Act)
    finish = Remote(memory.Finish)


class EpisodeMethods(Methods[Style]):
    add = Remote(memory.AddEpisode)


class FactMethods(Methods[Style]):
    add = Remote(memory.AddFact)


class MemoryMethods(Methods[Style]):
    get = Remote(memory.GetMemory)
    update = Remote(memory.UpdateMemory)
    delete = Remote(memory.DeleteMemory)
    clear = Remote(memory.ClearMemory)
    list = Remote(memory.ListMemory)
    search = Remote(memory.SearchMemory)
    context = Remote(memory.GetContext)
    stats = Remote(memory.GetMemoryStats)


class HubMethods(Methods[Style]):
    join = Remote(hub.JoinHub)
    leave = Remote(hub.LeaveHub)
    status = Remote(hub.GetHubStatus)
    sync = Remote(hub.SyncHub)
    key = Remote(hub.GetHubKey)


class SemanticMethods(Methods[Style]):
    enable = Remote(recall.EnableSemantic)
    disable = Remote(recall.DisableSemantic)
    status = Remote(recall.GetSemantic)


class VectorMethods(Methods[Style]):
    add = Remote(recall.AddVectors)


class SourceMethods(Methods[Style]):
    list = Remote(imports.ListSources)
    remove = Remote(imports.RemoveSource)


class TaskMethods(Methods[Style]):
    claim = Remote(tasks.ClaimTask)
    claim_many = Remote(tasks.ClaimTasks)
    renew = Remote(tasks.RenewTask)
    complete = Remote(tasks.CompleteTask)
    fail = Remote(tasks.FailTask)
    set_result = Remote(tasks.SetTaskResult)
    get = Remote(tasks.GetTask)
    has = Remote(tasks.HasTask)
    result = Remote(tasks.GetTaskResult)
    wait = Remote(tasks.WaitForTask)
    list = Remote(tasks.ListTasks)
    stats = Remote(tasks.GetTaskStats)
    delete = Remote(tasks.DeleteTask)
    prune = Remote(tasks.PruneTasks)
    clear = Remote(tasks.ClearTasks)
    configure = Remote(tasks.ConfigureTasks)
    events = Remote(tasks.GetTaskEvents)
    export = Remote(tasks.ExportTasks)
    import_state = Remote(tasks.ImportTasks)


class LockMethods(Methods[Style]):
    acquire = Remote(locks.AcquireLock)
    renew = Remote(locks.RenewLock)
    release = Remote(locks.ReleaseLock)
    list = Remote(locks.ListLocks)


class AllMethods(Methods[Style]):
    search = Remote(search.Search)
    recall = Remote(recall.Recall)
    fixes = Remote(advice.FindFixes)
    blame_lines = Remote(blame.BlameLines)
    blame_commit = Remote(blame.BlameCommit)
    blame_pr = Remote(blame.BlamePullRequest)
    blame = Remote(blame.Blame)
    brief = Remote(advice.GetBrief)
    caller = Remote(advice.FindCaller)
    forget = Remote(maintenance.Forget)
    redact = Remote(maintenance.Redact)
    backup = Remote(maintenance.MakeBackup)
    import_logs = Remote(imports.Import)
    export = Remote(imports.Export)
    digest = Remote(activity.GetDigest)
    stats = Remote(activity.GetStats)

    def __init__(self, send: Callable[[Request[Any]], Any]) -> None:
        super().__init__(send)
        self.daemon: DaemonMethods[Style] = DaemonMethods(send)
        self.runs: RunMethods[Style] = RunMethods(send)
        self.working: WorkingMethods[Style] = WorkingMethods(send)
        self.episodes: EpisodeMethods[Style] = EpisodeMethods(send)
        self.facts: FactMethods[Style] = FactMethods(send)
        self.memory: MemoryMethods[Style] = MemoryMethods(send)
        self.hub: HubMethods[Style] = HubMethods(send)
        self.semantic: SemanticMethods[Style] = SemanticMethods(send)
        self.vectors: VectorMethods[Style] = VectorMethods(send)
        self.sessions: SessionMethods[Style] = SessionMethods(send)
        self.sources: SourceMethods[Style] = SourceMethods(send)
        self.traces: TraceMethods[Style] = TraceMethods(send)
        self.turns: TurnMethods[Style] = TurnMethods(send)


def is_slow(method: str) -> bool:
    return method in METHODS and METHODS[method].slow


def params_of(request: Request[Any]) -> dict[str, Any]:
    # With an id, a request can be sent again after a lost reply without happening twice.
    if isinstance(request, traces.AddTrace):
        request.id = request.id or str(uuid.uuid4())
    elif isinstance(request, tasks.Terms | tasks.SetTaskResult | locks.AcquireLock):
        request.request_id = request.request_id or os.urandom(12).hex()
        request.owner = request.owner or f"{socket.gethostname()}:{os.getpid()}"
    try:
        # Bytes are left to be refused. As Base64 they could be neither searched nor masked.
        params: dict[str, Any] = msgspec.to_builtins(
            request, builtin_types=(bytes, bytearray, memoryview), enc_hook=_as_path
        )
    except (TypeError, RecursionError) as error:
        raise ValidationError(f"the parameters of {request.method} are not JSON: {error}") from error
    return params


def _as_path(value: Any) -> Any:
    if hasattr(value, "__fspath__"):
        return value.__fspath__()
    raise TypeError(f"{type(value).__name__} has no JSON form")


def result_from(request: Request[R], result: Any) -> R:
    typed: R = msgspec.convert(result, request.result_type)
    return typed
