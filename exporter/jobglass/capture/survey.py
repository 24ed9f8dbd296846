"""Asks a scheduler what the server would, and keeps the replies. It only reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from jobglass.errors import JobglassError
from jobglass.model import Batch, Job
from jobglass.schedulers.protocol import Ability, Context, Scheduler

MAX_BYTES = 256 << 20
SAMPLED_JOBS = 10
ACCOUNTING_SECONDS = 3600


class Exchange(NamedTuple):
    step: str
    request: str
    reply: bytes


@dataclass
class Survey:
    time: int
    exchanges: list[Exchange] = field(default_factory=list)
    problems: list[tuple[str, str]] = field(default_factory=list)  # the step, and what went wrong
    jobs: list[Job] = field(default_factory=list)


def survey(scheduler: Scheduler, context: Context, job_ids: Sequence[str] = ()) -> Survey:
    """Scripts, logs and tasks' environments are never asked for."""
    found = Survey(int(context.clock()))
    room = MAX_BYTES

    def step(name: str, ability: Ability | None, read: Callable[[], Any]) -> Any:
        def keep(request: str, reply: bytes) -> None:
            nonlocal room
            if len(reply) > room:
                found.problems.append((name, f"a reply is left out, past {MAX_BYTES >> 20} MiB"))
                return
            room -= len(reply)
            found.exchanges.append(Exchange(name, request, reply))

        if ability and ability not in scheduler.abilities:
            return None
        context.calls.tap = keep
        try:
            answer = read()
        except Exception as error:  # a crash may be the very thing to report
            kind = "" if isinstance(error, JobglassError) else f"{type(error).__name__}: "
            found.problems.append((name, f"{kind}{error}"))
            return None
        finally:
            context.calls.tap = None
        if isinstance(answer, Batch):
            found.problems += [(name, f"rejected {each.why}") for each in answer.rejected[:20]]
        return answer

    step("info", None, scheduler.info)
    found.jobs = list((step("jobs", None, scheduler.jobs) or Batch()).records)
    step("nodes", Ability.NODES, scheduler.nodes)
    step("queues", Ability.QUEUES, scheduler.queues)
    step("priorities", Ability.PRIORITIES, scheduler.priorities)
    step("shares", Ability.SHARES, scheduler.shares)
    step("licences", Ability.LICENCES, scheduler.licences)
    if context.cluster.accounting:
        read = partial(scheduler.accounting, found.time - ACCOUNTING_SECONDS, None)
        found.jobs += (step("accounting", Ability.ACCOUNTING, read) or Batch()).records

    by_id = {job.job_id: job for job in reversed(found.jobs)}
    missing = [job_id for job_id in job_ids if job_id not in by_id]
    found.problems += [
        (f"job {id_}", "not in the queue or the last hour's ends") for id_ in missing
    ]
    one_of_each = list({job.native_state: job for job in found.jobs}.values())[:SAMPLED_JOBS]
    for job in [by_id[id_] for id_ in job_ids if id_ in by_id] if job_ids else one_of_each:
        step(f"details {job.job_id}", Ability.DETAILS, partial(scheduler.details, job))
        step(f"tasks {job.job_id}", Ability.TASKS, partial(scheduler.tasks, job))
    return found
