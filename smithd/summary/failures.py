"""Which commands failed, and which of them later passed."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice

from smithd.model import Trace
from smithd.protocol.sessions import Failure
from smithd.summary.shell import Step, decides_exit_code, names, signature
from smithd.text import one_line, printable

COMMAND_WIDTH = 120
ERROR_WIDTH = 160
# How much of each end of an output is searched for its error.
OUTPUT_ENDS = 8_000
# A pass is compared with this many of its program's latest failures, which keeps the time linear.
COMPARED_FAILURES = 50

# Their exit code 1 is an answer: no match, not there, or not the same.
_QUESTIONS = names("[ [[ ack ag cmp command diff egrep fgrep grep lsof pgrep pkill rg test type which") | {
    "git check-ignore",
    "git diff",
    "git grep",
}
# Steps that prepare or narrate the real work.
_CHORES = names(". : cd done echo export fi for mkdir popd printf pushd pwd set sleep source true") | {
    "",
    "git add",
    "git status",
}
# With other operands, or none, these do another job altogether.
_FILE_TOOLS = names("cat cd chmod cp curl find grep head ls mv nl rg rm sed stat tail wc")
# These change nothing and check nothing: that one fails is a finding, and leaves nothing to mend.
_LOOK_UPS = (
    _QUESTIONS
    | names("cat find head ls nl stat tail wc")
    | {f"git {name}" for name in ("blame", "describe", "log", "merge-base", "rev-parse", "show")}
)
# What these do lies wholly in their operands.
_SCRIPTED = names("bash node perl php python ruby sh zsh")
# These fetch what their operands name.
_FETCHES = re.compile(r" (?:add|clone|get|i|install|pull)$")
# With one of these, a program does none of its work.
_IDLE = names("--help --dry-run --collect-only")
_CHECK = re.compile(r"test|check|lint|build|clippy|\b(?:jest|mocha|mypy|pyright|rspec|tsc|vet)\b")
# What a test runner or compiler prints only when it fails.
_FAILED = re.compile(
    r"\b[1-9]\d* (?:failed|failing|failures?|errors?)\b|^(?:--- )?FAIL(?:ED)?\b|^(?:error(?:\[\w+\])?|fatal):"
    r"|\berror TS\d|^npm (?:ERR!|error)|^make.{0,6}: \*\*\*|command not found",
    re.MULTILINE,
)
_FILTERS = names("awk cut jq sed sort tr tree uniq")
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code:? \d+|(?:Command|Process) exited with code \d+")
# What a program prints around any of its errors.
_BOILERPLATE = re.compile(
    r"^error: (?:could not compile|aborting due to|failed to push some refs|test failed, to rerun"
    r"|subprocess-exited-with-error)|^make.{0,6}: \*\*\* .*Error \d+$|[Cc]ommand failed with exit code \d+"
    r"|^npm (?:ERR!|error)(?:$| A complete log| code \d| command failed| Lifecycle script| path | errno )"
)
# Lines that name an error, the most telling kinds first.
_ERROR_LINES = [
    re.compile(
        r"^E {2,}\S|\b\w*(?:Error|Exception)(?::| \[)|(?i:\b(?:error|fatal|panic)(?:\[\w+\]| \w*\d+)?:)"
        r"|^! \[(?:remote )?rejected\]"
    ),
    re.compile(r"\b(?:FAIL|FAILED)\b|panicked at|^\S+:\d+:\d+: (?!warning)"),
    re.compile(r"(?i)\b(?:error|failed|cannot|can't|not found|no such|denied|not permitted|timed out)\b"),
]


@dataclass(frozen=True)
class Job:
    """What a step does: its program and subcommand, its operands, and the values of its long options."""

    name: str
    operands: frozenset[str] = frozenset()
    settings: frozenset[str] = frozenset()

    def covers(self, failed: "Job") -> bool:
        """Whether this job's passing shows that a job of the same name, which failed, would now pass."""
        if not failed.settings <= self.settings:
            return False
        if self.name in _FILE_TOOLS:
            return failed.operands <= self.operands
        if not self.operands:
            return True
        if not failed.operands:
            return not _CHECK.search(self.name)  # One test that passes says nothing about the suite.
        folders = tuple(f"{path}{mark}" for path in self.operands for mark in ("/", "::"))
        return "." in self.operands or all(
            operand in self.operands or operand.startswith(folders) for operand in failed.operands
        )

    def repeats(self, failed: "Job", output: str) -> bool:
        """Whether this job would meet the error that another printed, if that were still there."""
        if self.name != failed.name:
            return False
        if self.name in _LOOK_UPS | _FILE_TOOLS or self.name in _SCRIPTED:
            return failed.operands <= self.operands
        if _FETCHES.search(self.name) and self.operands and failed.operands:
            # Another package shows nothing, unless it is the same one under its right name.
            mine = [operand.lower() for operand in self.operands]
            return any(
                get_close_matches(old, mine) or any(old in new for new in mine)
                for old in map(str.lower, failed.operands)
            )
        # Another test shows nothing, unless it is the one that failed.
        named = bool(self.operands) and all(
            operand.rpartition("::")[2] in output for operand in self.operands
        )
        return not _CHECK.search(self.name) or self.covers(failed) or named


def job(step: Step) -> Job:
    name, arguments = signature(step)
    # Before a value, `--version` chooses one.
    if idle := _IDLE.intersection(arguments) or {"--version"}.intersection(arguments[-1:]):
        name = f"{name} {min(idle)}"
    operands, settings = set(), set()
    for before, word in zip(["", *arguments], arguments, strict=False):
        option, _, value = word.partition("=")
        if not word.startswith("-"):
            option, value = "" if "=" in before else before, word
        if not value or value.isdigit() or name == "git commit":
            continue
        if option.startswith("--") and not re.search(r"[/.]", value):
            settings.add(value)
        else:
            operands.add(value.removesuffix("...").removeprefix("./").rstrip("/") or ".")
    return Job(name, frozenset(operands), frozenset(settings))


def command_line(command: str) -> str:
    """A command on one line, without the text of a here-document."""
    start, heredoc, rest = command.partition("<<")
    if "\n" in rest:
        command = start + heredoc + rest.partition("\n")[0] + " …"
    return one_line(
        command.strip()[: COMMAND_WIDTH * 8].replace("\\\n", " ").replace("\n", " ⏎ "), COMMAND_WIDTH
    )


def error_line(output: str) -> str:
    """The line of a failed command's output that best names the error, or else its last."""
    named, lines = _naming(output)
    return one_line("".join(named[:1] or lines[-1:]), ERROR_WIDTH)


def error_lines(output: str) -> list[str]:
    """All lines of the most telling kind that the output has, or else its last few."""
    named, lines = _naming(output)
    return named or lines[:-4:-1]


def names_an_error(output: str) -> bool:
    return bool(
        _FAILED.search(ends := output_ends(output)) or any(map(_ERROR_LINES[0].search, ends.splitlines()))
    )


def _naming(output: str) -> tuple[list[str], list[str]]:
    lines = [line.strip()[: ERROR_WIDTH * 2] for line in output_ends(output).splitlines()]
    lines = [line for line in lines if line and not _EXIT_CODE.fullmatch(line)]
    lines = [line for line in lines if not _BOILERPLATE.search(line)] or lines
    for pattern in _ERROR_LINES:
        if named := [re.sub(r"^E {2,}", "", line) for line in lines if pattern.search(line)]:
            return named, lines
    return [], lines


def only_looks(steps: list[Step]) -> bool:
    """Whether a command line changes nothing and checks nothing."""
    looking = _LOOK_UPS - {"pkill"} | _CHORES - {"export", "git add", "mkdir", "source", "."} | _FILTERS
    return bool(steps) and all(
        job(step).name in looking
        and not (step.program == "sed" and any(word.startswith(("-i", "--in-")) for word in step.words))
        and not (step.program == "find" and "-delete" in step.words)
        and set(step.writes) <= {"/dev/null"}
        for step in steps
    )


def culprit(steps: list[Step], error: str) -> Job:
    """The job of a failed command line that its error names, or else the last that does real work."""
    jobs = [job(step) for step in steps]
    main = [each for each in jobs if each in _main_jobs(steps, jobs)]
    return next((each for each in main if each.name in error), main[-1])


class Failures:
    """Takes a session's commands in the order of their running."""

    def __init__(self) -> None:
        self._failures: dict[frozenset[Job], Failure] = {}
        # A failure is resolved when each of its jobs has passed, since any of them may have been the cause.
        self._unproven: dict[frozenset[Job], set[Job]] = {}
        self._waiting: dict[str, dict[Job, set[frozenset[Job]]]] = {}
        self._unexplained: Failure | None = None

    def all(self) -> list[Failure]:
        return list(self._failures.values())

    def add_command(self, command: str, steps: list[Step], result: Trace) -> None:
        jobs = [job(step) for step in steps]
        if not jobs or result.success is None:
            return
        if not result.success:
            if not _only_an_answer(steps, jobs, result):
                self._failed(command, _main_jobs(steps, jobs), result)
            return
        # Where a pipe or a later step hides the exit code, the output has to tell.
        decides = decides_exit_code(steps)
        looks_failed = not all(decides) and _FAILED.search(output_ends(result.content))
        hidden = {each for each, seen in zip(jobs, decides, strict=True) if looks_failed and not seen}
        for each in jobs:
            if each not in hidden:
                self._passed(command, each)
        if checks := {each for each in hidden if _CHECK.search(each.name) and each.name not in _QUESTIONS}:
            self._failed(command, frozenset(checks), result)

    def add_poll(self, result: Trace) -> None:
        """Take the later output of a slow command. Its first result has the outcome, but not the error."""
        if result.success is False and self._unexplained:
            self._unexplained.error = error_line(result.content) or self._unexplained.error
            self._unexplained = None

    def add_tool(self, name: str, result: Trace) -> None:
        """Take the result of a tool of which only the name is known."""
        if result.success is False:
            self._failed(name, frozenset({Job(name)}), result)
        else:  # A tool that flags its errors need not flag its successes.
            self._passed(name, Job(name))

    def _failed(self, command: str, jobs: frozenset[Job], result: Trace) -> None:
        earlier = self._failures.pop(jobs, None)
        code = result.metadata.get("exit_code")
        self._failures[jobs] = Failure(
            command=command_line(command),
            error=error_line(result.content) or (f"exit code {code}" if isinstance(code, int) else ""),
            resolved=False,
            trace=result.id,
            count=earlier.count + 1 if earlier else 1,
            look_up=all(each.name in _LOOK_UPS for each in jobs),
        )
        self._unexplained = self._failures[jobs] if code is None else None
        self._unproven[jobs] = set(jobs)
        for each in jobs:
            self._waiting.setdefault(each.name, {}).setdefault(each, set()).add(jobs)

    def _passed(self, command: str, passed: Job) -> None:
        waiting = self._waiting.get(passed.name, {})
        for failed in {passed, *islice(reversed(waiting), COMPARED_FAILURES)}:
            if failed not in waiting or not passed.covers(failed):
                continue
            for jobs in waiting.pop(failed):
                self._unproven[jobs].discard(failed)
                if not self._unproven[jobs]:
                    failure, shown = self._failures[jobs], command_line(command)
                    failure.resolved = True
                    failure.passed_as = None if shown == failure.command else shown


def _main_jobs(steps: list[Step], jobs: list[Job]) -> frozenset[Job]:
    """The jobs that a command line is run for: no chores, no filters of output, no looking around."""
    work = [each for step, each in zip(steps, jobs, strict=True) if step.after != "|"]
    work = [each for each in work if each.name not in _CHORES] or jobs
    return frozenset([each for each in work if each.name not in _FILE_TOOLS | _QUESTIONS] or work)


def _only_an_answer(steps: list[Step], jobs: list[Job], result: Trace) -> bool:
    """Whether the exit code is the "no" of a program such as grep, test or diff."""
    if result.metadata.get("exit_code", 1) != 1:
        return False
    if len(jobs) == 1 and "exit_code" in result.metadata:
        return jobs[0].name in _QUESTIONS
    # Any step of the closing `&&` chain may have given the code, but one that really fails says why.
    start = len(steps) - 1
    while start and steps[start].after in ("&&", "|"):
        start -= 1
    if not any(each.name in _QUESTIONS for each in jobs[start:]):
        return False
    output = output_ends(result.content)
    if not re.sub(r"^Exit code 1", "", output).strip():
        return True
    complaint = re.search(r"No such file or directory|Permission denied|^Traceback", output, re.MULTILINE)
    only_looks = all(each.name in _QUESTIONS | _CHORES | _FILE_TOOLS for each in jobs[start:])
    return not complaint and (only_looks or (jobs[-1].name in _QUESTIONS and not _FAILED.search(output)))


def output_ends(output: str) -> str:
    if len(output) > 2 * OUTPUT_ENDS:
        output = f"{output[:OUTPUT_ENDS]}\n{output[-OUTPUT_ENDS:]}"
    return printable(output.replace("\r", "\n"))
