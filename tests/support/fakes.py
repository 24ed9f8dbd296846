"""A site inside the test's own process: no threads, no recorder process, a fixed clock."""

from jobglass.api.app import create_app
from jobglass.collect.site import Site
from jobglass.metrics.exposition import Exposition
from jobglass.model import Batch, ClusterInfo
from jobglass.schedulers.protocol import Ability, Scheduler
from jobglass.settings import AccessSettings, ClusterSettings, Settings
from tests.support.basics import NOW

TOKEN = "test-token"


class FakeScheduler(Scheduler):
    """Lists what it is given. Subclass it, or set methods on an instance, for the rest."""

    title = "Fake"
    tested = "not at all"
    abilities = frozenset({Ability.NODES, Ability.QUEUES})

    def __init__(self, jobs=(), nodes=(), queues=()):
        self.listed, self.hosts, self.queue_list = list(jobs), list(nodes), list(queues)
        self.rejected = []
        self.error = None

    def info(self):
        return ClusterInfo(version="1.0")

    def jobs(self):
        if self.error:
            raise self.error
        return Batch(list(self.listed), list(self.rejected))

    def nodes(self):
        return Batch(list(self.hosts))

    def queues(self):
        return Batch(list(self.queue_list))


class LocalSite:
    def __init__(self, site):
        self.site = site
        self.exposition = Exposition(site)
        self.app = create_app(site, TOKEN, self.exposition)
        self.client = self.app.test_client()

    def get(self, path, /, viewer="admin", **params):
        return self.client.get(
            f"/api/v1{path}",
            query_string={"viewer": viewer, **params},
            headers={"Authorization": f"Bearer {TOKEN}"},
        )

    def rows(self, path, /, viewer="admin", **params):
        reply = self.get(path, viewer, **params)
        assert reply.status_code == 200, reply.text
        return reply.json["rows"]

    def metrics(self):
        self.exposition.refresh()
        return self.client.get("/metrics").text


def make_site(folder, schedulers, ended=(), clock=lambda: NOW, **settings):
    """Polls once. `schedulers` is one scheduler, for the cluster `lab`, or several by name."""
    if not isinstance(schedulers, dict):
        schedulers = {"lab": schedulers}
    defaults = {
        "data_dir": str(folder),
        "access": AccessSettings(admins=("admin",)),
        "clusters": tuple(ClusterSettings(name=n, scheduler="simulated") for n in schedulers),
    }
    site = Site(
        Settings(**defaults | settings),
        folder,
        clock=clock,
        make=lambda context: schedulers[context.cluster.name],
    )
    site.history.store(list(ended))
    site.poll()
    return LocalSite(site)
