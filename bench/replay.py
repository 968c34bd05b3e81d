"""Replay real logs through the hook: each session start, prompt and failure, against the history before it.

LOGS are folders with agents' logs. They are imported once, and then written into an empty store in the order
of time, so that nothing later can be known. Only titles and branches are the final ones. Other agents'
sessions are replayed as if Claude Code had run them.
"""

import argparse
import json
import os
import random
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from harness import SMITH, WORK, scratch_home

from smithd.agents.hook import BUDGET, request_for
from smithd.client.connection import Connection
from smithd.model import PARENT_AGENT, RECAP, NewTrace

Record = dict[str, Any]

HOOKS = {"start": "SessionStart", "prompt": "UserPromptSubmit", "failure": "PostToolUseFailure"}
SESSION_FIELDS = ("id", "source", "project", "cwd", "remote", "branch", "agent", "parent", "log")
BATCH = 500
# How much of the log stands beside an injection: traces after it, and characters of each text.
FOLLOWING, WIDTH = 12, 1500


class Moment(NamedTuple):
    """A hook's event at a trace, and what the hook added."""

    trace: Record
    event: Record
    added: str


class History:
    def __init__(self, daemon: Connection) -> None:
        self.sessions = {each["id"]: each for each in pages(daemon, "sessions", {})}
        self.traces = {id: list(pages(daemon, "traces", {"session": id})) for id in self.sessions}

    def in_order(self) -> list[Record]:
        traces = (trace for its in self.traces.values() for trace in its)
        return sorted(traces, key=lambda trace: datetime.fromisoformat(trace["created_at"]))

    def events_at(self, trace: Record) -> Iterator[Record]:
        """What Claude Code would send just before this trace is in its log."""
        session, its = self.sessions[trace["session"]], self.traces[trace["session"]]
        # A subagent's events name its parent.
        base = {"session_id": session["parent"] or session["id"], "cwd": session["project"] or "/"}
        is_compaction = trace["kind"] == "summary" and trace["name"] != RECAP
        if not session["parent"] and (trace is its[0] or is_compaction):
            source = "startup" if trace is its[0] else "compact"
            yield base | {"hook_event_name": HOOKS["start"], "source": source}
        is_typed = not session["parent"] and trace["name"] != PARENT_AGENT and not trace["stopped"]
        if (trace["role"], trace["kind"]) == ("user", "message") and is_typed:
            yield base | {"hook_event_name": HOOKS["prompt"], "prompt": trace["content"]}
        # A call that the host itself turns down has not run, and fires no event.
        has_run = not trace["stopped"] and "<tool_use_error>" not in trace["content"]
        if trace["kind"] == "tool_result" and trace["success"] is False and has_run:
            yield base | {"hook_event_name": HOOKS["failure"]} | self._failure(trace)

    def _failure(self, result: Record) -> Record:
        calls = (each for each in self.traces[result["session"]] if each["kind"] == "tool_call")
        command = next((call["command"] for call in calls if call["call_id"] == result["call_id"]), None)
        if not command:
            return {"tool_name": result["name"], "tool_input": {}, "error": result["content"]}
        error = result["content"]
        if not error.startswith("Exit code"):
            error = f"Exit code {result['metadata'].get('exit_code', 1)}\n{error}"
        return {"tool_name": "Bash", "tool_input": {"command": command}, "error": error}

    def told(self, moment: Moment) -> Record:
        """An injection with what a judge needs: what came before it, and what the agent really did next."""
        trace, event = moment.trace, moment.event
        its = self.traces[trace["session"]]
        place = its.index(trace)
        said = [each for each in its[:place] if each["kind"] == "message"]
        following = [each for each in its[place + 1 :] if each["kind"] != "thinking"]
        return {
            "hook": event["hook_event_name"],
            "session": trace["session"],
            "trace": trace["id"],
            "time": trace["created_at"],
            "before": [line(each) for each in said[-2:]],
            "event": ends(event.get("prompt") or event.get("error") or event.get("source", "")),
            "command": ends(event.get("tool_input", {}).get("command", "")),
            "added": moment.added,
            "after": [line(each) for each in following[:FOLLOWING]],
            "label": None,
        }


def pages(daemon: Connection, kind: str, params: Record) -> Iterator[Record]:
    cursor = None
    while True:
        page = daemon.call(f"{kind}.list", params | {"limit": BATCH, "cursor": cursor})
        yield from page[kind]
        if not (cursor := page["cursor"]):
            return


def ends(text: str) -> str:
    return text if len(text) <= WIDTH else f"{text[: WIDTH // 2]} … {text[-WIDTH // 2 :]}"


def line(trace: Record) -> str:
    return f"{trace['role']} {trace['kind']}: {ends(trace['content'])}"


def replay(history: History, daemon: Connection, hooks: list[str]) -> Iterator[Moment]:
    waiting: list[Record] = []
    for trace in history.in_order():
        for event in history.events_at(trace):
            if event["hook_event_name"] not in hooks:
                continue
            added = ""
            if request := request_for(event, recalling=True):
                store(history, daemon, waiting)
                method, params = request
                clock = {"now": trace["created_at"]} if method == "brief" else {}
                added = daemon.call(method, params | clock | {"budget": BUDGET})["text"]
            yield Moment(trace, event, added)
        waiting.append(trace)


def store(history: History, daemon: Connection, waiting: list[Record]) -> None:
    """Write the waiting traces, and the sessions that begin among them."""
    for trace in waiting:
        if trace is history.traces[trace["session"]][0]:
            session = history.sessions[trace["session"]]
            title = None if session["title"] == session["opening"] else session["title"]
            fields = {name: session[name] for name in SESSION_FIELDS}
            daemon.call("sessions.create", fields | {"title": title, "created_at": trace["created_at"]})
    while waiting:
        new = [
            {name: each[name] for name in NewTrace.__struct_fields__ if name in each}
            for each in waiting[:BATCH]
        ]
        daemon.call("traces.add_many", {"traces": new, "mask": False})  # The import has masked them.
        del waiting[:BATCH]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, nargs="+", metavar="LOGS")
    parser.add_argument("--hook", choices=HOOKS, action="append", help="only this one; may be repeated")
    parser.add_argument("--sample", type=int, default=40, metavar="N", help="injections of each hook (40)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=WORK / "injections.jsonl", help="where the sample goes")
    given = parser.parse_args()
    os.environ.pop("CLAUDE_PROJECT_DIR", None)  # The hook would take it for every session's project.
    with scratch_home() as home:
        home.run(SMITH, "import", *given.logs)
        history = History(home.connect())
    hooks = [HOOKS[name] for name in given.hook or HOOKS]
    moments = defaultdict(list)
    with scratch_home() as home:
        for moment in replay(history, home.connect(), hooks):
            moments[moment.event["hook_event_name"]].append(moment)
    print("| Hook | Events | Speaks | Mean characters |\n|---|---|---|---|")
    with given.out.open("w", encoding="utf-8") as file:
        for hook in hooks:
            spoken = [moment for moment in moments[hook] if moment.added]
            size = sum(len(moment.added) for moment in spoken) // (len(spoken) or 1)
            print(f"| `{hook}` | {len(moments[hook]):,} | {len(spoken):,} | {size:,} |")
            for moment in random.Random(given.seed).sample(spoken, min(given.sample, len(spoken))):
                print(json.dumps(history.told(moment), ensure_ascii=False), file=file)
    print(f"\nThe sample for labelling is in {given.out}.")


if __name__ == "__main__":
    main()
