"""The `#BSUB` lines that make a request."""

from math import ceil

from jobglass.model import Job, Request
from jobglass.schedulers.lsf import values
from jobglass.settings import ClusterSettings


def directives(job: Job, request: Request, settings: ClusterSettings) -> list[str]:
    slots, hosts = request.cpus or job.cpus or 1, job.node_count or 1
    lines = []
    if request.cpus is not None:
        lines.append(f"#BSUB -n {request.cpus}")
    memory = request.node_memory_bytes and request.node_memory_bytes * hosts
    if not memory and request.cpus and settings.memory_per == "slot":
        memory = job.memory_bytes  # it would shrink with the slots, so it is restated with them
    if memory:
        parts = {"job": 1, "host": hosts, "slot": slots}[settings.memory_per]
        mebibytes = ceil(memory / parts / values.UNITS["M"])
        amount = f"{mebibytes}MB" if mebibytes % 1024 else f"{mebibytes // 1024}GB"
        lines.append(f'#BSUB -R "rusage[mem={amount}]"')
    if request.gpus:
        lines.append(f'#BSUB -gpu "num={ceil(request.gpus / hosts)}"')
    elif request.gpus == 0:
        lines.append("# Remove the #BSUB -gpu line.")
    if request.time_limit_seconds is not None:
        hours, minutes = divmod(ceil(request.time_limit_seconds / 60), 60)
        lines.append(f"#BSUB -W {hours}:{minutes:02}")
    return lines
