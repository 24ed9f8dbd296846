"""Real servers, as child processes on loopback. Use each in a `with` block."""

import os
import subprocess
import sys
from pathlib import Path

import requests
import yaml

from tests.support.basics import free_port, need, wait_for
from tests.support.fakes import TOKEN


class Process:
    ready_path = "/"

    def __init__(self, folder, port=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.address = f"127.0.0.1:{port or free_port()}"
        self.url = f"http://{self.address}"
        self.http = requests.Session()
        self.http.trust_env = False
        self.argv, self.options, self.process = [], {}, None
        self._log = self.folder / f"{type(self).__name__.lower()}.log"

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self.argv, stdout=log, stderr=log, **self.options)
        try:
            wait_for(self._answers, 90, self.url)
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        """Ends it as a service manager would, and gives its exit code."""
        self.http.close()
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()

    def _answers(self):
        assert self.process.poll() is None, f"it exited:\n{self.log}"
        try:
            return self.http.get(self.url + self.ready_path, timeout=30).ok
        except requests.RequestException:
            return False

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class Server(Process):
    """`jobglass serve` with these settings (a dict; None for no file), or `jobglass demo`."""

    token = TOKEN

    def __init__(self, folder, settings=None, *, command=("serve",), env=None, port=None, **popen):
        super().__init__(folder, port)
        self.data_dir = self.folder / "data"
        self.argv = [sys.executable, "-m", "jobglass", *command]
        self.argv += ["--listen", self.address, "--data-dir", str(self.data_dir)]
        if settings is not None:
            self.config = self.folder / "jobglass.yaml"
            fixed = {"listen": self.address, "data_dir": str(self.data_dir)}
            self.config.write_text(yaml.safe_dump(fixed | settings))
            self.argv += ["--config", str(self.config)]
        self.env = {**os.environ, "JOBGLASS_GRAFANA_TOKEN": TOKEN, **(env or {})}
        self.options = {"env": self.env, **popen}

    def get(self, path, /, viewer="admin", **params):
        return self.http.get(
            f"{self.url}/api/v1{path}",
            params={"viewer": viewer, **params},
            headers={"Authorization": f"Bearer {TOKEN}"},
            timeout=90,
        )

    def rows(self, path, /, viewer="admin", **params):
        reply = self.get(path, viewer, **params)
        assert reply.status_code == 200, reply.text
        return reply.json()["rows"]

    def metrics(self):
        return self.http.get(f"{self.url}/metrics", timeout=30).text

    def health(self, cluster, source):
        rows = self.rows("/health", cluster=cluster)
        return next(row for row in rows if row["source"] == source)


class Prometheus(Process):
    """Scrapes these HOST:PORT targets, and evaluates these rules (a rule file, as a dict)."""

    ready_path = "/-/ready"

    def __init__(self, folder, targets=(), *, interval="1s", rules=None, jobs=(), port=None):
        super().__init__(folder, port)
        static = {"job_name": "jobglass", "honor_labels": True}
        config = {
            "global": {"scrape_interval": interval, "evaluation_interval": interval},
            "scrape_configs": [static | {"static_configs": [{"targets": list(targets)}]}, *jobs],
        }
        if rules:
            (self.folder / "rules.yml").write_text(yaml.safe_dump(rules))
            config["rule_files"] = ["rules.yml"]
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self.argv = [
            need("prometheus"),
            f"--config.file={self.folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={self.folder / 'tsdb'}",
            f"--web.listen-address={self.address}",
        ]

    def query(self, expression):
        """An instant query's result, as (labels, value) pairs."""
        reply = self.http.post(f"{self.url}/api/v1/query", {"query": expression}, timeout=30)
        assert reply.ok, reply.text
        return [(row["metric"], float(row["value"][1])) for row in reply.json()["data"]["result"]]
