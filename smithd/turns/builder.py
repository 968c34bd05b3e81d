"""The one place where traces become turns."""

import posixpath
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from smithd.model import PARENT_AGENT, RECAP, Trace, Usage
from smithd.protocol.turns import Call, Edit, Turn, TurnOutcome
from smithd.text import one_line
from smithd.turns import products
from smithd.turns.gist import REMARK_WIDTH, closing_question, gist, recap, remark, shortened
from smithd.turns.pairing import Pair, Pairing, is_tool_work
from smithd.turns.requests import is_slash_command, request_line
from smithd.turns.shell import command_line, steps
from smithd.turns.todos import Plan, plan_of
from smithd.turns.verdicts import Verdict, judge

# Raise it with any change to what is built, so that stored turns are built again.
VERSION = 4

# A longer gap between two traces is a break. A command gets longer, but not without end: the log does not
# tell a slow build from a permission prompt that nobody was there to answer.
IDLE = timedelta(minutes=5)
IDLE_IN_COMMAND = timedelta(minutes=10)
# A shorter message straight after another is a postscript to it.
POSTSCRIPT = 80
_MAX_PATHS = 20
_SHORT_COMMAND = 70


class BuiltTurn(Turn, kw_only=True):
    """A turn with what only its readers in the daemon need. Its `failures` depend on later turns."""

    first_trace: str
    trace_count: int
    by_person: bool
    # When the agent last did something. A later `/exit` still belongs to the turn.
    worked_until: datetime
    # One for each call.
    verdicts: list[Verdict] = []
    plans: list[Plan] = []
    # The stretches in which work went on.
    spans: list[tuple[datetime, datetime]] = []
    # The gist of the latest summary that the agent made to shorten its context.
    recap: str | None = None
    # Its moves among branches and pull requests, with their times.
    moves: list[products.Move] = []


def build(traces: Iterable[Trace], folder: str, first_number: int = 1) -> list[BuiltTurn]:
    """The turns of one session's traces, in order from the start of a turn. `folder` is the session's."""
    pairing, drafts = Pairing(), list[_Draft]()
    for request, stretch in _stretches(traces):
        pairing.next_turn()
        drafts.append(draft := _Draft(request, stretch))
        for trace in draft.traces:
            draft.add(trace, pairing)
    return [draft.turn(number, folder.rstrip("/")) for number, draft in enumerate(drafts, first_number)]


def _stretches(traces: Iterable[Trace]) -> Iterator[tuple[Trace | None, list[Trace]]]:
    """The traces, cut before each request. A slash command is one only if the agent then sets to work."""
    request, stretch, has_begun = None, list[Trace](), False
    command: int | None = None
    for trace in traces:
        stretch.append(trace)
        if trace.metadata.get("other_branch"):
            continue
        cut = None
        if trace.role == "user" and trace.kind == "message" and not trace.stopped and trace.content.strip():
            command = len(stretch) - 1 if is_slash_command(trace.content.strip()) else None
            cut = len(stretch) - 1 if command is None else None
        elif _is_the_agents(trace) and (command is None or trace.role == "assistant"):
            cut, command = command, None
            has_begun |= cut is None
        if cut is not None:
            opening = stretch[cut]
            if has_begun:
                yield request, stretch[:cut]
                del stretch[:cut]
            request, has_begun = opening, True
    if has_begun:
        yield request, stretch


def _is_the_agents(trace: Trace) -> bool:
    return is_tool_work(trace) or (trace.role == "assistant" and trace.kind != "summary")


class _Draft:
    def __init__(self, request: Trace | None, traces: list[Trace]) -> None:
        # What was taken back is no part of the story, but it has cost its tokens.
        self.request, self.all_traces = request, traces
        self.traces = [trace for trace in traces if not trace.metadata.get("other_branch")]
        self.pairs: list[Pair] = []
        self.words: Trace | None = None
        # Whether the agent did nothing after `words`, which makes them its answer.
        self.answered = self.interrupted = False
        self.error: str | None = None

    def add(self, trace: Trace, pairing: Pairing) -> None:
        if is_tool_work(trace):
            pair, is_new = pairing.add(trace)
            self.pairs += [pair] if is_new else []
        if trace.kind == "tool_result":
            self.interrupted |= trace.stopped == "interrupted" and not self.answered
        elif trace.stopped == "interrupted" and trace.kind == "message":
            self.interrupted, self.answered = True, False
        elif trace.role == "system" and trace.success is False and not self.answered:
            self.error = shortened(trace.content, REMARK_WIDTH)
        elif trace.role == "assistant" and trace.kind != "summary":
            self.interrupted, self.error = False, None
            if trace.kind == "message" and trace.content.strip():
                before = len(self.words.content) if self.words and self.answered else 0
                self.words = self.words if len(trace.content) < POSTSCRIPT < before else trace
                self.answered = True
            # Ticking off the to-do list after the answer is no further work.
            elif trace.kind == "tool_call":
                announces = self.words is not None and self.words.content.rstrip().endswith(":")
                self.answered &= trace.action == "plan" and not announces

    def turn(self, number: int, folder: str) -> BuiltTurn:
        request, traces, words = self.request, self.traces, self.words
        answer = words if self.answered else None
        question = closing_question(answer.content) if answer else None
        results = (result for pair in self.pairs for result in pair.results)
        summaries = [trace for trace in traces if trace.kind == "summary" and trace.name != RECAP]
        turn = BuiltTurn(
            number=number,
            started_at=(request or next(filter(_is_the_agents, traces))).created_at,
            ended_at=max(trace.created_at for trace in (self.all_traces[-1], *results)),
            outcome=("asked" if question else "answered") if answer else self._unanswered(),
            request=request_line(request.content) if request else "",
            request_trace=request.id if request else None,
            answer=gist(answer.content) if answer else None,
            answer_trace=answer.id if answer else None,
            question=question,
            last_words=remark(words.content) if words and not answer else None,
            error=self.error,
            moves=[
                products.Move("pr", url, trace.id, trace.created_at)
                for trace in traces
                if isinstance(url := trace.metadata.get("pull_request"), str)
            ],
            usage=total_usage(trace.usage for trace in self.all_traces),
            models=list(dict.fromkeys(trace.model for trace in traces if trace.model)),
            first_trace=self.all_traces[0].id,
            trace_count=len(self.all_traces),
            by_person=request is not None and request.name != PARENT_AGENT,
            worked_until=next(filter(_is_the_agents, reversed(traces)), request or traces[0]).created_at,
            spans=_spans(traces),
            recap=recap(summaries[-1].content) if summaries else None,
        )
        # Logs lose lines. A call that the agent has gone on from was made, though its result is not there.
        went_on = max((n for n, pair in enumerate(self.pairs) if pair.results), default=0)
        for n, pair in enumerate(self.pairs):
            _add_call(turn, pair, folder, is_over=bool(answer) or n < went_on)
        turn.moves.sort(key=lambda move: move.created_at)
        turn.branches = [move.value for move in turn.moves if move.kind == "branch"]
        turn.pull_requests = list(dict.fromkeys(move.value for move in turn.moves if move.kind == "pr"))
        return turn

    def _unanswered(self) -> TurnOutcome:
        return "interrupted" if self.interrupted else "error" if self.error else "unfinished"


def _add_call(turn: BuiltTurn, pair: Pair, folder: str, is_over: bool) -> None:
    call, succeeded = pair.call, bool(pair.result and pair.result.success)
    # A command that only prints files needs no reading, and is most of all commands.
    is_plain = pair.action == "edit" or (pair.action == "read" and succeeded)
    line = steps(pair.command) if pair.command and not is_plain else []
    verdict = judge(pair, line, folder)
    if verdict.outcome == "pending" and is_over:
        verdict = Verdict("unknown", changes=pair.action == "edit")
    command = pair.command and command_line(pair.command)
    # A short line speaks for itself.
    verdict.label = verdict.label if command and (len(command) > _SHORT_COMMAND or "…" in command) else None
    turn.verdicts.append(verdict)
    turn.calls.append(
        Call(
            trace=call.id,
            created_at=call.created_at,
            outcome=verdict.outcome,
            results=[result.id for result in pair.results],
            tool=call.name and one_line(call.name, 100),
            action=pair.action,
            command=command,
            paths=pair.paths[:_MAX_PATHS],
            error=verdict.error,
        )
    )
    if verdict.outcome in ("pending", "refused", "interrupted"):
        return
    paths = pair.paths if pair.action == "edit" else []
    if pair.action == "plan" and verdict.outcome != "failed":
        turn.plans.append(plan_of(pair))
    elif line:
        made = products.commits(line, pair, succeeded)
        turn.commits += made
        turn.moves += products.moves(line, pair, succeeded)
        workdir = pair.arguments.get("workdir")
        if verdict.changes or succeeded:
            paths = list(products.written(line, workdir if isinstance(workdir, str) else "", bool(made)))
    done = bool(line) or verdict.outcome != "failed"
    for path in dict.fromkeys(paths):
        turn.edits.append(
            Edit(path=whole_path(path, folder), trace=call.id, created_at=call.created_at, done=done)
        )


def whole_path(path: str, folder: str) -> str:
    """It may be another system's, so nothing is looked up."""
    is_whole = path.startswith(("/", "~", "\\")) or path[1:2] == ":"
    return posixpath.normpath(path if is_whole else posixpath.join(folder, path))


def _spans(traces: list[Trace]) -> list[tuple[datetime, datetime]]:
    spans = [(traces[0].created_at, traces[0].created_at)]
    for trace in traces:
        ran = trace.kind == "tool_result" and trace.action == "run" and not trace.stopped
        if trace.created_at - spans[-1][1] <= (IDLE_IN_COMMAND if ran else IDLE):
            spans[-1] = spans[-1][0], trace.created_at
        else:
            spans.append((trace.created_at, trace.created_at))
    return spans


def total_usage(given: Iterable[Usage | None]) -> Usage | None:
    if not (usages := [usage for usage in given if usage]):
        return None
    # A sum past the range of a count would make the whole reply invalid.
    return Usage(
        *(min(sum(getattr(usage, name) for usage in usages), 2**53) for name in Usage.__struct_fields__)
    )
