import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from jobglass.errors import SourceError
from jobglass.model import ExitReason, Request, State
from jobglass.schedulers.simulated import folders
from tests.schedulers.contract import read_accounting
from tests.support import NOW


@pytest.fixture
def ended(sim):
    return [job for page in read_accounting(sim, NOW - 2 * 86400) for job in page.records]


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        (ExitReason.TIMEOUT, "time limit"),
        (ExitReason.OUT_OF_MEMORY, "out of memory"),
        (ExitReason.SIGNAL, "core dumped"),
        (ExitReason.PREEMPTED, "preempted"),
        (ExitReason.ERROR, "(?i)error|not found"),
    ],
)
def test_stderr_ends_with_the_cause(sim, ended, reason, words):
    job = next(job for job in ended if job.exit_reason is reason)
    assert re.search(words, Path(sim.files(job).stderr).read_text().splitlines()[-1])


def test_a_running_jobs_output_only_grows(sim, clock, tmp_path):
    job = next(job for job in sim.jobs().records if job.name == "global-ensemble" and job.nodes)
    files = sim.files(job)
    assert files.owner is None and Path(files.root).is_relative_to(tmp_path)
    before = Path(files.stdout).read_text()
    clock.now += 300
    after = Path(sim.files(job).stdout).read_text()
    assert after.startswith(before) and after != before


def test_a_waiting_job_has_a_script_and_no_log(sim):
    for job in [job for job in sim.jobs().records if job.state is State.PENDING][:5]:
        assert not Path(sim.files(job).stdout).exists()
        assert f"#SIM --name={job.name}\n".encode() in sim.script(job)
        assert sim.tasks(job) == []


def test_only_the_latest_folders_are_kept(sim, ended, monkeypatch):
    monkeypatch.setattr(folders, "MAX_FOLDERS", 3)
    made = [Path(sim.files(job).directory) for job in ended[:8]]
    assert len(list(made[0].parent.iterdir())) == 3
    assert (Path(sim.files(ended[0]).directory) / "input/sample.dat").exists()


def test_the_managers_log_has_the_lines_of_an_old_job(sim, ended):
    job, path = next(job for job in ended if job.nodes), Path(sim.info().manager_log)
    pattern = sim.log_pattern(job)
    lines = [line for line in path.read_text().splitlines() if re.search(pattern, line)]
    assert [re.search("submitted|started|ended", line)[0] for line in lines] == [
        "submitted",
        "started",
        "ended",
    ]


def test_a_job_from_another_simulation_is_unknown(sim, ended):
    for attempt in ("1.2.3", "../../etc", "1.99999.3", ""):
        with pytest.raises(SourceError, match="no longer knows"):
            sim.files(replace(ended[0], attempt=attempt))


def test_directives(sim, ended):
    request = Request(cpus=2, node_memory_bytes=1536 << 20, gpus=0, time_limit_seconds=5400)
    assert sim.directives(ended[0], request) == [
        "#SIM --cpus=2",
        "#SIM --memory-per-node=1536M",
        "#SIM --gpus=0",
        "#SIM --time=01:30:00",
    ]


def test_task_counts_are_those_of_the_listed_steps(simulate):
    sim = simulate(kind="tickets")
    ended = [job for page in read_accounting(sim, NOW - 86400) for job in page.records]
    counted = [job for job in (*ended, *sim.jobs().records) if job.tasks]
    assert len(counted) > 100
    for job in counted:
        states = [step.state for step in sim.tasks(job)]
        assert job.tasks.total == len(states)
        assert job.tasks.finished == states.count(State.COMPLETED)
        assert job.tasks.failed == states.count(State.FAILED)
