"""Score `smith blame FILE:LINE` on a repository that is rebuilt from the edits in real logs.

    blame.py LOGS [--seed 1] [--lines 50]

The files that agents created in the busiest project are replayed, with the call that wrote each line. They
are committed, and then shifted, edited by hand and squashed. The replay shares no code with blame.
"""

import argparse
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path

from harness import ms, percentile

from smithd import Client
from smithd.blaming.asking import Blamer
from smithd.model import Trace

# A line, and the session and turn that wrote it. None is a person.
Line = tuple[str, tuple[str, int] | None]
Files = dict[str, list[Line]]


def edits(smith: Client, project: str) -> Iterator[tuple[Trace, tuple[str, int], bool]]:
    """Each edit with its turn, and whether its result says that the file was there before."""
    found = []
    for session in smith.sessions.list(project=project, limit=10_000):
        for turn in smith.turns.list(session.id, limit=10_000):
            ids = {edit.trace for edit in turn.edits if edit.done}
            for call in (call for call in turn.calls if call.trace in ids):
                trace, *results = (smith.traces.get(session.id, id) for id in (call.trace, *call.results))
                was_there = any("has been updated" in result.content for result in results)
                found.append((trace, (session.id, turn.number), was_there))
    yield from sorted(found, key=lambda each: each[0].created_at)


def replacements(call: Trace) -> Iterator[tuple[str, str | None, str, int]]:
    """A path, its old text or None for a new file, its new text, and how often to replace."""
    if given := call.parts and call.parts[0].get("input"):
        if "content" in given:
            yield given["file_path"], None, given["content"], 1
        elif "old_string" in given:
            yield (
                given["file_path"],
                given["old_string"],
                given["new_string"],
                -1 if given.get("replace_all") else 1,
            )
    for kind, path, body in re.findall(
        r"(?ms)^\*\*\* (Add|Update) File: (.*?)\n(.*?)(?=^\*\*\* )", call.content
    ):
        for hunk in filter(None, re.split(r"(?m)^@@.*\n", body)):
            old, new = ("".join(x[1:] for x in hunk.splitlines(True) if x[0] != sign) for sign in "+-")
            yield (path, None, new, 1) if kind == "Add" else (path, f"\n{old}", f"\n{new}", 1)


def rebuilt(smith: Client, project: str) -> Files:
    files: Files = {}
    for call, turn, was_there in edits(smith, project):
        for path, old, new, count in replacements(call):
            path = path.removeprefix(f"{project}/")
            before = files.get(path, [])
            text = "\n" + "\n".join(line for line, _ in before)
            # A formatter or a person may have changed the file, so that an edit no longer applies.
            applies = before and old in text if old is not None else before or not was_there
            if path.startswith("/") or not applies:
                continue
            after = (new if old is None else text.replace(old, new, count)[1:]).split("\n")
            files[path] = lines = [(line, turn) for line in after]
            sides = (["".join(line.split()) for line, _ in side] for side in (before, lines))
            for start, place, length in SequenceMatcher(None, *sides, autojunk=False).get_matching_blocks():
                for step in range(length):
                    lines[place + step] = after[place + step], before[start + step][1]
    return {path: lines for path, lines in files.items() if len(lines) >= 20}


def disturb(files: Files, rng: random.Random) -> None:
    everything = [line for lines in files.values() for line, _ in lines if line.strip()]
    usual = [line for line, _ in Counter(everything).most_common(30)]
    for path, lines in list(files.items()):
        for number in range(len(lines) // 25 + 1):
            at = rng.randrange(len(lines))
            text, word = lines[at][0], re.search(r"[A-Za-z]{3,}", lines[at][0])
            match rng.choice(("new", "usual", "word", "comment", "delete")) if word else "new":
                case "new":
                    lines.insert(at, (f"// Note {number}: ask about {rng.getrandbits(24):x} first.", None))
                case "usual":
                    if (line := rng.choice(usual)).split() not in [
                        x.split() for x, _ in lines[max(at - 2, 0) : at + 2]
                    ]:
                        lines.insert(at, (line, None))
                case "word":
                    lines[at] = text.replace(word[0], f"{word[0]}2", 1), None
                case "comment":
                    lines[at] = f"{text} // checked", None
                case "delete":
                    del lines[at]
        # A paragraph moves to the end, and a heading shifts all the rest.
        gaps = [number for number, (line, _) in enumerate(lines) if not line.strip()]
        if len(gaps) > 3:
            first = rng.randrange(len(gaps) - 2)
            moved = slice(gaps[first], gaps[first + 2])
            lines += lines[moved]
            del lines[moved]
        lines[:0] = [("// Copyright the authors of this repository.", None), ("// See LICENSE.", None)]
        if rng.random() < 0.1:
            files[str(Path("moved", f"renamed_{Path(path).name}"))] = files.pop(path)


def commit(top: Path, files: Files, *options: str) -> None:
    git = ["git", "-C", str(top), "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    subprocess.run([*git, "rm", "-rq", "--ignore-unmatch", "."], check=True)
    for path, lines in files.items():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_text("\n".join(line for line, _ in lines))
    subprocess.run([*git, "add", "-Af"], check=True)
    subprocess.run([*git, "commit", "-qm", "Squashed", *options], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lines", type=int, default=50)
    parser.add_argument("--misses", action="store_true", help="print each line that was not right")
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    with Client.temporary() as smith, tempfile.TemporaryDirectory() as folder:
        smith.import_logs([str(path) for path in arguments.logs.resolve().iterdir()])
        # As in a store that has been in use, whose turns are stored.
        time.sleep(10)
        known = Counter((x.project, x.remote) for x in smith.sessions.list(limit=10_000) if x.remote)
        (project, remote), top = known.most_common(1)[0][0], Path(folder)
        files = rebuilt(smith, project)
        subprocess.run(["git", "init", "-q", folder], check=True)
        subprocess.run(["git", "-C", folder, "remote", "add", "origin", f"https://{remote}"], check=True)
        commit(top, files)
        disturb(files, rng)
        commit(top, files, "--amend")
        every = [
            (path, n, *x) for path, lines in files.items() for n, x in enumerate(lines, 1) if x[0].strip()
        ]
        print(f"{len(files)} files, {len(every):,} lines")
        blamer, times = Blamer(smith.call, folder, {}), []
        for name, by_agent in (("agents' lines", True), ("hand-made lines", False)):
            pool, tally = [each for each in every if bool(each[3]) == by_agent], Counter[str]()
            for path, number, text, turn in rng.sample(pool, min(arguments.lines, len(pool))):
                began = time.perf_counter()
                changes = blamer.path(f"{path}:{number}").changes
                times.append(time.perf_counter() - began)
                given = (changes[0]["session"], changes[0]["turn"]) if changes else None
                tally["silent" if not given else "right" if given == turn else "wrong"] += 1
                if arguments.misses and given != turn:
                    print(f"  {path}:{number} {text.strip()[:70]!r} is by {turn}, not {given}")
            print(f"{name}: {tally['right']} right, {tally['wrong']} wrong, {tally['silent']} silent")
        print(f"with git's part: median {ms(statistics.median(times))}, p95 {ms(percentile(times, 95))}")


if __name__ == "__main__":
    main()
