"""A made-up Slurm cluster of any size, printed in whatever format a command asks for.

At each step 2% of the jobs change (a third each end, start and arrive), and every job's elapsed
time and priority move.
"""

import re
import time

STEP_SECONDS = 30
FIRST_ID = 1_000_000
REASONS = ("Priority", "Priority", "Resources", "Dependency", "QOSMaxJobsPerUserLimit")
QUEUES = ("batch", "batch", "batch", "short", "long", "gpu", "himem", "debug")
CONFIG = """\
AccountingStorageType   = accounting_storage/slurmdbd
AccountingStorageTRES   = cpu,mem,node,gres/gpu
JobAcctGatherType       = jobacct_gather/cgroup
PriorityType            = priority/multifactor
SLURM_VERSION           = 24.05.4
"""
# The names that -o's letters stand for.
LETTERS = {
    "squeue": "a:account A:jobid i:jobid e:endtime u:username T:state P:partition C:numcpus "
    "m:minmemory K:arraytaskid r:reason R:reasonlist j:name D:numnodes",
    "sinfo": "C:cpusstate R:partition P:partition D:nodes T:statelong b:features N:nodelist "
    "n:nodelist E:reason H:timestamp m:memory O:cpusload e:freemem w:weight",
    "sprio": "i:jobid r:partition Y:prioritylong A:age F:fairshare J:numcpus P:zero Q:zero N:zero "
    "T:blank",
}


class World:
    def __init__(self, jobs, started, step, epoch_times):
        self.jobs, self.step, self.node_count = jobs, step, max(1, jobs // 50)
        self.running, self.churn = jobs // 5, max(1, jobs // 150)
        self.began, self.now = started, started + step * STEP_SECONDS
        self.time = str if epoch_times else iso

    def reply(self, program, args):
        """The output, in pieces."""
        first, ended = self.step * self.churn, max(0, self.step - 1) * self.churn
        if "--version" in args:
            return ["slurm 24.05.4\n"]
        if program == "squeue":
            everything = "all" in args or "--states=all" in args
            numbers = range(ended if everything else first, first + self.jobs)
            return self.table(program, args, map(self.job, numbers))
        if program == "sprio":
            numbers = range(first + self.running, first + self.jobs)
            return self.table(program, args, map(self.job, numbers))
        if program == "sinfo":
            by_node = "-N" in args or "%n" in " ".join(args)
            return self.table(program, args, self.nodes() if by_node else self.partitions())
        if program == "sacct":
            return self.accounting(args, range(ended, first))
        if "config" in args:
            return [CONFIG]
        if "nodes" in args:
            return (f"NodeName={node['nodelist']} State=MIXED\n" for node in self.nodes())
        return []

    def job(self, n):
        since = n - self.step * self.churn
        state = "COMPLETED" if since < 0 else "RUNNING" if since < self.running else "PENDING"
        waits, user, cpus = state == "PENDING", n * 7919 % 500, 1 << n % 5
        submit = self.began - 90_000 + n * 80_000 // self.jobs
        start = self.began + ((n - self.running) // self.churn) * STEP_SECONDS
        end = self.began + (n // self.churn + 1) * STEP_SECONDS if since < 0 else start + 86400
        node, reason = f"n{n % self.node_count:05}", REASONS[n % 5] if waits else "None"
        elapsed = 0 if waits else min(end, self.now) - start
        folder = f"/scratch/user{user}/campaign-{n // 5000}"
        tres = f"cpu={cpus},mem={cpus * 2}G,node=1,billing={cpus}"
        return {
            **dict.fromkeys(("jobid", "arrayjobid", "jobidraw"), FIRST_ID + n),
            **dict.fromkeys(("username", "user"), f"user{user}"),
            **dict.fromkeys(("submittime", "eligibletime", "submit"), self.time(submit)),
            **dict.fromkeys(("tres-alloc", "alloctres", "reqtres"), tres),
            **dict.fromkeys(("name", "jobname"), f"simulation-{n}"),
            **dict.fromkeys(("stdout", "stderr"), f"{folder}/slurm-{FIRST_ID + n}.out"),
            "state": state,
            "account": f"project{user // 10}",
            "partition": QUEUES[(user + n % 2) % 8],
            "reason": reason,
            "reasonlist": f"({reason})" if waits else node,
            "nodelist": "" if waits else node,
            "numcpus": cpus,
            "minmemory": f"{cpus * 2}G",
            "starttime": "N/A" if waits else self.time(start),
            "endtime": "N/A" if waits else self.time(end),
            "timeused": f"{elapsed // 3600}:{elapsed // 60 % 60:02}:{elapsed % 60:02}",
            "elapsedraw": elapsed,
            "prioritylong": 100_000 + n % 9973 + self.step,
            "age": n % 9973 + self.step,
            "fairshare": 200 * user,
            "workdir": folder,
            "command": f"{folder}/run.sh",
        }

    def nodes(self):
        for n in range(self.node_count):
            used = 32 + (n + self.step) % 32
            yield {
                **dict.fromkeys(("nodelist", "nodeaddr"), f"n{n:05}"),
                **dict.fromkeys(("statecomplete", "statelong"), "mixed"),
                "partition": QUEUES[n % 8],
                "cpusstate": f"{used}/{64 - used}/0/64",
                "memory": 256000,
                "allocmem": used * 2048,
                "freemem": 100000 + n + self.step,
                "cpusload": f"{used - 0.5:.2f}",
                "reason": "none",
            }

    def partitions(self):
        for name in dict.fromkeys(QUEUES):
            yield {
                "partition": name,
                "available": "up",
                "statelong": "mixed",
                "nodes": self.node_count // 6,
                "cpusstate": "32/32/0/64",
            }

    def table(self, program, args, records):
        template = self.template(program, args) + "\n"
        return (template.format_map(Fields(record)) for record in records)

    def template(self, program, args):
        args = [part for arg in args for part in re.split(r"(?<=^--Format)=", arg)]
        if "-o" in args:
            names = dict(pair.split(":") for pair in LETTERS[program].split())
            text = args[args.index("-o") + 1].replace("{", "{{").replace("}", "}}")
            return re.sub(r"%(\w)", lambda match: f"{{{names[match[1]]}}}", text)
        layout = args[args.index("-O" if "-O" in args else "--Format") + 1]
        fields = (field.partition(":") for field in layout.split(","))
        return "".join(f"{{{name.lower()}}}{suffix}" for name, _, suffix in fields)

    def accounting(self, args, numbers):
        if "-o" not in args:
            return
        mark = next(arg.partition("=")[2] for arg in args if arg.startswith("--delimiter"))
        template = "".join(f"{{{n.lower()}}}{mark}" for n in args[args.index("-o") + 1].split(","))
        for job in map(self.job, numbers):
            job |= {"start": job["starttime"], "end": job["endtime"], "eligible": job["submit"]}
            step = f"{job['jobid']}.batch"
            used = {"jobid": step, "jobidraw": step, "tresusageintot": "cpu=00:50:00,mem=1G"}
            for row in (job, job | used):
                yield template.format_map(Fields(row)) + "\n"


class Fields(dict):
    FIXED = {  # noqa: RUF012
        **dict.fromkeys(("numnodes", "numtasks", "ntasks", "nnodes", "weight"), 1),
        **dict.fromkeys(("restartcnt", "exit_code", "zero"), 0),
        **dict.fromkeys(("dependency", "licenses", "comment", "gres", "gresused"), "(null)"),
        **dict.fromkeys(("reqnodes", "blank"), ""),
        **dict.fromkeys(("timelimit", "time"), "1-00:00:00"),
        "qos": "normal",
        "oversubscribe": "OK",
        "exitcode": "0:0",
        "timelimitraw": 1440,
        "totalcpu": "50:00.000",
        "maxrss": 1 << 30,
        "features": "avx2",
    }

    def __missing__(self, name):
        return self.FIXED.get(name, "N/A")


def iso(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))
