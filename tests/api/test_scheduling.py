from jobglass.model import Batch, Priority, Reason, Share, Usage
from jobglass.schedulers.protocol import Ability
from jobglass.settings import AccessSettings
from tests.support import NOW, FakeScheduler, make_job, make_site

JOBS = [
    make_job("1", priority=500, usage=Usage(cpu_seconds=90, memory_bytes=7), queue_instance="q@n1"),
    make_job("2", "pending", priority=10, reason=Reason.PRIORITY),
    make_job("3", "pending", priority=99, reason=Reason.HELD),
    make_job("4", "pending", priority=20, reason=Reason.RESOURCES, user="bob"),
]


class Ranking(FakeScheduler):
    abilities = frozenset({Ability.PRIORITIES, Ability.SHARES})

    def __init__(self, priorities=(), shares=()):
        super().__init__(JOBS)
        self.priorities = lambda: Batch(list(priorities))
        self.shares = lambda: Batch(list(shares))


FACTORS = [
    Priority(run_id="2", queue="batch", total=11, age=4, fair_share=7),
    Priority(run_id="2", queue="gpu", total=50, age=4, fair_share=46),
]
TREE = [
    Share(project="physics", entitled_ratio=0.5, used_ratio=0.75, priority=0.1),
    Share(project="physics", user="ada", entitled_ratio=0.25, used_ratio=0, priority=0.9),
    Share(project="maths", user="cy", entitled_ratio=0, used_ratio=0.25),
]


def test_jobs_come_in_the_schedulers_order_with_their_own_queues_parts(tmp_path):
    local = make_site(tmp_path, Ranking(FACTORS, TREE))
    rows = local.rows("/scheduling/jobs")
    assert [(r["job_id"], r["total"], r["fair_share"], r["standing"]) for r in rows] == [
        ("4", 20, None, 0.1),
        ("2", 11, 7, 0.9),
        ("3", 99, None, 0.9),
        ("1", 500, None, 0.9),
    ]
    (started,) = local.rows("/scheduling/jobs", state="started")
    assert (started["queue_instance"], started["cpu_seconds"]) == ("q@n1", 90)
    page = local.get("/scheduling/jobs", state="pending", limit=1).json
    assert (len(page["rows"]), page["total"]) == (1, 3)


def test_only_the_columns_that_a_scheduler_fills_are_kept(tmp_path):
    schedulers = {
        "factors": Ranking(FACTORS),
        "tickets": Ranking([Priority(run_id="2", tickets=0, urgency=3)]),
        "shares": Ranking(shares=[Share(user="ada", queue="batch", priority=3.3)]),
    }
    local = make_site(tmp_path, schedulers)
    some = {"age", "tickets", "urgency", "standing", "share_queue"}

    def kept(cluster):
        return some - set(local.rows("/scheduling/absent", cluster=cluster)[0]["fields"].split("|"))

    assert kept("factors") == {"age"}
    assert kept("tickets") == {"tickets", "urgency"}
    assert kept("shares") == {"standing", "share_queue"}
    assert local.rows("/scheduling/clusters", cluster="tickets,gone") == [{"cluster": "tickets"}]
    assert len(local.rows("/scheduling/clusters", cluster="gone")) == 3
    assert local.rows("/scheduling/jobs", cluster="shares", user="ada")[0]["standing"] == 3.3


def test_the_tree_compares_use_with_entitlement(tmp_path):
    local = make_site(tmp_path, Ranking(shares=TREE))
    assert [row["used_of_entitled"] for row in local.rows("/scheduling/shares")] == [1.5, 0, None]
    assert [row["user"] for row in local.rows("/scheduling/shares", user="ada")] == [None, "ada"]


def test_with_own_jobs_only_the_tree_names_no_one_else(tmp_path):
    local = make_site(tmp_path, Ranking(shares=TREE), access=AccessSettings(own_jobs_only=True))
    assert [row["user"] for row in local.rows("/scheduling/shares", "ada")] == ["ada"]


def test_a_scheduler_without_fair_share_is_named(tmp_path):
    (row,) = make_site(tmp_path, FakeScheduler()).rows("/scheduling/shares")
    assert row["project"] == "Not offered by Fake"


def test_waits_leave_out_held_time_and_jobs_that_never_ran(tmp_path):
    start = NOW - 3700
    ended = [
        make_job(f"1{n}", "completed", submit_time=NOW - 90_000, eligible_time=start - wait)
        for n, wait in enumerate((0, 360, 720, 1080, 6840))
    ]
    ended.append(make_job("20", "cancelled", start_time=None, elapsed_seconds=None))
    local = make_site(tmp_path, Ranking(), ended)
    # The 95th percentile of five lies four fifths of the way from the fourth to the fifth.
    figures = {"pending": 3, "jobs": 5, "median_seconds": 720, "p95_seconds": 1080 + 0.8 * 5760}
    for path in ("/scheduling/waits", "/scheduling/summary"):
        (row,) = local.rows(path)
        assert {name: round(row[name]) for name in figures} == figures
    before = make_site(tmp_path / "later", Ranking(), ended, lambda: NOW + 3600)
    assert [row["value"] for row in before.rows("/scheduling/waits/trend")] == [1800]
