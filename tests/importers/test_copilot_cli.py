import pytest

from smithd.formats import PARENT_AGENT

from .logs import copilot_cli as copilot


def test_a_session_and_its_subagent(imported):
    history = imported(copilot, *copilot.example())
    helper = history.sessions["cop-1/c2"]
    assert (helper.parent, helper.agent, helper.cwd, helper.branch) == (
        "cop-1",
        "explore",
        "/src/kiln",
        "main",
    )
    assert [(t.name, t.content) for t in history.traces(role="user")] == [
        (None, "marmalade?"),
        (PARENT_AGENT, "find marmalade"),
    ]
    assert [(t.success, t.stopped) for t in history.traces(role="tool")] == [(False, None), (None, "refused")]
    assert {t.model for t in history.traces(role="assistant")} == {"m-1"}
    assert history.tokens("cop-1") == (100, 30, 400, 0)
    assert history.tokens("cop-1/c2") == (0, 10, 0, 0)


def test_no_session_without_a_message(imported):
    assert imported(copilot, *copilot.example()[:2], copilot.shutdown("e", 0, 0, 0)).sessions == {}


@pytest.mark.parametrize("second", [(900, 10, 600), (1400, 20, 1000)], ids=["anew", "running on"])
def test_the_totals_of_a_resumed_session(imported, second):
    first_run = [copilot.reply("a", "One."), copilot.shutdown("b", 500, 10, 400)]
    second_run = [copilot.reply("c", "Two."), copilot.shutdown("d", *second)]
    assert imported(copilot, copilot.start(), *first_run, *second_run).tokens("cop-1") == (400, 20, 1000, 0)


@pytest.mark.parametrize(
    "written", ["Ada's jam", "'Ada''s jam'", '"Ada\'s\\njam"', "|-\n  Ada's\n\n  jam", "Ada's\n  jam\r"]
)
def test_the_title_and_an_old_log_s_folder_come_from_the_workspace(imported, tmp_path, written):
    (tmp_path / "workspace.yaml").write_text(f"id: cop-1\nname: {written}\ncwd: /src/jam\nbranch: null\n")
    start = copilot.event("e", "session.start", sessionId="cop-1")
    session = imported(copilot, start, copilot.reply("a", "One.")).sessions["cop-1"]
    assert (session.title, session.cwd, session.branch) == ("Ada's jam", "/src/jam", None)


def test_autopilot_is_not_the_person(imported):
    line = {"type": "user.message", "id": "u", "data": {"content": "Go on.", "isAutopilotContinuation": True}}
    [trace] = imported(copilot, *copilot.example()[:2], line).traces()
    assert (trace.id, trace.role, trace.name) == ("u", "system", "auto continuation")


def test_a_subagent_with_an_id_of_its_own_is_one_session_with_its_own_tokens(imported):
    own = [
        copilot.event("s1", "subagent.started", toolCallId="c1"),
        copilot.event("s2", "session.model_change", newModel="small"),
        copilot.event("s3", "user.message", content="look", source="agent-cop-1"),
        copilot.used("s4"),
        copilot.reply("s5", "Found.", parentToolCallId="c1"),
    ]
    history = imported(
        copilot,
        *copilot.example()[:2],
        copilot.used("a"),
        copilot.reply("b", "", copilot.request("c1", "task", prompt="look")),
        *(each | {"agentId": "helper"} for each in own),
        copilot.used("c"),
        copilot.reply("d", "Done."),
    )
    assert {id: history.tokens(id) for id in history.sessions} == {
        "cop-1": (120, 20, 80, 0),
        "cop-1/c1": (60, 10, 40, 0),
    }
    assert history.texts(session="cop-1/c1") == ["look", "Found."]
    assert history.traces(content="Done.")[0].model == "m-1"


@pytest.mark.parametrize(("listed", "marked"), [({}, ["Two.", "Three."]), ({"eventIds": ["b"]}, ["Two."])])
def test_a_rewind_that_is_logged(imported, listed, marked):
    replies = map(copilot.reply, "abc", ["One.", "Two.", "Three."])
    rewind = copilot.event("r", "session.snapshot_rewind", upToEventId="b", **listed)
    assert (
        imported(copilot, copilot.start(), *replies, rewind).texts(metadata={"other_branch": True}) == marked
    )
