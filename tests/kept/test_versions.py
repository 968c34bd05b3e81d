"""When a format's version rises, what it read before is corrected."""

import json
import shutil

import apsw
import pytest
import zstandard
from releases import RELEASES
from support import at, claude_line, contents, ids, kept_text, restart, write

from smithd.client import launch

START = launch.start
PLUG_IN = """
from datetime import datetime
from smithd.formats import Format, NewSession, NewTrace

def read(source, state):
    for record in source.records():
        session, said = f"ticket-{{record['ticket']}}", record["said"]
        given = dict(session=session, role="user", created_at=datetime.fromisoformat(record["timestamp"]))
        if {version} == 1:
            yield NewSession(id=session, title=record["subject"].upper())
            id = f"old-{{source.line}}" if ";" in said else str(source.line)
            yield NewTrace(id=id, content=said.upper(), **given)
        elif {version} == 3 and source.line > 1:
            raise OSError("a fault")
        elif said != "ping":
            yield NewSession(id=session, title=record["subject"])
            for number, piece in enumerate(said.split(";")):
                id = f"{{source.line}}.{{number}}" if ";" in said else str(source.line)
                yield NewTrace(id=id, content=piece, **given)

FORMAT = Format(
    name="helpdesk", title="Helpdesk", version={version}, read=read, appends=True,
    detect=lambda source: any("ticket" in record for record in source.head),
)
"""


def line(ticket, said, seconds):
    return (
        json.dumps(
            {"ticket": ticket, "subject": "printer", "said": said, "timestamp": at(seconds).isoformat()}
        )
        + "\n"
    )


LINES = [
    line(1, said, n) for n, said in enumerate(["fire", "ping", "smoke;ash", "plum;otter", "lamp;oil", "out"])
]
LINES += [line(2, "ping", 7), line(3, "jam", 8)]


@pytest.fixture
def install(home, monkeypatch):
    """Ask for it before `client`."""
    write(home / "site/helpdesk-1.dist-info/METADATA", "Name: helpdesk\nVersion: 1\n")
    write(
        home / "site/helpdesk-1.dist-info/entry_points.txt", "[smith.importers]\nhelpdesk = helpdesk:FORMAT"
    )
    monkeypatch.setenv("PYTHONPATH", str(home / "site"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr("smithd.client.launch.start", START)

    def install(version):
        write(home / "site/helpdesk.py", PLUG_IN.format(version=version))

    install(1)
    return install


BEFORE_KEEPING = """DELETE FROM kept_logs; DELETE FROM kept_frames; DELETE FROM kept_sessions;
    UPDATE log_files SET version = 0"""


@pytest.mark.slow
@pytest.mark.parametrize("log_is", ["deleted", "there", "trimmed", "from before logs were kept"])
def test_old_sessions_are_corrected_and_the_user_s_work_stays(install, client, home, log_is):
    client.import_logs([log := write(home / "tickets.jsonl", *LINES)])
    client.traces.add(session="ticket-1", role="user", content="by the socket", created_at=at(2.5))
    client.forget(session="ticket-1", trace="old-4")
    client.traces.update("ticket-1", "old-5", content="edited")
    client.sessions.update("ticket-1", title="Mine", summary="A fire.")
    if log_is == "deleted":
        log.unlink()
    elif log_is == "trimmed":
        write(log, *LINES[6:])
    install(2)
    restart(client, *([BEFORE_KEEPING] if "before" in log_is else []))
    assert contents(client, "ticket-1") == ["fire", "smoke", "ash", "by the socket", "edited", "out"]
    assert {x.id: (x.title, x.summary) for x in client.sessions.list()} == {
        "ticket-1": ("Mine", "A fire."),
        "ticket-3": ("printer", None),
    }
    assert "plum" not in kept_text(client) and "lamp" not in kept_text(client)
    assert not [each for each in client.export() if each["type"] == "forgotten" and "2" in each["traces"]]


@pytest.mark.slow
def test_a_failing_a_lower_and_a_missing_version_remove_nothing(install, client, home):
    install(2)
    client.import_logs([log := write(home / "tickets.jsonl", *LINES)])
    before, text = list(client.export()), kept_text(client)
    for version in (1, 3):
        install(version)
        restart(client)
        assert list(client.export()) == before
    log.unlink()
    restart(client)
    (home / "site/helpdesk.py").unlink()
    restart(client)
    assert list(client.export()) == before and text in kept_text(client)


def test_a_release_s_store_gains_copies_of_the_logs_that_still_exist(home, client):
    client.daemon.status()
    log = shutil.copy(RELEASES[0] / "log.jsonl", home)

    launch.stop(client.places)
    for path in (home / ".smith").glob("smith.db*"):
        path.unlink()
    (home / ".smith/smith.db").write_bytes(zstandard.decompress((RELEASES[0] / "smith.db.zst").read_bytes()))
    db = apsw.Connection(client.places.database)
    db.execute("UPDATE log_files SET path = ?1; UPDATE sources SET path = ?1".replace("?1", repr(str(log))))
    db.execute("UPDATE sessions SET log = ? WHERE log NOT NULL", (str(log),))
    db.close()
    restart(client)
    assert "a question" in kept_text(client)
    assert contents(client, "imported") == ["a question"]


def test_a_trace_that_another_log_gives_too_stays(client, home):
    shared = claude_line("s", "1", "hello")
    client.import_logs(
        [write(home / "a.jsonl", shared), write(home / "b.jsonl", claude_line("s", "2", "more", 1))]
    )
    (home / "a.jsonl").unlink()
    restart(client, "UPDATE kept_logs SET version = 0; UPDATE log_files SET version = 1")
    assert ids(client.traces.list("s")) == ["1", "2"]
