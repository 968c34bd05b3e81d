"""Start a real daemon for each environment that arrives on stdin, and reply as `launch.start` does.

Importing smith is most of a daemon's start, and here it is done once for hundreds of tests.
"""

import json
import os
import sys
import time

from smithd.daemon.main import main


def become_daemon(environment, stderr):
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    for target, source in enumerate((nothing, nothing, stderr)):
        os.dup2(source, target)
    os.close(nothing)
    os.close(stderr)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    sys.argv = ["smithd", "--detach"]
    sys.exit(main())


if __name__ == "__main__":
    for line in sys.stdin:
        reading, writing = os.pipe()
        if not os.fork():
            os.close(reading)
            become_daemon(json.loads(line), writing)
        os.close(writing)
        with open(reading) as said:
            print(json.dumps(said.read().strip().removeprefix("smithd: ")), flush=True)
        os.wait()
