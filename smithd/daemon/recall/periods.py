"""The days that a question names."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from smithd.daemon.store.values import to_micros
from smithd.times import parse_when

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = f"(?P<month>{'|'.join(_MONTHS)}|(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\\b\\.?)"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19[7-9]|20\d)\d)"
_WEEKDAYS = [f"{day}day" for day in ("mon", "tues", "wednes", "thurs", "fri", "satur", "sun")]
_WEEKDAY = f"(?:{'|'.join(_WEEKDAYS)})"
DATE_NAMES = {*_MONTHS, *_WEEKDAYS} - {"may"}
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_DAYS_IN = {"day": 1, "week": 7, "month": 31, "year": 366}
_UNIT = f"(?P<unit>{'|'.join(_DAYS_IN)})"
_COUNT = f"(?P<count>\\d{{1,3}}|{'|'.join(_COUNTS)})"
# A date with no year may be in any of this many.
_YEARS_BACK = 8


def _patterns(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(rf"(?<![\w./-])(?:{pattern})(?![\w/-])", re.I | re.A) for pattern in patterns]


# A month or a year alone needs a word before it: "may" is a verb, and 2048 a size.
_DATES = _patterns(
    rf"{_YEAR}-(?P<month>[01]\d)(?:-{_DAY})?",
    rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
    rf"{_MONTH} (?:the )?{_DAY}(?:, ?| ){_YEAR}",
    rf"{_MONTH},? (?:of )?{_YEAR}",
    rf"{_MONTH} (?:the )?{_DAY}",
    rf"(?:in|during|of|last|this|early|late|mid) {_MONTH}",
    rf"(?:in|during|of|summer|winter|spring|autumn|fall) {_YEAR}",
)
_RELATIVE = _patterns(
    rf"{_COUNT} {_UNIT}s? ago",
    rf"(?:last|past) {_COUNT} {_UNIT}s",
    rf"since (?P<since>yesterday|(?:last )?{_WEEKDAY}|last {_UNIT})",
    r"(?P<hours>this (?:morning|afternoon|evening)|last night|(?:last|past) (?:\d\d? |few )?hours?)",
    rf"today|yesterday|(?:on|last) {_WEEKDAY}|(?:this|last) {_UNIT}(?! (?:of|before))",
)

TELLS_A_TIME = re.compile(
    rf"\b(?:yesterday|today|tonight|tomorrow|ago|recently|since|{_WEEKDAY}|{_YEAR}"
    rf"|(?:last|next|this|past) (?:night|week|weekend|month|year|summer|winter|spring|fall|autumn)"
    rf"|{'|'.join(month for month in _MONTHS if month != 'may')}|(?:day|week|month|year)s)\b"
)


class Period(NamedTuple):
    since: int
    until: int


def take_periods(text: str, now: datetime) -> tuple[str, list[Period]]:
    """The text without its dates, and the periods that they stand for, in local time."""
    periods: list[Period] = []

    def take(found: re.Match[str]) -> str:
        try:
            days = list(_days_back(found, now) if found.re in _RELATIVE else _days_of(found, now))
            periods.extend([Period(_midnight(first), _midnight(end)) for first, end in days])
        except (ValueError, OverflowError):  # No such day, so these are ordinary words.
            return found[0]
        return " "

    for pattern in (*_DATES, *_RELATIVE):
        text = pattern.sub(take, text)
    return text, periods[: 2 * _YEARS_BACK]


def looks_back(text: str) -> bool:
    return any(pattern.search(text) for pattern in _RELATIVE)


def _midnight(day: date) -> int:
    return to_micros(datetime.combine(day, time()).astimezone(UTC))


def _days_of(found: re.Match[str], now: datetime) -> Iterator[tuple[date, date]]:
    parts = found.groupdict()
    years = [int(parts["year"])] if parts.get("year") else range(now.year, now.year - _YEARS_BACK, -1)
    name = (parts.get("month") or "").lower()
    month = int(name) if name.isdigit() else [each[:3] for each in ("", *_MONTHS)].index(name[:3])
    for year in years:
        if not name:
            yield date(year, 1, 1), date(year + 1, 1, 1)
        elif parts.get("day"):
            day = date(year, month, 1) + timedelta(days=int(parts["day"]) - 1)
            yield day, day + timedelta(days=1)
        else:
            yield date(year, month, 1), date(year + month // 12, month % 12 + 1, 1)


def _days_back(found: re.Match[str], now: datetime) -> Iterator[tuple[date, date]]:
    parts, today, words = found.groupdict(), now.astimezone().date(), found[0].lower()
    length = timedelta(days=_DAYS_IN[(parts.get("unit") or "day").lower()])
    if parts.get("since") or parts.get("hours"):
        start = parts.get("since") or ("today" if words.startswith("this") else "yesterday")
        yield parse_when(start, now).date(), today + timedelta(days=1)
    elif count := parts.get("count"):
        first = today - length * (_COUNTS.get(count.lower()) or int(count))
        if words.endswith("ago"):
            yield first - length // 2, first + length // 2 + timedelta(days=1)
        else:
            yield first, today + timedelta(days=1)
    elif words not in ("this day", "last day"):
        first = parse_when(words.removeprefix("on "), now).date()
        yield first, first + length
