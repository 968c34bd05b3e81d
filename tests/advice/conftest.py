"""Sessions in which an agent runs commands and edits files."""

from itertools import count

import pytest
from support import at


class Work:
    seconds = count()

    def __init__(self, client, session, **fields):
        self.client, self.session = client, session
        client.sessions.create(id=session, **{"project": "/src/shop", "cwd": "/src/shop"} | fields)

    def add(self, role, content, **fields):
        when = at(next(self.seconds))
        self.client.traces.add(session=self.session, role=role, content=content, created_at=when, **fields)
        return self

    def tool(self, name, action, content, output, result, **fields):
        both = {"name": name, "action": action, "call_id": f"c{next(self.seconds)}"}
        self.add("assistant", content, kind="tool_call", **both, **fields)
        return self.add("tool", output, **both, **{"success": True} | result)

    def run(self, command, output="", **result):
        return self.tool("Bash", "run", command, output, result, command=command)

    def fail(self, command, output):
        return self.run(command, output, success=False)

    def edit(self, path, **result):
        return self.tool("Edit", "edit", f"a change to {len(path)} things", "", result, paths=[path])

    def read(self, path):
        return self.tool("Read", "read", path, "text", {}, paths=[path])


@pytest.fixture
def work(client):
    return lambda session, **fields: Work(client, session, **fields)
