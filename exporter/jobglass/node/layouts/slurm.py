"""Slurm's cgroups. A build for several daemons on one host adds the node's name.

v1: <controller>/slurm[_NODE]/uid_U/job_J
v2: <slice>/[NODE_]slurmstepd.scope/job_J, or from 26.05 a SLUID in place of job_J
"""

import logging
import re
import time
from collections.abc import Iterator

from jobglass.node.cgroups import Cgroup, Tree
from jobglass.node.kernel import read

log = logging.getLogger(__name__)

NAMING_SECONDS = 60  # a SLUID that has no id by then is not just starting up

_JOB = re.compile(r"job_[0-9]+|s[0-9A-HJKMNP-TV-Z]{13}").fullmatch
_OWNER = re.compile(r"slurm(?:_(.+))?|(?:(.+)_)?slurmstepd\.scope").fullmatch
_TITLE = re.compile(rb"slurmstepd: \[([0-9]+)\.").match


class SlurmLayout:
    def __init__(self, tree: Tree, node: str, proc: str) -> None:
        self._tree = tree
        self._folders = tree.faults.folders
        self._node = node
        self._proc = proc
        self._other_nodes: set[str] = set()

    def find(self) -> Iterator[Cgroup]:
        for cgroup in self._tree.cgroups(self._v1 if self._tree.controllers else self._v2):
            if cgroup.run_id is None:
                name = cgroup.path.rpartition("/")[2]
                cgroup.run_id = name[4:] if name.startswith("job_") else self._job_id(cgroup.path)
            if cgroup.run_id is None and time.time() - cgroup.start_time > NAMING_SECONDS:
                why = f"the job id of {cgroup.path}: no slurmstepd of it shows in {self._proc}"
                self._tree.faults.add("unreadable", why)
            yield cgroup

    def _v1(self, top: str) -> Iterator[str]:
        for base in self._folders(top, self._is_ours):
            for user in self._folders(base.path, lambda name: name.startswith("uid_")):
                yield from (job.path for job in self._folders(user.path, _JOB))

    def _v2(self, top: str) -> Iterator[str]:
        # The slice is a setting, and slices nest.
        for folder in self._folders(top, lambda name: name.endswith((".slice", "stepd.scope"))):
            if folder.name.endswith(".scope"):
                if self._is_ours(folder.name):
                    yield from (job.path for job in self._folders(folder.path, _JOB))
            elif folder.name != "user.slice":  # where users can make cgroups of any name
                yield from self._v2(folder.path)

    def _is_ours(self, name: str) -> bool:
        match = _OWNER(name)
        if not match:
            return False
        node = match[1] or match[2] or self._node
        if node != self._node and node not in self._other_nodes:
            self._other_nodes.add(node)
            log.warning("%s holds the jobs of node %s, and --node is %s", name, node, self._node)
        return node == self._node

    def _job_id(self, path: str) -> str | None:
        """A SLUID does not hold the id, but slurmstepd's title does.

        Only its own cgroup is searched, since a job's processes can take any title.
        """
        for step in self._folders(path):
            try:
                for pid in read(f"{step.path}/slurm/cgroup.procs").split():
                    if title := _TITLE(read(f"{self._proc}/{int(pid)}/cmdline")):
                        return title[1].decode()
            except (OSError, ValueError):
                continue  # this step is starting or ending
        return None
