import json

from tests.capture.recorded import check_recording, record, saved
from tests.schedulers.gridengine.cell import RecordedCell
from tests.schedulers.hpcpack.headnode import PASSWORD, HeadNode
from tests.schedulers.loopback import Answer
from tests.schedulers.lsf.standin import StandInLsf
from tests.schedulers.slurm.standin import StandInSlurm
from tests.schedulers.yarn.manager import ResourceManager, app_id
from tests.support import free_port


def test_slurm(tmp_path, monkeypatch):
    slurm = StandInSlurm(tmp_path)
    planted = {"Name": "drug|trial\nzeta", "Comment": "ask jo@example.com", "WorkDir": "/a b/zeta"}
    slurm.tables["squeue"][0].update(planted)
    slurm.save()
    cluster = {"name": "lab", "scheduler": "slurm", "bin_dir": slurm.bin_dir}
    private = ("drug", "zeta", "example.com", "labuser1", "labuser2", "physics", "/tmp/")
    played = check_recording(tmp_path, cluster, slurm.scheduler, monkeypatch, private)
    assert {"user1", "user2"} <= {share.user for share in played.shares().records}


def test_grid_engine(tmp_path, monkeypatch):
    cell = RecordedCell(tmp_path)
    cluster = {"name": "cell", "scheduler": "gridengine", "bin_dir": cell.commands.bin_dir}
    cluster["env"] = {"SGE_ROOT": str(tmp_path / "root"), "SGE_QMASTER_PORT": "6444"}
    private = ("geuser1", "geuser2", "gridengine-lab", "genomics", "biology", "mem200", "/usr/bin")
    check_recording(tmp_path, cluster, cell.start, monkeypatch, private)


def test_lsf(tmp_path, monkeypatch):
    lsf = StandInLsf(tmp_path)
    private = ("mesh", "align", "the paper", "physics", "/data")
    played = check_recording(tmp_path, lsf.settings, lsf.scheduler, monkeypatch, private)
    assert len(played.shares().records) == 4


def test_hpc_pack(tmp_path, monkeypatch):
    with HeadNode(tmp_path) as head:
        head.page_rows = 1000
        head.change(12, ErrorMessage=rf"HPC\ada cannot open '\\files\my plans\x' with {PASSWORD}")
        private = ("ada", "wing", "aerofoil", "solver", "plans", "GUEST", "monitor", "mesh")
        private += ("ssword",)
        check_recording(tmp_path, head.settings(), head.scheduler, monkeypatch, private)


def test_yarn(tmp_path, monkeypatch):
    with ResourceManager(tmp_path) as manager:
        monkeypatch.setattr("jobglass.schedulers.yarn.listing.RECENT_SECONDS", 10**9)
        private = ("secret-plan", "load-3", "monitor")
        check_recording(tmp_path, manager.settings(), manager.scheduler, monkeypatch, private)
        assert {request.method for request in manager.requests} == {"GET"}
        assert [each.requests for each in manager.managers.values()] == [[], []]


def test_a_reply_that_cannot_be_read_is_saved_all_the_same(tmp_path):
    with ResourceManager(tmp_path) as manager:
        broken = b'{"apps": {"app": [{"user": "zelda", "name": "merger pl'
        manager.fault = lambda request: request.path.endswith("/apps") and Answer(broken)
        result = record(tmp_path, manager.settings(), options=["--job", app_id(3)])
    assert result.exit_code == 0 and "jobs: YARN at" in result.output
    assert '{"apps": {"app": [{"user": "user1", "name": "job1' in saved(tmp_path)
    problems = json.loads((tmp_path / "out/index.json").read_text())["problems"]
    assert "cut short" in problems[0] and "not in the queue" in problems[-1]


def test_it_says_why_it_saved_nothing(tmp_path):
    cluster = {"name": "a", "scheduler": "yarn", "url": f"http://127.0.0.1:{free_port()}"}
    assert "one of: a, b" in record(tmp_path, cluster, cluster | {"name": "b"}).output
    assert "nothing to save: YARN at" in record(tmp_path, cluster).output
    (tmp_path / "out").mkdir()
    (tmp_path / "out/mine").write_text("kept")
    result = record(tmp_path, cluster)
    assert (result.exit_code, saved(tmp_path)) == (1, "kept") and "not empty" in result.output
