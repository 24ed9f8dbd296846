from jobglass.demo.clusters import demo_settings
from tests.benchmarks.backtest import HOUR, errors, replay
from tests.support import NOW

CLUSTER = demo_settings().clusters[1]


def test_estimates_beat_running_to_the_time_limit_on_the_simulated_past(tmp_path):
    cases = list(replay(tmp_path, CLUSTER, [NOW, NOW + 7 * HOUR], 72 * HOUR))
    known = [case for case in cases if case.estimate is not None]
    assert len(known) >= 10
    assert errors(known, "estimate")[1] < errors(known, "limit_in_turn")[1]


def test_just_after_a_first_start_without_accounting_nothing_is_estimated(tmp_path):
    assert {case.estimate for case in replay(tmp_path, CLUSTER, [NOW], 300)} == {None}
