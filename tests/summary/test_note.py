from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smithd.daemon.summary.note import summarize
from smithd.model import PARENT_AGENT, Session, Trace, Usage
from smithd.protocol.sessions import Summary
from smithd.text import printable
from smithd.turns.builder import build

START = datetime(2025, 3, 1, 9, tzinfo=UTC)


class Story:
    def __init__(self):
        self.traces = []
        self.session = "s"
        self.clock = START

    def add(self, role, content="", wait=10, **fields):
        self.clock += timedelta(seconds=wait)
        place = {"id": str(len(self.traces)), "session": self.session, "created_at": self.clock}
        self.traces.append(Trace(role=role, content=content, **place, **fields))
        return self

    def ask(self, text, **fields):
        return self.add("user", text, **fields)

    def say(self, text, **fields):
        return self.add("assistant", text, **fields)

    def tool(self, action, call, output="", **result):
        shared = {"call_id": f"c{len(self.traces)}", "action": action, "name": action or "lookup"}
        self.add("assistant", kind="tool_call", **shared, **call)
        return self if output is None else self.add("tool", output, kind="tool_result", **shared, **result)

    def run(self, command, output="", code=0, **result):
        outcome = {"success": code == 0, "metadata": {"exit_code": code}}
        return self.tool("run", {"command": command}, output, **outcome, **result)

    def edit(self, path, output="", **result):
        return self.tool("edit", {"paths": [path]}, output, **result)

    def plan(self, output="", success=None, **given):
        return self.tool("plan", {"parts": [{"type": "tool_use", "input": given}]}, output, success=success)

    def summary(self):
        session = Session(id="s", cwd="/src/app", created_at=START, updated_at=self.clock)
        ids = dict.fromkeys(["s", *(trace.session for trace in self.traces)])
        return summarize(
            session, {id: build([t for t in self.traces if t.session == id], "/src/app") for id in ids}
        )


def made(story):
    return [(commit.hash, commit.subject) for commit in story.summary().commits]


def test_an_empty_session():
    summary = Story().summary()
    assert summary.summary.startswith("The session holds no requests.")
    assert not summary.cut_off


def test_a_plain_chat():
    summary = Story().ask("What is WAL?").say("A write-ahead log.").summary()
    assert summary.summary == (
        "Outcome:\n- A write-ahead log.\n\nRequests:\n1. What is WAL?\n\n"
        "A session in /src/app, started 2025-03-01 09:00 UTC. Active for 10 s."
    )


def test_the_answer_is_what_follows_the_work():
    story = Story().ask("/fix the build").say("I'll look.").run("make").say("It builds.").plan(todos=[])
    summary = story.ask("/clear").summary()
    assert [(e.request, e.answer) for e in summary.exchanges] == [("/fix the build", "It builds.")]
    assert not summary.cut_off


def test_cut_off_in_a_command():
    summary = Story().ask("test it").say("Let me run them:").run("make test", None).summary()
    assert (summary.cut_off, summary.pending, summary.exchanges[0].answer) == (True, "make test", None)
    assert "No final answer. Last said: Let me run them\n" in summary.summary


def test_cut_off_by_an_interruption():
    summary = Story().ask("go").say("First I").add("system", stopped="interrupted").summary()
    assert summary.cut_off
    assert summary.exchanges[0].interrupted
    assert summary.exchanges[0].answer is None


def test_an_api_error_counts_until_the_agent_goes_on():
    story = Story().ask("go").add("system", "API Error: overloaded", success=False)
    assert "Stopped by an error: API Error: overloaded." in story.summary().summary
    assert "overloaded" not in story.say("Gone.").summary().summary


def test_work_before_the_first_request_and_a_closing_question():
    summary = Story().add("system", "Earlier…", kind="summary").say("Fixed.\n\nShall I push?").summary()
    assert [exchange.request for exchange in summary.exchanges] == [""]
    assert summary.question == "Shall I push?"


def test_only_edits_that_went_through_are_changes():
    story = Story().edit("/src/app/a.py", success=False).edit("./a.py").edit("/src/app2/b.py", success=True)
    story.edit("c.py", success=False).edit("d.py", stopped="refused")
    story.edit("c.py", metadata={"applied": False}).edit("e.py", None)
    summary = story.summary()
    assert summary.files == ["a.py", "/src/app2/b.py"]
    assert (summary.failed_edits, summary.refused, summary.failures) == (["c.py"], ["edit d.py"], [])


def test_files_written_by_commands():
    story = Story().run("cat > a.md <<EOF\nx > y\nEOF").run("cd lib && sed -i 's/a/b/' b.py 2>/dev/null")
    story.run("make 2>&1 | tee /tmp/log $OUT").run("echo x > c.md", code=1).run("echo 'a > b'")
    story.run("git add . go.mod && git commit -m Bump")
    assert story.summary().files == ["a.md", "lib/b.py", "go.mod"]


@pytest.mark.parametrize(
    ("command", "output", "code", "expected"),
    [
        ("git commit -m x", "[main (root-commit) abc1234] Start", 0, [("abc1234", "Start")]),
        ("git commit -m x && git push", "[main abc1234] x\nfatal: no remote", 1, [("abc1234", "x")]),
        ("git commit -qm 'Be quiet\n\nWhy.'", "", 0, [(None, "Be quiet")]),
        ("git commit -qm Hush; git log --oneline", "abc1234 Hush", 0, [("abc1234", "Hush")]),
        ("git commit -qm Hush\ngit push", "a..b  main -> main", 0, [(None, "Hush")]),
        ("git commit -qm Hush; git status", "nothing to commit", 0, []),
        ("git commit -m x", "nothing to commit", 1, []),
        ("git commit -m x | tail", "nothing to commit", 0, []),
        ("cat notes", "[main abc1234] Start", 0, []),
    ],
)
def test_commits(command, output, code, expected):
    assert made(Story().run(command, output, code)) == expected


def test_a_script_in_javascript_writes_no_files():
    story = Story().add(
        "assistant", "text(ALL_TOOLS.filter(x => /git/.test(x)))", kind="tool_call", name="exec"
    )
    assert story.add("tool", "[]", kind="tool_result", success=True).summary().files == []


def test_an_amended_commit_is_listed_once():
    story = Story().run("git commit", "[main abc1234] a").run("git commit --amend", "[main def5678] b")
    assert made(story) == [("def5678", "b")]


@pytest.mark.parametrize(
    ("failed", "passed", "resolved"),
    [
        ("git push", "git push -u origin HEAD", True),
        ("git add -A && git commit -m one", "git commit -am two", True),
        ("cd app && pytest tests/a.py::one", "python -m pytest tests -q", True),
        ("go test ./store", "go test ./...", True),
        ("cargo test", "cargo fmt && cargo test 2>&1 | tail", False),
        ("pytest", "pytest tests/a.py", False),
        ("pytest", "pytest -k login", False),
        ("pytest tests/a.py", "pytest tests/b.py", False),
        ("cargo build --target arm", "cargo build", False),
        ("make lint && make test", "make test", False),
        ("npm run build", "npm run lint", False),
        ("ls missing", "ls", False),
        ("rg --files lib/new", "rg --files lib", False),
    ],
)
def test_whether_a_later_pass_resolves_a_failure(failed, passed, resolved):
    [failure] = Story().run(failed, "error: no", 2).run(passed).summary().failures
    assert (failure.command, failure.resolved) == (failed, resolved)
    assert failure.passed_as == (passed if resolved else None)


@pytest.mark.parametrize(
    ("command", "is_open"), [("./shop probe", False), ("./deploy.sh", True), ("pytest", True)]
)
def test_a_later_turns_commit_leaves_only_trial_runs_behind(command, is_open):
    story = Story().ask("try it").run(command, "error: no", 1).run("git commit", "[main abc1234] a")
    assert story.summary().failures[0].is_open
    assert story.ask("go on").run("git commit", "[main def5678] b").summary().failures[0].is_open == is_open


def test_a_failure_that_comes_back_is_open():
    story = Story().run("make", "error: one", 2).run("make").run("make", "cc a.c\nerror: two\nStop.", 2)
    [failure] = story.summary().failures
    assert (failure.error, failure.count, failure.resolved) == ("error: two", 2, False)


def test_a_pipe_does_not_hide_a_failed_test_run():
    story = Story().run("pytest", "2 failed", 1).run("pytest | tail -1", "1 failed, 9 passed")
    assert [(f.error, f.resolved) for f in story.summary().failures] == [("1 failed, 9 passed", False)]


@pytest.mark.parametrize(
    ("command", "output", "code", "listed"),
    [
        ("rg needle", "", 1, False),
        ("ls && ps ax | grep smith", "a.py", 1, False),
        ("test -f a && cat a", "", 1, False),
        ("diff a b", "< error: x", 1, False),
        ("rg '('", "regex parse error", 2, True),
        ("make && grep ok log", "error: no rule", 1, True),
        ("grep a b; make", "", 1, True),
    ],
)
def test_no_match_is_no_failure(command, output, code, listed):
    assert bool(Story().run(command, output, code).summary().failures) == listed


def test_a_note_opens_with_what_came_of_the_session():
    story = Story().ask("Add VAT").run("git checkout -b vat").edit("tax.py").say("VAT is added. " * 9)
    story.ask("ship it").run("git commit -am VAT", "[vat abc1234] Add VAT").run(
        "pytest", "E   KeyError: 'x'", 1
    )
    story.run("gh pr create --fill", "Creating…\nhttps://example.test/a/b/pull/7\n").say("Pushed. Merge it?")
    story.add("system", "", metadata={"pull_request": "https://example.test/a/b/pull/7"}).ask("/exit")
    assert story.summary().summary.split("\n\n")[:4] == [
        f"Outcome:\n- Pushed. Merge it?\n- Before that: {'VAT is added. ' * 9}"[:-1] + "\n- Branch: `vat`\n"
        "- Pull request: https://example.test/a/b/pull/7",
        "Commits:\n- abc1234 Add VAT",
        "Waiting for an answer:\n- Pushed. Merge it?",
        "Failed, and not seen to pass:\n- `pytest`: KeyError: 'x'",
    ]


def test_a_long_session_is_told_with_its_compaction_summary():
    compacted = (
        "This session is being continued from a previous conversation.\n\n"
        "Analysis:\nLet me go through it.\n\n"
        "Summary:\n1. Primary Request and Intent:\n   Move billing to cents.\n\n"
        "2. Key Technical Concepts:\n   - ints"
    )
    story = Story()
    for n in range(12):
        story.ask(f"step {n}").say("Made.")
        story = story.add("system", compacted, kind="summary") if n == 5 else story
    assert "left out. The agent's own summary on the way: Move billing to cents.\n" in story.summary().summary


def test_scratch_files_and_lost_results():
    story = Story().edit("/tmp/try.py").edit("/home/a/.claude/plans/x.md").edit("a.py", None).run("ls")
    assert story.summary().files == ["a.py"]


def test_a_slow_command_gets_its_error_from_the_poll():
    story = Story().tool("run", {"command": "cargo test"}, "Compiling app", success=False)
    story.tool("run", {"metadata": {"polls": "c0"}}, "error: test failed", success=False)
    assert [(f.command, f.error) for f in story.summary().failures] == [("cargo test", "error: test failed")]


def test_traces_without_extras():
    story = Story().ask("fetch").add("tool", "timed out", name="fetch", success=False)
    assert [(f.command, f.resolved) for f in story.summary().failures] == [("fetch", False)]
    assert story.add("tool", "ok", name="fetch").summary().failures[0].resolved


def test_the_latest_list_of_todos_counts():
    story = Story().plan(todos=[{"content": "old", "status": "pending"}])
    story.plan(plan=[{"step": "a", "status": "completed"}, {"step": "b", "status": "in_progress"}, 7])
    assert story.plan(todos=[], success=False).summary().todos == ["b (in progress)"]


def test_a_list_that_later_work_has_left_behind_is_not_open():
    story = Story().ask("a").plan(todos=[{"content": "test it"}]).say("Made.").ask("why?").say("Because.")
    assert story.summary().todos == ["test it"]
    assert story.ask("b").edit("b.py").say("Made too.").summary().todos == []


def test_tasks_are_updated_by_number():
    story = Story().plan("Task #4 created", subject="a").plan("Task #5 created", subject="b")
    assert story.plan(taskId="4", status="completed").plan(taskId="9").summary().todos == ["b"]


def test_subagents_add_work_but_no_requests():
    story = Story().ask("go").say("Gone.", usage=Usage(input=1, output=2), model="large")
    story.session = "s/helper"
    story.ask("help", name=PARENT_AGENT).edit("a.py").run("git commit", "[main abc1234] Help")
    summary = story.run("make", code=2).say("Helped.", usage=Usage(input=10), model="small").summary()
    assert [(e.request, e.answer) for e in summary.exchanges] == [("go", "Gone.")]
    assert (summary.files, len(summary.commits), summary.failures) == (["a.py"], 1, [])
    assert (summary.usage, summary.models) == (Usage(input=11, output=2), ["large", "small"])


def test_breaks_are_not_active_time():
    story = Story().ask("a").say("b", wait=50).ask("c", wait=400).run("make", wait=400).say("d", wait=7200)
    assert story.summary().active_ms == (50 + 10 + 400) * 1000


def test_a_long_session_has_a_short_note():
    story = Story()
    for n in range(500):
        story.ask(f"request {n} " * 50).edit(f"{n}.py").run(f"pytest {n}.py", "error: x" * 99, 1)
        story.run("git commit", f"[main {n:07}] Step").say("An answer. " * 50)
    summary = story.summary()
    assert len(summary.summary) < 5_000
    assert "requests 2 to 496 are left out" in summary.summary
    assert "494 earlier ones are left out" in summary.summary
    assert "500. request 499" in summary.summary
    assert len(summary.exchanges) == len(summary.files) == len(summary.failures) == 500


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.text(st.sampled_from("a:?`*#-[]{}<>|'\"\n\r\x1b\x07\u202e ")))
def test_no_text_steers_the_terminal_or_passes_for_a_heading(text):
    story = Story().ask(text).edit(text).run(text, text, 2).plan(todos=[{"content": text}]).say(text)
    summary = story.summary()
    assert printable(summary.summary) == summary.summary
    headings = {line for line in summary.summary.splitlines() if line.endswith(":") and line[0] != " "}
    assert all(heading[0].isupper() for heading in headings)
    assert msgspec.json.decode(msgspec.json.encode(summary), type=Summary) == summary
