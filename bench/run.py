"""What `make bench` does: measure smith beside its peers, in scratch homes, and print Markdown tables."""

import argparse
import json
import os
import platform
import re
from pathlib import Path

import advice
import claims
import memory
import recall
import screen
import search
import watching
from corpus import write_logs
from harness import SMITH, WORK, heading, scratch_home, wait_until_idle


def corpus_of(messages: int) -> Path:
    folder = WORK / f"corpus-{messages}"
    if not (folder / "truth.json").exists():
        truth = write_logs(folder, messages, seed=1)
        (folder / "truth.json").write_text(json.dumps(truth))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument(
        "--without",
        nargs="+",
        default=[],
        choices=["advice", "claims", "memory", "recall", "screen", "search", "watching"],
    )
    arguments = parser.parse_args()
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{os.cpu_count()} × {processor[1] if processor else platform.machine()}"
    print(f"{machine}, Python {platform.python_version()}")
    for messages in arguments.messages:
        corpus = corpus_of(messages)
        truth = json.loads((corpus / "truth.json").read_text())
        heading(f"{messages:,} messages")
        with scratch_home(corpus) as home:
            if "search" in arguments.without:
                home.run(SMITH, "import")
                wait_until_idle(home.connect())
            else:
                search.run(home, corpus, truth)
            if "screen" not in arguments.without:
                screen.run(home)
            if "watching" not in arguments.without:
                watching.run(home)
            if "advice" not in arguments.without:
                advice.run(home)
            if "recall" not in arguments.without:
                recall.run(home, truth)
    if "memory" not in arguments.without:
        memory.run()
    if "claims" not in arguments.without:
        claims.run()


if __name__ == "__main__":
    main()
