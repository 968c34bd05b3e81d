"""Made-up Cursor lines."""

from smithd.importers.cursor import FORMAT as FORMAT

SESSION = "aaaaaaaa-2222-4333-8444-555555555555"
FILE_NAME = f"{SESSION}.jsonl"


def said(role, text, *blocks):
    return {"role": role, "message": {"content": [{"type": "text", "text": text}, *blocks]}}


def example():
    edit = {"type": "tool_use", "name": "StrReplace", "input": {"path": "jar.py", "new_string": "lid"}}
    return [
        said("user", "<user_info>linux</user_info>\n<user_query>\nlabel the marmalade\n</user_query>"),
        said("assistant", "Looking.\n\n[REDACTED]"),
        said("assistant", "[REDACTED]", edit),
        {"type": "turn_ended", "status": "error", "error": "Out of credit."},
        said("user", "again"),
        said("user", "again"),
        said("assistant", "Labelled."),
    ]
