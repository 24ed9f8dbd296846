"""The recorded cell behind stand-in commands, and ways to write variations on it."""

import io
import re
from datetime import UTC, datetime

from jobglass.schedulers.gridengine import GridEngine
from jobglass.schedulers.protocol import Context
from jobglass.settings import ClusterSettings
from tests.schedulers.gridengine.record import RECORDED, REPLIES
from tests.support.standins import StandIns


def recorded(name):
    return (RECORDED / name).read_bytes()


SUBMITTED = int(re.search(rb"<JB_submission_time>(\d+)", recorded("qstat-j.xml"))[1])
T = 1_700_000_000  # where the written examples begin


class RecordedCell:
    def __init__(self, folder):
        self.folder = folder
        self.now = SUBMITTED + 100
        self.common = folder / "root" / "default" / "common"
        self.common.mkdir(parents=True)
        self.accounting = self.common / "accounting"
        self.accounting.write_bytes(recorded("accounting"))
        (self.common / "act_qmaster").write_text("head\n")
        (self.common / "bootstrap").write_text(f"qmaster_spool_dir {folder}/qmaster\n")
        self.commands = StandIns(folder)
        self.commands.add("qstat", recorded("qstat-j.xml"), when=r"-j \d")
        for name, (command, when) in REPLIES.items():
            self.commands.add(command.split()[0], recorded(name), when=when)
        self.commands.add("qconf", "SGE 8.1.9\nusage: qconf [options]\n", when="-help")
        self.commands.add("qconf", f"execd_spool_dir {folder}/execd\n", when="-sconf")
        self.scheduler = self.start()

    def start(self, **settings):
        """Another instance, as after a restart or in the recorder's process."""
        cluster = ClusterSettings(
            name="cell",
            scheduler="gridengine",
            bin_dir=self.commands.bin_dir,
            env={"SGE_ROOT": str(self.folder / "root"), "SGE_QMASTER_PORT": "6444"},
            **settings,
        )
        context = Context(
            cluster, self.folder, as_user=lambda user, argv, env: list(argv), clock=lambda: self.now
        )
        return GridEngine(context)

    def jobs(self):
        return {job.job_id: job for job in self.scheduler.jobs().records}

    def show(self, *rows, details=(), messages=""):
        """Replaces the queue with written rows."""
        self.commands.add("qstat", f"<job_info>{''.join(rows)}</job_info>", when="-ext")
        reply = f"<djob_info>{''.join(details)}</djob_info><messages>{messages}</messages>"
        self.commands.add("qstat", f"<detailed_job_info>{reply}</detailed_job_info>", when="-j ")

    def load(self, text):
        data = text.encode() if isinstance(text, str) else text
        return list(self.scheduler.read_accounting_file(io.BytesIO(data)))


def tags(**values):
    return "".join(f"<{tag}>{text}</{tag}>" for tag, text in values.items() if text is not None)


def row(number=1, state="qw", time=T, more="", **values):
    started = "q" not in state
    when = datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    usual = {
        "JB_job_number": number,
        "JB_name": "sim",
        "JB_owner": "ada",
        "state": state,
        "JAT_start_time" if started else "JB_submission_time": when,
        "queue_name": "all.q@n1" if started else "",
        "slots": 1,
    }
    return f'<job_list state="any">{tags(**usual | values)}{more}</job_list>'


def request(**resources):
    return "".join(f'<hard_request name="{k}">{v}</hard_request>' for k, v in resources.items())


def detail(number=1, submitted=T, **values):
    return (
        f"<element>{tags(JB_job_number=number, JB_submission_time=submitted, **values)}</element>"
    )


def line(number=1, *, submit=T, start=T + 10, end=T + 110, failed=0, status=0, **more):
    """A line of a classic accounting file."""
    f = {"host": "n1", "pe": "NONE", "slots": 1, "task": 0, "cpu": 50, "category": "NONE"}
    f |= {"part": "NONE", "vmem": 1000, "extra": ""} | more
    return (
        f"all.q:{f['host']}:staff:ada:sim:{number}:sge:0:{submit}:{start}:{end}:{failed}:{status}:"
        f"100:1.0:1.0:0.000000{':0' * 14}:NONE:defaultdepartment:{f['pe']}:{f['slots']}:"
        f"{f['task']}:{f['cpu']}:0.0:0.0:{f['category']}:0.000000:{f['part']}:{f['vmem']}:0:0"
        f"{f['extra']}\n"
    )


def timeless(number=1, **more):
    """What `qmod -rj` leaves."""
    return line(number, submit=0, start=0, end=0, failed=25, cpu=0, vmem=0, **more)
