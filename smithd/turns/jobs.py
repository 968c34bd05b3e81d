"""What a step of a command line is for, and whether two steps do the same."""

import re
from dataclasses import dataclass
from difflib import get_close_matches

from smithd.turns.shell import Step, names, signature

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
_FILTERS = names("awk cut jq sed sort tr tree uniq")
# These leave everything as it was, unless an option or a redirection says otherwise.
_HARMLESS = (_LOOK_UPS | _CHORES | _FILTERS) - {".", "export", "git add", "mkdir", "pkill", "source"}


@dataclass(frozen=True)
class Job:
    """What a step does: its program and subcommand, its operands, and the values of its long options."""

    name: str
    operands: frozenset[str] = frozenset()
    settings: frozenset[str] = frozenset()

    @property
    def is_question(self) -> bool:
        return self.name in _QUESTIONS

    @property
    def is_look_up(self) -> bool:
        return self.name in _LOOK_UPS

    @property
    def is_check(self) -> bool:
        """Whether it tests, lints or builds."""
        return bool(_CHECK.search(self.name)) and not self.is_question

    @property
    def is_incidental(self) -> bool:
        """Whether it only prepares, handles files or looks around."""
        return self.name in _QUESTIONS | _CHORES | _FILE_TOOLS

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


def only_looks(steps: list[Step]) -> bool:
    """Whether a command line changes nothing and checks nothing."""
    return bool(steps) and all(
        job(step).name in _HARMLESS
        and not step.edits_in_place
        and not (step.program == "find" and "-delete" in step.words)
        and set(step.writes) <= {"/dev/null"}
        for step in steps
    )


def culprit(steps: list[Step], error: str) -> Job:
    """The job of a failed command line that its error names, or else the last that does real work."""
    jobs = [job(step) for step in steps]
    main = [each for each in jobs if each in main_jobs(steps, jobs)]
    return next((each for each in main if each.name in error), main[-1])


def main_jobs(steps: list[Step], jobs: list[Job]) -> list[Job]:
    """The jobs that a command line is run for: no chores, no filters of output, no looking around."""
    work = [each for step, each in zip(steps, jobs, strict=True) if step.after != "|"]
    work = [each for each in work if each.name not in _CHORES] or jobs
    return [each for each in work if each.name not in _FILE_TOOLS | _QUESTIONS] or work
