"""Every Grafana viewer can read every label, so none holds what a job's owner wrote."""

from jobglass.model import PRIVATE_FIELDS, State, Usage, UsageSource
from tests.support import FakeScheduler, make_job, make_site

FREE_TEXT = (*PRIVATE_FIELDS, "name", "native_reason", "dependency", "requested_nodes", "licences")


def test_no_free_text_of_a_job_in_any_state_is_a_label(tmp_path):
    planted = dict.fromkeys(FREE_TEXT, "planted")
    usage = Usage(cpu_seconds=1, cpu_source=UsageSource.SCHEDULER)
    jobs = [make_job(str(n), state, usage=usage, **planted) for n, state in enumerate(State)]
    text = make_site(tmp_path, FakeScheduler(jobs)).metrics()
    assert "jobglass_job_cpu_efficiency_ratio{" in text and "jobglass_jobs_pending{" in text
    assert "planted" not in text
