"""Shares out each GPU's figures among the jobs whose processes run on it."""

import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jobglass.node.kernel import Faults
from jobglass.node.nvml import Device, Nvml
from jobglass.node.sampler import Run, Sampler

log = logging.getLogger(__name__)

# A driver call that has not returned by then has hung, and the last figures are withdrawn.
HUNG_SECONDS = 20
LOOK_AGAIN_SECONDS = 60  # for a driver that is loaded after the agent starts


class Share(NamedTuple):
    """One job's part of one device."""

    use: float | None = None
    memory: int | None = None
    capacity: int | None = None
    watts: float | None = None


class JobGpus(NamedTuple):
    shares: Mapping[str, Share] = {}  # by UUID, for every device that it has ever used
    known: bool = False  # whether the last sample could tell how busy it was
    busy_seconds: float = 0
    watched_seconds: float = 0
    peak_memory: int | None = None


class Gpus:
    """`sample` runs in a thread of its own, so that a hung driver cannot stop a scrape."""

    def __init__(
        self,
        library: Any,
        sampler: Sampler,
        interval: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.faults = Faults()
        self._present: bool | None = None  # whether the host has a driver, once that is known
        self._nvml = Nvml(library, self.faults)
        self._sampler = sampler
        self._clock = clock
        self._patience = interval + HUNG_SECONDS
        self._owners: dict[int, Run | None] = {}
        self._jobs: dict[Run, JobGpus] = {}
        self._up: bool | None = None
        self._looked = clock()
        self._sampled: float | None = None

    def latest(self) -> tuple[bool | None, Mapping[Run, JobGpus]]:
        """Whether every device answered (None without a driver), and each job's figures."""
        if self._present is False:
            return None, {}
        if self._clock() - (self._sampled or self._looked) > self._patience:
            return False, {}
        return self._up, self._jobs

    def sample(self) -> None:
        overdue = self._clock() - self._looked >= LOOK_AGAIN_SECONDS
        if self._present is None or (overdue and not self._present):
            self._looked = self._clock()
            self._present = self._nvml.installed()
        if not self._present:
            return
        self.faults.clean = True
        devices = self._nvml.devices()
        self._find_owners({pid for device in devices for pid in device.memory_by_pid})
        now = self._clock()
        span = 0 if self._sampled is None else now - self._sampled
        if span > self._patience:
            span = 0  # what happened meanwhile is unknown

        used: dict[Run, dict[str, Share]] = {}
        # A job seen on no GPU is idle, unless a GPU is hidden or its user cannot be named.
        all_explained = self.faults.clean
        for device in devices:
            shares = self._share_out(device)
            all_explained &= bool(shares or not device.compute_pids)
            for run, share in shares.items():
                used.setdefault(run, {})[device.uuid] = share
        by_uuid = {device.uuid: device for device in devices}

        jobs = {}
        for run in self._sampler.runs():
            before = self._jobs.get(run, JobGpus())
            mine = {uuid: _unused(by_uuid.get(uuid)) for uuid in before.shares} | used.get(run, {})
            jobs[run] = _advance(before, mine, span, all_explained)
        self._jobs, self._up, self._sampled = jobs, self.faults.clean, now

    def _find_owners(self, pids: set[int]) -> None:
        """Walks the jobs' processes only when a new one has come to a GPU."""
        runs = {None, *self._sampler.runs()}
        known = {pid: run for pid, run in self._owners.items() if run in runs}
        owners = known if pids <= known.keys() else self._sampler.owners()
        self._owners = {pid: owners.get(pid) for pid in pids}

    def _share_out(self, device: Device) -> dict[Run, Share]:
        pids_by_run: dict[Run, list[int]] = {}
        for pid in device.memory_by_pid:
            if run := self._owners[pid]:
                pids_by_run.setdefault(run, []).append(pid)
        shares = {}
        for run, pids in pids_by_run.items():
            alone = len(pids_by_run) == 1 and device.compute_pids.issubset(pids)
            use = device.use if alone else None
            if not alone and device.use_by_pid is not None:
                use = min(1.0, sum(device.use_by_pid.get(pid, 0) for pid in pids))
            sizes = [device.memory_by_pid[pid] for pid in pids]
            memory = None if None in sizes else sum(size or 0 for size in sizes)
            shares[run] = Share(use, memory, device.capacity, device.watts if alone else None)
        return shares


def _unused(device: Device | None) -> Share:
    """A device on which the job has no process just now."""
    if device is None:
        return Share()
    watts = None if device.compute_pids else device.watts
    return Share(None if device.use is None else 0, 0, device.capacity, watts)


def _advance(before: JobGpus, shares: dict[str, Share], span: float, explained: bool) -> JobGpus:
    uses = [share.use for share in shares.values()]
    sizes = [share.memory for share in shares.values()]
    seen = bool(shares) or explained
    peak = before.peak_memory
    if seen and None not in sizes:
        peak = max(peak or 0, sum(size or 0 for size in sizes))
    if not seen or None in uses:
        return before._replace(shares=shares, known=False, peak_memory=peak)
    busy = before.busy_seconds + span * sum(use or 0 for use in uses)
    return JobGpus(shares, True, busy, before.watched_seconds + span, peak)


def load_gpus(sampler: Sampler, interval: float) -> Gpus | None:
    try:
        import pynvml
    except ImportError:
        if Path("/dev/nvidiactl").exists():
            log.warning("this host has NVIDIA GPUs: install jobglass[gpu] to watch them")
        return None
    return Gpus(pynvml, sampler, interval)
