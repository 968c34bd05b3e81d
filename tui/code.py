"""The code in an answer, as it would be typed."""

import re
import shutil

from markdown_it import MarkdownIt


def code_in(answer: str) -> list[str]:
    """Its code blocks, and the spans that call an installed program, in their order."""
    found = []
    for token in MarkdownIt().parse(answer):
        if token.type in ("fence", "code_block"):
            found.append(_without_prompts(token.content))
        spans = (child.content for child in token.children or () if child.type == "code_inline")
        found += [span for span in spans if _is_command(span)]
    return [*dict.fromkeys(filter(None, found))]


def _without_prompts(block: str) -> str:
    """Where a block begins with a shell's prompt, the lines without one are output."""
    if not block.startswith("$ "):
        return block.strip("\n")
    return "\n".join(re.findall(r"^\$ ((?:.*\\\n)*.*)", block, re.M))


def _is_command(span: str) -> bool:
    call = re.match(r"(?:\w+=\S+ )*([\w./-]+) (?![:=(])\S", span)
    return bool(call and (call[1].startswith("./") or shutil.which(call[1])))
