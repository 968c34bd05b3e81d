"""No regular expression may take more than linear time on its own words, repeated.

An example log holds few of a tool's marks, so the trial `growth` would seldom reach their patterns.
"""

import importlib
import inspect
import pkgutil
import random
import re
import time
from collections.abc import Callable, Iterator
from re import _parser
from typing import Any

import smithd
from stress.harness import Row, none_of

_PARSING = re.compile(r"smithd\.(importers|formats|masking|summary|advice|search|recall|memory|when)")
_FILLERS = [" ", "\n", "a", "1", "A"]
_SHORT, _LONG = 3000, 24_000
_WORST_RATIO = 24
_NOISE_SECONDS = 0.01


def _literals(tree: Any) -> Iterator[str]:
    word = ""
    for operation, argument in tree:
        if operation.name == "LITERAL":
            word += chr(argument)
            continue
        yield word
        if operation.name == "BRANCH":
            yield from (word + each for branch in argument[1][:3] for each in _literals(branch))
        elif operation.name == "SUBPATTERN" or "REPEAT" in operation.name:
            yield from _literals(argument[-1])
        elif operation.name == "ATOMIC_GROUP":
            yield from _literals(argument)
        elif operation.name == "IN":
            yield from (chr(code) for kind, code in argument[:2] if kind.name == "LITERAL")
        word = ""
    yield word


def _patterns() -> Iterator[tuple[str, re.Pattern[Any], Callable[[Any], object]]]:
    """Each module's patterns, with the costliest way in which it uses them."""
    for found in pkgutil.walk_packages(smithd.__path__, "smithd."):
        if _PARSING.match(found.name):
            source = inspect.getsource(module := importlib.import_module(found.name))
            for name in re.findall(r"(?m)^(\w+) = re\.compile", source):
                if isinstance(pattern := getattr(module, name), re.Pattern):
                    uses = set(re.findall(rf"\b{name}\.(\w+)", source)) or {"search"}
                    anchored = pattern.fullmatch if "fullmatch" in uses else pattern.match
                    use = anchored if uses <= {"match", "fullmatch"} else pattern.findall
                    yield f"{found.name}.{name}", pattern, use


def _slow_input(pattern: re.Pattern[Any], use: Callable[[Any], object]) -> str | None:
    def seconds(head: str, piece: str, size: int) -> float:
        text = head + piece * (size // len(piece)) + "\x01"
        began = time.process_time()
        use(text.encode() if isinstance(pattern.pattern, bytes) else text)
        return time.process_time() - began

    words = [*filter(None, dict.fromkeys(_literals(_parser.parse(pattern.pattern, pattern.flags))))][:7]
    pieces = [*words, *_FILLERS, *(word + end for word in words for end in "a> ")]
    inputs = [("", piece) for piece in pieces] + [(word, each) for word in words for each in _FILLERS + words]
    for each in inputs:
        if all(
            (long := seconds(*each, _LONG)) > _NOISE_SECONDS and long > _WORST_RATIO * seconds(*each, _SHORT)
            for _ in range(3)
        ):
            return f"{each[1]!r} after {each[0]!r}"
    return None


def run(chance: random.Random, scale: float) -> Iterator[Row]:
    patterns, slow = list(_patterns()), []
    for name, pattern, use in patterns:
        if told := _slow_input(pattern, use):
            slow.append(name)
            yield Row(name, told, False)
    yield none_of(
        f"8 times the input takes over {_WORST_RATIO} times as long", slow, f"{len(patterns)} patterns"
    )
