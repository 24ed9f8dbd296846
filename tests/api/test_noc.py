import itertools
import re
import subprocess

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from jobglass.collect.health import SourceHealth
from jobglass.collect.recorder import Report
from jobglass.errors import SourceError
from jobglass.insight.conditions import SEVERITIES
from jobglass.model import ExitReason, Node, NodeState, Reason, Usage
from jobglass.schedulers.protocol import Ability
from jobglass.settings import AccessSettings, AlertSettings, Settings
from jobglass_dashboards.alerts.rules import rule_groups
from jobglass_dashboards.boards import noc
from tests.support import NOW, FakeScheduler, make_job, make_site, need

GIB = 1 << 30
ROUTES = ("/noc/clusters", "/noc/conditions", "/noc/jobs")
RULES = {rule.name: rule for group in rule_groups(Settings()).values() for rule in group}
IDLE = Usage(cpu_seconds=0, recent_cpus=0)


class Screen:
    """A site whose recorder is well, with a clock that can be moved."""

    def __init__(self, folder, schedulers, ended=(), unused=None, **settings):
        self.now = NOW
        self.local = make_site(folder, schedulers, ended, lambda: self.now, **settings)
        self.site, self.rows = self.local.site, self.local.rows
        self.sources = {"history": SourceHealth(up=True)}
        self.site.recorder.report = lambda _: Report(
            health=self.sources, unused_cpu_seconds=unused or {}
        )

    def after(self, seconds):
        self.now += seconds
        self.site.poll()

    def tiles(self):
        """The words of the first cluster's column."""
        row = self.rows("/noc/clusters")[0]
        return {k[:-5]: " ".join(v.split()) for k, v in row.items() if k.endswith("_text")}

    def texts(self, path="/noc/conditions", viewer="", **params):
        field = "text" if path == "/noc/conditions" else "reason"
        texts = (row[field] for row in self.rows(path, viewer, **params))
        return [" ".join(text.replace("\N{NON-BREAKING HYPHEN}", "-").split()) for text in texts]


def node(name, state):
    return Node(name=name, state=state, native_state="", cpus=10, cpus_allocated=4)


def ended(count, state, **fields):
    return [make_job(f"{state}{n}", state, **fields) for n in range(count)]


def colour(text):
    """As the screen's patterns give it."""
    rules = (mapping["options"] for mapping in noc.MARKED.mappings)
    return next(rule["result"]["color"] for rule in rules if re.match(rule["pattern"][1:-1], text))


@pytest.fixture
def scheduler():
    busy = make_job("1", usage=Usage(cpu_seconds=7200, recent_cpus=3))
    jobs = [busy, make_job("2_[1-7]", "pending", task_count=7)]
    return FakeScheduler(jobs, [node("n1", NodeState.MIXED), node("n2", NodeState.POWERED_DOWN)])


@pytest.fixture
def screen(tmp_path, scheduler):
    old = make_job("old", "failed", end_time=NOW - 3650)
    return Screen(tmp_path, scheduler, [*ended(3, "completed"), *ended(1, "failed"), old])


def test_a_well_cluster_is_calm(screen):
    tiles = screen.tiles()
    assert colour(tiles.pop("status")) == "dark-green"
    assert list(tiles.values()) == ["1", "7 →", "4", "25%", "40%", "–", "75%", "0"]
    assert set(map(colour, tiles.values())) == {noc.CALM}
    assert screen.texts() == ["✓ No alert condition holds"]


def test_a_stale_cluster_shows_no_figure_and_all_of_it_is_red(screen, scheduler):
    scheduler.error = SourceError("no answer")
    screen.after(60)
    assert (screen.tiles()["status"], screen.tiles()["running"]) == ("! FAILING", "1")
    assert screen.texts() == ["! Cannot read queue"]
    screen.after(241)
    assert set(map(colour, screen.tiles().values())) == {"dark-red"}
    assert screen.rows("/noc/clusters")[0]["running"] is None
    assert screen.texts() == ["✕ Data stale"]
    assert screen.texts("/noc/jobs") == ["STALE: lab"]


def test_a_poller_that_hangs_goes_stale_too(screen):
    assert screen.tiles()["status"] == "✓ UP"
    screen.now += 301
    assert (screen.tiles()["status"], screen.texts()) == ("✕ STALE", ["✕ Data stale"])


def test_a_cluster_never_read_or_unknown_is_an_alarm(tmp_path, scheduler):
    scheduler.error = SourceError("no answer")
    screen = Screen(tmp_path, scheduler)
    assert screen.texts() == ["✕ Data stale"]
    assert screen.texts(cluster="typo") == screen.texts("/noc/jobs", cluster="typo")
    assert screen.texts(cluster="typo") == ["✕ No such cluster"]


def test_with_history_down_the_live_figures_stay_and_the_rest_are_questions(screen):
    def down():
        raise SourceError("the database is locked")

    screen.site.history.database.reading = down
    tiles = screen.tiles()
    shown = [tiles[name] for name in ("status", "running", "pending", "ended", "failure")]
    assert shown == ["! PARTLY", "1", "7", "?", "?"]
    assert screen.texts() == ["! Cannot read history"]
    assert screen.texts("/noc/jobs") == ["○ Waiting 1 h 6 min: other"]


def test_with_accounting_down_the_cluster_does_not_look_quiet(screen):
    screen.sources["accounting"] = SourceHealth()
    assert (screen.tiles()["ended"], screen.texts()) == ("?", ["! Cannot read accounting"])


@pytest.mark.parametrize(("failed", "completed", "holds"), [(21, 49, 1), (21, 50, 0), (19, 0, 0)])
def test_a_failure_surge_needs_both_thresholds(tmp_path, failed, completed, holds):
    jobs = ended(failed, "failed") + ended(completed, "completed")
    screen = Screen(tmp_path, FakeScheduler(), jobs)
    assert screen.texts().count("! Failure surge: 21") == holds
    assert screen.tiles()["failure"].count("!") == holds


@pytest.mark.parametrize(("new", "shown"), [(2, "3 ↓"), (3, "4 →"), (5, "6 ↑"), (6, "! 7 ↑")])
def test_the_backlog_of_an_hour_ago_comes_from_the_jobs_own_times(tmp_path, new, shown):
    started_since = {"start_time": NOW - 1000}
    listed = [
        make_job("waits", "pending"),
        make_job("runs", **started_since),
        both := make_job("listed and stored", "completed", **started_since),
        make_job("ran then"),
        make_job("new", "pending", submit_time=NOW - 60, task_count=new),
    ]
    stored = [both, make_job("never ran", "cancelled", start_time=None), make_job("x", "failed")]
    alerts = AlertSettings(backlog_min_jobs=5)
    screen = Screen(tmp_path, FakeScheduler(listed), stored, alerts=alerts)
    assert screen.rows("/noc/clusters")[0]["pending_hour_ago"] == 4
    assert screen.tiles()["pending"] == shown
    assert ("! Backlog growing: 7" in screen.texts()) == (new == 6)


def test_a_condition_names_its_clusters_while_they_fit(tmp_path):
    names = [f"cluster-{n}" for n in range(8)]
    down = {name: FakeScheduler(nodes=[node("n1", NodeState.DOWN)]) for name in names}
    screen = Screen(tmp_path, down)
    assert screen.texts() == ["! Nodes down: 8 on 8 clusters"]
    assert screen.texts(cluster=",".join(names[:2])) == ["! Nodes down: 2 on cluster-0, cluster-1"]


def troubled(folder, **settings):
    who = {"user": "secret", "name": "secret", "project": "secret", "native_reason": "secret"}
    listed = [
        make_job("small", usage=IDLE, **who),
        make_job("large", usage=IDLE, cpus=64, **who),
        make_job("young", usage=IDLE, start_time=NOW - 60, **who),
        make_job("held", "pending", reason=Reason.HELD, submit_time=1, **who),
        make_job("oldest", "pending", reason=Reason.RESOURCES, submit_time=NOW - 86400, **who),
        make_job("newer", "pending", reason=Reason.PRIORITY, gpus=2),
    ]
    task = {"array_id": "5", "exit_reason": ExitReason.OUT_OF_MEMORY, "message": "secret", **who}
    failed = [make_job(f"5_{n}", "failed", end_time=NOW - 100 + n, **task) for n in range(9)]
    unused = {("secret", "secret"): 1e9}
    return Screen(folder, FakeScheduler(listed), failed, unused, **settings)


def test_each_kind_of_job_gets_its_turn_and_an_array_one_row(tmp_path):
    screen = troubled(tmp_path)
    assert [(row["job_id"], row["size"], row["reason"]) for row in screen.rows("/noc/jobs")] == [
        ("5_8", "4 CPUs", "✕ Failed: out of memory"),
        ("large", "64 CPUs", "! Idle, running 1 h 1 min"),
        ("small", "4 CPUs", "! Idle, running 1 h 1 min"),
        ("oldest", "4 CPUs", "○ Waiting 1 d: resources"),
        ("newer", "2 GPUs", "○ Waiting 1 h 6 min: priority"),
    ]
    assert [row["job_id"] for row in screen.rows("/noc/jobs", limit=3)] == [
        "5_8",
        "large",
        "oldest",
    ]


def test_no_reply_holds_personal_data_even_for_an_admin(tmp_path):
    screen = troubled(tmp_path)
    screen.sources["accounting"] = SourceHealth(error="cannot read /home/secret")
    assert "• User waste: 1" in screen.texts()
    assert [path for path in ROUTES if "secret" in screen.local.get(path).text] == []


def test_with_own_jobs_only_a_screen_gets_counts_but_no_job(tmp_path):
    screen = troubled(tmp_path, access=AccessSettings(admins=("admin",), own_jobs_only=True))
    assert len(screen.rows("/noc/jobs")) == 5
    assert [row["job_id"] for row in screen.rows("/noc/jobs", "ada")] == ["newer"]
    assert screen.texts("/noc/jobs") == ["None that this login may list"]
    assert "! Job idle: 2" in screen.texts()


def test_every_rule_has_its_condition_and_severity():
    """A server that is down cannot say so. The screen's empty panels do."""
    rules = {name: rule.severity for name, rule in RULES.items() if name != "JobglassServerDown"}
    assert rules == SEVERITIES


def around_every_threshold():
    cpu = [{}, *({"cpu_seconds": 1, "recent_cpus": busy} for busy in (0.009, 0.01, 0.99, 1))]
    cpu += [{"cpu_seconds": seconds} for seconds in (35, 37, 3600)]
    gpu = [{}, {"recent_gpus": 0.29}, {"recent_gpus": 0.3}, {"gpu_seconds": 1000}]
    usages = [(Usage(**one, **other), 100) for one, other in itertools.product(cpu, gpu)]
    for held, peak in ((100, 9), (100, 10), (100, 94), (100, 95), (8, 0.5), (8.5, 0.5)):
        used = int(peak * GIB)
        usages.append((Usage(cpu_seconds=9000, memory_bytes=used, peak_memory_bytes=used), held))
    usages.append((Usage(memory_bytes=GIB, peak_memory_bytes=GIB, memory_is_upper_bound=True), 1))
    for n, ((usage, held), age) in enumerate(itertools.product(usages, (899, 3700))):
        size = {"memory_bytes": int(held * GIB), "gpus": 2, "start_time": NOW - age}
        yield make_job(str(n), user=f"u{n}", usage=usage, **size)


def test_the_screen_counts_what_prometheus_counts_from_the_same_server(tmp_path):
    never = make_job("x", "pending", reason=Reason.DEPENDENCY_NEVER, task_count=3)
    silent = [make_job(f"silent{n}") for n in range(9)]
    nodes = [node(state, state) for state in NodeState]
    scheduler = FakeScheduler([*around_every_threshold(), *silent, never], nodes)
    scheduler.abilities |= {Ability.LIVE_USAGE}
    hours = {("a", "p"): 1000, ("b", "p"): 4001, ("c", None): 600, ("c", "q"): 600}
    screen = Screen(tmp_path, scheduler, unused={key: 3600 * n for key, n in hours.items()})
    ours = {row["alert"]: row["count"] for row in screen.rows("/noc/conditions")}
    assert len(ours) == len(SEVERITIES) - 3  # the others need time to pass

    series = []
    for family in text_string_to_metric_families(screen.local.metrics()):
        for name, labels, value, *_ in family.samples:
            is_time = name.endswith(("_time_seconds", "_timestamp_seconds"))  # promtool's is 0
            text = ",".join(f'{key}="{label}"' for key, label in labels.items())
            values = f"{value - NOW if is_time else value:f}"
            series.append({"series": f"{name}{{{text}}}", "values": values})
    checks = [
        {
            "expr": f"{'count' if 'Waste' in name else 'sum'}({rule.expression}) or vector(0)",
            "eval_time": "0m",
            "exp_samples": [{"labels": "{}", "value": ours.get(name, 0)}],
        }
        for name, rule in RULES.items()
    ]
    case = tmp_path / "case.yml"
    case.write_text(yaml.dump({"tests": [{"input_series": series, "promql_expr_test": checks}]}))
    command = [need("promtool", "prometheus"), "test", "rules", case]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
