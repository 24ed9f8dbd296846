"""A request, as #SBATCH lines."""

import math

from jobglass.model import Job, Request


def directives(job: Job, request: Request) -> list[str]:
    lines = []
    if request.cpus is not None:
        # A job's record has its CPUs in total, and not how they are divided among tasks.
        if (job.node_count or 1) > 1:
            lines.append(f"#SBATCH --ntasks={request.cpus}  # at one CPU a task")
        else:
            lines.append(f"#SBATCH --cpus-per-task={request.cpus}  # for one task; MPI: --ntasks")
    if request.node_memory_bytes is not None:
        mib = max(1, math.ceil(request.node_memory_bytes / (1 << 20)))  # 0 would take all there is
        lines.append(f"#SBATCH --mem={mib}M" if mib % 1024 else f"#SBATCH --mem={mib // 1024}G")
    if request.gpus is not None:
        lines.append(f"#SBATCH --gpus={request.gpus}" if request.gpus else "#SBATCH --gres=none")
    if request.time_limit_seconds is not None:
        hours, minutes = divmod(max(1, math.ceil(request.time_limit_seconds / 60)), 60)
        days, hours = divmod(hours, 24)
        lines.append(f"#SBATCH --time={f'{days}-' if days else ''}{hours:02}:{minutes:02}:00")
    return lines
