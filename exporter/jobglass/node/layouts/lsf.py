"""LSF's cgroups: lsf/<cluster>/job.<id>.<n>.<time>, where an array element's id is 42[2]."""

import re
from collections.abc import Iterator

from jobglass.node.cgroups import Cgroup, Tree

_JOB = re.compile(r"job\.([0-9]+(?:\[[0-9]+\])?)\.[0-9]+\.[0-9]+$")


class LsfLayout:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def find(self) -> Iterator[Cgroup]:
        for cgroup in self._tree.cgroups(self._search):
            # The cgroups of ended jobs can linger, empty.
            if (match := _JOB.search(cgroup.path)) and cgroup.pids():
                cgroup.run_id = match[1]
                yield cgroup

    def _search(self, top: str) -> Iterator[str]:
        folders = self._tree.faults.folders
        for cluster in folders(f"{top}/lsf"):
            yield from (job.path for job in folders(cluster.path, _JOB.match))
