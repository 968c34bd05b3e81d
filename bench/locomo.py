"""How much of LoCoMo's evidence recall finds, beside plain BM25."""

import argparse
import json
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import apsw
from questions import enable_model, recall

from smithd import Client
from smithd.errors import SmithError

DEPTH = 10
# The category of questions that the conversation does not answer.
ADVERSARIAL = 5

# From a project and a question to the ids of the best turns.
Ranker = Callable[[str, str], list[str]]


@dataclass
class Question:
    project: str
    text: str
    evidence: set[str]
    answerable: bool


def session_of(turn: str) -> str:
    """A turn's id is such as D3:14."""
    return turn.partition(":")[0]


def turns_of(sample: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """As traces. Only a session has a time, so its turns are put 20 seconds apart."""
    conversation = sample["conversation"]
    for key, turns in conversation.items():
        if not isinstance(turns, list):
            continue
        written = conversation[f"{key}_date_time"]
        began = datetime.strptime(written, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for place, turn in enumerate(turns):
            yield {
                "session": f"{sample['sample_id']}-{key}",
                "id": turn["dia_id"],
                "name": turn["speaker"],
                "role": "user" if turn["speaker"] == conversation["speaker_a"] else "assistant",
                "content": " ".join(filter(None, (turn["text"], turn.get("blip_caption")))).strip(),
                "created_at": began + place * timedelta(seconds=20),
            }


def questions_of(sample: dict[str, Any]) -> Iterator[Question]:
    """Some labels hold several ids, and a few name no turn."""
    turns = {turn["id"] for turn in turns_of(sample)}
    for entry in sample["qa"]:
        if evidence := {id for label in entry["evidence"] for id in re.findall(r"\w+:\d+", label)} & turns:
            yield Question(sample["sample_id"], entry["question"], evidence, entry["category"] != ADVERSARIAL)


def store(smith: Client, sample: dict[str, Any]) -> None:
    turns = list(turns_of(sample))
    for session in dict.fromkeys(turn["session"] for turn in turns):
        smith.sessions.create(id=session, project=sample["sample_id"])
    smith.traces.add_many(turns)


def by_recall(smith: Client, project: str, question: str) -> list[str]:
    return [hit.id for hit in recall(smith, question, project=project, limit=DEPTH, budget=1_000_000)]


def plain_index(sample: dict[str, Any]) -> apsw.Connection:
    db = apsw.Connection(":memory:")
    db.execute("CREATE VIRTUAL TABLE turns USING fts5(id UNINDEXED, text)")
    rows = [(turn["id"], f"{turn['name']}: {turn['content']}") for turn in turns_of(sample)]
    db.executemany("INSERT INTO turns VALUES (?, ?)", rows)
    return db


def by_bm25(indexes: dict[str, apsw.Connection], project: str, question: str) -> list[str]:
    any_word = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
    query = "SELECT id FROM turns(?) ORDER BY rank LIMIT ?"
    return [id for (id,) in indexes[project].execute(query, (any_word, DEPTH))]


def print_scores(name: str, rank: Ranker, questions: list[Question]) -> None:
    answers = [(one, rank(one.project, one.text)) for one in questions]
    found = fmean(len(one.evidence & set(ids)) / len(one.evidence) for one, ids in answers if one.answerable)
    first = fmean(bool(ids) and session_of(ids[0]) in map(session_of, one.evidence) for one, ids in answers)
    print(f"| {name} | {found:.3f} | {first:.3f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="locomo10.json, from snap-research/LoCoMo")
    parser.add_argument("--first", type=int, default=5, metavar="N", help="how many conversations (5)")
    parser.add_argument("--model", metavar="NAME_OR_FOLDER", help="recall by meaning too, with this model")
    options = parser.parse_args()
    samples = json.loads(options.file.read_bytes())[: options.first]
    questions = [question for sample in samples for question in questions_of(sample)]

    print(f"| {len(questions)} questions | Recall@{DEPTH} | Session hit@1 |\n|---|---|---|")
    with Client.temporary() as smith:
        for sample in samples:
            store(smith, sample)
        if options.model:
            enable_model(smith, options.model)
        print_scores(options.model or "no model", partial(by_recall, smith), questions)
    indexes = {sample["sample_id"]: plain_index(sample) for sample in samples}
    print_scores("plain BM25", partial(by_bm25, indexes), questions)


if __name__ == "__main__":
    try:
        main()
    except (SmithError, OSError) as error:
        sys.exit(str(error))
