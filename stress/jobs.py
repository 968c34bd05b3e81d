"""SIGKILL during the long jobs: reading logs again, migrating a release's store, resuming, forgetting."""

import json
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import zstandard

from smithd.daemon.maintenance import checking
from smithd.daemon.store.connection import migrations, open_reader
from smithd.errors import NotFoundError
from stress.harness import Home, Row, none_of, prose, scratch_home, write_log
from tests.releases import RELEASES, assert_same_answers

# Of each job. Each is first timed without a kill, so that the kills fall within it on any machine.
KILLS = 25
_TRACES = """SELECT s.id, e.content FROM entries e JOIN sessions s ON s.key = e.session
    WHERE position NOT NULL ORDER BY s.id, position"""


def _import_logs(home: Home, chance: random.Random, name: str, extra: str = "") -> list[Path]:
    folder = home.path / ".claude/projects" / name
    folder.mkdir(parents=True)
    for number in range(20):
        texts = [f"{name} {number} {n} {prose(chance, 40)} {extra}".strip() for n in range(60)]
        write_log(folder / f"{name}-{number}.jsonl", f"{name}-{number}", texts)
    home.call("import", paths=[str(folder)])
    return sorted(folder.iterdir())


def _settle(home: Home) -> None:
    while home.call("daemon.status")["pending"]:
        time.sleep(0.01)


def _traces(home: Home) -> list[tuple[str, str]]:
    with closing(open_reader(home.places.database)) as db:
        return list(db.execute(_TRACES))


def _faults(home: Home, expected: list[tuple[str, str]] | None = None) -> list[str]:
    _settle(home)
    with closing(open_reader(home.places.database)) as db:
        db.execute("BEGIN")
        faults = [fault for fault in (checking.damage_in(db), *checking.disagreements(db)) if fault]
    if expected is not None and (found := _traces(home)) != expected:
        faults.append(f"the store has {len(found)} traces that differ from the {len(expected)} expected")
    return faults


def _rows(job: str, kills: int, hits: int, faults: list[str]) -> Iterator[Row]:
    yield Row(f"kills that interrupted {job}", f"{hits} of {kills}", hits > 0)
    yield none_of(f"faults after {job}", faults, f"{kills} kills")


def _rereading(chance: random.Random, kills: int) -> Iterator[Row]:
    """Half of the logs are gone, so their kept copies are read. A forgotten session must not come back."""
    outdated = "SELECT count(*) FROM kept_logs WHERE lacks IS NULL AND version < ?"
    hits, faults, seconds = 0, [], 0.0
    with scratch_home() as home:
        importer = home.install_copy() / "importers/claude_code/__init__.py"
        home.start()
        for log in _import_logs(home, chance, "old")[::2]:
            log.unlink()
        home.call("forget", session="old-1")
        expected = _traces(home)
        for version in range(1000, 1001 + kills):
            home.stop()
            importer.write_text(re.sub(r"\bversion=\d+", f"version={version}", importer.read_text()))
            shutil.rmtree(importer.with_name("__pycache__"), ignore_errors=True)
            home.start()
            if seconds:
                time.sleep(chance.uniform(0, seconds))
                home.stop(signal.SIGKILL)
                with home.copy_of_store() as db:
                    hits += bool(db.execute(outdated, (version,)).get)
                home.start()
            began = time.monotonic()
            _settle(home)
            seconds = seconds or time.monotonic() - began
            faults += _faults(home, expected)
            with closing(open_reader(home.places.database)) as db:
                if left := db.execute(outdated, (version,)).get:
                    faults.append(f"{left} logs were not read again")
    yield from _rows("reading logs again", kills, hits, faults)


def _migrating(chance: random.Random, kills: int) -> Iterator[Row]:
    """From the first release, whose store goes through every migration."""
    release, hits, faults, seconds = RELEASES[0], 0, [], 0.0
    for _ in range(1 + kills):
        with scratch_home() as home:
            home.places.create()
            (database := Path(home.places.database)).touch(0o600)
            database.write_bytes(zstandard.decompress((release / "smith.db.zst").read_bytes()))
            shutil.copy(release / "config.toml", home.places.config)
            home.launch_to_migrate()
            if seconds:
                time.sleep(chance.uniform(0, seconds))
                home.stop(signal.SIGKILL)
                with home.copy_of_store() as db:
                    hits += db.pragma("user_version") < len(migrations())
                home.launch()
            began = time.monotonic()
            home.await_socket()
            seconds = seconds or time.monotonic() - began
            faults += _faults(home)
            try:
                assert_same_answers(home, release)
            except AssertionError as error:
                faults.append(f"{error} answers differently")
    yield from _rows(f"the migration from {release.name}", kills, hits, faults)


def _resume(home: Home) -> subprocess.Popen[bytes]:
    """Return once it has connected, since most of its time goes into starting."""
    idle = home.descriptors()
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "smithd", "resume", "gone-0", "--here", "--json"],
        env=home.env | {"SMITH_SOCKET": home.places.socket},  # So that it starts no daemon of its own.
        cwd=home.path,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    while home.descriptors() <= idle and process.poll() is None:
        time.sleep(0.001)
    return process


def _resuming(chance: random.Random, kills: int) -> Iterator[Row]:
    """The command, its daemon or both die. No written log, whole or cut, may be imported as new history."""
    hits, faults, seconds = 0, [], 0.0
    with scratch_home() as home:
        (agent := home.path / "claude").touch(0o700)  # With --json it is looked for, and not started.
        home.env["PATH"] = f"{agent.parent}:{home.env['PATH']}"
        home.start()
        _import_logs(home, chance, "gone")[0].unlink()
        home.call("import", paths=[str(home.path / ".claude/projects")], watch=True)
        expected, logs = _traces(home), home.path / ".claude/projects"
        for number in range(1 + kills):
            if seconds:
                with _resume(home) as process:
                    time.sleep(chance.uniform(0, seconds))
                    if number % 3 != 1:
                        home.stop(signal.SIGKILL)
                    if number % 3 != 2:
                        process.kill()
                    process.communicate()
                hits += process.returncode != 0
                if not home.daemon:
                    home.start()
            before = set(logs.rglob("*.jsonl"))
            with _resume(home) as process:
                began = time.monotonic()
                said = process.communicate()[1]
            seconds = seconds or time.monotonic() - began
            written = [
                line for log in set(logs.rglob("*.jsonl")) - before for line in log.read_text().splitlines()
            ]
            if process.returncode or sum("message" in json.loads(line) for line in written) != 60:
                faults.append(f"the next resume wrote {len(written)} lines: {said.decode()}")
            home.call("import", paths=[str(logs)])
            faults += _faults(home, expected)
    yield from _rows("writing a log back", kills, hits, faults)


def _forgetting(chance: random.Random, kills: int) -> Iterator[Row]:
    """A word in every trace of 20 logs. After the forget is repeated, no file has it, and the rest stays."""
    hits, faults, seconds = 0, [], 0.0
    for _ in range(1 + kills):
        with scratch_home() as home, ThreadPoolExecutor(1) as pool:
            home.start()
            word = "".join(chance.choices("bcdfghjkmqvwxz", k=24))
            _import_logs(home, chance, "clean")
            logs = _import_logs(home, chance, "leaky", word)
            kept = [(session, text) for session, text in _traces(home) if word not in text]
            if seconds:
                forget = pool.submit(home.call, "forget", text=word)
                time.sleep(chance.uniform(0, seconds))
                home.stop(signal.SIGKILL)
                hits += forget.exception() is not None
                home.start()
                faults += _faults(home)
            began = time.monotonic()
            with suppress(NotFoundError):  # The attempt that got no answer has done it.
                home.call("forget", text=word)
            seconds = seconds or time.monotonic() - began
            home.call("import", paths=list(map(str, logs)))
            faults += _faults(home)
            if not set(kept) <= set(_traces(home)):
                faults.append("other traces were lost")
            home.stop(signal.SIGKILL)
            # The index shares the starts of words, so it is the word's end that is looked for.
            files = [path for path in Path(home.places.home).rglob("*") if path.is_file()]
            faults += [
                f"{path.name} has the word" for path in files if word[6:].encode() in path.read_bytes()
            ]
    yield from _rows("a forget", kills, hits, faults)


def run(chance: random.Random, scale: float) -> Iterator[Row]:
    for job in (_rereading, _migrating, _resuming, _forgetting):
        yield from job(chance, max(3, round(KILLS * scale)))
