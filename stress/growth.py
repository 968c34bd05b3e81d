"""No parser may take more than linear time: a piece of a sound input is repeated ever more often."""

import random
import string
import time
from collections.abc import Callable, Iterator

from stress.harness import Row, none_of
from stress.targets import TARGETS, TOKEN, Target

PATTERNS = 500
_SHORT, _LONG = 2000, 16_000
# Eight times the input takes linear code 8 times as long, and quadratic code 64 times.
_WORST_RATIO = 24
_NOISE_SECONDS = 0.02
_FILLERS = [
    each.encode() for each in (*string.punctuation, *" \n\ta1A", "\\n", '\\"', "a ", "1 ", "1.", "<a>")
]


def _pumped(target: Target, chance: random.Random) -> tuple[str, Callable[[int], bytes]]:
    tokens = TOKEN.findall(chance.choice(target.seeds))
    start = chance.choice([place for place, token in enumerate(tokens) if token != b"\0"])
    end = start + chance.randint(1, 6)
    head, tail = b"".join(tokens[:start]), chance.choice((b"".join(tokens[start:]),) * 2 + (b"!",))
    piece = chance.choice((b"".join(tokens[start:end]), chance.choice(_FILLERS)))
    return f"{piece[:40]!r} after {head[-30:]!r}", lambda size: head + piece * (size // len(piece)) + tail


def _seconds(target: Target, data: bytes, tries: int) -> float:
    times = []
    for _ in range(tries):
        began = time.process_time()
        target.feed(data)
        times.append(time.process_time() - began)
    return min(times)


def run(chance: random.Random, scale: float) -> Iterator[Row]:
    patterns, slow = max(5, round(PATTERNS * scale)), []
    for name, target in TARGETS.items():
        for _ in range(patterns):
            told, make = _pumped(target, chance)
            try:
                if (first := _seconds(target, make(_LONG), 1)) < _NOISE_SECONDS:
                    continue
                if first < _WORST_RATIO * (short := _seconds(target, make(_SHORT), 2)):
                    continue
                if (long := _seconds(target, make(_LONG), 2)) < max(_WORST_RATIO * short, _NOISE_SECONDS):
                    continue
                problem = f"{long / short:.0f} times as long, {long:.2f} s"
            except Exception as error:
                problem = f"{error!r:.200}"
            slow.append(name)
            yield Row(name, f"{told}: {problem}", False)
            if slow.count(name) == 3:
                break
    among = f"{len(TARGETS)} parsers, with {patterns:,} patterns each"
    yield none_of(f"8 times the input takes over {_WORST_RATIO} times as long", slow, among)
