"""The process that parses logs, so that an import cannot starve a keystroke."""

import fcntl
import gc
import os
import signal
import sys
from contextlib import suppress

import msgspec

from smithd.crashes import report_crash
from smithd.daemon.ingest.batch import LENGTH, ParseJob, frame
from smithd.daemon.ingest.parsing import Parser


def main() -> None:
    os.nice(5)
    # It ends with its daemon, whose pipes close, and not with a Ctrl-C that is meant for that.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # A plug-in's print() must not land among the batches.
    batches = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if sys.platform == "linux":
        with suppress(PermissionError):  # A larger pipe only saves the daemon some wake-ups.
            fcntl.fcntl(batches, fcntl.F_SETPIPE_SZ, 1 << 20)
    # Parsing makes millions of objects and next to no cycles.
    gc.set_threshold(200_000)
    for batch in Parser(msgspec.msgpack.decode(sys.stdin.buffer.read(), type=ParseJob)).batches():
        batches.write(frame(batch))
        batches.flush()
    batches.write(LENGTH.pack(0))
    batches.flush()


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        report_crash(error)
        raise
