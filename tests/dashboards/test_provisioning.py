import json
import subprocess
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from jobglass.cli import main
from jobglass.settings import Settings
from jobglass_dashboards import provisioning
from jobglass_dashboards.kit import Sources
from tests.support import need

ROOT = Path(__file__).parents[2]
COMMITTED = ROOT / "provisioning"


@pytest.fixture(scope="module")
def compose():
    return yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def test_the_committed_files_are_up_to_date():
    files = provisioning.committed_files()
    paths = {name: COMMITTED / name for name in files}
    stale = [n for n, path in paths.items() if not path.exists() or path.read_text() != files[n]]
    assert stale == [], "run `make generated`"
    assert set(COMMITTED.glob("grafana/**/*.json")) <= set(paths.values())


def test_the_viewer_and_token_travel_only_where_a_query_cannot_reach_them():
    files = provisioning.grafana_files(Settings(), "https://hpc/a$b/", None, Sources("x", "y"))
    (source,) = yaml.safe_load(files["datasources/jobglass.yaml"])["datasources"]
    assert source["url"] == "https://hpc/a$$b/api/v1"
    assert source["jsonData"]["allowedHosts"] == ["https://hpc/a$$b/api/v1/"]
    assert source["jsonData"]["secureQueryName1"] == "viewer"
    assert source["secureJsonData"] == {
        "bearerToken": "${JOBGLASS_GRAFANA_TOKEN}",
        "secureQueryValue1": "$${__user.login}",
    }
    over_http = provisioning.api_source("https://hpc", "secret")["secureJsonData"]
    assert over_http == {"bearerToken": "secret", "secureQueryValue1": "${__user.login}"}


def test_a_sites_own_uids_replace_ours_everywhere():
    sources = Sources("their-api", "their-prom")
    text = "".join(provisioning.grafana_files(Settings(), "http://a", "http://b", sources).values())
    assert Sources.api not in text
    assert Sources.prometheus not in text
    assert '"uid": "their-api"' in text
    assert "datasourceUid: their-prom" in text


def test_prometheus_accepts_its_files():
    argv = [need("promtool", "prometheus"), "check", "config", "prometheus.yml"]
    done = subprocess.run(argv, cwd=COMMITTED / "prometheus", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_compose_is_pinned_checked_and_on_loopback(compose):
    for service in compose.values():
        assert service["healthcheck"]["test"]
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        assert all((ROOT / each.split(":")[0]).is_dir() for each in service.get("volumes", []))
        assert "build" in service or service["image"].count(".") == 2
    token = "JOBGLASS_GRAFANA_TOKEN"
    assert compose["grafana"]["environment"][token] == compose["jobglass"]["environment"][token]


def test_compose_runs_the_alert_rules_once(compose):
    assert "rules.yml" in (COMMITTED / "prometheus/prometheus.yml").read_text()
    mounted = {(ROOT / each.split(":")[0]) for each in compose["grafana"]["volumes"]}
    assert mounted.isdisjoint((COMMITTED / "grafana/alerting/jobglass.yaml").parents)


def test_the_demo_accepts_composes_command(compose):
    name, *arguments = compose["jobglass"]["command"]
    context = main.get_command(None, name).make_context(name, arguments)
    assert context.params["listen"] == "0.0.0.0:9750"


def test_the_command_writes_a_file_for_each_dashboard(tmp_path):
    out = tmp_path / "new" / "folder"
    result = CliRunner().invoke(main, ["dashboards", "--out", out, "--prometheus-uid", "theirs"])
    assert result.exit_code == 0, result.output
    written = {path.stem: json.loads(path.read_text()) for path in out.iterdir()}
    assert {"jobglass-queue", "jobglass-job"} <= written.keys()
    assert all(each["uid"] == name for name, each in written.items())
    assert '"uid": "theirs"' in (out / "jobglass-job.json").read_text()


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    result = CliRunner().invoke(main, ["dashboards", "--out", tmp_path / "file" / "below"])
    assert result.exit_code == 1
    assert f"cannot write {tmp_path}/file/below" in result.output
