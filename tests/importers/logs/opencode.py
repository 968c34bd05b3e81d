"""A made-up OpenCode session, as its export has it."""

import json

from smithd.importers.opencode import FORMAT as FORMAT

FILE_NAME = "export.json"
START = 1772359200000


def session(id="ses_1", **fields):
    info = {"projectID": "global", "directory": "/src/kiln", "title": "Jam day", "time": {"created": START}}
    return {"id": id, **info, **fields}


def message(id, role, *parts, **fields):
    info = {"id": id, "role": role, "time": {"created": START + int(id[1:])}, **fields}
    return {"info": info, "parts": [{"id": f"{id}p{number}", **part} for number, part in enumerate(parts)]}


def reply(id, *parts, **fields):
    tokens = {"input": 3, "output": 10, "reasoning": 5, "cache": {"read": 100, "write": 7}}
    return message(id, "assistant", *parts, modelID="m-1", tokens=tokens, **fields)


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def bash(call_id, status, **state):
    state = {"status": status, "input": {"command": "make"}, **state}
    return {"type": "tool", "tool": "bash", "callID": call_id, "state": state}


def messages():
    return [
        message("m1", "user", text('"is \\"marmalade\\" jam?"'), text("a file's text", synthetic=True)),
        reply("m2", bash("c1", "completed", output="no rule", metadata={"exit": 2})),
        reply("m3", bash("c2", "error", error="The user rejected permission to use this tool call.")),
        message("m4", "user", text("The following tool was executed by the user", synthetic=True)),
        message("m5", "assistant", bash("c3", "completed", output="jars")),
        reply("m6", text("We made jam."), summary=True),
        reply("m7", text("Mended."), {"type": "step-finish", "tokens": {"input": 3}}),
    ]


def example():
    return json.dumps({"info": session(), "messages": messages()}, indent=2).encode()
