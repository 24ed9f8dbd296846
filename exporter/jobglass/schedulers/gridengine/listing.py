"""Builds the queue's jobs from qstat's two replies, and keeps their keys steady between polls."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from jobglass.model import Batch, Job, State, Usage, UsageSource
from jobglass.model.hosts import join_hosts
from jobglass.schedulers.gridengine import ids, paths, states
from jobglass.schedulers.gridengine.cell import Cell
from jobglass.schedulers.gridengine.instances import parse_instances
from jobglass.schedulers.gridengine.reasons import Situation
from jobglass.schedulers.gridengine.resources import Complexes, amounts
from jobglass.schedulers.gridengine.rows import Row, RowReader
from jobglass.schedulers.gridengine.submissions import Submission, SubmissionReader

KEEP_ENDED_SECONDS = 300
_NO_DETAILS = Submission(submit_time=None, readable=False)


class Listing:
    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._rows = RowReader()
        self._submissions = SubmissionReader()
        self._jobs: dict[str, Job] = {}  # by attempt
        self.runs: Mapping[str, Job] = {}  # by run id, without ranges
        self._requeued: list[tuple[int, Job]] = []
        self._noted_times: dict[int, frozenset[int]] | None = None
        self._without_details: set[str] = set()
        self._hosts: dict[tuple[str, int | None], tuple[str, ...]] = {}

    def poll(self) -> Batch[Job]:
        rows = self._rows.read(self._cell.listing())
        details = self._submissions.read(self._cell.submissions("*"))
        complexes = self._cell.complexes()
        self._place([row for row, _ in rows.records])
        now = int(self._cell.clock())
        situation = Situation(now, details.messages, complexes.licences)
        jobs: dict[str, Job] = {}
        without_details = set()
        array_times = defaultdict(set)
        ranges: Counter[tuple[int, str]] = Counter()
        # Running jobs go first, since what they hold is why others wait.
        for row, priority in sorted(rows.records, key=lambda pair: pair[0].start_time is None):
            submission = details.jobs.get(row.number, _NO_DETAILS)
            submit_time = row.submit_time or self._submit_time(row, submission)
            if submit_time is None:
                # It ended between the two commands, unless it is still here at the next poll.
                without_details.add(row.run_id)
                if submission is _NO_DETAILS and row.run_id not in self._without_details:
                    continue
                submit_time = row.start_time or now
            if row.tasks and row.start_time:
                array_times[row.number].add(submit_time)
            key = row.run_id
            if row.task_count > 1:  # a range keeps its key while it shrinks
                ranges[row.number, row.letters] += 1
                key = f"{row.number}.{row.letters}{ranges[row.number, row.letters]}"
            attempt = ids.attempt(key, submit_time)
            if attempt in jobs:
                continue
            job = self._job(row, submission, attempt, submit_time, complexes, situation)
            old = self._jobs.get(attempt)
            if old is not None:
                job.elapsed_seconds, job.priority = old.elapsed_seconds, old.priority
                job = old if job == old else job
            job.priority = priority
            job.elapsed_seconds = max(0, now - job.start_time) if job.start_time else None
            jobs[attempt] = job
        runs = {job.run_id: job for job in jobs.values() if job.task_count == 1}
        self._note_reschedules(runs, now)
        if array_times != self._array_times():
            self._noted_times = {number: frozenset(times) for number, times in array_times.items()}
            self._cell.notebook.add(array_times=self._noted_times)
        for bad in rows.rejected:
            if bad.run_id and bad.run_id in self.runs:
                runs.setdefault(bad.run_id, self.runs[bad.run_id])
        self._jobs, self.runs, self._without_details = jobs, runs, without_details
        ended = [job for _, job in self._requeued if job.attempt not in jobs]
        return Batch([*jobs.values(), *ended], rows.rejected + details.rejected)

    def _place(self, rows: list[Row]) -> None:
        """A row names only the first host of a parallel job. The rest are asked for once."""
        spread = {(row.run_id, row.start_time) for row in rows if row.slots > 1 and row.start_time}
        found = defaultdict(list)
        if not spread <= self._hosts.keys():
            for instance in parse_instances(self._cell.instances()).records:
                for run in instance.runs:
                    found[run].append(instance.host)
        self._hosts = {key: self._hosts.get(key) or tuple(found[key[0]]) for key in spread}

    def _submit_time(self, row: Row, submission: Submission) -> int | None:
        """The submission time that a started task's accounting record will have.

        Rescheduling one task resets the time of its whole array, but the tasks that are running
        keep the time that they started with.
        """
        before = self.runs.get(row.run_id)
        if before and before.start_time == row.start_time:
            return before.submit_time
        shown, start = submission.submit_time, row.start_time or 0
        if shown is None:
            return before.submit_time if before else None
        if row.tasks and shown > start:
            earlier = [before.submit_time] if before else []
            earlier += self._array_times().get(row.number, ())
            return max((time for time in earlier if time <= start), default=shown)
        return shown

    def _array_times(self) -> dict[int, frozenset[int]]:
        if self._noted_times is None:
            self._noted_times = self._cell.notebook.read().array_times
        return self._noted_times

    def _job(
        self,
        row: Row,
        submission: Submission,
        attempt: str,
        submit_time: int,
        complexes: Complexes,
        situation: Situation,
    ) -> Job:
        state = states.state_of(row.letters)
        run = row.run_id
        task = int(row.tasks or 1) if row.task_count == 1 else 0
        # A request may be a pattern, which is a user's free text and must not become a label.
        names = dict.fromkeys(queue.partition("@")[0] for queue in row.requested_queues)
        asked = list(filter(ids.QUEUE_NAME.fullmatch, names))
        queue, hosts = next(iter(asked), None), []
        if row.queue_instance and state is not State.PENDING:
            queue, _, master = row.queue_instance.partition("@")
            hosts = list(dict.fromkeys([master, *self._hosts.get((run, row.start_time), ())]))
        request = amounts(row.requests, row.slots, len(hosts) or 1, complexes)
        reason = native_reason = None
        if state is State.PENDING:
            reason, native_reason = situation.why(row, submission, request.licences)
        else:
            situation.running_tasks[row.number] += 1
            situation.licences_held.update(request.licences)
        stdout, stderr = paths.patterns(submission, array=bool(row.tasks))
        return Job(
            cluster=self._cell.settings.name,
            job_id=ids.job_id(row.number, row.tasks),
            run_id=run,
            attempt=attempt,
            user=row.user,
            state=state,
            native_state=row.letters,
            submit_time=submit_time,
            name=row.name,
            project=row.project,
            department=row.department,
            queue=queue,
            other_queues=() if hosts else tuple(asked[1:]),
            array_id=str(row.number) if row.tasks else None,
            array_index=row.tasks,
            task_count=row.task_count,
            reason=reason,
            native_reason=native_reason,
            dependency=row.dependency,
            parents=row.parents,
            eligible_time=max(submission.not_before or 0, submit_time),
            start_time=None if state is State.PENDING else row.start_time,
            time_limit_seconds=request.time_limit_seconds,
            cpus=row.slots or None,
            memory_bytes=request.memory_bytes,
            gpus=request.gpus,
            node_count=len(hosts) or None,
            requested_cpus=row.slots or None,
            requested_memory_bytes=request.memory_bytes,
            nodes=join_hosts(hosts),
            requested_nodes=row.requests.get("hostname"),
            queue_instance=row.queue_instance,
            parallel_environment=row.parallel_environment,
            licences=request.licence_text,
            exclusive=request.exclusive,
            message=submission.errors.get(task) if "E" in row.letters else None,
            tags=submission.tags,
            command=submission.command,
            work_dir=submission.work_dir or (paths.home(row.user) if stdout else None),
            stdout_path=stdout,
            stderr_path=stderr,
            usage=None if state is State.PENDING else _usage(row, submission.usage.get(task)),
        )

    def _note_reschedules(self, runs: dict[str, Job], now: int) -> None:
        """Ends the attempts that were rescheduled, whose accounting lines may hold no times."""
        ended = [
            _requeued(before, job, now)
            for run, job in runs.items()
            if "R" in job.native_state and (before := self.runs.get(run)) and _rerun(before, job)
        ]
        if ended:
            self._cell.notebook.add(tuple((job.run_id, job.submit_time) for job in ended))
        self._requeued = [pair for pair in self._requeued if now - pair[0] < KEEP_ENDED_SECONDS]
        self._requeued += [(now, job) for job in ended]


def _usage(row: Row, detailed: Usage | None) -> Usage | None:
    if detailed is None and row.cpu_seconds is not None and row.cpu_seconds >= 0:
        return Usage(cpu_seconds=row.cpu_seconds, cpu_source=UsageSource.SCHEDULER)
    return detailed


def _rerun(before: Job, job: Job) -> bool:
    if before.start_time is None:  # then it ran between two polls, or a sibling was rescheduled
        return before.attempt != job.attempt and job.array_id is None
    if before.attempt != job.attempt:
        return True
    # With the key unchanged: an error has its own line, and a start time may settle on arrival.
    arrived = "t" in before.native_state and job.start_time is not None
    return before.start_time != job.start_time and "E" not in job.native_state and not arrived


def _requeued(before: Job, job: Job, now: int) -> Job:
    same_key = before.attempt == job.attempt
    end = max(before.start_time or 0, (job.start_time or now) if same_key else job.submit_time)
    usage = before.usage and replace(
        before.usage, memory_bytes=None, measured_seconds=before.elapsed_seconds
    )
    return replace(
        before,
        attempt=ids.side_attempt(before.run_id, before.submit_time, before.start_time)
        if same_key
        else before.attempt,
        state=State.REQUEUED,
        native_state=states.ended_text(25, 0),
        reason=None,
        native_reason=None,
        end_time=end,
        elapsed_seconds=end - before.start_time if before.start_time else None,
        usage=usage,
    )
