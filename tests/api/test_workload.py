"""The expected figures are worked out by hand, from the times written here."""

from datetime import datetime

import pytest

from jobglass.api.endpoint import ENDPOINTS
from jobglass.errors import SourceError
from jobglass.model import Batch, Checkout, Flag, Licence, Reason
from jobglass.schedulers.protocol import Ability
from jobglass.settings import AccessSettings, ClusterSettings
from tests.support import FakeScheduler, make_job, make_site

ROUTES = ("/workload", "/scheduling", "/licences")


def berlin(text):
    return int(datetime.fromisoformat(f"2026-10-{text}").timestamp())


# The clocks went back yesterday, so it had 25 hours, and the last hour spans midnight.
NOW = berlin("26T00:30+01:00")


def ended(job_id, state, submit, end, run=600, **fields):
    end = berlin(end)
    times = {"submit_time": berlin(submit), "start_time": end - run, "end_time": end}
    return make_job(job_id, state, elapsed_seconds=run, **times, **fields)


def waiting(job_id, user, priority, reason=Reason.PRIORITY, waited=600, **fields):
    fields |= {"user": user, "priority": priority, "reason": reason}
    return make_job(job_id, "pending", submit_time=NOW - waited, **fields)


def running(job_id, state="running", **fields):
    times = {"submit_time": NOW - 7200, "start_time": NOW - 300, "elapsed_seconds": 300}
    return make_job(job_id, state, **times, **fields)


ENDED = [
    ended("1", "completed", "24T22:00+02:00", "24T23:59:59+02:00"),  # the day before yesterday
    ended("2", "completed", "24T23:00+02:00", "25T00:00+02:00"),  # 1 h
    ended("3", "completed", "25T02:30+02:00", "25T02:30+01:00"),  # 1 h, over the change
    ended("4", "failed", "25T19:59:59+01:00", "25T23:59:59+01:00"),  # 4 h, in the 25th hour
    ended("5", "completed", "25T23:30+01:00", "26T00:00+01:00"),  # 30 min
    ended("6", "cancelled", "25T22:57+01:00", "26T00:27+01:00"),  # 90 min
    ended("7", "requeued", "25T10:00+01:00", "26T00:10+01:00"),
    ended("8", "completed", "25T22:00+01:00", "25T23:29:59+01:00", user="bob"),  # over an hour ago
    ended("9", "completed", "25T22:00+01:00", "25T23:30+01:00", user="bob", project="maths"),
]
ACTIVE = [
    running("20", flags=()),
    running("21", "suspended"),
    running("22", user="bob", project="maths", licences="solver:2"),
    running("23", user="bob", queue="gpu"),
    waiting("30", "bob", 90, task_count=3, project="maths"),
    waiting("31", "ada", 80, waited=1200),
    waiting("32", "cy", 70, queue="gpu", other_queues=("batch",)),
    waiting("33", "bob", 65, Reason.HELD),
    waiting("34", "ada", 60, task_count=2, waited=300),
    waiting("35", "bob", 50),
    waiting("36", "ada", 99, Reason.DEPENDENCY_NEVER),
]


class Licensed(FakeScheduler):
    abilities = frozenset({Ability.LICENCES})

    def licences(self):
        held = (Checkout(user="bob", count=3, host="desk7"), Checkout(user="ada", count=1))
        served = Licence(feature="cad", total=4, used=4, server="1@lic", checkouts=held)
        return Batch([Licence(feature="solver", total=8, used=2), served])


def site(folder, ended=ENDED, **settings):
    cluster = ClusterSettings(name="lab", scheduler="simulated", timezone="Europe/Berlin")
    return make_site(folder, Licensed(ACTIVE), ended, lambda: NOW, clusters=(cluster,), **settings)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    return site(tmp_path_factory.mktemp("workload"))


def mine(local, path, **params):
    return local.rows(path, "ada", user="@me", **params)


def has(row, **expected):
    assert {name: row[name] for name in expected} == expected


def test_throughput_goes_by_end_time_across_midnight(local):
    (row,) = mine(local, "/workload/clusters")
    has(row, pending=4, running=1, suspended=1, completed=1, failed=1, cancelled=1, ended=4)
    has(row, ended_5m=1, ended_5m_per_hour=12)


def test_days_follow_the_clusters_clock_through_a_change(local):
    (row,) = mine(local, "/workload/days")
    has(row, today="2026-10-26", today_completed=1, today_failed=0, today_cancelled=1)
    has(row, yesterday_completed=2, yesterday_failed=1, yesterday_cancelled=0)
    has(row, today_turnaround_seconds=3600, yesterday_turnaround_seconds=2 * 3600)
    assert int(row["yesterday_to_ms"]) + 1 - int(row["yesterday_from_ms"]) == 25 * 3600_000


def test_a_day_before_history_began_is_unknown(tmp_path):
    (row,) = mine(site(tmp_path, ENDED[4:6]), "/workload/days")
    has(row, today_completed=1, yesterday_completed=None)


def test_jobs_ahead_count_tasks_and_second_queues_but_not_holds_or_my_own(local):
    (row,) = mine(local, "/workload/queues")
    has(row, pending=4, others_ahead_of_next=3, others_ahead_of_last=4, stuck=1)
    has(row, others_running=1, others_suspended=0, ended=4, others_ended=1)
    listed = local.rows("/jobs", "ada", ahead_of="34", not_user="@me")
    assert {job["job_id"] for job in listed} == {"30", "32"}
    assert local.rows("/jobs", ahead_of="20") == []


def test_with_too_little_history_there_is_no_estimate(local):
    (row,) = mine(local, "/workload/queues")
    has(row, usual_run_seconds=None, finish_seconds=None, note="No estimate: too few runs")
    has(mine(local, "/workload/summary")[0], finish="No estimate: too little history")


@pytest.mark.parametrize("whose", ["ada", "bob"])
def test_the_estimate_is_the_line_over_the_throughput_plus_the_70th_percentile(tmp_path, whose):
    times = "25T20:00+01:00", "26T00:15+01:00"
    runs = [ended(f"{100 + n}", "completed", *times, 100 * n, user=whose) for n in range(1, 13)]
    local = site(tmp_path, runs)
    # Of 100 to 1,200 s, it is 870 s. Seven tasks must start, at twelve an hour.
    (row,) = mine(local, "/workload/queues")
    has(row, usual_run_seconds=pytest.approx(870), finish_seconds=7 * 300 + 870)
    has(row, expected_finish="2026-10-26T00:19:30Z", note="Leaves out 1 that cannot start")
    has(mine(local, "/workload/summary")[0], finish="In about 50 min", finish_seconds=2970)


def test_pending_reasons_weigh_each_task(local):
    first, second = mine(local, "/workload/reasons")
    has(first, reason="priority", jobs=3, mean_seconds=(1200 + 2 * 300) / 3, longest_seconds=1200)
    has(second, reason="dependency_never", jobs=1)
    assert mine(local, "/workload/flags")[0][Flag.DEPENDENCY_NEVER] == 1


def test_graphs_are_rebuilt_from_history_and_the_live_list(local):
    span = {"from": (NOW - 3 * 3600) * 1000, "to": NOW * 1000}
    levels = {row["time"]: row for row in mine(local, "/workload/levels", **span)}
    # At 23:55 in Berlin, 4 and 5 ran; 6, 7, 20 and 21 waited, and so did bob's 22 and 23.
    has(levels["2026-10-25T22:55:00Z"], running=2, pending=4, everyone_pending=6)
    has(levels["2026-10-25T23:30:00Z"], running=2, pending=4, everyone_running=4)
    assert mine(local, "/workload/memory", **span)[-1]["value"] == 2 * (8 << 30)
    rates = {row["time"]: row for row in mine(local, "/workload/throughput", **span)}
    has(rates["2026-10-25T23:00:00Z"], per_hour=12, everyone_per_hour=12)
    has(rates["2026-10-25T22:30:00Z"], per_hour=0, everyone_per_hour=12)
    assert sum(row["value"] for row in mine(local, "/workload/throughput/queues", **span)) == 4 * 12


@pytest.mark.parametrize("span", [(0, 0), (0, 253_402_300_799_000), (NOW * 2000, NOW * 2000)])
def test_any_time_range_is_answered_in_a_bounded_number_of_rows(local, span):
    for path in (path for path in ENDPOINTS if path.startswith(ROUTES)):
        assert len(mine(local, path, **dict(zip(("from", "to"), span, strict=True)))) <= 301


def test_licences_come_from_servers_and_from_jobs(local):
    cad, solver = mine(local, "/licences")
    has(cad, feature="cad", free=0, used_ratio=1, mine=1)
    has(solver, server="scheduler", free=6, mine=0)
    held = [(r["feature"], r["user"], r["count"]) for r in mine(local, "/licences/checkouts")]
    assert held == [("cad", "ada", 1), ("cad", "bob", 3), ("solver", "bob", 2)]


def test_a_viewer_who_is_no_user_has_no_jobs_and_is_told(local):
    (row,) = local.rows("/workload/summary", "", user="@me")
    has(row, pending=0, completed=0, finish="You are not a cluster user: choose one")


def test_with_own_jobs_only_other_peoples_jobs_change_no_answer(tmp_path):
    access = AccessSettings(own_jobs_only=True)
    shared = site(tmp_path / "shared", access=access)
    alone = site(tmp_path / "alone", [job for job in ENDED if job.user == "ada"], access=access)
    alone.site.clusters["lab"].scheduler.listed = [job for job in ACTIVE if job.user == "ada"]
    alone.site.poll()
    for path in (path for path in ENDPOINTS if path.startswith(ROUTES)):
        for user in ("@me", "*", "bob"):
            rows = shared.rows(path, "ada", user=user)
            assert rows == alone.rows(path, "ada", user=user), (path, user)
            assert "bob" not in str(rows)
    has(mine(shared, "/workload/queues")[0], others_running=None, others_ahead_of_last=None)
    assert shared.rows("/jobs", "ada", ahead_of="35") == []


def test_the_live_part_is_still_given_when_history_is_down(tmp_path, monkeypatch):
    local = site(tmp_path)

    def down():
        raise SourceError("the database is down")

    monkeypatch.setattr(local.site.history.database, "reading", down)
    for path in (path for path in ENDPOINTS if path.startswith(ROUTES)):
        mine(local, path)
    has(mine(local, "/workload/clusters")[0], pending=4, ended=None)
    has(mine(local, "/workload/queues")[0], others_ahead_of_last=4, ended=None)
    has(mine(local, "/workload/summary")[0], running=1, finish="No estimate: history is down")
    has(mine(local, "/scheduling/waits")[0], pending=4, median_seconds=None)
    assert local.get("/workload/days").json["warning"] == "the database is down"


def test_more_viewers_ask_history_for_no_more_sums(tmp_path, monkeypatch):
    local, asked = site(tmp_path), []
    totals = local.site.history.totals
    monkeypatch.setattr(local.site.history, "totals", lambda *a: asked.append(a) or totals(*a))

    def open_board(viewer):
        for path in ("summary", "clusters", "days", "queues", "exits"):
            local.rows(f"/workload/{path}", viewer, user="@me")
        return len(asked)

    assert open_board("ada") == open_board("bob") == open_board("cy") > 0
