"""What `make bench` does: measure smith beside its peers, in scratch homes, and print Markdown tables."""

import argparse
import json
import os
import platform
import re
from pathlib import Path

import advice
import claims
import maintenance
import memory
import real
import recall
import screen
import search
import watching
from corpus import write_logs
from harness import SMITH, WORK, heading, scratch_home, wait_until_idle

PARTS = ["search", "screen", "watching", "advice", "recall", "vectors", "forget", "typing", "migration"]
PARTS += ["memory", "claims"]


def corpus_of(messages: int) -> Path:
    folder = WORK / f"corpus-{messages}"
    if not (folder / "truth.json").exists():
        truth = write_logs(folder, messages, seed=1)
        (folder / "truth.json").write_text(json.dumps(truth))
    return folder


def on_corpus(corpus: Path, parts: set[str]) -> None:
    truth = json.loads((corpus / "truth.json").read_text())
    with scratch_home(corpus) as home:
        if "search" in parts:
            search.run(home, corpus, truth)
        else:
            home.run(SMITH, "import")
            wait_until_idle(home.connect())
        if "screen" in parts:
            screen.run(home, search.QUERIES)
        if "watching" in parts:
            watching.run(home)
        if "advice" in parts:
            advice.run(home)
        if "recall" in parts:
            recall.run(home, truth, "vectors" in parts)
        if "forget" in parts:
            maintenance.forget(home, truth)
    if "typing" in parts:
        search.during_an_import(corpus, truth)
    if "migration" in parts:
        maintenance.migrate(corpus, truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=Path, help="a folder with real .claude and .codex folders")
    parser.add_argument("--questions", type=Path, default=Path(__file__).with_name("questions.json"))
    parser.add_argument("--messages", type=int, nargs="*", default=[1_000_000])
    parser.add_argument("--without", nargs="+", default=[], choices=PARTS)
    arguments = parser.parse_args()
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{os.cpu_count()} × {processor[1] if processor else platform.machine()}"
    print(f"{machine}, Python {platform.python_version()}")
    parts = set(PARTS) - set(arguments.without)
    if arguments.logs:
        heading(f"real logs, {real.COPIES} times")
        real.run(arguments.logs, arguments.questions)
    for messages in arguments.messages:
        heading(f"{messages:,} messages")
        on_corpus(corpus_of(messages), parts)
    if "memory" in parts:
        memory.run()
    if "claims" in parts:
        claims.run()


if __name__ == "__main__":
    main()
