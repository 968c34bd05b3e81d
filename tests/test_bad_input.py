"""Files as people really save them, through the command line and the daemon."""

import gzip
import json
import tarfile
import zipfile

import pytest
import zstandard
from support import claude_line, contents, eventually, write


def turns(*texts):
    return [{"role": ("User", "AI")[n % 2], "content": text} for n, text in enumerate(texts)]


def lines(messages):
    return [json.dumps(message) + "\n" for message in messages]


def test_half_an_emoji_and_a_bad_byte_cost_nothing(home, smith, client):
    texts = ["before", "cut here \ud83d", "and \udcb2 here", "a BAD byte"]
    log = write(home / "s.jsonl", *(claude_line("s", str(n), text, n) for n, text in enumerate(texts)))
    log.write_bytes(log.read_bytes().replace(b"BAD", b"\xff"))
    assert smith("import", log, "--json").json["errors"] == []
    assert contents(client, "s") == ["before", "cut here \ufffd", "and \ufffd here", "a \ufffd byte"]
    assert "cut here \ufffd" in smith("show", "s").stdout


def test_no_read_boundary_hides_a_session(home, smith, client):
    texts = {f"s{padding}": "x" * padding + "日本語" * 70_000 for padding in range(3)}
    for session, text in texts.items():
        write(home / f"logs/{session}.jsonl", claude_line(session, f"{session}-1", text))
    assert smith("import", "logs", "--json").json["sessions"] == 3
    assert all(contents(client, session) == [text] for session, text in texts.items())
    log, line = home / "logs/s0.jsonl", claude_line("s0", "more", "続き", 1).encode()
    cut = line.index("続".encode()) + 1
    for piece, added in ((line[:cut], 0), (line[cut:], 1)):
        with log.open("ab") as file:
            file.write(piece)
        smith("import", log)
        assert contents(client, "s0")[1:] == ["続き"] * added


@pytest.mark.slow
def test_a_100_mb_line_does_not_cost_its_session(home, smith, client):
    result = [{"type": "tool_result", "tool_use_id": "t", "content": "OUTPUT"}]
    start, end = claude_line("s", "2", result, 1).split("OUTPUT")
    answer = claude_line("s", "3", "short answer", 2, "assistant")
    output = ["some output " * 100_000] * 84
    write(home / "logs/s.jsonl", claude_line("s", "1", "short prompt"), start, *output, end, answer)
    write(home / "logs/t.jsonl", claude_line("t", "4", "short neighbour"))
    report = smith("import", "logs", "--json").json
    [cut] = report["errors"]
    assert (report["traces"], cut["line"], cut["message"][:4]) == (4, 2, "cut ")
    assert all(client.search(f"short {word}") for word in ("prompt", "answer", "neighbour"))


def test_packed_and_reshaped_copies_are_the_same_log(home, smith, client):
    messages = turns("yes", "ok", "yes", "ok")
    data = "".join(lines(messages)).encode()
    (home / "a.jsonl.gz").write_bytes(gzip.compress(data))
    (home / "b.jsonl.zst").write_bytes(zstandard.compress(data))
    (home / "c.json").write_text(json.dumps(messages, indent=2), encoding="utf-16")
    with zipfile.ZipFile(home / "d.zip", "w") as archive:
        archive.writestr("photo.png", b"\x89PNG\0")
        archive.writestr("logs/d.jsonl", data)
    for name, added in (("d.zip", 4), ("a.jsonl.gz", 0), ("b.jsonl.zst", 0), ("c.json", 0)):
        report = smith("import", name, "--json").json
        assert (report["traces"], report["errors"]) == (added, [])
    assert client.daemon.status().traces == 4


def test_a_watched_log_that_gets_compressed_gives_each_message_once(home, client):
    log = write(home / ".claude/projects/p/s.jsonl", claude_line("s", "1", "one"))
    client.import_logs()
    packed = zstandard.compress(log.read_bytes() + claude_line("s", "2", "two", 1).encode())
    log.with_suffix(".jsonl.zst").write_bytes(packed)
    log.unlink()
    eventually(lambda: contents(client, "s") == ["one", "two"])
    assert client.daemon.status().traces == 2


@pytest.mark.parametrize(
    "saved",
    [lines, lambda messages: [json.dumps(messages)], lambda messages: lines([{"messages": messages}])],
    ids=["lines", "array", "conversation"],
)
def test_a_log_with_no_ids_grows_in_place_and_its_like_stays_apart(home, smith, saved):
    def added(name, *texts):
        report = smith("import", write(home / name, *saved(turns(*texts))), "--json").json
        return report["sessions"], report["traces"]

    assert added("a.json", "hi", "hello") == (1, 2)
    assert added("a.json", "hi", "hello", "hi") == (0, 1)
    assert added("b.json", "hi", "good day", "bye") == (1, 3)


def dated(*texts, start=0, **more):
    return [turn | {"ts": 1700005000 + n} | more for n, turn in enumerate(turns(*texts))][start:]


def import_lines(smith, path, messages):
    report = smith("import", write(path, *lines(messages)), "--json").json
    return report["sessions"], report["traces"]


@pytest.mark.parametrize(("made", "first_read"), [(turns, 2), (dated, 2), (dated, 1)])
def test_a_log_that_grew_and_was_packed_gives_each_message_once(home, smith, client, made, first_read):
    messages = made("one", "two", "three")
    import_lines(smith, home / "n.jsonl", messages[:first_read])
    import_lines(smith, home / "n.jsonl", messages)
    (home / "moved.gz").write_bytes(gzip.compress((home / "n.jsonl").read_bytes()))
    smith("import", "moved.gz")
    status = client.daemon.status()
    assert (status.sessions, status.traces) == (1, 3)


@pytest.mark.parametrize("more", [{}, {"session": 1}])
def test_a_dated_log_may_lose_its_head(home, smith, more):
    assert import_lines(smith, home / "r.jsonl", dated("r1", "r2", "r3", **more)) == (1, 3)
    assert import_lines(smith, home / "r.jsonl", dated("r1", "r2", "r3", "r4", start=1, **more)) == (0, 1)


def test_logs_that_start_in_the_same_second_stay_apart(home, smith):
    assert import_lines(smith, home / "d1.jsonl", dated("hello", "from bot A")) == (1, 2)
    assert import_lines(smith, home / "d2.jsonl", dated("hello", "from bot B"))[0] == 1
    for name in "ab":
        assert import_lines(smith, home / f"{name}.jsonl", dated("hello", "hi", session=name)) == (1, 2)


def test_an_edited_line_with_an_id_is_revised_and_describes_its_session(home, smith, client):
    for text in ("frist", "the first"):
        import_lines(smith, home / "e.jsonl", dated(text, session="e", id=7, title="Jam", cwd="/srv/jam"))
    assert contents(client, "e") == ["the first"]
    shown = smith("show", "e", "--json").stdout
    assert '"title":"Jam"' in shown.replace(" ", "") and '"project":"/srv/jam"' in shown.replace(" ", "")


@pytest.mark.parametrize("broken", range(3))
def test_a_broken_pretty_object_costs_no_other(home, smith, broken):
    objects = [json.dumps(turn, indent=2) + "\n" for turn in turns("one", "two", "three")]
    objects[broken] = objects[broken].replace('"content":', '"content"')
    report = smith("import", write(home / "p.json", *objects), "--json").json
    assert (report["traces"], [error["line"] for error in report["errors"]]) == (2, [broken * 4 + 3])


def test_packed_files_get_advice_that_fits(home, smith):
    log = write(home / "n.jsonl", *lines(turns(*map(str, range(500)))))
    (home / "cut.jsonl.gz").write_bytes(gzip.compress(log.read_bytes(), 0)[:-500])
    said = smith("import", "cut.jsonl.gz").stderr
    assert "cut off" in said and "unfinished" not in said
    with tarfile.open(home / "logs.tar.gz", "w:gz") as archive:
        archive.add(log, "n.jsonl")
    assert "zip is the only archive" in smith("import", "logs.tar.gz", status=1).stderr


def test_what_is_cut_or_unclear_is_reported(home, smith):
    dated = write(home / "dated.jsonl", *lines([{"role": "user", "text": "hi", "date": "01/02/2024"}]))
    assert f"{dated}:1: `date` '01/02/2024' may have the day" in smith("import", dated).stderr
    cut = write(home / "cut.json", json.dumps(turns("one", "two", "three"))[:-9])
    done = smith("import", cut, "--json")
    assert done.json["traces"] == 2 and "the rest after item 2" in done.stderr
    (home / "cut.zip").write_bytes(b"PK\x03\x04 and no more")
    assert "the zip is cut off" in smith("import", "cut.zip", status=1).stderr


def test_whole_conversations_that_open_alike_stay_apart(home, smith):
    for last in ("more", "bye"):
        conversation = {"messages": turns("hi", "hello", last)}
        assert import_lines(smith, home / f"{last}.json", [conversation]) == (1, 3)


@pytest.mark.parametrize(
    ("value", "cause"),
    [("9" * 5000, "over 640 digits"), ("[" * 16_000, "nested over 256 deep")],
    ids=["number", "nesting"],
)
def test_json_that_would_crash_or_stall_the_parser_costs_only_the_rest(home, client, value, cause):
    [harmless] = turns(f'a \\ and a " before, {value}')
    log = write(home / "log.json", f'[{json.dumps(harmless)}, {{"role": "user", "n": {value}}}]')
    pid = client.daemon.status().pid
    report = client.call("import", paths=[str(log)])
    assert report["traces"] == 1 and f"{cause}; the rest after item 1" in report["errors"][0]["message"]
    assert client.daemon.status().pid == pid
