"""The tools of Cline and its forks, and calls of them that the model wrote as XML in its text."""

import re
from typing import Any

from smithd.formats.blocks import block_text, joined
from smithd.model import Action, JsonObject

from ..common.fields import as_object, as_text, one_or_many

# For those whose names do not tell.
ACTIONS: dict[str | None, Action] = {
    "run_commands": "run",
    "read_files": "read",
    "editor": "edit",
    "insert_content": "edit",
    "search_and_replace": "edit",
    "fast_edit_file": "edit",
    "new_rule": "edit",
    "search_codebase": "search",
    "list_code_definition_names": "search",
    "fetch_web_content": "fetch",
    "team_run_task": "delegate",
    "use_subagents": "delegate",
}
# Through these the model only speaks to the person.
SPEECH = (
    "attempt_completion",
    "ask_followup_question",
    "ask_question",
    "plan_mode_respond",
    "plan_mode_response",
    "act_mode_respond",
    "submit_and_exit",
)
_OTHERS = """access_mcp_resource apply_diff apply_patch browser_action codebase_search condense delete_file
    edit_file execute_command fetch_instructions generate_image list_files load_mcp_documentation new_task
    read_file replace_in_file report_bug run_slash_command search_files summarize_task switch_mode
    update_todo_list use_mcp_tool use_skill web_fetch web_search write_to_file"""
_NAMES = "|".join([*filter(None, ACTIONS), *SPEECH, *_OTHERS.split()])
# A reply that was cut off leaves its tags open. A tag with no other inside only talks about a tool.
_ELEMENT = re.compile(rf"<(thinking|(?:{_NAMES})(?=>\s*<\w+>))>(.*?)(?:</\1>|\Z)", re.DOTALL)
# A file's content may hold its own closing tag.
_PARAMETER = re.compile(r"<(content)>(.*)</content>|<(\w+)>(.*?)(?:</\3>|\Z)", re.DOTALL)
_PATH = re.compile(r"<file>\s*<path>([^<]*)</path>")
_SUGGESTION = re.compile(r"</?suggest\b[^<>]*>")


def spoken(arguments: Any) -> str:
    """What one of the `SPEECH` tools says, with the answers that it offers."""
    fields = as_object(arguments)
    said = [as_text(fields.get(key)) for key in ("result", "response", "question", "summary")]
    offered = one_or_many(fields.get("options") or fields.get("follow_up"))
    return joined([*said, *(_SUGGESTION.sub("", block_text(each)).strip() for each in offered)])


def written_blocks(text: str) -> list[JsonObject]:
    """The text as the blocks that it stands for: words, thoughts and calls."""
    blocks: list[JsonObject] = []
    end = 0
    for found in _ELEMENT.finditer(text):
        blocks.append({"type": "text", "text": text[end : found.start()].strip()})
        if found[1] == "thinking":
            blocks.append({"type": "thinking", "thinking": found[2].strip()})
        else:
            blocks.append({"type": "tool_use", "name": found[1], "input": _arguments(found[2])})
        end = found.end()
    return [*blocks, {"type": "text", "text": text[end:].strip()}]


def _arguments(inner: str) -> JsonObject:
    arguments: JsonObject = {
        found[1] or found[3]: (found[2] or found[4] or "").strip() for found in _PARAMETER.finditer(inner)
    }
    # Roo Code reads and edits several files in one call.
    if paths := _PATH.findall(arguments.get("args", "")):
        arguments["paths"] = paths
    return arguments


def named_files(arguments: Any) -> list[str] | None:
    """The paths in a call that lists its `files`."""
    fields = as_object(arguments)
    files = one_or_many(fields.get("files") or fields.get("file_paths"))
    return [path for file in files if (path := as_text(as_object(file).get("path") or file))] or None
