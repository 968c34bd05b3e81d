"""Which commands failed, and which of them later passed."""

import re
from itertools import islice

from smithd.model import Trace
from smithd.protocol.sessions import Failure
from smithd.text import one_line
from smithd.turns.jobs import Job, job, main_jobs
from smithd.turns.output import error_line, output_ends, reports_failure
from smithd.turns.shell import Step, decides_exit_code

COMMAND_WIDTH = 120
# A pass is compared with this many of its program's latest failures, which keeps the time linear.
COMPARED_FAILURES = 50


def command_line(command: str) -> str:
    """A command on one line, without the text of a here-document."""
    start, heredoc, rest = command.partition("<<")
    if "\n" in rest:
        command = start + heredoc + rest.partition("\n")[0] + " …"
    start = command.strip()[: COMMAND_WIDTH * 8]
    return one_line(start.replace("\\\n", " ").replace("\n", " ⏎ "), COMMAND_WIDTH)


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
                self._failed(command, frozenset(main_jobs(steps, jobs)), result)
            return
        # Where a pipe or a later step hides the exit code, the output has to tell.
        decides = decides_exit_code(steps)
        looks_failed = not all(decides) and reports_failure(result.content)
        hidden = {each for each, seen in zip(jobs, decides, strict=True) if looks_failed and not seen}
        for each in jobs:
            if each not in hidden:
                self._passed(command, each)
        if checks := {each for each in hidden if each.is_check}:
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
            look_up=all(each.is_look_up for each in jobs),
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


def _only_an_answer(steps: list[Step], jobs: list[Job], result: Trace) -> bool:
    """Whether the exit code is the "no" of a program such as grep, test or diff."""
    if result.metadata.get("exit_code", 1) != 1:
        return False
    if len(jobs) == 1 and "exit_code" in result.metadata:
        return jobs[0].is_question
    # Any step of the closing `&&` chain may have given the code, but one that really fails says why.
    start = len(steps) - 1
    while start and steps[start].after in ("&&", "|"):
        start -= 1
    if not any(each.is_question for each in jobs[start:]):
        return False
    output = output_ends(result.content)
    if not re.sub(r"^Exit code 1", "", output).strip():
        return True
    complaint = re.search(r"No such file or directory|Permission denied|^Traceback", output, re.MULTILINE)
    incidental = all(each.is_incidental for each in jobs[start:])
    return not complaint and (incidental or (jobs[-1].is_question and not reports_failure(result.content)))
