"""Answers for the node agents, which simulated nodes do not have."""

import io
from collections.abc import Iterator
from typing import cast

from jobglass.collect.agents import Agents
from jobglass.collect.cluster import Cluster
from jobglass.collect.site import Site
from jobglass.errors import SourceError
from jobglass.files.logs import LogPage, read_page
from jobglass.model import Node, NodeState, State
from jobglass.model.hosts import expand_hosts
from jobglass.node.replies import Process
from jobglass.schedulers.simulated import Simulated, details
from jobglass.schedulers.simulated.usage import node_weight
from jobglass.schedulers.simulated.world import Started

_SHELL_BYTES = 3 << 20
_MAX_WORKERS = 14  # process ids are set aside 16 to a job


def simulation(cluster: Cluster) -> Simulated:
    return cast(Simulated, cluster.scheduler)


def worker_count(started: Started) -> int:
    """A job of several nodes runs many ranks on each; any other, one process with threads."""
    return min(started.lane.workload.cpus // 2, _MAX_WORKERS) if started.lane.node_count > 1 else 1


class SimulatedAgents(Agents):
    def __init__(self, site: Site) -> None:
        super().__init__(site.settings.agents)
        self._site = site

    def processes(self, node: Node, run_id: str) -> list[Process]:
        now = int(self._site.clock())
        for started in self._reach(node).world.started(now):
            if started.job.run_id == run_id and node.name in expand_hosts(started.run.nodes):
                return _processes(started, node.name, now)
        return []

    def log(
        self,
        node: Node,
        *,
        before: int | None = None,
        limit: int = 1000,
        search: str = "",
        pattern: str | None = None,
    ) -> LogPage:
        file = io.BytesIO(b"".join(self.log_bytes(node)))
        return read_page(file, before=before, limit=limit, search=search, pattern=pattern)

    def log_bytes(self, node: Node) -> Iterator[bytes]:
        return iter([self._reach(node).logs.node(node.name, int(self._site.clock()))])

    def task_file(self, node: Node, path: str) -> bytes | None:
        world, now = self._reach(node).world, int(self._site.clock())
        attempt, _, name = path.partition("/")
        for run in world.find(attempt, now):
            return details.task_file(run, world.describe(run, now), world.plan.habit(run), name)
        return None

    def _reach(self, node: Node) -> Simulated:
        """Each cluster's nodes have names of their own."""
        if node.state is not NodeState.DOWN:
            for cluster in self._site.clusters.values():
                queues = simulation(cluster).world.layout.profile.queues.values()
                if node.name.startswith(tuple(queue.hardware.prefix for queue in queues)):
                    return simulation(cluster)
        raise SourceError(f"The simulated agent on {node.name} does not answer")


def _processes(started: Started, node: str, now: int) -> list[Process]:
    run, curves, workers = started.run, started.curves, worker_count(started)
    seconds, shell = run.elapsed(now), details.first_pid(run) + 1
    share = node_weight(expand_hosts(run.nodes).index(node)) / workers
    stopped = started.job.state is State.SUSPENDED
    program = started.lane.workload.habits[run.habit].program.partition("-")[0]
    return [
        Process(
            pid=shell,
            parent_pid=shell - 1,
            name="bash",
            state="T" if stopped else "S",
            threads=1,
            cpu_seconds=0.01,
            memory_bytes=_SHELL_BYTES,
            start_time=run.start,
        ),
        *(
            Process(
                pid=shell + 1 + worker,
                parent_pid=shell,
                name=program,
                state="T" if stopped else "R" if curves.busy_cpus(seconds) > 0.1 else "S",
                threads=started.lane.workload.cpus // workers,
                cpu_seconds=round(curves.cpu_seconds(seconds) * share, 2),
                memory_bytes=int(curves.memory(seconds) * share),
                start_time=run.start,
            )
            for worker in range(workers)
        ),
    ]
