"""Times as the diary's files hold them."""

from datetime import UTC, datetime


def instant(text: object) -> datetime | None:
    """A time in RFC 3339. One with no offset is in UTC."""
    try:
        time = datetime.fromisoformat(str(text))
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def written(time: datetime) -> str:
    """A time as the diary's files have it, with as many digits as it needs."""
    digits = "microseconds" if time.microsecond % 1000 else "milliseconds" if time.microsecond else "seconds"
    return time.astimezone(UTC).isoformat(timespec=digits).replace("+00:00", "Z")


def now() -> datetime:
    """To the millisecond."""
    time = datetime.now(UTC)
    return time.replace(microsecond=time.microsecond // 1000 * 1000)
