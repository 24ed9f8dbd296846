"""The Slurm package against the real thing."""

import io
import re
from pathlib import Path

import pytest

from jobglass.errors import SourceError
from jobglass.model import Action, Reason, Request, State
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.slurm import Slurm
from tests.schedulers.contract import SchedulerContract
from tests.support import wait_for

pytestmark = pytest.mark.lab


@pytest.fixture
def slurm(slurm_lab, tmp_path):
    def as_user(user, argv, env):
        pattern = Slurm.user_commands[Path(argv[0]).name]
        assert re.fullmatch(pattern, " ".join(argv[1:])), "the helper would refuse this"
        return slurm_lab.as_user(user, argv)

    return Slurm(Context(slurm_lab.cluster(), tmp_path, as_user=as_user))


@pytest.fixture
def submit(slurm_lab):
    """Submits jobs as labuser1, and cancels them after the test."""
    ids = []

    def submit(body, *options):
        ids.append(slurm_lab.submit(body, *options))
        return ids[-1]

    yield submit
    slurm_lab.run("scancel", *ids)


def live(slurm, run_id, state=None):
    def look():
        job = next(job for job in slurm.jobs().records if job.run_id == run_id)
        return job if state in (None, job.state) else None

    return wait_for(look, what=f"job {run_id} to be {state}")


class TestContract(SchedulerContract):
    @pytest.fixture
    def scheduler(self, slurm_lab, slurm):
        slurm_lab.settle("exit3")
        return slurm

    @pytest.fixture
    def running(self, slurm_lab, slurm):
        return live(slurm, slurm_lab.truth["idle"].job_id)


def test_the_controller_takes_every_field_that_is_asked_for(slurm_lab, slurm):
    job = live(slurm, slurm_lab.truth["gpu"].job_id, State.RUNNING)
    details = {each.name: each.value for each in slurm.details(job)}
    assert details["BatchHost"] == "n2" and "Some details are missing" not in details
    for batch in (slurm.priorities(), slurm.shares(), slurm.licences()):
        assert batch.records and not batch.rejected


def test_log_paths_are_those_that_slurm_writes_to(slurm, submit):
    patterns = ("%x-%5j-%N-%u.%%", "%A_%a-%n-%t-%J.out", "plain\\%j-%j.out", "%j.%s")
    ids = [submit("echo $SLURM_JOB_ID", "-J", "a b|%j", "-o", pattern) for pattern in patterns]
    for run_id in ids:
        path = slurm.files(live(slurm, run_id, State.COMPLETED)).stdout
        assert Path(path).read_text() == f"{run_id}\n"


def test_raw_bytes_in_a_name_cost_nothing(slurm, submit):
    run_id = submit("true", "--hold", "-J", "\na\x1f\x1e\udcff|\n", "--comment", "\n1|2\n")
    job = live(slurm, run_id)
    assert (job.name, job.tags) == ("\na\x1f\x1e\ufffd|\n", "\n1|2\n")
    assert slurm.script(job) == b"#!/bin/bash\ntrue\n"


def test_sbatch_takes_the_directives(slurm_lab, slurm, submit):
    request = Request(cpus=3, node_memory_bytes=300 << 20, gpus=0, time_limit_seconds=90_000)
    lines = slurm.directives(live(slurm, slurm_lab.truth["idle"].job_id), request)
    job = live(slurm, submit("\n".join(lines), "--hold"))
    assert (job.cpus, job.memory_bytes, job.gpus) == (3, 300 << 20, 0)
    assert job.time_limit_seconds == 90_000


def test_sstat_as_the_owner(slurm_lab, slurm):
    job = live(slurm, slurm_lab.truth["mem-live"].job_id, State.RUNNING)

    def memory():
        usage = slurm.poll_usage([job]).get(job.attempt)
        return usage and usage.memory_bytes == pytest.approx(200 << 20, rel=0.05)

    assert wait_for(memory)


def test_saved_output_gives_what_polling_gives(slurm_lab, slurm):
    labels = ("exit3", "name-pipe", "name-newline", "name-unicode", "steps", "het")
    slurm_lab.settle(*labels)
    ids = ",".join(slurm_lab.truth[label].job_id for label in labels)
    saved = slurm_lab.run("sacct", "-a", "-D", "-P", "--noconvert", "-j", ids, "-o", "ALL")
    jobs = list(slurm.read_accounting_file(io.BytesIO(saved.encode())))
    assert len(jobs) == len(labels) + 1

    def facts(job):
        return job.attempt, job.name, job.exit_code, job.usage and job.usage.peak_memory_bytes

    assert list(map(facts, jobs)) == list(map(facts, slurm.lookup(jobs).records))


def test_control_of_a_waiting_job(slurm, submit):
    first, second = (submit("true", "--licenses=solver:1") for _ in range(2))

    def act(action, argument=None, user="labuser1"):
        job = live(slurm, second)
        assert action in slurm.allowed_actions(job, admin=user == "labadmin")
        assert second in slurm.control(job, action, argument, user)
        return live(slurm, second)

    assert act(Action.HOLD).reason is Reason.HELD
    assert act(Action.RELEASE).priority > 0
    assert act(Action.MOVE_DOWN).priority < live(slurm, first).priority
    assert act(Action.MOVE_UP, user="labadmin").priority > live(slurm, first).priority
    assert act(Action.SWITCH_QUEUE, "short").queue == "short"
    with pytest.raises(SourceError, match=r"refused.*partition"):
        act(Action.SWITCH_QUEUE, "nowhere")
    with pytest.raises(SourceError, match=r"refused.*denied"):
        act(Action.CANCEL, user="labuser2")
    job = act(Action.CANCEL)
    assert (job.state, job.start_time) == (State.CANCELLED, None)


def test_control_of_a_running_job(slurm, submit):
    body = "trap 'echo caught' USR1; echo ready; while :; do sleep 1; done"
    run_id, other = submit(body), submit("sleep 300", "--requeue")
    job = live(slurm, run_id, State.RUNNING)
    log = Path(slurm.files(job).stdout)
    wait_for(lambda: log.exists() and "ready" in log.read_text())
    slurm.control(job, Action.SIGNAL, "sigusr1", "labuser1")
    wait_for(lambda: "caught" in log.read_text())
    with pytest.raises(SourceError, match="refused"):
        slurm.control(job, Action.SUSPEND, None, "labuser1")
    slurm.control(job, Action.SUSPEND, None, "labadmin")
    assert live(slurm, run_id).state is State.SUSPENDED
    slurm.control(job, Action.RESUME, None, "labadmin")
    slurm.control(job, Action.KILL, None, "labadmin")
    assert wait_for(lambda: live(slurm, run_id).ended)

    earlier = live(slurm, other, State.RUNNING)
    slurm.control(earlier, Action.REQUEUE, None, "labuser1")
    assert live(slurm, other, State.PENDING).attempt != earlier.attempt
    (closed,) = wait_for(lambda: slurm.lookup([earlier]).records)
    assert closed.state is State.REQUEUED


def test_acting_on_a_range_spares_the_running_task(slurm, submit):
    run_id = submit("sleep 300", "--array=1-9:2%1")

    def running():
        return [j for j in slurm.jobs().records if j.array_id == run_id and j.state == "running"]

    (task,) = wait_for(running)
    waiting = live(slurm, run_id)
    assert waiting.task_count == 4
    for action in (Action.HOLD, Action.RELEASE, Action.MOVE_DOWN, Action.CANCEL):
        slurm.control(waiting, action, None, "labuser1")
    assert [job.attempt for job in running()] == [task.attempt]
    assert live(slurm, run_id).ended


def test_a_held_task_is_not_folded_into_its_range(slurm_lab, slurm, submit):
    run_id = submit("true", "--array=1-9", "--begin=now+1day")
    slurm_lab.run("scontrol", "hold", f"{run_id}_5")

    def reasons():
        return {(j.task_count, j.reason) for j in slurm.jobs().records if j.array_id == run_id}

    # Slurm gives the range its reason in the next scheduling pass.
    wait_for(lambda: (8, "other") not in reasons(), 90)
    assert reasons() == {(1, "held"), (8, "begin_time")}
