"""HPC Pack and YARN. An input names a call, and then holds each reply that the call gets.

The seeds are recorded from the stand-in servers. While fuzzing, no request is sent.
"""

from functools import cached_property

from jobglass.model import Detail, State
from jobglass.schedulers.hpcpack import HpcPack
from jobglass.schedulers.replies import Reply
from jobglass.schedulers.yarn import Yarn
from tests.fuzz.harness import NEXT, SchedulerTarget
from tests.schedulers.hpcpack.headnode import HeadNode
from tests.schedulers.yarn.manager import ResourceManager
from tests.support import NOW

CALLS = {
    b"jobs": lambda scheduler, job: scheduler.jobs(),
    b"nodes": lambda scheduler, job: scheduler.nodes(),
    b"info": lambda scheduler, job: [scheduler.info()],
    b"accounting": lambda scheduler, job: scheduler.accounting(NOW - 7000, None),
    b"details": lambda scheduler, job: scheduler.details(job),
    b"tasks": lambda scheduler, job: scheduler.tasks(job),
    b"logs": lambda scheduler, job: [
        Detail("log", name, text.decode(errors="replace"))
        for name, text in scheduler.remote_logs(job, "stdout").items()
    ],
}


class RestTarget(SchedulerTarget):
    @cached_property
    def _recording(self):
        with self.stand_in(self.folder) as server:
            server.page_rows = 100
            jobs = server.scheduler().jobs().records
            job = next(job for job in jobs if job.state is State.RUNNING)
            return job, [self._record(server.scheduler(), name, job) for name in CALLS]

    def _record(self, scheduler, name, job):
        replies, send = [name], scheduler._api.client._exchange

        def exchange(*request):
            reply = send(*request)
            replies.append(b"%d%s" % (reply.status, reply.body.replace(b'": ', b'":')))
            return reply

        scheduler._api.client._exchange = exchange
        CALLS[name](scheduler, job)
        return NEXT.join(replies)

    def seeds(self):
        return self._recording[1]

    def read(self, data):
        name, *replies = data.split(NEXT)

        def exchange(*_):
            text = replies.pop(0) if replies else b"404"
            return Reply("it", {b"400": 400, b"404": 404}.get(text[:3], 200), {}, text[3:])

        scheduler = self.kind(self.context(url="http://127.0.0.1:1", username="HPC\\monitor"))
        scheduler._api.client._exchange = exchange
        yield lambda: CALLS.get(name, CALLS[b"jobs"])(scheduler, self._recording[0])


class HpcPackReplies(RestTarget):
    kind, scheduler_name, stand_in = HpcPack, "hpcpack", HeadNode


class YarnReplies(RestTarget):
    kind, scheduler_name, stand_in = Yarn, "yarn", ResourceManager
