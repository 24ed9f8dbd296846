"""Writes a new site's settings file, with comments, and the tokens that it names."""

import os
import pwd
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

from jobglass.errors import JobglassError
from jobglass.files.install import DEFAULT_PATH as HELPER
from jobglass.schedulers.protocol import Ability
from jobglass.schedulers.registry import scheduler_class
from jobglass.settings import Settings
from jobglass.settings.loader import load_settings
from jobglass.settings.secrets import ensure_secret
from jobglass.setup.answers import Answers

MIN_JOB_AGE = "120s"


def _flow(value: object) -> str:
    """One line of YAML that reads back as exactly this value."""
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=sys.maxsize)
    return text.strip()[1:-1]


def _line(key: str, value: object, example: str) -> str:
    """A setting or, with no value, an example to uncomment."""
    return f"{key}: {_flow(value)}" if value else f"# {key}: {example}"


def settings_text(answers: Answers) -> str:
    cluster, logins, tls = answers.cluster, answers.logins, answers.tls
    certificate = tls and {"cert_file": tls.cert_file, "key_file": tls.key_file}
    scrape_token = answers.metrics_token and "metrics-token"
    agent_token = answers.prometheus_url and "agent-token"
    if cluster.url:
        reached_by = f"""\
    {_line("url", cluster.url, "")}
    # The account that jobglass logs in as.
    # username: jobglass
    # password_file: scheduler-password"""
    else:
        reached_by = f"""\
    # Where the scheduler's commands are, and the variables that they need.
    {_line("bin_dir", cluster.bin_dir, "/opt/scheduler/bin")}
    {_line("env", cluster.env, "{NAME: value}")}"""
    if Ability.POLLED_USAGE in scheduler_class(cluster.scheduler).abilities:
        reached_by += f"""
    # Without agents: how many running jobs to ask Slurm's sstat about in each poll.
    {_line("usage_budget", cluster.usage_budget, "50")}"""
    return f"""\
# The settings of jobglass. Restart the server after a change, then run `jobglass doctor`.
# Paths are relative to this file. docs/reference/settings.md lists every setting.

listen: {_flow(answers.listen)}
# The address that Grafana and browsers reach, with any sub-path.
public_url: {_flow(answers.public_url)}
{_line("tls", certificate, "{cert_file: cert.pem, key_file: key.pem}")}
# For links in alerts and on expired pages.
{_line("grafana_url", answers.grafana_url, "https://grafana.example.org")}
# The Prometheus that scrapes the node agents. Leave it unset if there are none.
{_line("prometheus_url", answers.prometheus_url, "http://127.0.0.1:9090")}

# Holds the history, and the token with which Grafana calls the API.
data_dir: {_flow(str(answers.data_dir))}
# database_url: postgresql+psycopg://jobglass@db.example.org/jobglass

access:
  # Cluster users, or Unix groups as "@group". They read every job's script, logs and files.
  admins: {_flow(list(answers.admins))}
  # How Grafana's logins map to cluster users.
  logins:
    # Whether the login `ada` is the user ada.
    plain: {_flow(logins.plain)}
    # Domains for which ada@DOMAIN and DOMAIN\\ada are the user ada.
    {_line("domains", list(logins.domains), "[example.org]")}
    {_line("users", logins.users, "{a.lovelace@example.org: ada}")}
  # Cancel, hold and the other actions.
  control: false
  # Reads a job's files with its owner's rights. Install it with `jobglass helper --install`.
  # helper: {HELPER}

metrics:
  # A job gets series of its own at this age, so that short jobs do not fill Prometheus.
  min_job_age: {MIN_JOB_AGE}
  # A token that Prometheus must send.
  {_line("token_file", scrape_token, "metrics-token")}

agents:
  port: 9751
  # The agents' --token-file, for process lists and the nodes' logs.
  {_line("token_file", agent_token, "agent-token")}
  # addresses: {{node1: "10.0.0.1:9751"}}

clusters:
  # Agents must be started with the same name.
  - name: {_flow(cluster.name)}
    scheduler: {_flow(cluster.scheduler)}
    interval: 30s
{reached_by}
"""


def write_settings(
    path: Path, answers: Answers, *, overwrite: bool, account: pwd.struct_passwd | None
) -> Settings:
    """Nothing is put in place unless it loads. A token that exists is never replaced."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".draft.") as file:
            draft = Path(file.name)
            draft.write_text(settings_text(answers), encoding="utf-8")
            try:
                settings = load_settings(draft)
            except JobglassError as error:
                raise JobglassError(
                    str(error).removeprefix(f"{draft}, ").split(": ", 1)[-1]
                ) from None
            _make_tokens(settings, answers.data_dir, account)
            if overwrite and path.exists():
                shutil.copy2(path, backup_path(path))
            with path.open("wb" if overwrite else "xb") as target:
                target.write(draft.read_bytes())
        if account and not path.stat().st_mode & 0o004:  # under a strict umask
            os.chown(path, -1, account.pw_gid)
            path.chmod(0o640)
    except OSError as error:
        raise JobglassError(f"cannot write {error.filename or path}: {error.strerror}") from None
    return settings


def backup_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.old")


def token_files(settings: Settings, data_dir: Path) -> list[Path]:
    others = (settings.agents.token_file, settings.metrics.token_file)
    return [data_dir / "token", *(Path(name) for name in others if name)]


def _make_tokens(settings: Settings, data_dir: Path, account: pwd.struct_passwd | None) -> None:
    """Only what is made here is given to the server's account."""
    tokens = token_files(settings, data_dir)
    new = [path for path in (data_dir, *tokens) if not os.path.lexists(path)]
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    for token in tokens:
        ensure_secret(token)
    if account:
        for path in new:
            os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)
