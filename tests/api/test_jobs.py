import pytest

from jobglass.errors import SourceError
from jobglass.model import ExitReason, Node, NodeState, Reason, Usage
from tests.support import NOW, TOKEN, FakeScheduler, make_job, make_site, samples

LIVE = [
    make_job("1", name="Train Ünet", nodes="n[1-3]"),
    make_job("2", "pending", user="bob", queue="gpu", reason=Reason.DEPENDENCY_NEVER),
    make_job("3", "unknown", native_state="SPECIAL", project="biology"),
]
ENDED = [
    make_job(
        "4",
        "failed",
        exit_reason=ExitReason.TIMEOUT,
        message="/home/ada/secret",
        usage=Usage(cpu_seconds=3600, peak_memory_bytes=2 << 30),
    ),
    make_job("5", "completed", end_time=NOW - 3 * 86400),
]


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    node = Node(name="n2", state=NodeState.MIXED, native_state="mix", queues=("a", "b"), cpus=8)
    return make_site(tmp_path_factory.mktemp("site"), FakeScheduler(LIVE, [node]), ENDED)


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, "1234"),
        ({"user": "*", "queue": ".*", "state": "", "q": ""}, "1234"),
        ({"user": "bob,nobody"}, "2"),
        ({"user": "@me", "viewer": "bob"}, "2"),
        ({"user": "@me", "viewer": ""}, ""),
        ({"project": "biology"}, "3"),
        ({"queue": "gpu"}, "2"),
        ({"cluster": "elsewhere"}, ""),
        ({"state": "active"}, "123"),
        ({"state": "ended"}, "4"),
        ({"state": "pending,failed"}, "24"),
        ({"reason": "dependency_never"}, "2"),
        ({"exit_reason": "timeout"}, "4"),
        ({"flag": "dependency_never"}, "2"),
        ({"node": "n2"}, "1"),
        ({"q": "train ü"}, "1"),
        ({"q": "%"}, ""),
        ({"from": 0}, "12345"),
        ({"from": 0, "to": (NOW - 86400) * 1000}, "1235"),
        ({"from": (NOW - 100) * 1000, "to": (NOW - 100) * 1000}, "1234"),
        ({"sort": "job_id", "limit": 2, "page": 2}, "34"),
    ],
)
def test_filters(local, params, expected):
    assert "".join(sorted(row["job_id"] for row in local.rows("/jobs", **params))) == expected


def test_a_row_is_flat_with_times_in_utc_and_ratios_from_0_to_1(local):
    reply = local.get("/jobs", state="failed").json
    assert (reply["total"], reply["as_of"]) == (1, "2026-09-21T14:13:20Z")
    (row,) = reply["rows"]
    assert row["end_time"] == "2026-09-21T14:11:40Z"
    assert (row["cpu_efficiency"], row["memory_efficiency"]) == (0.25, 0.25)
    assert int(row["from_ms"]) < (NOW - 3700) * 1000 < (NOW - 100) * 1000 < int(row["to_ms"])
    assert not any(isinstance(value, list | dict) for value in row.values())


def test_unknown_is_null(local):
    (row,) = local.rows("/jobs", state="pending")
    unknown = "start_time end_time elapsed_seconds exit_code cpu_seconds cpu_efficiency cost"
    assert {row[name] for name in unknown.split()} == {None}


def test_the_schedulers_message_is_private(local):
    seen = [local.rows("/jobs", v, state="failed")[0]["message"] for v in ("ada", "bob", "")]
    assert seen == ["/home/ada/secret", None, None]


@pytest.mark.parametrize(
    "params",
    [
        {"limit": "ten"},
        {"limit": -1},
        {"limit": 10**9},
        {"offset": "1.5"},
        {"from": "yesterday"},
        {"from": 10**30},
        {"from": 2000, "to": 1000},
        {"state": "asleep"},
        {"sort": "colour"},
        {"flag": "red"},
        {"q": "a\0"},
        {"q": "a" * 501},
        {"user": ["a", "b"]},
        {"viewer": ["a", "b"]},
    ],
    ids=lambda params: str(params)[:30],
)
def test_a_bad_parameter_is_a_400_that_names_it(local, params):
    reply = local.get("/jobs", **params)
    assert reply.status_code == 400
    assert reply.json["error"].startswith(next(iter(params)) + ":")


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", f"Basic {TOKEN}", "Bearer é"])
def test_the_token_is_required(local, header):
    assert local.client.get("/api/v1/jobs", headers={"Authorization": header}).status_code == 401


@pytest.mark.parametrize("path", ["/jobs/", "//jobs", "", "/nothing"])
def test_the_api_never_redirects(local, path):
    assert local.get(path).status_code in (200, 404)


def test_a_node_in_two_queues_is_one_row(local):
    (row,) = local.rows("/nodes", queue="a,b")
    assert (row["node"], row["state"], row["cpus"], row["jobs"]) == ("n2", "mixed", 8, 1)


def test_options_hold_live_and_past_names_and_are_never_empty(local):
    assert [row["value"] for row in local.rows("/options", of="user")] == ["ada", "bob"]
    assert [row["value"] for row in local.rows("/options", of="user", cluster="none")] == ["*"]


def test_a_failed_poll_keeps_the_last_jobs_and_says_so(tmp_path):
    scheduler, now = FakeScheduler(LIVE), [NOW]
    local = make_site(tmp_path, scheduler, clock=lambda: now[0])
    scheduler.error, now[0] = SourceError("squeue timed out"), NOW + 90
    local.site.poll()
    reply = local.get("/jobs").json
    assert (reply["total"], reply["as_of"]) == (3, "2026-09-21T14:13:20Z")
    queue = next(row for row in local.rows("/health") if row["source"] == "queue")
    assert (queue["up"], queue["error"], queue["age_seconds"]) == (False, "squeue timed out", 90)
    page = local.client.get("/").text
    assert "✗ down" in page
    assert "squeue timed out" not in page


def test_a_sub_path_works_whether_or_not_the_proxy_strips_it(tmp_path):
    client = make_site(tmp_path, FakeScheduler(), public_url="https://hpc.example/jobs/").client
    for path in ("/metrics", "/jobs/metrics", "/jobs/", "/jobs"):
        assert client.get(path).status_code == 200
    assert 'href="https://hpc.example/jobs/metrics"' in client.get("/").text


def test_use_beyond_the_allocation_is_a_ratio_of_1_with_its_halves_intact(tmp_path):
    greedy = make_job(usage=Usage(cpu_seconds=28800, recent_cpus=8, peak_memory_bytes=16 << 30))
    local = make_site(tmp_path, FakeScheduler([greedy]))
    (row,) = local.rows("/jobs")
    assert row["cpu_efficiency"] == row["recent_cpu_efficiency"] == row["memory_efficiency"] == 1
    assert (row["peak_memory_bytes"], row["flags"]) == (2 * row["memory_bytes"], "memory_over")
    for name in ("cpu", "cpu_recent", "memory"):
        (sample,) = samples(local.metrics(), f"jobglass_job_{name}_efficiency_ratio")
        assert sample.value == 1
