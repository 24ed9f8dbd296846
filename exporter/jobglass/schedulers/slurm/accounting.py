"""Asks slurmdbd, through sacct, for ended jobs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from jobglass.model import AccountingPage, Batch, Job, Rejected
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.slurm import records
from jobglass.schedulers.slurm.commands import Commands
from jobglass.schedulers.slurm.config import Config
from jobglass.schedulers.slurm.records import Record
from jobglass.schedulers.windows import next_window

STEP_FIELDS = ("Start", "End", "TotalCPU", "MaxRSS", "NTasks", "NNodes", "TRESUsageInTot")
_FIELDS = (
    *("JobIDRaw", "JobID", "User", "UID", "Account", "Partition", "QOS", "State", "ExitCode"),
    *("Submit", "Eligible", "ElapsedRaw", "TimelimitRaw", "Priority", "ReqTRES", "AllocTRES"),
    *("NodeList", "JobName", "WorkDir", "SubmitLine", "Comment", *STEP_FIELDS),
)
_NEWER_FIELDS = ("Licenses", "Restarts", "StdOut", "StdErr")
_SACCT = ("sacct", "-a", "-D", "--noconvert")
_ENDED = "BF,CA,CD,DL,F,NF,OOM,PR,RQ,RS,RV,TO"  # with these, a window is one of end times
IDS_PER_CALL = 2000
STEPS_GRACE_SECONDS = 120  # a job's end can reach the database before its steps' do


def selector(job: Job) -> str:
    """The id that selects this job alone. One task's numeric id is also its whole array's."""
    is_task = job.array_index is not None and job.array_index.isdigit()
    return f"{job.array_id}_{job.array_index}" if is_task else job.run_id


class Accounting:
    def __init__(self, context: Context, commands: Commands, config: Callable[[], Config]) -> None:
        self._context, self._commands, self._config = context, commands, config
        self._offered: frozenset[str] | None = None
        self._given: dict[str, set[int]] = {}  # by the last page's cursor, its records' hashes

    def offered(self, fields: Sequence[str]) -> list[str]:
        """Those that this release has."""
        if self._offered is None:
            listed = self._commands.read(["sacct", "--helpformat"])
            self._offered = frozenset(listed.decode(errors="replace").split())
        return [name for name in fields if name in self._offered]

    def page(self, since: int, cursor: str | None) -> AccountingPage:
        """Windows overlap by many polls, so what the last page gave is not parsed or stored again.

        Only a call with that page's cursor shows that it was not lost.
        """
        given, again = self._given.get(cursor or "", set()), set[int]()
        page = next_window(
            partial(self._window, given, again), since, cursor, self._context.clock()
        )
        self._given = {} if page.cursor == cursor else {page.cursor: again}
        return page

    def _window(self, given: set[int], again: set[int], start: int, end: int) -> Batch[Job]:
        """The attempts that ended in this time, less those `given`. Notes them all in `again`."""
        hashes: dict[str, int] = {}

        def is_new(record: Record) -> bool:
            key = hash(tuple(v for row in (record.row, *record.step_rows) for v in row.values()))
            if key in given:
                again.add(key)
            hashes[_attempt(record)] = key
            return key not in given

        batch = self._ended(["-S", f"uts{start}", "-E", f"uts{end}", "-s", _ENDED], is_new)
        # sacct leaves out steps that ended before the window, and their usage with them.
        older = {j.attempt: j for j in batch.records if j.start_time and j.start_time <= start}
        whole = self.lookup(list(older.values()))
        jobs = [job for job in batch.records if job.attempt not in older] + whole.records
        again.update(hashes[job.attempt] for job in jobs if job.attempt in hashes)
        return Batch(jobs, batch.rejected + whole.rejected)

    def lookup(self, jobs: Sequence[Job]) -> Batch[Job]:
        found: Batch[Job] = Batch()
        for ids, attempts in _in_calls(jobs):
            batch = self._ended(["-j", ids])
            found.records += [job for job in batch.records if job.attempt in attempts]
            found.rejected += batch.rejected
        return found

    def records_of(self, jobs: Sequence[Job], fields: Sequence[str]) -> dict[str, Record]:
        """These fields for each of these attempts and its steps, whether ended or not."""
        fields = list(dict.fromkeys(("JobIDRaw", "Submit", *fields)))
        found = {}
        for ids, attempts in _in_calls(jobs):
            for record in records.group(self._commands.table([*_SACCT, "-j", ids], fields)):
                if isinstance(record, Record) and _attempt(record) in attempts:
                    found[_attempt(record)] = record
        return found

    def _ended(
        self, selection: Sequence[str], wanted: Callable[[Record], bool] = lambda _: True
    ) -> Batch[Job]:
        fields = [*_FIELDS, *self.offered(_NEWER_FIELDS)]
        parser = records.Parser(self._context.cluster.name, self._config())
        settled = self._context.clock() - STEPS_GRACE_SECONDS
        jobs: dict[str, Job] = {}
        rejected = []
        for record in records.group(self._commands.table([*_SACCT, *selection], fields)):
            if isinstance(record, Rejected):
                rejected.append(record)
            elif not wanted(record):
                continue
            elif isinstance(job := parser.parse(record), Rejected):
                rejected.append(job)
            elif job and not (record.unfinished_steps and (job.end_time or 0) > settled):
                jobs[job.attempt] = job
        return Batch(list(jobs.values()), rejected)


def _attempt(record: Record) -> str:
    return (b"%s-%s" % (record.row["JobIDRaw"], record.row["Submit"])).decode(errors="replace")


def _in_calls(jobs: Sequence[Job]) -> Iterator[tuple[str, set[str]]]:
    for first in range(0, len(jobs), IDS_PER_CALL):
        some = jobs[first : first + IDS_PER_CALL]
        yield ",".join(dict.fromkeys(map(selector, some))), {job.attempt for job in some}
