import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.errors import SourceError
from jobglass.model import ExitReason, Job, State
from jobglass.schedulers.replies import Reply
from jobglass.schedulers.yarn.apps import make_job, parse_app
from jobglass.schedulers.yarn.nodes import make_nodes, parse_managers
from jobglass.schedulers.yarn.values import items
from tests.schedulers.contract import check_job, check_types
from tests.schedulers.yarn.manager import APP, STATES, app_id

SUBMITTED = 1_700_000_000_000
moments = st.just(0) | st.integers(10**12, 4 * 10**12)
values = st.recursive(
    st.none()
    | st.integers()
    | st.text(max_size=5)
    | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["capability", "timeout", "expiryTime", "used"]), inner)
    ),
    max_leaves=4,
)


def job_of(**fields):
    app = APP | {"id": app_id(1), "startedTime": SUBMITTED} | fields
    present = {key: value for key, value in app.items() if value is not ...}
    return make_job(parse_app(json.dumps(present).encode()), "flow")


@pytest.mark.parametrize(
    ("native", "final", "words", "state", "reason", "code"),
    [
        ("FINISHED", "SUCCEEDED", "", State.COMPLETED, None, None),
        ("FINISHED", "FAILED", "", State.FAILED, ExitReason.ERROR, None),
        ("FINISHED", "KILLED", "", State.CANCELLED, None, None),
        ("FINISHED", "UNDEFINED", "", State.UNKNOWN, None, None),
        ("FAILED", "FAILED", "exited with  exitCode: 13", State.FAILED, ExitReason.ERROR, 13),
        ("FAILED", "", "exited with  exitCode: -100", State.FAILED, ExitReason.NODE_FAILURE, None),
        ("KILLED", "", "due to exceeding its lifetime", State.FAILED, ExitReason.TIMEOUT, None),
    ],
)
def test_finished_alone_is_not_success(native, final, words, state, reason, code):
    job = job_of(state=native, finalStatus=final, diagnostics=words, elapsedTime=5000)
    assert (job.state, job.exit_reason, job.exit_code) == (state, reason, code)
    assert job.end_time == SUBMITTED // 1000 + 5


def test_hadoop_2_has_no_launch_time():
    assert job_of(state="RUNNING", launchTime=...).start_time == SUBMITTED // 1000
    assert job_of(state="KILLED", launchTime=...).start_time is None


@pytest.mark.parametrize(
    ("text", "count"),
    [
        *[(text, 0) for text in ("null", "{}", '{"a":null}', '{"a":{}}', '{"a":{"b":[]}}')],
        *[(text, 1) for text in ('{"a":{"b":[{}]}}', '{"b":[{}]}', '{"b": {"c":1}}')],
    ],
)
def test_the_shapes_of_a_list(text, count):
    assert len(items(Reply("YARN", 200, {}, text.encode()), "a", "b")) == count


@pytest.mark.parametrize("text", ['{"error":"no"}', "[]", '{"a":[1]}', '{"a":{"b":1}}'])
def test_other_json_is_not_an_empty_list(text):
    with pytest.raises(SourceError, match="another shape"):
        items(Reply("YARN", 200, {}, text.encode()), "a", "b")


@given(
    st.fixed_dictionaries(
        {"state": st.sampled_from([*sorted(STATES), "PARKED"])},
        optional={
            **dict.fromkeys(("launchTime", "finishedTime"), moments),
            **dict.fromkeys(("allocatedMB", "allocatedVCores"), st.integers(-1, 10**6)),
            **dict.fromkeys(("name", "diagnostics", "amContainerLogs"), st.text()),
            "finalStatus": st.sampled_from(["UNDEFINED", "SUCCEEDED", "FAILED", "KILLED"]),
        },
    )
)
def test_any_application_keeps_the_rules_of_the_data(fields):
    check_job(job_of(**fields))


@given(st.sampled_from(sorted(STATES)), st.sampled_from([*APP, "resourceRequests"]), values)
def test_a_garbled_field_gives_a_job_or_a_value_error(state, name, value):
    with suppress(ValueError):
        check_types(job_of(state=state, **{name: value}), Job)


@given(st.sampled_from(["usedMemoryMB", "nodeLabels", "usedResource", "healthReport"]), values)
def test_a_garbled_node_costs_at_most_itself(name, value):
    node = {"id": "n:1", "nodeHostName": "n", "state": "RUNNING", name: value}
    batch = make_nodes(parse_managers([json.dumps(node).encode()]))
    assert len(batch.records) + len(batch.rejected) == 1


@pytest.mark.parametrize(
    ("capability", "cpus"), [({"memory": 512, "virtualCores": 2}, 6), ("<memory:512>", None)]
)
def test_requests_in_another_shape_cost_at_most_themselves(capability, cpus):
    requests = [{"capability": capability, "numContainers": 3, "resourceName": "*"}]
    assert job_of(state="ACCEPTED", resourceRequests=requests).cpus == cpus


def test_a_node_is_named_by_its_id_where_it_has_no_other_name():
    (node,) = make_nodes(parse_managers([b'{"id": "n1:8041", "state": "RUNNING"}'])).records
    assert node.name == "n1"
