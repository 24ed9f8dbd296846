"""Turns runs into the job records that a scheduler would report at one moment."""

from collections.abc import Sequence
from functools import lru_cache

from ClusterShell.RangeSet import RangeSet
from msgspec.structs import replace

from jobglass.model import Job, Reason, State, TaskCounts
from jobglass.schedulers.simulated import priority
from jobglass.schedulers.simulated.dice import pick
from jobglass.schedulers.simulated.plan import Plan
from jobglass.schedulers.simulated.profile import GIB, Habit
from jobglass.schedulers.simulated.profiles import DEPARTMENTS, IDLE
from jobglass.schedulers.simulated.run import NEVER, Run
from jobglass.schedulers.simulated.timeline import Fate
from jobglass.schedulers.simulated.usage import Curves
from jobglass.schedulers.simulated.words import ENDINGS, ERRORS, REASONS

RANGE_MARK = "+"  # between the array's id and the rest, in the key of a pending range

# The steps that details.steps() lists: a short one, then the script and its program.
_ONE_FAILED = TaskCounts(failed=1)
_STEP_COUNTS = {
    State.RUNNING: TaskCounts(finished=1, running=2),
    State.SUSPENDED: TaskCounts(finished=1, running=2),
    State.COMPLETED: TaskCounts(finished=3),
    State.FAILED: TaskCounts(finished=1, failed=2),
    State.CANCELLED: TaskCounts(finished=1, cancelled=2),
    State.REQUEUED: TaskCounts(finished=1, cancelled=2),
}


@lru_cache
def _texts(user: str, project: str, name: str, licence: str | None) -> tuple[str | None, ...]:
    """Shared by all runs of a habit, which saves a large cluster much memory."""
    folder = f"/home/{user}/{project}/{name}"
    command = f"submit --project {project} {name}.sh"
    return (
        folder,
        f"{folder}/job-%j.out",
        f"{folder}/job-%j.err",
        command,
        licence and f"{licence}:1",
    )


def _common(plan: Plan, run: Run, habit: Habit, state: State, now: int) -> Job:
    lane = plan.layout.lanes[run.lane]
    workload, count = lane.workload, lane.node_count
    folder, stdout, stderr, command, licences = _texts(
        habit.user, habit.project, habit.name, habit.licence
    )
    cpus, memory, run_id = workload.cpus * count, workload.memory_gb * GIB * count, str(run.id)
    in_array = run.array_id is not None
    return Job(
        cluster=plan.layout.cluster,
        job_id=run.job_id if in_array else run_id,
        run_id=run_id,
        attempt=run.key,
        user=habit.user,
        state=state,
        native_state=state.name,
        submit_time=run.submit,
        name=habit.name,
        project=habit.project,
        department=DEPARTMENTS[habit.project],
        queue=run.queue,
        qos="low" if run.pauses else "normal",
        array_id=str(run.array_id) if in_array else None,
        array_index=str(run.array_index) if in_array else None,
        dependency=run.dependency,
        parents=(run.dependency.partition(":")[2],) if run.dependency else (),
        restarts=run.restarts,
        time_limit_seconds=run.limit,
        priority=priority.total(plan, run, now),
        cpus=cpus,
        memory_bytes=memory,
        gpus=workload.gpus * count,
        node_count=count,
        requested_cpus=cpus,
        requested_memory_bytes=memory,
        licences=licences,
        exclusive=count > 1,
        run_until_cancelled=habit.style is IDLE,
        priority_class=plan.layout.profile.queues[run.queue].priority_class,
        tags="simulated",
        command=command,
        work_dir=folder,
        stdout_path=stdout,
        stderr_path=stderr,
    )


def record(plan: Plan, run: Run, now: int, *, is_next: bool = False) -> Job:
    """The run as it stands. One that has started and not ended still lacks its live usage."""
    state = run.state(now)
    job = _common(plan, run, plan.habit(run), state or State.UNKNOWN, min(now, run.end))
    if run.start <= min(now, run.end):
        job.eligible_time, job.start_time, job.nodes = run.eligible, run.start, run.nodes
        job.elapsed_seconds = run.elapsed(now)
        if plan.layout.profile.tickets:
            job.queue_instance = f"{run.queue}@{run.nodes}"
    if state is State.PENDING:
        _add_wait(plan, job, run, is_next)
    elif state is None:
        _add_ending(plan, job, run)
    if job.start_time and plan.layout.profile.tickets and job.array_id is None:
        job.tasks = _ONE_FAILED if run.fate is Fate.LAUNCH_FAILURE else _STEP_COUNTS[job.state]
    return job


def _add_wait(plan: Plan, job: Job, run: Run, is_next: bool) -> None:
    job.reason = run.reason or (Reason.RESOURCES if is_next else Reason.PRIORITY)
    job.native_reason = REASONS[job.reason]
    if job.reason is Reason.BEGIN_TIME:
        job.eligible_time = job.expected_start = min(run.start, run.end + 3600)
    elif run.start != NEVER and job.reason is not Reason.DEPENDENCY:
        job.eligible_time = run.eligible
        # A scheduler forecasts from time limits, so it errs on the late side.
        job.expected_start = (run.start + (run.start - run.eligible) // 5) // 300 * 300 + 300
    elif job.reason is Reason.UNAVAILABLE:
        job.requested_nodes = plan.layout.drained_node
    elif job.reason is Reason.ERROR:
        job.message = f"Cannot open {job.work_dir}/logs: No such file or directory"


def _add_ending(plan: Plan, job: Job, run: Run) -> None:
    ending = ENDINGS[run.fate]
    job.state, job.native_state, job.exit_reason = ending.state, ending.native, ending.reason
    job.end_time, job.message = run.end, ending.message
    if job.start_time is None:
        return
    job.exit_code, job.signal = ending.code, ending.signal
    if run.signal:
        job.signal = run.signal
    elif run.fate is Fate.ERROR:
        job.exit_code = pick(run.dice[9], ERRORS)[0]
    elif run.fate is Fate.CRASH and run.nodes == plan.layout.faulty_node:
        job.signal = 7  # SIGBUS, as bad memory gives
    if run.fate is not Fate.LAUNCH_FAILURE:
        job.usage = Curves(run, plan.layout.lanes[run.lane]).usage(run.elapsed(run.end), live=False)


def range_key(run: Run) -> str:
    """Tasks of one array wait as one record while they wait for the same thing."""
    return RANGE_MARK.join(map(str, (run.array_id, run.submit, run.queue, run.reason, run.boost)))


def range_record(plan: Plan, runs: Sequence[Run], now: int) -> Job:
    first = min(runs, key=lambda run: run.array_index or 0)
    indexes = str(RangeSet.fromlist([str(run.array_index) for run in runs]))
    return replace(
        record(plan, first, now),
        job_id=f"{first.array_id}_[{indexes}]",
        run_id=str(first.array_id),
        attempt=range_key(first),
        array_index=indexes,
        task_count=len(runs),
    )
