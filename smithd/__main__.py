"""The program `smith`."""

import sys


def main() -> None:
    # An agent waits for each hook, and click alone takes as long to load as a whole hook may.
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & {*sys.argv}:
        from smithd.agents.hook import run

        run(sys.argv[2:])
    else:
        from smithd.cli import main as run_command

        run_command()


if __name__ == "__main__":
    main()
