"""Synced history."""

import json
import os
import random
import shutil
from contextlib import closing, suppress
from pathlib import Path

import pytest
import zstandard
from support import at, claude_line, contents, eventually, kept_text, restart, write

from smithd import Client
from smithd.client import launch
from smithd.daemon.hub.sealing import Sealer, new_key
from smithd.daemon.hub.server import open_server
from smithd.errors import ConflictError, NotFoundError, UnavailableError, ValidationError

KINDS = ("postgres", "mongodb")


def settle(*machines):
    for _ in range(8):
        synced = [machine.hub.sync() for machine in machines]
        if not any(each.sent or each.received for each in synced) and not any(
            m.hub.status().unsent for m in machines
        ):
            return
    raise AssertionError("the sync does not come to rest")


def exported(machine):
    """Which of a deleted session's traces a machine ever saw depends on when it synced."""
    return [record for record in machine.export() if record["type"] != "forgotten"]


def on_hub(url, key=None):
    """All its history: as it lies there, or opened."""
    with closing(open_server(url, 10)) as server:
        logs = [server.entries(machine, 0, 10**9) for machine in server.call(server.heads)]
    return b"".join(
        Sealer(key).open(tag, data) if key else data for log in logs for _, tag, data in log if data
    )


def holders(machine, word):
    return [
        path for path in Path(machine.places.home).iterdir() if path.is_file() and word in path.read_bytes()
    ]


def test_all_kinds_travel_sealed_and_a_project_can_stay(machine, url):
    a, b = machine("exclude = ['private']"), machine()
    a.sessions.create(id="s", project="/src/shop", summary="About herons")
    a.traces.add(session="s", role="user", content="kumquat9", run=a.runs.create("s").id)
    a.traces.add(session="big", role="tool", content=random.Random(1).randbytes(14 << 20).hex(), mask=False)
    b.facts.add("Egrets wade")
    settle(a, b)
    assert exported(a) == exported(b)
    assert [len(b.search(word)) for word in ("kumquat9", "herons")] + [len(a.search("egrets"))] == [1, 1, 1]
    assert b"kumquat9" not in on_hub(url)
    a.sessions.create(id="own", project="/src/private")
    a.facts.add("Unsaid", project="/src/private")
    settle(a, b)
    assert (len(b.sessions.list()), len(b.memory.list())) == (2, 1)


def test_marks_travel_and_beat_a_later_title_in_the_log(machine, home):
    a, b = machine(), machine()
    a.import_logs(paths=[log := write(home / "s.jsonl", claude_line("s", "t", "make jam"))])
    settle(a, b)
    b.sessions.mark("s", title="Quince")
    a.sessions.mark("s", starred=True)
    write(log, json.dumps({"type": "custom-title", "customTitle": "Jam", "sessionId": "s"}) + "\n", mode="a")
    a.import_logs(paths=[log])
    settle(a, b, a)
    assert exported(a) == exported(b)
    assert (a.sessions.get("s").title, b.sessions.get("s").starred) == ("Quince", True)


def test_forgetting_travels_and_beats_a_machine_that_was_offline(machine, url, home):
    a, b, offline = machine(), machine(), machine()
    log = write(home / "s.jsonl", claude_line("s", "t", "key kumquat9"), claude_line("s", "u", "kept", 1))
    for each in (a, offline):
        each.import_logs(paths=[log])
    a.traces.add(session="gone", role="user", content="pelican7")
    a.facts.add("kumquat9 is the key")
    settle(a, b)
    assert b"kumquat9" in on_hub(url, key := a.hub.key().key)
    b.forget(text="kumquat9")
    b.forget(session="gone")
    settle(b, offline, a)
    for each in (a, b, offline):
        assert contents(each, "s") == ["key [forgotten]", "kept"]
        assert holders(each, b"kumquat9") == holders(each, b"pelican7") == []
    assert b"kumquat9" not in on_hub(url, key)
    assert b"pelican7" not in on_hub(url, key)


def test_forgetting_in_an_excluded_project_or_just_before_leaving(machine):
    a, b = machine(), machine("exclude = ['shop']")
    a.sessions.create(id="s", project="/src/shop")
    for session in ("s", "gone"):
        a.traces.add(session=session, role="user", content="kumquat9")
    settle(a, b)
    b.forget(text="kumquat9")
    b.forget(session="gone")
    b.hub.leave()
    settle(a, newcomer := machine())
    assert [(each.id, each.trace_count) for each in newcomer.sessions.list()] == [("s", 1)]


def test_a_wrong_key_is_refused_and_work_offline_catches_up(machine, server, url):
    a, b = machine(), machine(join=False)
    for key, error in ((None, ConflictError), (new_key(), ConflictError), ("short", ValidationError)):
        with pytest.raises(error, match="smith hub key"):
            b.hub.join(url, key=key)
    assert not b.hub.status().joined
    write(Path(b.places.config), "[hub]\nsync_seconds = 0.2\n")
    b.hub.join(url, key=a.hub.key().key)
    server.kill()
    try:
        b.traces.add(session="s", role="user", content="offline")
        with pytest.raises(UnavailableError):
            b.hub.sync()
    finally:
        server.start()
    eventually(lambda: a.hub.sync().received)
    assert contents(a, "s") == ["offline"]


def test_a_copied_and_a_restored_home_corrupt_nothing(machine, home, smith):
    a, b = machine(), machine()
    a.traces.add(session="s", role="user", content="0", created_at=at(0))
    a.hub.sync()
    a.backup(home / "old.db")
    launch.stop(a.places)
    with Client(home=shutil.copytree(a.places.home, home / "copy")) as copy:
        for number, each in enumerate((a, copy, a, copy), 1):
            each.traces.add(session="s", role="user", content=str(number), created_at=at(number))
            each.hub.sync()
        smith("restore", home / "old.db", "--yes", env={"SMITH_HOME": a.places.home})
        a.traces.add(session="s", role="user", content="5", created_at=at(5))
        settle(a, b, copy)
        assert contents(a, "s") == contents(b, "s") == contents(copy, "s") == list("012345")


@pytest.mark.parametrize("seed", range(int(os.environ.get("SMITH_TEST_SEEDS", 3))))
def test_any_order_of_work_and_syncs_ends_with_equal_exports(machine, home, seed):
    """A machine is offline for as long as chance gives it no sync."""
    rng, machines = random.Random(seed), [machine() for _ in range(3)]

    def word():
        return f"word{rng.randrange(12)}x"

    def a_memory(smith):
        return rng.choice([each.id for each in smith.memory.list()] or ["none"])

    def import_log(smith):
        lines = [claude_line("log", f"log{n}", f"line {n} word{n}x", n) for n in range(rng.randint(1, 6))]
        smith.import_logs(paths=[write(home / f"{rng.random()}.jsonl", *lines)])

    steps = [
        (
            8,
            lambda smith: smith.traces.add(
                session=s, id=t, role="user", content=word(), created_at=at(rng.randrange(3))
            ),
        ),
        (3, lambda smith: smith.traces.update(s, t, content=word())),
        (2, lambda smith: smith.traces.delete(s, t)),
        (1, lambda smith: smith.sessions.create(id=s, project=word())),
        (
            3,
            lambda smith: smith.sessions.update(
                s, **{rng.choice(["title", "summary"]): rng.choice([word(), None])}
            ),
        ),
        (1, lambda smith: smith.sessions.delete(s)),
        (1, lambda smith: smith.forget(session=s, trace=rng.choice([t, None]))),
        (1, lambda smith: smith.forget(text=word())),
        (1, import_log),
        (2, lambda smith: smith.runs.create(s, id=s + t)),
        (
            2,
            lambda smith: smith.runs.update(s + t, status=rng.choice(["in_progress", "failed", "cancelled"])),
        ),
        (1, lambda smith: smith.runs.delete(s + t)),
        (2, lambda smith: smith.facts.add(f"The api listens on {rng.randrange(3)}")),
        (1, lambda smith: smith.facts.add(word(), supersedes=[a_memory(smith)])),
        (1, lambda smith: smith.working.act(t, word())),
        (1, lambda smith: smith.working.finish(t, "success")),
        (1, lambda smith: smith.memory.update(a_memory(smith), tags=[word()])),
        (1, lambda smith: smith.memory.get(a_memory(smith))),
        (1, lambda smith: smith.memory.delete(a_memory(smith))),
        (7, lambda smith: smith.hub.sync()),
    ]
    for _ in range(250):
        # The same id and time in two sessions would make them forks, which each machine settles for itself.
        s = rng.choice(["a", "b", "log"])
        t = f"{s}{rng.randrange(3)}"
        ((_, step),) = rng.choices(steps, [weight for weight, _ in steps])
        with suppress(NotFoundError, ConflictError, ValidationError):
            step(rng.choice(machines))
    settle(*machines)
    settle(newcomer := machine(), *machines)
    assert exported(machines[0]) == exported(machines[1]) == exported(machines[2]) == exported(newcomer) != []


def test_forgetting_reaches_what_is_only_on_the_hub_and_sends_nothing_first(machine, url):
    a, b = machine(), machine()
    settle(a, b)
    b.traces.add(session="theirs", role="user", content="use kumquat9")
    b.hub.sync()
    a.traces.add(session="unsent", role="user", content="use loquat9")
    assert a.forget(text="kumquat9").traces == 1
    assert b"loquat9" not in on_hub(url, a.hub.key().key)
    settle(a, b)
    assert contents(a, "theirs") == contents(b, "theirs") == ["use [forgotten]"]


def test_all_steps_of_both_machines_reach_both(machine):
    a, b = machine(), machine()
    for n in range(120):
        a.working.observe("audit", n)
    settle(a, b)
    a.working.observe("audit", "of a")
    b.working.observe("audit", "of b")
    settle(a, b)
    for each in (a, b):
        assert [seen.data for seen in each.working.get("audit").observations] == [*range(120), "of a", "of b"]


def test_a_fork_stays_whole_on_every_machine_when_one_forgets_its_parent(machine, home):
    a, b = machine(), machine()
    logs = {
        id: write(
            home / f"{id}.jsonl", claude_line(id, "1", "shared"), claude_line(id, id, f"of {id}", second)
        )
        for id, second in (("parent", 1), ("fork", 2))
    }
    for id in ("fork", "parent"):
        a.import_logs([logs[id]])
        settle(a, b)
    assert contents(b, "fork") == ["of fork"]
    b.forget(session="parent")
    settle(a, b)
    assert contents(a, "fork") == contents(b, "fork") == ["shared", "of fork"]


def test_a_later_fork_lacks_what_was_forgotten_before_its_machine_joined(machine, home):
    a = machine()
    a.import_logs([write(home / "parent.jsonl", claude_line("parent", "1", "private"))])
    a.forget(session="parent")
    settle(a, b := machine())
    lines = claude_line("fork", "1", "private"), claude_line("fork", "2", "own", 1)
    b.import_logs([write(home / "fork.jsonl", *lines)])
    assert contents(b, "fork") == ["own"]


def test_a_forgotten_text_does_not_return_from_another_machine(machine, url):
    a, b = machine(), machine()
    b.traces.add(session="s", role="user", content="use kumquat9")
    settle(a, b)
    a.forget(text="kumquat9")
    b.traces.add(session="s", role="assistant", content="before b knew: kumquat9")
    settle(a, b)
    b.traces.add(session="s", role="assistant", content="after: kumquat9")
    settle(a, b)
    assert (
        contents(a, "s")
        == contents(b, "s")
        == ["use [forgotten]", "before b knew: [forgotten]", "after: [forgotten]"]
    )
    assert b"kumquat9" not in on_hub(url, a.hub.key().key)


@pytest.mark.parametrize("forgotten", [False, True])
def test_two_machines_logs_with_one_session_name_stay_apart(machine, home, forgotten):
    a, b = machine(), machine()
    for name, each in (("a", a), ("b", b)):
        line = json.dumps({"session": "main", "role": "user", "content": f"of {name}"})
        each.import_logs([write(home / f"{name}.jsonl", line)])
    if forgotten:
        a.forget(session="main")
        a.hub.sync()
    settle(a, b)
    for each in (a, b):
        said = sorted(contents(each, session.id) for session in each.sessions.list())
        assert said == [["of a"], ["of b"]][forgotten:]
        assert len(each.search("of")) == len(said)


def test_a_restore_says_that_the_hub_erases_again_what_was_forgotten(machine, smith, home):
    machine().backup(home / "b.db")
    said = smith("restore", "b.db", "--yes", env={"SMITH_HOME": str(home / "m0")}).stderr
    assert "does not bring back what was forgotten" in said


@pytest.mark.parametrize("what", [{"text": "plum-otter"}, {"session": "s", "trace": "2"}, {"session": "s"}])
def test_forgetting_elsewhere_reaches_the_kept_log_which_never_travels(machine, url, home, what):
    here, there = machine(), machine()
    lines = [
        claude_line("s", "1", "hello", unread="a lamp"),
        claude_line("s", "2", "the code is plum-otter", 1),
    ]
    here.import_logs([log := write(home / "s.jsonl", *lines)])
    settle(here, there)
    assert b"lamp" not in on_hub(url, here.hub.key().key) and kept_text(there) == ""
    there.forget(**what)
    settle(there, here)
    assert "plum" not in kept_text(here)
    event = json.dumps({"type": "last-prompt", "sessionId": "s", "text": "the code is plum-otter"}) + "\n"
    here.import_logs([write(log, event, claude_line("s", "3", "more", 2), mode="a")])
    assert "plum" not in kept_text(here)


def test_what_an_importer_made_wrongly_goes_everywhere_and_can_return(machine, home):
    def read_as(type):
        """The kept copy is changed in the importer's place: only a user's line gives a trace."""
        text = "".join([lines[0], lines[1].replace('"type": "user"', f'"type": "{type}"')])
        frame = zstandard.compress(text.encode()).hex()
        restart(here, f"UPDATE kept_logs SET version = 0; UPDATE kept_frames SET frame = x'{frame}'")

    here, there, own = machine(), machine(), machine()
    lines = [claude_line("s", "1", "hello"), claude_line("s", "2", "wrong", 1)]
    here.import_logs([log := write(home / "s.jsonl", *lines)])
    own.import_logs([log])
    log.unlink()
    settle(here, there, own)
    there.traces.add(session="s", id="3", role="user", content="mine", created_at=at(2))
    read_as("other")
    settle(here, there, own)
    assert [contents(each, "s") for each in (here, there)] == [["hello", "mine"]] * 2
    assert contents(own, "s") == ["hello", "wrong", "mine"]
    read_as("user")
    settle(here, there, own)
    assert [contents(each, "s") for each in (here, there, own)] == [["hello", "wrong", "mine"]] * 3
