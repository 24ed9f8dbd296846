"""What can be checked of every dashboard without running a query."""

import json
import re
from itertools import combinations
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import msgspec
import pytest

from jobglass.api.app import load_routes
from jobglass.api.endpoint import ENDPOINTS
from jobglass.metrics import catalogue as server
from jobglass.node import catalogue as agent
from jobglass_dashboards import boards, replay
from jobglass_dashboards.kit import Sources
from jobglass_dashboards.kit.links import BOARDS
from jobglass_dashboards.kit.queries import INFINITY
from jobglass_dashboards.kit.variables import ALL

DASHBOARDS = {each["uid"]: each for each in boards.dashboards(Sources())}
PANEL_IDS = Path(__file__).with_name("panel_ids.json")
COLUMN_TYPES = {
    "string": {"StrType", "EnumType", "LiteralType"},
    "number": {"IntType", "FloatType"},
    "boolean": {"BoolType"},
    "timestamp": {"DateTimeType"},
}


@pytest.fixture(params=DASHBOARDS)
def dashboard(request):
    return DASHBOARDS[request.param]


def variables(dashboard):
    return {each["name"]: each for each in dashboard["templating"]["list"]}


def targets(dashboard):
    found = [target for panel in replay.panels(dashboard) for target in panel["targets"]]
    lookups = (each for each in variables(dashboard).values() if each["type"] == "query")
    return found + [each["query"]["infinityQuery"] for each in lookups]


def properties(panel):
    """(matcher, property, value) for every override."""
    for override in panel["fieldConfig"]["overrides"]:
        for each in override["properties"]:
            yield override["matcher"], each["id"], each["value"]


def links(panel):
    yield from panel["fieldConfig"]["defaults"].get("links", [])
    yield from (link for _, id, value in properties(panel) if id == "links" for link in value)


def fields(panel):
    """The names that its frames hold, or None for Prometheus series, which name themselves."""
    for step in panel["transformations"]:
        if step["id"] == "filterFieldsByName":
            return set(step["options"]["include"]["names"])
    return {c["text"] for target in panel["targets"] for c in target.get("columns", [])} or None


def test_all_eight_dashboards_exist():
    assert set(DASHBOARDS) == {f"jobglass-{name}" for name in BOARDS}
    assert len(DASHBOARDS) == 8


def test_every_panel_says_what_it_shows(dashboard):
    assert dashboard["description"]
    assert [p["id"] for p in replay.panels(dashboard) if len(p["description"]) < 10] == []


def test_the_age_of_the_data_is_always_in_view(dashboard):
    (age,) = [panel for panel in dashboard["panels"] if panel["id"] == 1]
    assert age["targets"][0]["url"] == "/freshness"
    assert age["gridPos"]["y"] == 0


def test_panel_ids_are_unique_and_never_change(dashboard):
    """Sites embed panels by id. A new panel takes a new id and a line in panel_ids.json."""
    rows = [panel for panel in dashboard["panels"] if panel["type"] == "row"]
    ids = [panel["id"] for panel in [*rows, *replay.panels(dashboard)]]
    assert len(ids) == len(set(ids))
    now = {str(p["id"]): f"{p['type']} {p['title']}".strip() for p in replay.panels(dashboard)}
    released = json.loads(PANEL_IDS.read_text()).get(dashboard["uid"], {})
    assert now == released, f'should be: "{dashboard["uid"]}": {json.dumps(now, indent=2)}'


def test_panels_fit_the_grid_and_do_not_overlap(dashboard):
    for group in [dashboard, *dashboard["panels"]]:
        boxes = [(panel["id"], panel["gridPos"]) for panel in group.get("panels", [])]
        assert all(0 <= box["x"] < box["x"] + box["w"] <= 24 for _, box in boxes)
        for (one, a), (other, b) in combinations(boxes, 2):
            apart = any(
                a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at] for at, size in ("xw", "yh")
            )
            assert apart, f"panels {one} and {other} overlap"


def test_open_tables_fit_a_screen_1920_wide_beside_grafanas_docked_menu(dashboard):
    # A scheduler fills one family of priority columns, and Grid Engine's is the wider.
    dropped = {"age", "fair_share", "size", "queue_factor", "qos", "resources", "nice"}
    for panel in (each for each in dashboard["panels"] if each["type"] == "table"):
        set_to = {(matcher["options"], id): value for matcher, id, value in properties(panel)}
        least = panel["fieldConfig"]["defaults"]["custom"]["minWidth"]
        shown = [name for name in fields(panel) if (name, "custom.hidden") not in set_to]
        if "${absent" in str(panel["transformations"]):
            shown = set(shown) - dropped
        needed = sum(
            set_to.get((name, "custom.width")) or set_to.get((name, "custom.minWidth"), least)
            for name in shown
        )
        assert needed <= (1920 - 300 - 24) * panel["gridPos"]["w"] / 24 - 26, panel["title"]


def test_no_two_columns_of_a_table_share_a_title(dashboard):
    """Grafana would fill both from one field."""
    for panel in (each for each in replay.panels(dashboard) if each["type"] == "table"):
        titles = [value for _, id, value in properties(panel) if id == "displayName"]
        assert len(titles) == len(set(titles)), panel["title"]


def test_api_queries_keep_to_the_routes_parameters_and_fields(dashboard):
    """The API ignores a parameter it does not know, and Infinity a field it cannot find."""
    load_routes()
    for target in (each for each in targets(dashboard) if each["datasource"]["type"] == INFINITY):
        route = ENDPOINTS[target["url"]]
        sent = {param["key"] for param in target["url_options"]["params"]}
        assert sent <= set(route.query.__struct_encode_fields__), route.path
        assert (target["parser"], target["url_options"]["method"]) == ("backend", "GET")
        if target["root_selector"] == "rows":
            row = {f.encode_name: f.type for f in msgspec.inspect.type_info(route.row).fields}
            for column in target["columns"]:
                kind = row[column["selector"]]
                kinds = {type(each).__name__ for each in getattr(kind, "types", [kind])}
                allowed = COLUMN_TYPES[column["type"]] | {"NoneType"}
                if column["type"] == "string":
                    allowed |= COLUMN_TYPES["timestamp"]  # shown as it is sent, in UTC
                assert kinds <= allowed, (route.path, column)


def test_promql_names_only_metrics_that_exist(dashboard):
    known = {metric.name for metric in (*server.METRICS, *agent.METRICS)}
    for target in targets(dashboard):
        assert set(re.findall(r"jobglass_\w+", target.get("expr", ""))) <= known


def test_overrides_name_fields_that_exist(dashboard):
    for panel in replay.panels(dashboard):
        named = {m["options"] for m, _, _ in properties(panel) if m["id"] == "byName"}
        assert named <= (fields(panel) or named), panel["title"]


def test_every_variable_is_defined_and_used(dashboard):
    used = {a or b for a, b in replay.VARIABLE.findall(json.dumps(dashboard))}
    assert {name for name in used if not name.startswith("__")} == set(variables(dashboard))


def test_links_use_fields_and_variables_that_exist(dashboard):
    everywhere = [(None, link) for link in dashboard["links"]]
    everywhere += [(panel, link) for panel in replay.panels(dashboard) for link in links(panel)]
    for panel, link in everywhere:
        for field in re.findall(r"__data\.fields\.(\w+)", link["url"]):
            assert field in fields(panel), link
            styled = {id for m, id, _ in properties(panel) if m["options"] == field}
            assert not styled & {"mappings", "unit"}, f"a link would get the look of {field}"
        url = urlsplit(re.sub(r"\$\{(\w+):queryparam\}", r"var-\1=$kept", link["url"]))
        if not url.path.startswith("/d/"):
            assert re.fullmatch(r"\$\{__data\.fields\.\w+:raw\}", link["url"])
        elif there := DASHBOARDS.get(url.path.removeprefix("/d/")):
            for key, value in parse_qsl(url.query, keep_blank_values=True):
                if key.startswith("var-"):
                    variable = variables(there)[key.removeprefix("var-")]
                    if variable["type"] == "custom" and "$" not in value:
                        assert value in {o["value"] for o in variable["options"]} | {ALL}, link
        else:
            assert url.path.removeprefix("/d/jobglass-") in BOARDS
