import pytest

from tests.schedulers.gridengine.cell import RecordedCell


@pytest.fixture
def cell(tmp_path):
    return RecordedCell(tmp_path)
