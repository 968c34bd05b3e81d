import pytest

from smithd.formats import PARENT_AGENT, Source, TitleHint

from .logs import claude_code as log
from .logs.claude_code import (
    SESSION,
    assistant,
    line,
    progress,
    pull_request,
    queue,
    queued,
    result,
    text,
    title,
    use,
    user,
)
from .reading import write

IMAGE = {"type": "image", "source": {"type": "base64", "data": "QUJD"}}


def test_the_session_has_its_first_folder_and_last_branch(imported):
    history = imported(log, user("u1", "hi"), user("u2", "on", cwd="/src/kiln/docs", gitBranch="docs"))
    session = history.sessions[SESSION]
    assert (session.cwd, session.branch, session.title, session.metadata) == ("/src/kiln", "docs", None, None)


def test_each_block_is_a_trace(imported):
    blocks = {"type": "thinking", "thinking": "Hm."}, text("Looking."), use("c1", "Read", file_path="a.py")
    traces = imported(log, assistant("a1", *blocks)).traces(role="assistant", model="claude-test")
    assert [(t.id, t.kind) for t in traces] == [
        ("a1", "thinking"),
        ("a1:1", "message"),
        ("a1:2", "tool_call"),
    ]


def test_a_reply_is_counted_once_at_its_largest(imported):
    history = imported(
        log,
        assistant("a1", {"type": "thinking", "thinking": ""}, reply="r1", output=1),
        assistant("a2", text("One."), reply="r1", output=40),
        assistant("a3", text("Between."), reply="r2", output=2),
        assistant("a4", text("Two."), reply="r1", output=7),
    )
    assert history.tokens(SESSION) == (6, 42, 200, 0)


@pytest.mark.parametrize(
    ("content", "typed"),
    [
        ("<command-message>m</command-message><command-name>/go</command-name>", ["/go"]),
        ("<command-name>/go</command-name>\n<command-args>far away</command-args>", ["/go far away"]),
        ("<system-reminder>Mind.</system-reminder>\nhello", ["hello"]),
        ([text("<ide_opened_file>a.py</ide_opened_file>"), IMAGE, text("this")], ["[image]\nthis"]),
        (
            "what is <system-reminder>x</system-reminder> for?",
            ["what is <system-reminder>x</system-reminder> for?"],
        ),
        ("<local-command-stdout>Done</local-command-stdout>", []),
        ("<task-notification>Done</task-notification>", []),
        ("Stop hook feedback:\nmore", []),
        (" \n", []),
    ],
)
def test_only_what_was_typed_is_a_prompt(imported, content, typed):
    history = imported(log, user("u1", content), user("u2", "an expanded skill", isMeta=True))
    assert history.texts() == history.texts(role="user", kind="message", name=None) == typed


def test_a_local_command_is_a_prompt_and_its_output_is_not(imported):
    contents = "<command-name>/mcp</command-name>", "<local-command-stdout>Closed</local-command-stdout>"
    lines = [line("system", f"s{n}", subtype="local_command", content=c) for n, c in enumerate(contents)]
    assert imported(log, *lines).texts() == ["/mcp"]


def test_a_queued_prompt_is_kept_once_and_a_repeated_one_twice(imported):
    history = imported(
        log,
        {"type": "queue-operation", "operation": "enqueue", "content": "go on"},
        queued("q1", "go on"),
        user("u1", "go on"),
        assistant("a1", text("Going.")),
        queued("q2", "go on"),
        queued("q3", "The task ended", mode="task-notification"),
    )
    assert [trace.id for trace in history.traces(role="user")] == ["q1", "q2"]


def test_a_background_subagents_report_is_kept_as_its_own(imported):
    notice = "<task-notification><status>completed</status><result>a &lt; b</result></task-notification>"
    origin = {"kind": "task-notification"}
    history = imported(log, user("u", notice, origin=origin), queued("q", notice, mode="task-notification"))
    assert [(t.role, t.name, t.content) for t in history.traces()] == [("system", "subagent", "a < b")] * 2


def test_a_typed_shell_command_is_the_users_call(imported):
    output = "<bash-stdout>out</bash-stdout><bash-stderr>err</bash-stderr>"
    call, answer = imported(log, user("u1", "<bash-input>make</bash-input>"), user("u2", output)).traces()
    assert (call.role, call.kind, call.command) == ("user", "tool_call", "make")
    assert (answer.call_id, answer.content, answer.success) == (call.call_id, "out\nerr", None)


@pytest.mark.parametrize(
    ("content", "is_error", "expected"),
    [
        ("fine", None, ("fine", None, None, None)),
        ("fine\n<system-reminder>Mind.</system-reminder>\n", False, ("fine", True, None, None)),
        ("Exit code 2\nno rule", True, ("no rule", False, None, {"exit_code": 2})),
        ("Exit code 2\nin a file", False, ("Exit code 2\nin a file", True, None, None)),
        ("<tool_use_error>No match</tool_use_error>", True, ("No match", False, None, None)),
        ("Exit code 1\nUser rejected it", True, ("User rejected it", False, None, {"exit_code": 1})),
        ("Permission denied", True, ("Permission denied", False, None, None)),
        ([text("Found."), IMAGE, text("agentId: a7")], None, ("Found.\n[image]", None, None, None)),
    ],
)
def test_results(imported, content, is_error, expected):
    [trace] = imported(log, user("u1", [result("c1", content, is_error=is_error)])).traces(role="tool")
    assert (trace.content, trace.success, trace.stopped, trace.metadata) == expected


@pytest.mark.parametrize(
    ("content", "stopped"),
    [
        ("The user doesn't want to proceed with this tool use.", "refused"),
        ("Claude requested permissions to write to a.py, but you haven't granted it yet.", "refused"),
        ("Permission to use Bash with command rm x has been denied.", "refused"),
        ("This command requires approval", "refused"),
        ("[Request interrupted by user for tool use]", "interrupted"),
        ("Exit code 137\n[Request interrupted by user for tool use]", "interrupted"),
    ],
)
def test_a_stopped_call_is_no_failure(imported, content, stopped):
    [trace] = imported(log, user("u1", [result("c1", content, is_error=True)])).traces()
    assert (trace.success, trace.stopped) == (None, stopped)


def test_notices_are_the_systems(imported):
    history = imported(
        log,
        user("u1", "So far: little.", isCompactSummary=True),
        user("u2", [text("[Request interrupted by user]")]),
        assistant("a1", text("Overloaded"), model="<synthetic>", isApiErrorMessage=True),
        assistant("a2", text("No response requested."), model="<synthetic>"),
    )
    assert [(t.role, t.kind, t.stopped, t.success, t.model) for t in history.traces()] == [
        ("system", "summary", None, None, None),
        ("system", "message", "interrupted", None, None),
        ("system", "message", None, False, None),
    ]


def test_a_subagent_folds_under_its_parent(imported, tmp_path):
    write(tmp_path / "agent-a7.meta.json", [{"agentType": "Explore"}])
    history = imported(log, user("s1", "look", isSidechain=True, agentId="a7"), name="agent-a7.jsonl")
    [session] = history.sessions.values()
    assert (session.id, session.parent, session.agent) == (f"{SESSION}/a7", SESSION, "Explore")
    assert history.texts(role="user", name=PARENT_AGENT) == ["look"]


def test_a_fork_is_named_by_its_file(imported):
    fork = SESSION.replace("1", "9")
    history = imported(log, user("u1", "old"), user("u2", "new", sessionId=fork), name=f"{fork}.jsonl")
    assert list(history.by_id) == [(fork, "u1"), (fork, "u2")]
    assert history.sessions[fork].metadata == {"forked_from": SESSION}


def test_the_last_title_wins_unless_the_person_chose_one(imported):
    lines = [title("One"), user("u1", "hi"), title("Two")]
    assert imported(log, *lines[:2]).sessions[SESSION].title == "One"
    assert imported(log, *lines).sessions[SESSION].title == "Two"
    assert imported(log, *lines, title("Mine", "custom"), title("Three")).sessions[SESSION].title == "Mine"


def test_a_file_without_messages_gives_hints_and_no_session(imported, tmp_path):
    history = imported(log, {"type": "summary", "summary": "Kilns", "leafUuid": "u9"}, title("Unused"))
    assert history.contents == ({}, [], [TitleHint(trace="u9", title="Kilns")], {})
    assert log.FORMAT.detect(Source(tmp_path / log.FILE_NAME))


def test_a_line_without_a_message_is_reported(imported):
    history = imported(log, line("user", "u1"), {"type": "brand-new"}, user("u2", "cut \ud83d"))
    assert [(error.line, error.message) for error in history.errors] == [
        (1, "`message` is missing or not an object")
    ]
    assert history.texts() == ["cut \ufffd"]


def test_a_detached_head_is_no_branch(imported):
    history = imported(log, user("u1", "rebase", gitBranch="docs"), user("u2", "on", gitBranch="HEAD"))
    assert history.sessions[SESSION].branch == "docs"


def test_a_pull_request_is_one_trace_however_often_it_is_linked(imported):
    urls = [f"https://example.invalid/kiln/pull/{number}" for number in (1, 2)]
    history = imported(log, user("u1", "ship"), *map(pull_request, urls * 3))
    assert [(t.role, t.kind, t.content, t.metadata) for t in history.traces(name="pull request")] == [
        ("system", "message", url, {"pull_request": url}) for url in urls
    ]


@pytest.mark.parametrize(
    ("said", "fields", "name"),
    [
        ("done", {"origin": {"kind": "peer"}, "isMeta": True}, "peer"),
        ("go on", {"origin": {"kind": "auto-continuation"}}, "auto continuation"),
        ("tick", {"promptSource": "system"}, "notice"),
        ('<teammate-message teammate_id="a">done</teammate-message>', {}, "teammate"),
        ("SubagentStop hook feedback:\nlint", {}, "hook"),
        ("Base directory for this skill: /x\nDo this.", {}, "skill"),
        ("Tool loaded.", {"origin": {"kind": "human"}}, None),
        ("what is a <teammate-message>?", {}, None),
    ],
)
def test_words_that_the_person_did_not_type_are_the_systems(imported, said, fields, name):
    [trace] = imported(log, user("u1", said, **fields)).traces()
    assert (trace.id, trace.role, trace.name) == ("u1", "system" if name else "user", name)


@pytest.mark.parametrize(
    ("operation", "logged", "expected"),
    [
        ("remove", [], ["one", "add a test", "two"]),
        ("remove", [queued("q", "add a test")], ["one", "add a test", "two"]),
        ("dequeue", [user("u", "add a test")], ["one", "add a test", "two"]),
        ("popAll", [], ["one", "two"]),
    ],
)
def test_a_queued_prompt_is_stored_once_if_the_agent_got_it(imported, operation, logged, expected):
    lines = [queue("enqueue", "add a test"), queue(operation), assistant("a1", text("one")), *logged]
    assert imported(log, *lines, assistant("a2", text("two"))).texts() == expected


@pytest.mark.parametrize("order", ["parent", "parent own", "own parent"])
def test_a_subagent_in_progress_records_is_stored_once(client, home, order):
    steps = [
        user("s1", "find the glaze"),
        assistant("s2", use("c1", "Bash", command="make glaze")),
        user("s3", [result("c1", "Exit code 2\nno rule", is_error=True)]),
    ]
    own = [
        {**each, "isSidechain": True, "agentId": "a7"} for each in [*steps, assistant("s4", text("None."))]
    ]
    files = {
        "parent": write(
            home / "a" / log.FILE_NAME, [user("u1", "look"), *(progress("a7", x) for x in steps)]
        ),
        "own": write(home / "b/agent-a7.jsonl", own),
    }
    for name in order.split():
        client.import_logs([files[name]])
    traces = list(client.traces.list(f"{SESSION}/a7"))
    assert [t.id for t in traces] == ["s1", "s2", "s3", "s4"][: 4 if "own" in order else 3]
    assert (traces[0].name, traces[1].command, traces[2].success) == (PARENT_AGENT, "make glaze", False)
    assert client.sessions.get(f"{SESSION}/a7").parent == SESSION
    assert client.sessions.get(SESSION).trace_count == 1
