"""Reading a shell command line without running it: its steps, and each one's program and subcommand."""

import posixpath
import re
import shlex
from dataclasses import dataclass, field
from functools import lru_cache

from smithd.text import one_line

COMMAND_WIDTH = 120
# A longer command is a file's text or a script, whose start says what it does.
MAX_COMMAND = 20_000

_TOKEN = re.compile(
    r"""\#[^\n]*
      | (?P<redirect>(?:\d|&)?(?:<<<|<<-?|>>|[<>]&|[<>]))
      | (?P<joiner>&&|\|\||\|&?|[;&\n()])
      | (?P<word>(?:
            "\$\(cat\ <<-?\ ?['"]?(?P<mark>\w++)['"]?\n.*?\n\s*+(?P=mark)\s*+\)"
          | '[^']*+'? | "(?:\\.|[^"\\])*+"? | \$\([^()]*+\) | \\. | [^\s'"\\;&|()<>]
        )+)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*+)'|"((?:\\.|[^"\\])*+)"|\\(.)""", re.DOTALL)
_CAT_HEREDOC = re.compile(r'"\$\(cat <<[^\n]*\n(.*)\n[^\n]+\n\s*\)"', re.DOTALL)
_ASSIGNMENT = re.compile(r"\w+=")
_LONG_CD = re.compile(r"^cd [/~][^\s;&]{16,}(/[^\s/;&]+)")
_PLAIN_WORD = re.compile(r"[\w@%+=:,./~$*-]+")
_MESSAGE = re.compile(r""""\$\(cat <<-? ?['"]?(\w++)['"]?\n([^\n]*+)(?s:.*?)(?:\n\s*+\1\s*+\)"|\Z)""")
_PYTHON = re.compile(r"python[\d.]*")
_SUBCOMMAND = re.compile(r"[a-z][\w:.-]*")


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_KEYWORDS = names("{ } ! if then elif else while until do")
_SHELLS = names("bash dash sh zsh")
# Programs that only start another one.
_LAUNCHERS = names(
    "bunx env exec nice nohup npx sudo time timeout uvx "
    "bundle:exec mise:exec mise:x npm:exec pipenv:run pnpm:dlx pnpm:exec poetry:run uv:run"
)
_INTERPRETERS = _SHELLS | names("node perl php python ruby tsx")
_WITH_SUBCOMMANDS = names(
    "apt apt-get aws brew bun bundle cargo composer conda deno docker docker-compose dotnet flutter "
    "gcloud gh git go golangci-lint gradle gradlew helm just kubectl make mise mix mvn mvnw npm pip pip3 "
    "playwright pnpm podman poetry rails rake ruff rustup swift systemctl terraform uv yarn"
)
# Subcommands that have subcommands of their own.
_GROUPS = names(
    "bun:run docker:compose docker:container docker:image "
    "gh:issue gh:pr gh:run git:stash go:mod mise:run npm:run pnpm:run uv:pip yarn:run"
)
# Options ahead of a subcommand or a launched program that take the next word as their value.
_WITH_VALUE = names(
    "-C -c -f -n -u --cwd --directory --extra --filter --group --prefix --project --python --with"
)


@dataclass
class Step:
    """One program with its arguments. `after` is the operator before it, `writes` where output is sent."""

    words: list[str] = field(default_factory=list)
    after: str = ""
    writes: list[str] = field(default_factory=list)
    input: str = ""
    # The variables and launchers that stood before the program.
    lead: list[str] = field(default_factory=list)

    @property
    def variables(self) -> list[str]:
        return [word for word in self.lead if _ASSIGNMENT.match(word)]

    @property
    def program(self) -> str:
        return _program(self.words[0]) if self.words else ""

    @property
    def edits_in_place(self) -> bool:
        return self.program == "sed" and any(word.startswith(("-i", "--in-")) for word in self.words)


def steps(command: str) -> list[Step]:
    """The programs that a command line runs, without launchers such as `sudo`, `npx` or `bash -c`."""
    found = []
    for step in _split(command[:MAX_COMMAND]):
        words, step.words = step.words, _launched(step.words)
        step.lead = [word for word in words[: len(words) - len(step.words)] if word not in _KEYWORDS]
        script = _inline_script(step)
        inner = steps(script) if script else []
        if inner:
            inner[0].after = step.after
            inner[-1].writes += step.writes
        found += inner or [step]
    return found


def command_line(command: str) -> str:
    """A command on one line, without the text of a here-document, or a long `cd` that would fill it."""
    command = _MESSAGE.sub(r'"\2"', command[:MAX_COMMAND])
    start, heredoc, rest = command.partition("<<")
    if "\n" in rest:
        command = start + heredoc + rest.partition("\n")[0] + " …"
    start = _LONG_CD.sub(r"cd …\1", command.strip()[: COMMAND_WIDTH * 8])
    return one_line(start.replace("\\\n", " ").replace("\n", " ⏎ "), COMMAND_WIDTH)


def written_out(step: Step) -> str:
    """A step as one would type it, without what leads up to it or takes its output."""
    words = [*(word for word in step.variables if "/" not in word), *step.words]
    return " ".join(word if _PLAIN_WORD.fullmatch(word) else shlex.quote(word) for word in words)


def signature(step: Step) -> tuple[str, list[str]]:
    """A step's program and subcommand, such as `git push` or `npm run build`, and the words after them."""
    name, rest = step.program, step.words[1:]
    if name in _INTERPRETERS and rest and not rest[0].startswith("-"):
        return f"{name} {posixpath.basename(rest[0])}", rest[1:]
    expects_subcommand = name in _WITH_SUBCOMMANDS
    while expects_subcommand:
        words = _without_options(rest)
        if not words or not _SUBCOMMAND.fullmatch(words[0]):
            break
        expects_subcommand = f"{name}:{words[0]}" in _GROUPS
        name, rest = f"{name} {words[0]}", words[1:]
    return name, rest


def decides_exit_code(steps: list[Step]) -> list[bool]:
    """For each step, whether the line's exit code 0 shows that it passed. `| tail` or `; echo` hides that."""
    decides = [False] * len(steps)
    piped, pipes_hide = False, not any(step.program == "set" and "pipefail" in step.words for step in steps)
    for index in reversed(range(len(steps))):
        after = steps[index].after
        decides[index] = not piped and after != "||"
        piped = after == "|" and pipes_hide
        if after not in ("&&", "|"):
            break
    return decides


def _split(command: str) -> list[Step]:
    found: list[Step] = []
    step, redirect, position = Step(), "", 0
    heredocs: list[tuple[Step, str]] = []
    while token := _TOKEN.search(command, position):
        position = token.end()
        if token["redirect"]:
            redirect = token["redirect"]
        elif token["joiner"]:
            if token["joiner"] == "\n":
                for reader, mark in heredocs:
                    reader.input, position = _heredoc(command, position, mark)
                heredocs.clear()
            if step.words or step.writes:
                found.append(step)
                step = Step(after=";")
            if token["joiner"] in ("&&", "||", "|", "|&"):
                step.after = token["joiner"].replace("|&", "|")
        elif token["word"] and token["word"] != "\\\n":
            word = _unquoted(token["word"])
            if redirect in ("<<", "<<-"):
                heredocs.append((step, word))
            elif redirect.endswith(">"):
                step.writes.append(word)
            elif not redirect:
                step.words.append(word)
            redirect = ""
    return [*found, step] if step.words or step.writes else found


def _heredoc(command: str, start: int, mark: str) -> tuple[str, int]:
    """The text of a here-document, and where the command goes on."""
    end = re.compile(rf"^\t*{re.escape(mark)}$", re.MULTILINE).search(command, start)
    return (command[start : end.start()], end.end()) if end else (command[start:], len(command))


def _unquoted(word: str) -> str:
    if heredoc := _CAT_HEREDOC.fullmatch(word):
        return heredoc[1]
    return _QUOTED.sub(lambda part: part[1] or part[3] or re.sub(r'\\(["\\$`])', r"\1", part[2] or ""), word)


@lru_cache(4096)
def _program(word: str) -> str:
    name = posixpath.basename(word)
    return "python" if _PYTHON.fullmatch(name) else name


def _without_options(words: list[str]) -> list[str]:
    start = 0
    while start < len(words) and words[start].startswith(("-", "+")):
        start += 2 if words[start] in _WITH_VALUE else 1
    return words[start:]


def _launched(words: list[str]) -> list[str]:
    while words:
        program, second = _program(words[0]), "".join(words[1:2])
        if words[0] in _KEYWORDS or _ASSIGNMENT.match(words[0]):
            words = words[1:]
        elif program in _LAUNCHERS:
            words = _without_options(words[1:])[1 if program == "timeout" else 0 :]
        elif f"{program}:{second}" in _LAUNCHERS or (program, second) == ("python", "-m"):
            words = _without_options(words[2:])
        else:
            break
    return words


def _inline_script(step: Step) -> str | None:
    """The script of `bash -c SCRIPT`."""
    if step.program in _SHELLS and len(step.words) > 2 and re.fullmatch(r"-[a-z]*c", step.words[1]):
        return step.words[2]
    return None
