import time

from tests.schedulers.hpcpack.headnode import PASSWORD, HeadNode
from tests.schedulers.loopback import act, link, zipped
from tests.support import Server, wait_for


def test_a_job_from_the_queue_to_history(tmp_path):
    results = tmp_path / "home/ada/wing"
    results.mkdir(parents=True)
    (results / "lift.csv").write_text("1,2\n")
    with HeadNode(tmp_path, int(time.time())) as head:
        shares = {r"\\files\home\{user}": f"{tmp_path}/home/{{user}}"}
        cluster = head.settings(interval="500ms", shares=shares)
        with Server(tmp_path / "s", {"clusters": [cluster], "access": {"control": True}}) as server:

            def rows(path, viewer="ada", **params):
                return server.rows(path, viewer, cluster="win", job_id="13", **params)

            wait_for(lambda: len(server.rows("/jobs")) == 6, 60, "the queue and history")
            (job,) = rows("/job")
            assert (job["user"], job["cpus"], job["cpu_efficiency"]) == ("ada", 3, None)
            assert len(rows("/job/verdict", kind="verdict")) == 1
            assert "6.0.7128.0" in str(rows("/job/facts"))
            assert "ada@example.org" in str(rows("/job/details"))
            assert "ada@example.org" not in str(rows("/job/details", "bob"))
            assert [row["node"] for row in rows("/job/nodes")] == ["CN001", "CN002"]
            assert len(rows("/job/tasks")) == 4
            environment = rows("/task", task_id="13.2.1", section="environment")
            assert [row["value"] for row in environment] == ["********", "task"]
            assert "not offered by HPC Pack" in rows("/job/script")[0]["body"]
            assert "CN001/13.1: meshed" in [row["body"] for row in rows("/job/log")]
            assert "meshed" not in str(rows("/job/log", "bob"))
            assert zipped(server, "logs_zip", "ada", "13")["CN002/13.2.2/stderr.log"] == "slow\r\n"
            assert [row["name"] for row in rows("/job/files")] == ["lift.csv"]
            assert list(zipped(server, "results_zip", "ada", "13").values()) == ["1,2\n"]

            assert "out2.txt does not exist" in str(rows("/job/log"))
            (results / "out2.txt").write_text("a=2\n")
            assert [row["body"] for row in rows("/job/log", node="CN002")] == ["a=2"]
            assert "a=2" not in str(rows("/job/log", "bob"))
            assert zipped(server, "logs_zip", "ada", "13")["CN002/13.2.2/stdout.log"] == "a=2\n"
            whole = server.http.get(link(server, "stdout", "ada", "13"), timeout=30).text
            assert whole.endswith("==> CN002/13.2.2 <==\na=2\n\n")

            assert "Job 13 is now Canceled" in act(server, "ada", "13", "cancel")
            wait_for(lambda: rows("/job")[0]["state"] == "cancelled", 30, "the cancellation")
            wait_for(lambda: rows("/job")[0]["cpus"] == 3, 30, "the last allocation seen")
            assert "Job 13 is now Queued" in act(server, "ada", "13", "requeue")
            wait_for(lambda: len(rows("/job/attempts")) == 2, 30, "both attempts")

            (tmp_path / "password").write_text("an-old-password")
            wait_for(lambda: not server.health("win", "queue")["up"], 30, "the rejected login")
            assert "rejected the login" in str(server.health("win", "queue"))
            everything = server.log + server.metrics() + str(server.rows("/health"))
            assert PASSWORD not in everything and "an-old-password" not in everything
            assert "Traceback" not in server.log
