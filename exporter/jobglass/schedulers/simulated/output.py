"""A simulated job's script, and what it has printed and written by a given time."""

import json
import time
from collections.abc import Iterator

from jobglass.model import Job, Request, State
from jobglass.model.hosts import expand_hosts
from jobglass.schedulers.simulated.dice import pick, throw
from jobglass.schedulers.simulated.profile import Habit
from jobglass.schedulers.simulated.profiles import IDLE
from jobglass.schedulers.simulated.run import Run
from jobglass.schedulers.simulated.timeline import Fate
from jobglass.schedulers.simulated.words import ERRORS

_MAX_STEPS = 1500  # of a whole run: more than one page of the log panel


def stamp(moment: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def clock_time(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def directives(request: Request) -> list[str]:
    memory, limit = request.node_memory_bytes, request.time_limit_seconds
    options = {
        "cpus": request.cpus,
        "memory-per-node": memory and _size(memory),
        "gpus": request.gpus,
        "time": limit and clock_time(limit),
    }
    return [f"#SIM --{name}={value}" for name, value in options.items() if value is not None]


def _size(size: int) -> str:
    mebibytes = -(-size >> 20)
    return f"{mebibytes}M" if mebibytes % 1024 else f"{mebibytes // 1024}G"


def command(job: Job, habit: Habit) -> str:
    program = habit.program.partition("-")[0]
    threads = (job.cpus or 1) // (job.node_count or 1)
    launcher = "mpirun " if (job.node_count or 1) > 1 else ""
    return f"{launcher}{program} --threads {threads} --input input/sample.dat --out results"


def script(job: Job, habit: Habit) -> str:
    request = Request(
        cpus=job.cpus,
        node_memory_bytes=(job.memory_bytes or 0) // (job.node_count or 1),
        gpus=job.gpus or None,
        time_limit_seconds=job.time_limit_seconds,
    )
    options = {
        "name": job.name,
        "queue": job.queue,
        "project": job.project,
        "nodes": job.node_count,
        "licences": job.licences,
        "dependency": job.dependency,
    }
    header = [f"#SIM --{name}={value}" for name, value in options.items() if value]
    lines = [
        "#!/bin/bash",
        "# A simulated job: nothing here has really run.",
        *header,
        *directives(request),
        "set -euo pipefail",
        f"module load {habit.program.replace('-', '/')}",
        "",
        "if [ -f results/checkpoint.bin ]; then",
        '    echo "Resuming from the last checkpoint"',
        "fi",
        command(job, habit),
        "summarise results > results/summary.json",
    ]
    return "\n".join(lines) + "\n"


def _steps(run: Run, habit: Habit, now: int) -> Iterator[tuple[int, int, float]]:
    """The number, time and residual of each step so far."""
    if habit.style is IDLE:
        return
    pace = max(20, run.length // _MAX_STEPS)
    for step, moment in enumerate(range(run.start + pace, min(now, run.end), pace), 1):
        if step > 2 * _MAX_STEPS:
            return
        if run.state(moment) is State.RUNNING:
            yield step, moment, (1 + run.dice[step % 32] / 1000) / step**1.5


def stdout(run: Run, job: Job, habit: Habit, now: int) -> str:
    lines = [
        f"{stamp(run.start)} Simulated job {job.job_id} starts on {job.nodes}",
        f"{stamp(run.start)} {habit.program}: {job.cpus} CPUs, {job.gpus} GPUs",
    ]
    if run.restarts:
        lines.append(f"{stamp(run.start)} Resuming from the last checkpoint")
    if habit.style is IDLE:
        lines.append(f"{stamp(run.start)} Ready, and waiting for a connection")
    for step, moment, residual in _steps(run, habit, now):
        lines.append(f"{stamp(moment)} step {step:4}  residual {residual:.3e}")
        if step % 50 == 0:
            lines.append(f"{stamp(moment)} wrote results/checkpoint.bin")
    if job.state is State.COMPLETED:
        lines.append(f"{stamp(run.end)} Finished after {clock_time(job.elapsed_seconds or 0)}")
    return "\n".join(lines) + "\n"


def stderr(run: Run, job: Job, habit: Habit) -> str:
    program = habit.program.partition("-")[0]
    lines = [f"{program}: warning: no settings file, so the defaults apply"]
    if job.ended:
        lines += _last_words(run, job, program)
    return "\n".join(lines) + "\n"


def _last_words(run: Run, job: Job, program: str) -> list[str]:
    stopped = f"simd: job {job.job_id} on {expand_hosts(job.nodes)[0]} stopped at {stamp(run.end)}"
    match run.fate:
        case Fate.ERROR:
            return [f"{program}: giving up at this step", pick(run.dice[9], ERRORS)[1]]
        case Fate.OUT_OF_MEMORY:
            return [f"job.sh: Killed  {program}", f"{stopped}: it ran out of memory"]
        case Fate.TIMEOUT:
            return [f"{stopped}: it reached its time limit"]
        case Fate.CRASH if not run.signal:
            cause = "Bus error" if job.signal == 7 else "Segmentation fault"
            return [f"job.sh: {cause} (core dumped)  {program}"]
        case Fate.PREEMPTED | Fate.REQUEUED_PREEMPTED:
            return [f"{stopped}: it was preempted"]
        case Fate.CANCELLED | Fate.KILLED | Fate.REQUEUED | Fate.CRASH:
            return [f"{stopped}: on request"]
    return []  # a node that fails has no time to say so


def results(run: Run, job: Job, habit: Habit, now: int) -> dict[str, bytes]:
    """Files by their path in the job's folder."""
    files = {
        f"{job.name}.sh": script(job, habit),
        ".settings": f"threads={job.cpus}\n",
        "input/sample.dat": "".join(f"{row} {die}\n" for row, die in enumerate(run.dice)),
    }
    if steps := list(_steps(run, habit, now)):
        rows = (f"{step},{stamp(moment)},{residual:.6e}\n" for step, moment, residual in steps)
        files["results/residuals.csv"] = "step,time,residual\n" + "".join(rows)
    if job.state is State.COMPLETED:
        summary = {"job": job.job_id, "steps": len(steps), "simulated": True}
        files["results/summary.json"] = json.dumps(summary, indent=2) + "\n"
    encoded = {name: text.encode() for name, text in files.items()}
    if len(steps) >= 50:
        encoded["results/checkpoint.bin"] = throw(run.key) * 512
    return encoded
