import pytest

from jobglass.errors import NotOffered, SourceError
from jobglass.model import Action, NodeState, State, Task
from jobglass.schedulers import confirm
from jobglass.schedulers.hpcpack.shares import Shares
from jobglass.settings import ClusterSettings
from tests.schedulers.loopback import Answer
from tests.support import NOW

SHARES = ClusterSettings(
    name="win",
    scheduler="hpcpack",
    url="https://head",
    shares={r"\\files\home\{user}": "/mnt/home/{user}"},
    public_shares={"\\\\files\\projects\\": "/mnt/projects"},
)


@pytest.fixture
def jobs(scheduler):
    return {job.job_id: job for job in scheduler.jobs().records}


def test_every_column_of_a_task(scheduler, jobs):
    mesh, first, _, plot = scheduler.tasks(jobs["13"])
    assert mesh == Task(
        task_id="13.1",
        kind="task",
        name="mesh",
        command="solver.exe /in wing.dat",
        state=State.COMPLETED,
        native_state="Finished",
        exit_code=0,
        cpus=1,
        start_time=NOW - 3500,
        end_time=NOW - 3000,
        nodes="CN001",
        exclusive=False,
    )
    assert (first.task_id, first.cpus, first.exit_code) == ("13.2.1", 2, None)
    assert (plot.reason, plot.required_nodes, plot.nodes) == ("Depends on mesh", "CN002", None)
    (failed,) = scheduler.tasks(jobs["12"])
    assert (failed.exit_code, failed.message) == (3, "Exit 3")


def test_an_instance_of_a_sweep_has_its_own_details(scheduler, jobs):
    details = {d.name: d for d in scheduler.task_details(jobs["13"], "13.2.2", None)}
    assert (details["StdOutFilePath"].value, details["CASE"].value) == ("out2.txt", "task")
    assert details["WorkDirectory"].private and details["API_TOKEN"].private
    assert "Output" not in details
    with pytest.raises(SourceError, match="no such task"):
        scheduler.task_details(jobs["13"], "../14", None)


def test_only_harmless_details_are_public(scheduler, jobs):
    private = {detail.name: detail.private for detail in scheduler.details(jobs["13"])}
    assert (private["EmailAddress"], private["MaxCores"]) == (True, False)


def test_output_by_stream_and_node(scheduler, jobs):
    assert scheduler.remote_logs(jobs["13"], "stdout") == {
        "CN001/13.1": b"meshed\r\n",
        "CN001/13.2.1": b"a=1\r\n",
        "CN002/13.2.2": b"[Written to out2.txt]\n",
    }
    assert scheduler.remote_logs(jobs["13"], "stderr", "CN002") == {"CN002/13.2.2": b"slow\r\n"}


def test_results_need_a_share(scheduler, jobs):
    with pytest.raises(NotOffered, match="see shares"):
        scheduler.files(jobs["13"])


@pytest.mark.parametrize(
    ("directory", "user", "found"),
    [
        (r"\\FILES\Home\ADA\Wing\run 1", "ada", "/mnt/home/ada/Wing/run 1"),
        ("//files/home/ada", "ada", "/mnt/home/ada"),
        (r"\\files\projects\x", "ada", "/mnt/projects/x"),
        (r"\\files\home\bob", "ada", None),
        (r"\\files\home\adam", "ada", None),
        (r"\\files\home\ada\..\bob", "ada", None),
        (r"\\files\home\guest\ada", "guest\\ada", None),
        (r"\\files\projects2\x", "ada", None),
        (r"C:\Temp", "ada", None),
    ],
)
def test_a_directory_maps_only_to_its_own_share(directory, user, found):
    files = Shares(SHARES, user).folder(directory)
    assert (files and files.directory) == found


@pytest.mark.parametrize(
    ("directory", "path", "found"),
    [
        (r"\\files\home\ada\wing", r"logs\out.txt", "/mnt/home/ada/wing/logs/out.txt"),
        (r"C:\Temp", r"\\files\projects\out.txt", "/mnt/projects/out.txt"),
        (r"\\files\home\ada", r"..\bob\out.txt", None),
        (r"\\files\home\ada", r"\bob\out.txt", None),
        (r"\\files\home\ada", r"C:\out.txt", None),
        ("", "out.txt", None),
    ],
)
def test_a_log_maps_only_to_its_own_share(directory, path, found):
    files = Shares(SHARES, "ada").log(directory, path)
    assert (files and files.stdout) == found


@pytest.mark.parametrize("share", [r"\\files\home", r"\\files\home\{user}"])
def test_a_whole_share_is_open_only_where_the_site_says_so(head, share):
    with pytest.raises(ValueError, match="every user could read all of /mnt/home"):
        head.scheduler(shares={share: "/mnt/home"})


@pytest.mark.parametrize("status", [403, 404, 503])
def test_a_lesser_route_that_fails_costs_only_what_it_gives(head, scheduler, jobs, status):
    lesser = ("metrics",) if status == 503 else ("userRoles", "activeHeadNode", "envVariables")
    head.fault = lambda request: request.path.endswith(lesser) and Answer(b"", status)
    assert scheduler.info().version == "6.0.7128.0"
    assert len(scheduler.nodes().records) == 4
    assert "WorkDirectory" in [d.name for d in scheduler.task_details(jobs["13"], "13.1", None)]


def test_a_nodes_sizes_are_any_json_number(head, scheduler):
    node = {"Name": "CN001", "State": "Online", "Cores": 4.0, "MemorySize": 1024.0}
    head.fault = lambda request: request.path.endswith("/nodes") and Answer([node])
    assert [(n.cpus, n.memory_bytes) for n in scheduler.nodes().records] == [(4, 1 << 30)]


def test_nodes_of_2019(scheduler, jobs):
    full, busy, down, off = scheduler.nodes().records
    assert (full.state, full.cpus_allocated, full.load) == (NodeState.ALLOCATED, 4, 2.0)
    assert (full.memory_bytes, full.features) == (8 << 30, ("ComputeNodes",))
    assert (busy.state, busy.cpus_allocated, busy.load) == (NodeState.MIXED, None, None)
    assert (down.state, down.reason) == (NodeState.DOWN, "Health: Error")
    assert off.state is NodeState.POWERED_DOWN


def test_2016_has_other_routes(head, scheduler):
    head.release = 2016
    assert len(scheduler.jobs().records) == 5
    assert scheduler.info().manager_host == "HEAD1"
    nodes = [(node.name, node.state, node.cpus) for node in scheduler.nodes().records]
    assert nodes == [("CN001", NodeState.MIXED, 4), ("CN003", NodeState.DOWN, 4)]


def test_an_account_without_a_role_is_told_so(head, scheduler):
    assert scheduler.info().narrowed_view is None
    head.roles = ["User"]
    assert "Job Administrator" in scheduler.info().narrowed_view


def sent(head):
    (request,) = (request for request in head.requests if request.method != "GET")
    return request.path, request.query, request.headers["x-ms-as-user"]


@pytest.mark.parametrize(
    ("job_id", "action", "user", "path", "query", "words"),
    [
        ("13", Action.CANCEL, "ada", "13/cancel", {"forced": "false"}, "now Canceled"),
        ("13", Action.KILL, "admin", "13/cancel", {"forced": "true"}, "now Canceled"),
        ("12", Action.REQUEUE, "ada", "12/requeue", {}, "now Queued"),
        ("14", Action.MOVE_UP, "bob", "14", {}, "priority AboveNormal"),
        ("15", Action.MOVE_DOWN, "ada", "15", {}, "priority AboveNormal"),
    ],
)
def test_control_is_in_the_users_name(
    head, scheduler, jobs, job_id, action, user, path, query, words
):
    assert action in scheduler.allowed_actions(jobs[job_id], admin=user == "admin")
    assert words in scheduler.control(jobs[job_id], action, None, user)
    assert sent(head) == (f"/hpc/jobs/{path}", query, f"HPC\\{user}")


def test_a_refusal_is_not_tried_again_as_the_service_account(head, scheduler, jobs):
    with pytest.raises(SourceError, match="403: Permission denied"):
        scheduler.control(jobs["13"], Action.CANCEL, None, "bob")
    assert sent(head)[2] == "HPC\\bob" and head.jobs[13]["State"] == "Running"


def test_a_job_that_changed_meanwhile_is_left_alone(head, scheduler, jobs):
    head.change(13, RequeueCount=1)
    with pytest.raises(SourceError, match="has changed"):
        scheduler.control(jobs["13"], Action.CANCEL, None, "ada")
    assert {request.method for request in head.requests} == {"GET"}
    assert Action.MOVE_UP not in scheduler.allowed_actions(jobs["15"], admin=True)


def test_an_action_with_no_effect_is_not_called_done(head, scheduler, jobs, monkeypatch):
    monkeypatch.setattr(confirm, "PAUSES", (0, 0))
    head.fault = lambda request: request.method == "POST" and Answer(b"")
    with pytest.raises(SourceError, match="shows no effect"):
        scheduler.control(jobs["13"], Action.CANCEL, None, "ada")
