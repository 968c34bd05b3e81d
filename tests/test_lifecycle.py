"""Starting, finding, replacing and stopping the daemon."""

import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import apsw
import pytest
from support import Wire, claude_line, contents, eventually, request, write

import smithd
from smithd import Client, StorageError, UnavailableError, ValidationError
from smithd.client import launch
from smithd.paths import Places

PRINT_PID = "import smithd; s = smithd.Client().daemon.status(); print(s.pid, s.version)"


def at_once(environments):
    clients = [
        subprocess.Popen([sys.executable, "-P", "-c", PRINT_PID], stdout=subprocess.PIPE, text=True, env=env)
        for env in environments
    ]
    return {client.communicate()[0] for client in clients}


def starts(home):
    return (home / ".smith/smithd.log").read_text().count("starts as pid")


def installation(home, version, protocol=1):
    """The environment of another installation of smith."""
    root, folder = Path(smithd.__file__).parents[1], home / version
    shutil.copytree(root / "smithd", folder / "smithd")
    shutil.copytree(root / "migrations", folder / "smithd/migrations")
    (folder / "smithd/version.py").write_text(f"VERSION = {version!r}\nPROTOCOL = {protocol}\n")
    return os.environ | {"PYTHONPATH": str(folder)}


@pytest.fixture
def foreground(home):
    running = []

    def start(socket):
        daemon = [Path(sys.executable).with_name("smithd")]
        running.append(subprocess.Popen(daemon, env=os.environ | {"SMITH_SOCKET": str(socket)}))
        eventually(socket.exists)
        return running[-1]

    yield start
    for daemon in running:
        daemon.terminate()
        daemon.wait()


@pytest.mark.slow
def test_twenty_clients_at_once_get_one_daemon(home):
    assert at_once([None] * 20) == {f"{launch.running_pid(Places())} {smithd.__version__}\n"}
    assert starts(home) == 1


@pytest.mark.processes
def test_only_its_user_can_reach_the_files(home, client):
    (home / ".smith").mkdir(0o755)
    client.traces.add(session="s", role="user", content="private")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (home / ".smith").iterdir()}
    assert {"smith.db", "smith.db-wal", "smith.sock", "smithd.log"} <= modes.keys()
    assert set(modes.values()) == {0o600}
    assert stat.S_IMODE((home / ".smith").stat().st_mode) == 0o700


@pytest.mark.processes
def test_a_killed_daemon_is_replaced_and_has_lost_nothing(client):
    client.traces.add(session="s", role="user", content="before")
    pid = client.daemon.status().pid
    os.kill(pid, signal.SIGKILL)
    client.traces.add(session="s", role="user", content="after")
    assert contents(client, "s") == ["before", "after"]
    assert client.daemon.status().pid != pid


def test_a_deleted_socket_comes_back(client):
    status = client.daemon.status()
    os.unlink(status.socket)
    with Client() as other:
        assert other.daemon.status().pid == status.pid


def test_a_daemon_whose_home_is_deleted_ends(home, foreground):
    daemon = foreground(home / "d.sock")
    shutil.rmtree(home / ".smith")
    assert daemon.wait(20) == 0


@pytest.mark.slow
def test_a_hung_daemon_gives_advice_that_works(client, smith):
    pid = client.daemon.status().pid
    os.kill(pid, signal.SIGSTOP)
    with pytest.raises(UnavailableError, match="smith daemon restart"):
        client.search("on an open connection")
    assert "smith daemon restart" in smith("search", "x", status=1).stderr
    assert smith("daemon", "restart", "--json").json["pid"] != pid


@pytest.mark.slow
def test_an_older_daemon_is_replaced_once_and_never_the_other_way(home):
    old = installation(home, "0.0.1")
    assert at_once([old]).pop().split()[1] == "0.0.1"
    assert (
        at_once([None] * 8)
        == at_once([old, None] * 3)
        == {f"{launch.running_pid(Places())} {smithd.__version__}\n"}
    )
    assert starts(home) == 2


def test_a_newer_daemon_with_another_protocol_is_left_running(home, client):
    pid = int(at_once([installation(home, "99.0.0", protocol=2)]).pop().split()[0])
    with pytest.raises(UnavailableError, match=r"99\.0\.0.*upgrade"):
        client.daemon.status()
    assert launch.running_pid(Places()) == pid


def test_a_second_daemon_leaves_the_first_alone(client):
    pid = client.daemon.status().pid
    second = subprocess.run([sys.executable, "-m", "smithd.daemon"], capture_output=True, text=True)
    assert second.returncode == 1
    assert f"already running on {client.places.home} (pid {pid})" in second.stderr
    assert Client().daemon.status().pid == pid


@pytest.mark.processes
def test_status_starts_nothing_and_stop_leaves_one_whole_file(home, smith):
    assert smith("daemon", "status", "--json", status=1).json["running"] is False
    assert not (home / ".smith").exists()
    smith("daemon", "start")
    assert smith("daemon", "stop", "--json").json["stopped"]
    assert {path.name for path in (home / ".smith").glob("smith.*")} == {"smith.db", "smith.db.closed"}


@pytest.mark.processes
def test_a_long_home_gets_a_short_socket(home):
    with Client(home / ("long" * 30)) as client:
        assert len(client.daemon.status().socket) < 50


def test_a_named_socket_is_used_and_never_started(home, smith, foreground):
    env = {"SMITH_SOCKET": str(home / "shared.sock"), "SMITH_HOME": str(home / "container")}
    assert "SMITH_SOCKET" in smith("sessions", env=env, status=1).stderr
    daemon = foreground(home / "shared.sock")
    assert smith("daemon", "status", "--json", env=env).json["pid"] == daemon.pid
    assert not (home / "container").exists()
    smith("daemon", "stop", env=env)
    assert daemon.wait(20) == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as another user")
def test_other_users_need_admitting_and_cannot_import(home, foreground):
    write(home / ".smith/config.toml", "[daemon]\nallow_uids = [4001]\n")
    home.chmod(0o711)
    foreground(home / "shared.sock")

    def as_user(uid):
        os.seteuid(uid)
        try:
            return eventually(connected)
        finally:
            os.seteuid(0)

    def connected():
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(home / "shared.sock")) == 0 and Wire(str(home / "shared.sock"))

    assert "allow_uids" in as_user(4002).read()["error"]["message"]
    guest = as_user(4001)
    guest.send(request(1, "search"))
    assert guest.read()["result"]["hits"] == []
    guest.send(request(2, "import", paths=[str(home)]))
    assert "own user" in guest.read()["error"]["message"]


def test_no_logs_are_read_until_asked(home, client):
    write(home / ".claude/projects/p/s.jsonl", claude_line("s", "u1", "private words"))
    eventually(lambda: client.daemon.status().pending == 0)
    assert client.daemon.status().traces == 0


@pytest.mark.processes
def test_a_mistake_in_the_config_is_named(home, client):
    write(home / ".smith/config.toml", "[daemon]\nallow_uid = [1]\n")
    with pytest.raises((UnavailableError, ValidationError), match=r"config\.toml.*allow_uid"):
        client.daemon.status()


@pytest.mark.processes
def test_a_newer_store_is_refused_untouched(client):
    database = Path(client.daemon.status().database)
    launch.stop(client.places)
    with_newer = apsw.Connection(str(database))
    with_newer.pragma("user_version", 999)
    with_newer.close()
    before = database.read_bytes()
    with pytest.raises(UnavailableError, match="newer smith"):
        client.daemon.status()
    assert database.read_bytes() == before


def test_a_failing_migration_leaves_nothing_behind(home, client):
    client.traces.add(session="s", role="user", content="kept")
    launch.stop(client.places)
    newer = installation(home, "9.0.0")
    write(home / "9.0.0/smithd/migrations/9999_bad.sql", "DELETE FROM entries; SELECT no_such_function();")
    assert at_once([newer]) == {""}
    assert contents(client, "s") == ["kept"]


def test_a_copy_precedes_a_migration_and_a_partial_one_is_cleared(home, client):
    client.traces.add(session="s", role="user", content="kept")
    launch.stop(client.places)
    write(home / ".smith/safety/.of-a-killed-migration.partial", "half")
    newer = installation(home, "9.0.0")
    write(home / "9.0.0/smithd/migrations/9999_rash.sql", "DELETE FROM entries;")
    assert at_once([newer]) != {""}
    [copy] = (home / ".smith/safety").iterdir()
    assert apsw.Connection(str(copy)).execute("SELECT content FROM traces").get == "kept"


def test_damage_is_loud_and_the_file_is_kept(client, smith):
    client.traces.add_many([{"session": "s", "role": "user", "content": "text " * 300}] * 300)
    database = Path(client.daemon.status().database)
    launch.stop(client.places)
    with database.open("r+b") as file:
        file.seek(database.stat().st_size * 3 // 4 // 4096 * 4096)
        file.write(bytes(4096 * 4))
    with pytest.raises(StorageError, match=r"smith\.db is damaged"):
        client.traces.list("s")
    assert not client.daemon.status().healthy
    assert "damaged" in smith("daemon", "status", status=1).stdout
    assert database.exists()


def test_an_index_of_another_version_is_rebuilt(client):
    client.traces.add(session="s", role="user", content="still findable")
    database = client.daemon.status().database
    launch.stop(client.places)
    db = apsw.Connection(database)
    db.execute("UPDATE state SET value = '0' WHERE name = 'index_version'")
    db.execute("INSERT INTO words (words) VALUES ('delete-all')")
    db.close()
    eventually(lambda: client.daemon.status().pending == 0)
    assert len(client.search("findabel")) == 1


@pytest.mark.processes
@pytest.mark.skipif(sys.platform != "linux", reason="it looks into /proc")
def test_no_worker_can_inherit_the_pipe_that_the_starter_waits_on(client):
    client.traces.add(session="s", role="user", content="kept")
    places = client.places
    launch.stop(places)
    with closing(apsw.Connection(places.database)) as other, ThreadPoolExecutor(1) as pool:
        other.execute("BEGIN IMMEDIATE")
        starting = pool.submit(launch.start, places)
        try:
            eventually(lambda: Path(f"/proc/{launch.running_pid(places)}/fd/2").resolve() == Path(places.log))
            assert not starting.done()
        finally:
            other.execute("COMMIT")
        assert starting.result() == ""
