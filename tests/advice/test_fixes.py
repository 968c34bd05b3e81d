"""What fixed an error last time, and who changed a file."""

import pytest
from support import on_a_terminal, write

NO_UPSTREAM = "fatal: The current branch {} has no upstream branch.\nTo push, use git push --set-upstream"
TRACEBACK = """Traceback (most recent call last):
  File "{}/app.py", line {}, in <module>
    import {module}
ModuleNotFoundError: No module named '{module}'"""


def told(fix):
    return [step.command or (step.paths or [step.content])[0] for step in fix.steps]


def test_the_steps_are_what_succeeded_without_the_reads(client, work):
    session = work("s").fail("pytest -x", TRACEBACK.format("/home/a", 3, module="yaml"))
    session.add("assistant", "A dependency is missing.").read("setup.cfg").run("cat setup.cfg | head")
    session.fail("pip install yaml", "ERROR: no such distribution").run("pip install pyyaml")
    session.edit("wrong.txt", success=False).edit("no.txt", success=None, stopped="refused")
    session.fail("pytest", TRACEBACK.format("/home/a", 4, module="yaml")).edit("requirements.txt")
    session.run("cd /src/shop && python -m pytest", "3 passed").add("assistant", "It is PyYAML.")
    session.run("git commit -am later")
    (fix,) = client.fixes(TRACEBACK.format("/srv/other", 71, module="yaml"))
    assert told(fix) == [
        "A dependency is missing.",
        "pip install pyyaml",
        "requirements.txt",
        "cd /src/shop && python -m pytest",
        "It is PyYAML.",
    ]
    assert (fix.session, fix.command, fix.confident, fix.failure.success) == ("s", "pytest -x", True, False)


@pytest.mark.parametrize(
    ("then", "now"),
    [
        (NO_UPSTREAM.format("login"), NO_UPSTREAM.format("checkout")),
        (
            "2026-03-01T10:00:01Z [pid 4412] Error: listen EADDRINUSE: address already in use :::3000",
            "2026-11-21T08:15:59Z [pid 97] Error: listen EADDRINUSE: address already in use :::8080",
        ),
        (
            "src/a.rs:10:5: error[E0382]: borrow of moved value at 0x7ffd12ab",
            "\x1b[31mlib/deep/b.rs:977:41: error[E0382]\x1b[0m: borrow of moved value at 0x55aa01c4",
        ),
    ],
)
def test_paths_numbers_and_times_may_differ(client, work, then, now):
    work("s").fail("git push", then).run("git status").run("git push -u origin HEAD")
    (fix,) = client.fixes(now, confident_only=True)
    assert told(fix) == ["git push -u origin HEAD"]
    assert not client.fixes("error: linker `cc` not found").fixes


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ("npm error code ERESOLVE", "npm error code EACCES"),
        ("bash: pnpm: command not found", "bash: cargo: command not found"),
        ("E   assert 41 == 42", "E   assert 401 == 200"),
    ],
)
def test_errors_that_share_only_their_frame_are_not_alike(client, work, then, now):
    work("s").fail("make", then).edit("a").run("make")
    assert (len(client.fixes(then)), len(client.fixes(now))) == (1, 0)


@pytest.mark.parametrize(
    "finding",
    ['a.go:3:2: "{}/rand" imported and not used', "a.go:9:14: not enough arguments in call to {}Rate"],
)
def test_a_compilers_finding_about_another_name_has_no_fix(client, work, finding):
    work("s").fail("go build", finding.format("math")).edit("a.go").run("go build")
    assert [len(client.fixes(finding.format(name))) for name in ("math", "crypto")] == [1, 0]


def test_a_denied_request_is_a_failure_and_a_cut_output_cures_nothing(client, work):
    denied, panic = "An error occurred (AccessDenied): request denied by policy", "panic: index out of range"
    work("s").fail("aws s3 ls", denied).run("aws sso login").run("aws s3 ls")
    work("t").fail("go test", panic).edit("a.go").run("go test 2>&1 | tail -1", "FAIL")
    assert (len(client.fixes(denied)), len(client.fixes(panic))) == (1, 0)


def test_a_fix_for_another_name_or_code_is_not_confident(client, work):
    work("s").fail("python app.py", TRACEBACK.format("/a", 1, module="lxml")).run("pip install lxml").run(
        "python app.py"
    ).fail("tsc", "error TS2739: Type is missing properties").edit("a.ts").run("tsc")
    assert [fix.confident for fix in client.fixes(TRACEBACK.format("/a", 1, module="numpy"))] == [False]
    assert not client.fixes("error TS2740: Type is missing properties").fixes
    assert client.fixes("no module named")[0].command == "python app.py"


@pytest.mark.parametrize(
    "then",
    [
        lambda work: work,
        lambda work: work.fail("pytest tests/a.py", "E  KeyError: 'price' in totals"),
        lambda work: work.run("pytest tests/b.py", "1 passed"),
        lambda work: work.run("pytest tests/a.py 2>&1 | tail", "E  KeyError: 'price' in totals"),
        lambda work: work.run("pytest tests/a.py", success=None, stopped="interrupted"),
        lambda work: work.run("ruff check"),
    ],
)
def test_an_unresolved_failure_is_never_a_fix(client, work, then):
    then(work("s").fail("pytest tests/a.py", "E  KeyError: 'price' in totals").edit("guess.py"))
    found = client.fixes("KeyError: 'price' in totals")
    assert (found.fixes, found.unresolved[0].followed[0].paths) == ([], ["guess.py"])
    assert "NOT seen to be fixed" in found.text


def test_another_error_is_no_cure_and_a_pipe_hides_no_failure(client, work):
    session = work("s").run("cargo build 2>&1 | tail", "error: expected item after attributes").edit("a.rs")
    session.fail("cargo build", "error: unused variable in closure")
    assert not client.fixes("error: expected item after attributes")
    session.edit("b.rs").run("cargo test")
    (fix,) = client.fixes("error: expected item after attributes")
    assert (told(fix), fix.confident) == (["a.rs", "b.rs", "cargo test"], True)


def test_a_fix_ends_where_the_build_got_as_far_as_the_tests(client, work):
    broken = "# shop/tax\ntax/vat.go:9:2: undefined: rateOf\nFAIL\tshop/tax [build failed]\nFAIL"
    wrong = "--- FAIL: TestVAT (0.00s)\n    vat_test.go:8: got 19\nFAIL\nFAIL\tshop/tax\t0.1s\nFAIL"
    work("s").fail("go test ./...", broken).edit("vat.go").fail("go test ./tax", wrong).edit("rates.go").run(
        "go test ./..."
    )
    (fix,) = client.fixes(broken)
    assert (told(fix), fix.passed, fix.confident) == (
        ["vat.go", "go test ./tax", "go test ./..."],
        False,
        False,
    )


def test_a_repeat_is_no_fix_but_another_setting_is(client, work):
    flaky, denied = "E   TimeoutError: the queue stayed empty", "E   PermissionError: cannot bind the port"
    work("s").fail("pytest tests/a.py", flaky).run("ruff format .").run("pytest -v")
    outside = [{"type": "tool_use", "input": {"sandbox_permissions": "require_escalated"}}]
    work("t").fail("pytest", denied).tool("Bash", "run", "pytest", "", {}, command="pytest", parts=outside)
    found = client.fixes(flaky)
    assert (found.fixes, [each.passed_again for each in found.unresolved]) == ([], [True])
    assert "- ran outside the sandbox: pytest" in client.fixes(denied, confident_only=True).text


@pytest.mark.parametrize(
    "boilerplate",
    [
        "FAIL",
        "FAIL\tshop/tax\t0.3s\nFAIL",
        "[lint:go] ERROR task failed",
        "hint: Updates were rejected",
        "exit status 1",
    ],
)
def test_boilerplate_matches_nothing(client, work, boilerplate):
    work("s").fail("make", f"error: the rate table is empty\n{boilerplate}").edit("a").run("make")
    assert (
        client.fixes(boilerplate).text == client.fixes(f"error: linker not found\n{boilerplate}").text == ""
    )


def test_the_same_errors_cure_comes_first(client, work):
    errors = [
        f"{name}.go:7:1: Error return value of `Close` is not checked (errcheck)" for name in ("a", "b")
    ]
    for number, error in enumerate(errors):
        work(f"s{number}").fail("make lint", error).edit(f"{number}.go").run("make lint")
    assert [[fix.session for fix in client.fixes(error)] for error in errors] == [["s0", "s1"], ["s1", "s0"]]


def test_forcing_it_through_is_no_confident_fix(client, work):
    rejected = "! [rejected] main -> main (non-fast-forward)"
    work("s").fail("git push", rejected).run("git push --force")
    assert [fix.confident for fix in client.fixes(rejected)] == [False]


def test_refusals_and_other_projects_do_not_count(client, work):
    refusal = "The user doesn't want to proceed with this tool use."
    work("s").run("rm -r x", refusal, success=None, stopped="refused").fail("rm -r x", refusal).run("rm -r x")
    work("t", project="/src/other").fail("git push", NO_UPSTREAM.format("a")).run("git push -u origin a")
    assert client.fixes(refusal).text == client.fixes(NO_UPSTREAM.format("a"), project="shop").text == ""


def test_traces_that_only_name_their_tool_will_do(client, work):
    session = work("s")
    for name, content, output, success in [
        ("Bash", '{"command": "npm test"}', "Error: Cannot find module 'left-pad'", False),
        ("Read", "package.json", "{}", True),
        ("Write", '{"file_path": "/src/shop/package.json"}', "ok", True),
        ("Bash", "npm test", "fine", True),
    ]:
        session.add("assistant", content, kind="tool_call", name=name).add("tool", output, success=success)
    (fix,) = client.fixes("Error: Cannot find module 'left-pad'")
    assert [step.name for step in fix.steps] == ["Write", "Bash"]
    assert len(client.blame("package.json")) == 1


def test_blame_gives_each_session_once_with_its_request(client, work):
    work("old").add("user", "Add VAT").edit("src/tax.py").add("assistant", "Added.").add(
        "user", "Round it"
    ).add("user", "yes, go ahead").edit("/src/shop/src/tax.py").add("user", "Now the docs")
    work("failed").add("user", "No").edit("src/tax.py", success=False).read("src/tax.py").edit("other/tax.py")
    work("shell").add("user", "Rename").run("sed -i s/a/b/ src/tax.py").run("grep x src/tax.py > /tmp/x")
    work("parent").add("user", "Split the module")
    work("parent/a", parent="parent").add("user", "Do it all", name="parent agent").edit("src/tax.py")
    work("tree", cwd="/tmp/tree").add("user", "In a worktree").edit("/tmp/tree/src/tax.py")
    changes = client.blame("/src/shop/src/tax.py", root="/src/shop")
    assert [(each.session, each.request.content) for each in changes] == [
        ("tree", "In a worktree"),
        ("parent/a", "Split the module"),
        ("shell", "Rename"),
        ("old", "Round it"),
    ]
    assert (
        len(client.blame("tax.py")),
        len(client.blame("ax.py")),
        len(client.blame("tax.py", limit=2)),
    ) == (5, 0, 2)


def test_a_person_gets_short_ids_and_an_agents_shell_a_record(smith, work):
    id, error = "c6f4ef73-0000-4000-8000-000000000000", NO_UPSTREAM.format("a")
    work(id).fail("git push", error).run("git push -u origin a")
    shown = on_a_terminal("fixes", error, env={"NO_COLOR": "1", "PAGER": "cat"})
    assert "  c6f4ef73  shop  fixed\r\n  $ git push" in shown and "smith-history" not in shown
    assert smith("fixes", error).stdout.startswith("<smith-history>")


def test_the_commands(smith, work, home):
    folder = str(write(home / "shop/a.py").parent)
    session = work("s", project=folder, cwd=folder).add("user", "Ship it").edit("a.py")
    session.fail("git push", NO_UPSTREAM.format("a")).run("git push -u origin a")
    assert "- ran: git push -u origin a" in smith("fixes", input=NO_UPSTREAM.format("b")).stdout
    assert smith("fixes", "--json", "no", "upstream", "branch").json["fixes"][0]["session"] == "s"
    assert smith("fixes", "--json", "segmentation fault", status=1).json["fixes"] == []
    smith("fixes", status=2)
    assert "Ship it" in smith("blame", "a.py", cwd=folder).stdout
    assert "Ship it" in smith("blame", "shop/a.py", cwd="/").stdout
    smith("blame", "b.py", cwd=folder, status=1)
