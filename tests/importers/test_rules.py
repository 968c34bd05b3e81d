"""The rules that every format must meet, through a real daemon.

A module under logs/ has `hard_case()`, which gives steps. Each step is some files by their paths below the
home folder: a list of JSON lines, an object, or bytes. An import follows each step. Numbered words in the
logs say what must become of them, as `RULES` tells. The module's `TOKENS` are the totals that were really
spent, and its `LACKS` says for each word that it cannot use why its logs have no such thing. `UNDATED`
and `REPEATS_ARE_NEWS` give the reason why a format has no times, or cannot tell a line that is written again.
"""

import json
import re
import zipfile
from collections import defaultdict

import pytest
from msgspec.structs import astuple
from support import restart

from smithd import Client
from smithd.formats import Source, installed_formats

from .reading import History, jsonl
from .test_every_format import LOGS, example_bytes, over, saved

RULES = {
    "typed": "the person typed it: it is one prompt, however often it is repeated, replayed or forked",
    "seen": "the person saw it, as an upload's name, a report, advice or a failed turn's error: it is kept",
    "other": "another agent or the tool itself said it: it is in no prompt",
    "thought": "the model thought it: it is only in thinking",
    "undone": "it was taken back: it is kept and marked, and is in no summary",
    "scratch": "it is in a tool's scratch file: it is not imported",
    "title": "the session was named so: the highest number stands",
    "folder": "the session worked in /src/folderN: the highest number is its folder and project",
    "stray": "it is a record's type that the format does not know: `smith sources` counts it",
}
MARK = re.compile(rf"({'|'.join(RULES)})(\d+)")


def as_bytes(content):
    if isinstance(content, bytes):
        return content
    return jsonl(content) if isinstance(content, list) else json.dumps(content).encode()


def put(path, data):
    """What only grows is appended, as its program would."""
    path.parent.mkdir(parents=True, exist_ok=True)
    before = path.read_bytes() if path.exists() else b""
    if before and data.startswith(before):
        with path.open("ab") as file:
            file.write(data[len(before) :])
    else:
        path.write_bytes(data)


@over(log for log in LOGS if not log.FORMAT.complete)
def test_a_hard_case_reads_as_its_user_saw_it(log, client, home):
    marks, unknown = defaultdict(set), set()
    for step in log.hard_case():
        for name, content in step.items():
            put(home / name, data := as_bytes(content))
            for kind, number in MARK.findall(data.decode(errors="replace")):
                marks[kind].add(f"{kind}{number}")
        # A format with places of its own must be found there.
        paths = None if log.FORMAT.locations else [home / name for name in step]
        report = client.import_logs(paths, env={"HOME": str(home)}, watch=False)
        assert not report.errors
        unknown |= report.unknown.keys()
    assert marks.keys() == RULES.keys() - log.LACKS.keys()
    sessions = client.sessions.list().sessions
    traces = [trace for session in sessions for trace in client.traces.list(session.id)]
    notes = " ".join(client.sessions.summarize(session.id, store=False).summary for session in sessions)

    def holding(word):
        return [trace for trace in traces if re.search(rf"{word}\b", trace.content)]

    def is_prompt(trace):
        return (trace.role, trace.kind) == ("user", "message") and trace.name != "parent agent"

    def is_marked(trace):
        return trace.metadata.get("other_branch")

    for word in marks["typed"]:
        assert [(is_prompt(trace), is_marked(trace)) for trace in holding(word)] == [(True, None)], word
    for word in marks["seen"]:
        assert holding(word) and not any(map(is_marked, holding(word))), word
    for word in marks["other"]:
        assert not any(map(is_prompt, holding(word))), word
    for word in marks["thought"]:
        assert {trace.kind for trace in holding(word)} == {"thinking"}, word
    for word in marks["undone"]:
        assert holding(word) and all(map(is_marked, holding(word))) and word not in notes, word
    for word in marks["scratch"]:
        assert not holding(word), word
    if marks["title"]:
        assert max(marks["title"]) in [session.title for session in sessions]
    if marks["folder"]:
        assert (f"/src/{max(marks['folder'])}",) * 2 in [(each.cwd, each.project) for each in sessions]
    assert unknown == marks["stray"]
    if log.FORMAT.locations:
        assert {kind for source in client.sources.list() for kind in source.unknown} == unknown
    assert {session.source for session in sessions} <= set(getattr(log, "SOURCES", [log.FORMAT.name]))
    used = [astuple(trace.usage) for trace in traces if trace.usage]
    assert tuple(map(sum, zip((0, 0, 0, 0), *used, strict=True))) == log.TOKENS
    # Every made-up log is of 2026-03, unless its format has no times.
    dated = {f"{trace.created_at:%Y-%m}" for trace in traces} == {"2026-03"}
    assert dated != hasattr(log, "UNDATED")


def last_files(log):
    return {name: as_bytes(content) for step in log.hard_case() for name, content in step.items()}


def with_folders(logs):
    return over(log for log in logs if not log.FORMAT.complete and "folder" not in log.LACKS)


@with_folders(LOGS)
@pytest.mark.slow
def test_an_excluded_folder_stays_out_of_a_folder_and_a_zip(log, client, home):
    put(home / ".smith/config.toml", b'[import]\nexclude = ["folder?"]\n')
    with zipfile.ZipFile(home / "logs.zip", "w") as archive:
        for name, data in last_files(log).items():
            put(home / "logs" / name, data)
            if not data.startswith(b"SQLite"):
                archive.writestr(name, data)
    assert client.import_logs([home / "logs"]).excluded
    before = {session.id for session in client.sessions.list()}
    client.import_logs([home / "logs.zip"])
    after = client.sessions.list()
    assert {session.id for session in after} == before
    assert not any("folder" in str(session.cwd) for session in after)


@pytest.mark.parametrize("kept", [True, False], ids=["with a copy", "as by 0.1.0"])
@over(log for log in LOGS if log.FORMAT.passed_for)
def test_a_log_that_passed_for_another_format_is_stored_once(log, kept, client, home):
    def stored(client):
        return sorted(
            (each.source, each.id, [(trace.role, trace.content) for trace in client.traces.list(each.id)])
            for each in client.sessions.list()
        )

    path = saved(log, home / "logs")
    with Client.temporary() as fresh:
        fresh.import_logs([path])
        expected = stored(fresh)
    formats = [each for each in installed_formats().values() if each.name in log.FORMAT.passed_for]
    earlier = next((each for each in formats if each.detect(Source(path))), formats[0])
    client.import_logs([path], format=earlier.name)
    copies = "UPDATE kept_logs SET version = 1" if kept else "DELETE FROM kept_logs"
    restart(client, copies, f"UPDATE log_files SET version = {int(kept)}")
    client.import_logs([path])
    assert stored(client) == expected


@over(LOGS)
def test_the_example_has_no_record_of_an_unknown_type(log, tmp_path):
    assert not History().read(log.FORMAT, saved(log, tmp_path)).unknown


@over(log for log in LOGS if log.FORMAT.appends and not hasattr(log, "REPEATS_ARE_NEWS"))
def test_lines_that_are_written_again_change_nothing(log, tmp_path):
    whole = History().read(log.FORMAT, saved(log, tmp_path))
    lines = example_bytes(log).splitlines(keepends=True)
    for again in (lines, lines[-1:], lines[-2:]):
        path = saved(log, tmp_path, b"".join(lines + again))
        assert History().read(log.FORMAT, path).traces() == whole.traces()
        grown = History().read(log.FORMAT, saved(log, tmp_path))
        assert (
            grown.read_on(log.FORMAT, saved(log, tmp_path, b"".join(lines + again))).traces()
            == whole.traces()
        )
