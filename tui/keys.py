"""What each key does. config.toml can give an action other keys."""

from collections.abc import Mapping
from typing import NamedTuple


class Action(NamedTuple):
    name: str
    keys: str
    help: str


# Each is a method `action_NAME` of the screens or the box.
CHOOSING = (
    Action("resume", "enter", "resume the session in its own agent"),
    Action("continue_in", "f3", "continue in another agent; in a transcript, fork after the turn"),
    Action("insert", "tab", "put the command or code on the shell's line"),
    Action("copy", "ctrl+y", "copy the command or text"),
    Action("transcript", "ctrl+o", "open or close the whole transcript"),
    Action("rename", "f4", "rename the session"),
    Action("star", "f5", "star the session, or take its star away"),
    Action("forget", "ctrl+x", "forget the trace, session or memory; it asks first"),
    Action("help", "f1", "show these keys"),
    Action("back", "escape ctrl+g", "go back, or leave all as it was"),
    Action("leave", "ctrl+c", "leave at once"),
)
MOVING = (
    Action("up", "up ctrl+p", "move up"),
    Action("down", "down ctrl+n ctrl+j", "move down"),
    Action("page_up", "pageup", "move up a page"),
    Action("page_down", "pagedown", "move down a page"),
)
SEARCHING = (
    Action("scope", "ctrl+r", "next scope: everywhere, host, project, folder, session"),
    Action("mode", "ctrl+s", "next mode: fuzzy, exact, recall"),
    Action("view", "ctrl+t", "switch between hits and sessions"),
    Action("tasks", "f2", "the live view of tasks and locks"),
    Action("pick", " ".join(f"alt+{number}" for number in range(1, 10)), "resume the row with that number"),
    Action("preview_up", "shift+up", "scroll the preview up"),
    Action("preview_down", "shift+down", "scroll the preview down"),
)
EDITING = (
    Action("home", "ctrl+a home", "to the start"),
    Action("end", "ctrl+e end", "to the end"),
    Action("cursor_left", "ctrl+b left", "back a character"),
    Action("cursor_right", "ctrl+f right", "forward a character"),
    Action("cursor_left_word", "alt+b ctrl+left alt+left", "back a word"),
    Action("cursor_right_word", "alt+f ctrl+right alt+right", "forward a word"),
    Action("delete_left", "backspace ctrl+h", "delete a character back"),
    Action("delete_right", "ctrl+d delete", "delete a character; Ctrl-D in an empty box leaves"),
    Action("delete_left_word", "ctrl+w alt+backspace ctrl+backspace", "delete a word back"),
    Action("delete_right_word", "alt+d", "delete a word"),
    Action("delete_left_all", "ctrl+u", "delete to the start"),
    Action("delete_right_all", "ctrl+k", "delete to the end"),
)
READING = (
    Action("find", "slash", "search in this session"),
    Action("next_match", "n", "next match"),
    Action("previous_match", "p N", "previous match"),
    Action("fold", "o", "unfold or fold tool output"),
    Action("summary", "s", "the session's summary and figures"),
    Action("subagent", "a", "next subagent, then back to the session"),
    Action("top", "g home", "to the start"),
    Action("bottom", "G end", "to the end"),
)
GROUPS = {
    "Choosing": CHOOSING,
    "Searching": SEARCHING,
    "Moving": MOVING,
    "In a transcript": READING,
    "In the box": EDITING,
}


class Keymap:
    """The keys in force. One that the user chose wins over its default use."""

    def __init__(self, chosen: Mapping[str, str]) -> None:
        taken = {key for keys in chosen.values() for key in keys.split()}
        self.keys = {
            action.name: chosen[action.name].split()
            if action.name in chosen
            else [key for key in action.keys.split() if key not in taken]
            for group in GROUPS.values()
            for action in group
        }

    def action(self, key: str, *groups: tuple[Action, ...]) -> str | None:
        return next((one.name for group in groups for one in group if key in self.keys[one.name]), None)

    def label(self, action: str) -> str:
        """An action's first key, as people write it."""
        return next(map(written, self.keys[action]), "")

    def hints(self, **actions: str) -> list[tuple[str, str]]:
        return [(self.label(action), word) for action, word in actions.items() if self.keys[action]]


def written(key: str) -> str:
    names = {"slash": "/", "escape": "Esc", "pageup": "PgUp", "pagedown": "PgDn"}
    return key if len(key) == 1 else "-".join(names.get(part, part.capitalize()) for part in key.split("+"))
