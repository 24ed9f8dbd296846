"""The `#$` lines that make a request."""

from math import ceil

from jobglass.model import Job, Request
from jobglass.schedulers.gridengine import resources, values
from jobglass.schedulers.gridengine.resources import Complexes


def directives(job: Job, request: Request, complexes: Complexes) -> list[str]:
    slots, hosts = request.cpus or job.cpus or 1, job.node_count or 1

    def each(total: int, name: str, otherwise: str) -> float:
        counted = complexes.consumables.get(name, otherwise)
        return total / {"JOB": 1, "HOST": hosts}.get(counted, slots)

    lines = []
    if request.cpus is not None:
        lines.append(f"#$ -pe {job.parallel_environment or 'smp'} {request.cpus}")
    # Memory that is asked for by slot would shrink with the slots, so it is restated with them.
    memory = request.node_memory_bytes and request.node_memory_bytes * hosts
    if memory := memory or (request.cpus and job.memory_bytes):
        name = resources.memory_name(complexes)
        mebibytes = ceil(each(memory, name, "YES") / 2**20)
        amount = f"{mebibytes}M" if mebibytes % 1024 else f"{mebibytes // 1024}G"
        lines.append(f"#$ -l {name}={amount}")
    if request.gpus is not None:
        name = resources.gpu_name(complexes) or "gpu"
        lines.append(f"#$ -l {name}={each(request.gpus, name, 'JOB'):g}")
    if request.time_limit_seconds is not None:
        lines.append(f"#$ -l h_rt={values.clock(request.time_limit_seconds)}")
    return lines
