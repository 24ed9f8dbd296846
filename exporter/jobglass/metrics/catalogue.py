"""Every metric of the server. The exposition and the reference page both come from here."""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    name: str
    kind: Literal["gauge", "counter"]
    labels: tuple[str, ...]
    help: str


METRICS: list[Metric] = []


def _metric(name: str, labels: str, help: str) -> Metric:
    kind: Literal["gauge", "counter"] = "counter" if name.endswith("_total") else "gauge"
    METRICS.append(Metric(f"jobglass_{name}", kind, tuple(labels.split()), help))
    return METRICS[-1]


BUILD_INFO = _metric("build_info", "version", "The version of jobglass.")
CLUSTER_INFO = _metric("cluster_info", "cluster scheduler version", "A cluster's scheduler.")

_SOURCE = "cluster source"
SOURCE_UP = _metric("source_up", _SOURCE, "Whether the last poll of a source succeeded.")
SOURCE_LAST_SUCCESS = _metric(
    "source_last_success_timestamp_seconds", _SOURCE, "When a source last answered in full."
)
SOURCE_DURATION = _metric("source_duration_seconds", _SOURCE, "How long the last poll took.")
SCHEDULER_CALLS = _metric("scheduler_calls_total", _SOURCE, "Commands run and requests sent.")
RECORDS_REJECTED = _metric("records_rejected_total", _SOURCE, "Records that could not be read.")

JOBS = _metric("jobs", "cluster queue state", "Active jobs, with array tasks counted.")
JOBS_FINISHED = _metric(
    "jobs_finished_total", "cluster queue state", "Attempts that ended since the first start."
)
JOBS_PENDING = _metric("jobs_pending", "cluster queue reason", "Pending jobs by reason.")
JOBS_UNREPORTED = _metric(
    "jobs_unreported",
    "cluster",
    "Running jobs past alerts.job_grace with no usage. Absent where no usage source is set up.",
)
JOBS_WITHOUT_SERIES = _metric(
    "jobs_without_series", "cluster", "Running jobs left out by the ceiling, metrics.max_jobs."
)

_OWNER = "cluster user project queue"
USER_JOBS = _metric("user_jobs", f"{_OWNER} state", "Active jobs by owner.")
USER_JOBS_FLAGGED = _metric("user_jobs_flagged", f"{_OWNER} flag", "Active jobs with a flag.")
USER_CPUS = _metric("user_cpus_allocated", _OWNER, "CPUs that running jobs hold.")
USER_CPUS_MEASURED = _metric(
    "user_cpus_measured", _OWNER, "CPUs held by the running jobs whose use is known."
)
USER_CPUS_USED = _metric("user_cpus_used", _OWNER, "CPUs that those jobs keep busy.")
USER_MEMORY = _metric("user_memory_allocated_bytes", _OWNER, "Memory that running jobs hold.")
USER_MEMORY_MEASURED = _metric(
    "user_memory_measured_bytes", _OWNER, "Memory held by the running jobs whose peak is known."
)
USER_MEMORY_PEAK = _metric("user_memory_peak_bytes", _OWNER, "The sum of those jobs' peaks.")
USER_GPUS = _metric("user_gpus_allocated", _OWNER, "GPUs that running jobs hold.")
USER_GPUS_MEASURED = _metric(
    "user_gpus_measured", _OWNER, "GPUs held by the running jobs whose GPU use is known."
)
USER_GPUS_USED = _metric("user_gpus_used", _OWNER, "GPUs that those jobs keep busy.")
USER_UNUSED_CPU = _metric(
    "user_last_day_unused_cpu_seconds",
    "cluster user project",
    "CPU time allocated but not used by jobs that ended in the last day.",
)

NODES = _metric("nodes", "cluster state", "Nodes by state, each once.")
CPUS = _metric("cpus", "cluster", "CPUs of all nodes.")
CPUS_ALLOCATED = _metric("cpus_allocated", "cluster", "CPUs that the nodes have given to jobs.")
MEMORY = _metric("memory_bytes", "cluster", "Memory of all nodes.")
MEMORY_ALLOCATED = _metric("memory_allocated_bytes", "cluster", "Memory given to jobs.")
GPUS = _metric("gpus", "cluster", "GPUs of all nodes.")
GPUS_ALLOCATED = _metric("gpus_allocated", "cluster", "GPUs given to jobs.")
LICENCES = _metric("licences", "cluster feature server", "Licences that exist.")
LICENCES_USED = _metric("licences_used", "cluster feature server", "Licences in use.")

JOB_INFO = _metric("job_info", "cluster job_id run_id user project queue", "A running job.")
_JOB = "cluster job_id user project queue"
JOB_START = _metric("job_start_time_seconds", _JOB, "When this run started.")
JOB_CPUS = _metric("job_cpus", _JOB, "CPUs allocated.")
JOB_CPU_USED = _metric("job_cpu_used_seconds", _JOB, "CPU time used in this run.")
JOB_CPU_ALLOCATED = _metric("job_cpu_allocated_seconds", _JOB, "CPU time allocated to it.")
JOB_CPU_EFFICIENCY = _metric(
    "job_cpu_efficiency_ratio", _JOB, "CPU time used over allocated, for the run's life."
)
JOB_CPU_RECENT = _metric(
    "job_cpu_recent_efficiency_ratio", _JOB, "CPUs busy over allocated, in the recent window."
)
JOB_MEMORY_ALLOCATED = _metric("job_memory_allocated_bytes", _JOB, "Memory allocated.")
JOB_MEMORY_USED = _metric("job_memory_used_bytes", _JOB, "Memory in use now.")
JOB_MEMORY_PEAK = _metric("job_memory_peak_bytes", _JOB, "The most memory used in this run.")
JOB_MEMORY_UPPER_BOUND = _metric(
    "job_memory_upper_bound", _JOB, "1 where its memory figures may include page cache."
)
JOB_MEMORY_EFFICIENCY = _metric(
    "job_memory_efficiency_ratio", _JOB, "Peak memory over allocated, for the run's life."
)
JOB_MEMORY_RECENT = _metric(
    "job_memory_recent_efficiency_ratio", _JOB, "Peak memory over allocated, in the recent window."
)
JOB_GPUS = _metric("job_gpus", _JOB, "GPUs allocated, for jobs that have any.")
JOB_GPU_USED = _metric("job_gpu_used_seconds", _JOB, "Time that its GPUs were busy.")
JOB_GPU_ALLOCATED = _metric("job_gpu_allocated_seconds", _JOB, "GPU time allocated to it.")
JOB_GPU_EFFICIENCY = _metric(
    "job_gpu_efficiency_ratio", _JOB, "GPU time busy over allocated, for the run's life."
)
JOB_GPU_RECENT = _metric(
    "job_gpu_recent_efficiency_ratio", _JOB, "GPUs busy over allocated, in the recent window."
)
