from datetime import UTC, datetime

import pytest
from smithd.importers.common.times import parse_time

from .logs import jsonl as log

SPELLINGS = """1772359200|1772359200000|1772359200000000|1772359200.0|20260301100000|2026/03/01 10:00
Sun, 01 Mar 2026 11:00:00 +0100|Sun, 01 Mar 2026 05:00:00 EST|1 March 2026 10:00|Mar 1, 2026 10:00 AM
01.03.2026 10:00|2026-03-01 10:00:00 UTC|2026-03-01 10:00 GMT|Sun Mar  1 10:00:00 UTC 2026
March 1st, 2026 at 12:00 p.m. +02:00|01/Mar/2026:10:00:00 +0000|2026-03-01 11:00:00 +0100 CET
Sun Mar 01 2026 11:00:00 GMT+0100 (Central European Time)|2026-3-1T10:00:00z|2026年3月1日 10:00"""


@pytest.mark.parametrize(
    "value", [*SPELLINGS.replace("\n", "|").split("|"), 1772359200 * 10**9, 20260301100000, 202603011000]
)
def test_spellings(value):
    assert parse_time(value) == datetime(2026, 3, 1, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    "value", ["13/02/2024", "02/13/2024", "13.02.2024", "20240213", 20240213, "13-Feb-2024"]
)
def test_days_that_can_be_read_only_one_way(value):
    assert parse_time(value) == datetime(2024, 2, 13, tzinfo=UTC)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("01/02/2024", "day or the month first"),
        ("13/02/24", "year"),
        ("2024-02-01 10:00 IST", "IST"),
        (45323.5, "too small"),
        (99999999999, "year 5138"),
        ("0001-01-01T00:00:00Z", "year 1,"),
        ("soon", "not a time"),
    ],
)
def test_an_unclear_time_is_not_guessed(imported, value, cause):
    history = imported(log, {"role": "user", "text": "kept", "date": value})
    [trace], [warning] = history.traces(), history.warnings
    assert (trace.content, trace.created_at, trace.metadata) == ("kept", None, {"date": value})
    assert warning.line == 1
    assert all(part in warning.message for part in (str(value), cause, "write it like"))
