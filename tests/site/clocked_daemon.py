"""A real daemon whose wall clock is ahead by the seconds in a file."""

import sys
import time
from pathlib import Path

from smithd.daemon.__main__ import main

if __name__ == "__main__":
    ahead, real = Path(sys.argv.pop()), time.time_ns
    time.time_ns = lambda: real() + int(ahead.read_text()) * 10**9
    main()
