"""Stand-in Slurm commands that replay recorded.json, which record.py took from the lab (22.05)."""

import json
import marshal
from pathlib import Path

from jobglass.schedulers.protocol import Context
from jobglass.schedulers.slurm import Slurm
from jobglass.settings import ClusterSettings
from tests.support.standins import StandIns

RECORDED = json.loads(Path(__file__).with_name("recorded.json").read_text())
NOW = RECORDED["now"]
IDS = RECORDED["jobs"]  # by their labels in the lab's workload
REPLAYED = ("squeue", "sacct", "sinfo", "sprio")


def recorded(table):
    fields, *rows = RECORDED["tables"][table]
    return [dict(zip(fields, row, strict=True)) for row in rows]


class StandInSlurm(StandIns):
    """Change `tables`, whose rows map Slurm's field names to text, and then `save`."""

    def __init__(self, directory):
        super().__init__(directory)
        self.tables = {name: recorded(name) for name in RECORDED["tables"]} | {"cut": 0}
        self.save()
        for name in REPLAYED:
            self.restore(name)
        self.add("sacct", " ".join(self.tables["sacct"][0]), when="--helpformat")
        self.add("sacct", when="--batch-script|--env-vars")
        self.add("scontrol", "slurm-wlm 22.05.8\n", when="--version")
        self.add("scontrol", RECORDED["output"]["licences"], when="show lic")
        self.add("scontrol", "#!/bin/bash\nsleep 900\n", when="batch_script")
        self.add("sshare", RECORDED["output"]["sshare"])
        self.add("sstat", RECORDED["output"]["sstat"])
        self.configure()

    def restore(self, name):
        self.script(name, Path(__file__).with_name("replay.py").read_text())

    def save(self):
        draft = Path(self.bin_dir, "tables")
        for name in REPLAYED:
            draft.write_bytes(marshal.dumps(self.tables))
            draft.replace(Path(self.bin_dir, f"{name}.tables"))

    def configure(self, **settings):
        lines = "".join(f"{name} = {value}\n" for name, value in settings.items())
        self.add("scontrol", RECORDED["output"]["config"] + lines, when="show config")

    def change(self, table, label, step="", **fields):
        """Changes the row of a workload's job, or of its step such as ".batch"."""
        key = "JobID" if table == "squeue" else "JobIDRaw"
        next(row for row in self.tables[table] if row[key] == IDS[label] + step).update(fields)
        self.save()

    def scheduler(self, now=NOW, as_user=lambda user, argv, env: list(argv), **settings):
        cluster = ClusterSettings(name="lab", scheduler="slurm", bin_dir=self.bin_dir, **settings)
        clock = now if callable(now) else lambda: now
        return Slurm(Context(cluster, Path(self.bin_dir), as_user=as_user, clock=clock))


def find(jobs, label):
    """The newest attempt of a workload's job."""
    return max((job for job in jobs if job.run_id == IDS[label]), key=lambda job: job.submit_time)
