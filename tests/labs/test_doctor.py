"""From `init` to a clean `doctor` on real Slurm, and then each link broken in turn.

The server is unprivileged, with the helper, two agents and a real Prometheus. Grafana is the
stand-in; tests/doctor/test_grafana.py breaks its links.
"""

import os
import pwd
import re
import tempfile
import textwrap
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import yaml

from tests.labs.unprivileged import ACCOUNT, PYTHON, packages
from tests.node.fakes import Agent
from tests.support import Prometheus, free_port, need, wait_for
from tests.support.commands import Diagnosis, jobglass
from tests.support.grafana import Grafana
from tests.support.servers import Process

pytestmark = pytest.mark.lab


class Chain:
    def __init__(self, lab, folder, held):
        self.lab, self.folder = lab, folder
        self.config, self.rule = folder / "jobglass.yaml", f"/etc/sudoers.d/jobglass-{os.getpid()}"
        self.server, port = Process(folder), free_port()
        printed = jobglass(
            *("init", "--config", self.config, "--data-dir", folder / "data", "--cluster", "lab"),
            *("--scheduler", "slurm", "--public-url", self.server.url, "--admin", "labadmin"),
            *("--prometheus-url", f"http://127.0.0.1:{port}", "--account", ACCOUNT),
            env=lab.cluster().env,
        ).output
        token = ("--token-file", folder / "agent-token", "--no-gpu")
        root = lab.env["SLURM_LAB_CGROUP_ROOT"]
        self.agents = {node: Agent(folder / node, root, *token, node=node) for node in ("n1", "n2")}

        # What an admin would edit: the helper, and here two nodes that share a host.
        self.settings = yaml.safe_load(self.config.read_text())
        self.settings["access"]["helper"] = str(folder / "helper")
        self.settings["agents"]["addresses"] = {n: a.address for n, a in self.agents.items()}
        self.settings["clusters"][0] |= {"interval": "1s", "slow_interval": "3s"}
        self.settings["history"] = {"backfill": "1h"}
        self.config.write_text(yaml.safe_dump(self.settings))
        held.callback(Path(self.rule).unlink, missing_ok=True)
        self.install_helper()

        self.server.argv = [PYTHON, "-m", "jobglass", "serve", "--config", self.config]
        env = {"PATH": os.defpath, "PYTHONPATH": packages()}
        group = pwd.getpwnam(ACCOUNT).pw_gid
        self.server.options = {
            "env": env,
            "cwd": "/",
            "user": ACCOUNT,
            "group": group,
            "extra_groups": [],
        }
        jobs = yaml.safe_load(textwrap.dedent(re.search(r"  - job_name.*?\n\n", printed, re.S)[0]))
        jobs = [job | {"job_name": f"{i}", "scrape_interval": "1s"} for i, job in enumerate(jobs)]
        self.prometheus = Prometheus(folder / "prometheus", jobs=jobs, port=port)
        for process in (*self.agents.values(), self.server, self.prometheus):
            held.enter_context(process)

    def install_helper(self):
        options = ["--account", ACCOUNT, "--python", PYTHON, "--sudoers", self.rule]
        assert jobglass("helper", "--install", "--config", self.config, *options).exit_code == 0

    def doctor(self, *options, env=None):
        return Diagnosis(jobglass("doctor", "--config", self.config, *options, env=env))

    def until(self, *links):
        """The first diagnosis in which exactly these are broken."""
        last = []

        def settled():
            last[:] = [self.doctor()]
            return last[0].broken.keys() == set(links)

        wait_for(settled, 90, last)
        return last[0]

    @contextmanager
    def changed(self, process, argv=(), **settings):
        """Restarts it with more options or other settings, and afterwards as it was."""
        before = process.argv
        try:
            self._restart(process, [*before, *argv], self.settings | settings)
            yield
        finally:
            self._restart(process, before, self.settings)

    def _restart(self, process, argv, settings):
        process.stop()
        self.config.write_text(yaml.safe_dump(settings))
        process.argv = argv
        process.start()


@contextmanager
def stopped(process):
    process.stop()
    try:
        yield
    finally:
        process.start()


@pytest.fixture(scope="module")
def chain(slurm_lab):
    need("sudo")
    need(PYTHON, "python3")
    with ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        folder.chmod(0o755)
        job = slurm_lab.submit("echo hello; sleep 900", "--mem=20M", "--time=15")
        held.callback(slurm_lab.run, "scancel", job)
        slurm_lab.wait(job, "RUNNING")
        yield Chain(slurm_lab, folder, held)


def test_the_whole_chain_is_clean(chain):
    chain.until()
    env = {"GRAFANA_SERVICE_ACCOUNT_TOKEN": Grafana.token}
    with Grafana(chain.prometheus.url) as grafana:
        install = ["install", "--config", chain.config, "--url", grafana.url, "--alerts"]
        assert jobglass("grafana", *install, env=env).exit_code == 0
        found = chain.doctor("--grafana-url", grafana.url, env=env)
    assert not found.broken and not found.warning and not found.skipped, found
    assert "all 2 nodes" in found.ok["agents"]
    assert "through the helper" in found.ok["files"]
    assert found.ok.keys() >= {"accounting", "view", "identity", "panels", "rules"}


def test_the_helpers_rule_is_gone(chain):
    Path(chain.rule).unlink()
    try:
        assert "jobglass helper --config" in chain.until("files").broken["files"]
    finally:
        chain.install_helper()


def test_an_agent_is_down(chain):
    with stopped(chain.agents["n2"]):
        assert "lab: n2: the agent cannot be reached" in chain.until("agents").broken["agents"]


@pytest.mark.parametrize(
    ("option", "words"),
    [("--cluster", "n2: the agent's cluster label is typo"), ("--node", "goes by another name")],
)
def test_an_agent_has_the_wrong_label(chain, option, words):
    with chain.changed(chain.agents["n2"], [option, "typo"]):
        assert words in chain.until("agents").broken["agents"]


def test_an_agent_has_another_token(chain):
    (chain.folder / "other-token").write_text("other")
    with chain.changed(chain.agents["n1"], ["--token-file", chain.folder / "other-token"]):
        wait_for(lambda: "wrong or missing token" in chain.doctor().broken.get("agents", ""))


def test_private_data_narrows_the_view(chain):
    extra = chain.lab.directory / "etc/extra.conf"
    before = extra.read_text()
    try:
        extra.write_text(f"{before}\nPrivateData=jobs\n")
        chain.lab.run("scontrol", "reconfigure")
        assert "nobody set AdminLevel=Operator" in chain.until("view").broken["view"]
    finally:
        extra.write_text(before)
        chain.lab.run("scontrol", "reconfigure")


def test_the_public_address_and_the_database_are_wrong(chain):
    nowhere = f"127.0.0.1:{free_port()}"
    wrong = {"public_url": f"http://{nowhere}", "database_url": f"postgresql+psycopg://{nowhere}/x"}
    with chain.changed(chain.server, **wrong):
        found = chain.until("links", "database")
    assert f"http://{nowhere} cannot be reached" in found.broken["links"]
    assert "database_url" in found.broken["database"]


def test_the_server_is_down(chain):
    with stopped(chain.server):
        assert "Connection refused" in chain.until("server").broken["server"]


def test_prometheus_is_down(chain):
    with stopped(chain.prometheus):
        found = chain.until("prometheus")
    assert "cannot be reached" in found.broken["prometheus"]
    assert "agents" in found.skipped


def test_prometheus_does_not_honour_labels(chain):
    config = yaml.safe_load((chain.prometheus.folder / "prometheus.yml").read_text())
    addresses = [chain.server.address, *(agent.address for agent in chain.agents.values())]
    targets = [{"targets": addresses, "labels": {"cluster": "site"}}]
    config["scrape_configs"] = [{"job_name": "careless", "static_configs": targets}]
    other = Prometheus(chain.folder / "careless")
    (other.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    with other:
        wait_for(lambda: len(other.query("up == 1")) == 3)
        found = chain.doctor("--prometheus-url", other.url)
    assert all("honor_labels: true" in found.broken[link] for link in ("prometheus", "agents"))


@pytest.mark.parametrize(
    ("daemon", "link"), [("slurmdbd", "accounting"), ("slurmctld", "scheduler")]
)
def test_one_of_slurms_daemons_is_down(chain, daemon, link):
    chain.until()
    chain.lab.down(daemon)
    try:
        assert "Mend: " in wait_for(lambda: chain.doctor("--timeout=3").broken.get(link))
    finally:
        chain.lab.up()
