"""One accounting record, from colon-separated lines, JSON lines or the text that qacct prints."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, tzinfo
from typing import Any

import msgspec
from msgspec import Struct

from jobglass.model import Rejected
from jobglass.schedulers.gridengine import values

# The category is the one field that may hold colons, so its end is found by what follows it.
_TAIL = re.compile(r"(.*?):[\d.]+:([^:]*):([\d.]+)(?::(\d+):(\d+)(?::(.*))?|:\d+|(?<=\.\d{6}))")


class Record(Struct, frozen=True, kw_only=True, gc=False):
    number: int
    task: int  # 0 unless the job is an array
    name: str
    user: str
    project: str | None
    department: str | None
    queue: str
    host: str
    submit_time: int | None
    start_time: int | None
    end_time: int | None
    failed: int
    exit_status: int
    slots: int
    parallel_environment: str | None
    part: bool  # a task that a parallel job started, and not a job
    category: str  # the request, as qsub options
    cpu_seconds: float
    resident_bytes: int  # the peak, or 0 if the edition does not measure it
    virtual_bytes: int
    deleted: bool | None = None  # None if the edition does not say
    command: str | None = None
    work_dir: str | None = None

    def __post_init__(self) -> None:
        if not self.user or min(self.cpu_seconds, self.resident_bytes, self.virtual_bytes) < 0:
            raise ValueError("it has no owner, or a negative usage")


def parse_line(line: str) -> Record | None:
    """None for a comment or a blank line. Raises ValueError for anything else but a record."""
    line = line.strip().removeprefix("\ufeff")
    if not line or line.startswith("#"):
        return None
    try:
        return _from_json(line) if line.startswith("{") else _from_colons(line)
    except KeyError as error:
        raise ValueError(f"it lacks {error}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _from_colons(line: str) -> Record:
    field = line.split(":", 39)
    tail = _TAIL.fullmatch(field[39]) if len(field) == 40 else None
    if tail is None:
        raise ValueError(f"it has {line.count(':') + 1} fields, where accounting has 45 or more")
    # Univa adds job_class, qdel_info, maxrss, maxpss, submit_host, cwd, submit_cmd and others.
    univa = dict(enumerate(map(values.word, tail[6].split(":")))) if tail[6] else {}
    return Record(
        number=values.count(field[5]),
        task=values.count(field[35]),
        name=field[4],
        user=field[3],
        project=values.word(field[31]),
        department=values.word(field[32]),
        queue=field[0],
        host=field[1],
        submit_time=values.epoch(field[8]),
        start_time=values.epoch(field[9]),
        end_time=values.epoch(field[10]),
        failed=values.count(field[11]),
        exit_status=int(field[12]),
        slots=values.count(field[34]),
        parallel_environment=values.word(field[33]),
        part=values.word(tail[2]) is not None,
        category=tail[1],
        cpu_seconds=values.number(field[36]),
        resident_bytes=int(values.number(univa.get(2) or 0)),
        virtual_bytes=int(values.number(tail[3]) or values.number(float(field[16]) * 1024)),
        deleted=univa[1] is not None if 1 in univa else None,
        work_dir=cwd if (cwd := univa.get(5)) and cwd.startswith("/") else None,
        command=univa.get(6),
    )


class _JsonLine(Struct, kw_only=True):
    job_number: int
    task_number: int = 0
    job_name: str = ""
    owner: str
    project: str | None = None
    department: str | None = None
    qname: str = ""
    hostname: str = ""
    submission_time: int = 0
    start_time: int = 0
    end_time: int = 0
    failed: int
    exit_status: int
    slots: int = 1
    granted_pe: str | None = None
    pe_taskid: str | None = None
    category: str = ""
    deleted_by: str | None = None
    submit_cmd_line: str | None = None
    usage: dict[str, dict[str, Any]] = {}


_JSON = msgspec.json.Decoder(_JsonLine, strict=False)


def _from_json(text: str) -> Record:
    line = _JSON.decode(text)
    usage = {**line.usage.get("usage", {}), **line.usage.get("eusage", {})}
    # 9.0.0 writes task 1 for a plain job too. A script may hide its -t, but a binary cannot.
    options = f"{line.submit_cmd_line} "
    plain = line.task_number == 1 and " -b y " in options and " -t " not in options
    return Record(
        number=values.count(str(line.job_number)),
        task=0 if plain else values.count(str(line.task_number)),
        name=line.job_name,
        user=line.owner,
        project=values.word(line.project),
        department=values.word(line.department),
        queue=line.qname,
        host=line.hostname,
        submit_time=values.epoch(str(line.submission_time)),
        start_time=values.epoch(str(line.start_time)),
        end_time=values.epoch(str(line.end_time)),
        failed=values.count(str(line.failed)),
        exit_status=line.exit_status,
        slots=values.count(str(line.slots)),
        parallel_environment=values.word(line.granted_pe),
        part=values.word(line.pe_taskid) is not None,
        category=line.category,
        cpu_seconds=values.number(str(usage.get("cpu", 0))),
        resident_bytes=int(values.number(str(usage.get("maxrss", 0)))),
        virtual_bytes=int(values.number(str(usage.get("maxvmem", 0)))),
        deleted=True if values.word(line.deleted_by) else None,
        command=line.submit_cmd_line,
    )


def is_rule(line: str) -> bool:
    """Whether this is the line that qacct prints before each record."""
    return line.startswith("=" * 20)


def parse_qacct(lines: Iterable[str], zone: tzinfo | None = UTC) -> Iterator[Record | Rejected]:
    """Son of Grid Engine's qacct does not mark parallel tasks, so those jobs come at the end."""
    unmarked: dict[tuple[int, int], list[Record]] = {}
    for first_line, row in _qacct_rows(lines):
        try:
            record = _from_qacct(row, zone)
        except (ValueError, KeyError) as error:
            why = f"it lacks {error}" if isinstance(error, KeyError) else error
            yield Rejected(f"the qacct record at line {first_line}: {why}")
            continue
        if record.parallel_environment and "pe_taskid" not in row:
            unmarked.setdefault((record.number, record.task), []).append(record)
        else:
            yield record
    for records in unmarked.values():
        # A job's own record is written after those of the tasks that it started.
        marked, job_start = [], None
        for record in reversed(records):
            part = job_start is not None and (record.start_time or 0) >= job_start
            job_start = job_start if part else record.start_time
            marked.append(msgspec.structs.replace(record, part=part))
        yield from reversed(marked)


def _qacct_rows(lines: Iterable[str]) -> Iterator[tuple[int, dict[str, str]]]:
    first_line, row = 0, dict[str, str]()
    for number, line in enumerate(lines, 1):
        # The rule over the totals that qacct may end with is longer than a record's.
        if is_rule(line) or line.startswith("Total System Usage"):
            if row:
                yield first_line, row
            first_line, row = (number if len(line.strip()) < 80 and is_rule(line) else 0), {}
        elif first_line and line.strip():
            name, _, value = line.strip().partition(" ")
            row[name] = value.strip()
    if row:
        yield first_line, row


def _from_qacct(row: dict[str, str], zone: tzinfo | None) -> Record:
    return Record(
        number=values.count(row["jobnumber"]),
        task=values.count(values.word(row["taskid"]) or 0),
        name=row["jobname"],
        user=row["owner"],
        project=values.word(row.get("project")),
        department=values.word(row.get("department")),
        queue=row["qname"],
        host=row["hostname"],
        submit_time=values.timestamp(row["qsub_time"], zone),
        start_time=values.timestamp(row["start_time"], zone),
        end_time=values.timestamp(row["end_time"], zone),
        failed=values.count(row["failed"].partition(" ")[0]),
        exit_status=int(row["exit_status"].partition(" ")[0]),
        slots=values.count(row["slots"]),
        parallel_environment=values.word(row.get("granted_pe")),
        part=values.word(row.get("pe_taskid")) is not None,
        category=row.get("category", ""),
        cpu_seconds=values.seconds(row["cpu"]) or 0,
        resident_bytes=values.size(row.get("maxrss")) or 0,
        virtual_bytes=values.size(row["maxvmem"]) or 0,
        deleted=values.word(row["deleted_by"]) is not None if "deleted_by" in row else None,
        command=values.word(row.get("submit_cmd_line") or row.get("submit_cmd")),
        work_dir=values.word(row.get("cwd")),
    )
