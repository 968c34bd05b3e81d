"""Times as people type them, in local time."""

import re
from datetime import UTC, date, datetime, time, timedelta

from smithd.errors import ValidationError

_AGO = re.compile(r"(?:(?:last|past) )?(\d{1,4}) ?([a-z]+?)s?(?: ago)?")
_UNITS = {
    ("s", "sec", "second"): timedelta(seconds=1),
    ("m", "min", "minute"): timedelta(minutes=1),
    ("h", "hr", "hour"): timedelta(hours=1),
    ("d", "day"): timedelta(days=1),
    ("w", "wk", "week"): timedelta(weeks=1),
    ("mo", "month"): timedelta(days=30),
    ("y", "yr", "year"): timedelta(days=365),
}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def parse_when(text: str, now: datetime | None = None) -> datetime:
    """The instant at which the named time begins: `yesterday` is its midnight, `last week` its Monday."""
    now = (now or datetime.now(UTC)).astimezone()
    words = " ".join(text.lower().replace("_", " ").split())
    try:
        if words == "now":
            return now
        if day := _named_day(words.replace("-", " "), now.date()):
            return datetime.combine(day, time()).astimezone()
        if ago := _AGO.fullmatch(words):
            for names, unit in _UNITS.items():
                if ago[2] in names:
                    return now - int(ago[1]) * unit
        written = text.strip().upper().replace("/", "-")
        # A year or a month stands for its first day.
        if re.fullmatch(r"\d{4}(-\d\d)?", written):
            written = f"{written}-01-01"[:10]
        return datetime.fromisoformat(written).astimezone()
    except (ValueError, OverflowError, OSError):
        raise ValidationError(
            f"{text!r} is no time that smith knows; try yesterday, 3d, 12h, last week, monday or 2026-03-31"
        ) from None


def _named_day(words: str, today: date) -> date | None:
    monday, first = today - timedelta(days=today.weekday()), today.replace(day=1)
    if (weekday := words.removeprefix("last ")) in _WEEKDAYS:
        back = (today.weekday() - _WEEKDAYS.index(weekday)) % 7
        return today - timedelta(days=back or (0 if weekday == words else 7))
    return {
        "today": today,
        "yesterday": today - timedelta(days=1),
        "this week": monday,
        "last week": monday - timedelta(weeks=1),
        "this month": first,
        "last month": (first - timedelta(days=1)).replace(day=1),
        "this year": date(today.year, 1, 1),
        "last year": date(today.year - 1, 1, 1),
    }.get(words)


def age(instant: datetime, now: datetime | None = None) -> str:
    """How long ago, in at most four characters."""
    passed = (now or datetime.now(UTC)) - instant
    for names, unit in reversed(_UNITS.items()):
        if passed >= unit * (1 if unit <= timedelta(days=1) else 2) and names[0] != "s":
            return f"{passed // unit}{names[0]}"
    return "now"
