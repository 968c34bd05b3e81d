"""Made-up chats of VS Code."""

import json

from smithd.importers.vscode_chat import FORMAT as FORMAT

SESSION = "aaaaaaaa-2222-4333-8444-555555555555"
FORK = "bbbbbbbb-2222-4333-8444-555555555555"
FILE_NAME = f"{SESSION}.jsonl"
START = 1772359200000
STORAGE = ".config/Code/User/workspaceStorage"


def chat(*requests, id=SESSION, **fields):
    about = {"version": 3, "creationDate": START, "responderUsername": "GitHub Copilot", "sessionId": id}
    return about | fields | {"requests": list(requests)}


def whole(*requests, **fields):
    return {"kind": 0, "v": chat(*requests, **fields)}


def put(value, *path):
    return {"kind": 1, "k": list(path), "v": value}


def push(items, *path, **cut):
    return {"kind": 2, "k": list(path), "v": items, **cut}


def request(number, prompt, *parts, **fields):
    return {
        "requestId": f"request_{number}",
        "timestamp": START + number * 60_000,
        "message": {"text": prompt},
        "modelId": "copilot/gpt-4o",
        "response": [{"value": part} if isinstance(part, str) else part for part in parts],
        **fields,
    }


def shown(tool, id="t1", **fields):
    return {"kind": "toolInvocationSerialized", "toolId": tool, "toolCallId": id, **fields}


def terminal(command, exit_code=None, id="t1", **fields):
    details = {"commandLine": {"original": command}, "terminalCommandState": {"exitCode": exit_code}}
    return shown("run_in_terminal", id, toolSpecificData={"kind": "terminal", **details}, **fields)


def result(*calls, id="r1"):
    """Each call is a name, its arguments and its output."""
    listed, outputs = [], {}
    for number, (name, arguments, output) in enumerate(calls):
        listed.append({"id": f"c{number}__vscode-1", "name": name, "arguments": json.dumps(arguments)})
        lines = [{"text": line, "lineBreakBefore": True} for line in output.split("\n")]
        outputs[f"c{number}__vscode-1"] = {"content": [{"value": {"node": {"children": lines}}}]}
    metadata = {"responseId": id, "toolCallRounds": [{"toolCalls": listed}], "toolCallResults": outputs}
    usage = {"promptTokens": 100, "completionTokens": 10}
    return {"timings": {"totalElapsed": 5000}, "usage": usage, "metadata": metadata}


def forked(*requests, **fields):
    start = START + 3_600_000
    copies = [
        each | {"requestId": f"{number:08}{FORK[8:]}", "timestamp": start + number}
        for number, each in enumerate(requests)
    ]
    return whole(*copies, id=FORK, creationDate=start, **fields)


def example():
    return [
        whole(request(1, "why is the marmalade runny?", {"kind": "thinking", "value": "Pectin?"})),
        put("Jam day", "customTitle"),
        push([terminal("make jam", 2), {"value": "It fails."}], "requests", 0, "response"),
        put(result(("run_in_terminal", {"command": "make jam"}, "no rule")), "requests", 0, "result"),
        push([request(2, "mend the marmalade", "Mended.")], "requests"),
    ]


LACKS = {}
TOKENS = (4 * 100, 4 * 10, 0, 0)


def hard_case():
    upload = {"variables": [{"kind": "file", "id": "file:///src/seen1.md", "name": "seen1.md"}]}
    thought = {"kind": "thinking", "value": "thought1"}
    one = request(1, "typed1", thought, "Yes.", {"kind": "stray1"}, result=result(), variableData=upload)
    failed = request(2, "typed2", result={"errorDetails": {"message": "seen2"}})
    told = request(3, "other1", "Noted.", isSystemInitiated=True)
    undone = request(4, "undone1", "undone2", result=result(id="r4"))
    again = request(5, "typed3", "Done.", result=result(id="r5"))
    first = [whole(one, customTitle="title1"), push([failed, told, undone], "requests")]
    later = [push([again], "requests", i=3), push([request(6, "undone3", "undone4")], "requests")]
    fork = [forked(one), push([request(70, "typed4", "Forked.", result=result(id="r70"))], "requests")]
    old, new = f"{STORAGE}/1a", f"{STORAGE}/2b"
    compacted = whole(one, failed, told, again, customTitle="title1")
    return [
        {
            f"{old}/workspace.json": {"folder": "file:///src/folder1"},
            f"{old}/chatSessions/{SESSION}.json": chat(one),
            f"{old}/chatSessions/{FILE_NAME}": first,
            f"{old}/chatEditingSessions/{SESSION}/notes.jsonl": [{"role": "user", "content": "scratch1"}],
        },
        {f"{old}/chatSessions/{FILE_NAME}": first + later, f"{old}/chatSessions/{FORK}.jsonl": fork},
        {f"{old}/chatSessions/{FILE_NAME}": [compacted]},
        {
            f"{new}/workspace.json": {"workspace": "file:///src/folder2/jam.code-workspace"},
            f"{new}/chatSessions/{FILE_NAME}": [compacted, put("title2", "customTitle")],
        },
    ]
