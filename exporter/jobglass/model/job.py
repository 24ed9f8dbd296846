"""Jobs and their tasks. Times are epoch seconds, sizes are bytes, and unknown is None."""

from msgspec import Struct

from jobglass.model.states import ExitReason, Flag, Reason, State, UsageSource


class Usage(Struct, frozen=True, kw_only=True, gc=False, omit_defaults=True):
    """What a run has used so far, summed over its nodes, and where each figure came from."""

    cpu_seconds: float | None = None
    # The run time that cpu_seconds and gpu_seconds cover, when it is not the job's own.
    measured_seconds: float | None = None
    recent_cpus: float | None = None  # CPUs kept busy over the recent window
    cpu_source: UsageSource | None = None

    memory_bytes: int | None = None  # in use now
    peak_memory_bytes: int | None = None
    node_peak_memory_bytes: int | None = None  # on the fullest node
    recent_peak_memory_bytes: int | None = None
    memory_is_upper_bound: bool = False  # the figures include page cache or unused address space
    memory_source: UsageSource | None = None
    oom_kills: int = 0  # processes seen killed for lack of memory, which the job can outlive

    gpu_seconds: float | None = None  # busy time, summed over its GPUs
    recent_gpus: float | None = None
    peak_gpu_memory_bytes: int | None = None
    gpu_source: UsageSource | None = None


class TaskCounts(Struct, frozen=True, kw_only=True, gc=False):
    queued: int = 0
    running: int = 0
    finished: int = 0
    failed: int = 0
    cancelled: int = 0

    @property
    def total(self) -> int:
        return self.queued + self.running + self.finished + self.failed + self.cancelled


class Job(Struct, kw_only=True, gc=False, omit_defaults=True):
    """One attempt of one job or array task, or a range of array tasks that wait together.

    Treat it as frozen. So that a poll need not rebuild every job, the scheduler package that made
    it may overwrite the four drifting fields, and the poller fills a few gaps on first sight.
    """

    cluster: str
    job_id: str  # what the user types: 14_3, 123[4]
    run_id: str  # what node agents label it with
    attempt: str  # unique in the cluster for ever; the same in live and accounting records
    user: str
    state: State
    native_state: str
    submit_time: int

    name: str = ""
    project: str | None = None
    department: str | None = None
    queue: str | None = None
    other_queues: tuple[str, ...] = ()  # where else it waits; totals count `queue` alone
    qos: str | None = None
    application: str | None = None

    array_id: str | None = None  # the bare id of its array or heterogeneous job
    array_index: str | None = None  # 3, or the range 5-8
    task_count: int = 1  # array tasks that this record stands for
    tasks: TaskCounts | None = None  # for schedulers whose jobs contain tasks

    reason: Reason | None = None  # pending jobs only
    native_reason: str | None = None
    dependency: str | None = None  # as the scheduler spells it
    parents: tuple[str, ...] = ()  # the job ids in it
    exit_reason: ExitReason | None = None
    exit_code: int | None = None
    signal: int | None = None
    restarts: int | None = None

    eligible_time: int | None = None
    start_time: int | None = None  # never a forecast
    end_time: int | None = None  # set when the attempt has ended, and only then
    time_limit_seconds: int | None = None

    # The drifting fields.
    elapsed_seconds: int | None = None  # time run, without time suspended
    priority: float | None = None  # higher goes first
    dispatch_order: int | None = None  # lower goes first; set where priority does not decide
    expected_start: int | None = None

    priority_class: str | None = None
    # Totals over all nodes, for one task: the allocation, or the request while pending.
    cpus: int | None = None
    memory_bytes: int | None = None
    gpus: int | None = None
    node_count: int | None = None
    requested_cpus: int | None = None
    requested_memory_bytes: int | None = None
    nodes: str | None = None  # a host list: n[1-4],gpu7
    requested_nodes: str | None = None
    queue_instance: str | None = None
    parallel_environment: str | None = None  # the name that its slots are asked for under
    licences: str | None = None  # solver:2,viewer:1
    exclusive: bool | None = None
    run_until_cancelled: bool | None = None

    # Private: see PRIVATE_FIELDS.
    message: str | None = None  # the scheduler's error text, which often holds paths
    tags: str | None = None
    command: str | None = None
    work_dir: str | None = None
    stdout_path: str | None = None  # may hold the scheduler's patterns
    stderr_path: str | None = None

    usage: Usage | None = None
    flags: tuple[Flag, ...] = ()  # set by jobglass, never by a scheduler package

    @property
    def ended(self) -> bool:
        return self.end_time is not None


def stand_in_attempt(job_id: str, submit_time: int) -> str:
    """The key of an imported array task whose file lacks what the real key is made from.

    History takes it for the same attempt as any other of that id and submit time.
    """
    return f"{job_id}?{submit_time}"


# Shown only to viewers who may read the job's files.
PRIVATE_FIELDS = ("message", "tags", "command", "work_dir", "stdout_path", "stderr_path")


class Task(Struct, frozen=True, kw_only=True):
    """A part of one job: a step, a parallel task, an HPC Pack task or a container."""

    task_id: str
    kind: str  # step, task or container
    state: State
    native_state: str
    name: str = ""
    reason: str | None = None
    exit_code: int | None = None
    start_time: int | None = None
    end_time: int | None = None
    time_limit_seconds: int | None = None
    cpus: int | None = None
    memory_bytes: int | None = None
    nodes: str | None = None
    required_nodes: str | None = None
    exclusive: bool | None = None
    usage: Usage | None = None
    command: str | None = None  # private
    message: str | None = None  # private


class Detail(Struct, frozen=True):
    """A fact that has no field of its own, in the scheduler's words."""

    # A job's: general, usage, scheduling. A task's: summary, configuration, environment, trace.
    section: str
    name: str
    value: str
    private: bool = True  # public only where the package knows that it is harmless


class JobFiles(Struct, frozen=True, kw_only=True):
    """Where a job's files are, as absolute paths on the server with all patterns expanded."""

    # Whose rights to read with. None means the server's own, and then only below `root`.
    owner: str | None
    root: str | None = None
    directory: str | None = None
    stdout: str | None = None
    stderr: str | None = None
    # Where the log is if that path is missing or a folder, which only its owner may be able to see.
    stdout_else: str | None = None
    stderr_else: str | None = None


class Request(Struct, frozen=True, kw_only=True):
    """What to ask for next time. None leaves that part of the request as it is."""

    cpus: int | None = None
    node_memory_bytes: int | None = None
    gpus: int | None = None
    time_limit_seconds: int | None = None
