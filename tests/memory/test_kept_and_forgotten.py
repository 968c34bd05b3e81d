"""What the default settings keep, and what reaches a task's earlier steps."""

import json

from support import write


def test_by_default_no_running_task_makes_way(client, home):
    client.working.update("job 0", state={"cursor": 0})
    (record,) = client.export(type="memory")
    more = (json.dumps(record | {"id": f"w{n}", "task": f"job {n}"}) + "\n" for n in range(1, 1001))
    assert not client.import_logs([write(home / "jobs.jsonl", *more)]).warnings
    client.working.update("one more")
    assert client.memory.stats().types["working"].count == 1002


def test_a_word_is_forgotten_from_an_earlier_step(client, smith, home):
    for data in ("the word is kumquat9", *range(110)):
        client.working.observe("audit", data)
    assert client.forget(text="kumquat9").memories == 1
    seen = [each.data for each in client.working.get("audit").observations]
    assert seen == ["the word is [forgotten]", *range(110)]
    smith("daemon", "stop")
    assert b"kumquat9" not in (home / ".smith/smith.db").read_bytes()
