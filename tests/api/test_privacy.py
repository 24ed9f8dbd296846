"""Walks every route of the application, whoever added it, looking for private strings."""

import itertools
import re
from typing import Literal, get_args, get_origin, get_type_hints

import pytest
from msgspec.structs import replace

from jobglass.api.endpoint import ENDPOINTS, PREFIX, Call
from jobglass.api.links import Kind, Links
from jobglass.settings import MetricsSettings
from tests.api.private import PLANTS, job_keys, link, planted_jobs, private_site, unzip
from tests.support import TOKEN

STRANGERS = [
    "bob",
    "",
    "service",
    "grafana_scheduler",
    "${__user.login}",
    "ada@evil.org",
    "EVIL\\ada",
    "ada,bob",
]
# What to try for a parameter of this name, besides leaving it out. Closed sets are tried whole.
VALUES = {
    "job_id": ["1", "2", "3", "4"],
    "task_id": ["0"],
    "node": ["n1"],
    "path": ["sub"],
    "hidden": ["true"],
    "user": ["ada"],
    "q": ["LANTED"],
}


@pytest.fixture
def local(tmp_path):
    local = private_site(tmp_path)
    url = link(local, "actions")
    form = {"action": "signal", "signal": "USR1", "job": job_keys(local.client.get(url).text)["1"]}
    assert local.client.post(url, data=form).status_code == 200  # now the audit has a secret too
    return local


def requests_for(path):
    """Each job with each other parameter in turn, and with all of them at once."""
    route = ENDPOINTS.get(path.removeprefix(PREFIX))
    hints = get_type_hints(route.query) if route else dict.fromkeys(VALUES)
    options = {
        name: list(get_args(hint)) if get_origin(hint) is Literal else VALUES.get(name, [])
        for name, hint in hints.items()
    }
    first, *others = [{"job_id": job_id} for job_id in options.pop("job_id", [])] or [{}]
    single = [{name: value} for name, values in options.items() for value in values]
    together = {name: values[0] for name, values in options.items() if values and name != "q"}
    for job, more in itertools.chain(
        itertools.product([first], [{}, together, *single]), itertools.product(others, [together])
    ):
        yield {"cluster": "lab"} | job | more


def text_of(reply):
    is_zip = reply.mimetype == "application/zip"
    return f"{reply.headers}{unzip(reply.data) if is_zip else reply.text}"


def walk(local, viewer, headers):
    """The planted strings that this viewer can reach, with where each was found."""
    found, links = {}, {}

    def look(where, reply):
        assert reply.status_code != 500, where
        for plant in re.findall(r"PLANTED-[\w-]+", text := text_of(reply)):
            found.setdefault(plant, where)
        return text

    for rule in local.app.url_map.iter_rules():
        path = re.sub(r"<[^>]*>", "1", rule.rule)
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            for params in requests_for(path):
                query = params | {"viewer": viewer}
                reply = local.client.open(path, method=method, query_string=query, headers=headers)
                for url in re.findall(r'http://[^"]*/link/[^"]*', look((path, params), reply)):
                    signed = Links(local.site).read(url.partition("/link/v1")[2])
                    links[signed.kind, signed.target] = url
    for where, url in links.items():
        look(where, local.client.get(url))
    return found


AS_GRAFANA = {"Authorization": f"Bearer {TOKEN}", "X-Grafana-User": "ada"}


def test_the_walk_finds_what_was_planted_when_the_owner_takes_it(local):
    kinds = "script stdout stderr result name hidden manager node detail step failure environment"
    expected = {f"PLANTED-{kind}" for kind in [*kinds.split(), "outcome"]}
    expected |= {PLANTS[name] for name in ("message", "tags", "command", "work_dir")}
    assert expected <= walk(local, "ada", AS_GRAFANA).keys()


@pytest.mark.parametrize("viewer", STRANGERS)
def test_no_route_shows_a_stranger_anything_private(local, viewer):
    assert walk(local, viewer, AS_GRAFANA) == {}


def test_without_the_token_the_viewers_name_counts_for_nothing(local):
    assert walk(local, "ada", {"Authorization": "Bearer wrong"}) == {}


def test_a_search_does_not_reveal_private_text(local):
    assert local.rows("/jobs", "bob", q="PLANTED") == []


@pytest.mark.parametrize("viewer", ["bob", "", "service"])
def test_a_genuine_link_gives_only_what_its_viewer_may_have(local, viewer):
    call = Call(local.site, local.app.extensions["access"].viewer(viewer))
    targets = {Kind.VIEW: "out.log", Kind.DOWNLOAD: "out.log", Kind.LOG: "stdout"}
    form = {"action": "cancel", "job": '["lab","1","1.1"]', "path": "out.log"}
    for kind in Kind:
        url = Links(local.site).url(call, kind, planted_jobs()[0], target=targets.get(kind, ""))
        for reply in (local.client.get(url), local.client.post(url, data=form)):
            assert reply.status_code in (200, 403), kind
            assert "PLANTED" not in text_of(reply), kind
    assert len(local.scheduler.done) == 1  # the fixture's


def test_with_own_jobs_only_a_stranger_cannot_tell_that_the_job_exists(tmp_path):
    jobs = [replace(job, name="PLANTED-job-name", user="PLANTED-user") for job in planted_jobs()]
    # Or /metrics would name the user.
    metrics = MetricsSettings(user_label=False)
    local = private_site(tmp_path, jobs, access={"own_jobs_only": True}, metrics=metrics)
    assert walk(local, "bob", AS_GRAFANA) == {}
    assert local.rows("/jobs", "lead")[0]["name"] == "PLANTED-job-name"
