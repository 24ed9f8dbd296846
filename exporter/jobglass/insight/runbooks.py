"""What each alert means and what to do about it, for someone who does not know the scheduler.

The server shows these at /runbooks, alerts quote them, and docs/runbooks.md is made from them.
Text between backquotes is code.
"""

from typing import NamedTuple


class Runbook(NamedTuple):
    meaning: str
    steps: tuple[str, ...]
    settings: tuple[str, ...] = ()  # below `alerts`


RUNBOOKS = {
    "JobglassJobIdle": Runbook(
        "A running job has used almost no CPU for a while. It holds resources that others could"
        " use.",
        (
            "Open the job and read the end of its log. It may wait for input, a licence, a lock or"
            " a process that has died.",
            "Look at its processes. State `D` on several jobs at once points to a file system, not"
            " to the jobs.",
            "If it is a forgotten interactive session, ask its owner to end it.",
        ),
        ("job_grace", "idle_below", "idle_for"),
    ),
    "JobglassJobLowCpuEfficiency": Runbook(
        "A running job keeps few of its CPUs busy. Idle jobs, and jobs that keep their GPUs busy,"
        " are left out.",
        (
            "Open the job's CPU graph. A flat line at one CPU means that the program is serial, or"
            " was not told how many threads to use.",
            "If only the first node is busy, the program was started without the parallel"
            " launcher.",
            "Send the owner the job's verdict, which says what to request next time.",
        ),
        ("job_grace", "cpu_below", "efficiency_for"),
    ),
    "JobglassJobLowMemoryEfficiency": Runbook(
        "A running job has never used more than a small part of its memory, and much lies unused.",
        (
            "Compare it with the job's earlier runs: some programs need their memory only at the"
            " end.",
            "If those peaked low too, send the owner the request that the verdict suggests.",
            "If many users appear, the queue's default memory is too large.",
        ),
        ("job_grace", "memory_below", "memory_unused_gb", "efficiency_for"),
    ),
    "JobglassJobLowGpuEfficiency": Runbook(
        "A running job keeps its GPUs busy for little of the time.",
        (
            "Open the job's GPU graphs. With no GPU memory in use, the program never found the GPU:"
            " look for a fallback to the CPU in its log.",
            "If one GPU of several works, it should ask for one.",
            "If use comes in bursts while the CPUs are full, it needs more CPUs or quicker input.",
        ),
        ("job_grace", "gpu_below", "efficiency_for"),
    ),
    "JobglassJobMemoryNearLimit": Runbook(
        "A running job uses nearly all the memory that it was given, in total or on one node, and"
        " may soon be killed.",
        (
            "Open the job's memory graph. If it still climbs, tell the owner now, so that they can"
            " save its state.",
            "If it is flat, the job may finish. The next run should ask for more.",
        ),
        ("job_grace", "memory_near_limit", "memory_near_limit_for"),
    ),
    "JobglassDependencyNeverMet": Runbook(
        "Jobs wait for another job that ended the wrong way. They will never start.",
        (
            "Open a waiting job and follow the link to its parent, to see why that one failed.",
            "The owner should cancel the waiting jobs, mend the parent and submit the chain again.",
        ),
        ("dependency_for",),
    ),
    "JobglassFailureSurge": Runbook(
        "An unusual share of the jobs that ended in the last hour failed.",
        (
            "Open the failed jobs. If they are one user's, it is probably one broken script or"
            " array: tell that user.",
            "If they are many users', look on the cluster dashboard for a node that fails most of"
            " its jobs, and close it to new jobs.",
            "If no node stands out, read a few error logs for a shared cause: a full file system, a"
            " licence server, or changed software.",
        ),
        ("failure_ratio", "failure_min_jobs", "failure_for"),
    ),
    "JobglassBacklogGrowing": Runbook(
        "Many more jobs are pending than an hour ago.",
        (
            "Open the pending jobs and read their reasons. One user's large array, held back by a"
            " limit, needs no action.",
            "If jobs wait for resources while nodes are idle, look for closed nodes, a closed"
            " queue or a reservation.",
            "If the cluster is full, this is demand: the scheduling dashboard shows the waits.",
        ),
        ("backlog_growth", "backlog_min_jobs", "backlog_for"),
    ),
    "JobglassNodesDown": Runbook(
        "The scheduler reports nodes as down. Nodes that are drained or powered off on purpose do"
        " not count.",
        (
            "Read each node's reason on the cluster dashboard.",
            "If the host answers, restart its scheduler daemon and read that daemon's log.",
            "If many went at once, suspect their rack, switch or power.",
        ),
        ("nodes_down", "nodes_down_for"),
    ),
    "JobglassDataStale": Runbook(
        "jobglass has not been able to list a cluster's jobs. Dashboards and the other alerts show"
        " the last good listing.",
        (
            "Read the source's error on the cluster dashboard, or run `jobglass doctor`.",
            "Run the scheduler's own listing command as the server's account. If that fails too,"
            " the scheduler's manager is down, and users are affected.",
            "If it works but slowly, raise the cluster's `timeout`.",
        ),
        ("stale_after",),
    ),
    "JobglassUsageUnreported": Runbook(
        "Many running jobs have no usage figures, so the efficiency alerts cannot see them.",
        (
            "If the `usage` source is down, the server cannot query Prometheus: read its error.",
            "In Prometheus, look for agents that are down, and for"
            " `jobglass_agent_source_up == 0`.",
            "Check that each agent's `--cluster` and `--node` are the names that the server shows.",
            "A job is reported only when all its nodes are. With Slurm, set `PrologFlags=Contain`,"
            " so that a job has a cgroup on nodes where it runs no step.",
        ),
        ("job_grace", "unreported_ratio", "unreported_for"),
    ),
    "JobglassUserWaste": Runbook(
        "One user's jobs that ended in the last day left many CPU hours unused. This catches jobs"
        " too short for the other alerts.",
        (
            "Open the efficiency dashboard, which ranks that user's jobs by waste.",
            "Open the worst, and send its owner the request that the verdict suggests.",
        ),
        ("user_waste_cpu_hours", "waste_for"),
    ),
    "JobglassProjectWaste": Runbook(
        "One project's jobs that ended in the last day left many CPU hours unused.",
        (
            "Open the efficiency dashboard, which ranks that project's users and jobs by waste.",
            "If several users waste alike, they probably share a script: tell the project's lead.",
        ),
        ("project_waste_cpu_hours", "waste_for"),
    ),
    "JobglassServerDown": Runbook(
        "Prometheus has no metrics from any jobglass server, so no other alert here can fire.",
        (
            "Check the service with `systemctl status jobglass`, and read its log.",
            "If it runs, read the scrape's error on Prometheus's targets page.",
        ),
        ("stale_after",),
    ),
}
