"""The lists that docs/masking.md counts errors on.

Each line of a list is a text. ⏎ is a line break, ␛ an escape, and «…» marks a secret. Secrets are made up
when the test runs: {a24} is 24 letters and digits, {h32} hexadecimal and {u16} capitals, and K, H, U and P
are a key, a hexadecimal key, a UUID and a password. A line that starts with ✗ is one that masking gets wrong.
"""

import json
import random
import re
import string
from pathlib import Path

import pytest

from smithd.masking import MARKER, Masker, finding

LISTS = Path(__file__).parent / "masking_lists"
LETTERS = {
    "a": string.ascii_letters + string.digits,
    "h": "0123456789abcdef",
    "u": string.ascii_uppercase + string.digits,
}
SHORT = {"K": "{a32}", "H": "{h32}", "U": "{h8}-{h4}-{h4}-{h4}-{h12}", "P": "{u1}{a4}7{a5}q4"}
KNOWN_ERROR = "✗ "
mask = Masker().text


def lines(name):
    return (LISTS / f"{name}.txt").read_text(encoding="utf-8").splitlines()


def spelt(line, seed=0):
    line = line.removeprefix(KNOWN_ERROR)
    chance = random.Random(f"{seed}{line}")
    line = re.sub(r"(?<=«)[KHUP](?=»)|\{[KHUP]\}", lambda found: SHORT[found[0].strip("{}")], line)
    line = re.sub(r"\{([ahu])(\d+)\}", lambda f: "".join(chance.choices(LETTERS[f[1]], k=int(f[2]))), line)
    return line.replace("⏎", "\n").replace("␛", "\x1b")


def plain(text):
    return text.replace("«", "").replace("»", "")


def masks_just_the_secrets(text):
    return MARKER.sub("«»", mask(plain(text))) == re.sub("«[^»]*»", "«»", text)


@pytest.mark.parametrize("name", sorted(path.stem for path in LISTS.glob("*.txt")))
def test_secrets_go_and_all_else_stays(name):
    wrong = [line for line in lines(name) if not masks_just_the_secrets(spelt(line))]
    assert wrong == [line for line in lines(name) if line.startswith(KNOWN_ERROR)]


def test_json_stays_valid_and_a_second_masking_changes_nothing():
    texts = [plain(spelt(line)) for line in lines("secrets") + lines("harmless")]
    chance = random.Random(1)
    for text in texts:
        other = chance.choice(texts)
        cut = text[: chance.randrange(len(text))]
        for given in (text, text + other, cut + other):
            assert mask(masked := mask(given)) == masked
        for value in ({"a": text, "b": other}, [cut, other], {"a": json.dumps({cut: text})}):
            assert len(json.loads(mask(json.dumps(value)))) == len(value)


def test_the_same_is_masked_on_a_python_without_the_quick_search(monkeypatch):
    texts = [plain(spelt(line)) for line in lines("secrets") + lines("harmless")]
    expected = [*map(mask, texts)]
    monkeypatch.setattr(finding, "_find_clues", finding._regex_clue_finder())
    assert [*map(mask, texts)] == expected
