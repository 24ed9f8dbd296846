import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.errors import SourceError
from jobglass.schedulers.hpcpack.accounts import Accounts
from jobglass.schedulers.hpcpack.records import Reader
from jobglass.schedulers.hpcpack.tasks import parse_task
from jobglass.schedulers.hpcpack.times import TimeFormat
from jobglass.schedulers.hpcpack.values import Row
from jobglass.settings import ClusterSettings
from tests.schedulers.contract import check_job, check_types
from tests.schedulers.hpcpack.headnode import JOB, TASK, TIMES, pairs
from tests.support import NOW

moments = st.integers(1_000_000_000, 4_000_000_000)
STATES = ("Configuring", "Queued", "Running", "Canceling", "Finished", "Failed", "Canceled", "New")
FORMATS = {
    "M/d/yyyy h:mm:ss tt": "%-m/%-d/%Y %-I:%M:%S %p",
    "dd/MM/yyyy HH:mm:ss": "%d/%m/%Y %H:%M:%S",
    "dd.MM.yyyy HH:mm:ss": "%d.%m.%Y %H:%M:%S",
    "yyyy-MM-dd'T'HH:mm:ss.fff": "%Y-%m-%dT%H:%M:%S.250",
    "dd-MMM-yy h:mm:ss tt": "%d-%b-%y %-I:%M:%S %p",
}


def accounts(**settings):
    return Accounts(ClusterSettings(name="win", scheduler="hpcpack", url="https://h", **settings))


@given(moments, st.sampled_from(sorted(FORMATS)))
def test_a_time_is_read_in_the_servers_format(moment, pattern):
    text = datetime.fromtimestamp(moment, UTC).strftime(FORMATS[pattern])
    assert TimeFormat(pattern).parse(text) == moment


@pytest.mark.parametrize(
    ("pattern", "text", "wanted"),
    [
        ("yyyy/M/d tt h:mm:ss", "2020/1/17 下午 1:05:00", 1579266300),
        ("d/M/yyyy h:mm:ss tt", "17/1/2020 1:05:00 p. m.", 1579266300),
        ("M/d/yyyy h:mm:ss tt", "1/17/2020 1:05:00\u202fPM", 1579266300),
        ("M/d/yyyy h:mm:ss tt", "1/1/0001 12:00:00 AM", None),
        ("M/d/yyyy h:mm:ss tt", "12/31/9999 11:59:59 PM", None),
    ],
)
def test_regional_and_unset_times(pattern, text, wanted):
    assert TimeFormat(pattern).parse(text) == wanted


def test_a_filter_keeps_the_servers_order():
    assert TimeFormat().write(1579266300) == "01/17/2020 13:05:00"
    assert TimeFormat("dd.MM.yyyy HH:mm:ss").write(1579266300) == "17/01/2020 13:05:00"


@given(st.text("yMdhHmstf/:' \\(", max_size=24), st.text(max_size=24))
def test_any_pattern_and_time_give_a_time_or_a_clear_error(pattern, text):
    with suppress(SourceError, ValueError):
        assert isinstance(TimeFormat(pattern).parse(text), int | None)


def test_only_the_clusters_own_domain_is_dropped():
    ours = accounts(username="HPC\\monitor")
    assert [ours.user(name) for name in ("hpc\\Ada", "LAB\\ada")] == ["ada", "lab\\ada"]
    assert [ours.account(name) for name in ("ada", "lab\\ada")] == ["HPC\\ada", "lab\\ada"]
    assert accounts(username="HPC\\monitor", domain="LAB").user("LAB\\ada") == "ada"
    assert accounts().user("HPC\\ada") == "hpc\\ada"


@pytest.mark.parametrize("text", ["CN1 0 CN1 1 10 0", "cn1 0,cn1 1,10 0"])
def test_cores_are_pairs(text):
    assert Row(AllocatedCoreIds=text).cores() == {("CN1", "0"), ("CN1", "1"), ("10", "0")}


@given(
    st.fixed_dictionaries(
        {"State": st.sampled_from(STATES), "CreateTime": moments},
        optional={
            **{name: st.none() | moments for name in TIMES[1:]},
            **{name: st.integers(-1, 9999) for name in ("MinCores", "RuntimeSeconds")},
            **{name: st.text() for name in ("Name", "ErrorMessage", "AllocatedNodes")},
            "HasRuntime": st.booleans(),
        },
    )
)
def test_any_job_keeps_the_rules_of_the_data(properties):
    raw = json.dumps(pairs(JOB | {"Id": 7} | properties)).encode()
    check_job(Reader("win", accounts(), TimeFormat()).read(raw).job)


@given(st.sampled_from(sorted(JOB | TASK)), st.text(max_size=30))
def test_a_garbled_property_gives_a_record_or_a_value_error(name, text):
    record = JOB | TASK | {"Id": 7, "TaskId": "7.1", "CreateTime": NOW, name: text}
    row = Row.parse(json.dumps(pairs(record)).encode())
    with suppress(ValueError):
        task = parse_task(row, TimeFormat())
        check_types(task, type(task))
        job = Reader("win", accounts(), TimeFormat()).record(row).job
        check_types(job, type(job))
