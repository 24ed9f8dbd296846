"""`max_records` counts records, not lines, in each scheduler that is read through commands."""

import pytest

from jobglass.errors import SourceError
from tests.schedulers.gridengine.cell import RecordedCell, recorded
from tests.schedulers.lsf.standin import StandInLsf, workload
from tests.schedulers.slurm.standin import StandInSlurm

TOO_MANY = "printed over [0-9]+ records; the limit is max_records"


def test_slurm_whatever_a_name_holds(tmp_path):
    slurm = StandInSlurm(tmp_path)
    slurm.change("squeue", "idle", Name="\n" * 1000)
    count = len(slurm.tables["squeue"])
    assert len(slurm.scheduler(max_records=count).jobs().records) == count
    with pytest.raises(SourceError, match=f"squeue {TOO_MANY}"):
        slurm.scheduler(max_records=count - 1).jobs()
    with pytest.raises(SourceError, match=f"sshare {TOO_MANY}"):
        slurm.scheduler(max_records=1).shares()


def test_grid_engine(tmp_path):
    cell, count = RecordedCell(tmp_path), recorded("qstat.xml").count(b"</job_list>")
    assert cell.start(max_records=count).priorities().records
    with pytest.raises(SourceError, match=f"qstat {TOO_MANY}"):
        cell.start(max_records=count - 1).priorities()


def test_lsf(tmp_path):
    lsf, count = StandInLsf(tmp_path), len(workload())
    assert len(lsf.scheduler(max_records=count).jobs().records) == count
    with pytest.raises(SourceError, match=f"bjobs {TOO_MANY}"):
        lsf.scheduler(max_records=count - 1).jobs()
