"""What holds for every format.

A format joins with a module under logs/ that has `FORMAT`, `FILE_NAME` and `example()`. That returns the
JSON lines of a log, or its bytes. It has the word "marmalade" in its messages, and ends with a message.
"""

import copy
import gzip
import importlib
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support import kept_text, read_again

from smithd.errors import ValidationError
from smithd.formats import Copy, Source, installed_formats
from smithd.model import Session

from .reading import History, jsonl, read_in_pieces, write

LOGS = [
    importlib.import_module(f".logs.{path.stem}", __package__)
    for path in sorted(Path(__file__).with_name("logs").glob("*.py"))
]


def over(logs):
    return pytest.mark.parametrize("log", list(logs), ids=lambda log: log.FORMAT.name)


every_format = over(LOGS)
appending_formats = over(log for log in LOGS if log.FORMAT.appends)
jsonl_formats = over(log for log in LOGS if isinstance(log.example(), list))


def example_bytes(log):
    example = log.example()
    return example if isinstance(example, bytes) else jsonl(example)


def saved(log, folder, data=None):
    folder.mkdir(exist_ok=True)
    path = folder / log.FILE_NAME
    path.write_bytes(example_bytes(log) if data is None else data)
    return path


def test_every_built_in_format_has_an_example():
    built_in = {
        name for name, each in installed_formats().items() if each.read.__module__.startswith("smithd.")
    }
    # That one holds no messages, and has tests of its own.
    assert built_in - {"app-agent-memory"} == {log.FORMAT.name for log in LOGS}


@every_format
def test_is_recognised_by_content(log, tmp_path):
    source = Source(saved(log, tmp_path).rename(tmp_path / "unnamed"))
    assert next(each for each in installed_formats().values() if each.detect(source)) is log.FORMAT


@every_format
@pytest.mark.parametrize("data", [b"", b"plain words\n", b'{"level": "info", "type": []}\n', b"\xff\x00{"])
def test_other_files_are_not_recognised(log, data, tmp_path):
    assert not log.FORMAT.detect(Source(saved(log, tmp_path, data)))


@every_format
def test_traces_are_sound(log, tmp_path):
    history = History().read(log.FORMAT, saved(log, tmp_path))
    assert history.errors == []
    assert any("marmalade" in text for text in history.texts(role="user"))
    assert {trace.session for trace in history.traces()} == set(history.sessions)
    for trace in history.traces():
        assert trace.content.strip() or trace.kind in ("tool_call", "tool_result")
    for result in history.traces(kind="tool_result"):
        [call] = history.traces(session=result.session, kind="tool_call", call_id=result.call_id)
        assert (result.role, result.name, result.action) == ("tool", call.name, call.action)


@every_format
def test_reading_again_from_another_folder_adds_nothing(log, tmp_path):
    once = History().read(log.FORMAT, saved(log, tmp_path / "here"))
    twice = History().read(log.FORMAT, saved(log, tmp_path / "here"))
    assert twice.read(log.FORMAT, saved(log, tmp_path / "there")).traces() == once.traces()


@appending_formats
def test_reading_in_pieces_equals_reading_whole(log, tmp_path):
    path = saved(log, tmp_path)
    whole = History().read(log.FORMAT, path)
    data = example_bytes(log)
    lines = data.splitlines(keepends=True)
    splits = [[b"".join(lines[:cut]), b"".join(lines[cut:])] for cut in range(len(lines))]
    for pieces in [*splits, lines, [data[start : start + 97] for start in range(0, len(data), 97)]]:
        assert read_in_pieces(log.FORMAT, path, pieces).contents == whole.contents


@appending_formats
def test_the_state_holds_no_log_text(log, tmp_path):
    lines = example_bytes(log).splitlines(keepends=True)
    for cut in range(len(lines) + 1):
        state = History().read(log.FORMAT, saved(log, tmp_path, b"".join(lines[:cut]))).state
        assert "marmalade" not in state.lower()
        assert len(state) < 2000


@jsonl_formats
def test_a_broken_line_costs_only_itself(log, tmp_path):
    whole = History().read(log.FORMAT, saved(log, tmp_path))
    first, *rest = example_bytes(log).splitlines(keepends=True)
    history = History().read(log.FORMAT, saved(log, tmp_path, b"".join([first, b'{"cut\n', *rest])))
    assert [error.line for error in history.errors] == [2]
    assert history.contents == whole.contents


@jsonl_formats
@pytest.mark.parametrize(
    "save",
    [
        lambda lines: gzip.compress(jsonl(lines)),
        lambda lines: jsonl(lines).decode().replace("\n", "\r\n\r\n").encode("utf-16"),
        lambda lines: json.dumps(lines).encode("utf-8-sig"),
        lambda lines: "\n".join(json.dumps(line, indent=2) for line in lines).encode(),
    ],
    ids=["gzip", "windows", "array", "pretty"],
)
def test_every_way_of_saving_gives_the_same_traces(log, save, tmp_path):
    clean = History().read(log.FORMAT, saved(log, tmp_path))
    path = saved(log, tmp_path, save(log.example()))
    assert next(each for each in installed_formats().values() if each.detect(Source(path))) is log.FORMAT
    history = History().read(log.FORMAT, path)
    assert (history.errors, history.traces()) == ([], clean.traces())


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key)
        yield from places(item, (*path, key))


@jsonl_formats
@pytest.mark.slow
def test_any_field_may_be_missing_or_of_another_type(log, tmp_path):
    example = log.example()
    last_text = History().read(log.FORMAT, saved(log, tmp_path)).texts()[-1]
    missing = object()
    for number, *keys in places(example[:-1]):
        for wrong in (missing, -7, "", [{}], {"a": []}) if keys else ():
            lines = list(example)
            lines[number] = holder = copy.deepcopy(lines[number])
            for key in keys[:-1]:
                holder = holder[key]
            if wrong is missing:
                del holder[keys[-1]]
            else:
                holder[keys[-1]] = wrong
            try:
                history = History().read(log.FORMAT, write(tmp_path / log.FILE_NAME, lines))
            except ValidationError:
                assert number == 0, "only its header can make a format refuse a file"
                continue
            assert last_text in history.texts() or (number == 0 and history.errors), (number, keys, wrong)
            # Later lines may depend on a file's header, and on no other line.
            assert number == 0 or {error.line for error in history.errors} <= {number + 1}


@over(log for log in LOGS if log.FORMAT.locations)
def test_locations_lie_in_the_home_unless_a_variable_moves_them(log):
    usual = list(log.FORMAT.locations({"HOME": "/home/ada"}))
    assert all(path.is_relative_to("/home/ada") for path in usual)
    # Some places are named only if their program is installed.
    for variable in log.FORMAT.variables if usual else ():
        moved = log.FORMAT.locations({"HOME": "/home/ada", variable: "/moved"})
        assert any(path.is_relative_to("/moved") for path in moved)


@over(log for log in LOGS if log.FORMAT.resume)
def test_resume_names_the_session_and_never_an_option(log):
    def command(**fields):
        now = datetime.now(UTC)
        return log.FORMAT.resume(Session(created_at=now, updated_at=now, **fields))

    assert "abc" in command(id="abc")
    assert command(id="abc/helper", parent="abc") == command(id="abc")
    assert command(id="--yolo") is None


@jsonl_formats
@pytest.mark.parametrize("kept", [1, 0], ids=["with its header", "as by tail"])
def test_a_log_that_loses_its_first_half_repeats_nothing(log, kept, client, home):
    lines = example_bytes(log).splitlines(keepends=True)
    client.import_logs([saved(log, home / "logs")])
    before = [each for each in client.export() if each["type"] == "trace"]
    client.import_logs(
        [saved(log, home / "logs", b"".join(lines[:kept] + lines[max(len(lines) // 2, kept) :]))]
    )
    assert [each for each in client.export() if each["type"] == "trace"] == before


@over(log for log in LOGS if not log.FORMAT.complete)
def test_reading_the_kept_copy_gives_the_same_as_reading_the_log(log, client, home):
    # Some formats make their ids of the text, which the copy has only masked.
    data, secret = example_bytes(log), b"marmalade ghp_" + b"a1B2c3" * 6
    path = saved(
        log, home / "logs", data if data.startswith(b"SQLite") else data.replace(b"marmalade", secret)
    )
    client.import_logs([path])
    before = list(client.export())
    assert "marmalade" in kept_text(client) and "ghp_" not in kept_text(client)
    # Each trace is spoilt first, but for the second-hand ones, which no reading revises.
    copies = [repr(each.id) for each in log.FORMAT.read(Source(path), {}) if isinstance(each, Copy)]
    path.unlink()
    read_again(client, f"UPDATE entries SET model = 'wrong' WHERE id NOT IN ({', '.join(copies)})")
    assert list(client.export()) == before
