from jobglass.errors import SourceError
from jobglass.model import Node, NodeState
from jobglass.schedulers.protocol import Ability
from jobglass.settings import AgentSettings, MetricsSettings
from tests.support import FakeScheduler, make_site

PATH = "/discovery/agents"


class WithAgents(FakeScheduler):
    abilities = FakeScheduler.abilities | {Ability.AGENTS}

    def nodes(self):
        if self.error:
            raise self.error
        return super().nodes()


def node(name, state="idle", address=None):
    return Node(name=name, state=NodeState(state), native_state=state, address=address)


def targets(local, **query):
    reply = local.client.get(PATH, query_string=query)
    assert (reply.status_code, reply.mimetype) == (200, "application/json")
    return {group["labels"]["node"]: group["targets"] for group in reply.json}


def test_each_agent_is_listed_once_unless_its_node_is_powered_down(tmp_path):
    nodes = [node("n1"), node("n2", "down", "fd00::2"), node("n3", "powered_down"), node("n4")]
    agents = AgentSettings(scheme="https", addresses={"n4": "n4-admin:1234"})
    schedulers = {
        "lab": WithAgents(nodes=[*nodes, node("n5", address="n1")]),
        "none": FakeScheduler(nodes=[node("windows")]),
    }
    local = make_site(tmp_path, schedulers, agents=agents)
    assert targets(local) == {"n1": ["n1:9751"], "n2": ["[fd00::2]:9751"], "n4": ["n4-admin:1234"]}
    labels = local.client.get(PATH).json[0]["labels"]
    assert labels == {"cluster": "lab", "node": "n1", "__scheme__": "https"}
    assert local.client.get(f"{PATH}?cluster=typo").status_code == 404


def test_targets_are_never_dropped_for_want_of_an_answer(tmp_path):
    late = WithAgents(nodes=[node("l1")])
    late.error = SourceError("down")
    local = make_site(tmp_path, {"lab": WithAgents(nodes=[node("n1")]), "late": late})
    assert local.client.get(PATH).status_code == 503
    assert targets(local, cluster="lab").keys() == {"n1"}
    for late.error in (None, SourceError("down again")):
        local.site.poll()
        assert targets(local).keys() == {"n1", "l1"}


def test_the_scrape_token_guards_it(tmp_path):
    (tmp_path / "scrape").write_text("secret\n")
    metrics = MetricsSettings(token_file=str(tmp_path / "scrape"))
    client = make_site(tmp_path, WithAgents(nodes=[node("n1")]), metrics=metrics).client
    assert client.get(PATH).status_code == 401
    assert client.get(PATH, headers={"Authorization": "Bearer secret"}).status_code == 200
