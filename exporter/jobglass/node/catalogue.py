"""Every metric that the agent publishes. The exposition, dashboards and docs all start here."""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    name: str
    type: Literal["counter", "gauge"]
    labels: tuple[str, ...]
    help: str


_NODE = ("cluster", "node")
_JOB = (*_NODE, "run_id")
_GPU = (*_JOB, "gpu")  # the UUID of a device or a MIG slice

CPU = Metric(
    "jobglass_job_node_cpu_seconds_total",
    "counter",
    _JOB,
    "CPU time, user and system, that the job has used on this node.",
)
MEMORY = Metric(
    "jobglass_job_node_memory_bytes",
    "gauge",
    _JOB,
    "Memory in use: anonymous and shared, without page cache.",
)
MEMORY_PEAK = Metric(
    "jobglass_job_node_memory_peak_bytes",
    "gauge",
    _JOB,
    "The most memory in use in any of the agent's samples.",
)
MEMORY_CACHE = Metric(
    "jobglass_job_node_memory_cache_bytes",
    "gauge",
    _JOB,
    "Page cache charged to the job, which the kernel can take back.",
)
MEMORY_LIMIT = Metric(
    "jobglass_job_node_memory_limit_bytes",
    "gauge",
    _JOB,
    "The job's memory limit on this node. No sample if it has none.",
)
START_TIME = Metric(
    "jobglass_job_node_start_time_seconds",
    "gauge",
    _JOB,
    "When the job appeared on this node, which tells one attempt from another.",
)
OOM_KILLS = Metric(
    "jobglass_job_node_oom_kills_total",
    "counter",
    _JOB,
    "Processes of the job that the kernel killed for lack of memory.",
)
PROCESSES = Metric(
    "jobglass_job_node_processes",
    "gauge",
    _JOB,
    "Processes of the job on this node.",
)
READ = Metric(
    "jobglass_job_node_read_bytes_total",
    "counter",
    _JOB,
    "Bytes read from block devices. Network file systems are not counted.",
)
WRITTEN = Metric(
    "jobglass_job_node_written_bytes_total",
    "counter",
    _JOB,
    "Bytes written to block devices. Network file systems are not counted.",
)

GPU_BUSY = Metric(
    "jobglass_job_node_gpu_busy_seconds_total",
    "counter",
    _JOB,
    "Time for which the job kept GPUs busy, summed over them. It stays 0 if it uses none.",
)
GPU_WATCHED = Metric(
    "jobglass_job_node_gpu_watched_seconds_total",
    "counter",
    _JOB,
    "The part of the run that the GPU busy time covers.",
)
GPU_MEMORY_PEAK = Metric(
    "jobglass_job_node_gpu_memory_peak_bytes",
    "gauge",
    _JOB,
    "The most GPU memory that the job held in any sample, summed over this node's GPUs.",
)
GPU_USE = Metric(
    "jobglass_job_gpu_use_ratio",
    "gauge",
    _GPU,
    "The share of time in which this GPU ran the job's kernels.",
)
GPU_MEMORY = Metric(
    "jobglass_job_gpu_memory_bytes",
    "gauge",
    _GPU,
    "Memory that the job's processes hold on this GPU.",
)
GPU_CAPACITY = Metric(
    "jobglass_job_gpu_memory_capacity_bytes",
    "gauge",
    _GPU,
    "All the memory of this GPU or MIG slice.",
)
GPU_POWER = Metric(
    "jobglass_job_gpu_power_watts",
    "gauge",
    _GPU,
    "The power that this GPU draws, if the job has it to itself.",
)

HOST_CPU = Metric(
    "jobglass_host_cpu_seconds_total",
    "counter",
    _NODE,
    "Time that the host's CPUs were busy, summed over them.",
)
HOST_CPUS = Metric("jobglass_host_cpus", "gauge", _NODE, "The host's logical CPUs.")
HOST_LOAD = Metric("jobglass_host_load1", "gauge", _NODE, "The host's load over one minute.")
HOST_MEMORY = Metric("jobglass_host_memory_bytes", "gauge", _NODE, "All the host's memory.")
HOST_MEMORY_USED = Metric(
    "jobglass_host_memory_used_bytes",
    "gauge",
    _NODE,
    "The host's memory that is not available to new work.",
)

INFO = Metric("jobglass_agent_info", "gauge", (*_NODE, "version"), "Always 1.")
SOURCE_UP = Metric(
    "jobglass_agent_source_up",
    "gauge",
    (*_NODE, "source"),
    "Whether `jobs`, `host` or `gpu` was read without a fault in the last sample.",
)
ERRORS = Metric(
    "jobglass_agent_errors_total",
    "counter",
    (*_NODE, "source", "reason"),
    "Readings lost: `vanished` as a job ended, `unreadable` or `malformed`.",
)
JOBS = Metric("jobglass_agent_jobs", "gauge", _NODE, "Jobs found on this node.")
JOBS_OMITTED = Metric(
    "jobglass_agent_jobs_omitted",
    "gauge",
    (*_NODE, "reason"),
    "Jobs found that have no series: too `young`, over the `ceiling`, or `unnamed` as yet.",
)
AGENT_CPU = Metric(
    "jobglass_agent_cpu_seconds_total", "counter", _NODE, "CPU time that the agent has used."
)

METRICS = tuple(value for value in list(globals().values()) if isinstance(value, Metric))
