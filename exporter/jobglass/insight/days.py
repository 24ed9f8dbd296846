"""Calendar days in a cluster's time zone, where a day may have 23 or 25 hours."""

from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple


class Day(NamedTuple):
    date: date
    since: int
    until: int


def day_of(now: float, zone: tzinfo | None, days_ago: int = 0) -> Day:
    """With no zone, in the server's."""
    day = datetime.fromtimestamp(now, zone).date() - timedelta(days_ago)
    since, until = (datetime.combine(day + timedelta(n), time(), zone) for n in (0, 1))
    return Day(day, int(since.timestamp()), int(until.timestamp()))
