import re

import pytest

from jobglass.errors import SourceError
from jobglass.model import Reason, State
from tests.schedulers.contract import check_job
from tests.schedulers.gridengine.cell import SUBMITTED, T, detail, recorded, request, row, tags

MIB = 1 << 20
RUNNING = ("r", "running", None)


def test_the_recorded_workload(cell):
    jobs = cell.jobs()
    assert {id: (job.native_state, job.state, job.reason) for id, job in jobs.items()} == {
        **dict.fromkeys(["2", "3", "9.5", "9.7", "13", "14", "20", "21", "22"], RUNNING),
        "12": ("Rr", "running", None),
        "10": ("s", "suspended", None),
        "18": ("S", "suspended", None),
        "19": ("T", "suspended", None),
        "7": ("hqw", "pending", "held"),
        "8": ("hqw", "pending", "dependency"),
        "9.9": ("qw", "pending", "limit"),
        "11": ("Eqw", "pending", "error"),
        "15": ("qw", "pending", "licence"),
        "16": ("qw", "pending", "resources"),
        "17": ("qw", "pending", "begin_time"),
    }
    idle, memory, parallel = jobs["2"], jobs["3"], jobs["13"]
    assert (idle.user, idle.project, idle.department) == ("geuser2", "genomics", "biology")
    assert (idle.run_id, idle.submit_time, idle.time_limit_seconds) == ("2.1", SUBMITTED, 2400)
    assert (idle.queue, idle.nodes, idle.queue_instance) == (
        "all.q",
        "localhost",
        "all.q@localhost",
    )
    assert idle.elapsed_seconds == cell.now - idle.start_time
    assert memory.memory_bytes == 512 * MIB and memory.usage.memory_is_upper_bound
    assert 200 * MIB < memory.usage.peak_memory_bytes < 230 * MIB
    assert (parallel.cpus, parallel.node_count, parallel.parallel_environment) == (2, 1, "smp")
    assert parallel.usage.memory_bytes > 15_000_000  # the script's 11 MB and its task's 6
    assert (jobs["9.5"].array_id, jobs["9.5"].array_index, jobs["9.5"].run_id) == ("9", "5", "9.5")
    assert (jobs["8"].dependency, jobs["8"].parents) == ("-hold_jid 2", ("2",))
    assert jobs["7"].priority is None and jobs["16"].priority > 0
    assert jobs["14"].licences == "licence:2"
    assert "can't open output file" in jobs["11"].message
    assert jobs["17"].eligible_time > SUBMITTED + 80000
    assert jobs["20"].name == 'a<b>&"c"|d;e,f=g' and jobs["21"].tags == "tag=x<y"
    assert jobs["22"].usage.peak_memory_bytes  # its variables hold raw bytes


def test_only_drifting_fields_changed_so_the_object_is_kept(cell):
    before = cell.jobs()
    changed = re.sub(rb"<JAT_prio>[^<]*", b"<JAT_prio>0.12300", recorded("qstat.xml"))
    cell.commands.add("qstat", changed, when="-ext")
    elapsed = before["2"].elapsed_seconds
    cell.now += 30
    after = cell.jobs()
    assert all(after[id] is job for id, job in before.items())
    assert (after["2"].priority, after["2"].elapsed_seconds) == (0.123, elapsed + 30)


def test_invalid_xml_in_one_job_costs_only_its_details(cell):
    broken = recorded("qstat-j.xml").replace(b">mem200<", b">a & b<")
    before = cell.jobs()
    cell.commands.add("qstat", broken, when="-j ")
    batch = cell.start().jobs()
    after = {job.job_id: job for job in batch.records}
    assert ["details of job 3" in bad.why for bad in batch.rejected] == [True]
    damaged = after.pop("3")
    assert (damaged.attempt, damaged.work_dir) == (before.pop("3").attempt, None)
    assert damaged.usage.cpu_seconds is not None
    assert after == before


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (b"<comunication_error><AN_text>unable to contact qmaster</AN_text>", "unable to contact"),
        (recorded("qstat-j.xml")[:50000], "cut short"),
        (b"", "no reply"),
    ],
    ids=["down", "cut", "empty"],
)
def test_details_fail_with_exit_code_0(cell, reply, cause):
    cell.commands.add("qstat", reply, when="-j ")
    with pytest.raises(SourceError, match=cause):
        cell.jobs()


def test_an_empty_queue(cell):
    cell.show()
    cell.commands.add("qstat", recorded("qstat-j-unknown.xml"), when="-j ")
    assert cell.jobs() == {}


def test_ranges_count_by_arithmetic_and_keep_their_keys(cell):
    held = [row(5, "hqw", tasks="7,8"), row(5, "hqw", tasks="20-21:1")]
    cell.show(row(5, tasks="1-4:1,10,100-2000000:2"), *held, details=[detail(5)])
    before = list(cell.jobs().values())
    assert [job.task_count for job in before] == [999_956, 2, 2]
    cell.show(row(5, tasks="102-2000000:2"), *held, details=[detail(5)])
    assert [job.attempt for job in cell.jobs().values()] == [job.attempt for job in before]


def test_a_job_that_ends_between_the_two_commands_gets_no_false_key(cell):
    cell.show(row(1, "r", T + 5))
    assert cell.jobs() == {}
    assert cell.jobs()["1"].state is State.RUNNING  # still there, so its details are withheld


@pytest.mark.parametrize("fraction", [".092", ".421951"])
def test_later_editions_rows(cell, fraction):
    when = f"2023-11-14T22:13:20{fraction}"
    usage = "".join(
        f"<element>{tags(UA_name=name, UA_value=value)}</element>"
        for name, value in {"cpu": 7, "maxvmem": 900, "rss": 40, "maxrss": 50}.items()
    )
    task = f"<element>{tags(JAT_task_number=1, JAT_scaled_usage_list=usage)}</element>"
    cell.show(
        row(1, "r", JAT_start_time=when, jclass_name=""),
        row(2, JB_submission_time=None, JAT_submission_time=when),
        details=[detail(1, f"{T}{fraction[1:]}", JB_ja_tasks=task)],
    )
    running, pending = cell.jobs().values()
    assert running.submit_time == running.start_time == pending.submit_time == T
    assert (running.usage.peak_memory_bytes, running.usage.memory_is_upper_bound) == (50, False)


def test_a_parallel_job_over_hosts_and_what_it_holds_on_each(cell):
    definitions = "h_vmem h_vmem MEMORY <= YES YES 0 0\ngpu gpu INT <= YES HOST 0 0\n"
    cell.commands.add("qconf", definitions, when="-sc$")
    cell.show(row(1, "r", slots=6, more=request(h_vmem="2G", gpu=2)), details=[detail()])
    instances = "".join(
        f"<Queue-List>{tags(name=f'all.q@{host}', slots_total=8, slots_used=slots)}"
        f'<resource name="gpu" type="hc">1</resource>{row(1, "r", slots=slots)}</Queue-List>'
        for host, slots in (("n0", 3), ("n1", 3))
    )
    cell.commands.add("qstat", f"<job_info>{instances}</job_info>", when="-[fF] ")
    job = cell.jobs()["1"]
    assert (job.nodes, job.node_count, job.memory_bytes, job.gpus) == ("n1,n0", 2, 12 << 30, 4)
    cell.jobs()
    assert sum("-f" in call.arguments for call in cell.commands.calls("qstat")) == 1
    nodes = cell.scheduler.nodes().records
    assert {(n.memory_allocated_bytes, n.gpus, n.gpus_allocated) for n in nodes} == {
        (6 << 30, 3, 2)
    }


def said(text, job=1):
    numbers = tags(MES_job_number_list=f"<x>{tags(ULNG_value=job)}</x>") if job else ""
    message = f"<element>{numbers}{tags(MES_message=text)}</element>"
    return message if job else f"<SME_global_message_list>{message}</SME_global_message_list>"


THROTTLED = "not all array tasks may be started due to 'max_aj_instances'"
DROPPED = 'queue instance "big.q@n1" dropped because it is '


@pytest.mark.parametrize(
    ("waiting", "messages", "reason"),
    [
        (row(), said('cannot run because it exceeds limit "ada/////" in rule "a/1"'), "limit"),
        (row(), said('cannot run at host "n1" because it offers only hc:h_vmem=1G'), "resources"),
        (row(), said("Job is in hold state"), "other"),  # said of another range
        (row(state="hqw", predecessor_jobs=9), said("Job is in hold state"), "held"),
        (row(state="hqw", ad_predecessor_jobs=9), "", "dependency"),
        (row(more=request(licence=1)), "", "licence"),
        (row(hard_req_queue="big.q"), said(DROPPED + "disabled", None), "unavailable"),
        (row(hard_req_queue="all.q"), said(DROPPED + "disabled", None), "other"),
        (row(), said(DROPPED + "full", None), "resources"),
        (row(), said(THROTTLED) + said(DROPPED + "full", None), "resources"),
    ],
    ids=range(10),
)
def test_reasons(cell, waiting, messages, reason):
    holder = row(2, "r", more=request(licence=2))
    cell.show(waiting, holder, details=[detail(1), detail(2)], messages=messages)
    job = cell.jobs()["1"]
    check_job(job)
    assert job.reason is Reason(reason)


def test_the_cells_limit_on_an_array(cell):
    rows = row(1, "r", tasks=1), row(tasks="2-9:1")
    cell.show(*rows, details=[detail()], messages=said(THROTTLED))
    assert cell.jobs()["1.2-9:1"].reason is Reason.LIMIT


def test_a_pattern_is_not_a_queue(cell):
    wanted = "".join(tags(hard_req_queue=q) for q in ("a*", "long.q@@big", "long.q@n1", "b.q"))
    cell.show(row(more=wanted), details=[detail()])
    job = cell.jobs()["1"]
    assert (job.queue, job.other_queues) == ("long.q", ("b.q",))
