import time

from tests.schedulers.loopback import act, zipped
from tests.schedulers.yarn.manager import ResourceManager, app_id, container_id
from tests.support import Server, free_port, wait_for


def test_an_application_from_the_queue_to_history(tmp_path):
    job_id = app_id(3)
    with ResourceManager(tmp_path, int(time.time())) as manager:
        dead = f"http://127.0.0.1:{free_port()}"
        cluster = manager.settings(interval="500ms", url=dead, standby_urls=[manager.url])
        settings = {"clusters": [cluster], "access": {"control": True}}
        with Server(tmp_path / "s", settings | {"history": {"backfill": "1d"}}) as server:

            def rows(path, viewer="ada", **params):
                return server.rows(path, viewer, **{"cluster": "flow", "job_id": job_id} | params)

            wait_for(lambda: len(server.rows("/jobs")) == 5, 60, "the queue and history")
            (job,) = rows("/job")
            assert (job["cpus"], job["cpu_efficiency"], job["memory_efficiency"]) == (5, None, None)
            assert "memory" in rows("/job/verdict", job_id=app_id(2), kind="verdict")[0]["text"]
            assert "secret-plan" not in str(rows("/job/verdict", "bob", job_id=app_id(2)))
            assert "3.3.6" in str(rows("/job/facts"))
            assert "18000" in str(rows("/job/details", section="usage"))
            assert [row["node"] for row in rows("/job/nodes")] == ["node1", "node2"]
            assert [row["nodes"] for row in rows("/job/tasks")] == ["node1", "node2", "node2"]
            assert "node2:45454" in str(rows("/task", task_id=container_id(3, 2)))
            assert "not offered by YARN" in rows("/job/files")[0]["name"]
            assert [row["body"] for row in rows("/job/log", node="node1")] == ["stdout of 1"]
            assert "stdout of" not in str(rows("/job/log", "bob"))
            assert len(zipped(server, "logs_zip", "ada", job_id)) == 6
            assert zipped(server, "node_logs", "ada", job_id, node="node1") == {
                f"node1/{container_id(3, 1)}/{name}.log": f"{name} of 1\n"
                for name in ("stdout", "stderr")
            }

            assert "is now KILLED" in act(server, "ada", job_id, "cancel")
            wait_for(lambda: rows("/job")[0]["state"] == "cancelled", 30, "the kill")
            wait_for(lambda: rows("/job")[0]["cpus"] == 5, 30, "the last allocation seen")
            assert all(row["up"] for row in server.rows("/health"))
            assert "Traceback" not in server.log
