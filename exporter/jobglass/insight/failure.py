"""The verdict on an attempt that ended badly: the cause, and whose fault it was."""

from collections.abc import Callable
from typing import NamedTuple

from jobglass.insight import evidence, sizing, words
from jobglass.insight.case import Case, Tone, Verdict, facts
from jobglass.insight.clues import NO_MEMORY, find_clue
from jobglass.insight.comparison import against_earlier
from jobglass.insight.flags import is_idle
from jobglass.model import ExitReason, Job, Node, NodeState, Request, State
from jobglass.model.efficiency import ran_out_of_memory
from jobglass.model.hosts import expand_hosts

JOB = "The job."
REQUEST = "The job's request."
CLUSTER = "The cluster, not the job."

_OUT_OF_SERVICE = (NodeState.DOWN, NodeState.DRAINED, NodeState.DRAINING)
# A node's state today says little about a job that ended long ago.
_NODE_STATE_MATTERS_FOR = 86400

_DEBUG = "Look for a bug or bad input; a debugger or a core file will show where."
_CRASHES = {
    "SIGSEGV": ("a segmentation fault", _DEBUG),
    "SIGBUS": ("a bus error", "Check whether a file in use was changed, or a disk filled up."),
    "SIGFPE": ("an arithmetic error", _DEBUG),
    "SIGABRT": ("an abort", "A program usually prints why just before, so see its error output."),
    "SIGILL": (
        "an illegal instruction",
        "It may have been built for a newer CPU than this node's.",
    ),
    "SIGXCPU": ("too much CPU time", "Raise its limit on CPU time."),
    "SIGXFSZ": ("too large a file", "Raise its limit on file size, or write less."),
}
# What a shell means by these.
_EXIT_CODES = {
    126: ("a command could not be run", "Check that the file is a program and is executable."),
    127: ("a command was not found", "Check its spelling, and load its module in the script."),
}


class Cause(NamedTuple):
    text: str
    fault: str
    request: Request | None = None


def diagnose(case: Case) -> Verdict:
    job = case.job
    reason = job.exit_reason or ExitReason.ERROR
    # Not every scheduler notices the kill that an error followed from.
    if reason in (ExitReason.ERROR, ExitReason.SIGNAL) and ran_out_of_memory(job):
        reason = ExitReason.OUT_OF_MEMORY
    cause = _CAUSES[reason](case)
    if case.suspect_node in expand_hosts(job.nodes) and cause.fault != CLUSTER:
        fault = f"Probably the cluster: most of its array's failures were on {case.suspect_node}."
        cause = cause._replace(fault=fault)
    # Naming the parts that failed says something only if others did not.
    whole = case.tasks and all(task.state is not State.COMPLETED for task in case.tasks)
    parts = None if whole else evidence.failed_parts(case)
    found = facts(
        ("At fault", cause.fault),
        ("Scheduler says", evidence.scheduler_says(case, job.native_state)),
        ("Exit", _exit(job)),
        ("Message", job.message),
        ("Failed parts", parts and f"{words.opening(parts)}."),
        ("Memory", _memory(job)),
        ("CPU", evidence.cpu_use(job) if job.exit_reason is ExitReason.TIMEOUT else None),
        ("Time", evidence.time_use(job)),
        ("Nodes", _nodes(case)),
        ("Attempts", evidence.other_attempts(case)),
        ("Earlier runs", against_earlier(job, case.earlier)),
    )
    if job.state is State.FAILED:
        return Verdict("Why it failed", cause.text, Tone.BAD, found, cause.request)
    return Verdict("Why it stopped", cause.text, Tone.WARNING, found, cause.request)


def _after(job: Job) -> str:
    return f" after {words.span(job.elapsed_seconds)}" if job.elapsed_seconds else ""


def _again(job: Job) -> str:
    if job.state is State.REQUEUED:
        return "it was put back in the queue"
    return "submit it again as it is"


def _out_of_memory(case: Case, opening: str = "It was killed") -> Cause:
    job = case.job
    limit, wanted, each = sizing.node_memory(job), sizing.more_memory(case), evidence.per_node(job)
    if not limit:
        return Cause(f"{opening}{_after(job)} for running out of memory. Ask for more.", REQUEST)
    text = f"{opening}{_after(job)} for needing more than its {words.size(limit)} of memory{each}. "
    if not wanted:
        text += (
            f"No node in {words.queue(job)} has more, so use a queue with larger nodes, spread the "
        )
        return Cause(text + "work over more nodes, or make it use less.", REQUEST)
    text += f"Try {words.size(wanted)}{each}; a run that completes will show what it really needs."
    return Cause(text, REQUEST, Request(node_memory_bytes=wanted))


def _timeout(case: Case) -> Cause:
    job = case.job
    limit, wanted = job.time_limit_seconds, sizing.more_time(case)
    if not limit or (job.elapsed_seconds or limit) < 0.9 * limit:
        text = f"It was stopped{_after(job)} by a deadline or a limit on time. Check the limits on "
        return Cause(text + "its run time and CPU time, and those of its queue.", REQUEST)
    text = f"It was stopped at its time limit of {words.span(limit)}"
    if job.usage and is_idle(job, job.usage, case.flags.idle_below):
        text += ", having used almost no CPU. It was probably stuck or waiting for something, so "
        return Cause(text + "find out what before asking for more time.", JOB)
    if not wanted:
        text += (
            f", the most that {words.queue(job)} allows. Use a queue with a longer limit, or save "
        )
        return Cause(text + "checkpoints and continue in another job.", REQUEST)
    text += f". Try {words.span(wanted)}, or save checkpoints so that another job can continue."
    return Cause(text, REQUEST, Request(time_limit_seconds=wanted))


def _node_failure(case: Case) -> Cause:
    job = case.job
    which = "One of its nodes" if evidence.per_node(job) else f"Its node {job.nodes or ''}".strip()
    text = f"{which} failed{_after(job)}. That is no fault of the job: {_again(job)}."
    return Cause(text, CLUSTER)


def _preempted(case: Case) -> Cause:
    job = case.job
    text = f"It was stopped{_after(job)} to make room for a job of higher priority. Nothing is "
    text += f"wrong with it: {_again(job)}, and checkpoints would keep such work from being lost."
    return Cause(text, "Neither: this is the cluster's policy.")


def _launch_failure(case: Case) -> Cause:
    text = "The scheduler could not start it, so the script never ran. "
    if _troubled_nodes(case):
        return Cause(text + f"Its node is out of service: {_again(case.job)}.", CLUSTER)
    text += "Check that its working directory and the folders for its output exist and can be "
    text += "written; if so, tell the administrators."
    return Cause(text, "Unclear: a wrong path in the job, or a problem on the node.")


def _signal(case: Case) -> Cause:
    job = case.job
    return _killed(case, words.signal_name(job.signal) if job.signal else "a signal")


def _killed(case: Case, name: str) -> Cause:
    job = case.job
    if name in _CRASHES:
        what, remedy = _CRASHES[name]
        return Cause(f"The program crashed{_after(job)} with {what} ({name}). {remedy}", JOB)
    if name == "SIGKILL" and sizing.near_memory_limit(job):
        cause = _out_of_memory(case, "It was most likely killed")
        return cause._replace(fault="Probably the job's request.")
    text = f"It was killed by {name}{_after(job)}"
    if found := _from_stderr(case, text):
        return found
    if name == "SIGKILL":
        text += ". That usually means that memory ran out, or that a person or a limit stopped it."
    else:
        text += ". That usually comes from a person, a limit or a node that is shutting down."
    return Cause(text, _unless_nodes(case, "Unclear: the sender of a signal is not recorded."))


def _error(case: Case) -> Cause:
    job = case.job
    code = job.exit_code
    # A shell reports a command that was killed as 128 plus the signal.
    if code and code > 128:
        name = words.signal_name(code - 128)
        if name in _CRASHES or name in ("SIGKILL", "SIGTERM"):
            return _killed(case, name)
    text = f"It ended with exit code {code}" if code else "It failed"
    text += _after(job)
    if found := _from_stderr(case, text):
        return found
    if code in _EXIT_CODES:
        meaning, remedy = _EXIT_CODES[code]
        return Cause(f"{text}, which usually means that {meaning}. {remedy}", JOB)
    if sizing.near_memory_limit(job):
        text += ", with its memory used up. It may have run out, so try it with more."
        wanted = sizing.more_memory(case)
        return Cause(
            text, "Probably the job.", Request(node_memory_bytes=wanted) if wanted else None
        )
    if not code:
        text += ", and no exit code was recorded. Its messages and error output may say why."
        return Cause(text, _unless_nodes(case, "Unclear."))
    text += ", which came from the job's own script or program. Its error output should say why."
    return Cause(text, _unless_nodes(case, JOB))


def _from_stderr(case: Case, opening: str) -> Cause | None:
    clue = find_clue(case.stderr)
    if clue is None:
        return None
    fault = "Probably the cluster." if clue.cluster else "Probably the job."
    text = f"{opening}, and its error output says that {clue.meaning}. {clue.remedy}"
    wanted = sizing.more_memory(case) if clue is NO_MEMORY else None
    return Cause(text, fault, Request(node_memory_bytes=wanted) if wanted else None)


def _troubled_nodes(case: Case) -> list[Node]:
    if case.now - (case.job.end_time or case.now) > _NODE_STATE_MATTERS_FOR:
        return []
    return [node for node in case.job_nodes if node.state in _OUT_OF_SERVICE]


def _unless_nodes(case: Case, fault: str) -> str:
    if _troubled_nodes(case):
        return (
            f"{fault} A node that it ran on is now out of service, so the cluster may be to blame."
        )
    return fault


def _nodes(case: Case) -> str | None:
    troubled = [
        f"{node.name} is now {node.state}" + (f" ({node.reason})" if node.reason else "")
        for node in _troubled_nodes(case)
    ]
    if troubled:
        return words.listed(troubled, 3) + "."
    nodes = case.job_nodes
    serving = (NodeState.IDLE, NodeState.MIXED, NodeState.ALLOCATED)
    healthy = nodes and all(node.state in serving for node in nodes)
    where = words.listed(expand_hosts(case.job.nodes))
    return f"Ran on {where}{', in service now' if healthy else ''}." if where else None


def _exit(job: Job) -> str | None:
    parts = (
        job.exit_code and f"exit code {job.exit_code}",
        job.signal and words.signal_name(job.signal),
    )
    text = ", ".join(part for part in parts if part)
    return f"{words.opening(text)}." if text else None


def _memory(job: Job) -> str | None:
    used, limit = evidence.memory_use(job), sizing.node_memory(job)
    if not ran_out_of_memory(job) or not limit:
        return used
    if used and (sizing.node_peak(job) or 0) >= sizing.NEAR_LIMIT * limit:
        return used
    limited = f"The limit was {words.size(limit)}{evidence.per_node(job)}."
    return f"{used or limited} The final rise came between two samples."


_CAUSES: dict[ExitReason, Callable[[Case], Cause]] = {
    ExitReason.ERROR: _error,
    ExitReason.TIMEOUT: _timeout,
    ExitReason.OUT_OF_MEMORY: _out_of_memory,
    ExitReason.NODE_FAILURE: _node_failure,
    ExitReason.PREEMPTED: _preempted,
    ExitReason.SIGNAL: _signal,
    ExitReason.LAUNCH_FAILURE: _launch_failure,
}
