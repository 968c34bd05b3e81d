"""Messages as Gemini's API has them, in parts, which Gemini CLI and Qwen Code both log."""

import re
from typing import Any

from smithd.formats.blocks import block_text, joined, placeholder, without_elements
from smithd.model import Stopped

from .fields import as_object, as_text, one_or_many
from .turns import Turn

_REFERENCED_FILES = "--- Content from referenced files ---"
_OWN_COMMAND = re.compile(
    r"I ran the following shell command:\n```sh\n(?>(.*?)\n```\s+This produced the following result:\n"
    r"```\n)(.*)\n```\s*",
    re.DOTALL,
)
# Only among the lines that close a result: a command may print the same words.
_EXIT_CODE = re.compile(
    r"\nExit Code: (-?\d{1,10})(?:\n(?:Signal: |Background PIDs: |Process Group PGID: |</).*)*\s*$"
)
# What hooks add comes after a result, with its `<` escaped.
_HOOK_CONTEXT = re.compile(r"\n\n<hook_context>[^<]*</hook_context>\Z")
_REFUSAL = re.compile(r"User (?:did not allow|denied)|denied by policy")


def part_texts(content: Any) -> list[str]:
    """The text of each part, but for thoughts."""
    texts = []
    for part in one_or_many(content):
        fields = as_object(part)
        if media := as_object(fields.get("inlineData") or fields.get("fileData")):
            texts.append(placeholder(media.get("mimeType")))
        elif not fields.get("thought"):
            texts.append(block_text(part))
    return texts


def typed_text(content: Any, injected: tuple[str, ...]) -> str:
    """A prompt without the `injected` elements, and without the files that its `@` names stand for."""
    text = joined(without_elements(part, injected) for part in part_texts(content))
    return text.partition(_REFERENCED_FILES)[0].strip()


def add_prompt(turn: Turn, text: str, *, to_subagent: bool) -> None:
    """A shell command that the person ran is logged as a prompt too."""
    if command := _OWN_COMMAND.fullmatch(text):
        turn.result(turn.own_command(command[1]), command[2])
    else:
        turn.prompt(text, to_subagent=to_subagent)


def result_text(parts: Any) -> str:
    texts: list[str | None] = []
    for part in one_or_many(parts):
        response = as_object(as_object(as_object(part).get("functionResponse")).get("response"))
        texts += [as_text(response.get("output")), as_text(response.get("error")), *part_texts(part)]
    return (
        _HOOK_CONTEXT.sub("", joined(texts))
        .removeprefix("<untrusted_context>\n")
        .removesuffix("\n</untrusted_context>")
    )


def outcome(status: Any, text: str, *, is_command: bool, shown: str = "") -> dict[str, Any]:
    """A result's `failed`, `exit_code` and `stopped`. `shown` is the output as the user saw it."""
    stopped: Stopped | None = None
    if status != "success" and _REFUSAL.search(text[:100]):
        stopped = "refused"
    elif status == "cancelled" or text.startswith("Command was cancelled by user"):
        stopped = "interrupted"
    exited = _EXIT_CODE.search(text[-500:]) if is_command else None
    # A success gets no such line. If the user saw it too, the command printed it.
    exit_code = int(exited[1]) if exited and not shown.rstrip().endswith(f"Exit Code: {exited[1]}") else None
    # A command that fails may still have the status `success`.
    return {"failed": status == "error" or bool(exit_code), "exit_code": exit_code, "stopped": stopped}
