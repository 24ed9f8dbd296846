"""What is left to do after `jobglass init`: each step in words, and its command."""

import getpass
import os
import pwd
import shlex
import sys
from pathlib import Path

import yaml

from jobglass.settings import Settings
from jobglass.setup.scrape import TOKEN_COPY, scrape_jobs
from jobglass.setup.settings_file import MIN_JOB_AGE


def next_steps(
    path: Path, settings: Settings, owner: pwd.struct_passwd | None
) -> list[tuple[str, str]]:
    (cluster,) = settings.clusters
    config = f"--config {shlex.quote(str(path))}"
    become = f"sudo -u {owner.pw_name} " if owner else ""
    scrape = "Add this below `scrape_configs:` in prometheus.yml, and reload Prometheus."
    if settings.metrics.token_file:
        scrape += f" Copy {settings.metrics.token_file} to {TOKEN_COPY}, for Prometheus to read."
    steps = [
        (
            "Start the server. docs/install.md has a systemd unit for it.",
            f"{become}{shlex.quote(_program())} serve {config}",
        ),
        (scrape, yaml.safe_dump(scrape_jobs(settings), sort_keys=False)),
    ]
    if cluster.url:
        login = (
            f"In {path}, set the account that logs in to the scheduler. "
            f"docs/schedulers/{cluster.scheduler}.md says which rights it needs."
        )
        steps.insert(0, (login, "username: ACCOUNT\npassword_file: FILE  # if it has a password"))
    if token := settings.agents.token_file:
        steps.append(
            (
                f"Copy {token} to each compute node, and start an agent there.",
                f"jobglass node --cluster {cluster.name} --listen 0.0.0.0:9751 "
                f"--min-job-age {MIN_JOB_AGE} --token-file {shlex.quote(token)}",
            )
        )
    if cluster.usage_budget:
        account = f" --account {shlex.quote(getpass.getuser())}" if os.geteuid() else ""
        if owner:
            account = f" --account {owner.pw_name}"
        steps.append(
            (
                "sstat runs as each job's owner. Unless the server is root, uncomment "
                "access.helper, run this as root, and restart the server.",
                f"jobglass helper {config}{account} --install",
            )
        )
    grafana = shlex.quote(settings.grafana_url or "https://grafana.example.org")
    return [
        *steps,
        (
            "Install the dashboards, with the token of a Grafana service account (role: Admin).",
            f"jobglass grafana install {config} --url {grafana} --token-file FILE",
        ),
        (
            "Give Prometheus a minute, and check it all.",
            f"jobglass doctor {config} --grafana-url {grafana} --token-file FILE",
        ),
    ]


def _program() -> str:
    """In full, since sudo has a PATH of its own."""
    beside = Path(sys.executable).with_name("jobglass")
    return str(beside) if beside.exists() else "jobglass"
