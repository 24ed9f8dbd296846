"""A job as a row: its typed columns, and the whole of it as compact JSON."""

import hashlib
import re
import zlib
from typing import Any, NamedTuple, get_type_hints

import msgspec
from msgspec.structs import asdict, astuple

from jobglass.history.schema import Origin, jobs
from jobglass.model import Job, Usage
from jobglass.model.efficiency import (
    Ratio,
    cpu_ratio,
    gpu_ratio,
    memory_ratio,
    ran_out_of_memory,
    wait_seconds,
)
from jobglass.model.hosts import expand_hosts
from jobglass.model.selection import searched_text

# A field is stored under its place in these lists, so never change them. A field that is not
# listed is stored under its name.
_JOB_KEYS = """cluster job_id run_id attempt user state native_state submit_time name project
    department queue other_queues qos application array_id array_index task_count tasks reason
    native_reason dependency parents exit_reason exit_code signal restarts eligible_time start_time
    end_time time_limit_seconds elapsed_seconds priority dispatch_order expected_start
    priority_class cpus memory_bytes gpus node_count requested_cpus requested_memory_bytes nodes
    requested_nodes queue_instance licences exclusive run_until_cancelled message tags command
    work_dir stdout_path stderr_path usage flags"""
_USAGE_KEYS = """cpu_seconds measured_seconds recent_cpus cpu_source memory_bytes peak_memory_bytes
    node_peak_memory_bytes recent_peak_memory_bytes memory_is_upper_bound memory_source gpu_seconds
    recent_gpus peak_gpu_memory_bytes gpu_source oom_kills"""

GIB = 1 << 30
MAX_KEY_LENGTH = 150  # three of them, in any script, fit one entry of a PostgreSQL index
MAX_NUMBER = 10**15
MAX_LOT = 16
COLUMNS = tuple(column.name for column in jobs.columns if column.name != "id")

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def _with_short_keys(struct: type[msgspec.Struct], keys: str, **types: Any) -> Any:
    hints = get_type_hints(struct) | types
    return msgspec.defstruct(
        struct.__name__,
        [
            (field.name, hints[field.name], None if field.required else field.default)
            for field in msgspec.structs.fields(struct)
        ],
        rename={name: str(place) for place, name in enumerate(keys.split())},
        omit_defaults=True,
        gc=False,
    )


_ShortUsage = _with_short_keys(Usage, _USAGE_KEYS)
_ShortJob = _with_short_keys(Job, _JOB_KEYS, usage=_ShortUsage | None)
_decoder = msgspec.json.Decoder(_ShortJob, strict=False)


def clean(text: str) -> str:
    """Replaces what a database cannot hold: NUL, and bytes that were not UTF-8."""
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)


def key(text: str) -> str:
    """Text as an indexed column holds it."""
    if len(text) <= MAX_KEY_LENGTH:
        return text if text.isprintable() else clean(text)
    text = clean(text)
    return text[: MAX_KEY_LENGTH - 16] + hashlib.blake2s(text.encode(), digest_size=8).hexdigest()


def _cleaned(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_cleaned, value))
    return clean(value) if type(value) is str else value


def encode(job: Job) -> str:
    """Raises ValueError for a job that could not be read back."""
    short = _ShortJob(*astuple(job))
    short.usage = job.usage and _ShortUsage(*astuple(job.usage))
    try:
        record = msgspec.json.encode(short)
    except UnicodeError:
        record = msgspec.json.encode(_ShortJob(*_cleaned(astuple(short))))
    _decoder.decode(record)
    return record.decode()


def decode(record: str) -> Job:
    short = _decoder.decode(record)
    short.usage = short.usage and Usage(**asdict(short.usage))
    return Job(**asdict(short))


class Entry(NamedTuple):
    """An ended job, and what history knows about its record."""

    job: Job
    origin: Origin
    awaited: bool = False
    counted: bool = False
    imported_at: int | None = None


def _unused(ratio: Ratio | None, allocated: float) -> float | None:
    return ratio and allocated * ratio.unused / ratio.allocated


def _lot(attempt: str) -> int:
    # A CRC alone would follow patterns in serial ids; the multiplication stirs it.
    stirred = zlib.crc32(attempt.encode()) * 0x9E3779B1 & 0xFFFFFFFF
    return min(MAX_LOT, 32 - stirred.bit_length())


def to_row(entry: Entry) -> tuple[Any, ...]:
    """The values of COLUMNS. Raises ValueError for a job that cannot be stored."""
    job = entry.job
    if job.end_time is None:
        raise ValueError("it has not ended")
    cpu, gpu, memory = cpu_ratio(job), gpu_ratio(job), memory_ratio(job)
    seconds = job.elapsed_seconds or 0
    memory_gib = job.memory_bytes and job.memory_bytes / GIB
    spare_memory = None if ran_out_of_memory(job) else memory
    numbers = (
        job.submit_time,
        job.start_time,
        job.task_count,
        wait_seconds(job, job.end_time),
        job.elapsed_seconds,
        job.time_limit_seconds,
        job.priority,
        job.cpus,
        memory_gib,
        job.gpus,
        job.node_count,
        *(cpu or (None, None)),
        *(gpu or (None, None)),
        memory and memory.used / GIB,
        _unused(cpu, seconds * (job.cpus or 0)),
        _unused(spare_memory, seconds * (memory_gib or 0)),
        _unused(gpu, seconds * (job.gpus or 0)),
    )
    if job.end_time < 0 or not sum(map(abs, filter(None, numbers)), job.end_time) < MAX_NUMBER:
        raise ValueError("a number in it is out of range")
    attempt, project, queue = key(job.attempt), job.project or "", job.queue or ""
    hosts = expand_hosts(job.nodes)
    return (
        attempt,
        job.end_time,
        job.cluster,
        key(job.user),
        key(project),
        key(queue),
        job.state.value,
        job.exit_reason.value if job.exit_reason else "",
        ",".join(sorted(job.flags)),
        key(job.job_id),
        job.array_id and key(job.array_id),
        key(job.name),
        job.reason and job.reason.value,
        *numbers,
        bool(memory and job.usage and job.usage.memory_is_upper_bound),
        _lot(attempt),
        int(entry.origin),
        entry.awaited or None,
        entry.counted,
        entry.imported_at,
        clean(searched_text(job)),
        clean(f",{','.join(hosts)},") if hosts else None,
        encode(job),
    )
