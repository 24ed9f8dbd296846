"""One cell's commands and files."""

import re
from collections.abc import Generator
from pathlib import Path

from jobglass import process
from jobglass.errors import SourceError
from jobglass.schedulers.gridengine.notes import Notebook
from jobglass.schedulers.gridengine.resources import Complexes, parse_complexes
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.runner import Runner

INHERITED = (
    "SGE_ROOT",
    "SGE_CELL",
    "SGE_ARCH",
    "SGE_QMASTER_PORT",
    "SGE_EXECD_PORT",
    "SGE_CLUSTER_NAME",
    "LD_LIBRARY_PATH",
)
DEBIAN_ROOT = "/var/lib/gridengine"  # its commands need no SGE_ROOT


class Cell:
    def __init__(self, context: Context) -> None:
        self.settings = context.cluster
        self.clock = context.clock
        self.runner = Runner(
            context.cluster, context.calls, context.as_user, inherit=INHERITED, fixed={"TZ": "UTC"}
        )
        self.root = Path(self.runner.env.get("SGE_ROOT", DEBIAN_ROOT))
        self.common = self.root / self.runner.env.get("SGE_CELL", "default") / "common"
        self.notebook = Notebook(context.data_dir / f"gridengine-{context.cluster.name}.json")
        self._complexes: tuple[float, Complexes] | None = None

    def text(self, *argv: str, check: bool = True) -> str:
        return self.runner.run(argv, check=check).stdout.decode(errors="replace")

    def stream(self, mark: bytes, *argv: str) -> Generator[bytes, None, None]:
        return self.runner.stream(argv, process.Exit(), mark=mark)

    def listing(self, user: str = "*") -> Generator[bytes, None, None]:
        # -u and -s override what a site's sge_qstat file would narrow the list to.
        options = ("-u", user, "-s", "prs", "-xml", "-ext", "-urg", "-pri", "-r")
        return self.stream(b"<job_list", "qstat", *options)

    def submissions(self, jobs: str) -> Generator[bytes, None, None]:
        return self.stream(b"<JB_job_number>", "qstat", "-j", jobs, "-xml")

    def instances(self, *resources: str) -> Generator[bytes, None, None]:
        """Every queue instance, with these resources and the jobs that hold its slots."""
        full = ("-F", ",".join(resources), "-explain", "aAcE") if resources else ("-f", "-ne")
        return self.stream(b"<Queue-List>", "qstat", *full, "-u", "*", "-s", "rs", "-xml")

    def complexes(self) -> Complexes:
        known, now = self._complexes, self.clock()
        if known is None or abs(now - known[0]) > self.settings.slow_interval:
            found = parse_complexes(self.text("qconf", "-sc"), self.text("qconf", "-se", "global"))
            known = self._complexes = now, found
            self.notebook.add(complexes=found)
        return known[1]

    def read_common(self, name: str) -> str:
        """A file of the cell, or nothing on a host that does not mount it."""
        try:
            return (self.common / name).read_text(errors="replace").strip()
        except OSError:
            return ""

    def master_spool(self) -> Path | None:
        return setting_path(self.read_common("bootstrap"), "qmaster_spool_dir")

    def utility(self, name: str) -> str:
        """A program that is installed beside the commands, or apart from them."""
        try:
            self.runner.locate(name)
        except SourceError:
            places = [*self.root.glob(f"utilbin/*/{name}"), *Path("/usr/lib/gridengine").glob(name)]
            if not places:
                raise
            return str(places[0])
        return name


def setting_path(configuration: str, name: str) -> Path | None:
    found = re.search(rf"^{name}\s+(/\S+)", configuration, re.M)
    return Path(found[1]) if found else None
