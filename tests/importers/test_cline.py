import json
from datetime import UTC, datetime

import pytest

from smithd.model import PARENT_AGENT, Session

from .logs import cline
from .logs.cline import SESSION, details, message, request, result, said, shown, text, use
from .reading import History, write

ROO = "globalStorage/rooveterinaryinc.roo-cline/tasks/t"
OPENING = said("user", "<task>\nmake jam\n</task>", details())


@pytest.fixture
def task(tmp_path):
    history = History()

    def run(*messages, screen=(), folder=ROO):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name, data in cline.task(folder, messages, screen).items():
            (tmp_path / name).write_bytes(data)
        return history.read_on(cline.FORMAT, tmp_path / folder / "api_conversation_history.json")

    return run


def outcomes(history):
    return [(t.success, t.stopped, (t.metadata or {}).get("exit_code")) for t in history.traces(role="tool")]


def test_a_session(imported, tmp_path):
    write(tmp_path / f"{SESSION}.json", [cline.manifest(title="Jam")])
    history = imported(cline, json.loads(cline.example()))
    assert (history.sessions[SESSION].title, history.sessions[SESSION].cwd) == ("Jam", "/src/kiln")
    assert history.texts(role="user") == ["marmalade?\n[file: /src/kiln/a.py]"]
    assert [(t.action, t.command, t.paths) for t in history.traces(kind="tool_call")] == [
        ("run", "ls", None),
        ("run", "make", None),
        ("edit", None, ["/src/kiln/b.py"]),
        ("read", None, ["/src/kiln/c.py"]),
    ]
    assert outcomes(history) == [
        (True, None, None),
        (False, None, 2),
        (True, None, None),
        (None, "refused", None),
    ]
    assert history.tokens(SESSION) == (140, 20, 60, 0)


def test_a_subagent_works_in_its_leads_folder(imported, tmp_path):
    write(tmp_path / f"{SESSION}.json", [cline.manifest(title="Jam")])
    id = f"{SESSION}__agent_1"
    history = imported(cline, cline.log(message(1, "user", text("count")), id=id, agent="subagent"))
    session = history.sessions[id]
    assert (session.parent, session.cwd, session.title) == (SESSION, "/src/kiln", None)
    assert history.traces()[0].name == PARENT_AGENT


def test_questions_and_answers_are_messages(imported):
    made = cline.log(
        message(1, "user", text('<user_command slash="jam">plums</user_command>')),
        message(2, "assistant", use("c1", "ask_question", question="Sugar?", options=["yes", "no"])),
        message(3, "user", result("c1", "a little", name="ask_question")),
    )
    assert [(t.role, t.content) for t in imported(cline, made).traces()] == [
        ("user", "/jam plums"),
        ("assistant", "Sugar?\nyes\nno"),
        ("user", "a little"),
    ]


def test_calls_in_xml(task):
    written = (
        "<write_to_file>\n<path>a.xml</path>\n<content>\n<content>x</content>\n</content>\n</write_to_file>"
    )
    history = task(
        OPENING,
        said(
            "assistant", "<thinking>Hm.</thinking>\nNo <read_file> yet.\n<execute_command>\n<command>a && b"
        ),
        said("user", "[execute_command for 'a && b'] Result:", "Exit code: 2\nOutput:\nno rule", details()),
        said("assistant", written),
        said(
            "user",
            "[write_to_file for 'a.xml'] Result:\nThe user denied this operation and provided the following "
            "feedback:\n<feedback>\nuse JSON\n</feedback>",
        ),
        said("assistant", "<read_file>\n<args><file><path>b.md</path></file></args>\n</read_file>"),
        said("user", "[read_file for 'b.md'] Result:", "<task>\nnot typed\n</task>"),
        said("user", "[read_file for 'b.md'] Result:\n(tool did not return anything)", "# task_progress"),
        said("assistant", "Nearly\n\n[Response interrupted by user]"),
        said("user", "[TASK RESUMPTION] Go on.", "New instructions:\n<user_message>\nstop\n</user_message>"),
    )
    assert history.texts(role="user") == ["make jam", "use JSON", "stop"]
    assert history.texts(kind="thinking") == ["Hm."]
    assert history.texts(role="assistant", kind="message") == ["No <read_file> yet.", "Nearly"]
    run, edit, read = history.traces(kind="tool_call")
    assert (run.command, edit.content, read.paths) == ("a && b", "a.xml\n<content>x</content>", ["b.md"])
    assert outcomes(history) == [(False, None, 2), (None, "refused", None), (True, None, None)]
    assert [t.stopped for t in history.traces(role="system")] == ["interrupted"]
    assert (history.sessions["t"].cwd, history.sessions["t"].agent) == ("/src/kiln", "roo-code")


def test_native_calls(task):
    history = task(
        OPENING,
        said("assistant", use("c1", "apply_diff", path="a.py"), use("c2", "execute_command", command="make")),
        said(
            "user",
            result("c1", '{"status":"denied","feedback":"not that"}'),
            result("c2", '{"status":"approved","feedback":"be quick"}\n\nExit code: 0\nOutput:\nexit code 9'),
        ),
        said("assistant", use("c3", "attempt_completion", result="Made.")),
        said("user", result("c3", "<user_message>\nthanks\n</user_message>")),
    )
    assert history.texts(role="user") == ["make jam", "not that", "be quick", "thanks"]
    assert history.texts(role="assistant", kind="message") == ["Made."]
    assert outcomes(history) == [(None, "refused", None), (True, None, 0)]


@pytest.mark.parametrize(("given", "uncached"), [(5, 5 + 70), (60, 10 + 20)], ids=["apart", "included"])
def test_times_and_tokens_come_from_the_screen(given, uncached, task):
    screen = [
        request(1, given, conversationHistoryIndex=-1),
        shown(2, "reasoning", "Hm."),
        request(5, 70, conversationHistoryIndex=1),
        shown(7, "text", "Two."),
    ]
    more = said("user", "<feedback>\nmore\n</feedback>")
    history = task(OPENING, said("assistant", "One."), more, said("assistant", "Two."), screen=screen)
    assert [(t.content, t.created_at.second) for t in history.traces()] == [
        ("make jam", 1),
        ("Hm.", 2),
        ("One.", 2),
        ("more", 5),
        ("Two.", 7),
    ]
    assert history.tokens("t") == (uncached, 4, 100, 0)


def test_condensing_takes_nothing_back_and_counts_nothing_twice(task):
    first, *rest = [said("assistant", f"Step {n}.", second=2 * n) for n in (1, 2, 3)]
    screen = [request(1), request(3), request(5)]
    task(OPENING, first, *rest, screen=screen)
    history = task(OPENING, said("assistant", "So far.", second=4, isSummary=True), *rest, screen=screen)
    assert history.texts(kind="summary") == ["So far."]
    assert not any(t.metadata for t in history.traces())
    assert history.tokens("t") == (15, 6, 150, 0)


def test_a_subtask_of_kilo_code(task, tmp_path):
    folder = "globalStorage/kilocode.kilo-code/tasks/t"
    write(tmp_path / folder / "history_item.json", [{"parentTaskId": "p", "workspace": "/src/oven"}])
    history = task(OPENING, said("user", "<feedback>\nquick\n</feedback>"), folder=folder)
    session = history.sessions["t"]
    assert (session.agent, session.parent, session.cwd) == ("kilo-code", "p", "/src/oven")
    assert [t.name for t in history.traces()] == [PARENT_AGENT, None]
    now = datetime.now(UTC)
    assert (
        cline.FORMAT.resume(Session(id="t", metadata=session.metadata, created_at=now, updated_at=now))
        is None
    )


def test_the_list_of_tasks_names_the_first_of_several_folders(task, tmp_path):
    write(tmp_path / "state/taskHistory.json", [{"id": "t", "cwdOnTaskInitialization": "/src/oven"}])
    history = task(said("user", "<task>\njam\n</task>", details("Primary: oven")), folder="tasks/t")
    assert history.sessions["t"].cwd == "/src/oven"


@pytest.mark.parametrize("editor", [".config/Code", "Library/Application Support/Cursor"])
def test_an_editors_tasks_are_looked_for_once_it_is_there(editor, tmp_path):
    environment, tasks = {"HOME": str(tmp_path)}, tmp_path / editor / "User" / ROO.removesuffix("/t")
    assert cline.FORMAT.locations(environment) == [
        tmp_path / ".cline/data" / x for x in ("sessions", "tasks")
    ]
    (tmp_path / editor).mkdir(parents=True)
    assert tasks in cline.FORMAT.locations(environment)


@pytest.mark.parametrize(
    ("content", "kept"),
    [
        ('{"text":"Nine.","finishReason":"completed"}', "Nine."),
        ('{"text":"a","page":2}', '{"text":"a","page":2}'),
        ([{"query": "q", "success": True, "result": {"rows": 3}}], '{"rows":3}'),
        ([text("a"), {"type": "image", "data": "AAAA"}], "a\n[image]"),
    ],
)
def test_any_tools_output_is_kept(content, kept, imported):
    made = cline.log(message(1, "assistant", use("c1", "ask_db")), message(2, "user", result("c1", content)))
    assert imported(cline, made).texts(role="tool") == [kept]
