"""What the agent's guarded routes send, and the server reads."""

from msgspec import Struct

MAX_LOG_BYTES = 64 * 2**20  # of a download
MAX_TASK_FILE_BYTES = 4 * 2**20


class Process(Struct, frozen=True, kw_only=True):
    """One process of a job. Its arguments are left out, since they can hold secrets."""

    pid: int
    parent_pid: int
    name: str
    state: str  # the kernel's letter: R, S, D, T or Z
    threads: int
    cpu_seconds: float
    memory_bytes: int | None  # anonymous and shared
    start_time: int
