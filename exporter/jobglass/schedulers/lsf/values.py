"""LSF's spellings of numbers, sizes, times and hosts. Text that fits none raises ValueError."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from jobglass.model.times import YEAR_2000, YEAR_2100

UNSET = frozenset({"", "-"})
UNITS = {letter: 1024**power for power, letter in enumerate("KMGTPE", 1)}
NUMBER = r"[0-9]{1,15}(?:\.[0-9]{1,15})?"
MAX_BYTES = 1 << 62

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TIME = re.compile(r"(\w{3}) +(\d\d?) (\d\d):(\d\d)(?::(\d\d))?(?: (\d{4}))?(?: [ELX])?")
_SIZE = re.compile(rf"\*?({NUMBER}) ?(?:([KMGTPE])(?:B|bytes)?|(bytes))?", re.IGNORECASE)
_SPAN = re.compile(rf"(\d{{1,7}}):(\d\d):(\d\d)(?:\.\d+)?|({NUMBER})(?: second\(s\))?")
_SLOTS = re.compile(r"(?:([0-9]{1,7})\*)?([\w.-]+)(?:@[\w.-]+)?")


def text(value: str) -> str | None:
    return None if (value := value.strip()) in UNSET else value


def count(value: str) -> int | None:
    if (value := value.strip()) in UNSET:
        return None
    if not value.isdecimal() or len(value) > 10:
        raise ValueError(f"{value[:40]!r} is not a count")
    return int(value)


def size(value: str, unit: str | None) -> int | None:
    """Bytes. A bare number is in `unit`, the site's LSF_UNIT_FOR_LIMITS."""
    if (value := value.strip()) in UNSET:
        return None
    if match := _SIZE.fullmatch(value):
        amount = float(match[1]) * (1 if match[3] else UNITS[(match[2] or unit or "M")[0].upper()])
        if amount < MAX_BYTES:
            return round(amount)
    raise ValueError(f"{value[:40]!r} is not a size")


def seconds(value: str, bare: int = 1) -> float | None:
    """`79 second(s)`, `59:32:51`, or a number of `bare` seconds, with or without `/host`."""
    if (value := value.strip().partition("/")[0]) in UNSET:
        return None
    match = _SPAN.fullmatch(value)
    if match is None:
        raise ValueError(f"{value[:40]!r} is not a length of time")
    if match[4]:
        return float(match[4]) * bare
    return int(match[1]) * 3600 + int(match[2]) * 60 + int(match[3])


def moment(value: str, now: float, *, ahead: bool = False) -> int | None:
    """A time printed in UTC. With no year, the latest past one, or the next one `ahead`."""
    if (value := value.strip()) in UNSET:
        return None
    return _moment(value, int(now) // 86400, ahead)


@lru_cache(maxsize=4096)
def _moment(value: str, today: int, ahead: bool) -> int:
    match = _TIME.fullmatch(value)
    if match and match[1] in _MONTHS:
        month = _MONTHS.index(match[1]) + 1
        day, hour, minute, second, stated = (int(part or 0) for part in match.groups()[1:])
        year = datetime.fromtimestamp(today * 86400, UTC).year
        # Four years reach a 29 February; a day's slack allows for the manager's clock.
        years = range(year - 1, year + 5) if ahead else range(year + 1, year - 5, -1)
        for candidate in [stated] if stated else years:
            with suppress(ValueError):
                date = datetime(candidate, month, day, hour, minute, second, tzinfo=UTC)
                days_ahead = (time := epoch(int(date.timestamp()))) // 86400 - today
                if stated or (days_ahead >= -1 if ahead else days_ahead <= 1):
                    return time
    raise ValueError(f"{value[:40]!r} is not a time")


def epoch(time: int) -> int:
    if not YEAR_2000 < time < YEAR_2100:
        raise ValueError(f"{time} is not a time")
    return time


def slots_by_host(entries: Iterable[str]) -> dict[str, int]:
    """From one entry for each slot, or `16*host`."""
    hosts: Counter[str] = Counter()
    for entry, repeats in Counter(entries).items():
        if (entry := entry.strip()) not in UNSET:
            match = _SLOTS.fullmatch(entry)
            if match is None:
                raise ValueError(f"{entry[:40]!r} is not a host")
            hosts[match[2]] += int(match[1] or 1) * repeats
    return hosts
