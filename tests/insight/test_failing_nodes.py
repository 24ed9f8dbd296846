import random
from fractions import Fraction
from math import comb

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from jobglass.insight.failing_nodes import at_least, suspects


def sound(count=50, jobs=200, failed=10, prefix="n"):
    return [(f"{prefix}{n}", jobs, failed, 0) for n in range(count)]


def named(outcomes, peers=None):
    return [(each.node, each.kind) for each in suspects(outcomes, peers or {})]


@given(st.integers(1, 60), st.integers(0, 60), st.integers(0, 60), st.integers(1, 300))
def test_the_chance_is_fishers(hits, misses, other_hits, other_misses):
    drawn, marked = hits + misses, hits + other_hits
    total = drawn + other_hits + other_misses
    assume(hits / drawn > marked / total)
    ways = sum(comb(marked, k) * comb(total - marked, drawn - k) for k in range(hits, drawn + 1))
    exact = float(Fraction(ways, comb(total, drawn)))
    assert at_least(hits, drawn, marked, total) == pytest.approx(exact, rel=1e-6, abs=0)


def test_a_node_that_fails_half_its_jobs_is_named_with_its_evidence():
    (found,) = suspects([*sound(), ("bad", 60, 30, 0)], {})
    assert found[:5] == ("bad", "failed", 60, 30, 0.05)


def test_a_node_whose_jobs_are_requeued_rather_than_failed_is_named():
    assert named([*sound(), ("bad", 200, 10, 6)]) == [("bad", "node_failures")]


def test_a_node_is_named_once_and_the_surest_comes_first():
    found = named([*sound(), ("poor", 100, 30, 0), ("dead", 100, 100, 100)])
    assert found == [("dead", "node_failures"), ("poor", "failed")]


@pytest.mark.parametrize(
    "outcomes",
    [
        [],
        [("alone", 500, 400, 0)],
        [*sound(), ("new", 2, 2, 2)],
        [*sound(), ("new", 3, 3, 0)],
        [("a", 3, 0, 0), ("b", 40, 20, 0)],
        [*sound(jobs=100_000, failed=5000), ("slightly", 100_000, 6000, 0)],
        sound(failed=190),
    ],
    ids=["none", "no peers", "two jobs", "three jobs", "thin peers", "slight", "all fail alike"],
)
def test_thin_or_slight_evidence_names_nobody(outcomes):
    assert named(outcomes) == []


def test_a_queue_whose_jobs_often_fail_does_not_condemn_its_nodes():
    debug = sound(3, failed=90, prefix="debug")
    assert len(named(sound() + debug)) == 3
    assert named(sound() + debug, {node: "debug" for node, *_ in debug}) == []


def test_sound_clusters_are_left_alone():
    """Uncorrected, a test at one in a thousand would name a node in several of these."""
    rng = random.Random(1)
    for _ in range(100):
        sizes = rng.choices(range(1, 60), k=100)
        failed = [sum(rng.random() < 0.1 for _ in range(size)) for size in sizes]
        assert named([(str(n), sizes[n], failed[n], 0) for n in range(100)]) == []
