import json
import ssl

import pytest
import trustme
import yaml
from werkzeug.utils import redirect
from werkzeug.wrappers import Response

from jobglass.setup.grafana_install import TAG, source_uids
from jobglass_dashboards import boards
from tests.support import free_port
from tests.support.commands import jobglass
from tests.support.grafana import Grafana, Serving

SERVER_TOKEN = "the-servers-own-token"
SETTINGS = "public_url: https://hpc.example.org/jobs\ndata_dir: .\n"
IDLE, QUEUE = "jobglass-job-idle", "jobglass-queue"


@pytest.fixture
def grafana():
    with Grafana() as grafana:
        yield grafana


@pytest.fixture
def install(grafana, tmp_path):
    (tmp_path / "token").write_text(SERVER_TOKEN)
    (tmp_path / "grafana-token").write_bytes(f"\ufeff{grafana.token}\r\n".encode())

    def install(*options, settings="", fails=False):
        (tmp_path / "s.yaml").write_text(SETTINGS + settings)
        where = ["--config", tmp_path / "s.yaml", "--url", f"{grafana.url}/"]
        login = ["--token-file", tmp_path / "grafana-token"]
        result = jobglass("grafana", "install", *where, *login, *options)
        assert bool(result.exit_code) == fails, result.output
        assert grafana.token not in result.output and SERVER_TOKEN not in result.output
        return result.output

    return install


def test_it_installs_below_a_sub_path_with_the_sites_prometheus(grafana, install):
    install()
    assert list(grafana.folders) == ["jobglass"] and not grafana.rules
    assert grafana.dashboards.keys() == {board.uid for board in boards.build_all()}
    assert {each["meta"]["folderUid"] for each in grafana.dashboards.values()} == {"jobglass"}
    assert source_uids(grafana.dashboards, "prometheus") == {"site-prom"}
    source = grafana.sources["jobglass-api"]
    assert source["url"] == "https://hpc.example.org/jobs/api/v1"
    secrets = {"bearerToken": SERVER_TOKEN, "secureQueryValue1": "${__user.login}"}
    assert source["secureJsonData"] == secrets
    assert SERVER_TOKEN not in json.dumps(source["jsonData"])


def test_a_dry_run_writes_nothing(grafana, install):
    assert "would create  alert rule JobglassJobIdle" in install("--dry-run", "--alerts")
    assert grafana.writes == []


def test_a_second_run_sends_only_the_secrets_and_keeps_what_the_site_added(grafana, install):
    install("--alerts")
    grafana.sources["jobglass-api"]["jsonData"]["tlsAuthWithCACert"] = True
    grafana.sources["jobglass-api"]["secureJsonData"] |= {"tlsCACert": "CA", "bearerToken": "old"}
    grafana.writes.clear()
    assert "kept" not in install("--alerts")
    assert grafana.writes == ["PUT /api/datasources/uid/jobglass-api"]
    source = grafana.sources["jobglass-api"]
    assert source["jsonData"]["tlsAuthWithCACert"] and source["secureJsonData"]["tlsCACert"]
    assert source["secureJsonData"]["bearerToken"] == SERVER_TOKEN


def test_a_dashboard_is_updated_where_it_was_moved_unless_its_tag_is_gone(grafana, install):
    install()
    grafana.folders["ops"] = {"uid": "ops", "title": "Ops"}
    ours, theirs = grafana.dashboards[QUEUE], grafana.dashboards["jobglass-job"]["dashboard"]
    ours["meta"]["folderUid"], ours["dashboard"]["panels"], theirs["panels"] = "ops", [], []
    theirs["tags"].remove(TAG)
    assert "kept          dashboard jobglass-job" in install()
    assert grafana.dashboards[QUEUE]["dashboard"]["panels"]
    assert grafana.dashboards[QUEUE]["meta"]["folderUid"] == "ops"
    assert grafana.dashboards["jobglass-job"]["dashboard"]["panels"] == []


def test_anothers_dashboard_of_the_same_title_survives(grafana, install):
    title = next(board.title for board in boards.build_all() if board.uid == QUEUE)
    grafana.dashboards["theirs"] = {
        "dashboard": {"title": title},
        "meta": {"folderUid": "jobglass"},
    }
    assert "cannot create the dashboard jobglass-queue" in install(fails=True)
    assert "theirs" in grafana.dashboards


def test_rules_stay_editable_and_follow_the_settings(grafana, install):
    install("--alerts")
    assert not any("provenance" in rule for rule in grafana.rules.values())
    grafana.rules[IDLE]["ruleGroup"] = "moved"
    output = install("--alerts", settings="alerts: {idle_for: 1h}")
    assert "updated       alert rule JobglassJobIdle" in output
    rule = grafana.rules[IDLE]
    assert (rule["for"], rule["ruleGroup"], rule.get("provenance")) == ("1h", "moved", None)
    assert rule["data"][0]["datasourceUid"] == "site-prom"


EDITS = [
    lambda rule: rule.update({"for": "2h"}),
    lambda rule: rule.update(isPaused=True),
    lambda rule: rule.update(notification_settings={"receiver": "ops"}),
    lambda rule: rule["labels"].update(team="hpc"),
    lambda rule: rule["data"][0]["model"].update(expr="up == 0"),
    lambda rule: rule["annotations"].clear(),
    lambda rule: rule.update(provenance="file"),
]


def test_an_edited_rule_is_kept_while_the_others_are_updated(grafana, install):
    install("--alerts")
    edited = list(grafana.rules)[: len(EDITS)]
    for edit, uid in zip(EDITS, edited, strict=True):
        edit(grafana.rules[uid])
    before = grafana.state()[3]
    output = install("--alerts", settings="alerts: {runbook_url: 'https://wiki.example.org'}")
    assert output.count("kept          alert rule") == len(EDITS)
    assert [uid for uid, rule in grafana.rules.items() if rule == before[uid]] == edited


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda g: setattr(g, "infinity", None), "Infinity plugin is missing"),
        (lambda g: setattr(g, "infinity", "2.11.4"), "Infinity 2.11.4 is too old"),
        (lambda g: setattr(g, "version", "11.5.10+security-01"), "Upgrade it to 11.6"),
        (lambda g: setattr(g, "role", "Viewer"), "the Admin role"),
        (lambda g: setattr(g, "token", "another"), "refused the token"),
        (lambda g: g.sources.clear(), "no Prometheus data source"),
        (lambda g: g.add_source("b", type="prometheus"), "--prometheus: 'Metrics' (uid site-prom)"),
        (lambda g: g.add_source("jobglass-api", type="loki"), "did not make"),
        (lambda g: g.add_source("theirs", name="jobglass", type="loki"), "--api-uid"),
        (lambda g: g.add_source("jobglass-api", readOnly=True), "provisioning file"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(grafana, install, change, cause):
    change(grafana)
    assert cause in install("--alerts", fails=True)
    assert grafana.writes == []


def test_the_chosen_prometheus_is_remembered(grafana, install):
    grafana.add_source("thanos", name="Long term", type="prometheus")
    install("--prometheus", "Long term")
    install()
    assert source_uids(grafana.dashboards, "prometheus") == {"thanos"}


def test_a_wrong_address_is_named_and_no_redirect_is_followed(grafana, install):
    assert "with its sub-path" in install("--url", grafana.origin, fails=True)
    closed = f"http://127.0.0.1:{free_port()}"
    assert "cannot be reached" in install("--url", closed, fails=True)
    with Serving(redirect(f"{grafana.url}/api/health")) as proxy:
        assert f"redirects to {grafana.url}" in install("--url", proxy.url, fails=True)
    with Serving(Response("<html>Log in</html>")) as page:
        assert "not as Grafana's API" in install("--url", page.url, fails=True)


def test_a_token_stays_out_of_messages(grafana, install):
    echo = Response(json.dumps({"message": f"bad {grafana.token} and {SERVER_TOKEN}"}), 500)
    with Serving(echo) as server:
        assert "bad [token] and [token]" in install("--url", server.url, fails=True)
    assert "no such file" in install("--token-file", grafana.token, fails=True)


def test_the_token_may_come_from_the_environment(grafana):
    command = ["grafana", "install", "--url", grafana.url]
    env = {"JOBGLASS_GRAFANA_TOKEN": SERVER_TOKEN}
    assert "$GRAFANA_SERVICE_ACCOUNT_TOKEN" in jobglass(*command, env=env).output
    env["GRAFANA_SERVICE_ACCOUNT_TOKEN"] = grafana.token
    assert jobglass(*command, env=env).exit_code == 0
    assert QUEUE in grafana.dashboards


def test_a_private_authority_is_trusted_only_when_named(install, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Grafana(ssl_context=context) as secure:
        assert "--ca-file" in install("--url", secure.url, fails=True)
        install("--url", secure.url, "--ca-file", tmp_path / "ca.pem")
        assert QUEUE in secure.dashboards


def test_export_writes_the_same_without_the_token(grafana, install, tmp_path):
    install("--alerts")
    out = tmp_path / "provisioning"
    command = ["grafana", "export", "--config", tmp_path / "s.yaml", "--out", out]
    assert jobglass(*command, "--prometheus-uid", "site-prom").exit_code == 0
    assert not (out / "alerting").exists()
    jobglass(*command, "--prometheus-uid", "site-prom", "--alerts")

    def read(folder):
        return yaml.safe_load((out / folder / "jobglass.yaml").read_text())

    (source,) = read("datasources")["datasources"]
    assert source["jsonData"].items() <= grafana.sources["jobglass-api"]["jsonData"].items()
    assert source["secureJsonData"] == {
        "bearerToken": "${JOBGLASS_GRAFANA_TOKEN}",
        "secureQueryValue1": "$${__user.login}",
    }
    assert read("dashboards")["providers"][0]["options"]["path"] == f"{out}/dashboards/jobglass"
    assert {r["uid"] for g in read("alerting")["groups"] for r in g["rules"]} == set(grafana.rules)
    for uid, installed in grafana.dashboards.items():
        written = json.loads((out / f"dashboards/jobglass/{uid}.json").read_text())
        assert written["panels"] == installed["dashboard"]["panels"]
