"""Times, however a log spells them."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from smithd.formats import Source

# As seconds this is the year 5138, and as milliseconds 1973. Smaller units follow alike.
_LARGEST_SECONDS = 1e11
# A smaller number, before 1973, is more likely a duration or a spreadsheet's count of days.
_SMALLEST_SECONDS = 1e8
_LONGEST_TEXT = 100
# Beyond these, a year is more likely a placeholder or a misread number.
_PLAUSIBLE_YEARS = range(1971, 2100)

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:letters]: number for number, name in enumerate(_MONTHS.split(), 1) for letters in (3, 4, None)
}
# Hours from UTC. Names with several meanings, such as CST, IST and BST, are left out.
_ZONES = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "kst": 9}
_ZONES |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_NUMBER = re.compile(r"\d+(?:\.\d*)?(?:e\+?\d+)?", re.IGNORECASE)
_COMPACT = re.compile(r"(?:19|20)\d{6}(?:\d{4}|\d{6})?")
_CLOCK = re.compile(
    r"(?:(?<=\d)[t:_]|(?<![\d:]))(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\b\.?)?"
    rf"\s*(?:(?P<zone>{'|'.join(_ZONES)})\b)?"
    r"\s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?\b(?:\s*(?:\(.*\)|[a-z]{3,5}\b))?)?"
)
_FILLER = re.compile(
    r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|at|of|utc|gmt)\b"
    r"|(?<=\d)(?:st|nd|rd|th)\b|[年月日]"
)


class UnclearTime(ValueError):
    """The message says what is wrong with the value."""


def parse_time(value: Any) -> datetime | None:
    """The instant in a Unix time of any unit, ISO 8601 text or a common spelling. None if it is unclear.

    It is for formats that define their times as UTC.
    """
    try:
        return as_utc(_instant(value))
    except (ValueError, OverflowError, OSError):
        return None


def as_utc(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def as_local(time: datetime, after: float | None = None) -> datetime:
    """A time with no zone, in this machine's. Of an hour that comes twice, the one not before `after`."""
    first = time.astimezone(UTC)
    return (
        first
        if time.tzinfo or first.timestamp() >= (after or 0)
        else max(first, time.replace(fold=1).astimezone(UTC))
    )


def time_or_warning(source: Source, key: str, value: Any) -> datetime | None:
    """The time in a field of the record read last, with or without a zone. An unclear one gets a warning."""
    try:
        time = _instant(value)
        if as_utc(time).timestamp() < _SMALLEST_SECONDS and _NUMBER.fullmatch(str(value)):
            problem = "is too small for a Unix time"
        elif time.year not in _PLAUSIBLE_YEARS:
            problem = f"would be in the year {time.year}"
        else:
            return time
    except UnclearTime as error:
        problem = str(error)
    except (ValueError, OverflowError, OSError):
        problem = "is not a time that smith can read"
    source.warn(
        f"`{key}` {value!r:.{_LONGEST_TEXT}} {problem}, so the message is kept with the time of the one "
        "before it, or of the file; write it like 2026-03-01T10:00:00Z",
        of_record=True,
    )
    return None


def _instant(value: Any) -> datetime:
    if type(value) in (int, float):
        # As Unix times, the digits of a compact date would be before 1977 or after 2500.
        if not _COMPACT.fullmatch(digits := str(value).removesuffix(".0")):
            return _unix(value)
        value = digits
    if not isinstance(value, str) or len(value) > _LONGEST_TEXT:
        raise ValueError(value)
    if value[4:5] != "-":
        value = value.strip()
        if _COMPACT.fullmatch(value):
            value = f"{value[:8]}T{value[8:] or '00'}"
        elif _NUMBER.fullmatch(value):
            return _unix(float(value))
    try:
        time = datetime.fromisoformat(value)
    except ValueError:
        return _spelled(value.lower())
    return time if time.tzinfo in (UTC, None) else time.astimezone(UTC)


def _unix(number: float) -> datetime:
    for units in (1, 1e3, 1e6, 1e9):
        if 0 < number / units < _LARGEST_SECONDS:
            return datetime.fromtimestamp(number / units, UTC)
    raise ValueError(number)


def _spelled(text: str) -> datetime:
    clock = _CLOCK.search(text)
    if clock is None:
        return _day(text)
    hour = int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    ahead = timedelta(hours=_ZONES.get(clock["zone"], 0))
    if clock["sign"]:
        ahead = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        ahead = -ahead if clock["sign"] == "-" else ahead
    time = _day(f"{text[: clock.start()]} {text[clock.end() :]}").replace(
        hour=hour,
        minute=int(clock["minute"]),
        second=int(clock["second"] or 0),
        microsecond=int((clock["part"] or "").ljust(6, "0")[:6]),
    )
    return as_utc(time - ahead) if clock["zone"] or clock["sign"] else time


def _day(text: str) -> datetime:
    words = re.findall(r"\d+|[^\W\d_]+", _FILLER.sub(" ", text))
    numbers = [word for word in words if word.isdigit()]
    names = [word for word in words if not word.isdigit()]
    if unknown := [name for name in names if name not in _MONTH_NUMBERS]:
        if len(words) - len(unknown) == 3:
            raise UnclearTime(f"has a zone or word that smith cannot place ({unknown[0].upper()})")
        raise ValueError(text)
    if len(words) != 3 or len(names) > 1:
        raise ValueError(text)
    year_first = len(numbers[0]) == 4
    if not year_first and len(numbers[-1]) != 4:
        raise UnclearTime("has no year of four digits")
    year = int(numbers.pop(0 if year_first else -1))
    if names:
        month, day = _MONTH_NUMBERS[names[0]], int(numbers[0])
    else:
        month, day = map(int, numbers)
        if not year_first and (month > 12 or ("." in text and day <= 12)):  # With dots, the day comes first.
            month, day = day, month
        elif not year_first and day <= 12 and day != month:
            raise UnclearTime("may have the day or the month first")
    return datetime(year, month, day, tzinfo=UTC if re.search(r"\b(?:utc|gmt)\b", text) else None)
