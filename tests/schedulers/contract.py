"""What every scheduler package must do, whatever its dialect.

Subclass `SchedulerContract` in a test module, and give it a `scheduler` fixture that reads
through the package's real path (stand-in commands, a local HTTP server or a lab). Its data must
hold a pending and a running job, and an ended one if it has accounting. A package that reads an
outside source subclasses `FaultContract` instead, which asks for four more fixtures.
"""

import io
import math
import re
from collections import Counter

import msgspec
import pytest

from jobglass.errors import NotOffered, SourceError
from jobglass.model import (
    ACTIVE_STATES,
    ENDED_STATES,
    Action,
    ClusterInfo,
    Job,
    Node,
    Request,
    State,
    Task,
)
from jobglass.model.hosts import expand_hosts
from jobglass.schedulers.protocol import Ability

YEAR_2000, YEAR_2100 = 946_684_800, 4_102_444_800
PLACEHOLDERS = {"", "-", "N/A", "n/a", "(null)", "None", "NONE", "Unknown", "None assigned"}
TIMES = ("submit_time", "eligible_time", "start_time", "end_time", "expected_start")
WORDS = ("project", "queue", "qos", "nodes", "array_id", "dependency", "work_dir", "stdout_path")
POSITIVE = ("task_count", "cpus", "memory_bytes", "node_count", "time_limit_seconds", "signal")
MAX_PAGES = 500

# How to use each ability, given a scheduler and a job.
USES = {
    Ability.NODES: lambda s, job: s.nodes(),
    Ability.QUEUES: lambda s, job: s.queues(),
    Ability.ACCOUNTING: lambda s, job: s.accounting(job.submit_time, None),
    Ability.IMPORT: lambda s, job: list(s.read_accounting_file(io.BytesIO())),
    Ability.POLLED_USAGE: lambda s, job: s.poll_usage([job]),
    Ability.PRIORITIES: lambda s, job: s.priorities(),
    Ability.SHARES: lambda s, job: s.shares(),
    Ability.LICENCES: lambda s, job: s.licences(),
    Ability.DETAILS: lambda s, job: s.details(job),
    Ability.TASKS: lambda s, job: s.tasks(job),
    Ability.TASK_DETAILS: lambda s, job: s.task_details(job, "1", lambda node, path: None),
    Ability.SCRIPT: lambda s, job: s.script(job),
    Ability.FILES: lambda s, job: s.files(job),
    Ability.REMOTE_LOGS: lambda s, job: s.remote_logs(job, "stdout"),
    Ability.DIRECTIVES: lambda s, job: s.directives(job, Request(cpus=2)),
}


def check_types(record, kind):
    """Structs do not check their own fields, and only real text survives JSON."""
    assert msgspec.json.decode(msgspec.json.encode(record), type=kind) == record


def check_job(job):
    """The rules of the data that one record can break. Property tests use it too."""
    check_values(job)
    for name in WORDS:
        assert getattr(job, name) not in PLACEHOLDERS, (name, job)
    assert "," not in (job.queue or ""), job
    assert job.nodes is None or expand_hosts(job.nodes), job


def check_values(job):
    """Those that hold even for garbled input, where any word could be a name."""
    check_types(job, Job)
    assert all((job.cluster, job.job_id, job.run_id, job.attempt, job.user, job.native_state)), job
    for name in TIMES:
        assert getattr(job, name) is None or YEAR_2000 < getattr(job, name) < YEAR_2100, (name, job)
    for name in WORDS:
        assert getattr(job, name) != "", (name, job)
    for name in POSITIVE:
        assert getattr(job, name) is None or getattr(job, name) > 0, (name, job)
    assert (job.elapsed_seconds or 0) >= 0 and (job.gpus or 0) >= 0, job
    assert job.priority is None or math.isfinite(job.priority), job
    assert job.flags == (), "flags are set by jobglass"
    assert job.queue not in job.other_queues, job

    assert (job.reason is not None) == (job.state is State.PENDING), job
    if job.state in ACTIVE_STATES:
        assert (job.end_time, job.exit_reason) == (None, None), job
    if job.state in ENDED_STATES:
        assert job.ended, job
    if job.state is State.PENDING:
        assert job.start_time is None, "a forecast belongs in expected_start"
    else:
        assert job.expected_start is None, job
    if job.state is State.COMPLETED:
        assert job.exit_reason is None, job
    if job.state is State.FAILED:
        assert job.exit_reason is not None, job
    if job.start_time and job.end_time:
        assert job.start_time <= job.end_time, job
    if usage := job.usage:
        assert usage.cpu_seconds is None or (usage.cpu_seconds >= 0 and usage.cpu_source), job
        peak = usage.peak_memory_bytes
        assert peak is None or (peak > 0 and usage.memory_source), job


def repeated(keys):
    return [key for key, count in Counter(keys).items() if count > 1]


def read_accounting(scheduler, since, cursor=None):
    pages = [scheduler.accounting(since, cursor)]
    while pages[-1].more:
        assert len(pages) < MAX_PAGES, "give the scheduler a clock near its data, or a `since`"
        pages.append(scheduler.accounting(since, pages[-1].cursor))
    return pages


class SchedulerContract:
    @pytest.fixture
    def scheduler(self):
        raise NotImplementedError("give the scheduler under test")

    @pytest.fixture
    def jobs(self, scheduler):
        return scheduler.jobs().records

    @pytest.fixture
    def running(self, jobs):
        """The job that on-demand calls ask about. Override it to choose another."""
        return next(job for job in jobs if job.state is State.RUNNING)

    @pytest.fixture
    def since(self, jobs):
        """Where accounting is read from. Override it if that is far from the scheduler's clock."""
        return min(job.submit_time for job in jobs) - 3600

    def test_describes_itself(self, scheduler):
        assert scheduler.title and scheduler.tested
        check_types(scheduler.info(), ClusterInfo)

    def test_lists_sound_jobs_each_once(self, scheduler):
        batch = scheduler.jobs()
        assert batch.rejected == []
        assert {State.PENDING, State.RUNNING} <= {job.state for job in batch.records}
        assert repeated(job.attempt for job in batch.records) == []
        for job in batch.records:
            check_job(job)

    def test_hands_back_the_same_object_for_an_unchanged_job(self, scheduler, jobs):
        before = {job.attempt: job for job in jobs}
        pending = [job for job in scheduler.jobs().records if job.state is State.PENDING]
        assert pending
        assert all(job is before[job.attempt] for job in pending if job == before.get(job.attempt))
        assert any(job is before.get(job.attempt) for job in pending)

    def test_explains_every_state_that_it_knows(self, scheduler, jobs):
        for job in jobs:
            assert job.state is State.UNKNOWN or scheduler.explain(job.native_state), job
        assert scheduler.explain("?!") is None

    def test_lists_each_node_and_queue_once(self, scheduler):
        nodes = scheduler.nodes().records if Ability.NODES in scheduler.abilities else None
        queues = scheduler.queues().records if Ability.QUEUES in scheduler.abilities else None
        assert nodes != [] and queues != []
        assert repeated(node.name for node in nodes or ()) == []
        assert repeated(queue.name for queue in queues or ()) == []
        for node in nodes or ():
            check_types(node, Node)
            assert node.reason not in PLACEHOLDERS and repeated(node.queues) == [], node

    def test_accounting_holds_ended_attempts_under_their_live_keys(self, scheduler, jobs, since):
        if Ability.ACCOUNTING not in scheduler.abilities:
            assert scheduler.lookup(jobs).records == []
            return
        pages = read_accounting(scheduler, since)
        assert [page.reached for page in pages] == sorted(page.reached for page in pages)
        ended = {job.attempt: job for page in pages for job in page.records}
        assert ended
        for page in pages:
            assert page.rejected == []
            assert repeated(job.attempt for job in page.records) == []
        for job in ended.values():
            check_job(job)
            assert job.ended and job.state not in ACTIVE_STATES, job
        keys = {(job.job_id, job.submit_time, job.end_time): key for key, job in ended.items()}
        for job in jobs:
            assert keys.get((job.job_id, job.submit_time, job.end_time), job.attempt) == job.attempt
            if twin := ended.get(job.attempt):
                assert (twin.run_id, twin.user) == (job.run_id, job.user)
        # Reading again, or on from the last cursor, finds the same attempts under the same keys.
        assert set(ended) <= {
            j.attempt for p in read_accounting(scheduler, since) for j in p.records
        }
        for page in read_accounting(scheduler, since, pages[-1].cursor):
            assert all(ended.get(job.attempt, job).job_id == job.job_id for job in page.records)

    def test_lookup_never_ends_a_running_job(self, scheduler, running):
        found = scheduler.lookup([running]).records
        assert all(job.ended and job.attempt != running.attempt for job in found)
        assert scheduler.lookup([]).records == []

    def test_says_so_where_an_ability_is_missing(self, scheduler, running):
        for ability in USES.keys() - scheduler.abilities:
            with pytest.raises(NotOffered, match=re.escape(scheduler.title)):
                USES[ability](scheduler, running)

    def test_answers_about_one_job(self, scheduler, running):
        offered = scheduler.abilities
        assert re.search(scheduler.log_pattern(running), "an unrelated line") is None
        if Ability.DETAILS in offered:
            details = scheduler.details(running)
            assert details
            assert {each.section for each in details} <= {"general", "usage", "scheduling"}
            secrets = {running.work_dir, running.command, running.stdout_path} - {None}
            assert all(each.private for each in details if each.value in secrets)
        if Ability.TASKS in offered:
            tasks = scheduler.tasks(running)
            check_types(tasks, list[Task])
            assert repeated(task.task_id for task in tasks) == []
        if Ability.SCRIPT in offered:
            assert isinstance(scheduler.script(running), bytes | None)
        if Ability.FILES in offered:
            files = scheduler.files(running)
            paths = (files.root, files.directory, files.stdout, files.stderr)
            assert all(path is None or path.startswith("/") for path in paths), files
            assert files.owner or files.root or not any(paths), "nothing bounds these reads"

    def test_writes_directives_only_for_what_changes(self, scheduler, running):
        if Ability.DIRECTIVES in scheduler.abilities:
            request = Request(cpus=2, node_memory_bytes=3 << 30, time_limit_seconds=5400)
            lines = scheduler.directives(running, request)
            assert lines and not any("\n" in line for line in lines)
            assert scheduler.directives(running, Request()) == []

    def test_offers_only_actions_that_fit(self, scheduler, jobs):
        for job in jobs:
            owner = scheduler.allowed_actions(job, admin=False)
            admin = scheduler.allowed_actions(job, admin=True)
            assert owner <= admin <= scheduler.actions, job
            assert Action.KILL not in owner
            if job.ended:
                assert admin <= {Action.REQUEUE}, job

    def test_user_commands_admit_nothing_loose(self, scheduler):
        for program, pattern in scheduler.user_commands.items():
            assert "/" not in program
            for loose in ("--help", "1; id", "$(id)", "1\n2", "../../etc/passwd"):
                assert not re.fullmatch(pattern, loose), (program, loose)


class FaultContract(SchedulerContract):
    """Each of these fixtures gives a function that spoils the live listing from then on."""

    @pytest.fixture
    def take_down(self):
        raise NotImplementedError("make the scheduler refuse to answer")

    @pytest.fixture
    def cut_off(self):
        raise NotImplementedError("end the listing in the middle of a record, with no error")

    @pytest.fixture
    def garble_one(self):
        raise NotImplementedError("make one job's record unreadable")

    @pytest.fixture
    def invent_state(self):
        raise NotImplementedError("give one job a state that nobody knows, and return its text")

    def test_an_outage_is_an_error_and_not_an_empty_queue(self, scheduler, jobs, take_down):
        take_down()
        with pytest.raises(SourceError):
            scheduler.jobs()

    def test_a_listing_cut_short_is_an_error(self, scheduler, jobs, cut_off):
        cut_off()
        with pytest.raises(SourceError):
            scheduler.jobs()

    def test_one_bad_record_costs_one_record(self, scheduler, jobs, garble_one):
        garble_one()
        batch = scheduler.jobs()
        assert len(batch.rejected) == 1 and batch.rejected[0].why
        assert len(batch.records) == len(jobs) - 1

    def test_an_unfamiliar_state_is_unknown_and_keeps_its_text(self, scheduler, jobs, invent_state):
        text = invent_state()
        after = scheduler.jobs().records
        assert len(after) == len(jobs)
        (job,) = [job for job in after if job.native_state == text]
        assert job.state is State.UNKNOWN
        check_job(job)
