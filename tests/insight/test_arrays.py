from jobglass.insight.arrays import judge_array, roll_up
from jobglass.insight.case import Case
from jobglass.model import ExitReason, Reason, Request, State, Usage
from tests.support import NOW, make_job

GIB = 1 << 30


def task(index, state="completed", **fields):
    return make_job(f"7_{index}", state, array_id="7", array_index=str(index), **fields)


def crashed(index, **fields):
    return task(index, "failed", **{"exit_reason": ExitReason.ERROR, "exit_code": 1} | fields)


def verdict(tasks):
    array = roll_up(tasks)
    return judge_array(array, Case(job=array.example, now=NOW))


def test_ranges_count_by_size_and_a_requeued_task_once():
    array = roll_up(
        [
            task("5-8", "pending", task_count=4, reason=Reason.LIMIT),
            task(3, "running"),
            task(3, "requeued", attempt="old"),
            task(1),
        ]
    )
    assert (array.total, array.progress) == (6, "4 pending, 1 running, 1 completed")
    assert (array.state, array.end_time, array.failed) == (State.RUNNING, None, None)


def test_efficiency_divides_sums():
    short = task(1, elapsed_seconds=100, usage=Usage(cpu_seconds=400))
    long = task(2, elapsed_seconds=900, usage=Usage(cpu_seconds=0))
    assert roll_up([short, long, task(3)]).cpu_efficiency == 0.1


def test_efficiency_stops_at_one_as_a_single_jobs_does():
    usage = Usage(cpu_seconds=900, peak_memory_bytes=3)
    array = roll_up([task(1, elapsed_seconds=100, memory_bytes=2, usage=usage)])
    assert (array.cpu_efficiency, array.memory_efficiency) == (1, 1)


def test_a_lone_failure_is_named_as_a_task():
    assert verdict([task(1), crashed(3)]).text.startswith("1 of its 2 tasks failed (task 3).")


def test_failures_that_share_a_node():
    tasks = [crashed(i, nodes="n9") for i in (10, 2, 9, 11)] + [task(i) for i in range(3, 9)]
    assert verdict(tasks).text == (
        "4 of its 10 tasks failed (2,9-11). They all ran on n9, against 0 of the 6 that completed, "
        "so that node may be at fault."
    )


def test_a_node_that_ran_everything_is_not_blamed():
    found = verdict([crashed(1), crashed(2), task(3), task(4)])
    assert found.text.endswith("They all ended the same way: exit code 1.")


def test_failures_that_share_a_moment():
    assert "points at an outage" in verdict([crashed(1), crashed(2, elapsed_seconds=900)]).text
    assert "within 2 s of starting" in verdict([crashed(i, elapsed_seconds=i) for i in (1, 2)]).text


def test_out_of_memory_tasks_get_a_larger_request():
    killed = [crashed(i, exit_reason=ExitReason.OUT_OF_MEMORY, nodes="n9") for i in (1, 2)]
    found = verdict([*killed, task(3)])
    assert found.text.endswith("They all ended the same way: out of memory.")
    assert found.request == Request(node_memory_bytes=16 * GIB)


def test_advice_suits_the_most_demanding_task_in_each_resource():
    hungry = task(1, usage=Usage(cpu_seconds=3600, peak_memory_bytes=2 * GIB))
    busy = task(2, usage=Usage(cpu_seconds=4 * 3600, peak_memory_bytes=GIB))
    assert verdict([hungry, busy]).request == Request(node_memory_bytes=2560 << 20)


def test_a_verdict_stays_short_however_many_fail():
    found = verdict([crashed(i) for i in range(1, 2000, 2)])
    assert found.text.startswith("1,000 of its 1,000 tasks failed")
    assert len(found.text) < 200
