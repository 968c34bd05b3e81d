"""What a command's output tells: whether it failed, with which error, and in which tests."""

import re
from collections.abc import Container, Iterator
from itertools import chain

from smithd.text import one_line, printable

ERROR_WIDTH = 160
# How much of each end of an output is read.
OUTPUT_ENDS = 8_000

# A task runner such as mise puts the task's name before each line.
_TASK = re.compile(r"^\[[a-z][\w:-]*\] ", re.MULTILINE)
_FAILED_TASK = re.compile(r"^(\[[\w:-]+\] )ERROR task failed", re.MULTILINE)
_LOCATED = r"^(?:vet: )?\S+\.\w{1,5}:\d+:\d+: (?!warning|note)"
# What a test runner or compiler prints only when it fails.
_FAILED = re.compile(
    r"(?<![\w.:=-])[1-9]\d* (?:failed|failing|failures?|errors?)(?:[,.)]| in \d|$| \|)|^[1-9]\d* issues:"
    r"|^[ \t]*(?:--- )?FAIL(?:ED)?\b|^(?:error(?:\[\w+\])?|fatal|panic):|\berror TS\d|^npm (?:ERR!|error)"
    r"|\bBUILD FAIL(?:ED|URE)\b|^Build FAILED|^Failed! |^(?:│ )Error: |^ERROR: failed to "
    rf"|^make.{{0,6}}: \*\*\*|^ERROR task failed|command not found|{_LOCATED}",
    re.MULTILINE,
)
# What one prints only when it passes.
_PASSED = re.compile(
    r"^ok\s+\S+\s+(?:[\d.]+s|\(cached\))(?! \[no tests)|\b[1-9]\d* (?:passed|passing)\b|^0 issues|^PASS$"
    r"|^OK\b|^All checks passed|^Success: no issues|\bBUILD SUCCESS|^Build succeeded|^Passed! |\b0 failures\b"
    r"|^[^\w\n]*fail 0$|^[ \t]*Finished .* in \d|Compiled successfully|\bbuilt in \d"
    r"|^DONE [1-9]\d* tests(?:, \d+ skipped)? in",
    re.MULTILINE,
)
_RAN_NOTHING = re.compile(r"no tests (?:to run|ran|found)|running 0 tests|Ran 0 tests", re.IGNORECASE)
# What a program prints around any of its errors. Matching from the start is several times quicker.
_BOILERPLATE = re.compile(
    r"^(?:(?:Error: )?Exit code:? \d+|(?:Command|Process) exited with code \d+|exit status \d+|FAIL|PASS"
    r"|\d+ issues?[:.]|\* [\w-]+: \d+|Traceback \(most recent call last\):|goroutine \d+ \[.*|\W+"
    r"|(?:\w+ )?ERROR (?:task failed|Run with --verbose.*|\S+ exited with .*)|error: (?:task|build) failed)$"
    r"|^(?:FAIL|ok|\?)\s+\S+\s+(?:[\d.]+s|\[[a-z ]+\]|\(cached\))|^# \S+(?: \[\S+\])?$"
    r"|^hint:|^=== [A-Z]+ |^--- PASS"
    r"|^error: (?:could not compile|aborting due to|failed to push some refs|test failed, to rerun"
    r"|subprocess-exited-with-error)|^make.{0,6}: \*\*\* .*Error \d+$"
    r"|.*[Cc]ommand failed with exit code \d+"
    r"|^npm (?:ERR!|error)(?:$| A complete log| code \d| command failed| Lifecycle script| path | errno )"
    r"|^Shell cwd was reset|^Total output lines|^fatal: Could not read from remote|^\S+: too many errors$"
    r"|^[= ]*(?:Tests?:? +|Test Suites: +|Found )?\d+ (?:failed|failing|errors?)\b"
    r"|^collect2: error|^test \S+ \.\.\. FAILED$|.*did not complete successfully|^\[ERROR\] Tests run:"
    r"|^test result: |^FAILED \(|^ELIFECYCLE"
    r"|^\S+:\d+(?::\d+)?: (?:warning|note):|^go: downloading |^\$ |^Finished in |^FAIL\s+\[|^exit status \d"
)
# Lines that name an error, the most telling kinds first.
_ERROR_LINES = [
    re.compile(
        r"^E {2,}\S|^(?:\S+ ){0,3}[\w.]*(?:Error|Exception)(?::| \[)|^! \[(?:remote )?rejected\]|^CONFLICT \("
        r"|.*undefined reference to|^(?:#\d+ [\d.]+ )?E: "
        rf"|^(?:\S+ ){{0,3}}(?i:(?:error|fatal|panic)(?:\[\w+\]| \w*\d+)?:)|{_LOCATED}"
    ),
    re.compile(r".*(?:\b(?:FAIL|FAILED|ERROR)\b|panicked at)|^level=error|^(?:\(eval\)|zsh|bash|sh):"),
    re.compile(
        r"(?i).*\b(?:error|failed|cannot|can't|could not|unable to|not found|no such|denied|not permitted"
        r"|timed out|unknown|invalid|not allowed|ignored by|please)\b"
    ),
]
_HEADING = re.compile(
    r"● (?P<jest>(?!Console).+)|thread '(?P<cargo>.+)'(?: \(\d+\))? panicked at \S+:$|Error Message:$"
)
_VALUE = re.compile(r"(?:Expected|Received|Actual|left|right)[\w ]*: ")
_GO_TEST = re.compile(r"--- FAIL: (\S+)")
_GO_REMARK = re.compile(r"\w+\.go:\d+: \S|Error: ")


def output_ends(output: str) -> str:
    if len(output) > 2 * OUTPUT_ENDS:
        output = f"{output[:OUTPUT_ENDS]}\n{output[-OUTPUT_ENDS:]}"
    output = printable(output.replace("\r", "\n"))
    if failed := _FAILED_TASK.search(output):
        lines = output.split("\n")
        output = "\n".join(line for line in lines if line.startswith(failed[1]) or not _TASK.match(line))
    return _TASK.sub("", output)


def reports_failure(output: str) -> bool:
    """All of these take what `output_ends` gives."""
    return bool(_FAILED.search(output))


def reports_pass(output: str) -> bool:
    return bool(_PASSED.search(output))


def ran_nothing(output: str) -> bool:
    return bool(_RAN_NOTHING.search(output)) and not reports_pass(output.replace("PASS\n", ""))


def error_line(output: str, echoed: Container[str] = ()) -> str:
    """The line that best names the error, or else the last. What the command line has `echoed` is none."""
    lines = [line for line in _lines(output) if line not in echoed]
    verdicts = (line for line in lines if re.search(r"^FAIL\s+\w|\d fail", line))
    return one_line(next(chain(_naming(lines), verdicts, _telling(lines)[-1:]), ""), ERROR_WIDTH)


def error_lines(output: str, named_only: bool = False) -> list[str]:
    """All lines of the most telling kind that the output has, or else its last few. None is boilerplate."""
    lines = _lines(output)
    return _naming(lines) or ([] if named_only else _telling(lines)[:-4:-1])


def _lines(output: str) -> list[str]:
    return [stripped[: ERROR_WIDTH * 2] for line in output.splitlines() if (stripped := line.strip())]


def _telling(lines: list[str]) -> list[str]:
    return [line for line in lines if not _BOILERPLATE.match(line)]


def _naming(lines: list[str]) -> list[str]:
    if of_tests := list(_of_go_tests(lines)):
        return of_tests
    if of_tests := list(_of_assertions(lines)):
        return of_tests
    telling = _telling(lines)
    for pattern in _ERROR_LINES:
        if named := [re.sub(r"^E {2,}", "", line) for line in telling if pattern.match(line)]:
            return named
    return []


def _of_assertions(lines: list[str]) -> Iterator[str]:
    """Errors that take several lines: a heading, and what was expected and found."""
    for number, line in enumerate(lines):
        if heading := _HEADING.match(line):
            following = lines[number + 1 : number + 6]
            values = [each for each in following if _VALUE.match(each)][:2]
            said = [] if heading["jest"] and values else following[:1]
            yield "; ".join([heading["jest"] or heading["cargo"] or "", *said, *values]).removeprefix("; ")


def _of_go_tests(lines: list[str]) -> Iterator[str]:
    """A failed test's last remark is its error. That follows the verdict, or with -v precedes it."""
    remarks: dict[str, str] = {}
    failed, test = [], ""
    for line in lines:
        if verdict := _GO_TEST.match(line):
            failed.append(test := verdict[1])
        elif line.startswith("=== "):
            test = line.split()[-1]
        elif line.startswith(("--- ", "ok ", "FAIL")):
            test = "" if failed else test
        elif line.startswith("panic: ") or (
            _GO_REMARK.match(line) and "panic: " not in remarks.get(test, "")
        ):
            remarks[test] = line
    return (remarks[test] for test in [*failed, ""] if failed and test in remarks)
