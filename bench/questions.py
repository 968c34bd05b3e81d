"""How often search and recall find the answers to questions about coding logs, beside plain BM25."""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import apsw
from harness import SMITH

from smithd import Client
from smithd.agents.paging import every
from smithd.errors import SmithError
from smithd.model import Hit
from smithd.protocol.recall import Recalled

# A session's id, and a trace's.
Name = tuple[str, str]
Texts = dict[Name, str]


@dataclass
class Question:
    """A trace that holds one of the `evidence` phrases answers it. With none, the thing never happened."""

    question: str
    keywords: str
    session: str
    evidence: list[str]

    def is_answered_in(self, texts: Sequence[str]) -> bool:
        return any(phrase in text for text in texts for phrase in self.evidence)


def load_questions(path: Path, texts: Texts) -> list[Question]:
    """A phrase is given as it is, or by its place: a session, a trace, a start and an end."""

    def phrase(given: Any) -> str:
        if isinstance(given, str):
            return given
        session, trace, start, end = given
        if (session, trace) not in texts:
            sys.exit(f"The logs lack evidence: session {session}, trace {trace}")
        return texts[session, trace][start:end]

    return [
        Question(
            one["question"], one.get("keywords", ""), one.get("session", ""), [*map(phrase, one["evidence"])]
        )
        for one in json.loads(path.read_text(encoding="utf-8"))
    ]


def all_texts(smith: Client) -> Texts:
    def of(session: str) -> Texts:
        traces = every(lambda cursor: smith.traces.list(session, cursor=cursor))
        return {(session, trace.id): trace.content for trace in traces}

    sessions = every(lambda cursor: smith.sessions.list(cursor=cursor))
    return {name: text for session in sessions for name, text in of(session.id).items()}


class PlainBM25:
    """SQLite's FTS5 with Porter's stemmer, over each trace."""

    def __init__(self, texts: Texts) -> None:
        self._names = list(texts)
        self._db = apsw.Connection(":memory:")
        self._db.execute("CREATE VIRTUAL TABLE plain USING fts5(text, tokenize = 'porter unicode61')")
        with self._db:
            self._db.executemany("INSERT INTO plain (rowid, text) VALUES (?, ?)", enumerate(texts.values()))

    def best(self, text: str, joined_by: str, limit: int) -> list[Name]:
        words = joined_by.join(f'"{word}"' for word in re.findall(r"\w+", text))
        query = "SELECT rowid FROM plain(?) ORDER BY rank LIMIT ?"
        return [self._names[row] for (row,) in self._db.execute(query, (words, limit))]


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


def recall(smith: Client, question: str, **params: Any) -> Recalled:
    recalled = smith.recall(question, **params)
    if recalled.warning:  # The figures would not be those of the model.
        sys.exit(recalled.warning)
    return recalled


def marks(one: Question, searched: list[Name], recalled: list[Name], texts: Texts) -> dict[str, bool]:
    if not one.evidence:
        return {"silent on what never happened": not recalled}
    is_found = one.is_answered_in([texts.get(name, "") for name in searched])
    return {
        "search: answer in the top 5": is_found,
        "search: session in the top 5": is_found or any(one.session in session for session, _ in searched),
        "recall: answer in the top 4": one.is_answered_in([texts.get(name, "") for name in recalled]),
    }


def names(hits: Sequence[Hit]) -> list[Name]:
    return [(hit.session or "", hit.id) for hit in hits]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, metavar="LOGS_FOLDER", help="the logs the questions are about")
    parser.add_argument("--questions", type=Path, default=Path(__file__).with_suffix(".json"))
    parser.add_argument("--model", metavar="NAME_OR_FOLDER", help="recall by meaning too, with this model")
    parser.add_argument("--misses", action="store_true", help="list what smith missed")
    options = parser.parse_args()

    ours: dict[str, list[bool]] = defaultdict(list)
    theirs: dict[str, list[bool]] = defaultdict(list)
    with Client.temporary() as smith:
        smith.import_logs(paths=[str(options.logs.resolve())])
        texts = all_texts(smith)
        questions, plain = load_questions(options.questions, texts), PlainBM25(texts)
        if options.model:
            enable_model(smith, options.model)
        for one in questions:
            searched = names(smith.search(one.keywords, limit=5).hits) if one.evidence else []
            recalled = recall(smith, one.question)
            scored = marks(one, searched, names(recalled.hits), texts)
            if one.evidence:
                scored["recall: shown in the text"] = one.is_answered_in([recalled.text])
            for name, good in scored.items():
                ours[name].append(good)
                if options.misses and not good:
                    print(f"Missed {name}: {one.question} [{one.keywords}]")
            searched = plain.best(one.keywords, " AND ", 5) if one.evidence else []
            for name, good in marks(one, searched, plain.best(one.question, " OR ", 4), texts).items():
                theirs[name].append(good)

    print(f"{len(texts):,} traces. Model: {options.model or 'none'}.\n")
    print("| | Questions | smith | Plain BM25 |\n|---|---|---|---|")
    for name, each in ours.items():
        plain_share = f"{sum(theirs[name]) / len(each):.2f}" if name in theirs else ""
        print(f"| {name} | {len(each)} | {sum(each) / len(each):.2f} | {plain_share} |")


if __name__ == "__main__":
    try:
        main()
    except SmithError as error:
        sys.exit(str(error))
