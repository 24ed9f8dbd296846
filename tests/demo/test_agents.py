import pytest

from jobglass.demo.agents import SimulatedAgents
from jobglass.errors import SourceError
from jobglass.model import NodeState
from jobglass.model.hosts import expand_hosts


@pytest.fixture
def cluster(site):
    return site.clusters["sim-cpu"]


@pytest.fixture
def nodes(cluster):
    return {node.name: node for node in cluster.snapshot.nodes}


@pytest.fixture
def job(cluster):
    parallel = [job for job in cluster.snapshot.jobs if job.node_count == 4]
    return max(parallel, key=lambda job: job.elapsed_seconds or 0)


def test_a_jobs_processes_hold_its_cpu_time(site, nodes, job):
    agents = SimulatedAgents(site)
    found = [p for n in expand_hosts(job.nodes) for p in agents.processes(nodes[n], job.run_id)]
    assert sum(p.cpu_seconds for p in found) == pytest.approx(job.usage.cpu_seconds, rel=0.01)
    assert agents.processes(nodes["cn0001"], job.run_id) == []


def test_a_nodes_log_is_narrowed_to_one_job(site, cluster, nodes, job):
    node, pattern = nodes[expand_hosts(job.nodes)[0]], cluster.scheduler.log_pattern(job)
    agents = SimulatedAgents(site)
    (line,) = agents.log(node, pattern=pattern).lines
    assert line.text.endswith(f"launching job {job.run_id} for {job.user}")
    assert len(agents.log(node).lines) > 1


def test_task_files_fill_every_section_of_the_task_page(site, cluster, nodes, job):
    agents = SimulatedAgents(site)
    found = cluster.scheduler.task_details(
        job, "1", lambda n, path: agents.task_file(nodes[n], path)
    )
    assert {each.section for each in found} == {"summary", "configuration", "environment", "trace"}
    assert agents.task_file(nodes["cn0001"], f"{job.attempt}/absent") is None


def test_a_node_that_is_down_does_not_answer(site, nodes):
    down = next(node for node in nodes.values() if node.state is NodeState.DOWN)
    with pytest.raises(SourceError, match=down.name):
        SimulatedAgents(site).log(down)
