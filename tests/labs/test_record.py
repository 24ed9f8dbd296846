import pytest

from tests.capture.recorded import record, saved

pytestmark = pytest.mark.lab


def test_no_user_or_path_of_the_lab_is_in_a_recording(slurm_lab, tmp_path):
    cluster = {"name": "lab", "scheduler": "slurm", "env": slurm_lab.cluster().env}
    result = record(tmp_path, cluster)
    assert result.exit_code == 0, result.output
    text = saved(tmp_path)
    assert "COMPLETED" in text and "user1" in text
    for private in ("labuser", "labadmin", "physics", "biology", str(slurm_lab.directory), "/home"):
        assert private not in text
