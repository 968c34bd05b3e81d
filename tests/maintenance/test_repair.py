"""Backups, restoring, and the doctor."""

from contextlib import closing

import apsw
import pytest
from support import claude_line, contents, write

from smithd.client import launch
from smithd.errors import StorageError


def fill(client, count=400):
    client.traces.add_many(
        [
            {"session": f"s{n % 4}", "role": "user", "content": f"heron n{n} " + "pad " * 200}
            for n in range(count)
        ]
    )
    client.facts.add("Egrets wade")
    client.tasks.once("count", lambda: "pelicans")


def problems(done):
    return [each["message"] for each in done.json["findings"] if each["level"] == "problem"]


def test_a_backup_is_restored_and_the_replaced_store_is_kept(client, smith, home):
    client.traces.add(session="s", role="user", content="before")
    assert smith("backup", "b.db", "--json").json["traces"] == 1
    assert (home / "b.db").stat().st_mode & 0o777 == 0o600
    for bad in ("b.db", ".smith/smith.db", "none/b.db"):
        smith("backup", bad, status=1)
    client.traces.add(session="s", role="user", content="after")
    token = client.tasks.claim("t").token
    smith("restore", "b.db", status=1)
    kept = smith("restore", "b.db", "--yes", "--json").json["kept"]
    assert contents(client, "s") == ["before"]
    assert client.tasks.claim("t").token > token
    smith("restore", kept, "--yes")
    assert contents(client, "s") == ["before", "after"]


@pytest.mark.parametrize("harm", ["empty", "text", "cut", "newer", "foreign"])
def test_a_bad_copy_is_refused_and_nothing_changes(client, smith, home, harm):
    fill(client)
    data = (copy := home / client.backup(home / "b.db").path).read_bytes()
    copy.write_bytes({"empty": b"", "text": b"words" * 999, "cut": data[: len(data) // 2]}.get(harm, data))
    if harm in ("newer", "foreign"):
        with closing(apsw.Connection(str(copy))) as db:
            db.pragma("user_version" if harm == "newer" else "application_id", 999)
    pid = client.daemon.status().pid
    assert "b.db" in smith("restore", copy, "--yes", status=1).stderr
    assert (client.daemon.status().traces, client.daemon.status().pid) == (400, pid)


@pytest.mark.parametrize("where", ["middle", "header", "schema", "end"])
def test_damage_is_loud_until_it_is_salvaged(client, smith, home, where):
    fill(client)
    launch.stop(client.places)
    size = (database := home / ".smith/smith.db").stat().st_size
    with database.open("r+b") as file:
        if where == "end":
            file.truncate(size - 8192 * 5)
        else:
            file.seek(0 if where != "middle" else size // 8192 * 3 // 4 * 8192)
            file.write(bytes(100 if where == "header" else 8192 * 2))
    damaged = database.read_bytes()
    assert "damaged" in smith("remember", "x", status=1).stderr
    assert "damaged" in problems(smith("doctor", "--json", status=1))[0]
    smith("doctor", "--repair")
    assert [path.read_bytes() for path in (home / ".smith/safety").glob("*.db")] == [damaged]
    assert 330 < client.daemon.status().traces == len(client.search("heron", limit=999)) <= 400
    client.traces.add(session="s0", role="user", content="writes work again")


def test_a_garbled_text_is_found_and_salvaging_keeps_what_was_forgotten_away(client, smith, home):
    log = write(home / "a.jsonl", claude_line("gone", "u", "forgotten"))
    client.import_logs(paths=[log])
    client.traces.add(session="s", role="user", content="Pelicans glide")
    client.forget(session="gone")
    launch.stop(client.places)
    database = home / ".smith/smith.db"
    database.write_bytes(database.read_bytes().replace(b"Pelicans", b"Peli\xff\xfens"))
    assert "broken text" in problems(smith("doctor", "--json", status=1))[0]
    launch.stop(client.places)
    with database.open("r+b") as file:
        file.write(bytes(8192))
    smith("doctor", "--repair")
    client.import_logs(paths=[log])
    assert (client.daemon.status().sessions, len(client.search("glide"))) == (1, 1)


def test_an_emptied_file_is_not_taken_for_a_new_store(client, smith, home):
    client.traces.add(session="s", role="user", content="was here")
    launch.stop(client.places)
    (home / ".smith/smith.db").write_bytes(b"")
    assert "damaged" in smith("sessions", status=1).stderr


def test_known_damage_refuses_every_write(client, home):
    client.traces.add(session="s", role="user", content="kept")
    write(home / ".smith/smith.db.damaged", "it is damaged")
    assert not client.daemon.status().healthy
    for call in (
        lambda: client.tasks.claim("t"),
        lambda: client.facts.add("x"),
        lambda: client.sessions.create(),
    ):
        with pytest.raises(StorageError, match="damaged"):
            call()
    assert contents(client, "s") == ["kept"]


def test_the_doctor_finds_and_mends_what_is_derived(client, smith, home):
    fill(client, 8)
    assert problems(smith("doctor", "--json")) == []
    before = smith("export").stdout
    launch.stop(client.places)
    with closing(apsw.Connection(str(home / ".smith/smith.db"))) as db:
        db.execute("INSERT INTO words (words) VALUES ('delete-all'); UPDATE sessions SET trace_count = 7")
    (home / ".smith/smith.db").chmod(0o644)
    write(home / ".smith/config.toml", "[retention]\nday = 3\n")
    found = " ".join(problems(smith("doctor", "--json", status=1)))
    assert all(
        words in found for words in ("`day`", "others may read", "missing from the search", "wrong count")
    )
    (home / ".smith/config.toml").unlink()
    smith("doctor", "--repair")
    assert [len(client.search(word)) for word in ("heron", "egrets", "pelicans")] == [8, 1, 1]
    assert smith("export").stdout == before


def test_the_doctor_checks_the_screens_settings_too(smith, home):
    (home / ".smith").mkdir(0o700)
    (home / ".smith/config.toml").write_text('[screen]\nthem = "dark"')
    assert "`them`" in problems(smith("doctor", "--json", status=1))[0]
