"""A task's `ui_messages.json`. It repeats the conversation, and alone has its tokens and failed requests."""

from dataclasses import dataclass
from datetime import datetime

from smithd.formats import NewTrace, Source, Usage
from smithd.model import JsonObject

from ..common.fields import as_count, as_integer, as_object, as_text
from ..common.times import parse_time
from ..common.tools import parsed_arguments
from ..common.turns import Turn

_COUNTS = ("tokensIn", "tokensOut", "cacheReads", "cacheWrites")
# These sum up the requests that a restored checkpoint removed, and those of Cline's subagents.
_SUMS = ("api_req_deleted", "deleted_api_reqs", "subagent_usage")
# Most of these repeat the conversation, or only tell of the screen's state.
_KINDS = """act_mode_respond api_req_failed api_req_finished api_req_rate_limit_wait api_req_retried
    api_req_retry_delayed api_req_started auto_approval_max_req_reached browser_action browser_action_launch
    browser_action_result checkpoint_created checkpoint_saved clineignore_error codebase_search_result command
    command_output completion_result condense condense_context condense_context_error diff_error error
    error_retry followup hook_output_stream hook_status info load_mcp_documentation mcp_notification
    mcp_server_request_started mcp_server_response mistake_limit_reached new_task plan_mode_respond reasoning
    report_bug resume_completed_task resume_task rooignore_error shell_integration_warning
    sliding_window_truncation subagent subtask_result summarize_task task task_progress text tool
    use_mcp_server use_subagents user_edit_todos user_feedback user_feedback_diff"""
_KNOWN = (*_SUMS, *_KINDS.split())


@dataclass
class Request:
    started_at: datetime
    answered_at: datetime
    # The place of its prompt among the task's messages.
    place: int


class Screen:
    def __init__(self, source: Source, session: str, entries: list[JsonObject]) -> None:
        self.requests: list[Request] = []
        # Thoughts and failures.
        self.traces: list[NewTrace] = []
        self._spent: list[tuple[datetime, list[int]]] = []
        for entry in entries:
            if (kind := entry.get("say") or entry.get("ask")) not in _KNOWN:
                source.unknown(kind)
            if time := parse_time(entry.get("ts")):
                turn = Turn(session, f"screen-{entry['ts']}", time)
                self._add(turn, time, entry)
                self.traces += turn.traces

    def _add(self, turn: Turn, time: datetime, entry: JsonObject) -> None:
        kind, text = entry.get("say") or entry.get("ask"), as_text(entry.get("text"))
        if kind == "api_req_started" or kind in _SUMS:
            facts = as_object(parsed_arguments(text))
            self._spent.append((time, [as_count(facts.get(key)) for key in _COUNTS]))
            if failure := as_text(facts.get("streamingFailedMessage")):
                turn.failure(failure)
        if kind == "api_req_started":
            before = as_integer(entry.get("conversationHistoryIndex"))
            self.requests.append(
                Request(time, time, 2 * len(self.requests) if before is None else before + 1)
            )
        elif kind in ("error", "api_req_failed"):
            turn.failure(text)
        elif kind == "reasoning":
            turn.say("assistant", text, "thinking")
        if kind in ("reasoning", "text") and self.requests:
            self.requests[-1].answered_at = time

    def spend(self, replies: list[Turn]) -> None:
        """Give each request's tokens to the next reply, or to the last if none has come."""
        # Whether the input includes the cached tokens depends on the version and the provider.
        includes = all(counts[0] >= counts[2] + counts[3] for _, counts in self._spent)
        sums, at = [[0, 0, 0, 0] for _ in replies], 0
        for time, (given, output, read, written) in self._spent if replies else ():
            while at + 1 < len(replies) and (replies[at].time or time) < time:
                at += 1
            counts = (given - read - written if includes else given, output, read, written)
            sums[at] = [so_far + count for so_far, count in zip(sums[at], counts, strict=True)]
        for reply, total in zip(replies, sums, strict=True):
            reply.spend(Usage(*total))
