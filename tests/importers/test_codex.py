import gzip
import json
import os
import subprocess
from datetime import UTC, datetime
from itertools import permutations

import pytest

from smithd.formats import PARENT_AGENT
from smithd.model import Session

from .logs import codex as log
from .logs.codex import (
    THREAD,
    call,
    event,
    exchange,
    item,
    line,
    message,
    meta,
    numbered,
    output,
    parent_lines,
    rollout,
    timed,
    tokens,
    turn,
    uuid7,
)
from .reading import History, write

FORK = uuid7(100)
OWN_TURN = [
    turn(101),
    message("user", "again"),
    tokens(3300, 2200),
    message("assistant", "Ok."),
    tokens(3800, 500),
]


def read_all(folder, *files):
    history = History()
    for number, lines in enumerate(files):
        history.read(log.FORMAT, write(folder / f"{number}.jsonl", lines))
    assert history.errors == []
    return history


def test_text_comes_from_items_and_not_from_events(imported):
    history = imported(log, *timed(parent_lines()))
    assert history.texts(kind="message") == ["why does the marmalade test fail?", *["Trying marmalade."] * 2]
    assert {trace.model for trace in history.traces(role="assistant")} == {"gpt-test"}
    session = history.sessions[THREAD]
    assert (session.cwd, session.branch, session.remote) == (
        "/src/kiln",
        "main",
        "git@example.invalid:kiln.git",
    )


def test_injected_parts_are_dropped_one_by_one(imported):
    labelled = {"content_item_kinds": ["plugins.list", "user.text"]}
    history = imported(
        log,
        meta(),
        message("developer", "Be good."),
        message("user", "# AGENTS.md instructions for /src", "one", "<skill>x</skill>"),
        message("user", "# Context from my IDE setup:\n\na.py\n\n## My request for Codex:\ntwo\n"),
        message("user", "Plugins", "<skill> is what?", internal_chat_message_metadata_passthrough=labelled),
        item(
            "message", role="user", content=["<image name=[Image #1]>", {"type": "input_image"}, "</image>"]
        ),
    )
    assert history.texts() == ["one", "two", "<skill> is what?", "[image]"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (json.dumps({"output": "no", "metadata": {"exit_code": 2}}), ("no", False, None)),
        ("Exit code: 0\nWall time: 1 seconds\nOutput:\nExit code: 3", ("Exit code: 3", True, None)),
        ("Command: a\nb\nChunk ID: 1\nProcess exited with code 1\nOutput:\nno", ("no", False, None)),
        (
            '{"output": "mine", "metadata": 1, "id": 2}',
            ('{"output": "mine", "metadata": 1, "id": 2}', None, None),
        ),
        ([{"type": "input_text", "text": "see"}, {"type": "input_image"}], ("see\n[image]", None, None)),
        ("error: it failed", ("error: it failed", None, None)),
        ("exec command rejected by user", ("exec command rejected by user", None, "refused")),
        ("aborted by user after 2s", ("aborted by user after 2s", None, "interrupted")),
    ],
)
def test_outputs(imported, given, expected):
    [trace] = imported(log, meta(), call("c", "shell", command=["x"]), output("c", given)).traces(role="tool")
    assert (trace.content, trace.success, trace.stopped) == expected


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("end", "expected"),
    [
        (event("exec_command_end", call_id="c", exit_code=1), (False, None)),
        (event("exec_command_end", call_id="c", exit_code=-1, status="declined"), (None, "refused")),
        (event("patch_apply_end", call_id="c", success=True), (True, None)),
        (event("mcp_tool_call_end", call_id="c", result={"Ok": {"isError": True}}), (False, None)),
        (event("item_completed", item={"type": "CommandExecution", "id": "c", "exit_code": 0}), (True, None)),
    ],
)
def test_an_event_gives_the_outcome_before_or_after_the_output(imported, end, expected, order):
    [trace] = imported(log, meta(), call("c", "tool"), *[end, output("c", "x")][::order]).traces(role="tool")
    assert (trace.success, trace.stopped) == expected


def test_a_long_command_gets_its_outcome_from_the_poll(imported):
    history = imported(
        log,
        meta(),
        call("c1", "exec_command", cmd="make"),
        output("c1", "Process running with session ID 7\nOutput:\n"),
        call("c2", "write_stdin", session_id=7, chars=""),
        output("c2", "Process exited with code 2\nOutput:\nno rule"),
    )
    assert [trace.success for trace in history.traces(role="tool")] == [False, False]


def test_a_patch_that_does_not_fit_is_marked_as_not_applied(imported):
    lines = call("c", "apply_patch", input="x"), output("c", "apply_patch verification failed: no such line")
    [trace] = imported(log, meta(), *lines).traces(role="tool")
    assert (trace.success, trace.metadata) == (None, {"applied": False})


def test_a_typed_shell_command_is_the_users_call(imported):
    text = (
        "<command>\nmake\n</command>\n<result>\nExit code: 2\nDuration: 1 seconds\nOutput:\nno rule</result>"
    )
    typed, result = imported(
        log, meta(), message("user", f"<user_shell_command>{text}</user_shell_command>")
    ).traces()
    assert (typed.role, typed.kind, typed.command) == ("user", "tool_call", "make")
    assert (result.call_id, result.content, result.metadata) == (typed.call_id, "no rule", {"exit_code": 2})


def test_notices_are_the_systems(imported):
    history = imported(
        log,
        meta(),
        message("user", "<turn_aborted>The user stopped it.</turn_aborted>"),
        event("turn_aborted", reason="interrupted"),
        line("compacted", {"message": "So far.", "replacement_history": [message("user", "old")["payload"]]}),
        event("error", message="Overloaded"),
    )
    assert [(t.role, t.kind, t.stopped, t.success) for t in history.traces()] == [
        ("system", "message", "interrupted", None),
        ("system", "summary", None, None),
        ("system", "message", None, False),
    ]


def test_cached_tokens_are_not_input_and_rest_on_the_reply(imported):
    history = imported(
        log, meta(), message("user", "hi"), tokens(1100, 1100, 600), message("assistant", "Hi.")
    )
    assert history.tokens(THREAD) == (400, 100, 600, 0)
    assert history.traces(role="assistant")[0].usage.input == 400


@pytest.mark.parametrize("order", [1, -1], ids=["parent first", "fork first"])
@pytest.mark.parametrize("style", ["whole", "no turn ids", "events only", "old times", "ordinals"])
def test_a_fork_doubles_neither_messages_nor_tokens(tmp_path, style, order):
    parent, own, header = parent_lines(), OWN_TURN, meta(FORK, forked_from_id=THREAD)
    if style in ("no turn ids", "old times", "ordinals"):
        parent, own = [parent[0], *parent[2:]], own[1:]
    copied = timed(parent) if style == "old times" else timed(parent, 100, 0.001)
    if style == "events only":
        copied = [c for c in copied if c["type"] != "response_item" or c["payload"].get("role") == "user"]
    # Where ids or ordinals tell where the copy ends, no pause is needed.
    fork = [
        *timed([header], 100),
        *copied,
        *timed(own, 102 if style in ("no turn ids", "old times") else 100),
    ]
    if style == "ordinals":
        header["payload"]["subagent_history_start_ordinal"] = 1 + len(copied)
        fork = [{**each, "ordinal": number} for number, each in enumerate(fork)]

    alone = read_all(tmp_path, timed(parent))
    both = read_all(tmp_path, *[timed(parent), fork][::order])
    assert {t.id: t for t in both.traces(session=THREAD)} == {t.id: t for t in alone.traces()}
    assert both.texts(session=FORK) == ["again", "Ok."]
    assert (sum(both.tokens(THREAD)), sum(both.tokens(FORK))) == (3300, 500)
    assert read_all(tmp_path, fork).texts(session=THREAD, kind="message") == alone.texts(kind="message")


def test_a_fork_of_a_fork_gives_each_ancestor_its_own(tmp_path):
    second = uuid7(200)
    headers = [meta(second, forked_from_id=FORK), meta(FORK, forked_from_id=THREAD)]
    files = [
        timed(parent_lines()),
        timed([headers[1], *parent_lines(), *OWN_TURN], 100, 0),
        timed([*headers, *parent_lines(), *OWN_TURN, turn(201), message("user", "once more")], 200, 0),
    ]
    for order in permutations(files):
        history = read_all(tmp_path, *order)
        assert [len(history.traces(session=each)) for each in (THREAD, FORK, second)] == [5, 2, 1]


def test_a_fork_that_copies_nothing_counts_only_its_own_tokens(imported):
    history = imported(log, meta(FORK, forked_from_id=THREAD, history_base={"thread_id": THREAD}), *OWN_TURN)
    assert history.sessions[FORK].metadata == {"forked_from": THREAD}
    assert (list(history.sessions), sum(history.tokens(FORK))) == ([FORK], 500)


def test_a_subagent_folds_under_its_parent(imported):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": THREAD, "agent_role": "explorer"}}}
    history = imported(log, meta(FORK, source=source), message("user", "look"))
    [session] = history.sessions.values()
    assert (session.id, session.parent, session.agent) == (f"{THREAD}/{FORK}", THREAD, "explorer")
    assert history.texts(role="user", name=PARENT_AGENT) == ["look"]


def test_titles_come_from_events_and_the_index(imported, tmp_path):
    lines = meta(), message("user", "hi"), event("thread_name_updated", thread_name="Event")
    name = "sessions/2026/03/01/rollout.jsonl"
    assert imported(log, *lines, name=name).sessions[THREAD].title == "Event"
    write(tmp_path / "session_index.jsonl", [{"id": THREAD, "thread_name": each} for each in ("Old", "New")])
    assert imported(log, *lines, name=name).sessions[THREAD].title == "New"
    assert imported(log, meta(), name=name).sessions == {}


def test_a_rollout_without_envelopes(imported):
    header = {"id": "old", "timestamp": "2025-06-01T10:00:00Z", "instructions": None}
    history = imported(
        log, header, {"record_type": "state"}, *(each["payload"] for each in parent_lines()[2:4])
    )
    [trace] = history.traces()
    assert (history.sessions["old"].cwd, trace.role, trace.created_at) == ("/src/kiln", "user", None)
    assert history.sessions["old"].created_at.year == 2025


def test_a_resumed_thread_has_its_latest_branch(imported):
    history = imported(log, *timed([meta(), message("user", "begin"), meta(git={"branch": "glaze"})]))
    assert history.sessions[THREAD].branch == "glaze"


def test_a_review_is_a_request_and_codexs_own_words_are_none(imported):
    lines = [
        message("user", '<codex_internal_context source="goal">Go on.</codex_internal_context>'),
        event("entered_review_mode", user_facing_hint="current changes"),
        message("user", "<user_action>the findings</user_action>"),
        event("task_complete", error={"message": "out of credit"}),
    ]
    traces = imported(log, *timed([meta(), *lines])).traces()
    assert [(t.role, t.name, t.success) for t in traces] == [
        ("system", "context", None),
        ("user", None, None),
        ("system", None, False),
    ]
    assert traces[1].content == "/review current changes"


def test_a_rollback_counts_the_persons_turns_and_spares_a_forks_parent(imported):
    context = message("user", "<codex_internal_context>Go on.</codex_internal_context>")
    lines = [meta(), *exchange(1, "one", "1", 1000), *exchange(2, "two", "2", 2000), context]
    history = imported(log, *timed([*lines, event("thread_rolled_back", num_turns=1)]))
    assert history.texts(metadata=None) == ["one", "1"]
    fork = [meta(FORK, forked_from_id=THREAD), *lines, *exchange(101, "three", "3", 3000)]
    history = imported(log, *timed([*fork, event("thread_rolled_back", num_turns=9)], 100, 0.01))
    assert history.texts(metadata={"other_branch": True}) == ["three", "3"]


@pytest.mark.parametrize("order", [1, -1], ids=["as written", "copied with other times"])
def test_reverts_and_a_fork_of_them_read_the_same_in_any_order(client, home, order):
    def continued(second, holder, end, *lines, **fields):
        base = {"thread_id": holder, "end_ordinal_exclusive": end} if holder else None
        return numbered(timed([meta(history_base=base, **fields), *lines], second), end)

    second, third, fourth = uuid7(20), uuid7(40), uuid7(60)
    files = {
        rollout(THREAD): continued(0, None, 0, *exchange(1, "a", "A", 1000)),
        rollout(THREAD, second): continued(
            20, None, 0, *exchange(21, "b", "B", 1000), *exchange(26, "c", "C", 2000)
        ),
        rollout(THREAD, third): continued(40, second, 6, *exchange(41, "d", "D", 2000)),
        rollout(THREAD, fourth): continued(60, second, 6, *exchange(61, "e", "E", 2000, "/src/oven")),
        rollout(FORK): continued(
            100, fourth, 12, *exchange(101, "f", "F", 3000), thread=FORK, forked_from_id=THREAD
        ),
    }
    for number, (name, lines) in enumerate(files.items()):
        os.utime(write(home / ".codex" / name, lines), (log.START, log.START + 200 + order * number))
    assert not client.import_logs(None, env={"HOME": str(home)}, watch=False).errors
    traces = list(client.traces.list(THREAD))
    assert "".join(trace.content for trace in traces) == "aAbBcCdDeE"
    assert "".join(trace.content for trace in traces if not trace.metadata.get("other_branch")) == "bBeE"
    assert "".join(trace.content for trace in client.traces.list(FORK, inherited=True)) == "bBeEfF"
    assert client.sessions.get(THREAD).cwd == "/src/oven"


def test_a_parent_that_is_packed_meanwhile_is_still_found(tmp_path):
    parent = write(tmp_path / rollout(THREAD).replace("/01/", "/00/"), numbered(timed(parent_lines())))
    base = {"thread_id": THREAD, "end_ordinal_exclusive": 4}
    fork = write(tmp_path / rollout(FORK), [meta(FORK, forked_from_id=THREAD, history_base=base), *OWN_TURN])
    before = History().read(log.FORMAT, fork).inherited
    parent.with_suffix(".jsonl.gz").write_bytes(gzip.compress(parent.read_bytes()))
    parent.unlink()
    assert History().read(log.FORMAT, fork).inherited == before != {}


@pytest.mark.parametrize("start", [0, 1], ids=["with its header", "without"])
def test_a_subagents_unannounced_copy_is_its_parents(imported, start):
    header = meta(FORK, source={"subagent": {"thread_spawn": {"parent_thread_id": THREAD}}})
    copied = timed([parent_lines()[0], *parent_lines()[2:]])[start:]
    history = imported(log, *timed([header], 100), *copied, *timed(OWN_TURN[1:], 100.1, 0.01))
    assert history.texts(session=f"{THREAD}/{FORK}") == ["again", "Ok."]
    assert (sum(history.tokens(THREAD)), sum(history.tokens(f"{THREAD}/{FORK}"))) == (0, 500)


def test_a_clock_that_is_set_back_loses_nothing(tmp_path):
    lines = timed([meta(), message("user", "go")], 100) + timed([message("user", "go")])
    history = History().read(log.FORMAT, write(tmp_path / "log", lines[:2]))
    assert history.read_on(log.FORMAT, write(tmp_path / "log", lines)).texts() == ["go", "go"]


def test_a_summary_is_not_also_an_answer(imported):
    compacted = line("compacted", {"message": "Here is a summary:\nSo far."})
    [trace] = imported(log, meta(), message("assistant", "So far."), tokens(1100, 1100), compacted).traces()
    assert (trace.kind, trace.usage.input) == ("summary", 1000)


def test_goals_and_comments_are_kept_once(imported):
    note = (
        '<codex_internal_context source="user_goal">\nUser set the goal: "a\\nb"\n</codex_internal_context>'
    )
    history = imported(
        log,
        meta(),
        message("user", "# Diff comments:\n\n## Comment 1\nToo hot\n\n## My request for Codex:\n"),
        message("user", note),
        item("function_call_output", name="goal_objective", output="a\nb"),
        *[event("thread_goal_updated", goal={"objective": "the model's"})] * 2,
    )
    assert [(trace.role, trace.name, trace.content) for trace in history.traces()] == [
        ("user", None, "## Comment 1\nToo hot"),
        ("user", None, "/goal a\nb"),
        ("system", "goal", "the model's"),
    ]


def test_xcodes_threads_are_found_with_their_names_through_a_link(client, home):
    top = home / "Library/Developer/Xcode/CodingAssistant/codex"
    write(top / "session_index.jsonl", [{"id": id, "thread_name": "Jam"} for id in (THREAD, "gone")])
    write(home / "disk/rollout.jsonl", timed(parent_lines()))
    (top / "sessions").symlink_to(home / "disk")
    client.import_logs(None, env={"HOME": str(home)}, watch=False)
    assert [session.title for session in client.sessions.list().sessions] == ["Jam"]


@pytest.mark.parametrize(
    ("folder", "calls"), [("sessions", ["resume"]), ("archived_sessions", ["unarchive", "resume"])]
)
def test_an_archived_thread_is_unarchived_before_it_resumes(folder, calls, tmp_path):
    (program := tmp_path / "codex").write_text('#!/bin/sh\necho "$@"\n')
    program.chmod(0o755)
    now = datetime.now(UTC)
    argv = log.FORMAT.resume(Session(id="a $b", log=f"/x/{folder}/r.jsonl", created_at=now, updated_at=now))
    told = subprocess.run(argv, env={"PATH": f"{tmp_path}:/bin"}, capture_output=True, text=True, check=True)
    assert told.stdout.splitlines() == [f"{call} a $b" for call in calls]


def test_a_subagents_final_answer_is_kept_as_its_own(imported):
    def sent(kind, payload):
        text = f"Message Type: {kind}\nSender: /root/taster\nPayload:\n{payload}"
        return item("agent_message", content=[{"type": "input_text", "text": text}])

    history = imported(log, meta(), turn(1), sent("MESSAGE", ""), sent("FINAL_ANSWER", "Too sweet."))
    assert [(t.role, t.name, t.content) for t in history.traces()] == [("system", "subagent", "Too sweet.")]


def test_tokens_tell_their_tier_and_that_they_are_of_several_requests(imported):
    tier = event("thread_settings_applied", thread_settings={"service_tier": "priority"})
    lines = meta(), tier, turn(1), message("assistant", "Waiting."), tokens(1100, 1100), tokens(2200, 1100)
    assert [t.metadata for t in imported(log, *lines).traces()] == [
        {"service_tier": "priority", "summed": True}
    ]
