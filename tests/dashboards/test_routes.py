"""The routes that exist for the dashboards' own needs."""

import pytest

from jobglass.errors import SourceError
from tests.support import NOW, FakeScheduler, make_job, make_site


def test_the_worst_cluster_decides_the_datas_age(tmp_path):
    clock = [NOW]
    good, bad = FakeScheduler(), FakeScheduler()
    local = make_site(tmp_path, {"a": good, "b": bad}, clock=lambda: clock[0])

    def after(seconds, **params):
        clock[0] = NOW + seconds
        local.site.poll()
        clock[0] += 12
        return local.rows("/freshness", **params)[0]["text"]

    assert after(0) == "12 s old"
    bad.error = SourceError("down")
    assert after(30) == "FAILING: b, 42 s"
    assert after(900) == "STALE: b, 15 min"
    assert after(900, cluster="b") == "STALE: 15 min"
    assert after(900, cluster="a") == "12 s old"
    assert after(900, cluster="c") == "NO SUCH CLUSTER"


def test_a_cluster_that_never_answered_is_stale(tmp_path):
    scheduler = FakeScheduler()
    scheduler.error = SourceError("down")
    assert make_site(tmp_path, scheduler).rows("/freshness") == [
        {"cluster": "lab", "status": "stale", "age_seconds": None, "text": "STALE: never read"}
    ]


def test_counts_include_array_tasks_and_ignore_the_chosen_state(tmp_path):
    live = [
        make_job("1"),
        make_job("2_[1-50]", "pending", task_count=50),
        make_job("3", user="bob"),
        make_job("4", "failed"),  # ended, and not yet in history
    ]
    ended = [make_job("5", "failed"), make_job("6", "completed"), make_job("7", "requeued")]
    local = make_site(tmp_path, FakeScheduler(live), ended)
    assert local.rows("/jobs/counts", user="ada", state="running") == [
        {
            "active": 51,
            "pending": 50,
            "running": 1,
            "suspended": 0,
            "ended": 4,
            "completed": 1,
            "failed": 2,
            "cancelled": 0,
            "all": 55,
        }
    ]


@pytest.fixture
def requeued(tmp_path):
    first = make_job("7", "requeued", attempt="a", start_time=NOW - 900, end_time=NOW - 600)
    second = make_job("7", attempt="b", start_time=NOW - 300, nodes="n[1-2].example.org")
    return make_site(tmp_path, FakeScheduler([second, make_job("8", "pending")]), [first])


def test_each_attempt_has_its_own_times(requeued):
    choices = requeued.rows("/job/choices", job_id="7", of="attempt")
    assert [row["value"] for row in choices] == ["b", "a"]
    (first,) = requeued.rows("/job/run", job_id="7", attempt="a")
    assert (first["start"], first["end"]) == (str(NOW - 900), str(NOW - 600))
    (newest,) = requeued.rows("/job/run", job_id="7", node="n2.example.org")
    assert (newest["run_id"], newest["node"], newest["start"]) == ("7", "n2", str(NOW - 300))
    assert int(newest["end"]) > NOW


@pytest.mark.parametrize("job_id", ["", "8", "9"])
def test_without_a_run_the_variables_still_have_values(requeued, job_id):
    assert requeued.rows("/job/run", job_id=job_id)[0]["run_id"] == "-"
    assert requeued.rows("/job/choices", job_id=job_id, of="node") == [{"text": "–", "value": "*"}]
