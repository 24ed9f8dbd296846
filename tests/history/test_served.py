"""A real server whose database fails, and an import beside it."""

from tests.support import Server, wait_for
from tests.support.imports import Importer, sacct_lines


def test_live_views_go_on_and_history_catches_up(tmp_path):
    clusters = [
        {"name": "sim", "scheduler": "simulated", "interval": "1s"},
        {"name": "lab", "scheduler": "slurm", "bin_dir": str(tmp_path)},
    ]
    server = Server(tmp_path, {"clusters": clusters, "history": {"backfill": "1d"}})
    server.data_dir.mkdir()
    (file := server.data_dir / "history.db").write_bytes(b"\xa5" * 9999)
    with server:
        wait_for(lambda: "is corrupt" in server.health("sim", "history")["error"])
        assert wait_for(lambda: server.rows("/jobs", cluster="sim", state="running"))
        assert "jobglass_jobs_finished_total{" not in server.metrics()  # a zero would be a reset

        file.rename(tmp_path / "aside")
        wait_for(lambda: server.health("sim", "history")["up"])
        wait_for(lambda: server.get("/jobs", state="completed").json()["total"] > 100)

        importer = Importer(server.data_dir)
        assert importer.run(importer.write("jobs", sacct_lines([1, 2]))).exit_code == 0
        rows = server.rows("/jobs", cluster="lab", **{"from": 0})
        assert sorted(row["job_id"] for row in rows) == ["1", "2"]
