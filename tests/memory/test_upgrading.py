"""Memories that were stored under earlier rules."""

import apsw
from support import ids


def test_wrongly_hidden_facts_lead_again_and_idle_tasks_go_on(client, home, smith):
    first, second = (client.facts.add(f"Retry on {code}") for code in (429, 503))
    jenkins = client.facts.add("We deploy with Jenkins")
    argo = client.facts.add("We deploy with Argo", supersedes=[jenkins.id])
    old, new = (client.facts.add(f"Staging listens on {port}") for port in (8080, 9090))
    idle, stale = (
        client.episodes.add(task, "partial", observations=[{"data": "seen"}]) for task in ("idle", "again")
    )
    client.episodes.add("again", "success")
    smith("daemon", "stop")
    db = apsw.Connection(str(home / ".smith/smith.db"))
    db.execute(
        """DELETE FROM state WHERE name = 'memory_rules';
        UPDATE memories SET topic = coalesce(record ->> 'task', 'another digest');
        UPDATE memories SET record = json_set(record, '$.idle', json('true')) WHERE id IN (?, ?);
        UPDATE memories SET superseded_by = ?, record = json_set(record, '$.superseded_by', ?) WHERE id = ?;
        UPDATE memories SET record = json_set(record, '$.contradicts', json_array(?)) WHERE id = ?""",
        (idle.id, stale.id, second.id, second.id, first.id, first.id, second.id),
    )
    db.close()
    assert {*ids(client.memory.context("retry"))} == {first.id, second.id}
    leaders = [client.memory.get(each.id).superseded_by for each in (first, jenkins, old)]
    assert (leaders, client.memory.get(second.id).contradicts) == ([None, argo.id, new.id], [])
    assert client.facts.add("retry on 429").id == first.id
    assert [len(client.working.observe(task, "more").observations) for task in ("idle", "again")] == [2, 1]
