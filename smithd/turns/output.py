"""Finding the error in a command's output."""

import re

from smithd.text import one_line, printable

ERROR_WIDTH = 160
# How much of each end of an output is searched for its error.
OUTPUT_ENDS = 8_000

# What a test runner or compiler prints only when it fails.
_FAILED = re.compile(
    r"\b[1-9]\d* (?:failed|failing|failures?|errors?)\b|^(?:--- )?FAIL(?:ED)?\b|^(?:error(?:\[\w+\])?|fatal):"
    r"|\berror TS\d|^npm (?:ERR!|error)|^make.{0,6}: \*\*\*|command not found",
    re.MULTILINE,
)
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


def output_ends(output: str) -> str:
    if len(output) > 2 * OUTPUT_ENDS:
        output = f"{output[:OUTPUT_ENDS]}\n{output[-OUTPUT_ENDS:]}"
    return printable(output.replace("\r", "\n"))


def reports_failure(output: str) -> bool:
    return bool(_FAILED.search(output_ends(output)))


def error_line(output: str) -> str:
    """The line of a failed command's output that best names the error, or else its last."""
    named, lines = _naming(output)
    return one_line("".join(named[:1] or lines[-1:]), ERROR_WIDTH)


def error_lines(output: str) -> list[str]:
    """All lines of the most telling kind that the output has, or else its last few."""
    named, lines = _naming(output)
    return named or lines[:-4:-1]


def names_an_error(output: str) -> bool:
    return reports_failure(output) or any(map(_ERROR_LINES[0].search, output_ends(output).splitlines()))


def _naming(output: str) -> tuple[list[str], list[str]]:
    """The lines that name the error, and all that say anything."""
    lines = [line.strip()[: ERROR_WIDTH * 2] for line in output_ends(output).splitlines()]
    lines = [line for line in lines if line and not _EXIT_CODE.fullmatch(line)]
    lines = [line for line in lines if not _BOILERPLATE.search(line)] or lines
    for pattern in _ERROR_LINES:
        if named := [re.sub(r"^E {2,}", "", line) for line in lines if pattern.search(line)]:
            return named, lines
    return [], lines
