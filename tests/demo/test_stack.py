from tests.preview.demo_stack import demo_stack


def test_prometheus_has_a_past_that_the_live_series_carry_on(tmp_path):
    options = {"jobs": 100, "hours": 0.5, "detailed_hours": 0.05, "interval": "1s"}
    with demo_stack(tmp_path, **options) as (_, prometheus):
        for offset in ("20m", "2m", "1ms"):  # a second set of series would double the sum
            assert prometheus.query(f"sum(jobglass_jobs offset {offset})") == [({}, 100)]
        ((_, busy),) = prometheus.query("sum(rate(jobglass_job_node_cpu_seconds_total[2m]))")
        assert busy > 20
