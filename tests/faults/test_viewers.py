"""However many people watch the lists, the scheduler is asked no more."""

from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from urllib.parse import urlencode

from jobglass_dashboards import boards, replay
from jobglass_dashboards.kit import Sources
from jobglass_dashboards.kit.queries import INFINITY
from tests.faults.rig import Rig
from tests.schedulers.slurm.standin import IDS, NOW
from tests.support import wait_for

DASHBOARDS = {each["uid"]: each for each in boards.dashboards(Sources())}
LISTS = [each for uid, each in DASHBOARDS.items() if uid not in ("jobglass-job", "jobglass-task")]
VIEWERS = ["admin", "labuser1", "labuser2", *(f"visitor{n}" for n in range(97))]


def open_dashboard(server, dashboard, viewer, **chosen):
    """Sends all of its queries to the API, and says how many rows came back."""

    def rows(target):
        params = {each["key"]: each["value"] for each in target["url_options"]["params"]}
        reply = server.get(f"{target['url']}?{urlencode(params)}", viewer)
        assert reply.status_code == 200, f"{reply.url}: {reply.text}"
        return reply.json()["rows"]

    def options(target):
        (value,) = (c["selector"] for c in target["columns"] if c["text"] == "__value")
        return [row[value] for row in rows(target)]

    span = replay.default_span(dashboard, NOW)
    values = replay.resolve(dashboard, span, options, chosen, viewer)
    targets = [query.target for query in replay.queries(dashboard, span, values)]
    return sum(len(rows(each)) for each in targets if each["datasource"]["type"] == INFINITY)


def test_a_hundred_viewers_of_the_lists_cost_the_scheduler_no_call(tmp_path):
    # No second poll falls due, so with no viewer there would be no further call.
    with Rig(tmp_path, interval="1h", slow_interval="1h", timeout="60s") as rig:
        server = rig.server
        wait_for(lambda: all(row["up"] for row in server.rows("/health")))
        wait_for(lambda: "backfill done" in server.log)
        unwatched = rig.slurm.calls()
        visits = [*((each, "admin") for each in LISTS), *zip(cycle(LISTS), VIEWERS[1:])]
        with ThreadPoolExecutor(8) as browsers:
            assert all(browsers.map(lambda visit: open_dashboard(server, *visit), visits))
        server.metrics()
        assert rig.slurm.calls() == unwatched

        job = {"cluster": "lab", "job_id": IDS["idle"]}
        open_dashboard(server, DASHBOARDS["jobglass-job"], "admin", **job)
        assert len(rig.slurm.calls()) > len(unwatched), "one job's page does ask"
