"""What a step of a command line is for, and whether one job's passing speaks for another."""

import posixpath
import re
import zlib
from difflib import get_close_matches
from functools import lru_cache

from msgspec import Struct

from smithd.turns import programs
from smithd.turns.shell import Step, signature

_LONGEST_WORD = 200


class Job(Struct, frozen=True, omit_defaults=True):
    """What a step does. `operands` are the targets that no option takes. The session's `folder` is empty."""

    name: str
    targets: tuple[str, ...] = ()
    operands: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    skips: tuple[str, ...] = ()
    folder: str = ""
    # A check's options of unknown effect.
    options: tuple[str, ...] = ()

    @property
    def program(self) -> str:
        return self.name.partition(" ")[0]

    @property
    def is_check(self) -> bool:
        """Whether it tests, lints or builds."""
        return _is_check(self.name)

    @property
    def runs_tests(self) -> bool:
        return bool(programs.TESTS.search(self.name))

    @property
    def only_looks(self) -> bool:
        return (
            self.name in programs.LOOK_UPS
            or self.name in programs.CHORES
            or bool(programs.LOOKING.search(self.name))
        )

    @property
    def is_incidental(self) -> bool:
        """Whether it only prepares, handles files or looks around."""
        return self.only_looks or self.name in programs.FILE_TOOLS

    @property
    def delivers(self) -> bool:
        return self.name in programs.WHOLE or bool(programs.DELIVERS.search(self.name))

    @property
    def is_git_chore(self) -> bool:
        """Whether it only gets around in a repository, as `git checkout` does."""
        return self.program == "git" and self.name not in programs.WHOLE and self.name != "git clone"

    @property
    def is_trial(self) -> bool:
        """Whether it runs a throwaway script, or runs in a temporary folder."""
        is_temporary = any(map(programs.TEMPORARY.match, (self.folder, *self.operands[:1])))
        return self.name in programs.INTERPRETERS or is_temporary

    def covers(self, failed: "Job") -> bool:
        """Whether this job's passing shows that one which failed would now pass."""
        return self.may_cover(failed) and set(self.options) <= set(failed.options)

    def may_cover(self, failed: "Job") -> bool:
        """The same, but for options that may have narrowed it."""
        skips = set(self.skips) - ({programs.NO_RACES} if self.name != failed.name else set())
        # A build needs none of the tests that are skipped.
        return self.repeats(failed) and (skips <= set(failed.skips) or failed.name in programs.BUILDS)

    def repeats(self, failed: "Job") -> bool:
        """The same, but for what it was told to skip."""
        if self.name != failed.name and failed.name not in programs.IMPLIES.get(self.name, ()):
            return False
        # More features only add to what is built, while another platform replaces it.
        extra = {each for each in self.settings if each not in failed.settings and each.startswith("+")}
        if {*self.settings} - extra != {*failed.settings} or not _same_place(self.folder, failed.folder):
            return False
        if failed.is_check:
            return self._reaches(failed) and (failed.name in programs.BUILDS or self._selects(failed))
        if (
            self.name in programs.LOOK_UPS
            or self.name in programs.FILE_TOOLS
            or self.name in programs.INTERPRETERS
        ):
            return set(failed.targets) <= set(self.targets)
        if programs.FETCHES.search(self.name) and self.targets and failed.operands:
            # Another package shows nothing, unless it is the same one under its right name.
            old, mine = failed.operands[0].lower(), [target.lower() for target in self.targets]
            return bool(get_close_matches(old, mine)) or any(old in new for new in mine)
        return set(failed.operands) <= set(self.targets)

    def _reaches(self, failed: "Job") -> bool:
        return all(any(map(self._holds, self.targets, [old] * len(self.targets))) for old in failed.targets)

    def _holds(self, target: str, part: str) -> bool:
        """A Go package is one folder unless `/...` follows, and its output names it by its import path."""
        if self.program not in ("go", "golangci-lint"):
            return target in (".", part) or part.startswith((f"{target}/", f"{target}::"))
        if target.endswith("..."):
            return target == "..." or f"/{target.removesuffix('...')}" in f"/{part}/"
        return f"/{part}".endswith(f"/{target}") or target.endswith(f"/{part}")

    def _selects(self, failed: "Job") -> bool:
        if not self.tests:
            return True
        return bool(failed.tests) and all(any(mine in old for mine in self.tests) for old in failed.tests)


@lru_cache(1024)
def _is_check(name: str) -> bool:
    return bool(programs.CHECK.search(name)) and not (
        name.startswith("git ") or name in programs.LOOK_UPS or programs.LOOKING.search(name)
    )


def _same_place(one: str, other: str) -> bool:
    """Some agents' shells stay in a subfolder that an earlier command has changed to."""
    return one == other or (not (one and other) and not (one + other).startswith(("/", "~", "..", "$")))


def job(step: Step, folder: str = "") -> Job:
    name, arguments = signature(step)
    name = re.sub(r"^(bun|mise|npm|pnpm|yarn) run ", r"\1 ", name)
    arguments = arguments[1:] if name == "vitest" and arguments[:1] == ["run"] else arguments
    name = re.sub(r"^(gradle|mvn)w", r"\1", name)
    if name == "gradle" and (task := next((word for word in arguments if word.startswith(":")), None)):
        project, _, goal = task.rpartition(":")
        name, arguments = f"gradle {goal}", [project.strip(":") or ".", *(x for x in arguments if x != task)]
    if name.startswith(("gradle clean", "mvn clean")) and arguments and not arguments[0].startswith("-"):
        name, arguments = name.replace("clean", arguments[0]), arguments[1:]
    arguments = [programs.SHORT_OPTIONS.get((name.partition(" ")[0], word), word) for word in arguments]
    # Before a value, `--version` chooses one.
    if idle := programs.IDLE.intersection(arguments) or {"--version"}.intersection(arguments[-1:]):
        return Job(f"{name} {min(idle)}")
    if name in programs.INTERPRETERS:
        return Job(name, (str(zlib.crc32(" ".join([*arguments, step.input]).encode())),))
    is_check = _is_check(name)
    skips = [word for word in arguments if word in programs.SKIPS_ALONE or (word, name) == ("-c", "go test")]
    skips += [programs.NO_RACES] if name == "go test" and "-race" not in arguments else []
    targets, tests, settings, operands = list[str](), list[str](), list[str](), list[str]()
    for option, value in _options([*step.variables, *arguments], len(step.variables), name):
        if option in programs.SETS:
            settings.append(f"+{value}" if option.endswith(("tags", "features")) else value)
        elif option in programs.SKIPS:
            skips.append(value)
        elif is_check and option in programs.SELECTS:
            tests += _chosen(value)
        elif name in programs.WHOLE or value.isdigit() or len(value) > _LONGEST_WORD or option.isupper():
            continue
        elif not is_check:
            targets.append(value)
            operands += [] if option else [value]
        elif name == "cargo test" and not option:
            tests.append(value)
        elif option not in programs.TAKES_A_VALUE and (
            not option.startswith("--") or re.search(r"[/.]", value)
        ):
            targets.append(posixpath.normpath(value))
    if is_check and not targets:
        targets = ["..." if name.startswith("golangci-lint") else "."]
    known = programs.SELECTS | programs.SETS | programs.SKIPS | programs.SKIPS_ALONE
    flags = (word.partition("=")[0] for word in arguments if is_check and word.startswith("-"))
    return Job(
        name=name,
        targets=(*dict.fromkeys(targets),),
        operands=(*operands,),
        tests=(*tests,),
        settings=(*sorted(settings),),
        skips=(*skips,),
        folder=folder,
        options=tuple(
            flag for flag in flags if flag not in known and not programs.HARMLESS_OPTION.fullmatch(flag)
        ),
    )


def _options(words: list[str], variables: int, name: str) -> list[tuple[str, str]]:
    """Each value with the option or variable that it may belong to. Go's options may have two dashes."""
    found, before = [], ""
    for index, word in enumerate(words):
        if index < variables or word.startswith("-"):
            option, equals, value = word.partition("=")
            option = option.replace("--", "-") if name.startswith("go ") else option
            before = "" if equals or (option, name) == ("-c", "go test") else option
            found += [(option if index >= variables else option.upper(), value)] if value else []
        elif word:
            # A short option that is not known to take a value is a flag.
            takes = (
                before.startswith("--")
                or before in programs.SELECTS | programs.SETS | programs.SKIPS | programs.TAKES_A_VALUE
            )
            found.append((before if takes and before != "--" else "", word))
            before = ""
    return found


def _chosen(pattern: str) -> list[str]:
    """The names in a pattern of tests. One that is more than a list of names matches only itself."""
    plain = re.fullmatch(r"\^?\((.*)\)\$?", pattern)
    parts = [
        part.strip("^$ ").removesuffix(".*") for part in re.split(r"\|| or ", plain[1] if plain else pattern)
    ]
    return parts if all(re.fullmatch(r"[\w/:-]+", part) for part in parts) else [pattern]


def jobs_of(steps: list[Step], home: str, workdir: str) -> list[Job]:
    """A job for each step, in the folder that it runs in. `home` is the session's."""
    found, folder = [], workdir
    for step in steps:
        if step.program in ("cd", "pushd"):
            folder = changed_to(step, folder)
        found.append(job(step, "" if not folder else _place(folder, home)))
    return found


def changed_to(step: Step, folder: str) -> str:
    """Where a `cd` leads."""
    goal = next((word for word in step.words[1:] if word and not word.startswith("-")), "~")
    return goal if goal.startswith(("~", "$")) else posixpath.join(folder, goal)


def _place(folder: str, home: str) -> str:
    # Whose home `~` is, the session's own folder tells.
    if folder.startswith("~") and (user := re.match(r"/(?:Users|home)/[^/]+|/root", home)):
        folder = user[0] + folder[1:]
    whole = posixpath.normpath(folder if folder.startswith(("~", "$")) else posixpath.join(home, folder))
    return "" if whole in (home, ".") else whole.removeprefix(f"{home}/") if home else whole


def changes_something(steps: list[Step], jobs: list[Job]) -> bool:
    """Whether a command line may have a part in a cure: it does more than look, check and format."""
    return any(
        step.edits_in_place
        or (step.program == "find" and "-delete" in step.words)
        or "--fix" in step.words
        or not set(step.writes) <= {"/dev/null"}
        or each.name in (".", "export", "git add", "kill", "mkdir", "pkill", "source", "touch")
        or not (each.only_looks or each.is_check or each.name in programs.FORMATTERS)
        for step, each in zip(steps, jobs, strict=True)
    )
