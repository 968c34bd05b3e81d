"""The `smithd` program."""

import argparse
import os

from smithd.version import VERSION


def main() -> None:
    parser = argparse.ArgumentParser(prog="smithd", description="Run smith's daemon in the foreground.")
    parser.add_argument("--version", action="version", version=f"smithd {VERSION}")
    parser.add_argument("--detach", action="store_true", help="run in the background, as clients start it")
    detach = parser.parse_args().detach
    if detach and os.fork():
        os._exit(0)  # The client reaps this process, and so is left with no child.
    # Only now, since macOS's system libraries may crash in a fork of a process that has used them.
    from smithd.daemon.main import run

    run(detach)


if __name__ == "__main__":
    main()
