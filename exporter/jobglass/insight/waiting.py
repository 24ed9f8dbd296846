"""The verdict on a pending job: why it waits, and what its owner can change."""

from collections.abc import Callable

from jobglass.insight import evidence, words
from jobglass.insight.case import Case, Tone, Verdict, facts
from jobglass.insight.licences import licences_of
from jobglass.model import Job, Node, NodeState, Reason, State

_SERVING = (NodeState.IDLE, NodeState.MIXED, NodeState.ALLOCATED, NodeState.POWERED_DOWN)
# With these the scheduler has not yet looked at whether the job fits.
_UNEXAMINED = (Reason.DEPENDENCY_NEVER, Reason.HELD, Reason.NOT_SUBMITTED, Reason.ERROR)
_TONES = {
    Reason.DEPENDENCY_NEVER: Tone.BAD,
    Reason.ERROR: Tone.BAD,
    Reason.HELD: Tone.WARNING,
    Reason.NOT_SUBMITTED: Tone.WARNING,
    Reason.UNAVAILABLE: Tone.WARNING,
}


def explain_wait(case: Case) -> Verdict:
    job = case.job
    reason = job.reason or Reason.OTHER
    misfit = None if reason in _UNEXAMINED else _misfit(case)
    found = facts(
        ("Scheduler says", evidence.scheduler_says(case, job.native_reason)),
        ("Message", job.message),
        ("Depends on", job.dependency),
        ("Place", _place(case)),
        ("Expected start", None if misfit or reason in _UNEXAMINED else _expected_start(case)),
        ("Waiting for", words.span(case.now - job.submit_time) + "."),
        ("Asks for", _request(job)),
        ("Free now", _free(case) if reason in (Reason.RESOURCES, Reason.PRIORITY) else None),
        ("Attempts", evidence.other_attempts(case)),
    )
    tone = Tone.BAD if misfit else _TONES.get(reason, Tone.INFO)
    return Verdict("Why it waits", misfit or _REASONS[reason](case), tone, found)


def _misfit(case: Case) -> str | None:
    """A request that the queue could not meet even if it were empty."""
    job, queue = case.job, case.queue
    if job.reason in (Reason.PRIORITY, Reason.DEPENDENCY, Reason.BEGIN_TIME):
        return None
    asked, allowed = job.time_limit_seconds, queue and queue.time_limit_seconds
    # A job's QoS can lift the queue's limit, so this counts only when a limit holds it back.
    if asked and allowed and asked > allowed and job.reason in (Reason.LIMIT, Reason.OTHER):
        return (
            f"It asks for {words.span(asked)}, and {words.queue(job)} allows "
            f"{words.span(allowed)}, so it cannot start as it is. Shorten its time limit or move "
            "it to another queue."
        )
    nodes = case.queue_nodes
    demands: tuple[tuple[int | None, list[int | None], Callable[[float], str]], ...] = (
        (job.node_count, [1] * len(nodes), lambda n: words.count(n, "node")),
        (job.cpus, [node.cpus for node in nodes], lambda n: words.count(n, "CPU")),
        (job.memory_bytes, [n.memory_bytes for n in nodes], lambda n: f"{words.size(n)} of memory"),
        (job.gpus, [node.gpus for node in nodes], lambda n: words.count(n, "GPU")),
    )
    for wanted, sizes, say in demands:
        if not wanted or not sizes or None in sizes:
            continue
        total = sum(filter(None, sizes))
        if wanted > total:
            return (
                f"It asks for {say(wanted)}, and all of {words.queue(job)} has {say(total)}, so it "
                "cannot start as it is. Ask for less or move it to another queue."
            )
    return None


def _resources(case: Case) -> str:
    job = case.job
    return (
        f"It is waiting for {words.resources(job) or 'resources'} to come free in "
        f"{words.queue(job)}. It will start by itself; a smaller request or a shorter time limit "
        "would fit sooner."
    )


def _priority(case: Case) -> str:
    job, place = case.job, case.place
    ahead = "Jobs of higher priority are"
    if place and place.ahead:
        ahead = f"{words.count(place.ahead, 'job')} {'is' if place.ahead == 1 else 'are'}"
    return (
        f"{ahead} ahead of it in {words.queue(job)}. It will start by itself; a shorter time "
        "limit or a smaller request may let it slip into a gap before its turn."
    )


def _parent(job_id: str, parent: Job | None) -> str:
    if parent is None:
        return f"job {job_id}"
    why = words.cause(parent)
    return f"job {job_id} ({parent.state}{f', {why}' if why else ''})"


def _dependency(case: Case) -> str:
    open_ = {id_: job for id_, job in case.parents.items() if job is None or not job.ended}
    names = words.listed([_parent(*pair) for pair in (open_ or case.parents).items()], 3)
    stuck = (Reason.HELD, Reason.DEPENDENCY_NEVER, Reason.ERROR)
    for job_id, parent in open_.items():
        if parent and parent.reason in stuck:
            return (
                f"It is waiting for {names}. Job {job_id} will not start until someone acts, so "
                "look at that one first."
            )
    return (
        f"It is waiting for {names or 'another job'}, as it was told to. It joins the queue by "
        "itself once that dependency is met."
    )


def _never(case: Case) -> str:
    ended = {id_: job for id_, job in case.parents.items() if job and job.ended}
    bad = {id_: job for id_, job in ended.items() if job.state is not State.COMPLETED}
    names = words.listed([_parent(*pair) for pair in (bad or ended or case.parents).items()], 3)
    return (
        f"It will never start: it depends on {names or 'another job'}, and that condition can no "
        "longer be met. Cancel it and submit it again after a new run of what it needs, or remove "
        "the dependency."
    )


def _held(case: Case) -> str:
    return (
        "It is on hold, and will not start until it is released. Its owner can release a hold of "
        "their own; one set by an administrator needs an administrator."
    )


def _begin_time(case: Case) -> str:
    job = case.job
    if job.restarts or case.attempts:
        return (
            "It was requeued, and has to wait before it may start again. It will do so by itself."
        )
    due = max(job.eligible_time or 0, job.expected_start or 0)
    when = words.moment(due, case.zone) if due > case.now else "a set time"
    return (
        f"It was told not to start before {when}. It joins the queue by itself then; change its "
        "start time to run it sooner."
    )


def _licence(case: Case) -> str:
    wanted = licences_of(case.job)
    # Counts are polled less often than jobs, so the holders are the fresher evidence.
    for licence in case.licences:
        name, total = licence.feature, licence.total
        if name not in wanted or total is None:
            continue
        holders = {
            job.job_id: held
            for job in case.running
            if job.licences and (held := licences_of(job).get(name))
        }
        used = max(licence.used or 0, sum(holders.values()))
        needs = f"It needs {words.count(wanted[name], 'licence')} of “{name}”"
        if wanted[name] > total:
            return f"{needs}, and there are only {total}, so it cannot start. Ask for fewer."
        if wanted[name] > total - used:
            by = words.listed([f"job {job_id}" for job_id in holders], 3)
            return (
                f"{needs}, and {used} of {total} {'is' if used == 1 else 'are'} in use"
                f"{by and f' by {by}'}. It will start by itself when enough are given back."
            )
    names = f" ({words.listed(list(wanted))})" if wanted else ""
    return f"It is waiting for a licence{names}. It will start by itself when one is given back."


def _limit(case: Case) -> str:
    job = case.job
    own = [other for other in case.running if other.user == job.user]
    siblings = sum(other.array_id == job.array_id for other in own) if job.array_id else 0
    if siblings:
        return (
            f"A limit holds it back while {words.count(siblings, 'task')} of the same array "
            f"{'is' if siblings == 1 else 'are'} running. More start as those end; if the limit is "
            "the array's own, its owner can raise it."
        )
    if case.explanation:
        return (
            f"{words.opening(case.explanation.rstrip('.'))}. A limit on one job needs a different "
            "request; one on all of a user's or project's jobs lifts as others end."
        )
    text = "It has reached a limit on what one user, project or queue may use"
    if own:
        return (
            f"{text}, with {words.count(len(own), 'job')} of {job.user}'s running. It should start "
            "as other jobs end; if it is over the limit by itself, ask for less."
        )
    return (
        f"{text}, though {job.user} has nothing running. Ask for less, or ask the administrators "
        "whether the project's allowance is used up."
    )


def _reservation(case: Case) -> str:
    return (
        "It is waiting on a reservation: its own has not begun, or nodes are set aside for "
        "something else, such as maintenance. A time limit that ends before then may let it start."
    )


def _unavailable(case: Case) -> str:
    job, queue = case.job, case.queue
    if queue and not queue.open:
        return (
            f"The queue {queue.name} is closed. Move the job to another, or ask the "
            "administrators when it will open."
        )
    out = [node.name for node in case.queue_nodes if node.state not in _SERVING]
    which = f" (in {words.queue(job)}: {words.listed(out, 3)})" if out else ""
    return (
        f"Nodes that it needs are out of service or set aside{which}. It will start when they "
        "return; another queue, or a request that other nodes can meet, may be quicker."
    )


def _not_submitted(case: Case) -> str:
    return "It has been created but not submitted. It will not run until it is."


def _error(case: Case) -> str:
    return (
        "The scheduler could not start it and will not try again by itself. Mend what it complains "
        "of, often a missing folder, a wrong account or a request that no node meets, then release "
        "or resubmit it."
    )


def _other(case: Case) -> str:
    job = case.job
    if said := case.explanation or job.native_reason:
        return f"It is waiting in {words.queue(job)}. The scheduler's reason: {said.rstrip('.;')}."
    return f"It is waiting in {words.queue(job)}, and the scheduler has given no reason."


def _place(case: Case) -> str | None:
    place = case.place
    if place is None:
        return None
    text = (
        f"Number {place.ahead + 1:,} of {place.total:,} ready to start in {words.queue(case.job)}"
    )
    if place.own_ahead:
        text += f", behind {place.own_ahead:,} of the same user's"
    return text + "."


def _expected_start(case: Case) -> str | None:
    start = case.job.expected_start
    if start is None or start < case.now:
        return "The scheduler has no estimate yet." if case.place else None
    when = f"{words.moment(start, case.zone)}, in {words.span(start - case.now)}"
    return f"{when}. This is the scheduler's estimate, and it can move either way."


def _request(job: Job) -> str | None:
    text = words.resources(job)
    if not text:
        return None
    if (job.node_count or 1) > 1:
        text += f" over {job.node_count:,} nodes"
    if job.time_limit_seconds:
        text += f", for up to {words.span(job.time_limit_seconds)}"
    return text + (f", for each of {job.task_count:,} tasks." if job.task_count > 1 else ".")


def _free(case: Case) -> str | None:
    nodes = [node for node in case.queue_nodes if node.state in _SERVING]
    if not nodes or any(node.cpus is None or node.cpus_allocated is None for node in nodes):
        return None

    def spare(amounts: Callable[[Node], tuple[int | None, int | None]]) -> int:
        return sum(max(0, (has or 0) - (used or 0)) for has, used in map(amounts, nodes))

    parts = [words.count(spare(lambda node: (node.cpus, node.cpus_allocated)), "CPU")]
    if case.job.gpus:
        parts.append(words.count(spare(lambda node: (node.gpus, node.gpus_allocated)), "GPU"))
    return f"{words.listed(parts)}, over the {words.count(len(nodes), 'node')} in service."


_REASONS: dict[Reason, Callable[[Case], str]] = {
    Reason.RESOURCES: _resources,
    Reason.PRIORITY: _priority,
    Reason.DEPENDENCY: _dependency,
    Reason.DEPENDENCY_NEVER: _never,
    Reason.HELD: _held,
    Reason.BEGIN_TIME: _begin_time,
    Reason.LICENCE: _licence,
    Reason.LIMIT: _limit,
    Reason.RESERVATION: _reservation,
    Reason.UNAVAILABLE: _unavailable,
    Reason.NOT_SUBMITTED: _not_submitted,
    Reason.ERROR: _error,
    Reason.OTHER: _other,
}
