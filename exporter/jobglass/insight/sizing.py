"""How much of each resource to ask for next time. Each answer is None where evidence is thin."""

import math

from jobglass.insight.case import Case
from jobglass.insight.flags import cpu_time_is_whole
from jobglass.model import Job, State
from jobglass.model.efficiency import cpu_ratio, gpu_ratio, ran_out_of_memory, saw_the_end

MIB = 1 << 20

SHORTEST_RUN = 10  # seconds; below this, starting up is all that was measured
SHORT_RUN = 600  # below this, samples of memory may be too few to catch the peak
SETTLED_RUN = 3600  # a running job is judged after this long, or after
SETTLED_SHARE = 0.05  # this share of its time limit
UNSAMPLED_MEMORY = 8 * MIB  # a short run's peak this low is its shell's, before the work began

LEAST_MEMORY = 256 * MIB
LEAST_MEMORY_AFTER_KILL = 512 * MIB
LEAST_TIME = 600
NEAR_LIMIT = 0.95
OVER_LIMIT = 1.02
WORTHWHILE = 0.75  # a cut must take a request down to this share of itself, or further
SERIAL = 1.05  # CPUs or GPUs kept busy by a program that uses just one


def can_judge(case: Case) -> bool:
    """Whether the job has run for long enough to show what it needs."""
    job = case.job
    elapsed = job.elapsed_seconds or 0
    if job.state is State.COMPLETED:
        return elapsed >= SHORTEST_RUN
    settled = min(SETTLED_RUN, SETTLED_SHARE * (job.time_limit_seconds or math.inf))
    return job.state is State.RUNNING and elapsed >= max(SHORTEST_RUN, case.flags.grace, settled)


def busy_cpus(job: Job) -> float | None:
    """CPUs kept busy on average."""
    ratio = cpu_ratio(job)
    if ratio is None or job.usage is None or not cpu_time_is_whole(job, job.usage):
        return None
    return ratio.value * (job.cpus or 0)


def busy_gpus(job: Job) -> float | None:
    ratio = gpu_ratio(job)
    return None if ratio is None else ratio.value * (job.gpus or 0)


def node_memory(job: Job) -> int | None:
    """The memory that it has on each node."""
    return job.memory_bytes // (job.node_count or 1) if job.memory_bytes else None


def node_peak(job: Job) -> int | None:
    """The peak on its fullest node. A total over several nodes does not tell that."""
    usage = job.usage
    if usage is None:
        return None
    single = (job.node_count or 1) == 1
    peak = usage.node_peak_memory_bytes or (usage.peak_memory_bytes if single else None)
    if not peak or (peak < UNSAMPLED_MEMORY and (job.elapsed_seconds or 0) < SHORT_RUN):
        return None
    return peak


def uneven_memory(job: Job) -> bool:
    """Whether a node held more than an even share while the job was well within its total.

    Memory that is granted by the CPU follows the CPUs, so that node's own limit is not known.
    """
    peak, share, usage = node_peak(job), node_memory(job), job.usage
    if not peak or not share or usage is None or (job.node_count or 1) == 1:
        return False
    within = (usage.peak_memory_bytes or math.inf) < NEAR_LIMIT * (job.memory_bytes or 0)
    return within and peak > OVER_LIMIT * share


def near_memory_limit(job: Job) -> bool:
    """Page cache fills any limit and is given back, so an upper bound proves nothing here."""
    peak, limit = node_peak(job), node_memory(job)
    if not peak or not limit or job.usage is None or job.usage.memory_is_upper_bound:
        return False
    return peak >= NEAR_LIMIT * limit and not uneven_memory(job)


def memory_headroom(job: Job) -> float:
    if (job.elapsed_seconds or 0) < SHORT_RUN:
        return 2.0
    return 1.25 if job.ended else 1.5


def round_memory(value: float) -> int:
    """Up to a figure that a person would type."""
    step = next((s for s in (64, 512, 1024) if value <= 16 * s * MIB), 4096) * MIB
    return math.ceil(value / step) * step


def round_time(seconds: float) -> int:
    step = 300 if seconds <= 3600 else 1800 if seconds <= 6 * 3600 else 3600
    return math.ceil(seconds / step) * step


def like_runs(case: Case) -> list[Job]:
    """Other completed runs on as many nodes. The advice must be enough for them too."""
    nodes, runs = case.job.node_count, (*case.earlier, *case.siblings)
    return [r for r in runs if r.state is State.COMPLETED and r.node_count == nodes]


def fewer_cpus(case: Case) -> int | None:
    job = case.job
    busy = busy_cpus(job)
    if busy is None or job.usage is None or not job.cpus:
        return None
    busy = max(busy, job.usage.recent_cpus or 0, *(busy_cpus(r) or 0 for r in like_runs(case)))
    nodes = job.node_count or 1
    wanted = nodes * math.ceil((1 if busy <= SERIAL else busy * 1.25) / nodes)
    # Whole cores or whole nodes may have been given for a smaller request.
    return wanted if wanted <= WORTHWHILE * min(job.cpus, job.requested_cpus or job.cpus) else None


def fewer_gpus(case: Case) -> int | None:
    """Only the plain cases: none at work, or one of several."""
    job = case.job
    busy = busy_gpus(job)
    if busy is None or job.usage is None or not job.gpus:
        return None
    busy = max(busy, job.usage.recent_gpus or 0, *(busy_gpus(r) or 0 for r in like_runs(case)))
    if busy < case.flags.idle_below:
        return 0
    return 1 if busy <= SERIAL and job.gpus > 1 and (job.node_count or 1) == 1 else None


def less_memory(case: Case) -> int | None:
    """An upper bound will do: what is enough for it is enough for the truth."""
    job = case.job
    peak, limit = node_peak(job), node_memory(job)
    same_job = (job, *case.attempts, *case.siblings)
    if not peak or not limit or not saw_the_end(job, job) or any(map(ran_out_of_memory, same_job)):
        return None
    needs = [LEAST_MEMORY, peak * memory_headroom(job)]
    needs += [1.25 * (node_peak(run) or 0) for run in like_runs(case)]
    needs += [2 * (node_memory(run) or limit) for run in case.earlier if ran_out_of_memory(run)]
    wanted = round_memory(max(needs))
    asked = min(limit, (job.requested_memory_bytes or math.inf) / (job.node_count or 1))
    return wanted if wanted <= WORTHWHILE * asked else None


def more_memory(case: Case) -> int | None:
    """None if the limit is unknown, or if no node of the queue has more."""
    job = case.job
    limit, peak = node_memory(job), node_peak(job) or 0
    if not limit:
        return None
    if job.state in (State.RUNNING, State.COMPLETED) and not ran_out_of_memory(job):
        need = 1.25 * max(peak, limit)
    else:
        # It was stopped at the limit, so only other runs can show how much more it wanted.
        others = (1.25 * (node_peak(run) or 0) for run in like_runs(case))
        need = max(LEAST_MEMORY_AFTER_KILL, 2 * max(limit, peak), *others)
    wanted = round_memory(need)
    wanted = min(wanted, largest_node_memory(case) or wanted)
    return wanted if wanted > limit else None


def largest_node_memory(case: Case) -> int | None:
    return max((node.memory_bytes or 0 for node in case.queue_nodes), default=0) or None


def less_time(case: Case) -> int | None:
    job = case.job
    if job.state is not State.COMPLETED or not job.time_limit_seconds or job.run_until_cancelled:
        return None
    runs = (job, *case.attempts, *case.earlier, *case.siblings)
    wanted = round_time(max(LEAST_TIME, 1.5 * max(run.elapsed_seconds or 0 for run in runs)))
    return wanted if wanted <= job.time_limit_seconds / 2 else None


def more_time(case: Case) -> int | None:
    """None if the limit is unknown, or is already the queue's."""
    job, queue = case.job, case.queue
    limit = job.time_limit_seconds
    if not limit:
        return None
    others = (1.25 * (run.elapsed_seconds or 0) for run in like_runs(case))
    factor = 1.25 if job.state is State.COMPLETED else 2
    wanted = round_time(max(LEAST_TIME, factor * limit, *others))
    wanted = min(wanted, (queue and queue.time_limit_seconds) or wanted)
    return wanted if wanted > limit else None
