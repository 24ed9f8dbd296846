import pytest

from jobglass.collect.health import SourceHealth
from jobglass.errors import SourceError
from jobglass.model import ClusterInfo, Node, NodeState
from jobglass.settings import AccessSettings
from tests.support import NOW, FakeScheduler, make_job, make_site


def node(name, state="mixed", **fields):
    fields = {"cpus": 10, "queues": ("batch",)} | fields
    return Node(name=name, state=NodeState(state), native_state=state.upper(), **fields)


NODES = [
    node("n1", cpus_allocated=8, load=7.0, memory_bytes=100, memory_used_bytes=25),
    node("n2", cpus_allocated=6, load=0.5, queues=("batch", "long")),
    node("n3", "drained", reason="Bad disk"),
    node("n4", "down", cpus_allocated=0),
]
JOBS = [
    make_job("1", nodes="n[1-2]"),
    make_job("2", nodes="n1", user="bob"),
    make_job("3", nodes="n11"),
    make_job("4", "pending", task_count=5),
]


@pytest.fixture
def scheduler():
    return FakeScheduler(JOBS, NODES)


@pytest.fixture
def local(tmp_path, scheduler):
    return make_site(tmp_path, scheduler)


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, "n1 n2 n3 n4"),
        ({"sort": "trouble"}, "n4 n3 n1 n2"),
        ({"sort": "unused", "limit": 2}, "n2 n1"),
        ({"sort": "load", "limit": 1, "offset": 1}, "n2"),
        ({"state": "Down,drained"}, "n3 n4"),
        ({"queue": "long"}, "n2"),
        ({"q": "bad DISK"}, "n3"),
    ],
)
def test_nodes_are_filtered_and_ordered(local, params, expected):
    assert [row["node"] for row in local.rows("/nodes", **params)] == expected.split()


def test_a_node_has_its_jobs_counted_and_shares_only_where_known(local):
    fields = ("jobs", "cpus_allocated_ratio", "load_ratio", "memory_used_ratio")
    found = [[row[field] for field in fields] for row in local.rows("/nodes", limit=3)]
    assert found == [[2, 0.8, 0.7, 0.25], [1, 0.6, 0.05, None], [0, None, None, None]]


def test_an_unknown_state_is_refused(local):
    reply = local.get("/nodes", state="broken")
    assert (reply.status_code, "state: expected" in reply.text) == (400, True)


def test_states_are_counted_and_no_node_list_is_not_zero_nodes(tmp_path, local):
    (row,) = local.rows("/nodes/counts")
    assert {k: n for k, n in row.items() if n} == {"all": 4, "mixed": 2, "drained": 1, "down": 1}
    assert make_site(tmp_path, FakeScheduler()).rows("/nodes/counts") == []


def test_a_node_leads_to_the_jobs_that_the_viewer_may_list(tmp_path, scheduler):
    access = AccessSettings(admins=("admin",), own_jobs_only=True)
    local = make_site(tmp_path, scheduler, access=access)
    for viewer, chosen, ids in (("admin", "n1", "12"), ("bob", "n1", "2")):
        assert {row["job_id"] for row in local.rows("/jobs", viewer, node=chosen)} == set(ids)


def test_a_nodes_log_is_for_admins_and_asks_for_a_node(local):
    assert "Click a node" in local.rows("/node/log")[0]["body"]
    for chosen in ("", "n1"):
        assert "Only admins" in local.rows("/node/log", "ada", node=chosen)[0]["body"]


def test_the_node_that_fails_its_jobs_is_found_in_history(tmp_path, scheduler):
    ended = [
        make_job(f"{host}{n}", "failed" if n < failures else "completed", nodes=f"n{host}")
        for host, failures in ((1, 1), (3, 15), (4, 1))
        for n in range(20)
    ]
    (row,) = make_site(tmp_path, scheduler, ended).rows("/nodes/failing")
    fields = ("node", "state", "failures", "jobs", "failure_ratio", "peer_failure_ratio")
    assert [row[field] for field in fields] == ["n3", "drained", 15, 20, 0.75, 0.05]
    later = make_site(tmp_path, scheduler, clock=lambda: NOW + 8 * 86400)
    assert later.rows("/nodes/failing") == []


def test_with_history_down_only_the_failing_nodes_are_lost(local):
    def down():
        raise SourceError("the database is locked")

    local.site.history.database.reading = down
    assert local.rows("/nodes/failing")[0]["finding"] == "the database is locked"
    assert len(local.rows("/jobs", node="n1", state="running")) == 2
    assert local.rows("/clusters")[0]["running"] == 3


def test_the_summary_names_the_manager_and_what_is_down(local, scheduler):
    scheduler.info = lambda: ClusterInfo(version="9", manager_host="head", manager_port=6817)
    scheduler.error = SourceError("no answer")
    local.site.poll()
    (row,) = local.rows("/clusters")
    fields = ("scheduler", "version", "manager_host", "manager_port", "nodes", "pending")
    assert [row[field] for field in fields] == ["Fake", "9", "head", 6817, 4, 5]
    assert row["cpus_allocated_ratio"] == 14 / 30  # n3 does not say
    assert row["health"].startswith("Down: queue")


def test_an_account_that_sees_only_some_jobs_is_not_called_healthy(local, scheduler):
    local.site.clusters["lab"].health = lambda: {"queue": SourceHealth(up=True)}
    assert local.rows("/clusters")[0]["health"] == "All sources up"
    scheduler.info = lambda: ClusterInfo(narrowed_view="PrivateData hides jobs")
    local.site.poll()
    assert local.rows("/clusters")[0]["health"] == "Partial view: PrivateData hides jobs"
