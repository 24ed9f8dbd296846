"""A real agent, asked as the server asks it."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
import requests
import trustme
from click.testing import CliRunner
from msgspec.structs import replace

from jobglass.cli import main
from jobglass.collect.agents import Agents
from jobglass.errors import NotOffered, SourceError
from jobglass.model import Node, NodeState
from jobglass.node import catalogue as c
from jobglass.node.server import MAX_CONNECTIONS
from jobglass.settings import AgentSettings
from tests.node.fakes import SCOPE, Agent, v2, write
from tests.support import free_port, wait_for

N1 = Node(name="n1", state=NodeState.MIXED, native_state="mix")
LOG = "".join(f"line {n} of job {n % 3}\n" for n in range(10_000))
SECRET = "not-for-the-server"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agent")
    v2(folder, f"{SCOPE}/job_1", pids=(os.getpid(), 4_194_000))
    write(folder, {"token": "größe-123", "wrong": "other", "spool/secret": SECRET})
    task = write(folder / "spool/active_jobs/9.1", {"config": "a=b", "1.n1/pid": 5})
    (task / "link").symlink_to(folder / "spool/secret")
    (task / "out").symlink_to(folder / "spool")
    os.mkfifo(task / "fifo")
    (folder / "daemon.log").write_text(LOG)
    return folder


@pytest.fixture(scope="module")
def agent(folder):
    options = ["--token-file", folder / "token", "--log", folder / "daemon.log"]
    with Agent(folder, folder, *options, "--spool", folder / "spool") as agent:
        yield agent


@pytest.fixture
def settings(folder, agent):
    return AgentSettings(token_file=str(folder / "token"), addresses={"n1": agent.address})


def test_metrics_need_no_token(agent):
    assert agent.scrape().by(c.CPU) == {"1": 12.5}


def test_a_jobs_processes(settings):
    (process,) = Agents(settings).processes(N1, "1")
    assert (process.pid, process.parent_pid) == (os.getpid(), os.getppid())
    assert process.cpu_seconds == pytest.approx(sum(os.times()[:2]), abs=5)
    assert Agents(settings).processes(N1, "2") == []


def test_the_log_is_paged_searched_and_narrowed(settings):
    agents = Agents(settings)
    tail = agents.log(N1, limit=2)
    assert [line.text for line in tail.lines] == ["line 9998 of job 2", "line 9999 of job 0"]
    assert agents.log(N1, before=tail.older, limit=1).lines[0].text == "line 9997 of job 1"
    found = agents.log(N1, search="LINE 999", pattern=r"job 2$")
    assert [line.text.split()[1] for line in found.lines] == ["9992", "9995", "9998"]
    assert b"".join(agents.log_bytes(N1)) == LOG.encode()


@pytest.mark.parametrize("query", [{"pattern": "("}, {"search": "x" * 5000}, {"before": "soon"}])
def test_a_bad_log_query_is_explained(settings, query):
    with pytest.raises(SourceError, match=r"answered 400: (bad query|a search may be)"):
        Agents(settings).log(N1, **query)


def test_task_files(settings):
    assert Agents(settings).task_file(N1, "9.1/config") == b"a=b\n"
    assert Agents(settings).task_file(N1, "9.1/1.n1/pid") == b"5\n"
    assert Agents(settings).task_file(N1, "8.1/config") is None


@pytest.mark.parametrize(
    "path",
    ["../secret", "9.1/../../secret", "{}/spool/secret", "9.1/link", "9.1/out/secret", "9.1/fifo",
     "9.1", "", "9.1/config\0", "x" * 300],
)  # fmt: skip
def test_nothing_else_is_a_task_file(settings, folder, path):
    with pytest.raises(SourceError, match=r"answered 40[03]") as refusal:
        Agents(settings).task_file(N1, path.format(folder))
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize("route", ["/processes", "/log", "/log/raw", "/task-file"])
@pytest.mark.parametrize("header", [None, "Bearer ", "Bearer other", "Bearer größe-12"])
def test_private_routes_need_the_token(agent, route, header):
    query = {"run_id": "1", "path": "9.1/config"}
    reply = agent.http.get(agent.url + route, params=query, headers={"Authorization": header})
    assert (reply.status_code, reply.text) == (401, "wrong or missing token\n")


def test_the_server_explains_what_it_cannot_reach(settings, folder):
    with pytest.raises(NotOffered, match=r"agents\.token_file"):
        Agents(replace(settings, token_file=None)).log(N1)
    with pytest.raises(SourceError, match=r"n1 .* wrong or missing token"):
        Agents(replace(settings, token_file=str(folder / "wrong"))).log_bytes(N1)
    with pytest.raises(SourceError, match="cannot be reached: Connection refused"):
        Agents(replace(settings, addresses={"n1": f"127.0.0.1:{free_port()}"})).log(N1)
    with pytest.raises(SourceError, match="no valid address"):
        Agents(settings).log(replace(N1, name="n2", address="127.0.0.1/x?"))


def test_addresses():
    agents = Agents(AgentSettings(addresses={"n2": "gateway:1"}))
    assert agents.address(N1) == "n1:9751"
    assert agents.address(replace(N1, address="fd00::1")) == "[fd00::1]:9751"
    assert agents.address(replace(N1, name="n2", address="10.0.0.2")) == "gateway:1"


def test_connections_past_the_limit_are_closed_and_the_agent_recovers(agent):
    address = ("127.0.0.1", int(agent.address.rpartition(":")[2]))
    with ExitStack() as held:
        for _ in range(MAX_CONNECTIONS + 1):
            last = held.enter_context(socket.create_connection(address, timeout=30))
        assert last.recv(1) == b""
    wait_for(agent._answers)


def test_tls_a_scrape_token_and_parts_that_are_not_set_up(tmp_path, folder):
    authority, pem, ca = trustme.CA(), tmp_path / "agent.pem", str(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(ca)
    tokens = ["--token-file", folder / "token", "--metrics-token-file", folder / "wrong"]
    agent = Agent(tmp_path, folder, "--tls-cert", pem, "--tls-key", pem, *tokens)
    agent.url, agent.http.verify = f"https://{agent.address}", ca
    settings = AgentSettings(
        scheme="https", token_file=str(folder / "token"), addresses={"n1": agent.address}
    )
    with agent:
        with pytest.raises(requests.ConnectionError):
            agent.http.get(f"http://{agent.address}/metrics")
        with pytest.raises(SourceError, match="certificate verify failed"):
            Agents(settings).processes(N1, "1")
        agents = Agents(replace(settings, ca_file=ca))
        assert len(agents.processes(N1, "1")) == 1
        with pytest.raises(NotOffered, match="The agent on n1 was started without --log"):
            agents.log(N1)
        with pytest.raises(NotOffered, match="without --spool"):
            agents.task_file(N1, "9.1/config")
        assert agent.http.get(f"{agent.url}/metrics").status_code == 401
        agent.http.headers["Authorization"] = "Bearer other"
        assert agent.scrape().by(c.CPU) == {"1": 12.5}
    assert (agent.process.returncode, "Traceback" in agent.log) == (0, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--node", 'n"1'], "a name of letters"),
        (["--listen", "9751"], "HOST:PORT"),
        (["--min-job-age", "120"], "a duration with its unit"),
        (["--interval", "0"], "between 100ms and 1m"),
        (["--cgroup-root", "{}/none"], "does not exist"),
        (["--log", "{}/daemon.log"], "--token-file"),
        (["--spool", "{}"], "holds no active_jobs"),
        (["--tls-cert", "{}/token"], "both --tls-cert and --tls-key"),
        (["--tls-cert", "{}/token", "--tls-key", "{}/token"], "must be a PEM certificate"),
    ],
)
def test_bad_options_are_explained(folder, options, message):
    options = [option.format(folder) for option in options]
    result = CliRunner().invoke(main, ["node", "--cluster", "lab", *options])
    assert result.exit_code != 0
    assert message in result.output


def test_a_port_in_use_is_explained(agent):
    done = subprocess.run(agent.argv, capture_output=True, text=True, timeout=60)
    assert done.stderr == f"Error: cannot listen on {agent.address}: Address already in use\n"


def test_it_starts_without_the_servers_dependencies():
    code = "import sys, jobglass.cli.node; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "jobglass.node.server" in loaded
    assert not loaded & {"flask", "sqlalchemy", "requests", "grafanalib", "yaml", "gunicorn"}
