"""Hypothesis edits sound inputs, and no parser may raise what it does not document."""

import random
import re
import signal
from collections.abc import Iterator

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from stress.harness import Row, none_of
from stress.targets import TARGETS, TOKEN, Target

EXAMPLES = 1000
_HANG_SECONDS = 20
_JSON_VALUE = re.compile(rb'(?<=:) ?(?:"(?:[^"\\]|\\.)*"|[\w.-]+)')
_VALUES = [
    b"null",
    b"true",
    b"-1",
    b"1e308",
    b"9" * 30,
    b"[]",
    b"[[]]",
    b"{}",
    b'""',
    rb'"\ud800"',
    rb'"\u0000"',
]
_ODD = [b"", b"\0", b"\xff", b"\n", b"0", b"9" * 5000, b"[" * 2000, *(char.encode() for char in "İſ²٣\u2028")]


@st.composite
def edited(draw: st.DrawFn, target: Target) -> bytes:
    data = draw(st.sampled_from(target.seeds))
    words = st.sampled_from(sorted({word for each in target.seeds for word in TOKEN.findall(each)}))
    anything = words | st.sampled_from(_ODD) | st.text(max_size=5).map(str.encode) | st.binary(max_size=5)
    for _ in range(draw(st.integers(1, 4))):
        pattern, new = draw(st.sampled_from([(TOKEN, anything), (_JSON_VALUE, st.sampled_from(_VALUES))]))
        if spans := [found.span() for found in pattern.finditer(data) if found[0] != b"\0"]:
            start, end = spans[draw(st.integers(0, len(spans) - 1))]
            data = data[:start] + draw(new) + data[end:]
    return data


def _crash_of(target: Target, number: int, examples: int) -> Exception | None:
    @seed(number)
    @settings(
        max_examples=examples,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )
    @given(edited(target))
    def survives(data: bytes) -> None:
        # A parser that never ends fails, instead of holding up the run.
        signal.setitimer(signal.ITIMER_PROF, _HANG_SECONDS)
        try:
            target.feed(data)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    def hang(*_: object) -> None:
        # Not an Exception, which an import would take for a bad file.
        raise SystemExit(f"it still runs after {_HANG_SECONDS} seconds of work")

    signal.signal(signal.SIGPROF, hang)
    try:
        survives()
    except (Exception, SystemExit) as error:
        return error
    return None


def run(chance: random.Random, scale: float) -> Iterator[Row]:
    examples, crashes = max(5, round(EXAMPLES * scale)), []
    for name, target in TARGETS.items():
        if error := _crash_of(target, chance.getrandbits(32), examples):
            crashes.append(name)
            yield Row(name, f"{error!r:.300}", False)
    yield none_of("parsers that crashed", crashes, f"{len(TARGETS)}, with {examples:,} inputs each")
