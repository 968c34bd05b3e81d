"""The daemon's process: its lock, its log and its limits."""

import asyncio
import ctypes
import fcntl
import gc
import logging
import os
import resource
import sys
import threading
import time
from logging.handlers import RotatingFileHandler
from typing import Any

import apsw

from smithd.config import Settings
from smithd.crashes import report_crash
from smithd.daemon.server import Daemon
from smithd.errors import SmithError, UnavailableError
from smithd.paths import Places
from smithd.version import VERSION

log = logging.getLogger("smithd")

_M_ARENA_MAX = -8


def run(detach: bool) -> None:
    os.umask(0o077)
    try:
        places = Places()
        places.create()
        hold_lock(places)
        _start_log(places, to_stderr=not detach)
        _tune_process()
        log.info("smithd %s starts as pid %d", VERSION, os.getpid())
        asyncio.run(_serve(places, detach))
        log.info("stopped")
    except (SmithError, OSError) as error:
        if detach and log.hasHandlers():
            log.error("%s", error)
        sys.exit(f"smithd: {error}")
    except Exception as error:
        log.exception("the daemon failed")
        sys.exit(f"smithd: a fault in smith ({error!r}); smithd.log has the details")


async def _serve(places: Places, detach: bool) -> None:
    # The client that started it reads stderr to its end: either an error, or nothing.
    # A worker that inherited it would keep the client waiting, so only this copy stays open.
    with open(os.dup(sys.stderr.fileno()), "wb") as starter:
        if detach:
            with open(places.log, "ab") as file:
                os.dup2(file.fileno(), sys.stderr.fileno())
        asyncio.get_running_loop().set_task_factory(_watched_task)
        try:
            await Daemon(places, Settings(places.config)).serve(on_ready=starter.close)
        finally:
            if not starter.closed:
                os.dup2(starter.fileno(), sys.stderr.fileno())


def _watched_task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
    """Nobody waits for a task that runs for life, such as the watcher's, so its crash would go unseen."""
    task = asyncio.Task(work, loop=loop, **options)
    task.add_done_callback(_log_crash)
    return task


def _log_crash(task: asyncio.Task[Any]) -> None:
    error = None if task.cancelled() else task.exception()
    if error and not isinstance(error, SmithError | OSError | MemoryError | apsw.Error):
        log.error("a task failed", exc_info=error)


def hold_lock(places: Places) -> None:
    """Take the home's lock. The descriptor stays open, so the system frees it however the process ends."""
    lock = os.open(places.lock, os.O_RDWR | os.O_CREAT, 0o600)
    # A client holds it for a moment when it looks whether a daemon runs.
    for _ in range(50):
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.01)
        else:
            os.ftruncate(lock, 0)
            os.write(lock, b"%d\n" % os.getpid())
            return
    raise UnavailableError(
        f"a daemon is already running on {places.home} (pid {os.read(lock, 32).decode().strip()})"
    )


class _CrashReporter(logging.Handler):
    """Requests, background jobs and asyncio's callbacks all log a crash with its traceback."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and (error := record.exc_info[1]):
            report_crash(error)


def _start_log(places: Places, to_stderr: bool) -> None:
    handlers: list[logging.Handler] = [
        RotatingFileHandler(places.log, maxBytes=1 << 20, backupCount=2, encoding="utf-8", errors="replace"),
        _CrashReporter(),
    ]
    if to_stderr:
        handlers.append(logging.StreamHandler())
    logging.basicConfig(
        level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s", handlers=handlers
    )
    log.setLevel(logging.INFO)
    threading.excepthook = lambda failed: log.error("a thread failed", exc_info=failed.exc_value)


def _tune_process() -> None:
    # Each row that SQLite steps to hands the interpreter to another thread; get it back soon.
    sys.setswitchinterval(0.0005)
    # Imports and searches make many objects and next to no cycles.
    gc.freeze()
    gc.set_threshold(50_000)
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        _spare_address_space()
    # Each client takes a descriptor, and macOS allows only 256 unless asked.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < 8192:
        resource.setrlimit(resource.RLIMIT_NOFILE, (8192 if hard < 0 else min(8192, hard), hard))


def _spare_address_space() -> None:
    """Under `ulimit -v`, what is only reserved counts too."""
    # glibc reserves 64 MB for each thread that allocates.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
    # Each connection would map the whole store.
    apsw.shutdown()
    apsw.config(apsw.SQLITE_CONFIG_MMAP_SIZE, 0, 0)
    apsw.initialize()
