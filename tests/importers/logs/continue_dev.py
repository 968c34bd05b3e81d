"""Made-up Continue sessions."""

import json

from smithd.importers.continue_dev import FORMAT as FORMAT

SESSION = "c0c0c0c0-1111-4222-8333-444444444444"
FORK = "f0f0f0f0-1111-4222-8333-444444444444"
FILE_NAME = f"{SESSION}.json"


def item(role, content, **fields):
    return {"message": {"role": role, "content": content}, "contextItems": [], **fields}


def reply(content, *states, counted=True, **fields):
    made = item("assistant", content, toolCallStates=list(states), **fields)
    made["message"]["toolCalls"] = [state["toolCall"] for state in states]
    if counted:
        usage = {
            "prompt_tokens": 100,
            "completion_tokens": 10,
            "prompt_tokens_details": {"cached_tokens": 30},
        }
        made["message"]["usage"] = usage | {"model": "gpt-4.1"}
    return made


def call(id, name, status, output, **arguments):
    asked = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"toolCallId": id, "toolCall": asked, "status": status, "output": output and [{"content": output}]}


def session(*history, id=SESSION, title="Untitled Session", folder="/src/kiln", requests=None):
    made = {"sessionId": id, "title": title, "workspaceDirectory": folder, "history": list(history)}
    if requests is not None:
        made["usage"] = {"promptTokens": 100 * requests, "completionTokens": 10 * requests}
    return made


def index(*ids, folder="/src/kiln"):
    listed = [{"sessionId": id, "dateCreated": "1772359200000", "workspaceDirectory": folder} for id in ids]
    return json.dumps(listed, indent=2).encode()


def example():
    failure = "Error executing tool Bash: Error (exit code 2): no marmalade"
    made = session(
        item("user", "marmalade?"),
        reply(
            "Trying.",
            call("c1", "Bash", "errored", failure, command="make"),
            call("c2", "Write", "done", "Created.", filepath="/src/kiln/b.py", content="y"),
        ),
        reply("Mended."),
        requests=2,
    )
    return json.dumps(made, indent=2).encode()


LACKS = {"other": "it has no other agents, and saves what it adds to a prompt apart from that"}
UNDATED = "only a session's start has a time"
# The reply that was taken back and the summary are known only by the totals, which tell no cached tokens.
TOKENS = (70 * 3 + 100 * 3, 10 * 6, 30 * 3, 0)


def hard_case():
    folder = ".continue/sessions"
    log, about = f"{folder}/{FILE_NAME}", {"folder": "/src/folder1", "title": "title1"}
    asked = item("user", "typed1", contextItems=[{"name": "seen1.py", "content": "scratch1"}])
    first = [asked, item("thinking", "thought1"), reply("Yes."), item("stray1", "")]
    edited = [*first, item("user", "typed2"), reply("Done.")]
    fork = session(*edited, item("user", "typed3"), reply("Forked."), id=FORK, requests=1, **about)
    summary = item("assistant", "So far.", conversationSummary="So far.")
    compacted = [summary, item("user", "typed4"), reply("On.")]
    fork_again = fork | {"title": "title2", "workspaceDirectory": "file:///src/folder2"}
    fork_again |= {"history": compacted, "usage": {"promptTokens": 300, "completionTokens": 30}}
    return [
        {
            log: session(*first, item("user", "undone1"), reply("undone2"), requests=2, **about),
            f"{folder}/sessions.json": index(SESSION, folder="/src/folder1"),
        },
        {log: session(*edited, requests=3, **about)},
        {
            f"{folder}/{FORK}.json": fork,
            f"{folder}/sessions.json": index(SESSION, FORK, folder="/src/folder1"),
        },
        {f"{folder}/{FORK}.json": fork_again},
    ]
