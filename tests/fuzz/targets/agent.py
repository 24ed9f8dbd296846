"""The agent's readers. An input is the content of each file of a written cgroup tree and /proc."""

import msgspec

from jobglass.node import procfs
from jobglass.node.exposition import Exposition
from jobglass.node.sampler import Sampler
from tests.fuzz.harness import NEXT, check_metrics, parts
from tests.node import fakes

HOST = {
    "stat": "cpu 10 1 5 900 2 1 1 0\ncpu0 1\ncpu1 1\nbtime 1790000000",
    "loadavg": "0.50 0.40 0.30 1/200 77",
    "meminfo": "MemTotal: 8000 kB\nMemAvailable: 6000 kB",
    "vmstat": "oom_kill 1",
    "7/cmdline": "slurmstepd: [21.batch]",
}


class Kernel:
    def __init__(self, folder):
        self._folder, self._proc = folder, fakes.write(folder / "proc", HOST)
        fakes.process(self._proc, 7, ticks=50, reaped=5, groups="20001", kib=64)
        fakes.v1(folder / "v1", "slurm/uid_1000/job_20", pids=[7])
        job = fakes.v2(folder / "v2", f"{fakes.SCOPE}/s5K1KKYAYG5D00", pids=[7])
        fakes.write(job, {"step_batch/slurm/cgroup.procs": 7})
        fakes.write(folder / "spool", {"active_jobs/22.1/addgrpid": 20001})
        self._files = {p: p.read_bytes() for p in sorted(folder.rglob("*")) if p.is_file()}
        self._seed = NEXT.join(self._files.values())

    def seeds(self):
        return [self._seed]

    def check(self, data):
        for path, content in zip(self._files, parts(data, len(self._files)), strict=True):
            if content != self._files[path]:
                path.write_bytes(content)
                self._files[path] = content
        proc, count = str(self._proc), 0
        for version, spool in (("v1", None), ("v2", self._folder / "spool")):
            sampler = Sampler("n1", self._folder / version, self._proc, spool)
            found = check_metrics(Exposition("lab", "n1", sampler, proc).render().decode())
            count += sum(s.name == "jobglass_job_node_cpu_seconds_total" for s in found)
        try:
            processes = procfs.describe(proc, [7])
        except ValueError:  # the host has no boot time, which the route reports
            return count
        assert msgspec.json.encode(processes)
        return count
