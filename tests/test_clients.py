"""Both Python clients."""

import asyncio
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import apsw
import pytest
from support import contents

from smithd import (
    AsyncClient,
    Client,
    ConflictError,
    LimitError,
    NotFoundError,
    UnavailableError,
    ValidationError,
)
from smithd.client import launch


def test_importing_the_package_loads_nothing_heavy():
    program = "import sys, smithd; print(*sys.modules); smithd.Client; print(*sys.modules)"
    for line in subprocess.check_output([sys.executable, "-c", program], text=True).splitlines():
        assert not {"apsw", "textual", "click", "asyncio"} & set(line.split())


def test_each_error_type_has_its_class(client):
    client.sessions.create(id="s")
    with pytest.raises(ConflictError):
        client.sessions.create(id="s")
    with pytest.raises(NotFoundError):
        client.sessions.get("other")
    with pytest.raises(LimitError):
        client.search("x", limit=10**6)
    for metadata in ({"x": object()}, {"x": float("nan")}, "text"):
        with pytest.raises(ValidationError):
            client.traces.add(session="s", role="user", content="x", metadata=metadata)


def test_a_temporary_store_goes_with_its_daemon(home):
    with Client.temporary() as client:
        client.traces.add(session="s", role="user", content="the build fails on arm64")
        assert [hit.session for hit in client.search("biuld arm")] == ["s"]
    assert not os.path.exists(client.places.home)
    assert not (home / ".smith").exists()


def test_a_late_call_does_not_bring_a_temporary_store_back(home):
    with Client.temporary() as client:
        client.sessions.create(id="s")
    for late in (client, Client(client.places.home)):
        with pytest.raises(UnavailableError, match="temporary store"):
            late.sessions.list()
    assert not os.path.exists(client.places.home)


def test_a_temporary_store_joins_no_hub_by_the_environment(home, monkeypatch):
    monkeypatch.setenv("SMITH_HUB_URL", f"postgresql:///smith?host={home}")
    with Client.temporary() as client, Client(client.places.home) as second:
        assert client.tasks.claim("t").claimed
        assert not second.hub.status().joined


def test_threads_share_a_client(client):
    def add(n):
        return client.traces.add(session=f"s{n % 4}", role="user", content=str(n)).content

    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(add, range(200))) == [str(n) for n in range(200)]
    assert client.daemon.status().traces == 200


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_has_its_own_connection(client):
    def echoes(name):
        return all(
            client.traces.add(session=name, role="user", content="x").session == name for _ in range(50)
        )

    client.daemon.status()
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if all(one.closed for one in client._idle) and echoes("child") else 1)
        finally:
            os._exit(2)
    assert echoes("parent")
    assert os.waitpid(child, 0)[1] == 0


def test_a_late_reply_is_not_taken_for_the_next(client):
    blocker = apsw.Connection(client.daemon.status().database)
    blocker.set_busy_timeout(5000)
    blocker.execute("BEGIN IMMEDIATE")
    with Client(timeout=0.2) as hasty:
        with pytest.raises(UnavailableError, match="no reply"):
            hasty.traces.add(session="s", role="user", content="waits for the lock")
        assert len(client.search("anything")) == 0
        blocker.close()
        hasty.timeout = 30
        assert hasty.traces.add(session="s", role="user", content="next").content == "next"
    assert contents(client, "s") == ["waits for the lock", "next"]


async def test_tasks_share_an_async_client(home):
    async with AsyncClient() as smith:
        adds = [smith.traces.add(session="s", role="user", content=str(n)) for n in range(300)]
        assert [trace.content for trace in await asyncio.gather(*adds)] == [str(n) for n in range(300)]
        with pytest.raises(NotFoundError):
            await smith.sessions.get("other")


async def test_cancelled_calls_cost_the_others_nothing(home):
    async with AsyncClient() as smith:
        first = asyncio.create_task(smith.daemon.status())
        await asyncio.sleep(0)
        first.cancel()  # While the daemon is still starting.
        await smith.traces.add_many(
            [{"session": "s", "role": "user", "content": f"é {n}"} for n in range(5000)]
        )
        for pause in (0, 0.001, 0.003) * 10:
            search = asyncio.create_task(smith.search("?!", mode="exact"))
            await asyncio.sleep(pause)
            search.cancel()
            assert (await smith.search("4999"))[0].snippet == "é 4999"


async def test_the_async_client_reconnects(home):
    async with AsyncClient() as smith:
        os.kill((await smith.daemon.status()).pid, signal.SIGKILL)
        await smith.traces.add(session="s", role="user", content="once")
        launch.stop(smith.places)
        assert len(await smith.traces.list("s")) == 1


def test_an_async_client_outlives_its_loop(home):
    smith = AsyncClient()
    assert asyncio.run(smith.daemon.status()).pid == asyncio.run(smith.daemon.status()).pid


def test_a_refusal_is_false(client):
    assert client.tasks.claim("t") and not client.tasks.claim("t")
    assert (held := client.locks.acquire("l")) and not client.locks.acquire("l")
    assert client.locks.release("l", held.token) and not client.locks.release("l", held.token)
    assert client.tasks.delete("t") and not client.tasks.delete("t")


@pytest.mark.parametrize("given", [{"content": b"abc"}, {"content": "", "metadata": {"out": [b"abc"]}}])
def test_bytes_are_refused(client, given):
    with pytest.raises(ValidationError, match="bytes"):
        client.traces.add(session="s", role="user", **given)
