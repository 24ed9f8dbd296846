"""A scheduler or a clock that misbehaves, met by one real server that must outlast them all."""

import psutil
import pytest

from tests.faults.rig import MAX_RECORDS, REPLAY, Rig
from tests.support import wait_for

MIB = 1 << 20
# The stand-in, up to where it would print. It has `rows`, `layout` and `output`.
PREPARED = REPLAY.rpartition("sys.stdout")[0] + "write = sys.stdout.buffer.write\n"
HANGS = """
import subprocess
child = subprocess.Popen(["sleep", "120"])  # as a site's wrapper script has
with open(sys.argv[0] + ".pids", "a") as file:
    print(os.getpid(), child.pid, file=file)
write(output[:500])
sys.stdout.flush()
child.wait()
"""
# Each call makes up other jobs, so that keeping any of them would show.
FLOODS_WITH_JOBS = """
import itertools
line = "".join(rows[0][name] + end for name, end in layout).partition("|")[2]
for number in itertools.count(os.getpid() % 9000 * 100_000):
    write(f"{number}|{line}\\n".encode())
"""
FLOODS_WITH_BAD_RECORDS = "while True: write(f'x{layout[-1][1] * 30}\\n'.encode() * 1000)"
FLOODS_WITH_NOISE = "while True: write(b'noise\\n' * 100_000)"
TOO_MANY = f"printed over {MAX_RECORDS:,} records"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("faults")) as rig:
        yield rig


@pytest.fixture
def rig(running):
    """Whatever a test does, no job changes, nothing is left behind, and every source recovers."""
    jobs, files = running.jobs(), running.open_files()
    assert {"pending", "running", "failed"} <= {state for _, state, _ in jobs[0]}
    yield running
    try:
        assert running.jobs() == jobs
    finally:
        commands = set(running.family()) - running.lasting
        running.mend()
    running.polls("queue", 1)
    assert running.jobs() == jobs
    wait_for(lambda: not any(process.is_running() for process in commands), what="no zombie")
    wait_for(lambda: running.open_files() <= files + 4, what="pipes to be closed")
    assert all(process.is_running() for process in running.lasting)
    assert "Traceback" not in running.server.log


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE  # init's to reap
    except psutil.NoSuchProcess:
        return False


def test_a_hung_scheduler_is_ended_with_its_children_and_the_last_listing_stays(rig):
    for program in ("squeue", "sinfo", "sacct"):
        rig.slurm.script(program, PREPARED + HANGS, when="-O |--delimiter")
    for source in ("queue", "nodes", "accounting"):
        rig.fails(source, "did not answer within 2 s")
    assert rig.metric("jobglass_source_up", source="queue") == 0
    last = rig.metric("jobglass_source_last_success_timestamp_seconds", source="queue")
    with open(f"{rig.slurm.bin_dir}/squeue.pids") as file:  # noqa: PTH123
        command, its_child = map(int, file.readline().split())
    wait_for(lambda: not psutil.pid_exists(command) and not alive(its_child))
    rig.polls("queue", 1)
    assert len(rig.family()) <= 2 + 3 * 2, "one call at a time for each source"
    assert rig.metric("jobglass_source_last_success_timestamp_seconds", source="queue") == last


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("write(output[:-30])", "ended in the middle of a record"),
        ("write(output[:30])", "ended in the middle of a record"),
        ("write(output.splitlines(True)[0]); sys.stdout.flush(); os.kill(os.getpid(), 9)", "-9"),
        ("sys.stderr.write('slurm_load_jobs error: Socket timed out')", "Socket timed out"),
        ("write(f'x{layout[-1][1]}\\n'.encode() * 50)", "no record of the queue is readable"),
    ],
    ids=["last record", "first record", "killed between records", "exit 0", "all garbled"],
)
def test_part_of_a_listing_is_not_taken_for_the_whole(rig, ending, message):
    rig.slurm.script("squeue", PREPARED + ending)
    rig.fails("queue", message)


@pytest.mark.parametrize(
    ("program", "source", "flood", "message"),
    [
        ("squeue", "queue", FLOODS_WITH_JOBS, TOO_MANY),
        ("squeue", "queue", FLOODS_WITH_BAD_RECORDS, TOO_MANY),
        ("squeue", "queue", FLOODS_WITH_NOISE, "a record of over 16 MiB"),
        ("sinfo", "nodes", FLOODS_WITH_BAD_RECORDS, TOO_MANY),
        ("sacct", "accounting", FLOODS_WITH_BAD_RECORDS, TOO_MANY),
    ],
    ids=["jobs", "bad jobs", "noise", "bad nodes", "bad accounting"],
)
def test_an_endless_reply_is_refused_and_nothing_of_it_is_kept(
    rig, program, source, flood, message
):
    before = rig.memory()
    rig.slurm.script(program, PREPARED + flood, when="-O |--delimiter")
    rig.fails(source, message)
    rig.polls(source, 8 if flood is FLOODS_WITH_JOBS else 2)
    # The allocator may hold on to what one call needed, and noise is read in 16 MiB pieces.
    allowed = (100 if flood is FLOODS_WITH_NOISE else 30) * MIB
    wait_for(lambda: rig.memory() - before < allowed, 5, what="memory to be given back")


@pytest.mark.parametrize("seconds", [-3600, -400 * 86400, 6 * 3600])
def test_a_clock_step_neither_stops_the_polls_nor_ends_a_job(rig, seconds):
    def polled_at():
        return rig.metric("jobglass_source_last_success_timestamp_seconds", source="queue")

    before = polled_at()
    rig.step_clock(seconds)
    wait_for(lambda: abs(polled_at() - before - seconds) < 600)
    rig.polls("accounting", 5)
    assert all(row["up"] for row in rig.server.rows("/health"))
    assert all((row["wait_seconds"] or 0) >= 0 for row in rig.server.rows("/jobs"))
    rig.step_clock(0)
    wait_for(lambda: abs(polled_at() - before) < 600)
