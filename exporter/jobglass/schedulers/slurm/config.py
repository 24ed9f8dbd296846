"""What the controller's configuration says about how to read everything else."""

import re
from dataclasses import dataclass

from jobglass.schedulers.slurm.values import word


def parse_version(text: str) -> tuple[int, ...]:
    """(22, 5, 8) from "slurm-wlm 22.05.8", or () if there is none."""
    match = re.search(r"\b([0-9]{2})\.([0-9]{2})\.([0-9]{1,3})", text)
    return tuple(map(int, match.groups())) if match else ()


@dataclass(frozen=True)
class Config:
    """With no settings, as for a saved file, each answer is the cautious one."""

    settings: dict[str, str]

    @classmethod
    def parse(cls, output: bytes) -> "Config":
        found = re.findall(rb"^(\S+) +=(.*)", output, re.MULTILINE)
        return cls(
            {name.decode(errors="replace"): word(value.strip(b" ")) or "" for name, value in found}
        )

    def get(self, name: str) -> str:
        return self.settings.get(name, "")

    def lists(self, name: str, item: str) -> bool:
        return item in self.get(name).lower().split(",")

    @property
    def version(self) -> tuple[int, ...]:
        return parse_version(self.get("SLURM_VERSION"))

    @property
    def has_accounting(self) -> bool:
        return "slurmdbd" in self.get("AccountingStorageType")

    @property
    def counts_gpus(self) -> bool:
        return self.lists("AccountingStorageTRES", "gres/gpu")

    @property
    def misses_later_nodes(self) -> bool:
        """Whether a step's totals can leave out the tasks on all but its first node."""
        return () < self.version < (23, 11, 1)

    @property
    def memory_includes_cache(self) -> bool:
        if not self.version:
            return True
        if "cgroup" not in self.get("JobAcctGatherType"):
            return False
        if self.lists("JobAcctGatherParams", "no_file_cache"):
            return False
        # cgroup v2 came to be read through memory.current, and later both through their peaks.
        on_v1 = self.get("CgroupPlugin") == "cgroup/v1"
        return self.version >= ((24, 11) if on_v1 else (23, 2))
