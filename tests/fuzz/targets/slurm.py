"""Slurm's commands, seeded from the lab's recording."""

from itertools import groupby
from unittest.mock import patch

from jobglass.schedulers.slurm import Slurm, accounting, cluster, framing, listing
from tests.fuzz.harness import NEXT, SchedulerTarget, parts
from tests.schedulers.slurm import test_saved
from tests.schedulers.slurm.standin import NOW, RECORDED, recorded
from tests.support import make_job

OUTPUT = {name: text.encode() for name, text in RECORDED["output"].items()}
CONFIG = b"SLURM_VERSION = 22.05.8\nAccountingStorageType = accounting_storage/slurmdbd\n"
TOKEN = "~"


def known_tokens():
    """The real ones are random, so that no input could hold them."""
    return patch.object(framing, "new_token", lambda size=None: "^" if size else TOKEN)


def table(rows, layout):
    lines = ("".join(row[name] + end for name, end in layout) + "\n" for row in rows)
    return "".join(lines).encode(errors="surrogateescape")


def framed(rows, fields):
    return table(rows, [(name, TOKEN) for name in fields])


def sacct_jobs():
    """Each job's row, with those of its steps."""
    by_job = groupby(recorded("sacct"), lambda row: row["JobIDRaw"].partition(".")[0])
    return [list(rows) for _, rows in by_job]


class SlurmTarget(SchedulerTarget):
    kind, scheduler_name, now = Slurm, "slurm", NOW

    def check(self, data):
        with known_tokens():
            return super().check(data)


class Listing(SlurmTarget):
    def seeds(self):
        with known_tokens():
            fields = listing.Listing("lab", ()).command(TOKEN)[-1].split(",")
        return [table([row], [f.split(":") for f in fields]) for row in recorded("squeue")]

    def read(self, data):
        scheduler = self.scheduler({"squeue": data})
        yield scheduler.jobs
        yield scheduler.jobs  # by the quick path, for a record that has not changed


class Accounting(SlurmTarget):
    def seeds(self):
        ended = [rows for rows in sacct_jobs() if rows[0]["End"].isdigit()]
        return [framed(rows, accounting._FIELDS) for rows in ended]

    def read(self, data):
        scheduler = self.scheduler({"config": CONFIG, "--delimiter": data})
        yield lambda: scheduler.accounting(NOW - 7200, None)


class Saved(SlurmTarget):
    def seeds(self):
        yield test_saved.FILE
        for rows in sacct_jobs():
            lines = [accounting._FIELDS, *([r[n] for n in accounting._FIELDS] for r in rows)]
            if rows[0]["End"].isdigit():
                yield "\n".join(map("|".join, lines)).encode(errors="surrogateescape")

    def read(self, data):
        yield self.imported(self.scheduler({}, timezone="Europe/Berlin"), data)


class Tables(SlurmTarget):
    """The first line of an input says which table the rest is."""

    def seeds(self):
        priorities = [(letter, "|") for letter in "irYAFJPQN"] + [("T", "")]
        step = ("StepID", "StepName", "StepState", "StartTime", "NumCPUs", "Nodes")
        for name, reply in (
            (b"nodes", framed(recorded("nodes")[:2], cluster._NODE_FIELDS)),
            (b"queues", framed(recorded("partitions"), cluster._QUEUE_FIELDS)),
            (b"priorities", table(recorded("sprio")[:2], priorities)),
            (b"shares", OUTPUT["sshare"]),
            (b"licences", OUTPUT["licences"]),
            (b"info", OUTPUT["config"][:2000] + b"\n" + CONFIG + b"SlurmctldPort = 6817\n"),
            (b"usage", OUTPUT["sstat"]),
            (b"steps", framed(recorded("steps"), step)),
        ):
            yield name + NEXT + reply

    def read(self, data):
        name, reply = parts(data, 2)
        config = {b"info": reply, b"steps": b"SLURM_VERSION = 22.05.8\n"}.get(name, CONFIG)
        replies = {"config": config, "^squeue (?!.*-s )": b"", "sacct": b"", "": reply}
        scheduler = self.scheduler(replies)
        job = make_job(OUTPUT["sstat"].partition(b".")[0].decode())
        step_job = make_job(recorded("steps")[0]["StepID"].partition(".")[0])
        yield {
            b"nodes": scheduler.nodes,
            b"queues": scheduler.queues,
            b"priorities": scheduler.priorities,
            b"shares": scheduler.shares,
            b"licences": scheduler.licences,
            b"info": lambda: [scheduler.info()],
            b"usage": lambda: scheduler.poll_usage([job]).values(),
            b"steps": lambda: scheduler.tasks(step_job),
        }.get(name, scheduler.nodes)
