"""The JOB_FINISH lines of lsb.acct."""

import csv
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from jobglass.model import Job, Rejected, State, Usage, UsageSource
from jobglass.model.hosts import join_hosts
from jobglass.schedulers.lsf import ids, states, values
from jobglass.schedulers.lsf.requirements import reserved
from jobglass.settings import ClusterSettings

FINISH = '"JOB_FINISH"'
MAX_ELEMENTS = 1_000_000  # in one line that stands for many elements of an array
_EXIT, _DONE = 0x20, 0x40
_EXCLUSIVE = 0x40


class _Fields:
    """A line's values, taken in order. Raises ValueError, with no private value in its text."""

    def __init__(self, line: str) -> None:
        try:
            self._all = next(csv.reader([line], delimiter=" ", skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise ValueError(f"it is cut short or badly quoted ({error})") from None
        self._at = 0

    def take(self, count: int) -> list[str]:
        if count < 0 or self._at + count > len(self._all):
            raise ValueError(f"it ends after {len(self._all)} fields")
        self._at += count
        return self._all[self._at - count : self._at]

    def text(self, skip: int = 0) -> str:
        return self.take(skip + 1)[-1]

    def real(self, skip: int = 0) -> float:
        text = self.text(skip)
        with suppress(ValueError):
            if math.isfinite(number := float(text)) and abs(number) < 1e15:
                return number
        raise ValueError(f"field {self._at} is not a number")

    def whole(self, skip: int = 0) -> int:
        return int(self.real(skip))

    def counted(self, each: int = 1) -> list[str]:
        return self.take(self.whole() * each)


@dataclass
class _Tail:
    """What later versions added. A line may end anywhere in it."""

    application: str = ""
    run_limit: int = 0
    requirement: str = ""
    run_time: int | None = None
    slots: int = 0
    held_seconds: int = -1
    elements: list[range] = field(default_factory=list)


def read_lines(
    lines: Iterable[str], settings: ClusterSettings, where: str = "line"
) -> Iterator[Job | Rejected]:
    for number, raw in enumerate(lines, 1):
        line = raw.strip().lstrip("\ufeff")  # files that were joined have a mark each
        kind = line.partition(" ")[0]
        try:
            if kind == FINISH:
                yield from parse_line(line, settings)
            elif line and line[0] != "#" and not (kind[0] == kind[-1] == '"' and kind.isupper()):
                raise ValueError("it is not a record of lsb.acct")
        except ValueError as error:
            yield Rejected(f"{where} {number}: {error}")


def end_time(line: bytes) -> int | None:
    parts = line.split(maxsplit=3)
    finish = len(parts) > 3 and parts[0] == FINISH.encode() and len(parts[2]) <= 10
    return int(parts[2]) if finish and parts[2].isdigit() else None


def parse_line(line: str, settings: ClusterSettings) -> Iterator[Job]:
    """One job, or the waiting elements of an array that were killed together."""
    read = _Fields(line)
    end, number = values.epoch(read.whole(skip=2)), read.whole()
    options, asked, submit = read.whole(skip=1), read.whole(), values.epoch(read.whole())
    not_before = read.whole()
    start = values.epoch(began) if (began := read.whole(skip=1)) > 0 else None
    user, queue, requirement, dependency, _, _, cwd, _, stdout, stderr, _ = read.take(11)
    asked_hosts, hosts = read.counted(), values.slots_by_host(read.counted())
    status, name, command = read.whole(), read.text(skip=1), read.text()
    user_cpu, system_cpu = read.real(), read.real()
    project, wait_status = read.text(skip=18), read.whole()
    index, peak = read.whole(skip=3), read.whole() * 1024
    service_class, term = read.text(skip=4), states.term_name(read.whole(skip=2))
    tail = _read_tail(read)
    if not user.strip():
        raise ValueError("it has no user")

    wait_status = max(wait_status, 0)
    if status & _EXIT:
        code, signal = wait_status >> 8 & 0xFF, wait_status & 0x7F
        native, outcome = "EXIT", states.exited(term, code, signal or None, started=bool(start))
    elif status & _DONE:
        native, outcome = "DONE", states.Outcome(State.COMPLETED, exit_code=0)
    else:
        native, outcome = f"status {status}", states.Outcome(State.UNKNOWN)
    end = max(end, start or end)
    eligible = max(not_before, submit + tail.held_seconds)
    hosts = hosts if start else {}
    tasks = max(asked, sum(hosts.values())) or None
    wanted = reserved(tail.requirement.strip() or requirement, tasks, len(hosts) or None, settings)
    job = Job(
        cluster=settings.name,
        job_id="",
        run_id="",
        attempt="",
        user=user,
        state=outcome.state,
        native_state=native,
        submit_time=submit,
        # As in bjobs, a job with no name goes by its command.
        name=name or command[:256],
        project=values.text(project),
        queue=values.text(queue),
        qos=values.text(service_class),
        application=values.text(tail.application),
        native_reason=outcome.term,
        dependency=values.text(dependency),
        parents=ids.parents(dependency),
        exit_reason=outcome.exit_reason,
        exit_code=outcome.exit_code,
        signal=outcome.signal,
        eligible_time=min(eligible, start) if start and eligible > submit else None,
        start_time=start,
        end_time=end,
        time_limit_seconds=tail.run_limit if tail.run_limit > 0 else None,
        elapsed_seconds=start and (end - start if tail.run_time is None else tail.run_time),
        cpus=tail.slots or tasks,
        requested_cpus=asked if asked > 0 else None,
        memory_bytes=wanted.memory_bytes,
        requested_memory_bytes=wanted.memory_bytes,
        gpus=wanted.gpus,
        node_count=wanted.hosts,
        nodes=join_hosts(hosts),
        requested_nodes=join_hosts(filter(None, asked_hosts)),
        licences=wanted.licences,
        exclusive=bool(options & _EXCLUSIVE),
        message=outcome.term and states.explain(outcome.term),
        command=values.text(command),
        work_dir=cwd if cwd.startswith(("/", "$HOME")) else f"$HOME/{cwd}".rstrip("/"),
        stdout_path=values.text(stdout),
        stderr_path=values.text(stderr),
        usage=_usage(user_cpu, system_cpu, peak, len(hosts)) if start else None,
    )
    return _elements(job, number, _indexes(index, tail.elements, started=bool(start)))


def _indexes(index: int, ranges: list[range], *, started: bool) -> Iterable[int]:
    if not ranges or (started and index > 0):
        return [index]
    if sum(map(len, ranges)) > MAX_ELEMENTS:
        raise ValueError(f"it stands for more than {MAX_ELEMENTS} array elements")
    return (element for elements in ranges for element in elements)


def _elements(job: Job, number: int, indexes: Iterable[int]) -> Iterator[Job]:
    requeued = job.end_time if job.state is State.REQUEUED else None
    # The name is the array's, with its ranges and its limit: align[1-100]%5.
    array_name = job.name.rpartition("[")[0] or job.name
    for index in indexes:
        job_id = ids.job_id(number, index)
        yield replace(
            job,
            job_id=job_id,
            run_id=job_id,
            attempt=ids.attempt(job_id, job.submit_time, job.start_time, requeued),
            name=array_name if index else job.name,
            array_id=str(number) if index else None,
            array_index=str(index) if index else None,
        )


def _read_tail(read: _Fields) -> _Tail:
    tail = _Tail()
    with suppress(ValueError):
        tail.application = read.text(skip=4)
        read.take(9)
        read.counted(each=2)  # extensions
        for _ in range(read.whole()):  # each host's usage, with extensions of its own
            read.take(5)
            read.counted(each=2)
        # IBM's list has options3 before runLimit; files have them this way round.
        tail.run_limit, tail.requirement = read.whole(), read.text(skip=2)
        run_time = read.whole(skip=9)
        tail.run_time = run_time if run_time >= 0 else None
        read.take(1)
        read.counted(each=2)  # networks
        read.take(6)
        tail.slots = sum(values.slots_by_host(read.counted()).values())
        tail.held_seconds = read.whole()
        for _ in range(read.whole()):
            first, last, step = read.whole(), read.whole(), read.whole()
            tail.elements.append(range(max(first, 1), last + 1, max(step, 1)))
    return tail


def _usage(user_cpu: float, system_cpu: float, peak: int, hosts: int) -> Usage | None:
    """LSF logs -1 for unknown CPU time, and 0 for the memory of a job that it never sampled."""
    cpu = user_cpu + max(system_cpu, 0) if user_cpu >= 0 else None
    if cpu is None and peak <= 0:
        return None
    memory = peak if peak > 0 else None
    return Usage(
        cpu_seconds=cpu,
        cpu_source=None if cpu is None else UsageSource.ACCOUNTING,
        peak_memory_bytes=memory,
        node_peak_memory_bytes=memory if hosts == 1 else None,
        memory_source=UsageSource.ACCOUNTING if memory else None,
    )
