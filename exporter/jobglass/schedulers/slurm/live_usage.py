"""The usage of running jobs from sstat, which answers only a job's owner and root."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from jobglass.errors import NotOffered, SourceError
from jobglass.model import Job, Usage, UsageSource
from jobglass.schedulers.slurm import cluster, steps, values
from jobglass.schedulers.slurm.commands import Commands
from jobglass.schedulers.slurm.config import Config
from jobglass.schedulers.slurm.framing import Row
from jobglass.schedulers.slurm.records import Record

FIELDS = ("JobID", "NTasks", "MaxRSS", "TRESUsageInTot", "Pids")
JOBS_PER_CALL = 100
USER_COMMAND = r"-a -n -P --noconvert -o " + ",".join(FIELDS) + r" -j [0-9]+(,[0-9]+)*"


def running_steps(commands: Commands, user: str, jobs: Sequence[Job]) -> dict[str, list[Row]]:
    """One user's jobs' rows, by run id."""
    asker = commands.owner_if_possible(user) if os.geteuid() == 0 else user
    found = defaultdict(list)
    for first in range(0, len(jobs), JOBS_PER_CALL):
        ids = ",".join(job.run_id for job in jobs[first : first + JOBS_PER_CALL])
        argv = ["sstat", "-a", "-n", "-P", "--noconvert", "-o", ",".join(FIELDS), "-j", ids]
        for row in cluster.piped(commands.lines(argv, asker), FIELDS, "sstat"):
            if isinstance(row, dict):
                found[values.text(row["JobID"].partition(b".")[0])].append(row)
    return found


def poll(
    commands: Commands, config: Config, jobs: Sequence[Job], recorded: Mapping[str, Record]
) -> dict[str, Usage]:
    """`recorded` has the steps that have ended, which sstat no longer shows."""
    by_user = defaultdict(list)
    for job in jobs:
        # Half a job's usage would read as waste.
        if (job.node_count or 1) == 1 or not config.misses_later_nodes:
            by_user[job.user].append(job)
    usages: dict[str, Usage] = {}
    failure = None
    for user, theirs in by_user.items():
        try:
            rows = running_steps(commands, user, theirs)
        except (SourceError, NotOffered) as error:
            failure = error
            if "Unable to contact" in str(error) or "did not answer" in str(error):
                break  # every other user would wait as long, for the same answer
            continue
        for job in theirs:
            if usage := usage_of(job, rows.get(job.run_id, []), recorded.get(job.attempt), config):
                usages[job.attempt] = usage
    if failure and not usages:
        raise failure
    return usages


def usage_of(job: Job, rows: list[Row], record: Record | None, config: Config) -> Usage | None:
    live = {row["JobID"] for row in rows}
    ended = [
        row
        for row in (record.step_rows if record else ())
        if row["End"].isdigit() and row["JobIDRaw"] not in live
    ]
    # The extern step only holds the allocation, and some releases print nonsense for it.
    rows = [row for row in rows if not row["JobID"].endswith(b".extern")]
    try:
        totals = [values.pairs(row["TRESUsageInTot"]) for row in rows]
        now = [
            steps.parse_step(row, config)._replace(
                start=job.start_time and job.start_time + (job.elapsed_seconds or 0),
                cpu_seconds=values.duration(total.get(b"cpu", b"")),
            )
            for row, total in zip(rows, totals, strict=True)
        ]
        in_use = sum(values.size(total.get(b"mem", b"")) or 0 for total in totals)
        before = [steps.parse_step(row, config) for row in ended]
    except ValueError:
        return None
    usage = steps.add_up(job, now + before, config, UsageSource.SCHEDULER) if now else None
    return usage and replace(
        usage, memory_bytes=in_use or None, measured_seconds=job.elapsed_seconds
    )
