"""Grid Engine's numbers, sizes, times and task ranges. Unreadable text raises ValueError."""

import re
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from jobglass.model.times import YEAR_2000, YEAR_2100

MAX_NUMBER = 1e18  # what a database's integer holds
MAX_COUNT = 2**31 - 1
_UNSET = frozenset({"", "-", "-/-", "NA", "N/A", "NONE", "none", "undefined", "UNDEFINED"})
_UNLIMITED = frozenset({"infinity", "INFINITY"})
_SIZE = re.compile(r"([\d.]+(?:e\+?\d+)?)([kmgtpKMGTP]?)B?")
_RANGE = re.compile(r"(\d{1,10})(?:-(\d{1,10})(?::(\d{1,10}))?)?", re.ASCII)


def word(text: str | None) -> str | None:
    return None if text is None or text in _UNSET else text


def number(text: str | float) -> float:
    value = float(text)
    if not abs(value) < MAX_NUMBER:
        raise ValueError(f"the number {value} is out of range")
    return value


def optional_number(text: str | None) -> float | None:
    return None if text is None or text in _UNSET else number(text)


def count(text: str | float) -> int:
    value = int(number(text))
    if not 0 <= value <= MAX_COUNT:
        raise ValueError(f"the count {value} is out of range")
    return value


def size(text: str | None) -> int | None:
    """Bytes. K, M and G are powers of 1024; k, m and g, of 1000."""
    if text is None or text in _UNSET or text in _UNLIMITED:
        return None
    match = _SIZE.fullmatch(text)
    if not match:
        raise ValueError(f"{text[:40]!r} is not a size")
    digits, unit = match.groups()
    scale = (1024 if unit.isupper() else 1000) ** (1 + "kmgtp".index(unit.lower())) if unit else 1
    return round(number(float(digits) * scale))


def seconds(text: str | None) -> float | None:
    """Reads 90, 1.5s, 0:1:30, 1::  and days:hours:minutes:seconds."""
    if text is None or text in _UNSET or text in _UNLIMITED:
        return None
    parts = text.removesuffix("s").split(":")
    if len(parts) > 4:
        raise ValueError(f"{text[:40]!r} is not a duration")
    scaled = zip(reversed(parts), (1, 60, 3600, 86400), strict=False)
    return number(sum(float(part or 0) * scale for part, scale in scaled))


def time_limit(text: str | None) -> int | None:
    limit = seconds(text)
    return int(limit) if limit and 0 < limit <= MAX_COUNT else None


def epoch(value: str | float) -> int | None:
    """Epoch seconds from seconds, milliseconds or microseconds, which differ by their size.

    Unknown is 0, which qacct's text in local time turns into some hours either side of 0.
    """
    time = number(value)
    if abs(time) < 86400:
        return None
    for scale in (1, 1_000, 1_000_000):
        if YEAR_2000 < (whole := int(time // scale)) < YEAR_2100:
            return whole
    raise ValueError(f"the time {time} is out of range")


@lru_cache(maxsize=4096)
def timestamp(text: str | None, zone: tzinfo | None = UTC) -> int | None:
    """Epoch seconds from any edition's way to print a time. Commands are run with TZ=UTC."""
    if text is None or text in _UNSET:
        return None
    if text.isdigit():
        return epoch(text)
    if text[0].isalpha():
        time = datetime.strptime(text, "%a %b %d %H:%M:%S %Y")
    elif "/" in text:
        time = datetime.strptime(text.partition(".")[0], "%m/%d/%Y %H:%M:%S")
    else:
        time = datetime.fromisoformat(text)
    return epoch(time.replace(tzinfo=time.tzinfo or zone).timestamp())


def task_ranges(text: str) -> list[range]:
    """The tasks in 1-9:2,12, without listing them."""
    ranges = []
    for part in text.split(","):
        match = _RANGE.fullmatch(part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"{part[:40]!r} is not a range of tasks")
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)))
    return ranges


def clock(duration: float) -> str:
    minutes, second = divmod(int(duration), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{second:02}"
