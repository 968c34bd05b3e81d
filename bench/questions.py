"""How often recall finds the evidence for model-labelled questions about coding logs, beside search."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import SMITH

from smithd import Client
from smithd.errors import SmithError
from smithd.model import Hit

DEPTHS = (1, 4, 10)


@dataclass
class Question:
    question: str
    # Trace ids by session. Any one of them answers the question.
    evidence: dict[str, list[str]]

    def is_answered_by(self, hits: Sequence[Hit]) -> bool:
        return any(hit.type == "trace" and hit.id in self.evidence.get(hit.session or "", ()) for hit in hits)


Answers = list[tuple[Question, list[Hit]]]


def load_questions(part: str) -> list[Question]:
    document = json.loads(Path(__file__).with_suffix(".json").read_text(encoding="utf-8"))
    return [Question(**entry) for entry in document[part]]


def check_evidence(smith: Client, questions: list[Question]) -> None:
    """Other logs, or an importer that changed its ids, would otherwise look like bad ranking."""
    sessions = {session.id for session in smith.sessions.list()}
    for question in questions:
        for session, traces in question.evidence.items():
            stored = {trace.id for trace in smith.traces.list(session)} if session in sessions else set()
            if missing := set(traces) - stored:
                sys.exit(f"The logs lack evidence: session {session}, traces {', '.join(sorted(missing))}")


def enable_model(smith: Client, model: str) -> None:
    environment = {**os.environ, "SMITH_HOME": str(smith.places.home)}
    environment.pop("SMITH_SOCKET", None)
    if subprocess.run([SMITH, "semantic", "enable", model], env=environment, stdout=sys.stderr).returncode:
        sys.exit(f"`smith semantic enable {model}` failed.")
    while True:
        pending = smith.daemon.status().pending
        if problem := smith.semantic.status().problem:
            sys.exit(f"Embedding stopped: {problem}")
        if not pending:
            return
        time.sleep(0.2)


def recall(smith: Client, question: str, **params: Any) -> list[Hit]:
    recalled = smith.recall(question, **params)
    if recalled.warning:  # The figures would not be those of the model.
        sys.exit(recalled.warning)
    return list(recalled.hits)


def print_scores(name: str, answers: Answers) -> None:
    counts = [sum(question.is_answered_by(hits[:depth]) for question, hits in answers) for depth in DEPTHS]
    counts.append(sum(hits[0].session in question.evidence for question, hits in answers if hits))
    print(f"| {name} | {' | '.join(f'{count / len(answers):.3f}' for count in counts)} |")


def print_misses(answers: Answers) -> None:
    for question, hits in answers:
        if not question.is_answered_by(hits):
            print(f"\nMissed: {question.question}\n  evidence: {json.dumps(question.evidence)}")
            for hit in hits[:3]:
                print(f"  found {hit.session} {hit.id}: {hit.snippet!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, metavar="LOGS_FOLDER", help="the logs the questions are about")
    parser.add_argument("--development", action="store_true", help="ask the questions meant for tuning")
    parser.add_argument("--model", metavar="NAME_OR_FOLDER", help="recall by meaning too, with this model")
    parser.add_argument("--misses", action="store_true", help="list what recall's top 10 did not answer")
    options = parser.parse_args()
    part = "development" if options.development else "test"
    questions = load_questions(part)

    with Client.temporary() as smith:
        smith.import_logs(paths=[str(options.logs.resolve())])
        check_evidence(smith, questions)
        if options.model:
            enable_model(smith, options.model)
        searched = [(one, smith.search(one.question, limit=max(DEPTHS)).hits) for one in questions]
        recalled = [(one, recall(smith, one.question, limit=max(DEPTHS))) for one in questions]

    print(f"{len(questions)} {part} questions, model-labelled. Model: {options.model or 'none'}.\n")
    print(f"| Method | {' | '.join(f'Top {depth}' for depth in DEPTHS)} | Session hit@1 |")
    print("|---" * (len(DEPTHS) + 2) + "|")
    print_scores("recall", recalled)
    print_scores("search", searched)
    if options.misses:
        print_misses(recalled)


if __name__ == "__main__":
    try:
        main()
    except SmithError as error:
        sys.exit(str(error))
