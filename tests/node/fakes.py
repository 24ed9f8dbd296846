"""What the agent's tests share. The cgroup trees and the NVML are written, not recorded."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pynvml

from jobglass.node.exposition import Exposition
from jobglass.node.sampler import Sampler
from tests.support import Prometheus, need, samples
from tests.support.servers import Process

MIB = 2**20
SCOPE = "system.slice/slurmstepd.scope"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{content}\n")
    return folder


def v2(root, path, cpu=12.5, anon=200 * MIB, limit=1024 * MIB, pids=(900001, 900002)):
    return write(
        root / path,
        {
            "cpu.stat": f"usage_usec {int(cpu * 1e6)}\nuser_usec 1\nsystem_usec 1",
            "memory.stat": f"anon {anon}\nfile {70 * MIB}\nshmem {20 * MIB}\nfile_mapped 4\n"
            "anon_thp 8\ninactive_anon 16",
            "memory.max": limit or "max",
            "memory.peak": 900 * MIB,
            "memory.events": "low 0\nmax 7\noom 3\noom_kill 2\noom_group_kill 9",
            "io.stat": "8:0 rbytes=100 wbytes=20 rios=1 dbytes=5\n8:16 rbytes=11 wbytes=2",
            "cgroup.procs": "",
            "step_0/user/task_0/cgroup.procs": "\n".join(map(str, pids)),
        },
    )


def v1(root, path, cpu=12.5, anon=200 * MIB, limit=1024 * MIB, pids=(900001, 900002)):
    """The same figures as `v2` gives."""
    processes = {"cgroup.procs": "", "step_0/task_0/cgroup.procs": "\n".join(map(str, pids))}
    write(root / "cpu,cpuacct" / path, {"cpuacct.usage": int(cpu * 1e9), **processes})
    traffic = "8:0 Read 100\n8:0 Write 20\n8:0 Total 120\n8:16 Read 11\n8:16 Write 2\nTotal 133"
    write(root / "blkio" / path, {"blkio.throttle.io_service_bytes_recursive": traffic})
    return write(
        root / "memory" / path,
        {
            "memory.stat": f"cache 0\nrss 0\nshmem 0\ntotal_cache {70 * MIB}\n"
            f"total_rss_huge 8\ntotal_rss {anon}\ntotal_shmem {20 * MIB}",
            "memory.limit_in_bytes": limit or 9223372036854771712,
            "memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 2",
            **processes,
        },
    )


def process(proc, pid, *, parent=1, ticks=0, reaped=0, groups="", kib=0, name="work", start=100):
    stat = f"{pid} ({name}) S {parent} 0 0 0 -1 0 0 0 0 0 {ticks} 0 {reaped} 0 20 0 3 0 {start} 0 0"
    status = f"Name:\twork\nGroups:\t100 {groups} \nRssAnon:\t {kib} kB\nRssFile:\t 99 kB"
    return write(proc / str(pid), {"stat": stat, "status": status})


def exposition(root, *, node="n1", proc=Path("/proc"), spool=None, **options):
    return Exposition("lab", node, Sampler(node, root, proc, spool), str(proc), **options)


class Scrape:
    def __init__(self, page):
        self.text = page if isinstance(page, str) else page.render().decode()

    def by(self, metric, label="run_id", **labels):
        return {s.labels[label]: s.value for s in samples(self.text, metric.name, **labels)}

    def one(self, metric, **labels):
        (sample,) = samples(self.text, metric.name, **labels)
        return sample.value


class Agent(Process):
    """A real `jobglass node`."""

    def __init__(self, folder, cgroup_root, *options, node="n1", port=None):
        super().__init__(folder, port)
        self.argv = [sys.executable, "-m", "jobglass", "node", "--cluster", "lab", "--node", node]
        self.argv += ["--listen", self.address, "--cgroup-root", cgroup_root, *options]

    def scrape(self):
        return Scrape(self.http.get(f"{self.url}/metrics", timeout=30).text)


def prometheus_holding(folder, lines):
    """A real Prometheus whose history is these lines of `series value time`."""
    (folder / "history").write_text("".join(lines) + "# EOF\n")
    command = [need("promtool", "prometheus"), "tsdb", "create-blocks-from", "openmetrics"]
    subprocess.run([*command, folder / "history", folder / "tsdb"], check=True, capture_output=True)
    server = Prometheus(folder)
    server.argv.append("--storage.tsdb.retention.time=100y")
    return server


def gpu(uuid, memory=None, **readings):
    """A device whose processes hold this memory. A reading can be an exception, to raise."""
    unsupported = pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
    usual = {"use": 80, "milliwatts": 300_000, "slices": None, "use_by_pid": unsupported}
    return SimpleNamespace(uuid=uuid, memory=memory or {}, **usual | readings)


def _give(value):
    if isinstance(value, Exception):
        raise value
    return value


class FakeNvml:
    """The calls that the agent makes. Constants and errors are the real library's."""

    def __init__(self, *gpus, start=None):
        self.gpus, self.start = list(gpus), start

    def __getattr__(self, name):
        assert name.startswith("NVML"), name
        return getattr(pynvml, name)

    def nvmlInit(self):
        _give(self.start)

    def nvmlDeviceGetCount(self):
        return len(self.gpus)

    def nvmlDeviceGetHandleByIndex(self, index):
        return _give(self.gpus[index])

    def nvmlDeviceGetUUID(self, device):
        return device.uuid

    def nvmlDeviceGetMigMode(self, device):
        if device.slices is None:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return [1, 1]

    def nvmlDeviceGetMaxMigDeviceCount(self, device):
        return 7

    def nvmlDeviceGetMigDeviceHandleByIndex(self, device, index):
        if index not in device.slices:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
        return device.slices[index]

    def nvmlDeviceGetComputeRunningProcesses(self, device):
        held = _give(device.memory).items()
        return [SimpleNamespace(pid=pid, usedGpuMemory=size) for pid, size in held]

    def nvmlDeviceGetMPSComputeRunningProcesses(self, device):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)

    def nvmlDeviceGetGraphicsRunningProcesses(self, device):
        return [SimpleNamespace(pid=1, usedGpuMemory=MIB)]  # a display server

    def nvmlDeviceGetMemoryInfo(self, device):
        return SimpleNamespace(total=80_000 * MIB)

    def nvmlDeviceGetUtilizationRates(self, device):
        return SimpleNamespace(gpu=_give(device.use))

    def nvmlDeviceGetPowerUsage(self, device):
        return _give(device.milliwatts)

    def nvmlDeviceGetProcessUtilization(self, device, since):
        return [SimpleNamespace(pid=p, smUtil=use) for p, use in _give(device.use_by_pid).items()]
