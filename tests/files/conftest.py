import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def open_dir():
    """A folder that other accounts can enter, unlike pytest's own."""
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="jobglass-test-") as name:
        Path(name).chmod(0o755)
        yield Path(name)
