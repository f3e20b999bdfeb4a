"""Times as whole microseconds since 1970, which compare alike in Python and in both databases."""

import time
from datetime import UTC, datetime, timedelta

Instant = int

BEGINNING: Instant = -(2**62)
FOREVER: Instant = 2**62
HOUR = 3600 * 10**6
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def parse_instant(text: str) -> Instant:
    """Read an ISO 8601 time, in UTC where it names no zone."""
    moment = datetime.fromisoformat(text.upper())
    try:
        return to_instant(moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC))
    except OverflowError as error:
        raise ValueError("The year is out of range") from error


def to_instant(moment: datetime) -> Instant:
    return (moment - _EPOCH) // _MICROSECOND


def now() -> Instant:
    return time.time_ns() // 1000


def format_instant(instant: Instant) -> str:
    return (_EPOCH + instant * _MICROSECOND).isoformat()
