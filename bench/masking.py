"""What masking changes in a folder of agents' logs, or of code. It prints the secrets that it finds."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from smithd.daemon.store.traces import to_entry
from smithd.formats.detection import format_of, sources_in
from smithd.masking import Masker, finding, shown_by_call
from smithd.model import NewTrace


def files_in(folders: list[Path]) -> list[Path]:
    return sorted(path for folder in folders for path in folder.rglob("*") if path.is_file())


def traces_in(path: Path) -> Iterator[NewTrace]:
    for source in sources_in(path):
        if format := format_of(source):
            yield from (record for record in format.read(source, {}) if isinstance(record, NewTrace))


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def print_changes(texts: Iterator[str]) -> None:
    seen, characters = set[str](), 0
    for text in texts:
        characters += len(text)
        for start, end, kind in finding.secrets(text):
            if (value := text[start:end]) not in seen:
                seen.add(value)
                print(kind, repr(f"{text[max(start - 50, 0) : start]}«{value[:60]}»{text[end : end + 15]}"))
    print(f"{len(seen)} distinct values are masked in {characters:,} characters.")


def seconds(traces: list[NewTrace], masker: Masker) -> float:
    began = time.process_time()
    for trace in traces:
        to_entry(trace, "", 0, masker)
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--code", metavar="SUFFIX", nargs="+", help="read such files as text: --code .py .js")
    options = parser.parse_args()
    files = files_in(options.folders)
    if options.code:
        print_changes(path.read_text(errors="replace") for path in files if path.suffix in options.code)
        return
    traces = [trace for path in files for trace in traces_in(path)]
    print_changes(strings_in([[each.content, each.command, each.metadata, each.parts] for each in traces]))
    for trace in traces:
        call = (trace.name, trace.action, trace.command, trace.paths, trace.parts)
        if trace.kind == "tool_call" and shown_by_call(*call):
            print("withheld", repr(trace.command or trace.paths or trace.name))
    cost = seconds(traces, Masker()) - seconds(traces, Masker(enabled=False))
    print(f"Masking {len(traces):,} traces takes {cost:.1f} s of CPU time.")


if __name__ == "__main__":
    main()
