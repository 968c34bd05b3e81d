"""Import and search, beside fast-resume and ripgrep."""

import json
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

from harness import (
    SMITH,
    WORK,
    Home,
    folders_of,
    medians,
    ms,
    percentile,
    row,
    sampled,
    scratch_home,
    timed,
    wait_until_idle,
)

from smithd.client.connection import Connection

FAST_RESUME = "fast-resume==2.14.*"

# The corpus is made of Python's standard library, so these words are in it at their natural frequency.
QUERIES = [
    "socket timeout",
    "the file is not a directory",
    "return self",
    "getaddrinfo",
    "addrinfo failed",
    "recieve buffer",
    "excpetion handler",
    "asyncronous generator",
    "unittest/mock.py",
    "os.path.join",
    "git show 3fa",
    "TypeError: expected str",
    "if the value of this",
    "thread lock deadlock",
    '"raise ValueError" !test',
    "encode | decode utf-8",
    "kubernetes ingress",
    "why does the import fail",
]


def fast_resume() -> Path:
    program = WORK / "fast-resume/bin/fr"
    if not program.exists():
        subprocess.run([sys.executable, "-m", "venv", program.parents[1]], check=True)
        subprocess.run([program.with_name("pip"), "install", "--quiet", FAST_RESUME], check=True)
    return program


def keystrokes(truth: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Every prefix of each query: twice without a filter, and once under each of four."""
    needle = truth["needles"][30]
    filters = [{"project": needle["cwd"]}, {"role": "user"}, {"session": needle["session"]}]
    for extra in [{}, *filters, {}, {"since": "2026-10-25T00:00:00Z"}]:
        for query in (*QUERIES, needle["word"]):
            yield from ({"query": query[:end]} | extra for end in range(1, len(query) + 1))


def search(daemon: Connection, params: dict[str, Any]) -> list[dict[str, Any]]:
    return daemon.call("search", params)["hits"]


def during_an_import(corpus: Path, truth: dict[str, Any]) -> None:
    """An import of its own, since typing and sampling would slow the timed one."""
    newest = max((corpus / ".claude").rglob("*.jsonl"), key=lambda path: path.stat().st_mtime)
    prompt = json.loads(newest.read_text().partition("\n")[0])["message"]["content"]
    with scratch_home(corpus) as home, sampled(home.memory, 0.25) as memory:
        began = time.perf_counter()
        importing = subprocess.Popen([SMITH, "import"], env=home.env, stdout=subprocess.DEVNULL)
        daemon = home.connect()
        while not search(daemon, {"query": " ".join(prompt.split()[:4]), "session": newest.stem}):
            time.sleep(0.02)
        searchable = time.perf_counter() - began
        keys, times = list(keystrokes(truth)), []
        random.Random(1).shuffle(keys)
        for params in cycle(keys):
            times.append(timed(search, daemon, params))
            time.sleep(0.03)
            if importing.poll() is not None:
                break
        wait_until_idle(daemon)
    row("newest session searchable", f"{searchable:.2f} s", "2 s", searchable <= 2)
    slow = percentile(times, 95)
    row("keystroke during an import, p95", f"{ms(slow)} ({len(times)} keys)", "100 ms", slow <= 0.1)
    row("memory while importing, peak", f"{max(memory):.0f} MB", "500 MB", max(memory) <= 500)


def planted_words(daemon: Connection, truth: dict[str, Any]) -> None:
    rng, found = random.Random(1), dict.fromkeys(("whole", "prefix", "part", "typo"), 0)
    for number, needle in enumerate(truth["needles"]):
        word, at = needle["word"], rng.randrange(1, 8)
        typos = [
            word[:at] + "x" + word[at + 1 :],
            word[:at] + word[at + 1 :],
            word[:at] + "x" + word[at:],
            word[:at] + word[at + 1] + word[at] + word[at + 2 :],
        ]
        for way, query in zip(found, (word, word[:6], word[2:8], typos[number % 4]), strict=True):
            found[way] += any(word in hit["snippet"] for hit in search(daemon, {"query": query, "limit": 5}))
    total = len(truth["needles"])
    measured = ", ".join(f"{way} {count}" for way, count in found.items())
    row("planted words in the top 5", measured, f"all {total}", set(found.values()) == {total})


def logs_of(corpus: Path) -> list[Path]:
    return [path for folder in folders_of(corpus) for path in folder.rglob("*.jsonl")]


def beside_peers(home: Home, corpus: Path, word: str) -> float:
    """Fill `home` with the corpus, and measure on the way. Return the time of one ripgrep over the logs."""
    if not (ripgrep := shutil.which("rg")):
        sys.exit("The benchmark needs ripgrep (rg) on the PATH.")
    peer = fast_resume()
    with scratch_home(corpus) as theirs:
        # The first warms the cache.
        (grep,) = medians(lambda: theirs.run(ripgrep, "-lF", word, *folders_of(corpus)), rounds=7)
        indexed = theirs.run(peer, "--json", word)
    imported = home.run(SMITH, "import")
    measured = f"{imported:.1f} s; fast-resume {indexed:.1f} s; {imported / indexed:.1f} ×"
    row("first import", measured, "4 ×", imported <= 4 * indexed)
    row("background work afterwards", f"{wait_until_idle(home.connect()):.1f} s")
    (again,) = medians(lambda: home.run(SMITH, "import"), rounds=3)
    row("import again, nothing changed", f"{again:.2f} s", "0.5 s", again <= 0.5)
    ours, bare = medians(
        lambda: home.run(SMITH, "search", word), lambda: home.run(sys.executable, "-c", "import json, socket")
    )
    measured = f"{ms(ours)}; bare Python {ms(bare)}; {ours / bare:.2f} ×"
    row("`smith search WORD`", measured, "2.5 ×", ours <= 2.5 * bare)
    return grep


def at_rest(home: Home, corpus: Path) -> None:
    times = [home.run(SMITH, "stats") for _ in range(5)]
    usual = statistics.median(times)
    row("`smith stats`: first; median", f"{times[0]:.2f} s; {usual:.2f} s", "0.3 s", usual <= 0.3)
    size, logs = (
        sum(x.stat().st_size for x in its) for its in (Path(home.places.home).iterdir(), logs_of(corpus))
    )
    row("store on disk", f"{size / 1e6:,.0f} MB; logs {logs / 1e6:,.0f} MB; {size / logs:.2f} ×")
    row("memory when idle", f"{home.memory():.0f} MB", "120 MB", home.memory() <= 120)


def run(home: Home, corpus: Path, truth: dict[str, Any]) -> None:
    word = truth["needles"][31]["word"]
    grep, daemon = beside_peers(home, corpus, word), home.connect()
    assert daemon.call("daemon.status", {})["traces"] == truth["messages"]
    times = [timed(search, daemon, params) for params in keystrokes(truth)]
    slow = percentile(times, 95)
    row("keystroke, median", f"{ms(statistics.median(times))} ({len(times):,} keys)")
    row("keystroke, p95", f"{ms(slow)}; `rg -lF` {ms(grep)}; 1/{grep / slow:.1f}", "1/6", slow <= grep / 6)
    row("keystroke, p99 and slowest", f"{ms(percentile(times, 99))}; {ms(max(times))}")
    planted_words(daemon, truth)
    exact = [timed(search, daemon, {"query": query, "mode": "exact"}) for query in (*QUERIES, word)]
    row("`exact` search, median and slowest", f"{ms(statistics.median(exact))}; {ms(max(exact))}")
    at_rest(home, corpus)
    home.run(SMITH, "daemon", "stop")
    row("first `smith search WORD` after a restart", f"{home.run(SMITH, 'search', word):.2f} s")
