"""Write a synthetic folder of Claude Code logs, for measuring speed at scale.

    corpus.py OUT --messages 1000000 [--seed 1]

OUT/.claude/projects/ gets the logs, so OUT can stand in for a home folder. OUT/truth.json gets
the counts and the planted needles: made-up words that each occur in exactly one message.
Prose and code are drawn from the running Python's standard library, so word frequencies are
natural, and one seed gives one corpus for one Python version. The text means nothing: use it
for speed and completeness, never to judge ranking.

Its proportions are those of 412 real sessions: 230 traces a session, 32 a turn, and 1 kB of text
each, of which 6% is said, 5% thought, 16% calls, 41% files that were read and 32% other output.
"""

import argparse
import json
import random
import re
import sysconfig
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

PROJECTS = [
    f"/home/dev/src/{a}-{b}"
    for a in ("billing", "atlas", "relay", "forge", "quill")
    for b in ("api", "web", "worker", "infra")
]
START = datetime(2025, 9, 1, tzinfo=UTC)
SPAN = timedelta(days=450)
NEEDLES = 60

Block = dict[str, Any]


class Text:
    """Sentences and stretches of code from the standard library."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.files: list[tuple[str, list[str]]] = []
        sentences: set[str] = set()
        root = Path(sysconfig.get_paths()["stdlib"])
        for path in sorted(root.rglob("*.py")):
            if {"site-packages", "dist-packages", "encodings"} & set(path.parts):
                continue
            source = path.read_text("ascii", errors="ignore")
            if source.count("\n") > 100:
                self.files.append((str(path.relative_to(root)), source.splitlines()))
            flat = re.sub(r"\s*\n\s*#?\s*", " ", source)
            sentences.update(re.findall(r"[A-Z][a-z]+(?: [\w'(),-]+){4,30}\.(?= )", flat))
        self.sentences = sorted(sentences)

    def prose(self, most: int) -> str:
        return " ".join(self.rng.choices(self.sentences, k=self.rng.randint(1, most)))

    def code(self, usual: float) -> tuple[str, str]:
        """A file's name and some of its lines, about `usual` of them on average."""
        name, lines = self.rng.choice(self.files)
        count = min(600, 1 + int(usual * self.rng.lognormvariate(-0.6, 1.1)))
        first = self.rng.randrange(max(len(lines) - count, 1))
        return name, "\n".join(lines[first : first + count]).strip() or "(no output)"

    def tool_use(self, cwd: str) -> tuple[str, Block, str]:
        """A tool's name, its input and its output."""
        if (draw := self.rng.random()) < 0.25:
            name, code = self.code(120)
            return "Read", {"file_path": f"{cwd}/{name}"}, code
        name, code = self.code(36)
        if draw < 0.4:
            old, new = code[: len(code) // 3], code[len(code) // 6 :]
            return (
                "Edit",
                {"file_path": f"{cwd}/{name}", "old_string": old, "new_string": new},
                f"Updated {name}",
            )
        commit = f"{self.rng.getrandbits(40):010x}"
        given = {"command": f"git show {commit} -- {name}", "description": self.prose(3)}
        return "Bash", given, f"commit {commit}\n{code}"


def conversation(text: Text, cwd: str) -> Iterator[tuple[str, Block]]:
    """Endless turns of a prompt, some tool calls and an answer, as (kind, block)."""
    rng = text.rng
    while True:
        yield "user", {"type": "text", "text": text.prose(12)}
        for _ in range(rng.randint(0, 26)):
            if rng.random() < 0.12:
                yield "thinking", {"type": "thinking", "thinking": text.prose(32)}
            if rng.random() < 0.2:
                yield "assistant", {"type": "text", "text": text.prose(5)}
            name, arguments, output = text.tool_use(cwd)
            call, failed = f"toolu_{rng.getrandbits(96):024x}", rng.random() < 0.05
            yield "tool_call", {"type": "tool_use", "id": call, "name": name, "input": arguments}
            yield (
                "tool_result",
                {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed},
            )
        yield "assistant", {"type": "text", "text": text.prose(34)}


def new_id(rng: random.Random) -> str:
    digits = f"{rng.getrandbits(128):032x}"
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-a{digits[17:20]}-{digits[20:]}"


def message(rng: random.Random, kind: str, block: Block) -> Block:
    if kind == "user":
        return {"role": "user", "content": block["text"]}
    if kind == "tool_result":
        return {"role": "user", "content": [block]}
    usage = {"input_tokens": rng.randint(5, 3000), "output_tokens": rng.randint(5, 900)}
    return {
        "id": f"msg_{rng.getrandbits(96):024x}",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-4-5",
        "content": [block],
        "usage": usage,
    }


def write_logs(out: Path, total: int, seed: int) -> Block:
    rng = random.Random(seed)
    text = Text(rng)
    kinds: Counter[str] = Counter()
    needles: list[Block] = []
    sessions = written = 0
    while written < total:
        session, cwd = new_id(rng), rng.choice(PROJECTS)
        length = min(total - written, 6 + int(rng.lognormvariate(4.7, 1.2)))
        when, parent = START + SPAN * (written / total), None
        path = out / ".claude/projects" / cwd.replace("/", "-") / f"{session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as log:
            for _, (kind, block) in zip(range(length), conversation(text, cwd), strict=False):
                due = len(needles) * total // NEEDLES <= written and len(needles) < NEEDLES
                if due and kind == ("user", "assistant", "tool_result")[len(needles) % 3]:
                    word = "".join(rng.choice("bdfgkmprtvz") + rng.choice("aiou") for _ in range(5))
                    block["content" if kind == "tool_result" else "text"] += f" {word} "
                    needles.append({"word": word, "session": session, "kind": kind, "cwd": cwd})
                when += timedelta(seconds=rng.uniform(1, 20))
                body, line_id = message(rng, kind, block), new_id(rng)
                line = {
                    "parentUuid": parent,
                    "isSidechain": False,
                    "userType": "external",
                    "cwd": cwd,
                    "sessionId": session,
                    "version": "2.1.0",
                    "gitBranch": "main",
                    "type": body["role"],
                    "message": body,
                    "uuid": line_id,
                    "timestamp": when.isoformat(timespec="milliseconds")[:-6] + "Z",
                }
                log.write(msgspec.json.encode(line) + b"\n")
                parent, written = line_id, written + 1
                kinds[kind] += 1
        sessions += 1
    return {"sessions": sessions, "messages": written, "kinds": kinds, "needles": needles}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    truth = write_logs(args.out, args.messages, args.seed)
    (args.out / "truth.json").write_text(json.dumps(truth, indent=1))
    print(f"{truth['messages']} messages in {truth['sessions']} sessions under {args.out}")


if __name__ == "__main__":
    main()
