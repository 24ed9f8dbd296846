"""A stand-in LSF. All of its replies are written by hand, in the formats that IBM documents."""

import json
import time

from jobglass.schedulers.lsf import Lsf
from jobglass.schedulers.protocol import Context
from jobglass.settings import ClusterSettings
from tests.support import NOW
from tests.support.standins import StandIns

GIB = 1 << 30

BQUEUES = """
QUEUE: normal
  -- For most jobs.  This is the default queue.

PARAMETERS/STATISTICS
PRIO NICE STATUS          MAX JL/U JL/P JL/H NJOBS  PEND   RUN SSUSP USUSP  RSV PJOBS
 30    0  Open:Active       -    -    -    -    18     8    10     0     0    0     5

DEFAULT LIMITS:
 RUNLIMIT
 60.0 min

MAXIMUM LIMITS:
 RUNLIMIT
 720.0 min of head

SCHEDULING PARAMETERS

SCHEDULING POLICIES:  FAIRSHARE
USER_SHARES:  [physics, 3] [cy, 1]

SHARE_INFO_FOR: normal/
 USER/GROUP   SHARES  PRIORITY  STARTED  RESERVED  CPU_TIME  RUN_TIME   ADJUST  GPU_RUN_TIME
physics         3       0.200     10        0      9000.0     7200       0.000             0
cy              1       0.333      0        0         0.0        0       0.000             0

SHARE_INFO_FOR: normal/physics/
 USER/GROUP   SHARES  PRIORITY  STARTED  RESERVED  CPU_TIME  RUN_TIME   ADJUST  GPU_RUN_TIME
ada             1       0.030     10        0      9000.0     7200       0.000             0
bob             4       1.333      0        0         0.0        0       0.000             0

USERS: all
HOSTS:  all
-------------------------------------------------------------------------------

QUEUE: night
  -- Runs after hours.

PARAMETERS/STATISTICS
PRIO NICE STATUS          MAX JL/U JL/P JL/H NJOBS  PEND   RUN SSUSP USUSP  RSV PJOBS
 20    0  Open:Inact_Win    -    -    -    -     0     0     0     0     0    0     0

USERS: all
"""
BHOSTS = """\
HOST_NAME  STATUS        JL/U    MAX  NJOBS    RUN  SSUSP  USUSP    RSV
head       closed_Full      -      0      0      0      0      0      0
n1         ok               -     16     10      6      0      0      4
n2         closed_Adm       -     16      4      4      0      0      0
n3         unavail          -      -      0      0      0      0      0
"""
LSHOSTS = """\
HOST_NAME   type    model  cpuf ncpus maxmem maxswp server RESOURCES
n1        X86_64     Epyc  60.0    16    64G     4G    Yes (linux avx2)
n2        X86_64     Epyc  60.0    16    64G     4G    Yes ()
n3       UNKNOWN  UNKNOWN   1.0     -      -      -    Yes ()
"""
LSLOAD = """\
HOST_NAME  status  r15s   r1m  r15m   ut    pg  ls    it   tmp   swp   mem
n1           busy   6.0  *5.5   5.0  35%   0.0   0    90   80G    4G   48G
n3        unavail
"""
GPULOAD = """\
HOST_NAME  gpuid  gpu_model  gpu_mode
n1             0       A100       0.0
               1       A100       0.0
n2             -          -         -
"""
SHARED = """\
RESOURCE                 TOTAL       RESERVED       LOCATION
solver                   6.0         2.0            n1 n2
                                                    n3
ngpus                    2.0         0.0            n1
viewer                   -           -              ALL
"""
LSID = "IBM Spectrum LSF Standard 10.1.0.14, Jan 01 2024\n\nMy cluster name is farm\nMy master name is head\n"  # noqa: E501

_BJOBS = """
import json, sys
state, args = json.load(open(STATE)), sys.argv[1:]
fields = args[args.index("-o") + 1].split()
for field in set(fields) & set(state["lacks"]):
    sys.exit(state.get("refusal") or f"<{field}> in the format string is not a valid field name.")
jobs = state["jobs"]
if "-u" not in args:
    number, _, index = args[-1].rstrip("]").partition("[")
    jobs = [j for j in jobs if (j["jobid"], j["jobindex"]) == (number, index or "0")]
records = [{field.upper(): job.get(field, "") for field in fields} for job in jobs]
if "-u" not in args and not jobs:
    records = [{"JOBID": args[-1], "ERROR": f"Job <{args[-1]}> is not found"}]
text = json.dumps({"COMMAND": "bjobs", "JOBS": len(records), "RECORDS": records}, indent=2)
for old, new in state["edits"]:
    text = text.replace(old, new)
sys.stdout.buffer.write(text[: state["cut"]].encode("latin-1") + b"\\n")
"""
_ACT = """
import json, sys
state = json.load(open(STATE))
number, _, index = sys.argv[-1].rstrip("]").partition("[")
for job in state["jobs"]:
    if (job["jobid"], job["jobindex"]) == (number, index or "0"):
        job.update(CHANGE)
json.dump(state, open(STATE, "w"))
print(f"Job <{sys.argv[-1]}> {WORDS}")
"""


def job_file(body):
    """What `bjobs -script` prints."""
    head = "#! /bin/sh\n\n# LSBATCH: Environments\nKEY='secret'; export KEY\n$LSB_TRAPSIGS\n"
    return (
        f"{head}# LSBATCH: User input\n{body}\nExitStat=$?\nwait\n# LSBATCH: End user input\ntrue\n"
    )


def spooled(script):
    return f"( cat <<_USER_\\SCRIPT_\n{script}\n_USER_SCRIPT_\n) > $LSB_CHKFILENAME.shell"


def stamp(seconds):
    return time.strftime("%b %e %H:%M:%S %Y", time.gmtime(seconds))


def row(jobid, stat, now=NOW, **fields):
    """The fields of one record of bjobs."""
    found = {"jobid": str(jobid), "jobindex": "0", "stat": stat, "user": "ada", "queue": "normal"}
    found |= {"job_name": "mesh", "proj_name": "default", "command": "./mesh --fine"}
    found |= {"submit_time": stamp(now - 4000), "min_req_proc": "1", "run_time": "0 second(s)"}
    found |= {"sub_cwd": "/data/ada", "combined_resreq": "select[type == local] "}
    if stat not in ("PEND", "PSUSP"):
        found |= {"start_time": stamp(now - 3700), "exec_host": "n1", "slots": "1"}
        found |= {"run_time": "3600 second(s)", "cpu_used": "1800.0 second(s)"}
        found |= {"finish_time": stamp(now + (-100 if stat in ("DONE", "EXIT") else 3500)) + " L"}
    return found | fields


def workload(now=NOW):
    slots = "Not enough job slot(s): 2 hosts;"
    return [
        row(
            101, "RUN", now, exec_host="4*n1:n2:n2:n2:n2", slots="8", min_req_proc="8",
            mem="2 Gbytes", max_mem="4 Gbytes", runtimelimit="120.0/head", cpu_used="4:00:00",
            effective_resreq="select[type == local] rusage[mem=4096.00,solver=2.00] ",
            gpu_alloc="n1:0,1,0,1;n2:0,0", output_file="%J.out", job_description="for the paper",
        ),
        row(102, "RUN", now, jobindex="1", job_name="align[1]"),
        row(102, "PEND", now, jobindex="2", job_name="align[2]", pend_reason=slots),
        row(103, "PEND", now, user="bob", pend_reason=slots, estimated_start_time=stamp(now + 600)),
        row(104, "PEND", now, user="cy", pend_reason=slots),
        row(
            105, "PEND", now, dependency="done(108)",
            pend_reason="Dependency condition invalid or never satisfied;",
        ),
        row(106, "PSUSP", now, pend_reason="The job was suspended by the user while pending;"),
        row(107, "USUSP", now),
        row(
            108, "EXIT", now, exit_code="130", max_mem="1 Gbytes",
            exit_reason="TERM_MEMLIMIT: job killed after reaching LSF memory usage limit",
        ),
        row(109, "DONE", now),
    ]  # fmt: skip


def finish(jobid, now=NOW, **given):
    """A JOB_FINISH line."""
    v = {"end": now - 100, "submit": now - 4000, "start": now - 3700, "status": 64, "wait": 0}
    v |= {"term": 0, "index": 0, "name": "mesh", "command": "./mesh --fine", "hosts": ["n1"]}
    v |= {"cwd": "/data/ada", "resreq": "", "cpu": 1790.0, "peak": 1 << 20, "ranges": []}
    v |= {"run": 3600, "slots": 1, "usages": [], "held": -1} | given
    fields = [
        *("JOB_FINISH", "10.1", v["end"], jobid, 1001, 33554434, v["slots"], v["submit"]),
        *(v.get("begin", 0), 0),
        *(v["start"], "ada", "normal", v["resreq"], "", "", "head", v["cwd"], "", "%J.out", ""),
        *(f"{v['submit']}.{jobid}", 0, len(v["hosts"]), *v["hosts"], v["status"], 60.0),
        *(v["name"], v["command"], v["cpu"], 10.0, *[0] * 17, "", "default", v["wait"], 1, "", ""),
        *(v["index"], v["peak"], 0, "", "", "", "", 0, "", v["term"], "", -1, "/ada", "", "cfd"),
        *("", -1, "", "", 0, "", 0, "", "", 1, 1032, "0", len(v["usages"])),
        *(value for usage in v["usages"] for value in usage),
        *(7200, 0, 900, v["resreq"], "", -1, "", -1, 0, "", 0, 0, "", v["run"], v["cwd"], 0, ""),
        *(0.0, 0.0, 0.0, 0.0, 0.0, len(v["hosts"]), *v["hosts"], v["held"], len(v["ranges"])),
        *(number for part in v["ranges"] for number in part),
        *(0, 0),
    ]
    quoted = ('"' + f.replace('"', '""') + '"' if isinstance(f, str) else str(f) for f in fields)
    return " ".join(quoted) + "\n"


class StandInLsf:
    def __init__(self, folder, now=NOW):
        self.folder, self.commands = folder, StandIns(folder)
        self._state = folder / "state.json"
        self._state.write_text("{}")
        self.set(jobs=workload(now), lacks=[], edits=[], cut=None)
        add = self.commands.add
        self.commands.script("bjobs", f"STATE = {str(self._state)!r}\n{_BJOBS}")
        add("bjobs", job_file(spooled("#!/bin/sh\n  ./mesh --fine\n")), when="^-script")
        add("bqueues", BQUEUES)
        add("bhosts", BHOSTS)
        add("bhosts", SHARED, when="-s")
        add("lshosts", LSHOSTS)
        add("lsload", LSLOAD)
        add("lsload", GPULOAD, when="-gpuload")
        add("lsid", LSID)
        self.conf = folder / "lsf.conf"
        self.conf.write_text(
            f'# By hand.\nLSB_SHAREDIR="{folder}"\nLSF_LOGDIR={folder}\nLSB_MBD_PORT=6881 # usual\n'
            "LSB_STDOUT_DIRECT=Y\n"
        )
        self.acct = folder / "farm/logdir/lsb.acct"
        self.acct.parent.mkdir(parents=True)
        self.acct.write_text(finish(108, now, status=32, wait=130 << 8, term=16) + finish(109, now))
        self.settings = {"name": "lab", "scheduler": "lsf", "bin_dir": self.commands.bin_dir}
        self.settings["env"] = {"LSF_ENVDIR": str(folder)}

    def scheduler(self, **settings):
        cluster = ClusterSettings(**self.settings | settings)
        # It runs the command unchanged, whoever it is for.
        return Lsf(
            Context(cluster, self.folder, as_user=lambda _, argv, env: argv, clock=lambda: NOW)
        )

    def set(self, **state):
        draft = self.folder / "draft.json"
        draft.write_text(json.dumps(json.loads(self._state.read_text()) | state))
        draft.replace(self._state)

    def change(self, jobid, **fields):
        jobs = json.loads(self._state.read_text())["jobs"]
        self.set(jobs=[job | fields if job["jobid"] == str(jobid) else job for job in jobs])

    def acts(self, program, words, **change):
        """The program prints these words, and changes the job that it is given."""
        names = f"STATE, WORDS, CHANGE = {(str(self._state), words, change)!r}"
        self.commands.script(program, f"{names}\n{_ACT}")


def by_id(scheduler):
    return {job.job_id: job for job in scheduler.jobs().records}
