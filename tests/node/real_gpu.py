"""Compares the agent with nvidia-smi under a real load: `python tests/node/real_gpu.py`.

It needs one otherwise idle NVIDIA GPU and PyTorch, so it is run by hand. The processes are real;
their cgroups are plain folders in Slurm's layout.
"""

import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

ADDRESS = "127.0.0.1:23751"
# Holds some GiB, and keeps the GPU busy for the share of each 50 ms that a file names.
LOAD = """
import sys, time, torch
from pathlib import Path
held = torch.empty(int(sys.argv[1]) << 30, dtype=torch.uint8, device="cuda")
matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
(matrix @ matrix).sum().item()
print("ready", flush=True)
while True:
    start, duty = time.monotonic(), float(Path(sys.argv[2]).read_text() or 0)
    while time.monotonic() - start < 0.05 * duty:
        matrix @ matrix
        torch.cuda.synchronize()
    time.sleep(max(0, 0.05 - (time.monotonic() - start)))
"""


def smi(query):
    command = ["nvidia-smi", query, "--format=csv,noheader,nounits"]
    return [line.split(", ") for line in subprocess.check_output(command, text=True).splitlines()]


def scrape():
    with urllib.request.urlopen(f"http://{ADDRESS}/metrics") as reply:
        families = text_string_to_metric_families(reply.read().decode())
    return {
        (sample.labels["run_id"], sample.name.removeprefix("jobglass_job_")): sample.value
        for family in families
        for sample in family.samples
        if "_gpu_" in sample.name
    }


def compare(title, pids):
    time.sleep(5)
    seen, first = defaultdict(list), scrape()
    for _ in range(12):
        time.sleep(1)
        for key, value in (last := scrape()).items():
            seen[key].append(value)
        use, watts = smi("--query-gpu=utilization.gpu,power.draw")[0]
        seen["nvidia-smi", "use"].append(float(use) / 100)
        seen["nvidia-smi", "watts"].append(float(watts))
    print(f"\n{title}")
    for (who, name), values in sorted(seen.items()):
        if not name.endswith(("_total", "capacity_bytes")):
            mean = statistics.fmean(values) / (2**20 if name.endswith("bytes") else 1)
            print(f"  {who:10} {name.replace('bytes', 'MiB'):28} {mean:10.2f}")
    for run_id in pids:
        keys = [(run_id, f"node_gpu_{kind}_seconds_total") for kind in ("busy", "watched")]
        busy, watched = (last[key] - first[key] for key in keys)
        print(f"  {run_id:10} {'busy / watched':28} {busy / watched:10.2f}")
    names = {str(pid): run_id for run_id, pid in pids.items()}
    for pid, memory in smi("--query-compute-apps=pid,used_memory"):
        print(f"  nvidia-smi MiB of job {names.get(pid, '?'):17} {float(memory):10.2f}")


def main(folder, children):
    def start(*argv):
        child = children.enter_context(subprocess.Popen(argv, stdout=subprocess.PIPE))
        children.callback(child.terminate)
        return child

    pids = {}

    def job(run_id, child):
        cgroup = folder / f"system.slice/slurmstepd.scope/job_{run_id}"
        cgroup.mkdir(parents=True)
        (cgroup / "cgroup.procs").write_text(f"{child.pid}\n")
        (cgroup / "cpu.stat").write_text("usage_usec 0\n")
        (cgroup / "memory.stat").write_text("anon 0\n")
        pids[run_id] = child.pid

    def load(run_id, gibibytes, duty):
        (folder / run_id).write_text(str(duty))
        job(run_id, child := start(sys.executable, "-c", LOAD, str(gibibytes), folder / run_id))
        child.stdout.readline()

    print(*smi("--query-gpu=name,driver_version,mig.mode.current")[0], sep=", ")
    options = ["--cluster", "check", "--listen", ADDRESS, "--cgroup-root", folder]
    agent = start(sys.executable, "-m", "jobglass", "node", *options)
    job("2", start("sleep", "600"))
    load("1", 4, 1)
    compare("Job 1 is busy; job 2 uses no GPU", pids)
    (folder / "1").write_text("0.5")
    compare("Job 1 is busy half the time", pids)
    load("3", 2, 0)
    compare("Job 3 holds memory on the same GPU, and is idle", pids)
    (folder / "1").write_text("0")
    compare("Both are idle", pids)
    status = Path(f"/proc/{agent.pid}/status").read_text().splitlines()
    print("\nThe agent:", *(" ".join(line.split()) for line in status if "Rss" in line))
    with urllib.request.urlopen(f"http://{ADDRESS}/metrics") as reply:
        lines = reply.read().decode().splitlines()
    print(*(line for line in lines if line.startswith("jobglass_agent_")), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        main(Path(temporary), stack)
