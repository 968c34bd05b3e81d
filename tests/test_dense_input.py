"""Input that is small as text and huge when parsed, or that never ends."""

import gzip
import io
import json
import os
import resource
import signal
import subprocess
import sys
import zipfile
from collections import namedtuple
from contextlib import closing
from pathlib import Path
from subprocess import PIPE

import apsw
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from support import contents, eventually, write

from smithd import AsyncClient, LimitError
from smithd.cli import spool
from smithd.density import Outline, count_values
from smithd.formats import Source
from smithd.formats.lines import MAX_VALUES
from smithd.protocol import framing
from smithd.stdin import ends_of_stdin

SMITH = Path(sys.executable).with_name("smith")
linux_only = pytest.mark.skipif(
    sys.platform != "linux", reason="only Linux caps and tells a process's memory"
)


def message(text, session="s", **more):
    return json.dumps({"session": session, "role": "user", "content": text} | more).encode()


def dense(unit=b"{},", count=MAX_VALUES // 2 + 1):
    return message("dense", m=[0]).replace(b"[", b"[" + unit * count)


# Within the limit. Its parsing takes 60 MB, and then the later key replaces all that.
PADDED = dense(count=900_000)[:-1] + b', "m": 0}'


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log.jsonl", data)
    return file.getvalue()


def peak_megabytes(client):
    status = Path(f"/proc/{client.daemon.status().pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) >> 10


def capped(command):
    return subprocess.run(
        ["bash", "-c", f"ulimit -v 1000000; {command}"],
        env=os.environ | {"PATH": f"{SMITH.parent}:{os.defpath}"},
        cwd=os.environ["HOME"],
        capture_output=True,
        text=True,
        timeout=120,
    )


JSON = st.recursive(
    st.none() | st.text('\\",[{a'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('\\",['), inner, max_size=3),
    max_leaves=6,
)


def marks_in(value):
    items = list(value.values() if isinstance(value, dict) else value if isinstance(value, list) else ())
    return (max(len(items), 1) if isinstance(value, dict | list) else 0) + sum(map(marks_in, items))


@given(JSON, st.integers(1, 9))
def test_values_are_counted_outside_strings_wherever_a_piece_ends(value, step):
    data, outline = json.dumps(value).encode(), Outline()
    whole = b"".join(outline.of(data[at : at + step]) for at in range(0, len(data), step))
    assert (count_values(whole), len(whole)) == (marks_in(value), len(data))


@given(
    st.lists(st.dictionaries(st.text('\\"]}'), JSON, max_size=2), min_size=1, max_size=3),
    st.integers(1, 40),
    st.booleans(),
)
def test_an_array_gives_its_items_wherever_a_chunk_ends(tmp_path, monkeypatch, items, step, pretty):
    monkeypatch.setattr("smithd.formats.documents.CHUNK_BYTES", step)
    source = Source(write(tmp_path / "log", json.dumps(items, indent=1 if pretty else None)))
    assert (list(source.records()), source.errors) == (items, [])


@pytest.mark.parametrize(
    ("shape", "line"),
    [
        (b"A\nD\nB\n", 2),
        (b"D\nA\nB\n", 1),
        (b"[D]\nA\nB\n", 1),
        (b"[A,D,B]", 1),
        (b"[D,\nA,\nB]", 1),
        (b"[\n  A,\n  D,\n  B\n]\n", 3),
        (b'{\n"role": "user", "content": "before"\n}\nD\nB\n', 4),
    ],
)
def test_a_dense_record_costs_only_itself(tmp_path, shape, line):
    text = shape.replace(b"A", message("before")).replace(b"B", message("after")).replace(b"D", dense())
    (tmp_path / "log").write_bytes(text)
    source = Source(tmp_path / "log")
    assert [record["content"] for record in source.records()] == ["before", "after"]
    [error] = source.errors
    assert error.line == line and "more JSON values than smith's limit of 4,000,000" in error.message


def test_a_dense_object_behind_a_broken_one_is_refused_too(tmp_path):
    (tmp_path / "log").write_bytes(b'{\n"cut": \n' + dense() + b"\n" + message("after") + b"\n")
    source = Source(tmp_path / "log")
    assert [record["content"] for record in source.records()] == ["after"]
    assert "JSON values" in source.errors[1].message


@pytest.mark.parametrize("shape", [b"%s\n", b"[%s]"])
def test_what_looks_dense_within_a_string_is_text(tmp_path, shape):
    text = '{},"\\' * MAX_VALUES
    (tmp_path / "log").write_bytes(shape % message(text))
    assert [record["content"] == text for record in Source(tmp_path / "log").records()] == [True]


@pytest.mark.parametrize("scrap", [b"{},", b"0,"])
@pytest.mark.slow
def test_an_array_of_millions_of_scraps_is_given_up(tmp_path, scrap):
    (tmp_path / "log").write_bytes(b"[" + message("before") + b"," + scrap * 3_000_000 + b"{}]")
    source = Source(tmp_path / "log")
    assert [record["content"] for record in source.records() if record] == ["before"]
    assert "limit of 100,000; the rest after item" in source.errors[-1].message


@linux_only
@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress, zipped])
@pytest.mark.slow
def test_a_small_packed_file_is_not_unpacked_in_the_daemon(client, smith, home, pack):
    (home / "log").write_bytes(pack(b"\n".join([message("before"), PADDED, message("after")])))
    before = peak_megabytes(client)
    smith("import", "log")
    assert peak_megabytes(client) < before + 30 and client.daemon.status().traces == 3


@linux_only
@pytest.mark.slow
def test_a_log_that_only_seems_to_have_grown_a_little_is_not_parsed_in_the_daemon(client, home):
    (log := home / "log.jsonl").write_bytes(message("first") + b"\n" + PADDED + b"\n")
    client.import_logs([log])
    before = peak_megabytes(client)
    log.write_bytes(log.read_bytes().replace(b"first", b"other") + message("last") + b"\n")
    client.import_logs([log])
    assert peak_megabytes(client) < before + 30 and len(client.search("last", mode="exact")) == 1


@pytest.mark.slow
@pytest.mark.processes
@linux_only
def test_all_works_in_a_gigabyte_of_address_space(client, home):
    lines = [message("before"), dense(count=67_000_000), message("." * 100_000_000), message("after"), b""]
    (home / "log.zst").write_bytes(zstandard.compress(b"\n".join(lines), 1))
    write(home / "watched/a.jsonl", message("a heron", "other").decode(), "\n")
    done = capped(
        "set -e; smith import --watch watched; smith import - < log.zst;"
        "for n in 1 2 3 4; do smith search heron & done; wait"
    )
    assert done.returncode == 0 and done.stdout.count("a heron") == 4, done.stderr
    assert "<stdin>:2: it has more JSON values" in done.stderr and "<stdin>:3: cut 84,000,000" in done.stderr
    assert [text[:6] for text in contents(client, "s")] == ["before", "......", "after"]
    assert resource.prlimit(client.daemon.status().pid, resource.RLIMIT_AS)[0] == 1_024_000_000


async def test_a_dense_request_is_refused_by_its_id(home):
    async with AsyncClient() as client:
        with pytest.raises(LimitError, match="2,000,000 JSON values"):
            await client.call("traces.add", session="s", metadata={"m": [0] * framing.MAX_VALUES})
        await client.call("traces.add", session="s", role="user", content=",," * framing.MAX_VALUES)
        assert (await client.daemon.status()).traces == 1


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("yes | smith fixes", "256 MiB"),
        ("smith recall - < /dev/zero", "1 MiB"),
        ("yes | smith chat", "16 MiB"),
        ("yes | smith hub join -", "1 MiB"),
        ("yes | smith diary write 1 -", "1 MiB"),
        ("smith diary write 1 /dev/zero", "1 MiB"),
        ("smith tasks import - < /dev/zero", "128 MiB"),
        ("smith tasks import <(yes)", "128 MiB"),
        ("yes | smith import -", "16 MiB"),
        ("smith import <(cat /dev/zero)", "16 MiB"),
    ],
)
@pytest.mark.slow
def test_endless_input_is_refused(home, command, limit):
    write(home / ".smith/config.toml", '[model]\ncommand = ["cat"]\n')
    done = capped(command) if sys.platform == "linux" else pytest.skip("only Linux caps a process's memory")
    assert done.returncode == 1 and f"more than {limit}, which is the limit" in done.stderr
    assert not list(home.glob(".smith/stream-*"))


@pytest.mark.parametrize(("free", "cause"), [(1 << 40, "more than 20 MiB"), (1 << 20, "free on the disk")])
def test_an_endless_log_fills_no_disk(home, monkeypatch, free, cause):
    monkeypatch.setattr(spool, "MAX_MIB", 20)
    monkeypatch.setattr(spool.shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(free))
    with subprocess.Popen(["yes", message("again")], stdout=PIPE) as endless:
        with (
            pytest.raises(LimitError, match=cause),
            spool.spooled(f"/dev/fd/{endless.stdout.fileno()}", None),
        ):
            pass
        endless.kill()
    assert not list(home.glob(".smith/stream-*"))


def test_fixes_keeps_both_ends_of_a_long_output(monkeypatch):
    for data, kept in {
        b"": b"",
        b"abcdef": b"abcdef",
        b"abcdefgh": b"abcdefgh",
        b"abcd-efgh": b"abcd\nefgh",
    }.items():
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        assert ends_of_stdin(4, limit_mib=1) == kept


def interrupted_import(client, home, number, *arguments):
    lines = (message(f"line {n}", ts=1772445600 + n).decode() + "\n" for n in range(2000))
    command = [SMITH, "import", *arguments, write(home / "log.jsonl", *lines)]
    eventually(lambda: client.daemon.status().pending == 0)
    with closing(apsw.Connection(client.places.database)) as other:
        other.execute("BEGIN IMMEDIATE")  # So that the import cannot end before the signal.
        with subprocess.Popen(
            command, stderr=PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        ) as process:
            eventually(lambda: client.daemon.status().pending)
            process.send_signal(number)
            return process.stderr.read()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_ctrl_c_stops_an_import_and_another_adds_the_rest(client, home, number):
    assert "Stopped the import" in interrupted_import(client, home, number)
    status = eventually(lambda: (status := client.daemon.status()).pending == 0 and status)
    assert status.traces < 2000 and not status.imports
    client.import_logs([home / "log.jsonl"])
    assert client.daemon.status().traces == 2000


@pytest.mark.slow
def test_ctrl_c_says_that_a_watched_import_goes_on(client, home):
    assert "goes on in the daemon" in interrupted_import(client, home, signal.SIGINT, "--watch")
    eventually(lambda: client.daemon.status().traces == 2000)


def test_metadata_of_more_than_a_text_may_have_is_left_out_and_reported(client, home):
    lines = [{"content": "x", "bulk": ["a" * 1000] * 17_000}, {"content": "afterwards"}]
    log = write(
        home / "a.jsonl", *(json.dumps({"session": "s", "role": "user"} | each) + "\n" for each in lines)
    )
    (error,) = client.import_logs([log]).errors
    assert (error.line, "metadata" in error.message, contents(client, "s")) == (1, True, ["x", "afterwards"])
