"""The packages and tests that a test runner says have failed or passed, whichever command started it."""

import re

from msgspec.structs import replace

from smithd.turns.jobs import Job, job
from smithd.turns.programs import NO_RACES
from smithd.turns.shell import steps

_GO_FAILED = re.compile(r"^[ \t]*--- FAIL: ([^\s/]+)|^FAIL\s+(\S+)\s+(\[|[\d.]+s)", re.MULTILINE)
_GO_PASSED = re.compile(r"^ok\s+(\S+)\s+(?:[\d.]+s|\(cached\))(?! \[no tests)", re.MULTILINE)
_GO_NOT_BUILT = re.compile(r"^# (\S+)(?: \[\S+\])?\n(?:# .*\n)?(?:vet: )?\S+\.go:\d+:\d+: ", re.MULTILINE)
_PYTEST_FAILED = re.compile(r"^(?:FAILED|ERROR) (\S+\.py)(?:::([^\s\[]+))?", re.MULTILINE)
_PYTEST_COUNT = re.compile(r"\b(\d+) (?:failed|errors?)\b(?=.* in [\d.]+s)")
_CARGO_FAILED = re.compile(r"^test (\S+) \.\.\. FAILED", re.MULTILINE)
_JEST_FAILED = re.compile(r"^ ?FAIL +(\S+\.[cm]?[jt]sx?)\b", re.MULTILINE)
_SCRIPT = re.compile(r"^(?:> \S.*\n> |\$ )(.+)", re.MULTILINE)
_GO_LINT_FAILED = re.compile(r"^\d+ issues:\n\* ", re.MULTILINE)
_GO_LINT_FINDING = re.compile(r"^(?:(\S+)/)?[^\s/]+\.go:\d+(?::\d+)?: .* \(\w+\)$", re.MULTILINE)
# What each of these prints when it passes, with all that it was given.
_PASSED = {
    Job("pytest", (".",)): re.compile(
        r"^[= ]*\d+ passed(?:, \d+ (?:skipped|warnings?|xfailed))* in [\d.]+s", re.MULTILINE
    ),
    Job("golangci-lint run", ("...",)): re.compile(r"^0 issues\.$", re.MULTILINE),
    Job("jest", (".",)): re.compile(r"^Test Suites: +(\d+) passed, \1 total", re.MULTILINE),
    Job("vitest", (".",)): re.compile(r"^ *Test Files +(\d+) passed \(\1\)", re.MULTILINE),
    Job("ruff check", (".",)): re.compile(r"^All checks passed!$", re.MULTILINE),
    Job("mypy", (".",)): re.compile(r"^Success: no issues found", re.MULTILINE),
}
_TASK = re.compile(r"(?:bun|just|make|mise|npm|pnpm|yarn) (?:check|ci|lint\S*|tests?)|make|nox|tox")
# More would only slow the comparison. The command as a whole stands for them.
_MOST = 40


def failed_parts(output: str, ran: Job) -> list[Job]:
    """What must pass for the failure of `ran` to be cured, where the output names all of it."""
    parts = _go_parts(output, ran) or _pytest_parts(output, ran)
    if not parts and _GO_LINT_FAILED.search(output):
        folders = dict.fromkeys(_GO_LINT_FINDING.findall(output))
        parts = [Job("golangci-lint run", (folder or ".",), folder=ran.folder) for folder in folders]
    if ran.name == "cargo test" and (tests := _CARGO_FAILED.findall(output)):
        parts = [replace(ran, tests=tuple(tests))]
    if not parts and (files := _JEST_FAILED.findall(output)):
        name = "jest" if "Test Suites:" in output else "vitest"
        parts = [Job(name, (file,), folder=ran.folder) for file in dict.fromkeys(files)]
    parts = parts or run_by(ran, output)
    return parts if len(parts) <= _MOST else []


def run_by(task: Job, output: str) -> list[Job]:
    """What a package's script has run: npm, pnpm, Yarn and Bun print its command line first."""
    if task.program not in ("bun", "npm", "pnpm", "yarn") or not (echo := _SCRIPT.search(output[:1000])):
        return []
    return [each for step in steps(echo[1]) if (each := job(step, task.folder)).is_check]


def _go_parts(output: str, ran: Job) -> list[Job]:
    def part(name: str, package: str, tests: tuple[str, ...] = ()) -> Job:
        skips = ran.skips if "DATA RACE" in output else (*ran.skips, NO_RACES)
        return Job(name, (package,), (), tests, ran.settings, skips, ran.folder)

    # `go vet` compiles the tests too.
    compiles = "go build" if ran.name == "go build" and "_test.go" not in output else "go vet"
    parts, tests = [part(compiles, package) for package in _GO_NOT_BUILT.findall(output)], list[str]()
    was_built = not parts
    for test, package, mark in _GO_FAILED.findall(output):
        if test:
            tests.append(test)
        elif mark != "[":
            parts.append(part("go test", package, tuple(dict.fromkeys(tests)) or ran.tests))
            tests = []
        elif was_built:
            parts.append(part(compiles, package))
    if tests:  # The package's line was cut off.
        return [*parts, replace(ran, tests=tuple(dict.fromkeys(tests)))]
    return parts


def _pytest_parts(output: str, ran: Job) -> list[Job]:
    named = _PYTEST_FAILED.findall(output)
    if len(named) < sum(map(int, _PYTEST_COUNT.findall(output))):
        return []
    return [
        Job("pytest", (f"{file}::{test}" if test else file,), (), (test,) if test else (), folder=ran.folder)
        for file, test in dict.fromkeys(named)
    ]


def passed_parts(output: str, ran: list[Job]) -> list[Job]:
    """What has passed in a run of these jobs, even if the run as a whole has not."""
    packages, direct = _GO_PASSED.findall(output), [each for each in ran if each.name == "go test"]
    found = [
        (each, [x for x in packages if len(direct) == 1 or each.repeats(_on(each, x))]) for each in direct
    ]
    passed = [replace(each, targets=tuple(its)) for each, its in found if its]
    # A task such as `make test` runs all there is, unless it is given more.
    tasks = (each for each in ran if _TASK.fullmatch(each.name) and each.targets == (".",) and not each.tests)
    if task := next(tasks, None):
        names = {each.name for each in ran}
        whole = [each for each, sign in _PASSED.items() if each.name not in names and sign.search(output)]
        whole += [Job("go test", tuple(packages))] if packages and not direct else []
        passed += [replace(task, name=each.name, targets=each.targets) for each in whole]
    return passed


def _on(each: Job, package: str) -> Job:
    return replace(each, targets=(package,))
