"""What each release has stored, as scripts/keep_release.py keeps it."""

import json
from pathlib import Path

RELEASES = sorted(path.parent for path in Path(__file__).with_name("release").glob("*/answers.jsonl"))


def cut_to(shape, value):
    """The value without the fields that were added since."""
    if isinstance(shape, dict) and isinstance(value, dict):
        return {name: cut_to(shape[name], value[name]) for name in shape if name in value}
    if isinstance(shape, list) and isinstance(value, list) and len(shape) == len(value):
        return list(map(cut_to, shape, value))
    return value


def assert_same_answers(client, release, methods=None):
    answers = [json.loads(line) for line in (release / "answers.jsonl").read_text().splitlines()]
    answers = [each for each in answers if methods is None or each["method"] in methods]
    assert answers
    for each in answers:
        then, now = each["result"], client.call(each["method"], **each["params"])
        if "hits" in then:  # In any order.
            now["hits"] = sorted((cut_to(then["hits"][0], hit) for hit in now["hits"]), key=json.dumps)
        assert cut_to(then, now) == then, each["method"]
