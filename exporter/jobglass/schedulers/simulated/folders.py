"""Writes a job's logs and results as real files, when somebody asks for them."""

import os
import shutil
from pathlib import Path

from jobglass.model import Job, JobFiles
from jobglass.schedulers.simulated import output
from jobglass.schedulers.simulated.edits import write_whole
from jobglass.schedulers.simulated.profile import Habit
from jobglass.schedulers.simulated.run import Run
from jobglass.schedulers.simulated.timeline import Fate

MAX_FOLDERS = 200  # the least lately asked for go, and come back on request


def job_files(root: Path, run: Run, job: Job, habit: Habit, now: int) -> JobFiles:
    folder = root / run.key
    stdout, stderr = f"job-{run.id}.out", f"job-{run.id}.err"
    files = output.results(run, job, habit, now)
    if job.start_time and run.fate is not Fate.LAUNCH_FAILURE:
        files[stdout] = output.stdout(run, job, habit, now).encode()
        files[stderr] = output.stderr(run, job, habit).encode()
    for name, content in files.items():
        write_whole(folder / name, content)
        written = name in (stdout, stderr) or name.startswith("results/")
        modified = min(now, run.end) if written else run.submit
        os.utime(folder / name, (modified, modified))
    os.utime(folder)
    for old in sorted(root.iterdir(), key=lambda path: path.stat().st_mtime_ns)[:-MAX_FOLDERS]:
        shutil.rmtree(old, ignore_errors=True)
    return JobFiles(
        owner=None,
        root=str(folder),
        directory=str(folder),
        stdout=str(folder / stdout),
        stderr=str(folder / stderr),
    )
