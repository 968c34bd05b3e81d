"""The examples of AgentSmith's README. Its four example programs are in the folder above."""

from smithd import AgentHistory, Client, SmartAgent


def basic_example(smith):
    def model(messages):  # Call your language model here.
        return "By raising the pool's size." if "pool" in messages[0]["content"] else "I don't know."

    AgentHistory("march", client=smith).log_turn("assistant", "A larger pool cured the checkout timeout.")
    with SmartAgent(model, AgentHistory("april", client=smith), system="You are a colleague.") as agent:
        assert agent.chat("What cured the checkout timeout?") == "By raising the pool's size."


def advanced_usage(smith):
    history = AgentHistory("on-call", client=smith)
    history.add_trace("user", "Is the mail queue draining?")
    history.add_trace("assistant", "The mail queue is empty again.")

    hits = history.search("mail queue", 10, False)
    assert {(hit.role, hit.content) for hit in hits} == {
        ("user", "Is the mail queue draining?"),
        ("assistant", "The mail queue is empty again."),
    }
    recent = history.recent(5)
    assert [trace.role for trace in recent] == ["user", "assistant"]
    assert {hit.created_at for hit in hits} == {trace.created_at for trace in recent}


if __name__ == "__main__":
    with Client.temporary() as smith:
        basic_example(smith)
        advanced_usage(smith)
