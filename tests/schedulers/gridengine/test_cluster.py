import pytest

from jobglass.model import ClusterInfo, Licence
from jobglass.schedulers.gridengine import GridEngine, instances, resources, shares
from tests.schedulers.gridengine.cell import tags


def test_info(cell):
    assert cell.scheduler.info() == ClusterInfo(
        version="SGE 8.1.9",
        manager_host="head",
        manager_port=6444,
        manager_log=f"{cell.folder}/qmaster/messages",
    )


def test_another_schedulers_qstat_is_not_detected(cell, monkeypatch):
    monkeypatch.setenv("PATH", cell.commands.bin_dir)
    assert GridEngine.detect()
    cell.commands.remove("qconf")
    assert not GridEngine.detect()


def test_the_recorded_host_and_queues(cell):
    cell.jobs()
    (node,) = cell.scheduler.nodes().records
    assert (node.name, node.state, node.cpus, node.cpus_allocated) == ("localhost", "mixed", 32, 14)
    assert node.memory_allocated_bytes == 512 << 20 and node.memory_bytes > node.memory_used_bytes
    assert node.reason.startswith("paused.q: suspended; threshold.q: over a suspend threshold")
    assert [(q.name, q.open, q.native_state, q.cpus) for q in cell.scheduler.queues().records] == [
        ("all.q", True, "ok", 32),
        ("paused.q", False, "s", 1),
        ("threshold.q", True, "A", 2),
    ]


def instance(queue, state="", used=0, more=""):
    fields = tags(name=f"{queue}@n1", state=state, slots_used=used, slots_total=8)
    return f"<Queue-List>{fields}{more}</Queue-List>"


@pytest.mark.parametrize(
    ("queues", "expected"),
    [
        ([instance("a"), instance("b", "d")], ("idle", 8)),
        ([instance("a", used=4), instance("b", used=4)], ("allocated", 8)),
        (
            [instance("a", used=2, more='<resource name="slots" type="hc">4</resource>')],
            ("mixed", 6),
        ),
        ([instance("a", "d", used=1), instance("b", "E")], ("draining", 8)),
        ([instance("a", "d")], ("drained", 8)),
        ([instance("a", "au"), instance("b", "adu")], ("down", 8)),
    ],
)
def test_node_states(queues, expected):
    batch = instances.parse_instances([f"<job_info>{''.join(queues)}</job_info>".encode()])
    (node,) = instances.to_nodes(batch.records, {})
    assert (node.state, node.cpus) == expected


def test_priorities(cell):
    found = {each.run_id: each for each in cell.scheduler.priorities().records}
    idle, deadline, held = found["2.1"], found["15.1"], found["7.1"]
    assert idle.override_tickets >= 1000 and 0 < idle.share < 1 and idle.queue == "all.q"
    parts = idle.override_tickets + idle.functional_tickets + idle.share_tree_tickets
    assert idle.tickets == pytest.approx(parts, abs=3)
    assert (idle.normalised_tickets, idle.normalised_posix_priority) == (1, 0.5)
    assert deadline.resource_urgency == 1500 and deadline.deadline_urgency > 0
    assert deadline.urgency == 1500 + deadline.wait_urgency + deadline.deadline_urgency
    assert (held.posix_priority, held.total, held.tickets, held.urgency) == (-100, None, None, None)


def test_shares(cell):
    found = cell.scheduler.shares().records
    assert [(s.project, s.shares, s.entitled_ratio) for s in found] == [
        ("climate", 70, 0.7),
        ("genomics", 30, 0.3),
    ]
    cell.commands.add("qconf", stderr="no sharetree element", code=1, when="-sstree")
    assert cell.scheduler.shares().records == []


def test_a_user_in_the_share_tree_belongs_to_the_project_above():
    rest = "shares=1\ttotal%=0.5\tactual_share=0.1\tshort_target_share=0.6\n"
    text = f"node_name=/p\tuser_name=\tproject_name=p\t{rest}"
    text += f"node_name=/p/default\tuser_name=\tproject_name=\t{rest}"
    text += f"node_name=/p/default/ada\tuser_name=ada\tproject_name=\t{rest}nonsense\n"
    batch = shares.parse_shares(text)
    assert [(s.project, s.user) for s in batch.records] == [("p", None), ("p", "ada")]
    assert len(batch.rejected) == 1


def test_licences(cell):
    assert cell.scheduler.licences().records == [Licence(feature="licence", total=2, used=2)]


def test_only_countable_consumables_of_the_cluster_are_licences():
    definitions = "a a INT <= YES JOB 0 0\nb b INT <= YES YES 0 0\nc c INT <= YES NO 0 0\n"
    definitions += "disk d MEMORY <= YES YES 0 0\n"
    host = "complex_values  a=2,c=1,disk=4G, \\\n     b=10\nload_values  a=7\n"
    complexes = resources.parse_complexes(definitions, host)
    assert complexes.licences == {"a": 2, "b": 10}
    assert resources.amounts({"a": "1", "b": "1"}, 4, 1, complexes).licence_text == "a:1,b:4"
