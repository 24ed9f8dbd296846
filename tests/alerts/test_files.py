import re
import subprocess

import pytest
import yaml
from click.testing import CliRunner
from msgspec.structs import fields

from jobglass.cli import main
from jobglass.insight.runbooks import RUNBOOKS
from jobglass.settings import AlertSettings, Duration, MetricsSettings, Settings
from jobglass_dashboards.alerts import grafana_rules, prometheus_rules
from tests.support import FakeScheduler, make_site, need

THRESHOLDS = [field.name for field in fields(AlertSettings) if field.name != "runbook_url"]


def flat(file):
    return [rule for group in file["groups"] for rule in group["rules"]]


def printed(*options):
    result = CliRunner().invoke(main, ["alerts", *options])
    assert result.exit_code == 0, result.output
    return result.output


def test_promtool_accepts_what_the_command_prints(tmp_path):
    (config := tmp_path / "jobglass.yaml").write_text(
        "alerts: {idle_for: 90s, idle_below: 0.00001, runbook_url: 'https://example.org/books'}"
    )
    (rules := tmp_path / "rules.yml").write_text(
        printed("--format", "prometheus", "--config", config)
    )
    command = [need("promtool", "prometheus"), "check", "rules", "--lint=all", rules]
    assert "SUCCESS: 14 rules found" in subprocess.check_output(command, text=True)
    idle = flat(yaml.safe_load(rules.read_text()))[0]
    assert idle["for"] == "90s"
    assert idle["annotations"]["runbook_url"] == "https://example.org/books#jobglassjobidle"


def test_grafana_gets_the_same_rules_and_no_notification_policy():
    file = yaml.safe_load(printed("--format", "grafana", "--prometheus-uid", "mine"))
    assert file.keys() == {"apiVersion", "groups"}
    assert len({rule["uid"] for rule in flat(file)}) == 14
    for ours, theirs in zip(flat(file), flat(prometheus_rules(Settings())), strict=True):
        query, *steps = ours["data"]
        assert (ours["title"], ours["for"]) == (theirs["alert"], theirs["for"])
        assert (query["datasourceUid"], query["model"]["expr"]) == ("mine", theirs["expr"])
        assert query["model"]["instant"]
        assert [step["model"]["expression"] for step in steps] == ["A", "B"]
        assert (ours["condition"], ours["noDataState"]) == (steps[-1]["refId"], "OK")
        assert re.fullmatch(r"[a-z-]{1,40}", ours["uid"])
        assert not re.search(r"\$value\b", str(ours["annotations"]))  # in Grafana, that is text


def test_a_bad_uid_is_refused():
    result = CliRunner().invoke(main, ["alerts", "--format", "grafana", "--prometheus-uid", "a b"])
    assert (result.exit_code, "1 to 40 letters" in result.output) == (2, True)


@pytest.mark.parametrize("key", THRESHOLDS)
def test_a_setting_changes_the_rules_whose_runbooks_name_it(key):
    usual = getattr(AlertSettings(), key)
    alerts = AlertSettings(**{key: Duration(usual * 2) if type(usual) is Duration else usual * 2})
    pairs = zip(
        *(flat(prometheus_rules(s)) for s in (Settings(), Settings(alerts=alerts))), strict=True
    )
    changed = {before["alert"] for before, after in pairs if before != after}
    named = {name for name, runbook in RUNBOOKS.items() if key in runbook.settings}
    assert named
    # The server, not the rule, applies the grace period to jobs with no usage.
    assert named - changed <= ({"JobglassUsageUnreported"} if key == "job_grace" else set())


def test_without_the_user_label_there_is_no_rule_about_one_user():
    settings = Settings(metrics=MetricsSettings(user_label=False))
    titles = {rule["title"] for rule in flat(grafana_rules(settings, "uid"))}
    assert RUNBOOKS.keys() - titles == {"JobglassUserWaste"}


def test_every_runbook_link_leads_to_its_entry(tmp_path):
    page = make_site(tmp_path, FakeScheduler([])).client.get("/runbooks").text
    for rule in flat(prometheus_rules(Settings())):
        assert f'id="{rule["annotations"]["runbook_url"].partition("#")[2]}"' in page
    assert "<code>jobglass doctor</code>" in page
