"""What the fuzzers found, each with the value that is right."""

import pytest

from jobglass.api.endpoint import ENDPOINTS
from jobglass.errors import JobglassError, SourceError
from jobglass.model import Job, Rejected
from jobglass.model.hosts import expand_hosts
from jobglass.node import catalogue, host, procfs
from jobglass.node.kernel import Faults
from jobglass.reference.api import openapi
from jobglass.schedulers.gridengine import markup
from jobglass.schedulers.gridengine.shares import parse_licences
from jobglass.schedulers.gridengine.submissions import to_usage
from jobglass.schedulers.gridengine.values import timestamp
from jobglass.settings.loader import load_settings
from tests.fuzz.catalogue import load
from tests.fuzz.harness import NEXT
from tests.schedulers.gridengine.cell import line, row
from tests.schedulers.lsf.standin import BHOSTS, LSHOSTS
from tests.support import FakeScheduler, make_job, make_site


@pytest.fixture
def read(tmp_path):
    """The records of a target's first call, for `data` or for its first seed once changed."""

    def read(name, data=None, *, change=None):
        target = load(name, tmp_path)
        data = change(next(iter(target.seeds()))) if change else data
        target.check(data)
        return target.replies[0]

    return read


@pytest.mark.parametrize("number", [b"inf", b"nan", b"-inf", b"9" * 400])
def test_a_slurm_priority_that_is_no_number_is_unknown(read, number):
    def change(record):
        before, _, start, end = record.rsplit(b"|", 3)
        return b"|".join((before, number, start, end))

    (job,) = read("slurm-listing", change=change)
    (parts,) = read("slurm-tables", b"priorities" + NEXT + b"21|short|%s|5|0|0|0|0|0|\n" % number)
    assert (job.priority, parts.total, parts.age) == (None, None, 5)


@pytest.mark.parametrize("text", ["Thu Jan  1 01:00:00 1970", "Wed Dec 31 19:00:00 1969"])
def test_grid_engines_unknown_time_is_unknown_in_every_zone(text):
    assert timestamp(text) is None


@pytest.mark.parametrize("time", [170_000_000, 4_294_967_294, 253_402_300_800_000])
def test_a_grid_engine_time_in_another_age_costs_its_record(read, time):
    bad, good = read("gridengine-accounting", (line(start=time) + line(2)).encode())
    assert isinstance(bad, Rejected) and isinstance(good, Job)


def test_a_grid_engine_job_of_no_slots_has_unknown_cpus(read):
    replies = ("jobs", f"<job_info>{row(slots=0)}</job_info>", "<unknown_jobs></unknown_jobs>")
    (job,) = read("gridengine-xml", NEXT.join(map(str.encode, replies)))
    assert job.cpus is None


def test_an_lsf_row_too_short_to_name_its_host_is_left_out(read):
    replies = ("nodes", BHOSTS, LSHOSTS, "status r1m HOST_NAME\nok 1.5 n1\nunavail\n")
    nodes = read("lsf-listings", NEXT.join(map(str.encode, replies)))
    assert [node.load for node in nodes] == [None, 1.5, None, None]


def test_a_nodes_impossible_size_never_reaches_the_metrics(read):
    node = '{"Name": "n%d", "State": "Online", "MemorySize": %d}'
    nodes = ",".join(node % pair for pair in ((1, 10**400), (2, -1), (3, 1)))
    unknown, known, bad = read("hpcpack", NEXT.join((b"nodes", f"200[{nodes}]".encode())))
    assert (unknown.memory_bytes, known.memory_bytes) == (None, 1 << 20)
    assert isinstance(bad, Rejected)
    manager = b'{"id": "a", "state": "RUNNING", "nodeHostName": "a", "availMemoryMB": 9,'
    reply = b'200{"node": %s "usedMemoryMB": -1, "usedVirtualCores": -1}}' % manager
    (node,) = read("yarn", NEXT.join((b"nodes", reply)))
    assert (node.cpus_allocated, node.memory_allocated_bytes) == (0, 0)


@pytest.mark.parametrize(
    "ranges", ["1-4294967294", "1-999999999", "1-999_999_999", "1-999]x[1-999", "9" * 5000, "2-1"]
)
def test_a_host_list_too_long_or_unreadable_has_no_names(ranges):
    assert expand_hosts(f"a,n[{ranges}]") == ()
    for beside_digits in ("n21[-147483648]", "n999999[1-99]", "n[1-3]000000000"):
        assert expand_hosts(beside_digits) == ()
    assert expand_hosts("n1[08-09]") == ("n108", "n109")
    assert expand_hosts("r[1-2]n[08,10],x") == ("r1n08", "r1n10", "r2n08", "r2n10", "x")


def test_grid_engine_xml_that_never_begins_a_record_is_refused(monkeypatch):
    monkeypatch.setattr(markup, "MAX_RECORD_BYTES", 2 << 20)
    endless = iter(lambda: b"noise\n" * 1000, None)
    with pytest.raises(SourceError, match="qstat printed a record of over 2 MiB"):
        list(markup.pieces(endless, b"<job_list", "qstat", "job_info"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clusters: [{name: a, scheduler: slurm, timeout: 30d}]", "timeout must be .* at most 7d"),
        ("clusters: [{name: a, scheduler: slurm, interval: 999w}]", "at most 7d"),
        (f"history: {{retention: {'9' * 400}d}}", "at most a thousand years"),
    ],
)
def test_a_duration_too_long_to_wait_for_is_refused(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(JobglassError, match=message):
        load_settings(tmp_path / "a.yaml")


@pytest.mark.parametrize("number", ["-1", "nan", "9" * 400])
def test_an_impossible_number_in_proc_costs_its_file(tmp_path, number):
    (tmp_path / "stat").write_text(f"cpu {number} 1 5 900 2 1 1 0\n")
    (tmp_path / "loadavg").write_text(f"{number} 0.4 0.3\n")
    (tmp_path / "meminfo").write_text("MemTotal: 1 kB\nMemAvailable: 2 kB\n")
    faults = Faults()
    figures = dict(host.read_host(str(tmp_path), faults))
    assert figures == {catalogue.HOST_MEMORY: 1024, catalogue.HOST_MEMORY_USED: 0}
    assert faults.totals["malformed"] == 2
    with pytest.raises(ValueError):
        procfs.parse_stat(f"7 (work) S 1 0 0 0 -1 0 0 0 0 0 {number} 0 0 0 20 0 3 0 9".encode())


def test_every_route_treats_a_time_range_as_the_document_says(tmp_path):
    local = make_site(tmp_path, FakeScheduler([make_job()]))
    ranged = [path for path, r in ENDPOINTS.items() if "to" in r.query.__struct_encode_fields__]
    assert "/jobs" in ranged
    for path in ranged:
        assert local.get(path, of="user", **{"from": "null", "to": ""}).status_code == 200, path
        assert local.get(path, **{"from": 2000, "to": 1000}).status_code in (200, 400), path
    backwards = local.get("/jobs", **{"from": 2000, "to": 1000})
    assert (backwards.status_code, backwards.json) == (400, {"error": "from: later than to"})


def test_an_address_that_is_too_long_gets_a_documented_status(demo):
    assert demo.get("/job/files", path="é" * 2000).status_code == 414
    assert "414" in openapi()["paths"]["/job/files"]["get"]["responses"]


def test_more_licences_free_than_exist_leaves_their_use_unknown():
    host = b"<host name='global'><resourcevalue name='cfd'>5.000000</resourcevalue></host>"
    replies = [parse_licences([b"<qhost>" + host + b"</qhost>"], {"cfd": n}) for n in (2, 7)]
    assert [reply.records[0].used for reply in replies] == [None, 2]


@pytest.mark.parametrize("empty", ["state", "JB_owner"])
def test_a_grid_engine_job_with_no_state_or_owner_costs_only_itself(read, empty):
    rows = row(1, **{empty: ""}) + row(2)
    replies = ("jobs", f"<job_info>{rows}</job_info>", "<unknown_jobs></unknown_jobs>")
    found = read("gridengine-xml", NEXT.join(map(str.encode, replies)))
    assert [job.job_id for job in found if isinstance(job, Job)] == ["2"]


def test_negative_grid_engine_usage_is_unknown(read):
    rows = row(1, "r", cpu_usage=-1, JB_submission_time="2026-01-01T00:00:00")
    replies = ("jobs", f"<job_info>{rows}</job_info>", "<unknown_jobs></unknown_jobs>")
    (job,) = read("gridengine-xml", NEXT.join(map(str.encode, replies)))
    assert job.usage is None
    assert to_usage([{"cpu": -1, "maxvmem": -5}]) is None
    assert to_usage([{"cpu": 2, "maxvmem": 0.5}]).peak_memory_bytes is None
