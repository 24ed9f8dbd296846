"""The parts of a simulated job's priority."""

from functools import lru_cache

from jobglass.model import Job, Priority
from jobglass.schedulers.simulated.dice import between, throw
from jobglass.schedulers.simulated.plan import Plan
from jobglass.schedulers.simulated.run import Run

_TOP = 20_000  # no job's weighted factors reach this


@lru_cache
def standing(user: str, project: str) -> float:
    """The fair-share factor, from 0 to 1."""
    return round(between(throw(f"{user}/{project}")[0], 0.15, 0.95), 2)


def _factors(plan: Plan, run: Run, now: int) -> tuple[int, int, int, int]:
    """Age, fair share, size and queue."""
    lane, habit = plan.layout.lanes[run.lane], plan.habit(run)
    return (
        min(8000, max(0, min(now, run.start) - run.submit) // 15),
        int(4000 * standing(habit.user, habit.project)),
        min(2000, 4 * lane.workload.cpus * lane.node_count),
        plan.layout.profile.queues[run.queue].priority,
    )


def total(plan: Plan, run: Run, now: int) -> float:
    points = sum(_factors(plan, run, now)) + run.boost
    return points / _TOP if plan.layout.profile.tickets else float(points)


def parts(plan: Plan, run: Run, job: Job, now: int) -> Priority:
    age, fair_share, size, queue = _factors(plan, run, now)
    if not plan.layout.profile.tickets:
        return Priority(
            run_id=job.run_id,
            queue=run.queue,
            total=total(plan, run, now),
            age=age,
            fair_share=fair_share,
            size=size,
            queue_factor=queue,
            qos=0,
            nice=run.boost,
        )
    override = 500 if run.dice[6] < 20 else 0
    deadline = 900 if run.dice[7] < 15 else 0
    posix = max(-1023, min(1024, run.boost // 10 - (100 if run.dice[8] < 30 else 0)))
    tickets, urgency = override + queue + fair_share, size * 10 + age + deadline
    return Priority(
        run_id=job.run_id,
        queue=run.queue,
        total=total(plan, run, now),
        share=round(tickets / 3500 / len(plan.layout.lanes), 5),
        tickets=tickets,
        override_tickets=override,
        functional_tickets=queue,
        share_tree_tickets=fair_share,
        normalised_tickets=round(tickets / 6500, 5),
        urgency=urgency,
        resource_urgency=size * 10,
        wait_urgency=age,
        deadline_urgency=deadline,
        normalised_urgency=round(min(1, urgency / 10_000), 5),
        posix_priority=posix,
        normalised_posix_priority=round((posix + 1024) / 2048, 5),
    )
