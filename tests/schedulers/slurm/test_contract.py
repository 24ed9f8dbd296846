import pytest

from tests.schedulers.contract import FaultContract


class TestSlurm(FaultContract):
    @pytest.fixture
    def scheduler(self, slurm):
        return slurm.scheduler()

    @pytest.fixture
    def take_down(self, slurm):
        message = "slurm_load_jobs error: Unable to contact slurm controller (connect failure)"
        return lambda: slurm.add("squeue", stderr=message, code=1)

    @pytest.fixture
    def cut_off(self, slurm):
        def cut():
            slurm.tables["cut"] = 40
            slurm.save()

        return cut

    @pytest.fixture
    def garble_one(self, slurm):
        return lambda: slurm.change("squeue", "idle", SubmitTime="yesterday")

    @pytest.fixture
    def invent_state(self, slurm):
        return lambda: slurm.change("squeue", "idle", State="HIBERNATING") or "HIBERNATING"
