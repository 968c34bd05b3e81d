from datetime import UTC, datetime

import pytest
from smithd.importers.common.deletions import dropped
from smithd.importers.common.shell import printed_files, typed_command
from smithd.importers.common.times import parse_time
from smithd.importers.common.tools import OpenCalls, tool_call

from smithd.formats import NewTrace
from smithd.formats.actions import action_of
from smithd.formats.blocks import content_text, without_elements

PATCH = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n+y\n*** Add File: c d.py\n*** End Patch"


def call(name, arguments):
    return tool_call("s", "t", None, name, "c", arguments)


@pytest.mark.parametrize(
    "value",
    ["2026-03-01T10:00:00Z", "2026-03-01 10:00:00", "2026-03-01T12:00:00+02:00", 1772359200, 1772359200e3],
)
def test_times(value):
    assert parse_time(value) == datetime(2026, 3, 1, 10, tzinfo=UTC)


@pytest.mark.parametrize("value", [None, True, "", "soon", 1e300, [], "0001-01-01T00:00:00+02:00"])
def test_what_is_no_time(value):
    assert parse_time(value) is None


def test_blocks_become_text_and_placeholders():
    blocks = ["a", {"text": "b"}, {"type": "image_url", "image_url": "data:"}, {"type": "new"}, 4]
    assert content_text(blocks) == "a\nb\n[image]"


def test_only_elements_at_the_edges_are_removed():
    assert without_elements("<x>1</x>\n<x>2</x>\nsay <x>3</x> so\n<x>4</x>\n", ("x",)) == "say <x>3</x> so"


@pytest.mark.parametrize(
    ("given", "typed"),
    [
        (["/bin/zsh", "-lc", "ls | wc"], "ls | wc"),
        (["C:\\bin\\pwsh.exe", "-NoProfile", "-Command", "dir"], "dir"),
        (["grep", "-c", "two words"], "grep -c 'two words'"),
        (["bash", "run.sh"], "bash run.sh"),
        ([1], None),
    ],
)
def test_commands_read_as_typed(given, typed):
    assert typed_command(given) == typed


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("cat a.py 'b c.py' 2>/dev/null", ["a.py", "b c.py"]),
        ("nl -ba a.py | sed -n '1,20p;30,$p'", ["a.py"]),
        ("cd src && head -n 5 a.py; tail -3 /var/b.log", ["src/a.py", "/var/b.log"]),
        ("cat a.py # note", ["a.py"]),
        ('cat "a b".py \\\n  c\\ d.py', ["a b.py", "c d.py"]),
        ("cd a && cd b; cat c", ["a/b/c"]),
        ("cat a.py > b.py", []),
        ("cat <<EOF\nhi\nEOF", []),
        ("cat a.sql | psql", []),
        ("sed -i 's/a/b/' a.py", []),
        ("sed -n 'w out' a.py", []),
        ("cd src && make | tail -5", []),
        ("catalog a", []),
    ],
)
def test_commands_that_only_print_files(command, files):
    trace = call("Bash", {"command": command})
    assert printed_files(command) == files
    assert (trace.action, trace.paths) == (("read", files) if files else ("run", None))


def test_tool_names_match_in_any_spelling():
    names = [
        "read_file",
        "ReadFile",
        "run_shell_command",
        "TodoWrite",
        "Task",
        "web_fetch",
        "mcp__x__read",
        None,
    ]
    assert list(map(action_of, names)) == ["read", "read", "run", "plan", "delegate", "fetch", None, None]


def test_content_is_the_values_with_the_command_or_path_first():
    arguments = {"description": "Build it", "timeout": 5, "workdir": "/src", "command": "make"}
    shell = call("Bash", arguments)
    assert (shell.content, shell.parts) == ("make\nBuild it", [{"type": "tool_use", "input": arguments}])
    edit = call("Edit", '{"old_string": "x", "new_string": "y", "replace_all": true, "file_path": "a.py"}')
    assert (edit.content, edit.paths, edit.parts[0]["input"]["new_string"]) == ("a.py\nx\ny", ["a.py"], "y")
    assert call("Bash", {"command": "make"}).parts is None
    assert call("lookup", '{"broken": ').content == '{"broken": '


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("apply_patch", PATCH),
        ("apply_patch", {"input": PATCH}),
        ("shell", {"command": ["apply_patch", PATCH]}),
        ("shell", {"command": ["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}\nEOF"]}),
    ],
)
def test_a_patch_is_an_edit_of_its_files(name, arguments):
    trace = call(name, arguments)
    assert (trace.action, trace.paths, trace.parts) == ("edit", ["a.py", "b.py", "c d.py"], None)


def test_a_plan_is_a_checklist():
    todos = [{"content": "Fire", "status": "completed"}, {"content": "Glaze", "status": "pending"}]
    assert call("TodoWrite", {"todos": todos}).content == "[x] Fire\n[ ] Glaze"


def test_encoded_images_are_in_neither_content_nor_parts():
    trace = call("look", {"url": "data:image/png;base64,QUJD", "more": [{"type": "image", "data": "QUJD"}]})
    assert trace.content == "[image]\n[image]"
    assert "QUJD" not in str(trace.parts)


def test_calls_that_are_never_answered_do_not_pile_up():
    state = {}
    calls = OpenCalls(state)
    for number in range(1000):
        calls.add(tool_call("s", "t", None, "Read", str(number), {}))
    assert len(state) < 300
    assert calls.result("s", "r", None, "999", "").name == "Read"


@pytest.mark.parametrize(
    ("later", "taken_back"),
    [("abd", "c"), ("ac", ""), ("S", ""), ("abc", "")],
    ids=["end", "middle", "summary", "same"],
)
def test_only_what_a_rewritten_log_loses_at_its_end_was_taken_back(later, taken_back):
    def traces(ids):
        return [
            NewTrace(session="s", id=id, role="user", content=id, kind="summary" if id == "S" else None)
            for id in ids
        ]

    state = {}
    dropped(state, "s", traces("abc"), recounted=False)
    assert [each.id for each in dropped(state, "s", traces(later), recounted=False)] == list(taken_back)
