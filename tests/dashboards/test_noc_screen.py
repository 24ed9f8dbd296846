"""The wall screen, its copies for one cluster, and the compose override."""

import json
import re
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from jobglass.cli import main
from jobglass_dashboards.boards import build_all, noc
from jobglass_dashboards.kit import Sources, render

ROOT = Path(__file__).parents[2]


@pytest.fixture(params=["*", "north"])
def screen(request):
    return render(noc.build(request.param), Sources())


def test_it_fills_one_1080p_screen_with_no_hole_and_no_variable(screen):
    boxes = [panel["gridPos"] for panel in screen["panels"]]
    height = max(box["y"] + box["h"] for box in boxes)
    assert 38 * height <= 1080 - 80
    assert sum(box["w"] * box["h"] for box in boxes) == 24 * height
    assert screen["templating"]["list"] == []


def test_each_line_of_figures_is_beside_its_label(screen):
    at = {panel["id"]: panel["gridPos"] for panel in screen["panels"]}
    for n in range(len(noc.LINES)):
        assert (at[30 + n]["x"], at[30 + n]["y"]) == (0, at[10 + n]["y"])
        assert (at[10 + n]["x"], at[10 + n]["w"]) == (at[2]["x"], at[2]["w"])


def test_it_asks_only_for_what_names_nobody(screen):
    targets = [target for panel in screen["panels"] for target in panel["targets"]]
    routes = {target["url"] for target in targets if "url" in target}
    assert routes == {"/freshness", "/currency", "/noc/clusters", "/noc/conditions", "/noc/jobs"}
    assert all(t["expr"].startswith("(sum by (cluster) (") for t in targets if "expr" in t)


def test_with_no_answer_every_tile_is_red(screen):
    filled = [p for p in screen["panels"] if p["options"].get("colorMode") == "background_solid"]
    assert len(filled) == len(noc.LINES) + 3
    for defaults in (panel["fieldConfig"]["defaults"] for panel in filled):
        assert [step["color"][-3:] for step in defaults["thresholds"]["steps"]] == ["red"]
        assert re.search("NO (DATA|ANSWER)", defaults["noValue"])


def write(folder, *names):
    options = [f"--noc-cluster={name}" for name in names]
    return CliRunner().invoke(main, ["dashboards", "--out", folder, *options])


def test_a_copy_asks_about_its_cluster_alone(tmp_path):
    assert write(tmp_path, "north").exit_code == 0
    copy = json.loads((tmp_path / "jobglass-noc-north.json").read_text())
    assert copy["title"] == "jobglass: NOC, north"
    for target in (target for panel in copy["panels"] for target in panel["targets"]):
        if "expr" in target:
            assert target["expr"].count('cluster="north"') == target["expr"].count("sum by")
        elif target["url"] != "/currency":
            assert {"key": "cluster", "value": "north"} in target["url_options"]["params"]


def test_any_clusters_name_gives_a_uid_of_its_own_that_grafana_takes(tmp_path):
    names = ["a.b", "a-b", "x" * 40 + "1", "x" * 40 + "2"]
    assert write(tmp_path, *names, "a.b").exit_code == 0
    uids = [json.loads(path.read_text())["uid"] for path in tmp_path.glob("jobglass-noc-*")]
    assert len(set(uids)) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,40}", uid) for uid in uids)


@pytest.mark.parametrize("name", ["", "*", "a,b", 'a"}', "../a", "$x", "a\n"])
def test_what_is_not_a_name_is_refused_and_nothing_written(tmp_path, name):
    result = write(tmp_path, name)
    assert (result.exit_code, "one cluster's name" in result.output) == (2, True)
    assert list(tmp_path.iterdir()) == []


def test_the_override_uses_what_the_demo_provides():
    base, override = (
        yaml.safe_load((ROOT / name).read_text())["services"]
        for name in ("docker-compose.yml", "provisioning/screens/compose.yml")
    )
    assert override["playlist"]["image"] == base["grafana"]["image"]
    assert not any("ports" in service for service in override.values())
    playlist = json.loads((ROOT / "provisioning/screens/playlist.json").read_text())
    home = override["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    used = {item["value"] for item in playlist["spec"]["items"]} | {Path(home).stem}
    assert used <= {each.uid for each in build_all()}
