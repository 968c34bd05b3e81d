"""A Source gives the same records however they were saved."""

import gzip
import json
import os
import random
import zipfile

import apsw
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from smithd.errors import ValidationError
from smithd.formats import Source, installed_formats
from smithd.formats.detection import sources_in

from .reading import jsonl

RECORDS = [{"text": "日本語 \u2028 🍊", "n": 1.5}, {"text": "two", "list": [{"a": None}]}, {"text": "three"}]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
TEXTS = {
    "lines": LINES,
    "crlf": LINES.replace("\n", "\r\n"),
    "cr": LINES.replace("\n", "\r"),
    "blank": "\n \n" + LINES.replace("\n", "\n" * 300),
    "unended": LINES.rstrip(),
    "commas": LINES.replace("\n", ",\n"),
    "joined": LINES.replace("\n", ""),
    "fenced": f"```json\n{LINES}```\n",
    "array": json.dumps(RECORDS),
    "array of lines": "[\n" + ",\n".join(map(json.dumps, RECORDS)) + "\n]\n",
    "tight array": "[" + ",\n".join(map(json.dumps, RECORDS)) + "]",
    "pretty array": json.dumps(RECORDS, indent=2, ensure_ascii=False),
    "pretty objects": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
}
PACKERS = {
    "plain": bytes,
    "gzip": lambda data: gzip.compress(data[:31]) + gzip.compress(data[31:]),
    "zstd": lambda data: zstandard.compress(data[:31]) + zstandard.compress(data[31:]),
}


@pytest.fixture
def source_of(tmp_path):
    def make(data, name="log"):
        (tmp_path / name).write_bytes(data)
        return Source(tmp_path / name)

    return make


@pytest.mark.parametrize("layout", TEXTS)
def test_layouts_encodings_and_packings(source_of, layout):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"):
        for packing, pack in PACKERS.items():
            source = source_of(pack(TEXTS[layout].encode(encoding)))
            assert source.head == list(source.records()) == RECORDS, (encoding, packing)
            assert (source.errors, source.warnings) == ([], [])
            assert source.offset == source.path.stat().st_size
            plain = packing == "plain" and "8" in encoding and layout != "cr"
            assert source.resumable == (plain and source.layout == "lines")
            assert (source.layout == "document") == ("array" in layout or "pretty" in layout)


@pytest.mark.parametrize("shape", ["%s\n%s\n", "[%s,%s]"])
def test_a_list_of_objects_is_a_conversation(source_of, shape):
    source = source_of((shape % (json.dumps(RECORDS), json.dumps(RECORDS[:1]))).encode())
    assert list(source.records()) == [{"messages": RECORDS}, {"messages": RECORDS[:1]}]


@pytest.mark.parametrize("shape", [b"%s\n", b"[%s]"])
def test_bad_characters_and_odd_numbers_cost_nothing(source_of, shape):
    record = rb'{"a": "x\ud83d", "b": "\udcb2\ud83c\udf4a\\ud83d", "c": "%s", "d": 1%s, "e": NaN, "f": 0.1}'
    [found] = source_of(shape % (record % (b"\xff!", b"0" * 30))).records(exact=True)
    assert [found[key] for key in "abcdf"] == ["x\ufffd", "\ufffd🍊\\ud83d", "\ufffd!", 10**30, 0.1]
    assert type(found["f"]) is float


@pytest.mark.parametrize("padding", range(14))
def test_no_read_boundary_splits_a_character(source_of, padding):
    records = [{"text": "x" * padding + "🍊," * 12_000}]
    for ascii_only in (True, False):
        assert list(source_of(json.dumps(records, ensure_ascii=ascii_only).encode()).records()) == records


@pytest.mark.parametrize("first", [b'{"cut', b'{"a": [', b'{"a": 1,', b"[INFO] up", b'ail"}', b"{", b'[{"a'])
def test_a_broken_first_line_hides_nothing(source_of, first):
    source = source_of(first + b"\n" + jsonl(RECORDS))
    assert source.head == list(source.records()) == RECORDS
    assert [error.line for error in source.errors] == [1]


def test_a_cut_array_keeps_its_whole_items(source_of):
    source = source_of(json.dumps(RECORDS).encode()[:-5])
    assert source.head == list(source.records()) == RECORDS[:2]
    assert [error.message for error in source.errors] == [
        "the JSON is cut off; the rest after item 2 is left out"
    ]


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress])
def test_a_cut_compressed_file_keeps_its_start(source_of, pack):
    records = [{"n": n, "noise": random.Random(n).randbytes(200).hex()} for n in range(2000)]
    packed = pack(jsonl(records))
    source = source_of(packed[: len(packed) // 2])
    found = list(source.records())
    assert len(found) > 700 and found == records[: len(found)]
    assert "cut off" in source.errors[0].message


def test_a_line_beyond_the_limit_costs_only_itself(source_of, monkeypatch):
    monkeypatch.setattr("smithd.formats.source.MAX_RECORD_BYTES", 1000)
    source = source_of(jsonl([RECORDS[0], {"text": "x" * 5000}, RECORDS[1]]))
    assert list(source.records()) == RECORDS[:2]
    assert [(error.line, "limit" in error.message) for error in source.errors] == [(2, True)]
    assert source.offset == source.path.stat().st_size


@pytest.mark.parametrize("shape", ["%s\n", "[%s]"])
def test_the_head_has_the_beginning_of_a_huge_record(source_of, shape):
    record = {"role": "user", "text": "x" * 3_000_000}
    source = source_of((shape % json.dumps(record)).encode())
    assert source.head == [{"role": "user", "text": ""}]
    assert list(source.records()) == [record]


STARTS = [b"", b"[", b"[{", b"{\n", b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xff\xfe", b"SQLite format 3\0"]


@settings(max_examples=200)
@given(st.sampled_from(STARTS), st.binary(max_size=200) | st.text('[]{}",:\n1e\\u').map(str.encode))
def test_sniffing_never_raises(tmp_path, start, rest):
    (tmp_path / "junk").write_bytes(start + rest)
    source = Source(tmp_path / "junk")
    assert not any(each.detect(source) for each in installed_formats().values())


def test_members_of_a_zip(tmp_path, source_of):
    path = tmp_path / "export.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("in/a.json", json.dumps(RECORDS))
        archive.writestr("b.jsonl.gz", gzip.compress(jsonl(RECORDS)))
    first, second = sources_in(path)
    assert (first.filename, second.filename, first.path) == ("a.json", "b.jsonl", path / "in/a.json")
    assert list(first.beside(path / "b.jsonl.gz").records()) == RECORDS and not first.beside(path / "c")
    assert list(first.records()) == list(second.records()) == RECORDS
    assert 0 < first.offset < second.offset < path.stat().st_size
    with pytest.raises(ValidationError, match="cut off"):
        list(sources_in(source_of(path.read_bytes()[:-30]).path))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text(source_of, encoding):
    source = source_of("# é\r\n\r\nend  ".encode(encoding))
    assert source.text_head == "# é\n\nend  "
    assert [(text, source.line) for text in source.text_lines()] == [("# é", 1), ("", 2), ("end  ", 3)]
    assert source.tables == frozenset()


@pytest.fixture
def writer(tmp_path):
    db = apsw.Connection(str(tmp_path / "a?.db"))
    db.execute("PRAGMA journal_mode = wal; CREATE TABLE notes (n); INSERT INTO notes VALUES (1)").fetchall()
    yield db
    db.close()


def test_a_live_database_is_one_read_only_snapshot(tmp_path, writer):
    with Source(tmp_path / "a?.db").database() as db:
        writer.execute("INSERT INTO notes VALUES (2)")
        assert db.execute("SELECT count(*) FROM notes").get == 1
        with pytest.raises(apsw.ReadOnlyError):
            db.execute("DELETE FROM notes")


@pytest.mark.parametrize("mode", [0o700, 0o500])
def test_a_closed_database_and_its_folder_stay_as_they_are(tmp_path, writer, mode):
    writer.close()
    before = (tmp_path / "a?.db").read_bytes()
    tmp_path.chmod(mode)
    assert Source(tmp_path / "a?.db").tables == {"notes"}
    tmp_path.chmod(0o700)
    assert (os.listdir(tmp_path), (tmp_path / "a?.db").read_bytes()) == (["a?.db"], before)
