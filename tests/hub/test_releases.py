"""What a release has left on a hub is read whole."""

import json
from base64 import b64decode
from contextlib import closing

import pytest
from releases import RELEASES, assert_same_answers

from smithd.daemon.hub.server import Sealed, Shared, open_server

KINDS = ("postgres", "mongodb")


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_new_machine_gets_all_of_it(release, url, machine):
    kept = json.loads((release / "hub.json").read_text())
    with closing(open_server(url, 10)) as server:
        log = [Sealed(number, *map(b64decode, entry)) for number, entry in enumerate(kept["log"], 1)]
        server.call(server.append, "old", log)
        server.swap([("", Shared(name, "1", data.encode())) for name, data in kept["shared"].items()])
    client = machine(join=False)
    client.hub.join(url, key=kept["key"])
    client.hub.sync()
    methods = {"sessions.list", "traces.list", "runs.list", "memory.list", "tasks.list", "locks.list"}
    assert_same_answers(client, release, methods)
