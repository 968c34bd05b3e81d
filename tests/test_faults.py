"""Cases of what `make stress` tries at random: a failing disk, and an index of an unlucky shape."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import eventually

from smithd import NotFoundError, StorageError
from smithd.paths import Places

WORD = "qzvxkwjhqzvxkwjh"


def files_with_the_word(home):
    return [
        path.name
        for path in (home / ".smith").rglob("*")
        if path.is_file() and WORD[3:].encode() in path.read_bytes()
    ]


def add_words(client, session, count):
    text = " ".join(f"{session}{n}" for n in range(count))
    client.traces.add(session=session, role="user", content=text)


@pytest.fixture
def fault(home):
    """The file that makes the daemon's disk fail. Ask for it before `client`."""
    program = Path(__file__).parents[1] / "stress/faulty_daemon.py"
    with subprocess.Popen([sys.executable, "-P", program, home / "disk", "1"]) as daemon:
        eventually(Path(Places().socket).exists)
        yield home / "disk/fault"
        daemon.terminate()


@pytest.mark.parametrize("what", [{"session": "secret"}, {"text": WORD}])
def test_a_word_leaves_the_index_also_after_a_write_that_outgrew_it(home, client, what):
    add_words(client, "kept", 2000)
    for session in "abc":  # Each merge gives the index another level.
        add_words(client, session, 1)
        client.call("forget", session=session)
    client.traces.add(session="secret", role="user", content=f"say {WORD}")
    add_words(client, "large", 20_000)
    client.call("forget", **what)
    assert files_with_the_word(home) == []
    assert [hit.session for hit in client.search("kept1999", mode="exact")] == ["kept"]


@pytest.mark.parametrize("dry_run", [False, True])
def test_repeating_a_forget_that_failed_halfway_erases_the_bytes(home, client, dry_run):
    client.traces.add(session="secret", role="user", content=f"say {WORD}")
    (blocked := home / ".smith/smithd.log.1").mkdir()  # Emptying the logs fails, after the deletion.
    with pytest.raises(StorageError, match="Is a directory"):
        client.call("forget", session="secret")
    blocked.rmdir()
    with pytest.raises(NotFoundError):
        client.call("forget", session="secret", dry_run=dry_run)
    assert files_with_the_word(home) == []


@pytest.mark.parametrize(("kind", "cause"), [("full", "is full; make room"), ("write", "disk I/O error")])
@pytest.mark.slow
def test_a_write_that_sqlite_undoes_by_itself_names_the_cause(fault, client, kind, cause):
    # More than the cache holds, so that the disk fails before the commit.
    traces = [{"session": "s", "role": "user", "content": "." * 10**6}] * 40
    fault.write_text(f"{kind} 1")
    with pytest.raises(StorageError, match=cause):
        client.traces.add_many(traces)
    fault.unlink()
    client.traces.add(session="s", role="user", content="there is room again")
    assert client.daemon.status().traces == 1
