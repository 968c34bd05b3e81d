"""What one call shows: whether it failed, and which jobs it has shown to fail or to pass."""

import re
import zlib
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile

from msgspec import Struct

from smithd.protocol.turns import CallOutcome
from smithd.turns import output as outputs
from smithd.turns import runners
from smithd.turns.jobs import Job, changes_something, jobs_of
from smithd.turns.pairing import Pair
from smithd.turns.programs import CHORES, FILTERS, QUESTIONS
from smithd.turns.shell import Step, command_line, decides_exit_code, written_out

_REFUSAL = re.compile(
    r"user doesn't want to|requested permissions to|requires approval|(?:denied|rejected) by (?:the )?user",
    re.IGNORECASE,
)
# How a look-up says that what it was asked about is not there.
_ABSENT = re.compile(
    r"(?i)no such |not found|does not exist|no matches found|is a directory|not a git repository|no upstream"
    r"|no pull requests found|unknown revision|not a valid (?:object|ref)|bad (?:object|revision)|no symbol"
)
_NO_PROGRAM = re.compile(r"command not found: ([\w.+-]+)|([\w.+-]+): (?:command )?not found$")
# Slips in how something was called, by which nothing ran.
_OF_THE_SHELL = re.compile(
    r"(?:\(eval\)|zsh|bash|sh)(?::\d+|: line \d+)?: (?:no matches|parse error|syntax|==)"
)
_FOR_ANOTHER_MACHINE = re.compile(r"(?m)^fork/exec \S+: exec format error")
_OF_THE_HOST = re.compile(r"InputValidationError|<tool_use_error>|^Blocked: |FAIL\s+\[setup failed")
_NOTHING_TO_DO = re.compile(r"(?m)^nothing to commit|^No stash entries|^a pull request for .* already exists")
# Errors that only these steps print.
_SIGNS = {
    "CONFLICT (": ("git cherry-pick", "git merge", "git pull", "git rebase", "git revert", "git stash pop"),
    "The following paths are ignored": ("git add",),
    "! [": ("git push",),
}
# Tools that by their names only look, talk, or steer the agent itself.
_HARMLESS_TOOL = re.compile(
    r"(?i)agent|ask|fetch|find|followup|(?<![a-z])get|list|message|monitor|plan|query|read|search|send|skill"
    r"|task|view|wait|wakeup"
)
_TEST_FAILED = re.compile(r"FAIL|failed|failing|panic")


class Verdict(Struct, omit_defaults=True):
    """A failure is cured when all that `failed` has passed, or else all of the `parts` that the output names.

    `quiet` jobs showed no error, but no pass either. A `missing` program is one that the shell did not find.
    """

    outcome: CallOutcome
    error: str | None = None
    failed: list[Job] = []
    parts: list[Job] = []
    passed: list[Job] = []
    quiet: list[Job] = []
    missing: str | None = None
    # The test runner, if its output does not say in which package the failure lies.
    runner: str | None = None
    look_up: bool = False
    # The steps that the verdict is about, where the line has more.
    label: str | None = None
    # Whether it may have changed what a later run does, and whether it did so before its own main step.
    changes: bool = False
    prepares: bool = False
    # Whether a pipe may have cut the output.
    piped: bool = False
    # Digests of each job's words, and of the variables, launchers and sandbox that they ran with.
    forms: dict[str, int] = {}
    setting: int = 0


def judge(pair: Pair, line: list[Step], folder: str) -> Verdict:
    """`line` is the call's command, and `folder` the session's."""
    if (result := pair.result) is None:
        return Verdict("pending")
    if result.stopped:
        return Verdict(result.stopped)
    if result.success is False and _REFUSAL.search(result.content[:300]):
        return Verdict("refused")
    if line:
        workdir = pair.arguments.get("workdir")
        jobs = jobs_of(line, folder, workdir if isinstance(workdir, str) else "")
        code = result.metadata.get("exit_code")
        run = _Run(line, jobs, pair.output, result.success, code if isinstance(code, int) else None)
        return run.verdict(pair.leaves_sandbox)
    # Only its name is known. A tool that flags its errors need not flag its successes.
    name = pair.call.name if pair.call.action is None and pair.action not in ("edit", "run") else None
    named = [Job(name)] if name else []
    may_change = bool(named) and not pair.action and not _HARMLESS_TOOL.search(name or "")
    if result.success is not False and result.metadata.get("applied") is not False:
        return Verdict("ok", passed=named, changes=pair.action == "edit" or may_change)
    error = outputs.error_line(outputs.output_ends(pair.output))
    if pair.action in ("read", "search") and _ABSENT.search(error):
        return Verdict("negative")
    # What a service refuses over MCP, an agent does in another way.
    is_a_slip = bool(_OF_THE_HOST.search(pair.output[:300])) or (name or "").startswith("mcp__")
    return Verdict("failed", error, named, look_up=is_a_slip)


class _Run:
    def __init__(
        self, line: list[Step], jobs: list[Job], output: str, success: bool | None, code: int | None
    ) -> None:
        self.line, self.jobs, self.success, self.code = line, jobs, success, code
        self.work = [n for n, job in enumerate(jobs) if line[n].after != "|" and not job.is_incidental]
        self.output = outputs.output_ends(output) if self.work or success is False else ""
        self.blamed: list[int] = []

    def verdict(self, leaves_sandbox: bool) -> Verdict:
        verdict = self._of_an_error() if self.success is False else self._of_no_error()
        main = self.blamed or [n for n in self.work if self.jobs[n].is_check] or self.work
        # A line may well make its change first, and then fail in its test.
        first = 0 if not main else main[0] if self.blamed or self.jobs[main[0]].is_check else main[-1]
        verdict.prepares = changes_something(self.line[:first], self.jobs[:first])
        went_through = not verdict.failed and self.success is not False
        verdict.changes = verdict.prepares or (went_through and changes_something(self.line, self.jobs))
        verdict.passed += runners.passed_parts(self.output, [self.jobs[n] for n in self.work])
        verdict.passed += [x for job in verdict.passed for x in runners.run_by(job, self.output)]
        if main and (len(self.line) > 1 or self.line[0].lead):
            verdict.label = command_line("; ".join(dict.fromkeys(written_out(self.line[n]) for n in main)))
        said = [n for n, job in enumerate(self.jobs) if job.name not in CHORES and job.name not in FILTERS]
        verdict.piped = any(self._filters(n) for n in main)
        verdict.forms = {self.jobs[n].name: _digest(self.line[n].words) for n in said}
        lead = sorted({word for n in main or said for word in self.line[n].lead})
        verdict.setting = _digest([*lead, *["outside the sandbox"] * leaves_sandbox])
        return verdict

    def _error(self) -> str:
        echoed = {" ".join(step.words[1:]) for step in self.line if step.program == "echo"}
        return outputs.error_line(self.output, echoed)

    def _of_an_error(self) -> Verdict:
        error = self._error()
        blamed = self._blamed(error)
        if "command not found" not in error and self._is_an_answer([self.jobs[n] for n in blamed], error):
            # What the probe followed may have a verdict of its own.
            earlier = self._of_no_error() if self.work else Verdict("negative")
            earlier.outcome = "failed" if earlier.failed else "negative"
            return earlier
        verdict = self._failure(blamed, error or (f"exit code {self.code}" if self.code else ""))
        if len(blamed) == 1 and self.line[blamed[0]].after == "&&":
            verdict.passed = self._shown_by(blamed[0] - 1)
        return verdict

    def _blamed(self, error: str) -> list[int]:
        """The steps that may have given the exit code. That is the closing `&&` chain's."""
        start = len(self.line) - 1
        while start and self.line[start].after in ("&&", "|", "||"):
            start -= 1
        # An `echo` that has printed shows how far the chain came.
        start = max([start, *(n for n in self._echoes() if n > start and self.line[n].after == "&&")])
        chain = range(start, len(self.line))
        missing = _missing_program(error)
        signed = next((names for sign, names in _SIGNS.items() if error.startswith(sign)), ())
        for steps in (chain, range(start)):
            speakers = [n for n in steps if (name := self.line[n].program) and error.startswith(f"{name}: ")]
            speakers += [n for n in steps if self.jobs[n].name in signed]
            if named := [n for n in steps if self.line[n].program == missing][:1] or speakers:
                return named
        # A pipe's exit code is its last step's, and a filter that fails says so.
        deciding = [n for n in chain if self.line[n + 1 : n + 2] == [] or self.line[n + 1].after != "|"]
        work = [n for n in deciding if not self.jobs[n].is_incidental]
        checks = [n for n in work if self.jobs[n].is_check]
        if checks and (outputs.reports_failure(self.output) or len(checks) == len(work)):
            return self._likeliest(checks)
        return work or [n for n in deciding if self.jobs[n].name not in FILTERS] or deciding

    def _likeliest(self, checks: list[int]) -> list[int]:
        """A test runner that fails says so, and a linter's findings have their own shape."""
        tests = [n for n in checks if self.jobs[n].runs_tests]
        if not _TEST_FAILED.search(self.output.replace("task failed", "")):
            return [n for n in checks if n not in tests] or checks
        return tests if tests and runners.failed_parts(self.output, self.jobs[tests[-1]]) else checks

    def _is_an_answer(self, blamed: list[Job], error: str) -> bool:
        """Whether the exit code is the "no" of a program such as grep, test or ls."""
        if _NOTHING_TO_DO.search(self.output) and not any(job.is_check for job in blamed):
            return True
        asks = self.jobs[-1].name in QUESTIONS or any(job.name in QUESTIONS for job in blamed)
        if all(job.only_looks for job in blamed):
            is_silent = not outputs.error_lines(self.output, named_only=True)
            return ((asks or is_silent) and self.code in (1, None) and not self._complains) or bool(
                _ABSENT.search(error)
            )
        # One that really fails says why.
        is_last = self.jobs[-1].name in QUESTIONS and self.code in (1, None)
        return is_last and not self._complains and not outputs.reports_failure(self.output)

    @cached_property
    def _complains(self) -> bool:
        programs = "|".join(re.escape(step.program) for step in self.line if step.program)
        return bool(re.search(rf"(?m)^(?:{programs}|fatal): |^Traceback|Permission denied$", self.output))

    def _of_no_error(self) -> Verdict:
        """Where a pipe or a later step hides the exit code, the output has to tell."""
        decides = decides_exit_code(self.line) if self.success else [False] * len(self.line)
        proven = [job for job, shown in zip(self.jobs, decides, strict=True) if shown] + list(self._echoed())
        hidden = [n for n in self.work if self.jobs[n] not in proven]
        checks = [n for n in hidden if self.jobs[n].is_check]
        if checks and outputs.ran_nothing(self.output):
            return Verdict("unknown")
        if hidden and outputs.reports_failure(self.output) and (checks or len(self.work) == 1):
            verdict = self._failure(self._likeliest(checks) or hidden, self._error())
            verdict.passed = [job for job in proven if not job.is_incidental]
            verdict.passed += [self.jobs[n] for n in hidden if self._says_so(self.jobs[n])]
            return verdict
        verdict = Verdict("ok" if self.success else "unknown")
        verdict.passed = [job for job in proven if not (job.is_check and outputs.ran_nothing(self.output))]
        for n in hidden:
            job, is_whole = self.jobs[n], self._shows_errors(n)
            if job.is_check and outputs.reports_pass(self.output) and is_whole:
                verdict.passed.append(job)
            elif not job.is_check and self.success is not None and not self._complains:
                (verdict.passed if self._says_so(job) else verdict.quiet).append(job)
            elif is_whole and self.success is not None and (not job.runs_tests or self._drops_passes(n)):
                verdict.quiet.append(job)
        piped_to = {job for job, step in zip(self.jobs, self.line, strict=True) if step.after == "|"}
        verdict.passed = [
            x for x in verdict.passed if x.name != "echo" and not (x.only_looks and x in piped_to)
        ]
        return verdict

    def _says_so(self, job: Job) -> bool:
        proof = {"git commit": r"^\[.+ [0-9a-f]{7,}\] ", "git push": r"\S -> \S", "gh pr create": r"/pull/\d"}
        return job.name in proof and bool(re.search(proof[job.name], self.output, re.MULTILINE))

    def _echoes(self) -> Iterator[int]:
        """The steps whose `echo` appears in the output, with 0 for an exit code."""
        for n, step in enumerate(self.line):
            text = " ".join(step.words[1:]).strip().replace("$?", "0") if step.program == "echo" else ""
            if text and f"\n{text}\n" in f"\n{self.output}\n":
                yield n

    def _echoed(self) -> Iterator[Job]:
        """The jobs that `&& echo done` or `; echo $?` has shown to pass."""
        for n in self._echoes() if self.work else ():
            if n and (self.line[n].after == "&&" or "$?" in " ".join(self.line[n].words)):
                yield from self._shown_by(n - 1)

    def _shown_by(self, last: int) -> list[Job]:
        """The jobs that have passed if the line up to this step has."""
        decides = decides_exit_code(self.line[: last + 1])
        return [
            job for job, shown in zip(self.jobs, decides, strict=False) if shown and not job.is_incidental
        ]

    def _filters(self, n: int) -> list[Step]:
        return list(takewhile(lambda step: step.after == "|", self.line[n + 1 :]))

    def _shows_errors(self, n: int) -> bool:
        """Whether a failure of this step would have come through its pipe."""
        return not self.line[n].writes and all(map(self._lets_errors_pass, self._filters(n)))

    def _lets_errors_pass(self, step: Step) -> bool:
        words = " ".join(step.words[1:])
        if step.program == "head":
            count = re.search(r"\d+", words)
            return self.output.strip().count("\n") + 1 < (int(count[0][:9]) if count else 10)
        if step.program in ("grep", "egrep", "rg"):
            return _inverts(step) != bool(re.search("FAIL|fail", words))
        return step.program in ("cat", "tail", "tee")

    def _drops_passes(self, n: int) -> bool:
        return any(step.program in ("grep", "egrep", "rg") for step in self._filters(n))

    def _failure(self, blamed: list[int], error: str) -> Verdict:
        self.blamed, failed = blamed, list(dict.fromkeys(self.jobs[n] for n in blamed))
        runner = next((job for job in reversed(failed) if job.runs_tests), failed[0])
        parts = runners.failed_parts(self.output, runner) if not runner.is_incidental else []
        missing = failed[0].program if _missing_program(error) == failed[0].program else None
        is_a_slip = (
            _OF_THE_SHELL.match(error)
            or _OF_THE_HOST.search(self.output[:300])
            or _FOR_ANOTHER_MACHINE.search(self.output)
            or error.startswith("env: ")
            or (_missing_program(error) and not runner.is_check)
            or all(job.is_incidental or job.is_trial or job.is_git_chore for job in failed)
            or any(step.program == "for" for step in self.line[: blamed[0]])
        )
        is_vague = "--- FAIL: " in self.output and (not parts or parts[-1].targets == runner.targets)
        vague = "go test" if is_vague and not runner.tests else None
        return Verdict("failed", error, failed, parts, missing=missing, runner=vague, look_up=bool(is_a_slip))


def _digest(words: list[str]) -> int:
    return zlib.crc32(" ".join(words).encode())


def _inverts(grep: Step) -> bool:
    return any(re.fullmatch(r"-[a-zA-Z]*v[a-zA-Z]*", word) for word in grep.words)


def _missing_program(error: str) -> str | None:
    found = _NO_PROGRAM.search(error)
    return found[1] or found[2] if found else None
