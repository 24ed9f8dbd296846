"""The table of schedulers. A package is imported only when a cluster uses it."""

from pkgutil import resolve_name

from jobglass.schedulers.protocol import Context, Scheduler

SCHEDULERS = {
    "slurm": "jobglass.schedulers.slurm:Slurm",
    "gridengine": "jobglass.schedulers.gridengine:GridEngine",
    "lsf": "jobglass.schedulers.lsf:Lsf",
    "hpcpack": "jobglass.schedulers.hpcpack:HpcPack",
    "yarn": "jobglass.schedulers.yarn:Yarn",
    "simulated": "jobglass.schedulers.simulated:Simulated",
}


def scheduler_class(name: str) -> type[Scheduler]:
    found: type[Scheduler] = resolve_name(SCHEDULERS[name])
    return found


def make_scheduler(context: Context) -> Scheduler:
    return scheduler_class(context.cluster.scheduler)(context)


def detect_schedulers() -> list[str]:
    return [name for name in SCHEDULERS if scheduler_class(name).detect()]
