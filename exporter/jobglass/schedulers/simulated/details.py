"""One simulated job in depth: its other fields, its steps, and the files that its node keeps."""

from msgspec.structs import replace

from jobglass.model import Detail, ExitReason, Job, State, Task
from jobglass.model.hosts import expand_hosts
from jobglass.schedulers.protocol import ReadTaskFile
from jobglass.schedulers.simulated import output
from jobglass.schedulers.simulated.profile import Habit
from jobglass.schedulers.simulated.run import Run
from jobglass.schedulers.simulated.words import EXPLANATIONS

_STAGE_SECONDS = 20
_SECTIONS = ("summary", "configuration", "environment", "trace")  # each is a file on the node


def details(run: Run, job: Job, habit: Habit) -> list[Detail]:
    usage = job.usage
    public = {
        ("general", "Simulated"): "yes: this job never ran",
        ("general", "SubmitHost"): f"login{1 + run.dice[10] % 2}",
        ("general", "Department"): job.department,
        ("general", "Requeue"): "allowed",
        ("general", "Restarts"): run.restarts,
        ("general", "TimeLimit"): output.clock_time(run.limit),
        ("general", "Licences"): job.licences,
        ("usage", "CpuTime"): usage and output.clock_time(int(usage.cpu_seconds or 0)),
        ("usage", "PeakMemory"): usage and f"{(usage.peak_memory_bytes or 0) >> 20}M",
        ("scheduling", "Priority"): job.priority,
        ("scheduling", "Dependency"): job.dependency,
        ("scheduling", "Message"): EXPLANATIONS.get(job.native_reason or ""),
    }
    private = {"Command": job.command, "WorkDir": job.work_dir, "Module": habit.program}
    return [
        *(Detail(*key, str(value), False) for key, value in public.items() if value is not None),
        *(Detail("general", name, str(value)) for name, value in private.items()),
    ]


def steps(job: Job, habit: Habit) -> list[Task]:
    """The script, a short copy of its input, and the program itself."""
    if job.start_time is None:
        return []
    first_node = expand_hosts(job.nodes)[0]
    whole = Task(
        task_id="script",
        kind="step",
        name=f"{job.name}.sh",
        state=job.state,
        native_state=job.native_state,
        exit_code=job.exit_code,
        start_time=job.start_time,
        end_time=job.end_time,
        time_limit_seconds=job.time_limit_seconds,
        cpus=job.cpus,
        memory_bytes=job.memory_bytes,
        nodes=first_node,
        exclusive=job.exclusive,
        command=f"bash {job.name}.sh",
        message=job.message,
    )
    if job.exit_reason is ExitReason.LAUNCH_FAILURE:
        return [whole]
    staged = job.start_time + min(_STAGE_SECONDS, job.elapsed_seconds or 0)
    stage = replace(
        whole,
        task_id="0",
        name="stage-in",
        state=State.COMPLETED,
        native_state=State.COMPLETED.name,
        exit_code=0,
        end_time=staged,
        cpus=1,
        command="cp -r input /scratch",
        message=None,
    )
    program = replace(
        whole,
        task_id="1",
        name=habit.program.partition("-")[0],
        start_time=staged,
        nodes=job.nodes,
        usage=job.usage,
        command=output.command(job, habit),
    )
    return [whole, stage, program]


def first_pid(run: Run) -> int:
    return 2000 + int.from_bytes(run.dice[11:13]) * 16


def task_file(run: Run, job: Job, habit: Habit, name: str) -> bytes | None:
    """One of the files that a node keeps about a job, as lines of name=value."""
    pid, hosts = first_pid(run), expand_hosts(job.nodes)
    slots = (job.cpus or 1) // len(hosts)
    started, ended = output.stamp(run.start), job.end_time and output.stamp(job.end_time)
    files: dict[str, dict[str, object]] = {
        "summary": {
            "Job process id": pid + 1,
            "Shepherd process id": pid,
            "Additional group id": 20_000 + run.id % 100,
            "Parallel host file": ", ".join(f"{host} {slots}" for host in hosts),
        },
        "configuration": {
            "job_name": job.name,
            "job_owner": job.user,
            "queue": job.queue,
            "cwd": job.work_dir,
            "shell_path": "/bin/bash",
            "slots": job.cpus,
            "wall_limit": run.limit,
        },
        "environment": {
            "HOME": f"/home/{job.user}",
            "LOADEDMODULES": habit.program.replace("-", "/"),
            "OMP_NUM_THREADS": slots,
            "PATH": f"/opt/{habit.program}/bin:/usr/bin:/bin",
            "SIM_JOB_ID": job.job_id,
            "TRACKER_API_TOKEN": "simulated-and-of-no-use",
        },
        "trace": {
            "1": f"{started} shepherd {pid} started",
            "2": f"{started} forked the job as process {pid + 1}",
            "3": ended and f"{ended} the job ended: {job.native_state}",
        },
    }
    if name not in files:
        return None
    return "".join(f"{key}={value}\n" for key, value in files[name].items() if value).encode()


def task_details(job: Job, task: Task | None, read: ReadTaskFile) -> list[Detail]:
    """Of one step, or with none, of the job itself."""
    subject = task or job
    summary = {"Exit status": subject.exit_code, "Error": subject.message}
    found = [Detail("summary", "State", subject.native_state, False)]
    found += [Detail("summary", name, str(v)) for name, v in summary.items() if v is not None]
    for node in expand_hosts(job.nodes)[:1]:
        for section in _SECTIONS:
            for line in (read(node, f"{job.attempt}/{section}") or b"").decode().splitlines():
                name, _, value = line.partition("=")
                found.append(Detail(section, name, value))
    return found
