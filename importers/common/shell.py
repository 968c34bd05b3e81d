"""What a shell command is, and whether it only prints files."""

import re
import shlex
from typing import Any

from smithd.turns.shell import MAX_COMMAND, steps

_SHELLS = {"bash", "dash", "fish", "ksh", "sh", "zsh", "cmd", "powershell", "pwsh"}
_RUN_FLAG = re.compile(r"-[il]*c|-command|/c", re.IGNORECASE)
_PRINTERS = ("cat", "head", "tail", "nl", "sed", "bat", "less", "more")
# This runs on every call of an import, so only a command that starts with a printer is taken apart.
_START = re.compile(rf"(?:cd [^;&|\n]*+[;&\s]++)*+(?:{'|'.join(_PRINTERS)}) ")
# Output that goes elsewhere, and input that comes from other than a file.
_NOT_JUST_PRINTING = re.compile(r"[<>`]|\$\(")
_QUIETED_ERRORS = re.compile(r"2>(?:&1|\s*/dev/null)")
_LINE_RANGES = re.compile(r"(?:(?:[\d$]+|/[^/]*/)(?:,(?:\+?[\d$]+|/[^/]*/))?p;?\s*)+")


def typed_command(command: Any) -> str | None:
    """A command as a person would type it, from a string or a list of arguments."""
    if isinstance(command, str):
        return command or None
    if not command or not isinstance(command, list) or not all(isinstance(word, str) for word in command):
        return None
    program = re.split(r"[/\\]", command[0])[-1].lower().removesuffix(".exe")
    if program in _SHELLS and len(command) >= 3 and _RUN_FLAG.fullmatch(command[-2]):
        return str(command[-1]) or None
    return shlex.join(command)


def printed_files(command: str) -> list[str]:
    """The files that a command prints, if it does nothing else."""
    if len(command) > MAX_COMMAND or not _START.match(command):
        return []
    command = _QUIETED_ERRORS.sub("", command)
    if _NOT_JUST_PRINTING.search(command):
        return []
    files: list[str] = []
    folder = ""
    for step in steps(command):
        program, arguments = step.program, step.words[1:]
        operands = [word for word in arguments if not word.startswith(("-", "+")) and not word.isdigit()]
        if program == "cd" and len(operands) == 1:
            folder = within(folder, operands[0])
            continue
        if program not in _PRINTERS:
            return []
        if program == "sed":
            options = [word for word in arguments if word.startswith("-")]
            if options != ["-n"] or not operands or not _LINE_RANGES.fullmatch(operands.pop(0)):
                return []
        files += [within(folder, operand) for operand in operands]
    return list(dict.fromkeys(files))


def within(folder: str | None, path: str) -> str:
    """A path as seen from outside `folder`. It may be another system's, so nothing is looked up."""
    if not folder or path.startswith(("/", "~", "\\", "$")) or path[1:2] == ":":
        return path
    return folder.rstrip("/") + "/" + path.removeprefix("./")
