"""`smith diary`, with diarium's commands, flags and exit codes."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from smithd.cli import output
from smithd.cli.output import paint
from smithd.stdin import read_limited
from smithd.text import counted, one_line

if TYPE_CHECKING:
    from smithd.diary.chain import Entry
    from smithd.diary.diary import Diary

_new_key = click.option("--new-key", is_flag=True, help="Go on under another key than the chain's.")


class _LikeDiarium(click.Group):
    """An unknown command prints the help and exits 0, and wrong usage exits 1."""

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        return super().parse_args(
            context, arguments if arguments and arguments[0] in self.commands else ["--help"]
        )

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except click.UsageError as error:
            error.show()
            sys.exit(1)


@click.group(cls=_LikeDiarium)
def diary() -> None:
    """Keep one sealed lesson for each closed task, in ./diarium.

    \b
    Example:
      smith diary scan; smith diary status; smith diary write 12 lesson.txt
    """


def _here() -> "Diary":
    from smithd.diary.diary import Diary

    return Diary(Path.cwd(), output.tell)


def _index(here: "Diary") -> None:
    from smithd.diary.history import tell_the_daemon

    tell_the_daemon(here, output.tell)


@diary.command()
@output.json_option
def scan(as_json: bool) -> None:
    """Ask the trackers what has closed. A tracker's first scan only notes the time.

    \b
    Example:
      smith diary scan
    """
    found = (here := _here()).scan()
    _index(here)
    if as_json:
        output.print_json({"owed": {id: [debt.record() for debt in new] for id, new in found.items()}})
        return
    for id, new in found.items():
        click.echo(paint(f"{id}: {counted(len(new), 'new closure')}"))
        output.print_lines(f"  {one_line(debt.ref, 200)}  {one_line(debt.title, 100)}" for debt in new)
    if not found:
        output.tell("No tracker was asked. They are listed in diarium/settings.json.")


@diary.command()
@click.argument("namespace")
def track(namespace: str) -> None:
    """Owe an entry for each task that finishes in a namespace.

    That is for smith's own tasks, from now on.

    \b
    Example:
      smith diary track releases
    """
    _here().track(namespace)


@diary.command()
@click.argument("ref")
@click.option(
    "--kind", type=click.Choice(["done", "cancelled"]), default="done", help="How it closed (done)."
)
@click.option("--title", default="", help="What the task was.")
def closed(ref: str, kind: str, title: str) -> None:
    """Record by hand that a task owes an entry.

    \b
    Example:
      smith diary closed bd-a1 --title 'Fix the parser'
    """
    click.echo(paint(f"{ref} {'owes an entry' if _here().close(ref, kind, title) else 'is owed already'}."))


@diary.command()
@output.json_option
def status(as_json: bool) -> None:
    """List what is owed, oldest first. It exits 1 while anything is.

    \b
    Example:
      smith diary status
    """
    count, owed = (here := _here()).status()
    _index(here)
    if as_json:
        output.print_json({"entries": count, "cap": here.cap(), "owed": [debt.record() for debt in owed]})
    else:
        click.echo(f"entries: {count}, cap: {here.cap()}, owed: {len(owed)}")
        output.print_lines(
            "  " + one_line(f"{each.ref} ({each.kind}, {each.at}) {each.title}", 300) for each in owed
        )
    sys.exit(1 if owed else 0)


@diary.command()
@click.argument("ref")
def draft(ref: str) -> None:
    """Gather evidence for an entry from the task's sessions.

    \b
    Example:
      smith diary draft 12
    """
    from smithd.diary.history import evidence

    if not (record := evidence(here := _here(), ref)):
        output.tell(f"No session of this project is known to have worked on {ref}.")
        sys.exit(1)
    output.print_record(f"{here.rules().strip()}\n{record}")


@diary.command()
@click.argument("ref")
@click.argument("file", type=click.File("rb"))
@click.option("--nothing-learned", is_flag=True, help="Mark the entry as having no lesson.")
@_new_key
def write(ref: str, file: Any, nothing_learned: bool, new_key: bool) -> None:
    """Seal the text of FILE, or of stdin for -, as a task's entry.

    \b
    Example:
      smith diary write 12 lesson.txt
    """
    from smithd.diary.files import decoded

    text = decoded(read_limited(file, file.name, 1), file.name)
    entry = (here := _here()).write(ref, text, nothing_learned, new_key)
    _index(here)
    click.echo(f"Sealed diarium/{entry.name}\n{entry.hash}")


def _depth(context: click.Context, parameter: click.Parameter, text: str) -> int:
    if text != "all" and not text.isdecimal():
        raise click.BadParameter("give a number, or all")
    return 0 if text == "all" else int(text)


@diary.command()
@click.option("--depth", default="3", callback=_depth, metavar="N|all", help="How many entries (3).")
@output.json_option
def read(depth: int, as_json: bool) -> None:
    """Print the last entries, newest first. It checks no seal.

    \b
    Example:
      smith diary read --depth all
    """
    from smithd.diary.chain import Chain
    from smithd.errors import ConflictError

    chain = Chain(_here().folder)
    if as_json and (problems := chain.problems()):
        raise ConflictError(f"the chain is broken: {problems[0]}")
    for problem in chain.problems():
        output.tell(f"warning: the chain is broken: {problem}")
    if as_json:
        output.print_json([entry.document for entry in chain.entries[-depth:]])
    else:
        output.print_lines(line for entry in reversed(chain.entries[-depth:]) for line in _lines(entry))


def _lines(entry: "Entry") -> Iterator[str]:
    yield paint(one_line(f"{entry.time} {entry.ref}", 200), fg="yellow")
    yield from map(paint, entry.text.split("\n"))
    yield ""


@diary.command()
def render() -> None:
    """Print all entries as Markdown, oldest first. It checks nothing.

    \b
    Example:
      smith diary render > DIARY.md
    """
    from smithd import markdown
    from smithd.diary.chain import Chain

    for entry in Chain(_here().folder).entries:
        facts = markdown.literal(" · ".join(filter(None, (entry.name, entry.ref, entry.time))))
        click.echo(f"{markdown.contained(entry.text)}\n\n<sub>{facts}</sub>\n\n---\n")


@diary.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, path_type=Path))
@output.json_option
def verify(files: tuple[Path, ...], as_json: bool) -> None:
    """Check every seal and the chain. With FILES, only their seals. Any finding exits 1.

    \b
    Example:
      smith diary verify
    """
    from smithd.diary import judging
    from smithd.diary.chain import read_entry

    if files:
        entries = [read_entry(file) for file in files]
        verdict = judging.Verdict(
            len(files), None, [f"{each.name}: {each.fault}" for each in entries if each.fault], []
        )
        sound = [f"{each.name}: VALID:LIGHT, sealed by {each.key_id}" for each in entries if not each.fault]
    else:
        verdict = judging.verify(_here())
        whole = f"{verdict.entries} entries, every seal VALID:LIGHT, one chain up to {verdict.head}"
        sound = [] if verdict.findings else [whole if verdict.entries else "The diary is empty."]
    for warning in verdict.warnings:
        output.tell(f"warning: {warning}")
    if as_json:
        output.print_json(verdict._asdict())
    else:
        output.print_lines(map(paint, verdict.findings + sound))
    sys.exit(1 if verdict.findings else 0)


@diary.command()
@_new_key
def mend(new_key: bool) -> None:
    """Make one chain of a fork, as a git merge leaves it.

    \b
    Example:
      git merge feature && smith diary mend
    """
    from smithd.diary import judging

    sealed = judging.mend(here := _here(), new_key)
    _index(here)
    for entry in sealed:
        click.echo(f"Sealed again as diarium/{entry.name}")
    click.echo("The old files are in diarium/.forked." if sealed else "The chain has no fork.")


@diary.command()
def accept() -> None:
    """Take the chain as it is now, with its keys, for the true one.

    \b
    Example:
      smith diary accept
    """
    from smithd.diary import judging

    judging.accept(_here())
