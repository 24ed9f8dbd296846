import re
from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.insight.case import Case, Tone
from jobglass.insight.position import Place
from jobglass.insight.verdict import judge
from jobglass.model import (
    ExitReason,
    Licence,
    Node,
    NodeState,
    Queue,
    Reason,
    Request,
    State,
    Usage,
    UsageSource,
)
from tests.support import NOW, make_job

MIB, GIB = 1 << 20, 1 << 30


def verdict(job, **around):
    return judge(Case(job=job, now=NOW, zone=UTC, **around))


def failed(reason=ExitReason.ERROR, job_id="1", **fields):
    return make_job(job_id, "failed", exit_reason=reason, **fields)


def waiting(reason, **fields):
    return make_job("1", "pending", reason=reason, **fields)


def node(state=NodeState.MIXED, **fields):
    return Node(name="n1", state=state, native_state="", queues=("batch",), **fields)


def queue(**fields):
    return Queue(**{"name": "batch", "open": True, "native_state": "UP"} | fields)


def fault(found):
    return dict(found.evidence)["At fault"]


def test_out_of_memory_asks_for_more_whatever_the_samples_say():
    usage = Usage(peak_memory_bytes=0)
    job = failed(ExitReason.OUT_OF_MEMORY, memory_bytes=64 * MIB, elapsed_seconds=1, usage=usage)
    found = verdict(job)
    assert found.text == (
        "It was killed after 1 s for needing more than its 64 MiB of memory. Try 512 MiB; a run "
        "that completes will show what it really needs."
    )
    assert (fault(found), found.request) == (
        "The job's request.",
        Request(node_memory_bytes=GIB // 2),
    )


def test_more_memory_stops_at_the_largest_node():
    job = failed(ExitReason.OUT_OF_MEMORY)
    assert verdict(job).request == Request(node_memory_bytes=16 * GIB)
    assert verdict(job, nodes=[node(memory_bytes=12 * GIB)]).request.node_memory_bytes == 12 * GIB
    found = verdict(job, nodes=[node(memory_bytes=8 * GIB)])
    assert "No node in batch has more" in found.text
    assert found.request is None


def test_timeout():
    job = failed(ExitReason.TIMEOUT, time_limit_seconds=3600)
    assert verdict(job).request == Request(time_limit_seconds=7200)
    capped = verdict(job, queues=[queue(time_limit_seconds=3600)])
    assert "the most that batch allows" in capped.text
    assert capped.request is None


@pytest.mark.parametrize(
    ("source", "stuck"), [(UsageSource.AGENT, True), (UsageSource.ACCOUNTING, False)]
)
def test_a_timeout_is_called_stuck_only_on_sound_figures(source, stuck):
    usage = Usage(cpu_seconds=0, cpu_source=source)
    found = verdict(failed(ExitReason.TIMEOUT, time_limit_seconds=3600, usage=usage))
    assert ("probably stuck" in found.text) is stuck
    assert (found.request is None) is stuck


@pytest.mark.parametrize(
    ("job", "said", "blamed"),
    [
        (failed(exit_code=3), "exit code 3 after 1 h, which came from the job's own", "The job."),
        (failed(exit_code=127), "a command was not found", "The job."),
        (failed(exit_code=139), "a segmentation fault (SIGSEGV)", "The job."),
        (failed(exit_code=255), "exit code 255", "The job."),
        (failed(ExitReason.SIGNAL, signal=11), "a segmentation fault", "The job."),
        (failed(ExitReason.SIGNAL, signal=15), "killed by SIGTERM", "Unclear"),
        (
            failed(exit_code=137, usage=Usage(peak_memory_bytes=8 * GIB)),
            "most likely killed after 1 h for needing more than its 8 GiB",
            "Probably the job's request.",
        ),
        (failed(ExitReason.NODE_FAILURE), "Its node n1 failed after 1 h", "The cluster"),
        (failed(ExitReason.PREEMPTED), "make room for a job of higher priority", "Neither"),
        (failed(ExitReason.LAUNCH_FAILURE), "the script never ran", "Unclear"),
        (failed(None), "no exit code was recorded", "Unclear"),
    ],
)
def test_causes(job, said, blamed):
    found = verdict(job)
    assert said in found.text
    assert fault(found).startswith(blamed)


@pytest.mark.parametrize(
    ("line", "said", "blamed"),
    [
        ("ModuleNotFoundError: No module named 'torch'", "a package is missing", "job"),
        ("RuntimeError: CUDA out of memory. Tried", "more RAM will not help", "job"),
        ("run.sh: line 2: $'\\r': command not found", "Windows line endings", "job"),
        ("cp: cannot stat 'a': Stale file handle", "file system stopped answering", "cluster"),
    ],
)
def test_the_latest_clue_in_stderr_is_explained(line, said, blamed):
    found = verdict(failed(exit_code=1), stderr=["rm: x: Permission denied", line, "bye"])
    assert said in found.text
    assert fault(found) == f"Probably the {blamed}."


def test_a_node_out_of_service_counts_only_for_a_recent_failure():
    nodes = [node(NodeState.DRAINED, reason="bad DIMM")]
    found = verdict(failed(exit_code=1), nodes=nodes)
    assert "the cluster may be to blame" in fault(found)
    assert dict(found.evidence)["Nodes"] == "n1 is now drained (bad DIMM)."
    assert fault(verdict(failed(exit_code=1, end_time=NOW - 10**6), nodes=nodes)) == "The job."


def test_place_and_expected_start():
    job = waiting(Reason.PRIORITY, expected_start=NOW + 5400)
    found = verdict(job, place=Place(41, 2, 90))
    assert found.text.startswith("41 jobs are ahead of it in batch.")
    evidence = dict(found.evidence)
    assert evidence["Place"].startswith("Number 42 of 90 ready to start in batch")
    assert evidence["Expected start"].startswith("2026-09-21 15:43:20 UTC, in 1 h 30 min.")


def test_a_request_that_can_never_fit():
    job = waiting(Reason.LIMIT, time_limit_seconds=7200)
    found = verdict(job, queues=[queue(time_limit_seconds=3600)])
    assert found.text.startswith("It asks for 2 h, and batch allows 1 h, so it cannot start")
    assert found.tone is Tone.BAD
    found = verdict(waiting(Reason.RESOURCES), nodes=[node(cpus=2)])
    assert found.text.startswith("It asks for 4 CPUs, and all of batch has 2 CPUs")


def test_dependencies_name_the_parent_and_its_fate():
    found = verdict(waiting(Reason.DEPENDENCY_NEVER), parents={"7": failed(exit_code=3)})
    assert found.text.startswith("It will never start: it depends on job 7 (failed, exit code 3)")
    parents = {"6": make_job(state="completed"), "7": make_job()}
    found = verdict(waiting(Reason.DEPENDENCY), parents=parents)
    assert found.text.startswith("It is waiting for job 7 (running), as it was told to.")
    found = verdict(waiting(Reason.DEPENDENCY), parents={"7": waiting(Reason.HELD)})
    assert "Job 7 will not start until someone acts" in found.text


def test_licences_name_their_holders():
    found = verdict(
        waiting(Reason.LICENCE, licences="solver:1"),
        licences=[Licence(feature="solver", total=2, used=0)],
        running=[make_job("8", licences="viewer,solver:2"), make_job("9", licences="viewer")],
    )
    assert found.text.startswith("It needs 1 licence of “solver”, and 2 of 2 are in use by job 8.")


def test_other_waits():
    siblings = [make_job(f"4_{i}", array_id="4") for i in (3, 4)]
    throttled = verdict(waiting(Reason.LIMIT, array_id="4"), running=siblings)
    assert "while 2 tasks of the same array are running" in throttled.text
    assert "will not start until it is released" in verdict(waiting(Reason.HELD)).text
    later = verdict(waiting(Reason.BEGIN_TIME, eligible_time=NOW + 86400))
    assert later.text.startswith("It was told not to start before 2026-09-22 14:13:20 UTC.")
    assert verdict(waiting(Reason.BEGIN_TIME, restarts=1)).text.startswith("It was requeued")
    closed = verdict(waiting(Reason.UNAVAILABLE), queues=[queue(open=False)])
    assert closed.text.startswith("The queue batch is closed.")


def maybe(high):
    return st.none() | st.integers(0, high)


FIGURES = ("cpu_seconds", "recent_cpus", "peak_memory_bytes", "gpu_seconds")
SIZES = ("cpus", "memory_bytes", "gpus", "node_count", "elapsed_seconds", "time_limit_seconds")
FIELDS = st.fixed_dictionaries(
    dict.fromkeys(SIZES, maybe(10**6))
    | {
        "queue": st.sampled_from([None, "batch"]),
        "nodes": st.sampled_from([None, "n1", "n[1-3]"]),
        "exit_code": maybe(300),
        "signal": maybe(130),
        "usage": st.none() | st.builds(Usage, **dict.fromkeys(FIGURES, maybe(10**9))),
    }
)


@given(FIELDS)
def test_every_job_gets_one_or_two_whole_sentences(fields):
    jobs = [make_job(state=state, **fields) for state in State]
    jobs += [failed(reason, **fields) for reason in ExitReason]
    jobs += [waiting(reason, **fields) for reason in Reason]
    for job in jobs:
        found = verdict(job, nodes=[node(cpus=8, memory_bytes=GIB)], queues=[queue()])
        assert re.fullmatch(r"[A-Z].*[^.]\.", found.text)
        assert found.text.count(". ") <= 1
        assert not re.search(
            r"\bNone\b|  | [.,]", " ".join([found.text, *dict(found.evidence).values()])
        )


def test_a_task_on_its_arrays_bad_node_is_not_blamed():
    job = failed(ExitReason.SIGNAL, signal=7)
    assert fault(verdict(job, suspect_node="n1")).startswith("Probably the cluster")
    assert fault(verdict(job, suspect_node="n2")) == "The job."


def test_a_job_without_a_queue_is_measured_against_the_whole_cluster():
    found = verdict(waiting(Reason.RESOURCES, queue=None, cpus=48), nodes=[node(cpus=32)])
    assert found.text.startswith("It asks for 48 CPUs, and all of the cluster has 32 CPUs")


def test_more_nodes_than_the_queue_has_can_never_start():
    found = verdict(waiting(Reason.LIMIT, node_count=3, cpus=3), nodes=[node()])
    assert found.text.startswith("It asks for 3 nodes, and all of batch has 1 node, so it cannot")


def test_a_limit_that_the_scheduler_explains_is_not_said_to_lift_by_itself():
    found = verdict(waiting(Reason.LIMIT), explanation="It asks for more than one job may have")
    assert found.text.startswith("It asks for more than one job may have. A limit on one job needs")
