"""Real logs, which are kept outside the repository."""

import json
from pathlib import Path

import pytest

from smithd.formats import Source, installed_formats

from .reading import History, read_in_pieces

SAMPLES = Path(__file__).resolve().parents[3] / "shared" / "samples" / "logs"
if not SAMPLES.is_dir():
    pytest.skip("the sample logs are not beside this checkout", allow_module_level=True)

EXPECTED = json.loads((SAMPLES / "EXPECT.json").read_text(encoding="utf-8"))
NAMES = [name for name in EXPECTED if name.partition("/")[0] in installed_formats()]


MORE = SAMPLES.with_name("more-logs")
MORE_EXPECTED = json.loads((MORE / "EXPECT.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("tool", sorted({name.partition("/")[0] for name in MORE_EXPECTED}))
def test_more_logs_give_their_phrases_under_their_role_and_source(tool, client):
    report = client.import_logs([MORE / tool])
    assert (report.errors, report.unknown, report.formats.keys()) == ([], {}, {tool})
    sessions = client.sessions.list()
    assert {session.source for session in sessions} == {tool}
    said = [trace for each in sessions for trace in client.traces.list(each.id) if trace.kind == "message"]
    for name, phrases in MORE_EXPECTED.items():
        for expected in phrases if name.startswith(f"{tool}/") else ():
            assert any(expected["phrase"] in x.content for x in said if x.role == expected["role"]), expected


def format_of(name):
    return installed_formats()[name.partition("/")[0]]


def lines_of(name):
    return (SAMPLES / name).read_bytes().splitlines(keepends=True)


@pytest.mark.parametrize("name", NAMES)
def test_phrases_are_found_under_their_role(name):
    # OpenCode's tree of files is read from its session's file.
    path = next((SAMPLES / name).glob("session/*/*.json"), SAMPLES / name)
    source = Source(path)
    assert next(each for each in installed_formats().values() if each.detect(source)) is format_of(name)
    history = History().read(format_of(name), path)
    assert history.errors == []
    for expected in EXPECTED[name]:
        assert any(expected["phrase"] in text for text in history.texts(role=expected["role"])), expected


@pytest.mark.parametrize("name", [name for name in NAMES if format_of(name).appends])
@pytest.mark.slow
def test_reading_line_by_line_equals_reading_whole(name, tmp_path):
    path = tmp_path / Path(name).name
    in_pieces = read_in_pieces(format_of(name), path, lines_of(name))
    assert in_pieces.contents == History().read(format_of(name), path).contents


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("claude-code/v")])
def test_claude_code_counts_each_reply_once(name):
    replies = {}
    for line in map(json.loads, lines_of(name)):
        if line["type"] == "assistant":
            message = line["message"]
            replies[message["id"]] = max(replies.get(message["id"], 0), message["usage"]["output_tokens"])
    history = History().read(format_of(name), SAMPLES / name)
    assert history.tokens(Path(name).stem)[1] == sum(replies.values())


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("codex/v")])
def test_codex_tokens_add_up_to_the_running_total(name):
    payloads = [json.loads(line)["payload"] for line in lines_of(name)]
    totals = [each["info"]["total_token_usage"]["total_tokens"] for each in payloads if each.get("info")]
    if "forked_from_id" in payloads[0]:
        last_turn = max(n for n, each in enumerate(payloads) if each.get("type") == "task_started")
        inherited = totals[sum(1 for each in payloads[:last_turn] if each.get("info")) - 1]
    else:
        inherited = 0
    history = History().read(format_of(name), SAMPLES / name)
    assert sum(sum(history.tokens(session)) for session in history.sessions) == totals[-1] - inherited
