import pytest

from jobglass.errors import SourceError
from jobglass.model import Licence, NodeState
from jobglass.schedulers.registry import detect_schedulers
from tests.schedulers.lsf.standin import BHOSTS, BQUEUES, GIB


def test_is_found_on_path(farm, monkeypatch):
    monkeypatch.setenv("PATH", farm.commands.bin_dir)
    assert detect_schedulers() == ["lsf"]


def test_info(farm, lsf):
    info = lsf.info()
    assert (info.version, info.manager_host, info.manager_port) == ("10.1.0.14", "head", 6881)
    assert (info.manager_log, info.narrowed_view) == (f"{farm.folder}/mbatchd.log.head", None)


@pytest.mark.parametrize(("account", "narrowed"), [("jobglass", True), ("lsfadmin", False)])
def test_says_when_lsf_hides_jobs_from_its_account(farm, lsf, monkeypatch, account, narrowed):
    farm.commands.add("bparams", "\tSECURE_JOB_INFO_LEVEL = 4\n")
    farm.commands.add("lsclusters", "CLUSTER_NAME STATUS ADMIN HOSTS\nfarm ok lsfadmin 4\n")
    monkeypatch.setenv("LOGNAME", account)
    assert bool(lsf.info().narrowed_view) is narrowed


def test_hosts(lsf):
    head, busy, closed, down = lsf.nodes().records
    states = [NodeState.DRAINED, NodeState.MIXED, NodeState.DRAINING, NodeState.DOWN]
    assert [node.state for node in (head, busy, closed, down)] == states
    assert (busy.cpus, busy.cpus_allocated, busy.load, busy.gpus) == (16, 6, 5.5, 2)
    assert (busy.memory_bytes, busy.memory_used_bytes) == (64 * GIB, 16 * GIB)
    assert (busy.features, closed.gpus) == (("linux", "avx2"), None)
    assert (down.cpus, down.load, down.memory_bytes) == (None, None, None)


def test_hosts_outlast_lim_and_a_bad_line_but_not_a_cut(farm, lsf):
    farm.commands.add("lsload", stderr="LIM is down", code=255)
    farm.commands.add("bhosts", BHOSTS + "n4 ok - many\n")
    batch = lsf.nodes()
    assert (len(batch.records), len(batch.rejected), batch.records[1].load) == (4, 1, None)
    farm.commands.add("bhosts", BHOSTS[:-20])
    with pytest.raises(SourceError, match="cut short"):
        lsf.nodes()


def test_queues(lsf):
    found = [(q.name, q.open, q.default, q.time_limit_seconds) for q in lsf.queues().records]
    assert found == [("normal", True, True, 43200), ("night", False, False, None)]


def test_shares(lsf):
    assert [(s.project, s.user, s.entitled_ratio, s.priority) for s in lsf.shares().records] == [
        ("physics", None, 0.75, 0.2),
        (None, "cy", 0.25, 0.333),
        ("physics", "ada", 0.2, 0.03),
        ("physics", "bob", 0.8, 1.333),
    ]


def test_shared_resources(farm, lsf):
    assert lsf.licences().records == [Licence(feature="solver", total=8, used=2)]
    farm.commands.add("bhosts", stderr="No resource defined\n", code=255)
    assert lsf.licences().records == []
    for said in ("LSF is down", ""):
        farm.commands.add("bhosts", stderr=said, code=255)
        with pytest.raises(SourceError, match="exited with 255"):
            lsf.licences()


@pytest.mark.parametrize(
    ("limits", "seconds"),
    [
        (" RUNLIMIT\n 90.0 min of head\n", 5400),
        (" CPULIMIT          RUNLIMIT\n 20.0 min of head  90.0 min of head\n", 5400),
        (" CPULIMIT\n 20.0 min of head\n", None),
        ("DEFAULT LIMITS:\n RUNLIMIT\n 90.0 min\n", None),
    ],
)
def test_a_queues_run_limit_in_each_layout(farm, lsf, limits, seconds):
    farm.commands.add("bqueues", f"{BQUEUES}\n{limits}\nSCHEDULING PARAMETERS\n")
    assert lsf.queues().records[1].time_limit_seconds == seconds


def test_shares_come_from_the_long_form_where_the_recursive_one_fails(farm, lsf):
    farm.commands.add("bqueues", stderr="Illegal option", code=255, when="-r")
    assert len(lsf.shares().records) == 4
