"""The storage behind AgentB's quick start, and the three interfaces of its storage guide."""

from smithd import AgentHistory, Client, SmartAgent


def quick_start(smith):
    def model(messages):  # Call your language model here.
        yield from ["Message ", str(sum(message["role"] == "user" for message in messages))]

    def endpoint(prompt, thread=None):
        history = AgentHistory(thread, user="mia", client=smith)  # It finds the thread, or begins one.
        with SmartAgent(model, history) as agent:
            return history.session, list(agent.stream(prompt))

    thread, pieces = endpoint("Which bikes are free?")
    assert pieces == ["Message ", "1"]
    assert endpoint("And tomorrow?", thread) == (thread, ["Message ", "2"])


def threads(smith):
    thread = smith.sessions.create(title="Hire", user="leo", metadata={"plan": "day"})
    smith.sessions.update(thread.id, summary="Wants a tandem.")
    assert smith.sessions.get(thread.id).summary == "Wants a tandem."
    assert [each.title for each in smith.sessions.list(user="leo", limit=10, offset=0)] == ["Hire"]
    assert smith.sessions.delete(thread.id).deleted


def messages(smith):
    thread = smith.sessions.create().id
    parts = [{"type": "text", "text": "Like this?"}, {"type": "image_url", "image_url": {"url": "bike.png"}}]
    asked = smith.traces.add(session=thread, role="user", content=parts)
    answer = smith.traces.add(session=thread, role="assistant", content="Looking.")
    smith.traces.update(thread, answer.id, content="We have two.", metadata={"step": 2})
    assert smith.traces.list(thread)[0].parts == parts
    assert [each.content for each in smith.traces.list(thread, limit=1, order="desc")] == ["We have two."]
    assert [each.id for each in smith.traces.list(thread, after=asked.created_at)] == [answer.id]
    assert smith.traces.delete(thread, asked.id).deleted


def runs(smith):
    run = smith.runs.create(smith.sessions.create().id, "planner", config={"model": "small"})
    assert run.status == "queued" and smith.runs.update(run.id, status="in_progress").started_at
    smith.runs.update(run.id, status="failed", last_error={"code": "tool", "message": "No stock list."})
    ended = smith.runs.get(run.id)
    assert ended.completed_at and ended.last_error.code == "tool"


if __name__ == "__main__":
    with Client.temporary() as smith:
        quick_start(smith)
        threads(smith)
        messages(smith)
        runs(smith)
