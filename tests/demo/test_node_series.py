from collections import Counter, defaultdict

import pytest
from prometheus_client.parser import text_string_to_metric_families

from jobglass.demo import node_series
from jobglass.demo.node_series import NodeSeries
from jobglass.model.hosts import expand_hosts
from jobglass.node import catalogue


def samples(site):
    found = defaultdict(list)
    for family in text_string_to_metric_families(NodeSeries()(site).decode()):
        for sample in family.samples:
            found[sample.name].append(sample)
    return found


def by_job(some):
    sums = Counter()
    for sample in some:
        sums[sample.labels["cluster"], sample.labels["run_id"]] += sample.value
    return sums


def test_series_have_the_agents_names_and_add_up_to_each_jobs_usage(site):
    found = samples(site)
    labels = {metric.name: metric.labels for metric in catalogue.METRICS}
    assert all(tuple(s.labels) == labels[name] for name, some in found.items() for s in some)

    cpu, peak, gpu = (
        by_job(found[metric.name])
        for metric in (catalogue.CPU, catalogue.MEMORY_PEAK, catalogue.GPU_BUSY)
    )
    jobs = [job for c in site.clusters.values() for job in c.snapshot.jobs if job.start_time]
    assert len(found[catalogue.CPU.name]) == sum(len(expand_hosts(job.nodes)) for job in jobs)
    for job in [job for job in jobs if job.elapsed_seconds > 1000]:
        key = job.cluster, job.run_id
        assert cpu[key] == pytest.approx(job.usage.cpu_seconds, rel=0.02, abs=0.1)
        assert peak[key] == pytest.approx(job.usage.peak_memory_bytes, rel=0.01)
        assert gpu[key] == pytest.approx(job.usage.gpu_seconds or 0, rel=0.02)


def test_past_the_ceiling_whole_jobs_are_left_out_and_counted(site, monkeypatch):
    monkeypatch.setattr(node_series, "MAX_JOB_NODES", 40)
    found = samples(site)
    shown = Counter(sample.labels["cluster"] for sample in found[catalogue.CPU.name])
    assert all(20 < count <= 40 for count in shown.values())
    jobs, omitted = (
        sum(sample.value for sample in found[metric.name])
        for metric in (catalogue.JOBS, catalogue.JOBS_OMITTED)
    )
    assert jobs - omitted == shown.total()
