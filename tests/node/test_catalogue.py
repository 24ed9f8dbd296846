from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from jobglass.node.catalogue import METRICS
from jobglass.node.gpus import Gpus
from tests.node.fakes import SCOPE, FakeNvml, exposition, gpu, v2


def test_a_full_scrape_has_exactly_the_catalogues_metrics_and_labels(tmp_path):
    v2(tmp_path, f"{SCOPE}/job_1", pids=[11])
    page = exposition(tmp_path)
    page.gpus = Gpus(FakeNvml(gpu("GPU-a", {11: 1})), page.sampler, 2)
    page.gpus.sample()
    found = {
        (sample.name, family.type, tuple(sample.labels), family.documentation)
        for family in text_string_to_metric_families(page.render().decode())
        for sample in family.samples
    }
    assert found == set(METRICS)


def test_the_manual_lists_every_metric():
    manual = (Path(__file__).parents[2] / "docs/reference/metrics.md").read_text()
    for metric in METRICS:
        labels = " ".join(metric.labels)
        assert f"| `{metric.name}` | {metric.type} | {labels} | {metric.help} |" in manual
