"""Grid Engine's XML and accounting, seeded from the lab's recordings."""

import re

from jobglass.schedulers.gridengine import GridEngine
from tests.fuzz.harness import NEXT, SchedulerTarget, parts
from tests.schedulers.gridengine.cell import SUBMITTED, T, line, recorded, timeless
from tests.support import make_job

COMPLEXES = b"".join(
    re.findall(
        rb"(?m)^(?:h_rt|h_vmem|mem_free|slots|licence|gpu|excl).*\n", recorded("qconf-sc.txt")
    )
)
USUAL = {"-sc$": COMPLEXES, "-se ": recorded("qconf-se.txt"), "-sstree": b""}
JSON_LINE = (
    b'{"job_number":7,"task_number":1,"job_name":"sim","owner":"ada","qname":"all.q",'
    b'"hostname":"n1","submission_time":%d000000,"start_time":%d000000,"end_time":%d000000,'
    b'"failed":0,"exit_status":0,"slots":2,"category":"-l h_vmem=1G,h_rt=60",'
    b'"usage":{"eusage":{"cpu":1.5,"maxrss":1000,"maxvmem":2000}}}\n' % (T, T + 10, T + 20)
)


def compact(name):
    return re.sub(rb">\s+<", b"><", recorded(name))


class GridEngineTarget(SchedulerTarget):
    kind, scheduler_name, now = GridEngine, "gridengine", SUBMITTED + 100


class Xml(GridEngineTarget):
    """The first line of an input says which replies the rest are."""

    def seeds(self):
        details = compact("qstat-j.xml").partition(b"</djob_info>")[0]
        _, *jobs = details.split(b"<element><JB_job_number>")
        by_number = {job.partition(b"<")[0]: b"<element><JB_job_number>" + job for job in jobs}
        for row in re.findall(rb"<job_list.*?</job_list>", compact("qstat.xml"), re.DOTALL):
            job = by_number[re.search(rb"<JB_job_number>(\d+)", row)[1]]
            yield NEXT.join(
                (
                    b"jobs",
                    b"<job_info>%s</job_info>" % row,
                    b"<detailed_job_info><djob_info>%s</djob_info></detailed_job_info>" % job,
                )
            )
        yield NEXT.join((b"nodes", compact("qstat-F.xml")))
        yield NEXT.join((b"one job", compact("qstat-j-11.xml")))
        yield NEXT.join((b"shares", recorded("sge_share_mon.txt")))
        yield NEXT.join((b"licences", compact("qhost.xml"), COMPLEXES))

    def read(self, data):
        name, first, second = parts(data, 3)
        if name == b"jobs":
            empty = b"<job_info></job_info>"
            scheduler = self.scheduler(USUAL | {"-ext": first, "-j ": second, "-f ": empty})
            yield from (scheduler.jobs, scheduler.priorities)
        elif name == b"one job":
            scheduler = self.scheduler(USUAL | {"-j ": first, "": b"<job_info></job_info>"})
            submitted = int(re.search(rb"submission_time>(\d+)", recorded("qstat-j-11.xml"))[1])
            job = make_job("11", run_id="11.1", submit_time=submitted)
            yield from (lambda: scheduler.details(job), lambda: scheduler.tasks(job))
        elif name == b"shares":
            scheduler = self.scheduler(USUAL | {"": first})
            scheduler.runner.locate = str
            yield scheduler.shares
        elif name == b"licences":
            yield self.scheduler(USUAL | {"-sc$": second, "qhost": first}).licences
        else:
            scheduler = self.scheduler(USUAL | {"": first})
            yield from (scheduler.nodes, scheduler.queues)


class Accounting(GridEngineTarget):
    def seeds(self):
        request = "-l h_vmem=1G,h_rt=60,gpu=1 -pe smp 2"
        yield (line(pe="smp", part="1.n2", host="n2") + line(pe="smp", category=request)).encode()
        yield (timeless() + line(extra=":NONE:ada@h:100:90:head:/home/ada:qsub a:1:2")).encode()
        yield JSON_LINE
        yield recorded("accounting")
        yield b"".join(re.findall(rb"={20,}\n[^=]+", recorded("qacct.txt"))[:2])

    def read(self, data):
        yield self.imported(self.scheduler(USUAL), data)
