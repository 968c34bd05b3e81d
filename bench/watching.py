"""What watching the corpus costs, and how soon it notices."""

import json
import os
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

from harness import Home, ms, row, wait_until_idle

from smithd.daemon.ingest.watching import RESCAN_SECONDS


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def run(home: Home) -> None:
    daemon = home.connect()
    # Outside the corpus, which later runs use again.
    log = home.path / "live" / f"{uuid.uuid4()}.jsonl"
    log.parent.mkdir()
    daemon.call("import", {"paths": [str(log.parent)], "watch": True})
    time.sleep(1)
    wait_until_idle(daemon)
    delays = []
    for _ in range(20):
        word, now = uuid.uuid4().hex, datetime.now(UTC).isoformat()
        line = {
            "type": "user",
            "uuid": word,
            "sessionId": log.stem,
            "timestamp": now,
            "message": {"content": word},
        }
        began = time.perf_counter()
        with log.open("a") as file:
            file.write(json.dumps(line) + "\n")
        while not daemon.call("search", {"query": word})["hits"]:
            time.sleep(0.005)
        delays.append(time.perf_counter() - began)
        time.sleep(0.2)
    row("an appended line searchable, slowest of 20", ms(max(delays)), "500 ms", max(delays) <= 0.5)
    files = sum(source["files"] for source in daemon.call("sources.list", {})["sources"])
    # One whole period, so that one rescan is in it.
    before = cpu_seconds(daemon.greeting["pid"])
    time.sleep(RESCAN_SECONDS)
    share = (cpu_seconds(daemon.greeting["pid"]) - before) / RESCAN_SECONDS
    row("idle daemon", f"{share:.2%} of a core, watching {files:,} files", "0.5%", share <= 0.005)
