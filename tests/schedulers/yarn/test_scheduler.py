from datetime import UTC, datetime

import pytest

from jobglass.errors import SourceError
from jobglass.model import Action, ExitReason, NodeState, Reason, State, TaskCounts
from jobglass.schedulers.yarn import listing, logs
from tests.schedulers.loopback import Answer, Loopback
from tests.schedulers.yarn.manager import app_id, container_id, framed
from tests.support import NOW


def listed(scheduler):
    return {int(job.job_id[-4:]): job for job in scheduler.jobs().records}


def has(record, **fields):
    assert {name: getattr(record, name) for name in fields} == fields


@pytest.fixture
def jobs(scheduler):
    return listed(scheduler)


def test_pending_running_and_recent_applications(jobs):
    assert set(jobs) == {2, 3, 4, 5}
    has(jobs[3], job_id=app_id(3), user="ada", queue="root.etl", application="DataFlow")
    has(jobs[3], submit_time=NOW - 4000, start_time=NOW - 3600, elapsed_seconds=3600, usage=None)
    has(jobs[3], cpus=5, memory_bytes=9 << 30, gpus=1, tasks=TaskCounts(running=3))
    has(jobs[3], nodes="node1,node2", node_count=2, time_limit_seconds=None, restarts=0)
    has(jobs[4], reason=Reason.LIMIT, native_reason="Queue's AM resource limit exceeded")
    has(jobs[4], cpus=1, memory_bytes=2 << 30, start_time=None, nodes=None)
    has(jobs[2], exit_reason=ExitReason.OUT_OF_MEMORY, exit_code=None, elapsed_seconds=390)
    has(jobs[2], cpus=None, memory_bytes=None, nodes="node1", node_count=None)


def test_the_filter_by_type_holds_for_history_too(manager):
    scheduler = manager.scheduler(application_types=("spark",))
    assert set(listed(scheduler)) == {5}
    assert scheduler.accounting(NOW - 600, None).records == []


def test_a_lifetime_is_the_time_limit(manager, scheduler):
    expiry = datetime.fromtimestamp(NOW + 1800, UTC).strftime("%Y-%m-%dT%H:%M:%S.000+0000")
    manager.apps[3]["timeouts"] = {"timeout": [{"type": "LIFETIME", "expiryTime": expiry}]}
    assert listed(scheduler)[3].time_limit_seconds == 5400


def test_an_application_that_ends_during_a_poll_is_listed_once(manager, scheduler):
    def end_it(request):
        if "finishedTimeBegin" in request.query:
            manager.apps[3].update(state="KILLED", finishedTime=NOW * 1000)

    manager.fault = end_it
    (job,) = (job for job in scheduler.jobs().records if job.job_id == app_id(3))
    assert job.state is State.CANCELLED


def test_an_application_hidden_by_access_lists_is_reported(manager, scheduler):
    assert scheduler.info().narrowed_view is None
    manager.apps[3].update(startedTime=0, launchTime=0)
    (rejected,) = scheduler.jobs().rejected
    assert rejected.run_id == app_id(3) and "yarn.admin.acl" in rejected.why
    assert "yarn.admin.acl" in scheduler.info().narrowed_view


def test_container_requests_are_bounded(manager, scheduler):
    for number in range(10, 40):
        manager.add(number, "RUNNING", 100, 90)
        manager.containers[number] = {2: "node2"}
    scheduler.jobs()
    assert sum("containers" in r.path for r in manager.requests) == listing.LOCATED_APPS
    assert {job.nodes for job in listed(scheduler).values() if job.tasks} == {"node1,node2"}


def test_nodes_count_each_host_once(scheduler):
    first, second, lost = scheduler.nodes().records
    has(first, name="node1", state=NodeState.MIXED, cpus=8, cpus_allocated=2, load=1.5, gpus=4)
    has(first, memory_bytes=16 << 30, memory_allocated_bytes=4 << 30, memory_used_bytes=3000 << 20)
    has(second, name="node2", state=NodeState.MIXED, cpus=8, gpus_allocated=1)
    has(lost, state=NodeState.DOWN, cpus=None, cpus_allocated=None, memory_bytes=None)


def test_containers_are_tasks(scheduler, jobs):
    master, worker, _ = scheduler.tasks(jobs[3])
    has(master, name="ApplicationMaster", state=State.RUNNING, exit_code=None, end_time=None)
    has(worker, task_id=container_id(3, 2), nodes="node2", cpus=2, memory_bytes=4 << 30)
    details = scheduler.task_details(jobs[3], worker.task_id, None)
    assert ("Allocated yarn.io/gpu", "1") in [(each.name, each.value) for each in details]
    assert scheduler.tasks(jobs[4]) == []
    assert [task.task_id for task in scheduler.tasks(jobs[2])] == [container_id(2, 1)]


def test_run_time_figures_and_requests_are_details(scheduler, jobs):
    assert {d.name: d.value for d in scheduler.details(jobs[3])}[
        "Allocated vcore-seconds"
    ] == "18000"
    waiting = {detail.name: detail.value for detail in scheduler.details(jobs[4])}
    assert waiting["Still asking for"] == "1 containers: 1 vcores, 2,048 MiB"
    assert "Allocated vcores" not in waiting


def test_logs_by_node(scheduler, jobs):
    assert scheduler.remote_logs(jobs[3], "stderr", "node2") == {
        f"node2/{container_id(3, 2)}": b"stderr of 2\n",
        f"node2/{container_id(3, 3)}": b"stderr of 3\n",
    }


def test_a_node_that_fails_costs_only_its_own_logs(manager, scheduler, jobs):
    manager.managers["node2"].fault = lambda request: Answer(b"", 404)
    first, second, _ = scheduler.remote_logs(jobs[3], "stdout").values()
    assert first == b"stdout of 1\n" and second.startswith(b"[Not read: its node has no stdout")
    with pytest.raises(SourceError, match="No container's log"):
        scheduler.remote_logs(jobs[3], "stdout", "node2")


def test_a_release_that_sends_a_whole_log_costs_only_its_end(manager, scheduler, jobs):
    manager.managers["node1"].fault = lambda request: Answer(b"x" * 2_000_000 + b"the end")
    (log,) = scheduler.remote_logs(jobs[3], "stdout", "node1").values()
    assert log.endswith(b"the end") and len(log) == logs.TAIL_BYTES + logs.FRAME_BYTES


@pytest.mark.parametrize("text", ["", "one\n", "\n\nLogContents:\nEnd of LogType:stdout\n"])
def test_the_frame_of_a_log_is_removed(text):
    assert logs.unframed(framed(container_id(1, 1), "stdout", text)) == text.encode()
    assert logs.unframed(text.encode()) == text.encode()


def test_no_address_in_a_reply_is_followed_out_of_the_cluster(manager, scheduler, jobs):
    with Loopback() as stranger:
        planted = {"logUrl": stranger.url, "nodeHttpAddress": stranger.url}
        reply = manager.listed_containers(3, assignedNodeId=stranger.address, **planted)
        manager.fault = lambda request: request.path.endswith("/containers") and Answer(reply)
        with pytest.raises(SourceError, match="not among those that YARN lists"):
            scheduler.remote_logs(jobs[3], "stdout")
        manager.managers["node1"].fault = lambda r: Answer(b"", 307, {"Location": stranger.url})
        with pytest.raises(SourceError, match="not in the settings"):
            scheduler.remote_logs(jobs[2], "stdout")
        assert stranger.requests == []


def test_the_timeline_server_has_what_has_ended(manager):
    manager.containers[2] = {1: "node1", 2: "node3"}
    ended = manager.listed_containers(2, containerState="COMPLETE", containerExitStatus="-104")
    with Loopback() as timeline:
        timeline.fault = lambda r: Answer(ended if "appattempts" in r.path else b"kept\n")
        moved = {"Location": f"{timeline.url}/ws/v1/applicationhistory/containers"}
        manager.managers["node1"].fault = lambda request: Answer(b"", 307, moved)
        scheduler = manager.scheduler(timeline_url=timeline.url)
        job = listed(scheduler)[2]
        del manager.apps[2]
        has(scheduler.tasks(job)[1], state=State.FAILED, reason="out_of_memory", nodes="node3")
        assert list(scheduler.remote_logs(job, "stdout").values()) == [b"kept\n"] * 2
    with pytest.raises(SourceError, match="no longer keeps"):
        manager.scheduler().tasks(job)


def test_a_standby_is_passed_over_even_where_it_answers(manager):
    with Loopback() as standby:
        moved = {"Location": f"{manager.url}/ws/v1/cluster/apps?states=RUNNING"}
        standby.fault = lambda request: Answer(b"This is standby RM.", 307, moved)
        info = manager.scheduler(url=standby.url, standby_urls=(manager.url,)).info()
    assert (info.version, f"{info.manager_host}:{info.manager_port}") == ("3.3.6", manager.address)


@pytest.mark.parametrize(
    ("settings", "query"), [({}, {"user.name": "ada"}), ({"password_env": "PW"}, {"doAs": "ada"})]
)
def test_a_kill_is_in_the_users_name(manager, jobs, monkeypatch, settings, query):
    monkeypatch.setenv("PW", "a-password")
    scheduler = manager.scheduler(**settings)
    with pytest.raises(SourceError, match="Unauthorized attempt to kill by remote user bob"):
        scheduler.control(jobs[3], Action.CANCEL, None, "bob")
    assert scheduler.control(jobs[3], Action.CANCEL, None, "ada").endswith("is now KILLED.")
    assert [request.query for request in manager.requests if request.method == "PUT"][1:] == [query]
    with pytest.raises(SourceError, match="already ended"):
        scheduler.control(jobs[3], Action.CANCEL, None, "ada")
    assert scheduler.lookup([jobs[3], jobs[4]]).records[0].state is State.CANCELLED


def test_a_gateway_without_the_info_route_costs_only_the_version(manager, scheduler):
    manager.fault = lambda request: request.path.endswith("/info") and Answer(b"", 404)
    has(scheduler.info(), version=None, manager_host="127.0.0.1")


def test_an_attempt_is_known_by_either_of_its_ids(manager, scheduler, jobs):
    attempt = {"appAttemptId": app_id(3).replace("application", "appattempt") + "_000001"}
    reply = Answer({"appAttempts": {"appAttempt": [attempt]}})
    manager.fault = lambda request: request.path.endswith("/appattempts") and reply
    assert len(scheduler.tasks(jobs[3])) == 3
