"""The workspace.yaml beside a Copilot CLI log. Its few flat fields are not worth a YAML library."""

import re

from smithd.formats import Source, Update

from ..common.logs import text_beside

# A field's value runs on over the indented lines below it.
_FIELD = re.compile(r"^(id|cwd|branch|name|summary):[ \t]*(?:[|>][-+\d]*$)?(.*(?:\n+[ \t].*)*)", re.MULTILINE)
_ESCAPE = re.compile(r'\\([\\"nt])')


def is_workspace(source: Source) -> bool:
    return source.filename == "workspace.yaml" and {"id", "cwd"} <= _fields(source.text_head).keys()


def renaming(source: Source) -> Update:
    """A rename changes only this file."""
    fields = _fields(source.text_head)
    return Update(id=fields["id"], title=title_in(fields))


def workspace_of(source: Source) -> dict[str, str]:
    return _fields(text_beside(source, source.path.with_name("workspace.yaml"), "title"))


def title_in(workspace: dict[str, str]) -> str | None:
    return workspace.get("name") or workspace.get("summary")


def _fields(text: str) -> dict[str, str]:
    """Those that are set, each as one line."""
    return {key: value for key, written in _FIELD.findall(text) if (value := _scalar(written))}


def _scalar(written: str) -> str:
    value = " ".join(line.strip() for line in written.split("\n") if line.strip())
    if len(value) > 1 and value[0] == value[-1] == "'":
        return value[1:-1].replace("''", "'")
    if len(value) > 1 and value[0] == value[-1] == '"':
        return _ESCAPE.sub(lambda escape: " " if escape[1] in "nt" else escape[1], value[1:-1])
    return "" if value in ("null", "~") else value
