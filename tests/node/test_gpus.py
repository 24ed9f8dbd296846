import shutil

import pynvml
import pytest

from jobglass.node import catalogue as c
from jobglass.node.gpus import HUNG_SECONDS, Gpus
from tests.node.fakes import MIB, SCOPE, FakeNvml, Scrape, exposition, gpu, v2

LOST = pynvml.NVMLError(pynvml.NVML_ERROR_GPU_IS_LOST)
UNSUPPORTED = pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)


class Host:
    """Jobs 1, 2 and 3, whose processes are 11 and 12, 21 and 22, and 31 and 32."""

    def __init__(self, root, *gpus, start=None):
        for job in (1, 2, 3):
            v2(root, f"{SCOPE}/job_{job}", pids=(10 * job + 1, 10 * job + 2))
        self.now, self.nvml, self.page = 1000, FakeNvml(*gpus, start=start), exposition(root)
        self.page.gpus = Gpus(self.nvml, self.page.sampler, 2, clock=lambda: self.now)
        self.run(2)

    def run(self, seconds):
        for _ in range(seconds // 2):
            self.now += 2
            self.page.sampler.watch_peaks()
            self.page.gpus.sample()
        return Scrape(self.page)


def test_a_job_gets_the_use_memory_and_power_of_its_own_gpus(tmp_path):
    devices = gpu("GPU-a", {11: 100 * MIB, 12: 50 * MIB}), gpu("GPU-b", {11: 10 * MIB}, use=20)
    scrape = Host(tmp_path, *devices, gpu("GPU-c")).run(10)
    assert scrape.by(c.GPU_USE, "gpu", run_id="1") == {"GPU-a": 0.8, "GPU-b": 0.2}
    assert scrape.by(c.GPU_MEMORY, "gpu") == {"GPU-a": 150 * MIB, "GPU-b": 10 * MIB}
    assert scrape.by(c.GPU_POWER, "gpu") == {"GPU-a": 300, "GPU-b": 300}
    assert scrape.by(c.GPU_BUSY) == {"1": pytest.approx(10), "2": 0, "3": 0}
    assert scrape.by(c.GPU_WATCHED) == {"1": 10, "2": 10, "3": 10}
    assert scrape.by(c.GPU_MEMORY_PEAK) == {"1": 160 * MIB, "2": 0, "3": 0}
    assert scrape.one(c.SOURCE_UP, source="gpu") == 1


def test_a_job_that_leaves_its_gpu_keeps_its_peak_and_shows_no_use(tmp_path):
    host = Host(tmp_path, device := gpu("GPU-a", {11: 100 * MIB}))
    host.run(10)
    device.memory = {21: MIB}
    scrape = host.run(10)
    assert scrape.by(c.GPU_USE) == {"1": 0, "2": 0.8}
    assert scrape.by(c.GPU_POWER) == {"2": 300}
    assert scrape.one(c.GPU_BUSY, run_id="1") == pytest.approx(8)
    assert scrape.one(c.GPU_MEMORY_PEAK, run_id="1") == 100 * MIB
    shutil.rmtree(tmp_path / SCOPE / "job_1")
    assert host.run(2).by(c.GPU_USE) == {"2": 0.8}


@pytest.mark.parametrize(
    ("by_pid", "use"),
    [
        ({11: 30, 12: 20, 21: 10}, {"1": 0.5, "2": 0.1}),
        (pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND), {"1": 0, "2": 0}),
        (UNSUPPORTED, {}),
    ],
)
def test_jobs_that_share_a_gpu_get_only_their_own_part(tmp_path, by_pid, use):
    scrape = Host(tmp_path, gpu("GPU-a", {11: 1, 12: 2, 21: 4}, use_by_pid=by_pid)).run(2)
    assert scrape.by(c.GPU_USE) == use
    assert scrape.by(c.GPU_MEMORY) == {"1": 3, "2": 4}
    assert scrape.by(c.GPU_POWER) == {}


def test_a_mig_slice_has_memory_but_no_use_even_after_an_idle_start(tmp_path):
    slices = {0: gpu("MIG-x"), 3: gpu("MIG-y", {21: 7})}
    host = Host(tmp_path, gpu("GPU-a", slices=slices))
    assert host.run(10).by(c.GPU_BUSY) == {"1": 0, "3": 0}
    slices[0].memory = {11: 5}
    scrape = host.run(2)
    assert scrape.by(c.GPU_MEMORY, "gpu") == {"MIG-x": 5, "MIG-y": 7}
    assert scrape.by(c.GPU_USE) == scrape.by(c.GPU_POWER) == {}
    slices[0].memory = {}
    assert host.run(2).by(c.GPU_BUSY) == {"3": 0}


def test_an_unsupported_reading_gives_no_sample_and_is_no_fault(tmp_path):
    scrape = Host(tmp_path, gpu("GPU-a", {11: None}, milliwatts=UNSUPPORTED)).run(2)
    assert scrape.by(c.GPU_USE) == {"1": 0.8}
    assert scrape.by(c.GPU_MEMORY) == scrape.by(c.GPU_POWER) == {}
    assert "1" not in scrape.by(c.GPU_MEMORY_PEAK)
    assert scrape.one(c.SOURCE_UP, source="gpu") == 1


def test_nobody_is_called_idle_while_a_gpu_has_a_user_that_cannot_be_named(tmp_path):
    scrape = Host(tmp_path, gpu("GPU-a", {777: MIB}), gpu("GPU-b", {21: MIB})).run(2)
    assert scrape.by(c.GPU_BUSY).keys() == {"2"}


def test_a_lost_gpu_costs_only_the_figures_that_depend_on_it(tmp_path):
    host = Host(tmp_path, gpu("GPU-a", {11: 1}), gpu("GPU-b", {21: 1}))
    host.nvml.gpus[0] = LOST
    scrape = host.run(2)
    assert scrape.by(c.GPU_BUSY).keys() == scrape.by(c.GPU_USE).keys() == {"2"}
    assert scrape.by(c.CPU).keys() == scrape.by(c.MEMORY).keys() == {"1", "2", "3"}
    assert scrape.by(c.SOURCE_UP, "source") == {"jobs": 1, "host": 1, "gpu": 0}
    assert scrape.one(c.ERRORS, source="gpu", reason="unreadable") == 1


def test_a_hung_driver_withdraws_its_figures_and_the_gap_is_not_counted(tmp_path):
    host = Host(tmp_path, gpu("GPU-a", {11: 1}))
    host.run(4)
    host.now += HUNG_SECONDS + 10
    scrape = Scrape(host.page)
    assert scrape.one(c.SOURCE_UP, source="gpu") == 0
    assert (scrape.by(c.GPU_USE), len(scrape.by(c.CPU))) == ({}, 3)
    assert host.run(2).one(c.GPU_WATCHED, run_id="1") == 4


def test_a_broken_driver_shows_until_it_is_mended(tmp_path):
    broken = pynvml.NVMLError(pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH)
    host = Host(tmp_path, gpu("GPU-a", {11: 1}), start=broken)
    scrape = host.run(2)
    assert (scrape.one(c.SOURCE_UP, source="gpu"), scrape.by(c.GPU_BUSY)) == (0, {})
    host.nvml.start = None
    assert host.run(2).by(c.GPU_USE) == {"1": 0.8}


@pytest.mark.parametrize(
    "absent", [pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED]
)
def test_a_host_has_no_gpu_series_until_it_has_a_driver(tmp_path, absent):
    host = Host(tmp_path, gpu("GPU-a", {11: 1}), start=pynvml.NVMLError(absent))
    scrape = host.run(2)
    assert (scrape.by(c.SOURCE_UP, "source"), scrape.by(c.GPU_BUSY)) == ({"jobs": 1, "host": 1}, {})
    host.nvml.start = None
    assert host.run(60).by(c.GPU_USE) == {"1": 0.8}


def test_the_fake_offers_only_calls_that_the_library_has():
    calls = [name for name in vars(FakeNvml) if name.startswith("nvml")]
    assert len(calls) > 10
    assert [name for name in calls if not hasattr(pynvml, name)] == []
