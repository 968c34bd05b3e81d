"""What counts as a failure, what its error is, and what cures it."""

from datetime import UTC, datetime, timedelta

import pytest

from smithd.model import Trace
from smithd.turns.builder import build
from smithd.turns.failures import attempts_in, failures_of, follow

GO = "ok  \tshop/cart\t0.1s\n--- FAIL: TestVAT (0.00s)\n    vat_test.go:8: got 19\nFAIL\n"
GO += "FAIL\tshop/tax\t0.2s\nFAIL"
GO_OK = "ok  \tshop/cart\t0.1s\nok  \tshop/tax\t0.2s"
GO_BUILD = "# shop/tax\ntax/vat.go:9:2: undefined: rateOf"
GO_LINT = "tax/vat.go:9:2: Error return value is not checked (errcheck)\n1 issues:\n* errcheck: 1"
JEST = "FAIL src/vat.test.ts\n  ● vat › adds\n  expect(a).toBe(b)\n  Expected: 119\n  Received: 100\n"
JEST += "Test Suites: 1 failed, 3 passed, 4 total"
PYTEST = "E   KeyError: 'rate'\nFAILED tests/tax.py::test_vat - KeyError\n1 failed, 9 passed in 0.31s"


def turn_of(*runs):
    """Each run is a command, its output and its exit code."""
    traces = []
    for number, (command, output, code) in enumerate(runs):
        both = {"session": "s", "call_id": str(number), "action": "run"}
        both["created_at"] = datetime(2025, 3, 1, tzinfo=UTC) + timedelta(seconds=number)
        call = {"id": f"c{number}", "role": "assistant", "kind": "tool_call", "command": command}
        result = {"id": f"r{number}", "role": "tool", "kind": "tool_result", "metadata": {"exit_code": code}}
        traces += [
            Trace(content=command, **call, **both),
            Trace(content=output, success=not code, **result, **both),
        ]
    (turn,) = build(traces, "/home/a/shop")
    return turn


def failures(*runs):
    return [failure for _, failure in failures_of(follow(attempts_in([("s", [turn_of(*runs)])])))]


@pytest.mark.parametrize(
    ("failed", "error", "later", "output", "state"),
    [
        ("go test ./tax -run TestVAT", GO, "go test ./...", "", "cured"),
        ("go test ./...", GO, "go test ./tax", "", "cured"),
        ("go test ./...", GO, "go test ./tax -run 'TestRates|TestVAT'", "", "cured"),
        ("go test ./...", GO, "go test ./cart", "", "open"),
        ("go test ./...", GO, "go test .", "", "open"),
        ("go test ./...", GO, "go test ./tax -run TestRates", "", "open"),
        ("go test ./...", GO, "go test ./... -skip TestVAT", "", "open"),
        ("go test ./...", GO, "go test ./tax -run TestVAT", "ok  \tshop/tax\t0.1s [no tests to run]", "open"),
        ("go test ./...", GO, "go build ./...", "", "open"),
        ("go test ./...", GO, "cd ../other && go test ./...", "", "open"),
        ("go test ./...", GO, "cd ~/shop && go test ./...", "", "cured"),
        ("go test -race ./...", GO, "go test ./...", "", "cured"),
        ("go test -race ./...", f"WARNING: DATA RACE\n{GO}", "go test ./...", "", "open"),
        ("make e2e", GO, "go test -tags=e2e ./tax", "", "cured"),
        ("go test -tags=e2e ./tax", GO, "go test ./tax", "", "open"),
        ("make e2e | grep FAIL:", "--- FAIL: TestVAT (0.00s)", "go test ./e2e", "", "in doubt"),
        ("GOOS=windows go test ./...", GO, "go test ./...", "", "open"),
        ("GOCACHE=/tmp/c go test -count=1 -timeout 30s ./...", GO, "go test ./...", "", "cured"),
        ("gofmt -w tax/vat.go && go test ./tax", GO, "make test", GO_OK, "cured"),
        ("mise run test", GO, "go test ./tax", "", "cured"),
        ("go build ./...", GO_BUILD, "go test ./tax -run TestRates", "", "cured"),
        ("mise run lint", GO_LINT, "golangci-lint run", "0 issues.", "cured"),
        (
            "golangci-lint run ./...",
            GO_LINT,
            "golangci-lint run --new-from-rev=main ./...",
            "0 issues.",
            "open",
        ),
        ("pytest", PYTEST, "pytest tests/tax.py", "", "cured"),
        ("pytest", PYTEST, "pytest tests/tax.py::test_rates", "", "open"),
        ("pytest", PYTEST, "pytest -k 'not vat'", "", "open"),
        ("pytest", PYTEST, "pytest --deselect tests/tax.py::test_vat", "", "open"),
        ("pytest -k vat --tb=short", PYTEST, "make test", "10 passed in 0.30s", "cured"),
        ("cargo test", "test tax::vat ... FAILED", "cargo test cart", "", "open"),
        ("cargo test vat", "test tax::vat ... FAILED", "cargo test", "", "cured"),
        ("cargo test", "test tax::vat ... FAILED", "cargo test --doc", "", "open"),
        ("cargo test", "test tax::vat ... FAILED", "cargo test --examples", "", "in doubt"),
        ("mvn clean package", "BUILD FAILURE", "mvn package -DskipTests", "", "open"),
        ("mvn test -Dtest=VatTest", "BUILD FAILURE", "./mvnw -q verify", "", "cured"),
        ("./gradlew :app:test", "BUILD FAILED", "./gradlew build", "", "cured"),
        ("./gradlew test", "BUILD FAILED", "./gradlew build -x test", "", "open"),
        ("dotnet build", "error CS1002: ; expected", "dotnet test", "", "cured"),
        ("make", "error: no", "make -n", "", "open"),
        ("terraform apply", "Error: no", "terraform apply -target=aws_vpc.a", "", "in doubt"),
        ("npx jest src/vat.test.ts", JEST, "npm test", "Test Suites: 4 passed, 4 total", "cured"),
        ("npm test", JEST, "npx jest src", "", "cured"),
        ("npm test", JEST, "npx jest src/cart.test.ts", "", "open"),
        ("npx tsc --noEmit", "error TS2322: no", "npm run types", "> a@1 types\n> tsc --noEmit", "cured"),
        ("cd web && npm test", "1 failed", "cd api && npm test", "", "open"),
        # Through a pipe, only the runner's own verdict counts.
        ("go test ./...", GO, "go test ./... 2>&1 | tail -3", GO_OK, "cured"),
        ("go test ./...", GO, "go test ./... | head -1", "ok  \tshop/cart\t0.1s", "open"),
        ("go test ./...", GO, "go test ./... | grep ok", "ok  \tshop/cart\t0.1s", "open"),
        ("go test ./...", GO, "go test ./... | grep -v ^ok", "", "in doubt"),
        ("go build ./...", GO_BUILD, "go build ./... 2>&1 | head", "", "in doubt"),
        ("go build ./...", GO_BUILD, "go build ./... && echo built; ls", "built\ngo.mod", "cured"),
        ("pytest", PYTEST, "pytest | tail -1", "10 passed in 0.30s", "cured"),
        ("pytest", PYTEST, "pytest | tail -1", "", "open"),
        ("pytest", PYTEST, "pytest | head -2", "collected 10 items\n....", "open"),
        ("pytest", PYTEST, "pytest || true", "", "open"),
        ("pytest", PYTEST, 'pytest > log; echo "exit $?"', "exit 0", "cured"),
        ("pytest", PYTEST, 'pytest > log; echo "exit $?"', "exit 1", "open"),
        ("pytest", PYTEST, "set -o pipefail; pytest | tee log", "", "cured"),
        ("git merge main", "CONFLICT (content): Merge conflict in a", "git commit --no-edit", "", "cured"),
        ("git commit -m x", "error: the hook found tabs", "git commit --no-verify -m x", "", "in doubt"),
        ("./deploy.sh prod", "error: no quota", "./deploy.sh staging", "", "in doubt"),
    ],
)
def test_what_cures_a_failure(failed, error, later, output, state):
    (failure,) = failures((failed, error, 1), (later, output, 0))
    assert ("cured" if failure.resolved else "in doubt" if failure.in_doubt else "open") == state


def test_a_package_that_passes_in_a_failing_run_is_cured():
    other = "--- FAIL: TestSum (0.00s)\nFAIL\nFAIL\tshop/cart\t0.1s\nok  \tshop/tax\t0.2s\nFAIL"
    found = failures(("go test ./tax", GO, 1), ("go test ./...", other, 1))
    assert [(each.command, each.resolved) for each in found] == [
        ("go test ./tax", True),
        ("go test ./...", False),
    ]


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("mvn test", "[INFO] BUILD FAILURE"),
        ("dotnet test", "Failed!  - Failed: 1"),
        ("terraform validate", "│ Error: no"),
    ],
)
def test_a_pipe_hides_no_failure(command, output):
    assert [each.is_open for each in failures((f"{command} 2>&1 | tail -30", output, 0))] == [True]


def test_a_wider_failure_stands_for_a_narrower_one():
    (failure,) = failures(("go test ./tax -run TestVAT", GO, 1), ("go test ./...", GO, 1))
    assert (failure.command, failure.count) == ("go test ./...", 2)


@pytest.mark.parametrize(
    ("command", "output", "code"),
    [
        ("grep -rn rate src", "", 1),
        ("which ffmpeg && which ffprobe", "ffmpeg not found", 1),
        ("ls -l .git/index.lock", "ls: .git/index.lock: No such file or directory", 2),
        ("sed -n 1,80p gone.go && go doc x", "sed: gone.go: No such file or directory", 1),
        ("git rev-parse @{u}", "fatal: no upstream configured for branch 'a'", 128),
        ("gh pr view --json url", 'no pull requests found for branch "a"', 1),
        ("git checkout -b a && echo made && ls data 2>/dev/null", "made", 1),
        ("git commit -m x", "nothing to commit, working tree clean", 1),
    ],
)
def test_a_probes_no_is_no_failure(command, output, code):
    assert [call.outcome for call in turn_of((command, output, code)).calls] == ["negative"]


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("python - <<EOF\nprint(x)\nEOF", "NameError: name 'x' is not defined"),
        ("cd /tmp/try && go build ./...", GO_BUILD),
        ("ffprobe a.mp4", "zsh:1: command not found: ffprobe"),
        ("npm outdated", "left-pad 1.0 2.0"),
        ("GOOS=plan9 go test ./...", "fork/exec /tmp/b001/shop.test: exec format error\nFAIL\tshop\t0.001s"),
        ("git checkout gone", "error: pathspec 'gone' did not match any file(s) known to git"),
    ],
)
def test_a_trial_or_a_slip_is_not_left_failing(command, output):
    assert not any(failure.is_open for failure in failures((command, output, 1)))


@pytest.mark.parametrize(
    ("output", "error"),
    [
        (GO, "vat_test.go:8: got 19"),
        (
            "=== RUN   TestA\n    a_test.go:3: log\n    a_test.go:9: boom\n--- FAIL: TestA (0s)\nFAIL",
            "a_test.go:9: boom",
        ),
        ("--- FAIL: TestA (0s)\npanic: nil map\n\tlog.go:1: error: x\nFAIL", "panic: nil map"),
        (
            f"lua.c:2:1: warning: an error code is unused\n{GO_BUILD}\nFAIL",
            "tax/vat.go:9:2: undefined: rateOf",
        ),
        (
            "[a] 0 issues.\n[b] $ tidy\n[b] go.mod has changed\nFinished in 1s\n[b] ERROR task failed",
            "go.mod has changed",
        ),
        (
            "! [rejected] a -> a\nerror: failed to push some refs\nhint: error: pull first",
            "! [rejected] a -> a",
        ),
        (JEST, "vat › adds; Expected: 119; Received: 100"),
        ("test vat ... FAILED\nthread 'vat' panicked at a.rs:2:9:\nno rate\nfailures:", "vat; no rate"),
        (
            "a.c:(.text+0x5): undefined reference to `f'\ncollect2: error: ld",
            "a.c:(.text+0x5): undefined reference to `f'",
        ),
        ("a.go:3:1: undefined: rate\n[lint] ERROR task failed", "a.go:3:1: undefined: rate"),
        (PYTEST, "KeyError: 'rate'"),
        ("no rate for Narnia\nexit status 1", "no rate for Narnia"),
    ],
)
def test_the_quoted_line_is_the_error(output, error):
    assert [failure.error for failure in failures(("make test", output, 1))] == [error]


def test_a_long_line_is_named_by_the_step_that_failed():
    line = "cat > tax/vat.go <<'EOF'\npackage tax\nEOF\n"
    line += "echo '== test'; go test ./tax 2>&1 | tail; golangci-lint run"
    assert [failure.command for failure in failures((line, f"== test\n{GO}\n0 issues.", 0))] == [
        "go test ./tax"
    ]
