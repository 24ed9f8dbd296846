"""The cost of a real `jobglass node`: `python -m tests.benchmarks.agent`."""

import os
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import click
import psutil

from tests.benchmarks.measure import Client, cpu_seconds, peak_megabytes, print_table
from tests.node.fakes import SCOPE, Agent, v1, v2, write

BUDGET = {"CPU for a scrape (ms)": 30, "Peak memory (MB)": 35}
MOUNT = Path("/sys/fs/cgroup")


def files_v1(root, jobs, _):
    for job in range(jobs):
        v1(root, f"slurm/uid_{job % 16}/job_{job}")


def files_v2(root, jobs, _):
    for job in range(jobs):
        folder = v2(root, f"{SCOPE}/job_{job}")
        for leaf in ("step_0/slurm", "step_extern/slurm", "step_extern/user/task_0"):
            write(folder / leaf, {"cgroup.procs": 900003})
        for parent in ("step_0", "step_0/user", "step_extern", "step_extern/user"):
            write(folder / parent, {"cgroup.procs": ""})


def kernel_v1(root, jobs, stack):
    """Real cgroups with a process in each, all below one folder that is removed afterwards."""

    def make(folder):
        if not folder.exists():
            make(folder.parent)
            folder.mkdir()
            stack.callback(folder.rmdir)
        return folder

    tops = [
        MOUNT / name / f"jobglass-bench-{os.getpid()}" for name in ("cpuacct", "memory", "freezer")
    ]
    for top in tops:
        (root / top.parent.name).symlink_to(make(top))
    for job in range(jobs):
        leaves = [make(top / f"slurm/uid_{job % 16}/job_{job}/step_batch/task_0") for top in tops]
        child = stack.enter_context(subprocess.Popen(["sleep", "600"]))
        stack.callback(child.kill)
        for leaf in leaves:
            (leaf / "cgroup.procs").write_text(str(child.pid))


def measure(build, jobs, scrapes):
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        build(Path(name), jobs, stack)
        agent = stack.enter_context(Agent(name, name))
        assert agent.scrape().text.count("jobglass_job_node_cpu_seconds_total{") == jobs
        processes, client = [psutil.Process(agent.process.pid)], Client(agent.url)
        began = cpu_seconds(processes)
        for _ in range(scrapes):
            client.milliseconds("/metrics")
        scraped = cpu_seconds(processes)
        time.sleep(20)
        return {
            "CPU for a scrape (ms)": 1000 * (scraped - began) / scrapes,
            "CPU between scrapes (ms a second)": 1000 * (cpu_seconds(processes) - scraped) / 20,
            "Peak memory (MB)": peak_megabytes(processes),
        }


@click.command(help=__doc__)
@click.option("--jobs", default=128)
@click.option("--scrapes", default=200)
@click.option("--kernel", is_flag=True, help="Also on real cgroups. Needs root and cgroup v1.")
def main(jobs, scrapes, kernel):
    trees = {"v1, in files": files_v1, "v2, in files": files_v2}
    if kernel:
        trees["v1, in the kernel"] = kernel_v1
    results = {title: measure(build, jobs, scrapes) for title, build in trees.items()}
    print_table(results | {"Budget at 128 jobs": BUDGET})
    if jobs <= 128 and any(r[row] > most for r in results.values() for row, most in BUDGET.items()):
        raise click.ClickException("over budget")


if __name__ == "__main__":
    main()
