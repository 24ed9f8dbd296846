"""LSF's commands and lsb.acct, seeded from the stand-in's written replies."""

import json

from jobglass.schedulers.lsf import Lsf, bjobs
from tests.fuzz.harness import NEXT, SchedulerTarget, parts
from tests.schedulers.lsf import standin
from tests.schedulers.lsf.standin import finish


class LsfTarget(SchedulerTarget):
    kind, scheduler_name = Lsf, "lsf"


class Listings(LsfTarget):
    """The first line of an input says which replies the rest are."""

    def seeds(self):
        for job in standin.workload():
            fields = dict.fromkeys(bjobs.CORE, "") | job
            record = {name.upper(): value for name, value in fields.items()}
            reply = json.dumps({"COMMAND": "bjobs", "JOBS": 1, "RECORDS": [record]})
            yield NEXT.join((b"jobs", reply.encode()))
        hosts = (standin.BHOSTS, standin.LSHOSTS, standin.LSLOAD, standin.GPULOAD)
        for texts in (("nodes", *hosts), ("queues", standin.BQUEUES), ("shared", standin.SHARED)):
            yield NEXT.join(map(str.encode, texts))

    def read(self, data):
        name, first, *others = parts(data, 5)
        if name == b"nodes":
            replies = dict(zip(("lshosts", "lsload -w", "gpuload"), others, strict=True))
            yield self.scheduler(replies | {"bhosts": first}).nodes
        elif name == b"queues":
            scheduler = self.scheduler({"": first})
            yield from (scheduler.queues, scheduler.shares)
        elif name == b"shared":
            yield self.scheduler({"": first}).licences
        else:
            scheduler = self.scheduler({"bjobs": first, "bqueues": b"\n"})
            yield from (scheduler.jobs, scheduler.jobs)


class Accounting(LsfTarget):
    def seeds(self):
        request = "rusage[mem=4096,ngpus_physical=2,solver=1] span[hosts=1]"
        for line in (
            finish(1),
            finish(2, status=32, wait=130 << 8, term=16, resreq=request, slots=2, hosts=["2*n1"]),
            finish(3, status=32, start=0, index=-1, hosts=[], ranges=[(1, 9, 2)], term=14),
            finish(4, index=3, name='a "b"[3]', hosts=["n1", "n2"], usages=[("n1", 5, 0, 1, 2)]),
        ):
            yield line.encode()

    def read(self, data):
        yield self.imported(self.scheduler({}), data)
