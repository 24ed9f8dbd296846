import re

import pytest

from jobglass.errors import NotOffered, SourceError
from jobglass.model import Action
from jobglass.schedulers.gridengine import GridEngine, control
from tests.schedulers.gridengine.cell import T, detail, row


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(control, "CONFIRM_PAUSES", (0,))


def act(cell, before, after, action, argument=None, user="ada", code=0):
    """Runs an action whose command, whatever it is, turns the queue from `before` to `after`."""
    cell.show(before, details=[detail()])
    (job,) = cell.jobs().values()
    done = cell.folder / "done"
    for program in control.USER_COMMANDS:
        source = f"open({str(done)!r}, 'w'); print('its answer'); raise SystemExit({code})"
        cell.commands.script(program, source)
    rows = f"{after!r} if os.path.exists({str(done)!r}) else {before!r}"
    cell.commands.script("qstat", f"import os; print('<job_info>', {rows}, '</job_info>')")
    return cell.scheduler.control(job, Action(action), argument, user)


def sent(cell):
    calls = [call for call in cell.commands.calls() if call.name in control.USER_COMMANDS]
    for call in calls:
        assert re.fullmatch(GridEngine.user_commands[call.name], " ".join(call.arguments))
    return [" ".join([call.name, *call.arguments]) for call in calls]


@pytest.mark.parametrize(
    ("action", "before", "after", "command"),
    [
        ("cancel", row(1, "r"), row(1, "dr"), "qdel 1"),
        ("cancel", row(tasks="4-6:1,9"), row(tasks="11"), "qdel 1.4-6:1 1.9"),
        ("kill", row(1, "dr"), "", "qdel -f 1"),
        ("requeue", row(1, "r"), row(1, "Rq", T + 9), "qmod -rj 1"),
        ("requeue", row(1, "Eqw"), row(), "qmod -cj 1"),
        ("move_down", row(JB_priority=-1000), row(JB_priority=-1023), "qalter -p -1023 1"),
        ("switch_queue", row(), row(hard_req_queue="long.q"), "qalter -q long.q 1"),
    ],
    ids=range(7),
)
def test_an_effect_counts_whatever_the_exit_code(cell, action, before, after, command):
    assert act(cell, before, after, action, "long.q", code=1).startswith("Job 1")
    assert sent(cell) == [command]


def test_no_effect_is_a_failure_whatever_the_exit_code(cell):
    with pytest.raises(SourceError, match="qmod had no effect: its answer"):
        act(cell, row(1, "Rr"), row(1, "Rr"), "requeue")


def test_an_admin_releases_each_kind_of_hold_in_turn(cell):
    with pytest.raises(SourceError):
        act(cell, row(1, "hqw"), row(1, "hqw"), "release", user="boss")
    assert sent(cell) == ["qrls 1", "qrls -h o 1", "qrls -h s 1"]


def test_what_is_refused_reaches_no_command(cell):
    job = cell.jobs()["16"]
    with pytest.raises(SourceError, match="name of a queue"):
        cell.scheduler.control(job, Action.SWITCH_QUEUE, "-o /etc/passwd", "geuser2")
    with pytest.raises(NotOffered, match="Grid Engine"):
        cell.scheduler.control(job, Action.SIGNAL, "USR1", "geuser2")
    cell.show(row(16))  # another user's
    with pytest.raises(SourceError, match="no longer in the queue"):
        cell.scheduler.control(job, Action.CANCEL, None, "geuser2")
    assert sent(cell) == []


@pytest.mark.parametrize(
    "command", ["qdel all", "qdel *", "qdel -u ada", "qdel 1,2", "qmod -sq all.q", "qalter -o x 1"]
)
def test_the_helper_admits_only_numbered_jobs(command):
    program, _, arguments = command.partition(" ")
    assert not re.fullmatch(GridEngine.user_commands[program], arguments)


def test_allowed_actions(cell):
    jobs = cell.jobs()
    waiting = {"cancel", "move_down", "switch_queue"}
    expected = {
        "2": {"cancel", "suspend", "requeue"},
        "10": {"cancel", "resume", "requeue"},
        "7": waiting | {"release"},
        "8": waiting,
        "11": waiting | {"hold", "requeue"},
    }
    assert {
        id: cell.scheduler.allowed_actions(jobs[id], admin=False) for id in expected
    } == expected
