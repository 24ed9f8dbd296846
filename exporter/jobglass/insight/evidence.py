"""The measured facts that several kinds of verdict quote."""

from jobglass.insight import sizing, words
from jobglass.insight.case import Case
from jobglass.model import Job, State, UsageSource

SOURCES = {
    UsageSource.AGENT: "the node agents",
    UsageSource.SCHEDULER: "the scheduler",
    UsageSource.ACCOUNTING: "accounting",
}


def per_node(job: Job) -> str:
    return " per node" if (job.node_count or 1) > 1 else ""


def scheduler_says(case: Case, code: str | None) -> str | None:
    return f"{code}: {case.explanation}" if code and case.explanation else code


def cpu_use(job: Job) -> str | None:
    busy = sizing.busy_cpus(job)
    if busy is None or not job.cpus:
        return None
    text = f"{words.number(busy)} of {words.count(job.cpus, 'CPU')} busy on average"
    text += f" ({words.percent(busy / job.cpus)})"
    if job.state is State.RUNNING and job.usage and job.usage.recent_cpus is not None:
        text += f", {words.number(job.usage.recent_cpus)} lately"
    return text + "."


def gpu_use(job: Job) -> str | None:
    busy = sizing.busy_gpus(job)
    if busy is None or not job.gpus:
        return None
    share = words.percent(busy / job.gpus)
    return f"{words.number(busy)} of {words.count(job.gpus, 'GPU')} busy on average ({share})."


def memory_use(job: Job) -> str | None:
    if job.usage is None:
        return None
    peak, limit, where = sizing.node_peak(job), sizing.node_memory(job), ""
    if per_node(job) and peak and not sizing.uneven_memory(job):
        where = " on the fullest node"
    elif per_node(job):
        peak, limit, where = job.usage.peak_memory_bytes, job.memory_bytes, " over all nodes"
    if not peak:
        return None
    bound = job.usage.memory_is_upper_bound
    text = f"{'At most ' if bound else ''}{words.size(peak)}"
    if limit:
        text += f" of {words.size(limit)} ({words.percent(peak / limit)})"
    note = " The figure may include file cache or memory that was never touched." if bound else ""
    return f"{text} at the peak{where}.{note}"


def time_use(job: Job) -> str | None:
    if job.start_time is None or job.elapsed_seconds is None:
        return None
    limit = job.time_limit_seconds
    of = f" of the {words.span(limit)} allowed" if limit else ""
    return f"{words.opening(words.span(job.elapsed_seconds))}{of}."


def failed_parts(case: Case) -> str | None:
    """Steps, tasks or containers that failed, which the job's own state can hide."""
    failed = [task for task in case.tasks if task.state is State.FAILED]
    names = [
        f"{task.kind} {task.task_id}" + (f" (exit code {task.exit_code})" if task.exit_code else "")
        for task in failed
    ]
    counts = case.job.tasks
    if not names and counts and counts.failed:
        return f"{counts.failed:,} of its {words.count(counts.total, 'task')}"
    return words.listed(names, 3) or None


def other_attempts(case: Case) -> str | None:
    before = [run for run in case.attempts if run.ended and run.submit_time <= case.job.submit_time]
    if not before:
        return None
    ends = dict.fromkeys(words.cause(run) or run.state.value for run in before)
    return f"{words.count(len(before), 'earlier attempt')} ({', '.join(ends)})."
