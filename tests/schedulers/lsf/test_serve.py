import time

from tests.schedulers.lsf.standin import StandInLsf, finish
from tests.schedulers.test_flexnet import DOWN, REPORT
from tests.support import Server, samples, wait_for


def test_a_server_watches_lsf_and_its_licence_server(tmp_path):
    now = int(time.time())
    farm = StandInLsf(tmp_path, now)
    farm.commands.add("lmstat", REPORT)
    (tmp_path / "mbatchd.log.head").write_text("Job <101> started\nJob <103> waits\n")
    cluster = farm.settings | {"interval": "1s", "slow_interval": "2s"}
    cluster["lmstat"] = [f"{farm.commands.bin_dir}/lmstat", "-a"]
    settings = {"clusters": [cluster], "access": {"admins": ["admin"]}}
    with Server(tmp_path / "server", settings) as server:

        def listed(job_id):
            return [row for row in server.rows("/jobs") if row["job_id"] == job_id]

        def in_use():
            return samples(server.metrics(), "jobglass_licences_used", feature="cfd")

        wait_for(lambda: all(row["up"] for row in server.rows("/health")) and in_use())
        one = {"cluster": "lab", "job_id": "101"}
        (running,) = listed("101")
        assert (running["cpu_efficiency"], running["memory_efficiency"]) == (0.5, 0.5)
        assert server.rows("/job/script", **one)[-1]["body"].strip() == "./mesh --fine"
        assert [row["body"] for row in server.rows("/job/log", stream="head", **one)] == [
            "Job <101> started"
        ]
        assert server.rows("/job", cluster="lab", job_id="102[1]")[0]["state"] == "running"
        assert "memory" in server.rows("/job/verdict", cluster="lab", job_id="108")[0]["text"]

        # It ends and LSF forgets it between two polls: only lsb.acct knows how.
        farm.set(jobs=[])
        with farm.acct.open("a") as file:
            file.write(finish(101, now, status=32, wait=140 << 8, term=5))
        wait_for(lambda: [row["exit_reason"] for row in listed("101")] == ["timeout"])
        assert listed("101")[0]["attempt"] == running["attempt"]
        assert len(listed("108")) == 1

        farm.commands.add("lmstat", DOWN)
        wait_for(lambda: not server.health("lab", "lmstat")["up"])
        assert [sample.value for sample in in_use()] == [19]
