"""Where a job's output goes, by the rules of sbatch's filename patterns."""

import posixpath
import re
from collections.abc import Callable

from jobglass.model import Job, JobFiles
from jobglass.model.hosts import expand_hosts

_NO_TASK = "4294967294"  # what %a gives outside an array
_MAX_WIDTH = 10


def job_files(job: Job, host_name: Callable[[str], str]) -> JobFiles:
    directory = job.work_dir if job.work_dir and job.work_dir.startswith("/") else None
    if job.array_index and not job.array_index.isdigit():  # a range has no log of its own
        return JobFiles(owner=job.user, directory=directory)

    def locate(pattern: str) -> str | None:
        path = posixpath.join(directory or "", expand(pattern, job, host_name))
        return path if path.startswith("/") else None

    default = "slurm-%A_%a.out" if job.array_index else "slurm-%j.out"
    stdout = locate(job.stdout_path or default)
    stderr = locate(job.stderr_path) if job.stderr_path else stdout
    return JobFiles(owner=job.user, directory=directory, stdout=stdout, stderr=stderr)


def expand(pattern: str, job: Job, host_name: Callable[[str], str]) -> str:
    if "\\" in pattern:  # a backslash anywhere turns expansion off, and is itself dropped
        return re.sub(r"\\(.?)", r"\1", pattern)
    task = job.array_index or _NO_TASK
    numbers = {
        "j": job.run_id,
        "J": job.run_id,
        "A": job.array_id if job.array_index and job.array_id else job.run_id,
        "a": task,
        "b": task[-1],
        "n": "0",
        "t": "0",
    }
    words = {"%": "%", "u": job.user, "x": job.name, "s": "batch"}

    def substitute(match: re.Match[str]) -> str:
        width, letter = match.groups()
        if letter in numbers:
            return numbers[letter].zfill(min(int(width or 0), _MAX_WIDTH))
        if letter == "N" and (nodes := expand_hosts(job.nodes)):
            return host_name(nodes[0])
        return words.get(letter, match[0])

    return re.sub(r"%([0-9]{0,4})(.)", substitute, pattern)
