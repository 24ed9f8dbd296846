from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from jobglass.errors import SourceError
from jobglass.model import Job
from jobglass.schedulers.gridengine import instances, rows, submissions, values
from tests.schedulers.gridengine.cell import T, line, recorded, row

ODD = [b"", b"-1", b"nan", b"1e999", b"9" * 400, b"0-0:0", b"\xff", b"<", b":", b"\n", b"&", b"{"]


@st.composite
def damaged(draw, data):
    start = draw(st.integers(0, len(data)))
    patch = draw(st.sampled_from(ODD) | st.binary(max_size=8))
    return data[:start] + patch + data[start + draw(st.integers(0, 12)) :]


def chunks(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


@given(st.integers(1, 5000))
def test_where_a_reply_is_cut_into_chunks_does_not_matter(size):
    data = recorded("qstat-j-13.xml")
    whole = submissions.SubmissionReader().read([data])
    assert submissions.SubmissionReader().read(chunks(data, size)) == whole


@given(damaged(recorded("qstat.xml")))
def test_damage_to_the_list_costs_two_rows_at_most(data):
    with suppress(SourceError):
        assert len(rows.RowReader().read([data]).records) >= 18
        assert len(rows.parse_priorities([data]).records) >= 18


@given(damaged(recorded("qstat-j.xml")))
def test_damage_to_the_details_costs_two_jobs_at_most(data):
    with suppress(SourceError):
        found = submissions.SubmissionReader().read([data]).jobs
        assert sum(job.readable for job in found.values()) >= 16


@given(damaged(recorded("qstat-F.xml")))
def test_damage_to_the_queues_costs_two_instances_at_most(data):
    with suppress(SourceError):
        found = instances.parse_instances([data]).records
        assert instances.to_nodes(found, {}) and instances.to_queues(found)


@given(damaged(recorded("accounting")) | damaged(recorded("qacct.txt")))
def test_damage_to_accounting_costs_two_jobs_at_most(cell, data):
    with suppress(SourceError):
        assert sum(isinstance(item, Job) for item in cell.load(data)) >= 7


@given(st.integers(0, 44), st.sampled_from(ODD))
def test_any_value_in_any_field_gives_a_job_or_a_rejection(cell, place, value):
    fields = line().encode().rstrip().split(b":")
    fields[place] = value
    *_, last = cell.load(b":".join(fields) + b"\n" + line(2).encode())
    assert last.job_id == "2"


@given(
    st.text(
        st.characters(categories=["L", "N", "P", "S"], exclude_characters="%\uffff"), min_size=1
    )
)
def test_names_survive_grid_engines_escaping(name):
    escaped = name.replace("&", "&amp;").replace(">", "&gt;").replace("<", "%lt;")
    reply = f"<job_info>{row(JB_name=escaped)}</job_info>".encode()
    assert rows.RowReader().read([reply]).records[0][0].name == name


@given(st.integers(1, 500), st.integers(0, 500), st.integers(1, 9))
def test_ranges(first, length, step):
    (found,) = values.task_ranges(f"{first}-{first + length}:{step}")
    assert (found[0], len(found)) == (first, length // step + 1)


@given(st.integers(10**9, 2 * T), st.sampled_from([1, 1000, 1_000_000]))
def test_times_in_any_unit(time, scale):
    assert values.epoch(str(time * scale + scale - 1)) == time


def test_units():
    sizes = ["1K", "1k", "1.5G", "4.352MB", "12", "infinity"]
    assert list(map(values.size, sizes)) == [1024, 1000, 3 << 29, 4563403, 12, None]
    durations = ["90", "1::", "0.5s", "1:12:00:00"]
    assert list(map(values.seconds, durations)) == [90, 3600, 0.5, 129600]
