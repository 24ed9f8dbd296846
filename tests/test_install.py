"""The package works when installed, with nothing of the checkout in reach."""

import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support import Server, wait_for

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_all_that_the_demo_and_the_dashboards_need(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", str(tmp_path)]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    installed = tmp_path / "installed"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed)
    server = Server(tmp_path, command=["demo"], env={"PYTHONPATH": str(installed)}, cwd=tmp_path)

    def python(*arguments):
        argv = [sys.executable, *arguments]
        return subprocess.check_output(argv, env=server.env, cwd=tmp_path, text=True)

    assert python("-c", "import jobglass; print(jobglass.__file__)").startswith(str(installed))
    python("-m", "jobglass", "dashboards", "--out", "boards")
    assert len(list((tmp_path / "boards").glob("*.json"))) == 8
    with server:
        assert wait_for(lambda: server.rows("/jobs", state="failed"))
        assert "Sources" in server.http.get(server.url).text
