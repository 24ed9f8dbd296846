"""Reads NVIDIA GPUs through NVML. A reading that a device does not support is None."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any, NamedTuple

from jobglass.node.kernel import Faults


class Device(NamedTuple):
    """A whole GPU, or a MIG slice."""

    uuid: str
    memory_by_pid: dict[int, int | None]
    compute_pids: frozenset[int]  # the rest only draw, as a display server does
    capacity: int | None
    use: float | None
    use_by_pid: dict[int, float] | None  # read only if several processes share it
    watts: float | None


class Nvml:
    def __init__(self, library: Any, faults: Faults) -> None:
        self._nvml = library
        self._faults = faults
        self._started = False
        self._since = time.time()

    def installed(self) -> bool:
        """Whether the host has a driver, working or not. Many without a GPU have its library."""
        nvml = self._nvml
        try:
            self._start()
        except nvml.NVMLError as error:
            absent = (nvml.NVML_ERROR_LIBRARY_NOT_FOUND, nvml.NVML_ERROR_DRIVER_NOT_LOADED)
            return error.value not in absent
        return True

    def devices(self) -> list[Device]:
        """Every device that answers. One that does not is counted as a fault."""
        nvml, now = self._nvml, time.time()
        found: list[Device] = []
        try:
            self._start()
            for index in range(nvml.nvmlDeviceGetCount()):
                try:
                    found += self._read_gpu(nvml.nvmlDeviceGetHandleByIndex(index))
                except nvml.NVMLError as error:
                    self._faults.add("unreadable", f"GPU {index}: {error}")
        except nvml.NVMLError as error:
            self._faults.add("unreadable", f"NVML: {error}")
            self._started = False
        self._since = now
        return found

    def _start(self) -> None:
        if not self._started:
            self._nvml.nvmlInit()
            self._started = True

    def _read_gpu(self, gpu: Any) -> Iterator[Device]:
        nvml = self._nvml
        mode = self._optional(nvml.nvmlDeviceGetMigMode, gpu)
        if not mode or mode[0] != nvml.NVML_DEVICE_MIG_ENABLE:
            yield self._read(gpu, whole=True)
            return
        for index in range(nvml.nvmlDeviceGetMaxMigDeviceCount(gpu)):
            part = self._optional(nvml.nvmlDeviceGetMigDeviceHandleByIndex, gpu, index)
            if part is not None:
                yield self._read(part, whole=False)

    def _read(self, handle: Any, *, whole: bool) -> Device:
        nvml, optional = self._nvml, self._optional
        computing = [
            *nvml.nvmlDeviceGetComputeRunningProcesses(handle),
            *(optional(nvml.nvmlDeviceGetMPSComputeRunningProcesses, handle) or ()),
        ]
        drawing = optional(nvml.nvmlDeviceGetGraphicsRunningProcesses, handle) or ()
        memory_by_pid = {each.pid: each.usedGpuMemory for each in (*drawing, *computing)}
        memory = optional(nvml.nvmlDeviceGetMemoryInfo, handle)
        # A slice has no use or power of its own.
        rates = optional(nvml.nvmlDeviceGetUtilizationRates, handle) if whole else None
        milliwatts = optional(nvml.nvmlDeviceGetPowerUsage, handle) if whole else None
        return Device(
            uuid=nvml.nvmlDeviceGetUUID(handle),
            memory_by_pid=memory_by_pid,
            compute_pids=frozenset(each.pid for each in computing),
            capacity=None if memory is None else memory.total,
            use=None if rates is None else rates.gpu / 100,
            use_by_pid=self._use_by_pid(handle) if whole and len(memory_by_pid) > 1 else None,
            watts=None if milliwatts is None else milliwatts / 1000,
        )

    def _use_by_pid(self, gpu: Any) -> dict[int, float] | None:
        nvml = self._nvml
        try:
            samples = nvml.nvmlDeviceGetProcessUtilization(gpu, int(self._since * 1e6))
        except nvml.NVMLError as error:
            return {} if error.value == nvml.NVML_ERROR_NOT_FOUND else None  # none was busy
        by_pid = defaultdict(list)
        for sample in samples:
            by_pid[sample.pid].append(sample.smUtil / 100)
        return {pid: fmean(values) for pid, values in by_pid.items()}

    def _optional(self, call: Callable[..., Any], *arguments: Any) -> Any:
        nvml = self._nvml
        try:
            return call(*arguments)
        except nvml.NVMLError as error:
            if error.value not in (
                nvml.NVML_ERROR_NOT_SUPPORTED,
                nvml.NVML_ERROR_NOT_FOUND,
                nvml.NVML_ERROR_NO_PERMISSION,
                nvml.NVML_ERROR_FUNCTION_NOT_FOUND,
                nvml.NVML_ERROR_INVALID_ARGUMENT,
            ):
                raise
            return None
