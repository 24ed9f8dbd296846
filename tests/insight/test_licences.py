import pytest

from jobglass.insight.licences import licences_of
from tests.support import make_job


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        (None, {}),
        ("solver:2,viewer", {"solver": 2, "viewer": 1}),
        ("cad:pro@db:3,cad:lite", {"cad:pro@db": 3, "cad:lite": 1}),
        ("solver,solver:2", {"solver": 3}),
    ],
)
def test_features_and_counts(text, counts):
    assert licences_of(make_job("1", licences=text)) == counts
