"""The settings file."""

from jobglass.errors import JobglassError
from jobglass.settings.loader import data_dir, load_settings, public_url
from tests.settings.test_loader import CLEAN

FULL = r"""
public_url: https://hpc.example.org/jobglass
data_dir: ~/state
history: {backfill: 1h30m, retention: 0}
metrics: {max_jobs: 10, user_label: off}
flags: {idle_below: 0.5}
agents: {port: 9751, scheme: https, addresses: {n1: "[::1]:9751"}}
access: {project_leads: {physics: [ada]}, logins: {users: {'EXAMPLE\ada': ada}}}
clusters:
  - &first
    name: a
    scheduler: lsf
    timezone: Europe/Berlin
    timeout: 100ms
    prices: [{queue: gpu, gpu_hour: 1.5}]
    applications: [{name: solver, pattern: 'solve-(?P<version>\d{1,3})', search: script}]
  - <<: *first
    name: b
"""


class Loader:
    def __init__(self, folder):
        self._path = folder / "jobglass.yaml"

    def seeds(self):
        return [CLEAN.encode(), FULL.encode(), CLEAN.encode("utf-16")]

    def check(self, data):
        self._path.write_bytes(data)
        try:
            settings = load_settings(self._path)
        except JobglassError as error:
            assert str(error).startswith(str(self._path)), "a mistake names its file"
            return 0
        assert data_dir(settings).is_absolute() and public_url(settings).startswith("http")
        for cluster in settings.clusters:
            # Threads wait for these, and refuse an endless wait.
            assert max(cluster.interval, cluster.slow_interval, cluster.timeout) < 2**31
        return len(settings.clusters)
