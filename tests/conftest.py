import pytest
from hypothesis import HealthCheck, settings

from tests.support import Server
from tests.support.databases import history, history_url, postgresql  # noqa: F401

pytest.register_assert_rewrite("tests.schedulers.contract")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--labs", action="store_true", help="also run real schedulers; this adds system accounts"
    )
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """In a parallel run, one worker has the labs and starts on them first, and one has the demo."""
    items.sort(key=lambda item: not item.get_closest_marker("lab"))
    for item in items:
        group = "demo" if "demo" in item.fixturenames else item.nodeid.partition(".py")[0]
        if item.get_closest_marker("lab"):
            group = "labs"
            if not config.getoption("--labs"):
                item.add_marker(pytest.mark.skip("adds system accounts: make test ARGS=--labs"))
        item.add_marker(pytest.mark.xdist_group(group))


def _fail_a_skip(config, report):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped, with --no-skips: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_a_skip(item.config, (yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_a_skip(collector.config, (yield))


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """One running `jobglass demo` for every test that only reads."""
    with Server(tmp_path_factory.mktemp("demo"), command=["demo"]) as server:
        yield server
