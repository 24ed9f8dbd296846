"""Keeps the fuzzers from rotting: each reads its own seeds, and needs no atheris for it."""

import pytest

from tests.fuzz.catalogue import TARGETS, load


@pytest.mark.parametrize("name", TARGETS)
def test_every_seed_gives_sound_records(name, tmp_path):
    target = load(name, tmp_path)
    counts = [target.check(seed) for seed in target.seeds()]
    assert counts and all(counts), counts
    target.check(b"")
