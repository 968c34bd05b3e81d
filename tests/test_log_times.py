"""The order of a log beats its clock, a time with no zone is local, and a live message has its own time."""

import json
import os
import time
from datetime import UTC, datetime, timedelta

import pytest
from support import at, claude_line, contents, write


def line(text, **fields):
    return json.dumps({"session": "s", "role": "user", "content": text} | fields) + "\n"


def times(client, session="s"):
    return [trace.created_at for trace in client.traces.list(session)]


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(
    "written",
    [lambda text, n: claude_line("s", text, text, n), lambda text, n: line(text, ts=at(n).isoformat())],
    ids=["claude-code", "jsonl"],
)
def test_the_log_s_order_beats_a_clock_that_stepped_back(client, smith, home, written, live):
    said = {"delete?": 40, "sure?": 45, "no": 10, "stopped": 12, "later": 50}
    for text, second in said.items():
        log = write(home / "s.jsonl", written(text, second), mode="a")
        if live or text == "later":
            client.import_logs([log])
    assert client.import_logs([log], restore=True).revised == 0
    there = {"SMITH_HOME": str(home / "there")}
    smith("import", "-", input=smith("export").stdout, env=there)
    for traces in (smith("show", "s", "--json", env=env).json["traces"] for env in ({}, there)):
        assert [trace["content"] for trace in traces] == list(said)
        assert [(trace["logged_at"] or trace["created_at"])[17:19] for trace in traces] == [
            *map(str, said.values())
        ]


def test_one_date_in_the_future_takes_no_other_with_it(client, home):
    seconds = [0, 70 * 365 * 86_400, 5]
    client.import_logs([write(home / "s.jsonl", *(claude_line("s", str(n), str(n), n) for n in seconds))])
    assert (contents(client, "s"), times(client)) == ([*map(str, seconds)], [at(0), at(5), at(5)])


def test_an_undated_first_line_stands_before_the_dated_ones(client, home):
    client.import_logs([write(home / "s.jsonl", line("rules"), line("hi", ts=at(0).isoformat()))])
    assert (contents(client, "s"), times(client)) == (["rules", "hi"], [at(0), at(0)])


@pytest.fixture
def new_york(home, monkeypatch):
    monkeypatch.setenv("TZ", "America/New_York")


@pytest.mark.parametrize("written", ["2026-03-02T05:00:00", "2 March 2026 5:00 am", 20260302050000])
def test_a_time_with_no_zone_is_local(new_york, client, home, written):
    client.import_logs(
        [write(home / "s.jsonl", line("a", time=written), line("b", time="2026-03-02 10:00:01 UTC"))]
    )
    assert times(client) == [at(0), at(1)]


def test_the_hour_that_comes_twice_is_read_in_order(new_york, client, home):
    for clock in ("01:50", "01:10", "02:05"):
        client.import_logs([write(home / "s.jsonl", line(clock, time=f"2026-11-01 {clock}"), mode="a")])
    assert [f"{each:%H:%M}" for each in times(client)] == ["05:50", "06:10", "07:05"]


def test_a_format_that_defines_its_times_as_utc_keeps_them_so(new_york, client, home):
    client.import_logs([write(home / "s.jsonl", claude_line("s", "1", "a", timestamp="2026-03-02T10:00:00"))])
    assert times(client) == [at(0)]


def aider(count):
    start = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(time.time() // 60 * 60 - 7200))
    return [f"\n# aider chat started at {start}\n\n", *(f"#### question {n}\n\n" for n in range(count))]


def cursor(count):
    blocks = ([{"type": "text", "text": f"question {n}"}] for n in range(count))
    return [json.dumps({"role": "user", "message": {"content": each}}) + "\n" for each in blocks]


def chat(count):
    messages = [{"role": "user", "content": f"question {n}"} for n in range(count)]
    return [json.dumps({"created_at": time.time() // 60 * 60 - 7200, "messages": messages})]


def oldest_codex(count):
    header = {"id": "t", "timestamp": at(0).isoformat(), "instructions": None}
    said = ({"type": "message", "role": "user", "content": f"question {n}"} for n in range(count))
    return [json.dumps(each) + "\n" for each in (header, *said)]


def mixed(count):
    return [line("question 0", ts=at(0).isoformat()), *(line(f"question {n}") for n in range(1, count))]


@pytest.mark.parametrize("written", [aider, cursor, chat, oldest_codex, mixed])
def test_a_message_with_no_time_has_that_of_its_arrival(client, home, written):
    earlier, later = written(1), written(2)
    log = write(home / "log", *earlier)
    os.utime(log, (time.time() - 7000,) * 2)
    client.import_logs([log])
    client.import_logs([write(log, *later)])
    (session,) = client.sessions.list()
    ages = [datetime.now(UTC) - each for each in times(client, session.id)]
    assert [age < timedelta(minutes=5) for age in ages] == [False, True]
