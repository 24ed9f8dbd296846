"""Writes recorded.json from a lab whose workload has settled, within five minutes of its start.

eval "$(tests/labs/slurm env)"; python -m tests.schedulers.slurm.record
"""

import json
import os
import re
import socket
import time
from pathlib import Path

from jobglass.schedulers.protocol import Context
from jobglass.schedulers.slurm import cluster, live_usage, one_job
from jobglass.schedulers.slurm.commands import Commands
from jobglass.schedulers.slurm.listing import Listing
from tests.labs.slurm_lab import SlurmLab

SETTINGS = r"(?m)^(?:AccountingStorageT|JobAcct|Pri|Slurmctld[HLP]|SlurmUser|SLURM_V|CgroupP).*\n"
UNUSED = re.compile(r"Ave|TRESUsage(?!InTot)|.*(Task|Pages|VMSize)(?!s)|Min|.*Freq|Consumed|Resv")


def record(lab):
    commands = Commands(Context(lab.cluster(), lab.directory))
    ids = ",".join(truth.job_id for truth in lab.truth.values())

    def scrub(raw):
        text = raw.decode().replace(str(lab.directory), "/lab")
        return re.sub(rf"\b{re.escape(socket.gethostname())}\b", "head", text)

    def table(argv, fields):
        fields = list(dict.fromkeys(fields))
        return [fields, *([*map(scrub, row.values())] for row in commands.table(argv, fields))]

    def output(*argv):
        return scrub(commands.read(argv))

    listed = [field.partition(":")[0] for field in Listing("", ()).command("")[-1].split(",")]
    offered = [name for name in output("sacct", "--helpformat").split() if not UNUSED.match(name)]
    running = lab.run("squeue", "-h", "-t", "R", "-j", ids, "-o", "%A").split()
    priorities = output("sprio", "-h", "-j", ids, "-o", "%i|%r|%Y|%A|%F|%J|%P|%Q|%N|%T")
    return {
        "now": int(time.time()),
        "jobs": {label: truth.job_id for label, truth in lab.truth.items()},
        "tables": {
            "squeue": table(
                ["squeue", "-t", "all", "-j", ids], listed + one_job._fields(one_job._CONTROLLER)
            ),
            "steps": table(["squeue", "-s", "-j", ids], one_job._LIVE_STEP_FIELDS),
            "sacct": table(
                ["sacct", "-D", "--noconvert", "-j", ids], ["JobIDRaw", *offered, "MaxRSSTask"]
            ),
            "nodes": table(["sinfo", "-N"], [*cluster._NODE_FIELDS, "NodeHost"]),
            "partitions": table(["sinfo"], cluster._QUEUE_FIELDS),
            "sprio": [[*"irYAFJPQNT"], *(line.split("|") for line in priorities.splitlines())],
        },
        "output": {
            "config": "".join(re.findall(SETTINGS, output("scontrol", "show", "config"))),
            "licences": output("scontrol", "-o", "show", "lic"),
            "sshare": output("sshare", "-anPm", "-o", ",".join(cluster._SHARE_FIELDS)),
            "sstat": output(
                *("sstat", "-anP", "--noconvert", "-j", ",".join(running)),
                *("-o", ",".join(live_usage.FIELDS)),
            ),
            "script": output("sacct", "-j", lab.truth["exit3"].job_id, "--batch-script"),
        },
    }


if __name__ == "__main__":
    text = json.dumps(record(SlurmLab(os.environ["SLURM_LAB_DIR"])), ensure_ascii=False)
    one_row_a_line = re.sub(r'(?<=\],) (?=\[")|(?<=[\]}],) (?=")', "\n", text)
    Path(__file__).with_name("recorded.json").write_text(one_row_a_line + "\n")
