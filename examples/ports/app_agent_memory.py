"""The example of app-agent-memory's README, and the other methods that it lists."""

from smithd import Client

TASK = "Open the invoices"


def usage(smith):
    smith.working.update(TASK, goal="Download the March invoice")
    smith.working.observe(TASK, {"element": "link", "text": "Billing"}, "dom", importance=0.7)
    smith.working.act(TASK, "click", {"link": "Billing"}, "The list appeared")
    episode = smith.working.finish(TASK, "success")
    assert (len(episode.observations), len(episode.actions)) == (1, 1)

    assert [hit.id for hit in smith.memory.context("March invoices")] == [episode.id]

    fact = smith.facts.add("Invoices are under Billing", 0.9, "observation", ["The link led to them"])
    assert (fact.confidence, fact.evidence) == (0.9, ["The link led to them"])

    counts = {type: stats.count for type, stats in smith.memory.stats().types.items()}
    assert counts == {"working": 0, "episodic": 1, "semantic": 1}


def other_methods(smith):
    added = smith.episodes.add("Change the card", "failure", ["The form wants a postcode"], tags=["forms"])
    assert smith.memory.get(added.id).outcome == "failure"
    assert [hit.id for hit in smith.memory.search("postcode", type="episodic")] == [added.id]

    smith.working.update("Close the account")
    assert smith.memory.clear(type="working").deleted == 1
    assert smith.memory.clear().deleted == 3


if __name__ == "__main__":
    with Client.temporary() as smith:
        usage(smith)
        other_methods(smith)
