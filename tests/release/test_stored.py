"""What users stored with a release opens, whole."""

import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import apsw
import pytest
import zstandard
from releases import RELEASES, assert_same_answers
from support import contents, eventually, ids

from smithd import Client
from smithd.client import connection, launch
from smithd.daemon.store.connection import migrations, open_writer
from smithd.errors import UnavailableError
from smithd.paths import Places

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def unpack(release, target):
    target.parent.mkdir(exist_ok=True)
    target.touch(0o600)
    target.write_bytes(zstandard.decompress((release / "smith.db.zst").read_bytes()))
    return target


def test_its_store_gives_the_same_answers_and_takes_writes(release, home, smith):
    unpack(release, home / ".smith/smith.db")
    shutil.copy(release / "config.toml", home / ".smith")
    with Client() as client:
        assert_same_answers(client, release)
        assert [source.path.rpartition("/")[2] for source in client.sources.list().sources] == ["log.jsonl"]
        assert client.import_logs([shutil.copy(release / "log.jsonl", home)]).traces == 0
        assert contents(client, "imported") == ["a question"]

        assert not client.tasks.claim("lint", "ci").claimed and not client.locks.acquire("gpu").acquired
        assert client.tasks.claim("deploy", "ci").task.attempts == 2
        assert (
            client.traces.add(session="build", role="user", content="ACME-00000000").content
            == "[masked:custom]"
        )

        # A deletion has to replay the words that the release indexed.
        client.forget(session="build")
        assert ids(client.search("cargo")) == []
    smith("daemon", "stop")
    assert b"cargo" not in (home / ".smith/smith.db").read_bytes()
    smith("sources", "remove", smith("sources", "--json").json["sources"][0]["path"])
    smith("doctor")


def test_its_backup_can_be_restored(release, home, smith):
    smith("restore", unpack(release, home / "backup.db"), "--yes")
    with Client() as client:
        assert_same_answers(client, release)


def test_its_export_can_be_imported(release, client):
    assert not client.import_logs([release / "export.jsonl"]).errors
    assert_same_answers(
        client, release, {"sessions.list", "traces.list", "runs.list", "memory.list", "tasks.list"}
    )


def test_its_diary_verifies(release, home, smith):
    shutil.copytree(release / "diarium", home / "diarium")
    smith("diary", "verify")
    assert "Mind the signedness of char." in smith("diary", "read").stdout


def test_its_store_gets_the_schema_of_a_new_one(release, home):
    schemas = []
    for path in (unpack(release, home / "old.db"), home / "new.db"):
        db = open_writer(str(path))
        assert db.pragma("user_version") == len(migrations())
        schemas.append(sorted(db.execute("SELECT name, sql FROM sqlite_schema WHERE sql NOT NULL")))
        db.close()
    assert schemas[0] == schemas[1]


@pytest.mark.parametrize("way", ["alone", "open elsewhere", "linked"])
def test_an_upgrade_keeps_a_copy_and_leaves_no_deleted_byte(release, home, way):
    store = unpack(release, home / "elsewhere.db" if way == "linked" else home / "smith.db")
    with closing(apsw.Connection(str(store))) as other:
        if (version := other.pragma("user_version")) == len(migrations()):
            pytest.skip("this store needs no migration")
        other.pragma("journal_mode", "wal")
        other.pragma("secure_delete", False)
        other.execute("CREATE TABLE gone (text); INSERT INTO gone VALUES (?)", ("plugh7731" * 90_000,))
        other.execute("DROP TABLE gone; PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        traces = other.execute("SELECT count(*) FROM traces").get
        assert b"plugh7731" in store.read_bytes()
        if way == "linked":
            (home / "smith.db").symlink_to(store)
        if way != "open elsewhere":
            other.close()
        open_writer(str(home / "smith.db")).close()
        if way == "open elsewhere":
            assert other.pragma("user_version") == len(migrations())
    assert b"plugh7731" not in store.read_bytes()
    assert (home / "smith.db").is_symlink() == (way == "linked")
    [copy] = (home / "safety").iterdir()
    for path, its_version in ((store, len(migrations())), (copy, version)):
        with closing(apsw.Connection(str(path))) as db:
            assert (db.pragma("user_version"), db.execute("SELECT count(*) FROM traces").get) == (
                its_version,
                traces,
            )


@pytest.mark.slow
@pytest.mark.processes
def test_an_upgrade_is_waited_for_however_long_it_takes(release, home, monkeypatch):
    store = unpack(release, home / ".smith/smith.db")
    with closing(apsw.Connection(str(store))) as other, ThreadPoolExecutor(1) as pool:
        if other.pragma("user_version") == len(migrations()):
            pytest.skip("this store needs no migration")
        monkeypatch.setattr(launch, "START_SECONDS", 3)
        monkeypatch.setattr(connection, "GREETING_SECONDS", 0.1)
        other.pragma("journal_mode", "wal")
        other.execute("BEGIN IMMEDIATE")
        starting = pool.submit(launch.start, Places())
        eventually(lambda: launch.is_upgrading(Places()))
        with pytest.raises(UnavailableError, match="upgrading the store"):
            connection.reach_running(Places())
        assert not wait([starting], timeout=4).done
        other.execute("COMMIT")
        assert starting.result() == ""
    assert not (home / ".smith/upgrading").exists()
