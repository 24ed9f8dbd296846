import os
import pwd
import re
import subprocess
import textwrap

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from jobglass.settings import ClusterSettings, LoginSettings
from jobglass.settings.loader import load_settings
from jobglass.setup.answers import Answers, listen_for
from jobglass.setup.settings_file import settings_text
from tests.support import need, need_root
from tests.support.commands import jobglass


@pytest.fixture
def init(tmp_path):
    """With Slurm's commands, and no other scheduler's, on PATH."""
    (folder := tmp_path / "slurm bin").mkdir()
    for name in ("squeue", "sacct"):
        (folder / name).touch(0o755)

    def init(*options, env=None, input=None):
        where = ["--config", init.path, "--data-dir", tmp_path / "data"]
        return jobglass(
            "init", *where, *options, env={"PATH": str(folder)} | (env or {}), input=input
        )

    init.path = tmp_path / "etc/jobglass.yaml"
    return init


def scrape_jobs(output):
    return yaml.safe_load(textwrap.dedent(re.search(r"  - job_name.*?\n\n", output, re.S)[0]))


def test_it_finds_the_scheduler_and_keeps_what_its_commands_need(init, tmp_path):
    env = {"SLURM_CONF": "/opt/a: b/slurm.conf", "SLURM_JWT": "a-secret", "SQUEUE_USERS": "ada"}
    result = init(env=env)
    assert "Found Slurm" in result.output
    settings = load_settings(init.path)
    (cluster,) = settings.clusters
    assert (cluster.name, cluster.scheduler) == ("slurm", "slurm")
    assert cluster.bin_dir == str(tmp_path / "slurm bin")
    assert cluster.env == {"SLURM_CONF": "/opt/a: b/slurm.conf"}
    assert settings.metrics.min_job_age == 120
    assert settings.listen == "127.0.0.1:9750"


def test_tokens_are_private_and_never_printed(init, tmp_path):
    output = init("--metrics-token").output
    assert (tmp_path / "data").stat().st_mode & 0o777 == 0o700
    for name in ("data/token", "etc/agent-token", "etc/metrics-token"):
        token = (tmp_path / name).read_text().strip()
        assert (tmp_path / name).stat().st_mode & 0o777 == 0o600
        assert len(token) > 40
        assert token not in output + init.path.read_text()


def test_root_gives_the_tokens_to_the_servers_account(init, tmp_path):
    need_root()
    assert "sudo -u nobody" in init("--account", "nobody").output
    owners = {(tmp_path / n).stat().st_uid for n in ("data", "data/token", "etc/agent-token")}
    assert owners == {pwd.getpwnam("nobody").pw_uid}
    assert init.path.stat().st_uid == 0


def test_it_replaces_a_file_only_when_told_and_a_token_never(init, tmp_path):
    init("--cluster", "first")
    before, token = init.path.read_text(), (tmp_path / "data/token").read_text()
    refused = init("--cluster", "second")
    assert (refused.exit_code, init.path.read_text()) == (1, before)
    assert "--force" in refused.output
    assert init("--cluster", "second", "--force").exit_code == 0
    assert load_settings(init.path).clusters[0].name == "second"
    assert (tmp_path / "etc/jobglass.yaml.old").read_text() == before
    assert (tmp_path / "data/token").read_text() == token


def test_it_asks_and_asks_again_after_a_bad_answer(init):
    answers = [
        *("my cluster", "hpc"),
        *("head:9750", "http://head.example.org:9800/"),
        "",  # no Grafana
        "ada@example.org, @ops",
        "",  # the domain that it suggests
        "sstat",
    ]
    result = init("--ask", input="\n".join(answers) + "\n")
    settings = load_settings(init.path)
    assert (settings.public_url, settings.listen) == (
        "http://head.example.org:9800",
        "0.0.0.0:9800",
    )
    assert settings.access.admins == ("ada", "@ops")
    assert settings.access.logins == LoginSettings(plain=False, domains=("example.org",))
    assert (settings.clusters[0].name, settings.clusters[0].usage_budget) == ("hpc", 50)
    assert (settings.prometheus_url, settings.agents.token_file) == (None, None)
    assert [job["job_name"] for job in scrape_jobs(result.output)] == ["jobglass"]
    assert "jobglass helper --config" in result.output


def test_names_that_yaml_would_misread_stay_names(init):
    init("--cluster", "1.10", "--admin", "no,007", "--admin", "EX\\null", "--domain", "EX")
    settings = load_settings(init.path)
    assert (settings.clusters[0].name, settings.access.admins) == ("1.10", ("no", "007", "null"))
    assert settings.access.logins.plain


TEXT = st.text(st.sampled_from(list(" :#'\"\\{}[],&*!|>%@`-?~=<é0ny.")), min_size=1, max_size=8)


@given(TEXT, TEXT)
def test_any_value_reads_back_as_it_was_given(tmp_path, first, second):
    answers = Answers(
        cluster=ClusterSettings(name="lab", scheduler="slurm", env={first: second}),
        public_url="http://head:9750",
        listen="[::]:9750",
        data_dir=tmp_path / f"x{first}",
        admins=(f"@{first}", f"@{second}"),
        logins=LoginSettings(users={second: first}),
    )
    (tmp_path / "s.yaml").write_text(settings_text(answers))
    settings = load_settings(tmp_path / "s.yaml")
    assert (settings.access.admins, settings.access.logins) == (answers.admins, answers.logins)
    assert (settings.clusters, settings.data_dir) == ((answers.cluster,), str(answers.data_dir))


def test_every_commented_example_loads_too(init):
    init("--usage", "none")
    text = re.sub(r"(?m)^( *)# ([a-z_]+: )", r"\1\2", init.path.read_text())
    init.path.write_text(text)
    settings = load_settings(init.path)
    assert settings.tls and settings.access.helper and settings.agents.addresses


def test_prometheus_accepts_the_scrape_jobs(init, tmp_path):
    url = "https://hpc.example.org/jobs"
    server, agents = scrape_jobs(init("--public-url", url, "--metrics-token").output)
    assert server["honor_labels"] and agents["honor_labels"]
    assert (server["scheme"], server["metrics_path"]) == ("https", "/jobs/metrics")
    assert server["static_configs"] == [{"targets": ["hpc.example.org"]}]
    (discovery,) = agents["http_sd_configs"]
    assert discovery["url"] == f"{url}/discovery/agents?cluster=slurm"
    assert discovery["authorization"] == server["authorization"]
    (tmp_path / "p.yml").write_text(yaml.safe_dump({"scrape_configs": [server, agents]}))
    check = [need("promtool", "prometheus"), "check", "config", "--syntax-only", tmp_path / "p.yml"]
    assert subprocess.run(check, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("url", "tls", "listen"),
    [
        ("http://head:9800", False, "0.0.0.0:9800"),
        ("http://localhost:9800", False, "127.0.0.1:9800"),
        ("http://[::1]:9800", False, "[::1]:9800"),
        ("https://head:9800", True, "0.0.0.0:9800"),
        ("https://head:9800", False, "127.0.0.1:9750"),
        ("http://head:8080/jobs", False, "127.0.0.1:9750"),
        ("https://head", False, "127.0.0.1:9750"),
    ],
)
def test_it_listens_on_loopback_behind_a_proxy(url, tls, listen):
    assert listen_for(url, tls) == listen


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--admin", "ada@example.org"], "--domain example.org"),
        (["--public-url", "http://ada:hunter2@head"], "without a password"),
        (["--public-url", "http://head:99999"], "--public-url"),
        (["--public-url", "http://0.0.0.0:9750"], "give this host's name"),
        (["--scheduler-url", "http://head:6820"], "Slurm is read through its commands"),
        (["--cluster", "a b"], "letters, digits"),
        (["--login", "ada"], "LOGIN=USER"),
        (["--domain", "“example.org”"], "access.logins.domains[0]: expected plain text"),
        (["--scheduler", "gridengine", "--usage", "sstat"], "not offered by"),
        (["--usage", "sstat", "--prometheus-url", "http://p"], "goes with --usage agents"),
        (["--tls-cert", __file__], "--tls-key"),
    ],
)
def test_a_bad_answer_names_its_cause_and_writes_nothing(init, tmp_path, options, cause):
    result = init(*options)
    assert result.exit_code and cause in result.output and "hunter2" not in result.output
    assert not list(tmp_path.glob("etc/*")) and not (tmp_path / "data").exists()


def test_with_no_scheduler_it_says_what_to_give(init):
    result = init(env={"PATH": os.devnull})
    assert result.exit_code == 2 and "give --scheduler: PATH has no scheduler" in result.output


@pytest.mark.parametrize("scheduler", ["hpcpack", "yarn"])
def test_a_scheduler_over_http_is_given_its_login_first(init, scheduler):
    result = init("--scheduler", scheduler, "--scheduler-url", "https://head.example.org")
    assert re.search(r"^1\. .* account that logs in", result.output, re.MULTILINE)
    assert load_settings(init.path).clusters[0].url == "https://head.example.org"


def test_only_slurms_file_speaks_of_sstat(init):
    init("--scheduler", "gridengine")
    assert "sstat" not in init.path.read_text()
