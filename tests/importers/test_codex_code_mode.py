import json

import pytest

from .logs.codex import FORMAT, call, event, message, meta, output, printed, script, timed, turn
from .reading import History, jsonl, read_in_pieces, write

PATCH = "*** Begin Patch\n*** Update File: kiln.py\n@@\n-cold\n+hot\n*** End Patch"
APPLY = f"await tools.apply_patch({json.dumps(PATCH)})"
A, B = 'tools.exec_command({cmd: "make a"})', "tools.exec_command({'cmd': `make b`})"


@pytest.fixture
def read(tmp_path):
    """Reads whole, and line by line, which must give the same."""

    def read(*lines):
        lines = timed([meta(), turn(1), message("user", "fire it"), *lines])
        whole = History().read(FORMAT, write(tmp_path / "whole.jsonl", lines))
        pieces = read_in_pieces(FORMAT, tmp_path / "pieces.jsonl", [jsonl([line]) for line in lines])
        assert not whole.errors
        assert pieces.contents == whole.contents
        return whole

    return read


def steps(history):
    """Each call's command or name, with its result's text and success."""
    results = {trace.call_id: trace for trace in history.traces(kind="tool_result")}
    return [
        (call.command or call.name, results[call.call_id].content, results[call.call_id].success)
        for call in history.traces(kind="tool_call")
    ]


def result(text, **fields):
    return json.dumps({"chunk_id": "a1", **fields, "output": text})


def ran(id, command, code, text, **fields):
    fields |= {"command": ["/bin/zsh", "-lc", command], "exit_code": code, "aggregated_output": text}
    return event("item_completed", item={"type": "CommandExecution", "id": id, **fields})


def test_a_command_in_a_script_is_stored_like_a_direct_one(read):
    direct = read(
        call("c", "exec_command", cmd="cat é.py", workdir="/src"),
        output("c", "Wall time: 1 seconds\nProcess exited with code 2\nOutput:\nno"),
    )
    text = (
        '// @exec: {}\nconst r = await tools.exec_command({cmd:"cat \\u00e9.py","workdir":"/src",})\ntext(r)'
    )
    assert read(script("c", text), printed("c", result("no", exit_code=2))).traces() == direct.traces()


@pytest.mark.parametrize(
    ("text", "blocks", "passed"),
    [
        (f"const a = await {A}; const b = await {B}; text(a.output); text(b.output)", ["1", "2"], None),
        (f"const [a, b] = await Promise.all([{A}, {B}]); text(b.output); text(a.output)", ["2", "1"], None),
        (
            f"for (const r of await Promise.all([{A}, {B}])) text(JSON.stringify(r, null, 2));",
            [result("1", exit_code=0), result("2", exit_code=1)],
            True,
        ),
        (
            f"(await Promise.all([{A}, {B}]))"
            ".forEach((r, i) => text(`#${i + 1} ${r.exit_code}\\n` + r.output))",
            ["#1 0\n1", "#2 1\n2"],
            True,
        ),
        (
            "let all = await Promise.all(['a', 'b'].map(async x => tools.exec_command({cmd: `make ${x}`})));"
            "for (let i = 0; i < all.length; i++) { text(all[i].output); text('exit=' + all[i].exit_code) }",
            ["1", "exit=0", "2", "exit=1"],
            True,
        ),
        (
            f"const a = await {A}, {{output, exit_code}} = await {B}; text({{a, output, code: exit_code}})",
            [json.dumps({"a": {"exit_code": 0, "output": "1"}, "output": "2", "code": 1})],
            True,
        ),
        (
            f"for (const r of [await {A}, await {B}]) {{ text(r.output);"
            " if (r.session_id) text(`id=${r.session_id}`); else text(`exit=${r.exit_code}`) }",
            ["1", "exit=0", "2", "exit=1"],
            True,
        ),
    ],
)
def test_each_call_gets_its_own_output(read, text, blocks, passed):
    history = read(script("c", text), printed("c", *blocks))
    assert steps(history) == [("make a", "1", passed), ("make b", "2", passed and False)]
    assert len(history.traces(kind="tool_result")) == 2


def test_output_that_cannot_be_shared_out_is_kept_as_the_scripts(read):
    cut = "Warning: truncated output (original token count: 9)\n\n1…2"
    history = read(script("c", f"text((await {A}).output); text((await {B}).output)"), printed("c", cut))
    assert steps(history) == [("make a", "", None), ("make b", "", None)]
    assert history.texts(name="exec") == [cut]


def test_what_a_script_prints_besides_is_kept_too(read):
    text = f"text((await {A}).output); text(load('note'))"
    history = read(script("c", text), ran("exec-1", "make a", 0, "made"), printed("c", "made", "a note"))
    assert history.texts(kind="tool_result") == ["made", "a note"]


def test_patches_plans_and_mcp_calls(read):
    plan = "await tools.update_plan({plan: [{step: 'fire', status: 'completed'}]})"
    asked = {"server": "apps", "tool": "git.log", "arguments": {"n": 1}}
    answer = {"Ok": {"content": [{"type": "text", "text": "one commit"}], "isError": False}}
    history = read(
        script("c", f"text({APPLY}); {plan}; text(await tools.mcp__apps__git_log({{n: 1}}))"),
        event("patch_apply_end", call_id="exec-1", success=True, stdout="M kiln.py"),
        event("mcp_tool_call_end", call_id="exec-2", invocation=asked, result=answer),
        printed("c", "{}", json.dumps(answer["Ok"])),
    )
    assert steps(history) == [
        ("apply_patch", "M kiln.py", True),
        ("update_plan", "", None),
        ("mcp__apps__git_log", "one commit", True),
    ]
    patch, planned, _ = history.traces(kind="tool_call")
    assert (patch.action, patch.paths, patch.content) == ("edit", ["kiln.py"], PATCH)
    assert (planned.action, planned.content) == ("plan", "[x] fire")


def test_a_patch_that_does_not_fit_ends_its_script(read):
    error = "apply_patch verification failed: no such lines"
    history = read(
        script("c", f"{APPLY}; await {A}"), printed("c", f"Script error:\n{error}", status="failed")
    )
    patch, command = history.traces(kind="tool_result")
    assert (patch.content, patch.metadata, command.stopped) == (error, {"applied": False}, "interrupted")


def test_a_slow_command_is_followed_through_waits_and_polls(read):
    history = read(
        script("c", f"text(await {A})"),
        printed("c", status="running with cell ID 4"),
        call("w", "wait", cell_id="4"),
        printed("w", result("begun", session_id=7)),
        script("p", "text(await tools.write_stdin({session_id: 7, chars: ''}))"),
        printed("p", result("broken", exit_code=2)),
        call("q", "write_stdin", session_id=7),
    )
    assert [(trace.call_id, trace.success, trace.metadata) for trace in history.traces()[1:]] == [
        ("c", None, None),
        ("c", False, None),
        ("p", None, {"polls": "c"}),
        ("p", False, {"exit_code": 2, "polls": "c"}),
        ("q", None, {"polls": "c"}),
    ]


def test_events_outrank_what_is_printed_and_may_come_late(read):
    history = read(
        script("c", f"for (const r of await Promise.all([{A}, {B}])) text(r.output.slice(0, 1))"),
        ran("exec-2", "make b", 1, "broken"),
        printed("c", "m", "b"),
        ran("exec-1", "make a", 0, "made"),
    )
    assert steps(history) == [("make a", "m", True), ("make b", "broken", False)]


@pytest.mark.parametrize(
    "text",
    [
        f"if ((await {A}).exit_code) await {B}",
        "await tools.exec_command({cmd: load('next')})",
        f"while (true) await {A}",
        f"for (let i = 0; i < 1; i += 0) {{}}; await {A}",
        f"let a = []; for (let i = 0; i < 99; i++) a = [a, a]; await {A}",
        f"const t = tools; await {A}",
        f"await {A}; text('unclosed",
        "(" * 5000,
        "text('tools.exec_command({cmd: 1})')",
    ],
    ids=range(9),
)
def test_a_script_that_cannot_be_taken_apart_stays_and_its_events_are_calls(read, text):
    changes = {"/src/new.py": {"type": "add", "content": "hot\n"}}
    history = read(
        script("c", text),
        ran("exec-1", "make a", 0, "made", cwd="file:///src/my%20kiln"),
        event(
            "item_completed",
            item={"type": "FileChange", "id": "exec-2", "changes": changes, "status": "completed"},
        ),
        printed("c", "done"),
    )
    whole, command, patch = history.traces(kind="tool_call")
    assert whole.content == text
    assert steps(history)[0][1].endswith("done")
    assert steps(history)[1:] == [("make a", "made", True), ("apply_patch", "", True)]
    assert command.parts[0]["input"]["workdir"] == "/src/my kiln"
    assert patch.content == "*** Begin Patch\n*** Add File: /src/new.py\n+hot\n*** End Patch"


def test_an_interrupted_script_has_no_outcome(read):
    history = read(script("c", f"await {A}; await {B}"), output("c", "aborted by user after 2.0s"))
    assert [trace.stopped for trace in history.traces(kind="tool_result")] == ["interrupted"] * 2
