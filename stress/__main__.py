"""`make stress`: run the trials, print a table, and exit 1 if a row failed."""

import argparse
import importlib
import random
import signal
import sys
import time

TRIALS = ("kills", "jobs", "power", "disk", "neighbours", "parsers", "growth", "patterns", "fuzz", "soak")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m stress", description=__doc__)
    parser.add_argument("trials", nargs="*", help=f"any of {', '.join(TRIALS)}; by default all")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="the share of each trial's length to run")
    options = parser.parse_args()
    if unknown := set(options.trials) - set(TRIALS):
        parser.error(f"there is no trial {min(unknown)!r}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the daemons are stopped.
    failed = False
    print("| Trial | Check | Measured | |\n|---|---|---|---|", flush=True)
    for name in options.trials or TRIALS:
        began = time.monotonic()
        for row in importlib.import_module(f"stress.{name}").run(random.Random(options.seed), options.scale):
            print(
                f"| {name} | {row.check} | {row.measured} | {'ok' if row.ok else '**failed**'} |", flush=True
            )
            failed |= not row.ok
        print(f"| {name} | took | {time.monotonic() - began:.0f} s | |", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())
