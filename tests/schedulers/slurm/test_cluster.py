import os
import pwd

import pytest

from jobglass.errors import SourceError
from jobglass.model import NodeState, Share
from jobglass.schedulers.slurm import Slurm, cluster
from tests.schedulers.slurm.standin import IDS, recorded


def node(**fields):
    row = recorded("nodes")[0] | fields
    return cluster.parse_node({name: value.encode() for name, value in row.items()})


def test_detection(slurm, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not Slurm.detect()
    monkeypatch.setenv("PATH", slurm.bin_dir)
    assert Slurm.detect()


def test_info(slurm, scheduler):
    slurm.configure(SlurmctldPort="6817-6820")
    info = scheduler.info()
    assert (info.version, info.manager_host, info.manager_port) == ("22.05.8", "head", 6817)
    assert (info.manager_log, info.has_accounting) == ("/lab/log/slurm/slurmctld.log", True)
    slurm.add("scontrol")
    with pytest.raises(SourceError, match="no SLURM_VERSION"):
        scheduler.info()


@pytest.mark.parametrize(
    ("private", "level", "narrowed"),
    [("jobs,usage", "None", True), ("jobs", "Operator", False), ("nodes", "None", False)],
)
def test_private_data_narrows_a_plain_accounts_view(slurm, monkeypatch, private, level, narrowed):
    monkeypatch.setattr(os, "geteuid", lambda: pwd.getpwnam("nobody").pw_uid)
    slurm.configure(PrivateData=private)
    slurm.add("sacctmgr", f"{level}\n")
    remedy = slurm.scheduler().info().narrowed_view
    assert ("modify user nobody set AdminLevel=Operator" in (remedy or "")) is narrowed


def test_a_plain_site_is_not_asked_for_what_it_lacks(slurm, scheduler):
    slurm.configure(AccountingStorageType="(null)", PriorityType="priority/basic")
    assert not scheduler.info().has_accounting
    assert scheduler.priorities().records == scheduler.shares().records == []
    assert {call.name for call in slurm.calls()} == {"scontrol"}


def test_a_node_in_two_partitions_is_one_node(scheduler):
    first, second = scheduler.nodes().records
    assert (first.name, first.queues, first.cpus) == ("n1", ("batch", "short"), 12)
    assert (first.memory_bytes, first.gpus) == (4000 << 20, 0)
    assert (second.gpus, second.gpus_allocated) == (2, 1)


@pytest.mark.parametrize(
    ("native", "allocated", "state"),
    [
        ("mixed+dynamic_norm", 1, NodeState.MIXED),
        ("allocated+completing", 4, NodeState.ALLOCATED),
        ("mixed+drain", 1, NodeState.DRAINING),
        ("idle+drain", 0, NodeState.DRAINED),
        ("down+drain+not_responding", 0, NodeState.DOWN),
        ("idle+not_responding", 0, NodeState.DOWN),
        ("idle+cloud+powered_down+not_responding", 0, NodeState.POWERED_DOWN),
        ("allocated+cloud+not_responding+powering_up", 4, NodeState.ALLOCATED),
        ("sleepy", 0, NodeState.UNKNOWN),
    ],
)
def test_node_states(native, allocated, state):
    found = node(StateComplete=native, CPUsState=f"{allocated}/0/0/4")
    assert (found.state, found.native_state) == (state, native)


def test_node_figures():
    assert node(Memory="4000", FreeMem="1000").memory_used_bytes == 3000 << 20
    assert node(Memory="4000", FreeMem="9000").memory_used_bytes is None
    down = node(FreeMem="N/A", CPUsLoad="N/A", Reason="bad DIMM | ticket 7")
    assert (down.memory_used_bytes, down.load, down.reason) == (None, None, "bad DIMM | ticket 7")
    busy = node(Gres="gpu:a100:4(S:0-1),gpu:1g.5gb:7,shard:8", GresUsed="gpu:(null):3(IDX:0,2-3)")
    assert (busy.gpus, busy.gpus_allocated) == (11, 3)
    assert node(Gres="gpu:3090:4").gpus == 4


def test_queues(scheduler):
    found = [
        (q.name, q.default, q.open, q.cpus, q.time_limit_seconds)
        for q in scheduler.queues().records
    ]
    assert found == [("batch", True, True, 24, 172800), ("short", False, True, 24, 3600)]


def test_priority_factors_add_up(scheduler):
    (one,) = scheduler.priorities().records
    assert (one.run_id, one.queue, one.queue_factor) == (IDS["licence-wait"], "short", 1000)
    parts = (one.age, one.fair_share, one.size, one.queue_factor, one.qos, one.resources, one.nice)
    assert sum(parts) == pytest.approx(one.total, abs=3)  # each is rounded


def test_shares(slurm, scheduler):
    found = {(share.project, share.user): share for share in scheduler.shares().records}
    assert (found["physics", None].shares, found["physics", None].priority) == (70, None)
    assert ("root", None) not in found and found["biology", "labuser2"].priority > 0
    slurm.add("sshare", "  lab|ada||parent|0.5|nan|0.25\nnonsense\n")
    batch = scheduler.shares()
    assert batch.records == [Share(project="lab", user="ada", entitled_ratio=0.5, priority=0.25)]
    assert len(batch.rejected) == 1


def test_licences(slurm, scheduler):
    found = [(each.feature, each.total, each.used) for each in scheduler.licences().records]
    assert found == [("solver", 2, 2), ("viewer", 10, 0)]
    slurm.add("scontrol", "No licenses configured in Slurm.\n")
    assert scheduler.licences().records == []
