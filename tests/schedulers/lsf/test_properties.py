import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.errors import SourceError
from jobglass.model import Job
from jobglass.schedulers.lsf import bjobs, hosts, queues, records, rows
from jobglass.settings import ClusterSettings
from tests.schedulers.contract import check_job
from tests.schedulers.lsf import standin
from tests.support import NOW

FIELDS = [*bjobs.CORE, *rows.OPTIONAL, *rows.SLOTS_AND_GPUS, *rows.MINOR]
SETTINGS = ClusterSettings(name="lab", scheduler="lsf")
LINE = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r\n\0"), max_size=30)
ODD = st.sampled_from(
    ["", "-", "0", "-1", "9" * 30, "1e400", "nan", "0*n1", "\u00b2", "EXIT", '"', "Feb 30 10:00"]
)


def split(reply, size):
    framing = bjobs.Framing()
    chunks = (reply[at : at + size] for at in range(0, len(reply), size))
    return [bjobs.decode(each) for each in (*framing.split(chunks), *framing.finish())]


@given(
    st.lists(LINE | st.sampled_from(['{"JOBID"', '"}]}', "\\"]), max_size=4),
    st.integers(1, 200),
    st.sampled_from([None, 2]),
    st.data(),
)
def test_a_listing_reads_alike_in_any_chunks_and_never_in_part(names, size, indent, data):
    listed = [{"JOBID": "1", "JOB_NAME": name} for name in names]
    whole = {"COMMAND": "bjobs", "JOBS": len(listed), "RECORDS": listed}
    reply = json.dumps(whole, indent=indent, ensure_ascii=False).encode()
    assert split(reply, size) == listed
    with pytest.raises((SourceError, ValueError)):
        split(reply[: data.draw(st.integers(0, len(reply) - 1))], size)


@given(
    st.sampled_from(standin.workload()),
    st.dictionaries(st.sampled_from(FIELDS), ODD | LINE, max_size=2),
)
def test_any_record_is_a_sound_job_or_is_refused(row, changes):
    try:
        job = rows.to_job({k.upper(): v for k, v in (row | changes).items()}, SETTINGS, NOW)
    except ValueError:
        return
    check_job(job)


@given(LINE, LINE)
def test_names_and_commands_survive_accounting(name, command):
    (job,) = records.read_lines([standin.finish(5, name=f"x{name}", command=command)], SETTINGS)
    assert (job.name, job.usage.cpu_seconds, job.time_limit_seconds) == (f"x{name}", 1800, 7200)


@given(st.dictionaries(st.integers(1, 115), ODD, max_size=2), st.integers(40, 130))
def test_any_accounting_line_is_a_sound_job_or_is_refused(changes, length):
    words = standin.finish(5, status=32, command="x").split()[:length]
    line = " ".join(changes.get(place, word) for place, word in enumerate(words))
    found = list(records.read_lines([line], SETTINGS))
    assert len(found) == 1
    if isinstance(found[0], Job):
        check_job(found[0])


@given(st.data(), ODD | LINE)
def test_a_damaged_table_is_read_or_refused(data, junk):
    for parse, text in (
        (queues.parse_queues, standin.BQUEUES),
        (lambda text: queues.parse_fair_share(text).shares, standin.BQUEUES),
        (hosts.parse_hosts, standin.BHOSTS),
        (hosts.parse_shared, standin.SHARED),
    ):
        at = data.draw(st.integers(0, len(text)))
        with suppress(SourceError):
            assert len(parse(text[:at] + junk + text[at + 5 :]).records) <= 5
