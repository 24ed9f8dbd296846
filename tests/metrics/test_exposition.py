import re
import subprocess
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from jobglass.errors import SourceError
from jobglass.metrics.catalogue import METRICS
from jobglass.metrics.text import clean
from jobglass.model import Licence, Node, NodeState, Queue, Reason, Rejected, Usage
from jobglass.settings import Duration, MetricsSettings
from tests.support import NOW, FakeScheduler, make_job, make_site, need, samples

USAGE = Usage(
    cpu_seconds=7200,
    recent_cpus=1,
    memory_bytes=1 << 30,
    peak_memory_bytes=2 << 30,
    recent_peak_memory_bytes=1 << 30,
    gpu_seconds=720,
    recent_gpus=0.5,
)


def scheduler(cluster="lab"):
    jobs = [
        make_job("1", cluster=cluster, usage=USAGE, gpus=2, name="private name"),
        make_job("2", cluster=cluster, cpus=64, project='a "b"\\\n', start_time=NOW - 10),
        make_job("3_[1-500]", "pending", cluster=cluster, task_count=500, reason=Reason.PRIORITY),
        make_job("4", "pending", cluster=cluster, other_queues=("gpu",), reason=Reason.HELD),
    ]
    node = Node(name="n1", state=NodeState.MIXED, native_state="m", cpus=96, cpus_allocated=68)
    return FakeScheduler(jobs, [node], [Queue(name="gpu", open=True, native_state="up")])


def values(text, name, **labels):
    return [sample.value for sample in samples(text, f"jobglass_{name}", **labels)]


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    return make_site(tmp_path_factory.mktemp("site"), {name: scheduler(name) for name in "ab"})


def test_promtool_finds_no_fault(two):
    check = [need("promtool", "prometheus"), "check", "metrics"]
    result = subprocess.run(check, input=two.metrics(), capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_every_series_is_in_the_catalogue_and_comes_once(two):
    labels = {metric.name: set(metric.labels) for metric in METRICS}
    found = [s for family in text_string_to_metric_families(two.metrics()) for s in family.samples]
    assert all(set(sample.labels) <= labels[sample.name] for sample in found)
    assert len({(s.name, *s.labels.items()) for s in found}) == len(found) > 100
    assert "private name" not in two.metrics()


def test_the_compressed_body_is_one_gzip_stream_of_the_same_text(two):
    plain = two.metrics()
    reply = two.client.get("/metrics", headers={"Accept-Encoding": "gzip"})
    unpacker = zlib.decompressobj(31)
    assert unpacker.decompress(reply.data).decode() == plain
    assert unpacker.eof and not unpacker.unused_data


def test_everything_counts_once(two):
    text = two.metrics()
    assert sum(values(text, "jobs", cluster="a")) == 503
    assert values(text, "jobs", cluster="a", queue="gpu") == [0, 0, 0]
    assert values(text, "jobs_pending", cluster="a", reason="priority") == [500]
    assert values(text, "cpus_allocated", cluster="a") == [68]


def test_a_ratio_comes_with_both_halves_and_only_when_known(two):
    text = two.metrics()
    expected = {
        "job_cpu_used_seconds": 7200,
        "job_cpu_allocated_seconds": 14400,
        "job_cpu_efficiency_ratio": 0.5,
        "job_cpu_recent_efficiency_ratio": 0.25,
        "job_memory_efficiency_ratio": 0.25,
        "job_memory_recent_efficiency_ratio": 0.125,
        "job_gpu_efficiency_ratio": 0.1,
        "job_gpu_recent_efficiency_ratio": 0.25,
        "user_cpus_measured": 4,
        "user_cpus_used": 1,
    }
    assert {name: values(text, name, cluster="a") for name in expected} == {
        name: [value] for name, value in expected.items()
    }
    assert values(text, "gpus") == []


def job_ids(text):
    return {sample.labels["job_id"] for sample in samples(text, "jobglass_job_info")}


def test_series_are_for_running_jobs_past_the_minimum_age(tmp_path, two):
    assert job_ids(two.metrics()) == {"1", "2"}
    local = make_site(tmp_path, scheduler(), metrics=MetricsSettings(min_job_age=Duration(120)))
    assert job_ids(local.metrics()) == {"1"}


def test_the_ceiling_keeps_the_largest_and_reports_the_rest(tmp_path):
    jobs = [make_job(str(n), cpus=n) for n in range(1, 11)]
    text = make_site(tmp_path, FakeScheduler(jobs), metrics=MetricsSettings(max_jobs=3)).metrics()
    assert job_ids(text) == {"8", "9", "10"}
    assert values(text, "jobs_without_series") == [7]


def test_owners_past_their_ceiling_still_add_up(tmp_path, monkeypatch):
    monkeypatch.setattr("jobglass.metrics.totals.MAX_OWNERS", 2)
    jobs = [make_job(str(n), "pending", user=f"u{n}", task_count=n) for n in range(1, 6)]
    assert sorted(values(make_site(tmp_path, FakeScheduler(jobs)).metrics(), "user_jobs")) == [
        4,
        5,
        6,
    ]


def test_the_user_label_can_be_dropped(tmp_path):
    jobs = [make_job("1", user="ada"), make_job("2", user="bob")]
    local = make_site(tmp_path, FakeScheduler(jobs), metrics=MetricsSettings(user_label=False))
    assert set(re.findall(r'user="(.*?)"', local.metrics())) == {""}
    assert values(local.metrics(), "user_jobs") == [2]


def test_a_source_that_never_answered_gives_no_counts(tmp_path):
    down = scheduler()
    down.error = SourceError("down")
    text = make_site(tmp_path, down).metrics()
    assert values(text, "source_up", source="queue") == [0]
    assert values(text, "source_last_success_timestamp_seconds", source="queue") == []
    assert values(text, "jobs") == []


def test_a_bad_record_is_counted_and_an_ended_job_drops_out(tmp_path):
    source = scheduler()
    local = make_site(tmp_path, source)
    local.metrics()
    source.listed, source.rejected = source.listed[1:], [Rejected("no state")]
    local.site.poll()
    assert job_ids(local.metrics()) == {"2"}
    assert values(local.metrics(), "records_rejected_total", source="queue") == [1]


def test_licences(tmp_path):
    source = scheduler()
    source.abilities |= {"licences"}
    source.licences = lambda: type(source.nodes())([Licence(feature="cfd", total=4, used=None)])
    text = make_site(tmp_path, source).metrics()
    assert (values(text, "licences", feature="cfd"), values(text, "licences_used")) == ([4], [])


def test_a_scrape_token(tmp_path):
    (tmp_path / "scrape").write_text("s3\n")
    settings = MetricsSettings(token_file=str(tmp_path / "scrape"))
    client = make_site(tmp_path, scheduler(), metrics=settings).client
    assert client.get("/metrics").status_code == 401
    assert client.get("/metrics", headers={"Authorization": "Bearer s3"}).status_code == 200


@given(st.text(st.characters(), min_size=1, max_size=40))
def test_any_label_value_survives_prometheus_s_parser(value):
    (sample,) = samples(f'm{{l="{clean(value)}"}} 1\n', "m")
    assert sample.labels["l"] == value.encode(errors="replace").decode()
