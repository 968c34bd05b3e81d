"""`smith setup`, on settings files as people keep them."""

import json
import os
import pty
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from support import write

from smithd.cli.setup import setup as command
from smithd.errors import ConflictError
from smithd.setup import known_hosts, plan, status_of, this_smith
from smithd.setup.json_text import JsonText

SMITH = str(Path(sys.executable).with_name("smith"))
CODEX, CURSOR, HOOKS = ".codex/config.toml", ".cursor/mcp.json", ".claude/settings.json"


@pytest.fixture
def setup(home, monkeypatch):
    """The command, in this process, which is much quicker. No agent is on the PATH."""
    monkeypatch.setenv("PATH", str(home))
    monkeypatch.delenv("OPENCODE_CONFIG_DIR", raising=False)

    def run(*arguments, status=0):
        done = CliRunner().invoke(command, arguments, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done

    return run


def server(home):
    return {"command": SMITH, "args": ["mcp"], "env": {"SMITH_HOME": str(home / ".smith")}}


def load(path):
    text = path.read_text("utf-8-sig")
    return tomllib.loads(text) if path.suffix == ".toml" else JsonText(text).get(())


def snapshot(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


def state(name):
    return status_of(known_hosts()[name]).state


def hook_commands(home):
    return {
        event: [hook["command"] for group in groups for hook in group["hooks"]]
        for event, groups in load(home / HOOKS)["hooks"].items()
    }


@pytest.mark.parametrize(
    ("tool", "variable", "file", "table"),
    [
        ("claude", None, ".claude.json", "mcpServers"),
        ("claude-code", "CLAUDE_CONFIG_DIR", "moved/.claude.json", "mcpServers"),
        ("codex", None, CODEX, "mcp_servers"),
        ("codex", "CODEX_HOME", "moved/config.toml", "mcp_servers"),
        ("gemini", None, ".gemini/settings.json", "mcpServers"),
        ("gemini-cli", "GEMINI_CLI_HOME", "moved/.gemini/settings.json", "mcpServers"),
        ("copilot", None, ".copilot/mcp-config.json", "mcpServers"),
        ("copilot-cli", "COPILOT_HOME", "moved/mcp-config.json", "mcpServers"),
        ("pi", None, ".pi/agent/mcp.json", "mcpServers"),
        ("pi", "PI_CODING_AGENT_DIR", "moved/mcp.json", "mcpServers"),
        ("cursor", None, CURSOR, "mcpServers"),
        ("opencode", None, ".config/opencode/opencode.json", "mcp"),
        ("opencode", "XDG_CONFIG_HOME", "moved/opencode/opencode.json", "mcp"),
        ("opencode", "OPENCODE_CONFIG_DIR", "moved/opencode.json", "mcp"),
    ],
)
def test_each_host_is_registered_once_and_removed(setup, home, monkeypatch, tool, variable, file, table):
    if variable:
        monkeypatch.setenv(variable, str(home / "moved"))
    [report] = json.loads(setup(tool, "--json").stdout)["tools"]
    expected = server(home)
    if tool == "opencode":
        expected = {"type": "local", "command": [SMITH, "mcp"], "environment": expected["env"]}
    if tool == "pi":
        expected["exposure"] = "direct"
    assert load(home / file)[table] == {"smith": expected}
    assert (report["changed"], report["state"]) == (True, "registered")

    before = snapshot(home)
    assert "registered already" in setup(tool).stdout
    assert snapshot(home) == before
    setup(tool, "--remove")
    assert all(load(Path(written["path"])) == {} for written in report["files"])
    assert state(report["tool"]) == "absent"


JSON_FILES = [
    '{\n\t"mcpServers": {\n\t\t"a": {"env": {"KEY": "hush"}}\n\t},\n\t"é": 1.0e3\n}',
    '\ufeff{\r\n    "theme": "dark" // hush\r\n}\r\n',
    '// hush\n{\n  "url": "http://x/*y*/,]", /* } */\n  "mcpServers": {\n    "a": {}, // b\n  },\n}\n',
    '{"mcpServers":{"a":{"env":{"KEY":"hush"}}},"cut":"\\ud83d","n":NaN}',
    '{\n  "mcpServers": {\n    // hush\n  }\n}\n',
    "{}",
]
TOML_FILES = [
    'model = "o3" # hush',
    'a = "hush"\r\nb = 1\n',
    '\ufeff[mcp_servers.a]\r\nenv = { KEY = "hush" }\r\n\r\n# about b\r\n[b]\r\nx = nan\r\n',
    'mcp_servers.a.command = "hush"\nmodel = "o3"\n\n[b]\nx = 1\n',
    'mcp_servers = {a = {command = "hush"}} # all\n',
    '[mcp_servers]\n  a = { command = "hush" }\n[[b]]\n"x=y" = [\n  [1],\n]\n',
    'notes = """\n[mcp_servers.smith]\nhush\n"""\n',
]


@pytest.mark.parametrize(
    ("tool", "file", "table", "text"),
    [("cursor", CURSOR, "mcpServers", text) for text in JSON_FILES]
    + [("codex", CODEX, "mcp_servers", text) for text in TOML_FILES],
)
def test_all_else_stays_byte_for_byte_and_unseen(setup, home, tool, file, table, text):
    path = write(home / file, text)
    done = setup(tool)
    assert f'+ {table}.smith.command = "{SMITH}"' in done.stdout
    assert "hush" not in done.output
    assert load(path)[table]["smith"] == server(home)
    new = path.read_bytes()
    if "\r\n" in text:
        assert new.replace(b"\r\n", b"").count(b"\n") == text.replace("\r\n", "").count("\n")
    assert Path(f"{path}.smith-backup").read_bytes() == text.encode()
    setup(tool, "--remove")
    assert path.read_bytes() == text.encode()
    assert Path(f"{path}.smith-backup.2").read_bytes() == new


def test_new_lines_take_the_files_indentation(setup, home, monkeypatch):
    monkeypatch.delenv("SMITH_HOME")
    path = write(home / CURSOR, '{\n\t"a": 1 // one\n}\n')
    setup("cursor")
    assert path.read_text().startswith('{\n\t"a": 1, // one\n\t"mcpServers": {\n\t\t"smith": {\n\t\t\t"comm')
    assert load(path)["mcpServers"]["smith"] == {"command": SMITH, "args": ["mcp"]}


GAPS = st.sampled_from(["", " ", "\n", "\r\n\t", " // ,}\n", '/* " */', "\n  // a\n  "])


@settings(max_examples=150)
@given(st.lists(GAPS, min_size=14, max_size=14), st.sampled_from(["", ","]), st.sampled_from("abc"))
def test_json_edits_keep_every_comment_wherever_it_stands(gaps, comma, key):
    tokens = ["{", '"t":', "{", '"a":1', ",", '"b":[2]', ",", '"c":{}', comma, "}", ",", '"z":0', comma, "}"]
    text = "".join(gap + token for gap, token in zip(gaps, tokens, strict=True))
    document = JsonText(text)
    document.delete(("t", key))
    document.put(("t", "new", 0), "x")
    kept = {name: value for name, value in {"a": 1, "b": [2], "c": {}}.items() if name != key}
    assert JsonText(document.text).get(()) == {"t": kept | {"new": ["x"]}, "z": 0}
    for comment in ("// ,}\n", '/* " */', "// a\n"):
        assert document.text.replace("\r", "").count(comment) == text.count(comment)


@pytest.mark.parametrize(
    "text",
    [
        '[mcp_servers.smith]\ncommand = "/gone/smith" # mine\nargs = ["mcp"]\n\n# about b\n[b]\n'
        '[mcp_servers.smith.env]\nKEY = "hush"\nSMITH_SOCKET = "/gone.sock"\n',
        '# about b\n[mcp_servers]\nsmith = { command = "/gone/smith", env = { KEY = "hush" } } # mine\n[b]\n',
        '# about b\nmcp_servers.smith.command = "/gone/smith" # mine\n'
        'mcp_servers.smith.env.KEY = "hush"\n[b]\n',
    ],
)
def test_a_stale_path_is_updated_and_the_users_additions_stay(setup, home, text):
    path = write(home / CODEX, text)
    assert state("codex") == "stale"
    shown = setup("codex").stdout
    assert '- mcp_servers.smith.command = "/gone/smith"' in shown and "hush" not in shown
    expected = server(home)
    expected["env"]["KEY"] = "hush"
    assert load(path) == {"mcp_servers": {"smith": expected}, "b": {}}
    assert "# mine" in path.read_text() and state("codex") == "registered"
    setup("codex", "--remove")
    assert load(path) == {"b": {}} and "# about b" in path.read_text()


def test_the_doctor_tells_of_a_host_that_has_the_server_but_no_hooks(setup, smith, home):
    setup("codex")
    assert "codex is connected" in smith("doctor").stdout
    (home / ".codex/hooks.json").unlink()
    assert "codex: it lacks smith's hooks" in smith("doctor").stdout


def test_hooks_join_the_users_own_and_recall_stays_as_chosen(setup, home):
    theirs = [{"type": "command", "command": text} for text in ("smith hook | tee log", "echo it's hush")]
    stale = {"type": "command", "command": "'/gone for good/smith' hook"}
    write(home / HOOKS, json.dumps({"hooks": {"SessionStart": [{"hooks": [stale, *theirs]}]}}, indent=2))
    assert state("claude-code") == "stale"
    assert "hush" not in setup("claude").output
    hook = f"SMITH_HOME={home}/.smith {SMITH} hook"
    plain = {"SessionStart": [hook, *(each["command"] for each in theirs)], "PostToolUseFailure": [hook]}
    assert hook_commands(home) == plain
    for flags in (["--recall"], []):
        setup("claude", *flags)
        assert hook_commands(home) == plain | {"UserPromptSubmit": [f"{hook} --recall"]}
    setup("claude", "--no-recall")
    assert hook_commands(home) == plain
    setup("claude", "--remove")
    assert load(home / HOOKS) == {"hooks": {"SessionStart": [{"hooks": theirs}]}}


@pytest.mark.parametrize(
    ("tool", "file", "after_tool", "on_prompt", "timeout"),
    [
        ("codex", ".codex/hooks.json", "PostToolUse", "UserPromptSubmit", 5),
        ("gemini-cli", ".gemini/settings.json", "AfterTool", "BeforeAgent", 5000),
        ("copilot-cli", ".copilot/settings.json", "PostToolUse", "UserPromptSubmit", 5),
    ],
)
def test_other_hosts_get_hooks_after_the_users_own(setup, home, tool, file, after_tool, on_prompt, timeout):
    theirs = {"hooks": [{"type": "command", "command": "echo hush"}]}
    path = write(home / file, text := json.dumps({"hooks": {after_tool: [theirs]}}, indent=2))
    assert "hush" not in setup(tool, "--recall").output
    hooks, command = load(path)["hooks"], f"SMITH_HOME={home}/.smith {SMITH} hook --host {tool}"
    ours = [{"type": "command", "command": command, "timeout": timeout}]
    assert [group["hooks"] for group in hooks[after_tool]] == [theirs["hooks"], ours]
    assert hooks[on_prompt][0]["hooks"][0]["command"] == f"{command} --recall"
    assert "registered already" in setup(tool).stdout
    setup(tool, "--no-recall")
    on_start = on_prompt if tool == "gemini-cli" else "SessionStart"
    assert load(path)["hooks"] == {on_start: [{"hooks": ours}], after_tool: hooks[after_tool]}
    setup(tool, "--remove")
    assert path.read_text() == text


def test_trusting_codexs_hooks_is_left_to_the_user(setup, home):
    assert "/hooks" in setup("codex").stdout
    assert "/hooks" in json.loads(setup("codex", "--json").stdout)["tools"][0]["notice"]
    assert list(load(home / CODEX)) == ["mcp_servers"]
    assert "trust" not in setup("codex", "--remove").stdout


def test_the_exposure_that_a_user_chose_in_pi_stays(setup, home):
    entry = server(home) | {"exposure": "deferred"}
    write(home / ".pi/agent/mcp.json", json.dumps({"mcpServers": {"smith": entry}}))
    assert "registered already" in setup("pi").stdout


def test_the_hook_runs_in_a_bare_shell_whatever_is_in_its_paths(setup, home, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setenv("SMITH_SOCKET", "it's $(a) é.sock")
    setup("claude")
    [hook] = hook_commands(home)["SessionStart"]
    event = '{"hook_event_name": "SessionStart"}'
    done = subprocess.run(hook, shell=True, input=event, capture_output=True, text=True, cwd="/", env={})
    assert f"no daemon listens on {home}/it's $(a) é.sock" in done.stderr
    assert "registered already" in setup("claude").stdout


def test_opencode_is_kept_up_where_its_entry_lies(setup, home):
    entry = {"type": "local", "command": ["/gone/smith", "mcp"], "enabled": False}
    plain = write(home / ".config/opencode/opencode.json", json.dumps({"mcp": {"smith": entry}}))
    commented = write(plain.with_suffix(".jsonc"), '{"mcp": {"servers": {}}}')
    setup("opencode")
    assert load(plain)["mcp"]["smith"].items() >= (entry | {"command": [SMITH, "mcp"]}).items()
    assert load(commented) == {"mcp": {"servers": {}}}
    setup("opencode", "--remove")
    setup("opencode")
    assert (load(plain), list(load(commented)["mcp"]["servers"])) == ({}, ["smith"])


@pytest.mark.parametrize(
    ("tool", "file", "content", "cause"),
    [
        ("cursor", CURSOR, b'{\n/* a\n*/ "a": hush}', "line 3"),
        ("cursor", CURSOR, b"{,}", "line 1"),
        ("cursor", CURSOR, b"[]", "not a JSON object"),
        ("cursor", CURSOR, b'{"mcpServers": []}', "`mcpServers` is not a table"),
        ("cursor", CURSOR, b'{"mcpServers": {"smith": {"url": "hush"}}}', "another program's"),
        ("cursor", CURSOR, "{}".encode("utf-16"), "not UTF-8"),
        ("codex", CODEX, b"a = 1\nb = hush", "line 2"),
        ("claude", HOOKS, b'{"hooks": {"SessionStart": {}}}', "`hooks.SessionStart` is not a list"),
    ],
)
def test_a_file_that_cannot_be_understood_is_left_alone(setup, home, tool, file, content, cause):
    write(home / file).write_bytes(content)
    done = setup(tool, status=1)
    assert str(home / file) in done.stderr and cause in done.stderr and "hush" not in done.output
    assert snapshot(home) == {home / file: content}


def test_without_a_tool_all_installed_are_set_up_despite_a_broken_one(setup, smith, home):
    assert "found none" in smith("setup", status=1).stderr
    write(home / CODEX, "[")
    (home / ".cursor").mkdir()
    write(home / "gemini").chmod(0o755)
    reports = smith("setup", "--json", status=1).json["tools"]
    states = {report["tool"]: report["state"] for report in reports}
    assert states == {"codex": "unreadable", "gemini-cli": "registered", "cursor": "registered"}
    assert load(home / CURSOR)["mcpServers"]["smith"] == server(home)


def test_a_dry_run_wrong_usage_and_a_needless_removal_write_nothing(setup, home):
    assert "+ hooks.SessionStart[0]" in setup("claude", "--dry-run").stdout
    assert "nothing to remove" in setup("codex", "--remove").stdout
    assert "opencode" in setup("emacs", status=2).stderr
    assert "codex" in setup("cursor", "--recall", status=2).stderr
    assert list(home.iterdir()) == []


def test_links_and_modes_stay_and_a_read_only_file_is_refused(setup, home):
    target = write(home / "dotfiles/claude.json", "{}")
    (home / ".claude.json").symlink_to("dotfiles/claude.json")
    target.chmod(0o444)
    assert "read-only" in setup("claude", status=1).stderr
    target.chmod(0o640)
    setup("claude")
    assert (home / ".claude.json").is_symlink() and "smith" in load(target)["mcpServers"]
    assert (target.stat().st_mode & 0o777, os.listdir(target.parent)) == (0o640, ["claude.json"])
    assert (home / ".claude.json.smith-backup").stat().st_mode & 0o777 == 0o600


def test_a_file_that_changed_after_it_was_read_is_not_overwritten(setup, home):
    [change] = plan(known_hosts()["cursor"], this_smith())
    path = write(home / CURSOR, '{"new": 1}')
    with pytest.raises(ConflictError):
        change.apply()
    assert snapshot(home) == {path: b'{"new": 1}'}


@pytest.mark.parametrize(("answer", "status", "keys"), [("y", 0, ["new", "mcpServers"]), ("n", 1, ["new"])])
def test_a_terminal_is_asked_and_what_the_host_wrote_meanwhile_stays(home, answer, status, keys):
    ours, theirs = pty.openpty()
    with subprocess.Popen([SMITH, "setup", "cursor"], stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"[Y/n]" not in shown:
            shown += os.read(ours, 4096)
        path = write(home / CURSOR, '{"new": 1}')
        os.write(ours, f"{answer}\n".encode())
        assert process.wait(30) == status
    os.close(ours)
    assert b"mcpServers.smith.command" in shown
    assert list(load(path)) == keys
