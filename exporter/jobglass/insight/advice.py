"""The verdict on a job that runs or has completed: what to ask for next time."""

from dataclasses import replace

from jobglass.insight import evidence, sizing, words
from jobglass.insight.case import Case, Fact, Tone, Verdict, facts
from jobglass.insight.comparison import against_earlier
from jobglass.insight.cost import GIB, Hours, cost_of_hours, wasted_cost
from jobglass.insight.flags import is_idle
from jobglass.model import Job, Request, State
from jobglass.model.efficiency import ran_out_of_memory

NEAR_TIME_LIMIT = 0.9
STARVED_GPUS = 0.15


def advise(case: Case) -> Verdict:
    job = case.job
    running = job.state is State.RUNNING
    elapsed = job.elapsed_seconds or 0
    idle = _idle(case)
    request = next_request(case, idle=idle) if sizing.can_judge(case) else Request()
    failed = None if running else evidence.failed_parts(case)
    if _short_of_memory(job):
        request = Request(node_memory_bytes=sizing.more_memory(case))
    elif failed:
        request = Request()  # not all of its work was done, so not all was measured
    ask = _ask(job, request)
    ran = f"It {'has run for' if running else 'completed in'} {words.span(elapsed)}"

    def verdict(label: str, text: str, tone: Tone) -> Verdict:
        return Verdict(label, text, tone, _evidence(case, request), request if ask else None)

    if _short_of_memory(job):
        then = "No node in its queue has more." if job.memory_bytes else "Ask for more next time."
        then = f"Next time ask for {ask}." if ask else then
        return verdict("Short of memory", f"{_memory_risk(job)} {then}", Tone.WARNING)
    if idle and running:
        held = words.resources(job) or "its allocation"
        text = f"It holds {held} but is using almost no CPU, so it may be stuck or waiting for "
        text += "input. Check its log and cancel it if so"
        text += f"; if it is meant to wait, ask for {ask} next time." if ask else "."
        return verdict("Idle", text, Tone.BAD)
    limit = job.time_limit_seconds
    if running and limit and NEAR_TIME_LIMIT * limit < elapsed < limit:
        text = (
            f"It has {words.span(limit - elapsed)} left of its time limit of {words.span(limit)}. "
        )
        text += "If it needs longer, have it save its work, or ask an administrator for more time."
        return Verdict("Nearly out of time", text, Tone.WARNING, _evidence(case, Request()))
    if failed:
        text = f"{ran}, but {failed} failed along the way. Check its output before relying on it."
        return verdict("Check the results", text, Tone.WARNING)
    if idle:
        text = f"{ran} but used almost no CPU. Check that it did the work you expected"
        text += f"; if so, ask for {ask} next time." if ask else "."
        return verdict("Idle", text, Tone.WARNING)
    if ask:
        used = _findings(job, request)
        opening = f"So far it has used {used}" if running else f"{ran} and used {used}"
        closing = "If that holds to the end," if running else "For the same work,"
        tone = Tone.WARNING if _saving(case, request) else Tone.INFO
        return verdict("Next time", f"{opening}. {closing} ask for {ask} next time.", tone)
    label = "Running" if running else "Completed"
    if job.usage is None or not (evidence.cpu_use(job) or evidence.memory_use(job)):
        if running or elapsed >= sizing.SHORTEST_RUN:
            return verdict(
                label, f"{ran}. No usage was measured, so there is no advice.", Tone.INFO
            )
    elif sizing.can_judge(case):
        reason, tone = _why_no_change(case)
        return verdict(label, f"{ran}. {reason}", tone)
    if running:
        return verdict(label, f"{ran}, which is too early to judge its request.", Tone.INFO)
    return verdict(label, f"{ran}, which is too short a run to judge its request.", Tone.GOOD)


def _why_no_change(case: Case) -> tuple[str, Tone]:
    """The job's flags and alerts can show waste that no smaller request would cure."""
    job = case.job
    busy = sizing.busy_gpus(job)
    if busy is not None and job.gpus and busy / job.gpus < STARVED_GPUS:
        text = f"Its GPU use is only {words.percent(busy / job.gpus)}, so look for what holds the "
        return text + "work up, such as slow input or too few CPUs.", Tone.WARNING
    alone = replace(case, attempts=(), earlier=(), siblings=())
    if next_request(alone, idle=False) != Request():
        return "It needed less than it asked for, but other runs of it needed more.", Tone.GOOD
    return "Nothing measured calls for a different request.", Tone.GOOD


def _short_of_memory(job: Job) -> bool:
    return ran_out_of_memory(job) or sizing.near_memory_limit(job)


def _idle(case: Case) -> bool:
    job = case.job
    settled = (job.elapsed_seconds or 0) >= case.flags.grace
    return settled and job.usage is not None and is_idle(job, job.usage, case.flags.idle_below)


def next_request(case: Case, *, idle: bool) -> Request:
    job = case.job
    # A job that is stuck has not shown how many processors it can use.
    stuck = idle and job.state is State.RUNNING
    cpus = None if stuck else sizing.fewer_cpus(case)
    memory = sizing.less_memory(case)
    if cpus and not memory:
        # Memory is often granted by the CPU, and must not shrink with them.
        memory = sizing.more_memory(case) if sizing.uneven_memory(job) else sizing.node_memory(job)
    if job.ended and (job.elapsed_seconds or 0) > NEAR_TIME_LIMIT * (job.time_limit_seconds or 0):
        time = sizing.more_time(case)
    else:
        # On fewer CPUs it may take longer, by an amount that is not known.
        time = None if cpus and cpus > 1 else sizing.less_time(case)
    gpus = None if stuck else sizing.fewer_gpus(case)
    return Request(cpus=cpus, node_memory_bytes=memory, gpus=gpus, time_limit_seconds=time)


def _new_memory(job: Job, request: Request) -> int | None:
    memory = request.node_memory_bytes
    return None if memory == sizing.node_memory(job) else memory


def _ask(job: Job, request: Request) -> str:
    memory, time = _new_memory(job, request), request.time_limit_seconds
    parts = (
        request.cpus and words.count(request.cpus, "CPU"),
        memory and f"{words.size(memory)} of memory{evidence.per_node(job)}",
        request.gpus is not None
        and (words.count(request.gpus, "GPU") if request.gpus else "no GPU"),
        time and f"a time limit of {words.span(time)}",
    )
    return words.listed([part for part in parts if part])


def _findings(job: Job, request: Request) -> str:
    """The figures behind each change in the request."""
    parts = []
    if request.cpus and job.cpus:
        parts.append(f"{words.number(sizing.busy_cpus(job) or 0)} of its {job.cpus:,} CPUs")
    if _new_memory(job, request) and not sizing.uneven_memory(job):
        bound = "at most " if job.usage and job.usage.memory_is_upper_bound else ""
        peak, limit = sizing.node_peak(job) or 0, sizing.node_memory(job) or 0
        where = " on its fullest node" if evidence.per_node(job) else ""
        parts.append(f"{bound}{words.size(peak)} of its {words.size(limit)} of memory{where}")
    if request.gpus is not None and job.gpus:
        share = words.percent((sizing.busy_gpus(job) or 0) / job.gpus)
        parts.append(f"{share} of its {words.count(job.gpus, 'GPU') if job.gpus > 1 else 'GPU'}")
    if request.time_limit_seconds and job.time_limit_seconds:
        share = words.percent((job.elapsed_seconds or 0) / job.time_limit_seconds)
        parts.append(f"{share} of its time limit")
    return words.listed(parts)


def _memory_risk(job: Job) -> str:
    if job.usage and (kills := job.usage.oom_kills):
        killed = "One of its processes was" if kills == 1 else f"{kills:,} of its processes were"
        return f"{killed} killed for lack of memory, so check its output before relying on it."
    peak, limit = sizing.node_peak(job) or 0, sizing.node_memory(job) or 0
    used = f"It {'used' if job.ended else 'has used'} {words.size(peak)} of memory"
    used += " on its fullest node" if evidence.per_node(job) else ""
    if peak > limit * sizing.OVER_LIMIT:
        return (
            f"{used}, more than the {words.size(limit)} it reserved, which can starve other jobs."
        )
    return f"{used} out of {words.size(limit)}, so a little more could get it killed."


def _saving(case: Case, request: Request) -> str | None:
    job = case.job
    hours = (job.elapsed_seconds or 0) / 3600
    cpus = (job.cpus or 0) - request.cpus if request.cpus else 0
    gpus = (job.gpus or 0) - request.gpus if request.gpus is not None else 0
    memory = _new_memory(job, request)
    freed = max(0, (job.memory_bytes or 0) - memory * (job.node_count or 1)) if memory else 0
    saved = Hours(cpu=cpus * hours, gb=freed / GIB * hours, gpu=gpus * hours)
    parts = (
        cpus and words.count(cpus, "CPU"),
        freed and f"{words.size(freed)} of memory",
        gpus and words.count(gpus, "GPU"),
    )
    if not any(parts):
        return None
    text = f"Frees {words.listed([part for part in parts if part])}"
    amounts = [
        words.count(amount, f"{unit}-hour")
        for amount, unit in ((saved.cpu, "CPU"), (saved.gb, "GiB"), (saved.gpu, "GPU"))
        if amount >= 0.1
    ]
    if amounts:
        text += f": {words.listed(amounts)} {'a run' if job.ended else 'so far'}"
        if worth := cost_of_hours(job.queue, saved, case.prices):
            text += f", worth {words.money(worth, case.currency)}"
    return text + ". Smaller requests also tend to start sooner."


def _margins(case: Case, request: Request) -> str | None:
    job = case.job
    notes = []
    memory, peak = _new_memory(job, request), sizing.node_peak(job)
    if memory and peak and not ran_out_of_memory(job):
        notes.append(f"The new memory request is {words.number(memory / peak)} times the peak.")
        if (job.elapsed_seconds or 0) < sizing.SHORT_RUN and not sizing.near_memory_limit(job):
            notes.append("A short run gives few samples, so the margin is wide.")
    if request.node_memory_bytes and not memory:
        notes.append("Memory is stated unchanged, since it is often granted by the CPU.")
    if request != Request() and not _short_of_memory(job) and sizing.like_runs(case):
        others = "its other tasks" if case.siblings else "earlier runs"
        notes.append(f"It leaves room for what {others} needed.")
    if request.cpus or request.gpus:
        notes.append("Use is an average: work that comes in bursts will take longer on less.")
    if request.gpus is not None and job.usage and (held := job.usage.peak_gpu_memory_bytes):
        check = "fits on one GPU" if request.gpus else "can run without one"
        notes.append(f"It held {words.size(held)} of GPU memory, so check that it {check}.")
    if request.cpus and job.exclusive:
        notes.append("It took whole nodes, so also stop asking for exclusive use.")
    return " ".join(notes) or None


def _evidence(case: Case, request: Request) -> list[Fact]:
    job = case.job
    wasted = wasted_cost(job, case.prices)
    killed = any(map(ran_out_of_memory, case.attempts))
    return facts(
        ("CPU", evidence.cpu_use(job)),
        ("Memory", evidence.memory_use(job)),
        ("GPU", evidence.gpu_use(job)),
        ("Time", evidence.time_use(job)),
        ("Usage", case.usage_hint),
        ("Attempts", evidence.other_attempts(case)),
        ("Keep the memory", "Another attempt ran out of memory." if killed else None),
        ("Earlier runs", against_earlier(job, case.earlier)),
        ("Cost of idling", words.money(wasted, case.currency) if wasted and _idle(case) else None),
        ("Saving", _saving(case, request)),
        ("Headroom", _margins(case, request)),
    )
