import pytest

from jobglass.collect.site import Site
from jobglass.demo.clusters import demo_settings
from tests.support import NOW


@pytest.fixture
def site(tmp_path):
    """The default demo, polled once, without its history."""
    site = Site(demo_settings(), tmp_path, clock=lambda: NOW)
    site.poll()
    return site
