"""Slurm's spellings of values. Each parser raises ValueError for one that it cannot read.

Results that repeat from job to job are cached, which also makes those jobs share one object.
"""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from jobglass.model.times import YEAR_2000, YEAR_2100

MISSING = frozenset(
    b"|N/A|n/a|(null)|None|NONE|none|Unknown|None assigned|UNLIMITED|NOT_SET|INVALID|infinite"
    b"|Partition_Limit".split(b"|")
)
MAX_TEXT_BYTES = 4096
MAX_JOB_ID_LENGTH = 64
MAX_PRIORITY = 1e15

_LARGEST = 1 << 62  # what a database column holds
_DURATION = re.compile(rb"(?:(\d{1,6})-)?(?:(\d{1,6}):)?(\d{1,6}):(\d\d(?:\.\d+)?)")
_SECONDS = {b"%02d:%02d" % divmod(n, 60): n for n in range(3600)}
_SIZE = re.compile(rb"(\d{1,18}(?:\.\d+)?)([KMGTP]?)")
_TASK_RANGE = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10})(?::([1-9][0-9]{0,9}))?)?")
_GPU_GRES = re.compile(rb"(?:gres[:/])?gpu(?::[^:=]*)??(?:[:=](\d{1,9}))?")


@lru_cache(maxsize=1 << 14)
def text(raw: bytes) -> str:
    return raw.decode(errors="replace")


@lru_cache(maxsize=1 << 14)
def word(raw: bytes) -> str | None:
    return None if raw in MISSING else text(raw)


def clip(raw: bytes) -> bytes:
    return raw if len(raw) <= MAX_TEXT_BYTES else raw[:MAX_TEXT_BYTES] + "…".encode()


def digits(raw: bytes) -> str:
    if not raw.isdigit() or len(raw) > 10:
        raise ValueError("an id is not a number")
    return raw.decode()


def count(raw: bytes) -> int | None:
    if raw.isdigit() and len(raw) < 19:
        return int(raw)
    if raw in MISSING:
        return None
    raise ValueError("a count is not a whole number")


@lru_cache(maxsize=1 << 14)
def number(raw: bytes) -> float | None:
    value = math.nan if raw in MISSING else float(raw)
    return value if abs(value) < _LARGEST else None


def epoch(raw: bytes) -> int | None:
    if raw.isdigit():
        seconds = int(raw)
        return seconds if YEAR_2000 < seconds < YEAR_2100 else None
    if raw in MISSING:
        return None
    raise ValueError("a time is not in epoch seconds")


def duration(raw: bytes) -> float | None:
    """5:13, 00:10.886, 1:00:00 or 2-00:00:00, in seconds."""
    if match := _DURATION.fullmatch(raw):
        days, hours, minutes, seconds = match.groups(b"0")
        return ((int(days) * 24 + int(hours)) * 60 + int(minutes)) * 60 + float(seconds)
    if raw in MISSING:
        return None
    raise ValueError("a duration is not D-HH:MM:SS")


def whole_seconds(raw: bytes) -> int | None:
    # Every running job comes here in every poll, so the usual forms are looked up.
    if (tail := _SECONDS.get(raw[-5:])) is not None and (head := _hours(raw[:-5])) is not None:
        return head + tail
    seconds = duration(raw)
    return None if seconds is None else int(seconds)


@lru_cache(maxsize=1024)
def _hours(raw: bytes) -> int | None:
    """In seconds, what comes before the minutes: nothing, 1: or 2-00:."""
    match = re.fullmatch(rb"(?:(?:(\d{1,6})-)?(\d{1,6}):)?", raw)
    return match and (int(match[1] or 0) * 24 + int(match[2] or 0)) * 3600


@lru_cache(maxsize=1024)
def time_limit(raw: bytes) -> int | None:
    return whole_seconds(raw) or None


def size(raw: bytes, bare: int = 1) -> int | None:
    """Bytes, where a number without a unit counts in `bare`. Slurm's 0 means "not known"."""
    if match := _SIZE.fullmatch(raw):
        unit = 1024 ** (b"KMGTP".index(match[2]) + 1) if match[2] else bare
        value = round(float(match[1]) * unit)
        return value if 0 < value < _LARGEST else None
    if raw in MISSING:
        return None
    raise ValueError("a size is not a number with a unit")


def pairs(raw: bytes) -> dict[bytes, bytes]:
    """A list such as cpu=4,mem=8G."""
    return dict(part.partition(b"=")[::2] for part in raw.split(b","))


class Resources(NamedTuple):
    cpus: int | None
    memory_bytes: int | None
    gpus: int | None
    node_count: int | None
    licences: str | None


@lru_cache(maxsize=4096)
def resources(tres: bytes) -> Resources:
    found = pairs(tres)
    # gres/gpu is the total of the typed entries, where the site accounts it at all.
    gpus = count(found.get(b"gres/gpu", b"")) or sum(
        count(n) or 0 for name, n in found.items() if name.startswith(b"gres/gpu:")
    )
    licences = [name[8:] + b":" + n for name, n in found.items() if name.startswith(b"license/")]
    return Resources(
        cpus=count(found.get(b"cpu", b"")) or None,
        memory_bytes=size(found.get(b"mem", b""), bare=1 << 20),
        gpus=gpus or None,
        node_count=size(found.get(b"node", b"")),  # 2048 nodes may be printed as 2K
        licences=word(b",".join(licences)),
    )


@lru_cache(maxsize=1024)
def gpus_in(gres: bytes) -> int:
    """The GPUs in gres:gpu:2, gres/gpu:h100=1 or gpu:a100:4(IDX:0,2-4),shard:8."""
    entries = re.sub(rb"\([^()]*\)", b"", gres).split(b",")
    return sum(int(match[1] or 1) for entry in entries if (match := _GPU_GRES.fullmatch(entry)))


@lru_cache(maxsize=1024)
def queues(raw: bytes) -> tuple[str | None, tuple[str, ...]]:
    """The first partition of a list, and the others."""
    names = [name for name in dict.fromkeys(map(word, raw.split(b","))) if name]
    return (names[0], tuple(names[1:])) if names else (None, ())


def task_ranges(indices: str) -> list[range]:
    """The tasks of 1-9:2,12."""
    ranges = []
    for part in indices.split(","):
        match = _TASK_RANGE.fullmatch(part)
        if not match:
            raise ValueError("a list of array tasks is cut short or unreadable")
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)))
    if not all(ranges):
        raise ValueError("a range of array tasks runs backwards")
    return ranges


def array_tasks(array_id: str, tasks: str) -> tuple[str, str, int]:
    """The job id, the indices and the number of tasks, from 3 or 5-8%2."""
    if tasks.isascii() and tasks.isdigit():
        return f"{array_id}_{tasks}", tasks, 1
    indices = tasks.partition("%")[0]
    shown = tasks if len(tasks) <= MAX_JOB_ID_LENGTH else tasks[:MAX_JOB_ID_LENGTH] + "..."
    return f"{array_id}_[{shown}]", indices, sum(map(len, task_ranges(indices)))


@lru_cache(maxsize=1024)
def exit_status(raw: bytes) -> tuple[int | None, int | None]:
    """The exit code and the signal, from 3:0 or, in 22.05's squeue, a raw wait status."""
    code, colon, signal = raw.partition(b":")
    status = count(code)
    if colon or status is None:
        return status, count(signal) or None
    return status >> 8 & 0xFF, status & 0x7F or None


def parents(dependency: str) -> tuple[str, ...]:
    """The job ids in afterok:11(failed),afterany:14_*(unfulfilled)?after:7+10."""
    return tuple(dict.fromkeys(re.findall(r":([0-9]+(?:_[0-9]+)?)", dependency)))
