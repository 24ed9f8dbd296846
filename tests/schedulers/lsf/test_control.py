import re

import pytest
from msgspec.structs import replace

from jobglass.errors import SourceError
from jobglass.model import Action
from jobglass.schedulers.lsf import Lsf, control
from tests.schedulers.lsf.standin import by_id, stamp
from tests.support import NOW

ENDS = {"stat": "EXIT", "finish_time": stamp(NOW)}
WAITS = {"stat": "PEND"}
STARTS = {"stat": "RUN", "start_time": stamp(NOW)}
CASES = [
    (Action.CANCEL, None, "bkill 102[2]", ENDS),
    (Action.KILL, None, "bkill -r 101", ENDS),
    (Action.SIGNAL, "USR1", "bkill -s USR1 101", "is being signaled"),
    (Action.SUSPEND, None, "bstop 101", {"stat": "USUSP"}),
    (Action.RESUME, None, "bresume 107", {"stat": "SSUSP"}),
    (Action.HOLD, None, "bstop 103", {"stat": "PSUSP"}),
    (Action.RELEASE, None, "bresume 106", WAITS),
    (Action.REQUEUE, None, "brequeue 101", WAITS),
    (Action.REQUEUE, None, "brequeue -e 108", WAITS),
    (Action.REQUEUE, None, "brequeue -d 109", WAITS),
    (Action.MOVE_UP, None, "btop 103", "has been moved to position 1 from top."),
    (Action.MOVE_DOWN, None, "bbot 103", "has been moved to position 1 from bottom."),
    (Action.SWITCH_QUEUE, "night", "bswitch night 101", {"queue": "night"}),
    (Action.RUN_NOW, "n1", "brun -m n1 103", STARTS),
]


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(control, "CONFIRM_PAUSES", (0,))


@pytest.mark.parametrize(("action", "argument", "command", "effect"), CASES)
def test_an_action_counts_only_once_it_has_had_its_effect(
    farm, lsf, action, argument, command, effect
):
    program, *arguments = command.split()
    job = by_id(lsf)[arguments[-1]]
    assert action in lsf.allowed_actions(job, admin=True)
    farm.acts(program, "was looked at")
    with pytest.raises(SourceError, match="no effect"):
        lsf.control(job, action, argument, "ada")
    if isinstance(effect, str):
        farm.acts(program, effect)
    else:
        farm.acts(program, "is being changed", **effect)
    assert lsf.control(job, action, argument, "ada").startswith(f"Job {job.job_id} ")
    assert farm.commands.calls(program)[-1].arguments == arguments
    assert re.fullmatch(Lsf.user_commands[program], " ".join(arguments))


def test_a_job_that_is_slow_to_die_is_not_called_cancelled(farm, lsf):
    farm.acts("bkill", "is being terminated")
    assert "has not yet" in lsf.control(by_id(lsf)["101"], Action.CANCEL, None, "ada")


def test_a_zombie_that_stays_one_was_not_removed(farm, lsf):
    farm.change(101, stat="ZOMBI")
    farm.acts("bkill", "is being terminated")
    with pytest.raises(SourceError, match="no effect"):
        lsf.control(by_id(lsf)["101"], Action.KILL, None, "ada")


def test_a_refusal_is_passed_on(farm, lsf):
    farm.commands.add("bkill", stderr="Job <101>: User permission denied", code=255)
    with pytest.raises(SourceError, match="permission denied"):
        lsf.control(by_id(lsf)["101"], Action.CANCEL, None, "bob")


def test_nothing_is_sent_for_a_job_that_has_moved_on(farm, lsf):
    jobs = by_id(lsf)
    farm.acts("bstop", "is being stopped")
    farm.change(103, **STARTS)
    farm.change(104, submit_time=stamp(NOW))
    for job_id, cause in (("103", "is now RUN"), ("104", "no longer has")):
        with pytest.raises(SourceError, match=cause):
            lsf.control(jobs[job_id], Action.HOLD, None, "ada")
    assert farm.commands.calls("bstop") == []


@pytest.mark.parametrize("job_id", ["0", "00", "", "0[1]", "5[0]", "5 0", "-u all"])
def test_an_id_that_could_mean_every_job_is_never_sent(farm, lsf, job_id):
    job = replace(by_id(lsf)["101"], job_id=job_id)
    calls = len(farm.commands.calls())
    with pytest.raises(SourceError, match="does not name one"):
        lsf.control(job, Action.CANCEL, None, "ada")
    assert lsf.script(job) == b"./mesh --fine\n"
    assert len(farm.commands.calls()) == calls
    for pattern in Lsf.user_commands.values():
        for options in ("", "-r ", "-s KILL ", "-m n1 ", "night ", "-script "):
            assert not re.fullmatch(pattern, options + job_id)


@pytest.mark.parametrize("argument", [None, "0", "-u all", "a b"])
def test_arguments_are_checked(lsf, argument):
    job = by_id(lsf)["103"]
    for action in (Action.SIGNAL, Action.SWITCH_QUEUE):
        with pytest.raises(SourceError, match="give the name"):
            lsf.control(job, action, argument, "ada")


def test_only_admins_force_a_start_or_an_end(lsf):
    job = by_id(lsf)["103"]
    extra = lsf.allowed_actions(job, admin=True) - lsf.allowed_actions(job, admin=False)
    assert extra == {Action.KILL, Action.RUN_NOW}
