"""`make test-hub` runs these on real servers. Without it, only the local store's share runs."""

import os
from contextlib import ExitStack

import pytest
from hub_servers import KINDS, Server
from support import write

from smithd import Client


def pytest_generate_tests(metafunc):
    if "kind" in metafunc.fixturenames:
        kinds = getattr(metafunc.module, "KINDS", KINDS)
        metafunc.parametrize(
            "kind", [pytest.param(each, marks=pytest.mark.xdist_group(each)) for each in kinds]
        )


@pytest.fixture(scope="session")
def servers():
    started = {}
    yield started
    for server in started.values():
        server.remove()


@pytest.fixture
def server(servers, kind):
    if kind == "local":
        return None
    if not os.environ.get("SMITH_TEST_HUB"):
        pytest.skip("`make test-hub` starts the database servers")
    return servers.get(kind) or servers.setdefault(kind, Server(kind))


@pytest.fixture
def url(server):
    return server and server.new_url()


@pytest.fixture
def machine(url, home):
    """A client of a new daemon that has joined the hub. On the local store, they all have one daemon."""
    with ExitStack() as clients:
        joined = []

        def make(config="", join=True):
            folder = home / f"m{len(joined) if url else 0}"
            # A test says when history is synced.
            write(folder / "config.toml", f"[hub]\nsync_seconds = 9999\n{config}")
            joined.append(client := clients.enter_context(Client(home=folder)))
            if url and join:
                history = joined[1:] and joined[0].hub.status().history
                client.hub.join(url, key=joined[0].hub.key().key if history else None)
            return client

        yield make
