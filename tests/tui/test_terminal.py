"""The installed program in real shells, under tmux."""

import shutil

import pytest
from support import eventually

# How to start each shell, its start-up file, and what that holds.
SHELLS = {
    "bash": ("bash --rcfile .bashrc", ".bashrc", "PS1='ready> '; eval \"$(smith init bash)\""),
    "zsh": (
        "zsh -d",
        ".zshrc",
        "PS1='ready> '; bindkey -e; autoload compinit; compinit -u -D\n"
        'eval "$(smith init zsh --key ctrl-r)"',
    ),
    "fish": (
        "fish",
        ".config/fish/config.fish",
        "function fish_prompt; echo -n 'ready> '; end; smith init fish | source",
    ),
}


def test_the_full_screen_picks_a_row_and_resumes_it(home, client, resumable, terminal):
    client.traces.add(session="newer", role="user", content="something else")
    terminal.start("sh", "-c", "smith; echo status $?; read line")
    terminal.sees("2 sessions", "Zebras")
    terminal.press("M-1")
    terminal.sees("agent started", "status 0", without="everywhere")
    assert (home / "started").read_text().splitlines() == [resumable.cwd, "--resume", resumable.id]


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.slow
def test_the_widget(home, client, resumable, terminal, shell):
    command, name, settings = SHELLS[shell]
    terminal.tmux("start-server", ";", "set", "-g", "exit-empty", "off")
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    key = "C-r" if "ctrl-r" in settings else "M-r"
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_text(settings)
    # Without this folder, fish starts a long job to fill it.
    (home / ".local/share/fish/generated_completions").mkdir(parents=True)
    script = "touch ran-quokka\necho '$(漢)'"
    client.traces.add(session="s", role="assistant", kind="tool_call", content=script, command=script)
    terminal.start(*command.split())
    terminal.sees("ready>")

    terminal.press("quokka", key)
    shown = terminal.sees("❯ quokka", "1 hit")
    assert max(map(len, shown.splitlines())) > 100  # It knows the terminal's width.
    terminal.press("Escape")
    terminal.sees("ready> quokka", without="everywhere")
    # A shell may be drawing its prompt anew.
    assert eventually(lambda: terminal.tmux("capture-pane", "-p", "-S", "-").count("quokka")) == 1

    terminal.press(key)
    terminal.sees("1 hit")
    terminal.press("Tab")
    terminal.sees("ready> touch ran-quokka", "echo '$(漢)'", without="everywhere")
    terminal.press("C-c")
    terminal.waits_for(lambda shown: shown.rstrip().endswith("ready>"))

    terminal.press("count zebras", key)
    terminal.sees("2 hits")
    terminal.press("Enter")
    terminal.waits_for(lambda shown: "agent started" in shown and shown.rstrip().endswith("ready>"))
    assert (home / "started").read_text().splitlines() == [resumable.cwd, "--resume", resumable.id]
    assert not (home / "ran-quokka").exists()
    assert not (home / "hacked").exists()

    terminal.press("smith hando", "Tab")
    terminal.sees("smith handoff")
