import pytest
from pytest import approx

from jobglass.errors import SourceError
from jobglass.model import Usage
from jobglass.schedulers.protocol import Ability
from jobglass.settings import AccessSettings, ClusterSettings, Price
from tests.support import NOW, FakeScheduler, make_job, make_site

GIB = 1 << 30
PRICES = (Price(cpu_hour=0.1, gb_hour=0.01), Price(queue="gpu", gpu_hour=50))


def job(job_id, state, hours, cpus, busy=None, peak=None, gpu=None, bound=False, **fields):
    """With 8 GiB and a limit of 20 hours. `busy` and `gpu` are shares, and `peak` is in GiB."""
    seconds = hours * 3600
    usage = Usage(
        cpu_seconds=None if busy is None else busy * cpus * seconds,
        peak_memory_bytes=peak and peak * GIB,
        memory_is_upper_bound=bound,
        gpu_seconds=gpu and gpu * seconds,
    )
    fields |= {"elapsed_seconds": seconds, "time_limit_seconds": 72_000, "usage": usage}
    return make_job(job_id, state, cpus=cpus, gpus=gpu and 1, **fields)


def workload(state):
    return [
        job("1", state, 10, 100, busy=0.1, peak=2),
        job("2", state, 1, 1, busy=1, peak=8),
        job("3", state, 4, 10, 0.5, 4, gpu=0.25, bound=True, user="bob", project=None, queue="gpu"),
        job("4", state, 5, 2, user="cy", project="art"),  # not measured
    ]


def site_with(folder, which, prices=PRICES, **settings):
    jobs = workload("running" if which == "running" else "completed")
    live, ended = (jobs, []) if which == "running" else ([], jobs)
    clusters = (ClusterSettings(name="lab", scheduler="simulated", prices=prices),)
    scheduler = FakeScheduler([*live, make_job("9", "pending")])
    return make_site(folder, scheduler, ended, clusters=clusters, **settings)


@pytest.fixture(params=["ended", "running"])
def which(request):
    """Both must give the same figures for the same jobs."""
    return request.param


@pytest.fixture
def ask(tmp_path, which):
    local = site_with(tmp_path, which)
    return lambda path="", **params: local.rows(f"/efficiency{path}", jobs=which, **params)


def test_sums_are_divided_and_unmeasured_jobs_left_out(ask):
    (row,) = ask()
    assert (row["jobs"], row["measured"], row["cpu_hours"]) == (4, 3, 1051)
    assert row["cpu_efficiency"] == approx((100 + 1 + 20) / 1041)  # the mean would be 53%
    assert row["memory_efficiency"] == approx((20 + 8 + 16) / (8 * 15))
    assert row["gpu_efficiency"] == approx(0.25)
    assert row["time_limit_use"] == approx(20 / 80)
    unused = [row[f"unused_{unit}_hours"] for unit in ("cpu", "gib", "gpu")]
    assert unused == approx([920, 76, 3])
    assert row["wasted_cost"] == approx(90 + 0.6 + 150)
    assert row["cost"] == approx(101.1 + 1.28 + 200)


def test_use_beyond_the_allocation_is_published_as_one_everywhere(tmp_path):
    over = job("7_1", "completed", 30, 1, busy=3, peak=9, array_id="7", array_index="1")
    local = make_site(tmp_path, FakeScheduler(), [over])
    for path in ("/jobs", "/efficiency", "/efficiency/series"):
        (row,) = local.rows(path)
        assert (row["cpu_efficiency"], row["memory_efficiency"], row["time_limit_use"]) == (1, 1, 1)
    for path in ("/job", "/job/tasks"):
        assert local.rows(path, job_id="7")[0]["cpu_efficiency"] == 1


def test_owners_are_ranked_by_the_chosen_waste_and_unknown_is_null(ask):
    by_cpu = [(row["name"], row["wasted"]) for row in ask(by="user")]
    assert by_cpu == [("ada", approx(900)), ("bob", approx(20)), ("cy", None)]
    assert [row["name"] for row in ask(by="user", rank="cost", limit=2)] == ["bob", "ada"]
    cy = ask(by="user")[2]
    assert cy["cost"] == approx(1.4)
    assert cy["cpu_efficiency"] is cy["wasted_cost"] is cy["memory_is_upper_bound"] is None


def test_each_groups_value_selects_that_group(ask):
    for by in ("cluster", "user", "project", "queue"):
        for row in ask(by=by):
            assert ask(**{by: row["value"]})[0]["cpu_hours"] == row["cpu_hours"]
    assert "(no project)" in [row["name"] for row in ask(by="project")]


def test_jobs_are_ranked_by_hours_or_money(ask):
    def order(rank):
        return [row["job_id"] for row in ask("/jobs", rank=rank)]

    assert (order("cpu"), order("gpu"), order("cost")) == (["1", "3"], ["3"], ["3", "1"])
    assert ask("/jobs", rank="cost", limit=1)[0]["wasted_cost"] == approx(150)


def test_memory_that_is_an_upper_bound_is_marked(ask):
    assert [row["memory_is_upper_bound"] for row in ask("/jobs")] == [False, True]
    assert [row["memory_is_upper_bound"] for row in ask(by="queue")] == [False, True]
    assert "Memory is an upper bound: for 1 " in ask("/notes")[0]["text"]


def test_the_spread_counts_jobs_in_tenths(ask):
    def counts(measure):
        return [row["jobs"] for row in ask("/spread", measure=measure)]

    assert counts("cpu") == [0, 1, 0, 0, 0, 1, 0, 0, 0, 1]
    assert counts("time_limit") == [1, 0, 2, 0, 0, 1, 0, 0, 0, 0]
    assert ask("/spread", user="cy") == []


def test_no_prices_means_no_cost(tmp_path, which):
    local = site_with(tmp_path, which, prices=())
    for path in ("/efficiency", "/efficiency/jobs"):
        assert {(r["cost"], r["wasted_cost"]) for r in local.rows(path, jobs=which)} == {
            (None, None)
        }
    assert local.rows("/efficiency/jobs", jobs=which, rank="cost") == []
    assert "set `prices`" in local.rows("/efficiency/notes")[0]["text"]


def test_a_queue_without_a_price_is_not_ranked_by_cost(tmp_path, which):
    local = site_with(tmp_path, which, prices=PRICES[1:])
    assert [r["job_id"] for r in local.rows("/efficiency/jobs", jobs=which, rank="cost")] == ["3"]
    assert local.rows("/efficiency/jobs", jobs=which, rank="cost", queue="batch") == []


def test_with_own_jobs_only_a_viewer_sees_only_their_own(tmp_path, which):
    local = site_with(tmp_path, which, access=AccessSettings(admins=("admin",), own_jobs_only=True))

    def seen(viewer, path, field, **params):
        return [row[field] for row in local.rows(path, viewer, jobs=which, **params)]

    for viewer, users in (("admin", ["ada", "bob"]), ("bob", ["bob"]), ("", [])):
        assert seen(viewer, "/efficiency", "name", by="user", limit=2) == users
        for rank in ("cpu", "cost"):
            assert sorted(seen(viewer, "/efficiency/jobs", "user", rank=rank)) == users


def test_the_series_breaks_where_no_job_ended(tmp_path):
    hour = NOW - NOW % 3600
    ended = [
        job(str(back), "completed", 1, 4, busy, end_time=hour - back * 3600 + 5)
        for back, busy in ((9, 0.5), (2, 0.25), (1, 1))
    ]
    local = make_site(tmp_path, FakeScheduler(), ended)
    rows = local.rows("/efficiency/series", **{"from": (NOW - 86400) * 1000})
    assert [row["cpu_efficiency"] for row in rows] == [0.5, None, 0.25, 1]
    assert len(local.rows("/efficiency/series", **{"from": 0, "to": 253_402_300_799_000})) == 1


def test_with_no_agents_it_says_how_to_get_live_figures(tmp_path):
    scheduler = FakeScheduler([make_job()])
    scheduler.abilities |= {Ability.AGENTS}
    local = make_site(tmp_path, scheduler)
    assert local.rows("/efficiency", jobs="running")[0]["cpu_efficiency"] is None
    (note,) = local.rows("/efficiency/notes", jobs="running")
    assert "run `jobglass node` on the compute nodes and set prometheus_url" in note["text"]


def test_with_history_down_running_jobs_still_show_and_ended_ones_say_why(tmp_path):
    def down():
        raise SourceError("the database is locked")

    local = site_with(tmp_path, "running")
    local.site.history.database.reading = down
    assert local.rows("/efficiency", jobs="running")[0]["jobs"] == 4
    assert len(local.rows("/efficiency/jobs", jobs="running")) == 2
    for path in ("", "/jobs", "/notes", "/series", "/spread"):
        reply = local.get(f"/efficiency{path}")
        assert (reply.status_code, "the database is locked" in reply.text) == (200, True)


def test_history_of_a_cluster_that_left_the_settings_is_left_out(tmp_path):
    ended = [job("1", "completed", 1, 4, 0.5, cluster="gone")]
    local = make_site(tmp_path, FakeScheduler(), ended)
    for path in ("", "/jobs", "/series", "/spread"):
        assert local.rows(f"/efficiency{path}") == []


@pytest.mark.parametrize("parameter", ["by", "rank", "jobs", "limit", "from"])
def test_a_bad_parameter_is_named(tmp_path, parameter):
    reply = make_site(tmp_path, FakeScheduler()).get("/efficiency", **{parameter: "nonsense"})
    assert (reply.status_code, f"{parameter}:" in reply.text) == (400, True)
