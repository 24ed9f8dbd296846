"""Slurm's states and reasons, in the model's closed sets and in plain words."""

import re
from functools import lru_cache
from typing import NamedTuple

from jobglass.model import ExitReason, NodeState, Reason, State


class Meaning(NamedTuple):
    state: State
    words: str
    exit_reason: ExitReason | None = None


_MEANINGS = {
    "PENDING": Meaning(State.PENDING, "Waiting to start"),
    "REQUEUE_HOLD": Meaning(State.PENDING, "Put back in the queue, and held"),
    "REQUEUE_FED": Meaning(State.PENDING, "Being put back in the federation's queue"),
    "RESV_DEL_HOLD": Meaning(State.PENDING, "Held because its reservation was deleted"),
    "SPECIAL_EXIT": Meaning(State.PENDING, "Put back in the queue and held, for its exit code"),
    "EXPEDITING": Meaning(State.PENDING, "Put back at the head of the queue"),
    "CONFIGURING": Meaning(State.RUNNING, "Has its nodes, and waits for them to be ready"),
    "POWER_UP_NODE": Meaning(State.RUNNING, "Has its nodes, and waits for them to boot"),
    "RUNNING": Meaning(State.RUNNING, "Running"),
    "SIGNALING": Meaning(State.RUNNING, "Being sent a signal"),
    "COMPLETING": Meaning(State.RUNNING, "Ending: its nodes are still cleaning up"),
    "STAGE_OUT": Meaning(State.RUNNING, "Ending: its burst buffer is being copied out"),
    "SUSPENDED": Meaning(State.SUSPENDED, "Paused, with its CPUs free for other jobs"),
    "STOPPED": Meaning(State.SUSPENDED, "Paused by SIGSTOP, and keeping its CPUs"),
    "COMPLETED": Meaning(State.COMPLETED, "Ended with exit code 0"),
    "CANCELLED": Meaning(State.CANCELLED, "Cancelled by its owner or an administrator"),
    "REVOKED": Meaning(State.CANCELLED, "Withdrawn, as another cluster started it"),
    "REQUEUED": Meaning(State.REQUEUED, "Stopped, and put back in the queue"),
    "RESIZING": Meaning(State.REQUEUED, "Changed its number of nodes"),
    "FAILED": Meaning(State.FAILED, "Ended with an error", ExitReason.ERROR),
    "TIMEOUT": Meaning(State.FAILED, "Reached its time limit", ExitReason.TIMEOUT),
    "DEADLINE": Meaning(State.FAILED, "Could not end before its deadline", ExitReason.TIMEOUT),
    "OUT_OF_MEMORY": Meaning(State.FAILED, "Ran out of memory", ExitReason.OUT_OF_MEMORY),
    "NODE_FAIL": Meaning(State.FAILED, "One of its nodes failed", ExitReason.NODE_FAILURE),
    "BOOT_FAIL": Meaning(State.FAILED, "One of its nodes did not boot", ExitReason.NODE_FAILURE),
    "PREEMPTED": Meaning(State.FAILED, "Made way for a more urgent job", ExitReason.PREEMPTED),
    "LAUNCH_FAILED": Meaning(State.FAILED, "Could not be launched", ExitReason.LAUNCH_FAILURE),
}
_UNFAMILIAR = Meaning(State.UNKNOWN, "")
# In accounting these two close an attempt. In the controller, the job goes on.
_WHILE_LIVE = {"REQUEUED": State.PENDING, "RESIZING": State.RUNNING}

_LAUNCH_SIGNAL = 53  # not a real signal: slurmd could not start the job, or open its output
_LAST_SIGNAL = 64  # out of memory is reported as "signal" 125

# The first match wins. Some reasons are sentences, with spaces or underscores between words.
_REASONS = (
    (Reason.DEPENDENCY_NEVER, r"DependencyNeverSatisfied"),
    (Reason.DEPENDENCY, r"Dependency"),
    (Reason.ERROR, r"(launch|user.env.retrieval).failed|BadConstraints|JobHoldMaxRequeue"),
    (Reason.ERROR, r"Invalid(Account|QOS)|.*NotAllowed"),
    (Reason.HELD, r"JobHeld|job.requeued.in.held|ReservationDeleted"),
    (Reason.BEGIN_TIME, r"BeginTime"),
    (Reason.LICENCE, r"Licenses"),
    (Reason.PRIORITY, r"Priority"),
    # Slurm gives the sentence on a healthy cluster too, when other partitions hold the nodes.
    (Reason.RESOURCES, r"Resources|BurstBufferResources|Nodes.required.for.job"),
    (Reason.RESERVATION, r"Reservation|ReqNodeNotAvail.*[Rr]eserved"),
    (Reason.UNAVAILABLE, r"ReqNodeNotAvail|NodeDown|Partition(Down|Inactive)|Constraints"),
    (Reason.LIMIT, r"Assoc|QOS|Max|AccountingPolicy|PartitionConfig|\w+Limit$"),
)


# Reasons whose code does not say what the user can do. The first match wins.
_REASON_WORDS = {
    "JobHeldUser": "Held by its owner or on their behalf; `scontrol release` lets it go",
    "JobHeldAdmin": "Held by an administrator, who alone can release it",
    "JobArrayTaskLimit": "The array already runs as many tasks as the % in its --array allows",
    "PartitionTimeLimit": "Its --time is longer than the partition allows, so it cannot start",
    "PartitionNodeLimit": "Its number of nodes is outside the partition's limits",
    "InvalidAccount": "Its --account does not exist, or its owner is not a member",
    "InvalidQOS|QOSNotAllowed": "Its --qos is not one that it may use in this partition",
    "AccountNotAllowed": "Its account may not use this partition",
    "BadConstraints": "No set of nodes matches its --constraint and layout",
    "launch.failed.requeued.held": "A node could not launch it, so it was requeued and held",
    r"(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?": "It asks for more than one job may have",
    r"QOSMin\w+": "It asks for less than its QOS requires",
    r"QOS\w+|Max\w+PerAcc\w+": "A limit of its QOS is reached; `sacctmgr show qos` lists them",
    r"Assoc\w+": "A limit of its owner or account is reached; `sacctmgr show assoc` lists them",
}


def explain(native: str) -> str | None:
    """A state, or a reason for waiting, in plain words."""
    if native in _MEANINGS:
        return _MEANINGS[native].words
    return next(
        (words for code, words in _REASON_WORDS.items() if re.fullmatch(code, native)), None
    )


def recorded_state(native: str) -> State:
    return _MEANINGS.get(native, _UNFAMILIAR).state


def live_state(native: str) -> State:
    return _WHILE_LIVE.get(native) or recorded_state(native)


@lru_cache(maxsize=1024)
def pending_reason(native_state: str, native_reason: str | None) -> Reason:
    for reason, pattern in _REASONS:
        if re.match(pattern, native_reason or ""):
            return reason
    held = native_state.endswith("_HOLD") or native_state == "SPECIAL_EXIT"
    return Reason.HELD if held else Reason.OTHER


def outcome(
    native: str, code: int | None, signal: int | None
) -> tuple[ExitReason | None, int | None, int | None]:
    """The exit reason, exit code and signal of an ended job.

    Slurm reports 0 for a job that never exited by itself, and that is no exit code.
    """
    meaning = _MEANINGS.get(native, _UNFAMILIAR)
    if meaning.state is State.COMPLETED:
        return None, code, None
    if native == "FAILED" and signal == _LAUNCH_SIGNAL:
        return ExitReason.LAUNCH_FAILURE, None, None
    if native == "FAILED" and signal and signal <= _LAST_SIGNAL:
        return ExitReason.SIGNAL, None, signal
    return meaning.exit_reason, code or None, None


def node_state(native: str, busy: bool) -> NodeState:
    """From a base state and its flags, such as mixed+drain or idle+cloud+powered_down."""
    base, *flags = native.lower().split("+")
    if base.endswith("*"):
        flags.append("not_responding")
    base = base.rstrip("*~#!%$@^-")
    if base in ("down", "error", "inval") or "invalid_reg" in flags:
        return NodeState.DOWN
    if {"drain", "fail"} & {*flags} or base.startswith(("drain", "fail")):
        return NodeState.DRAINING if busy else NodeState.DRAINED
    if base == "future" or {"powered_down", "powering_down"} & {*flags}:
        return NodeState.POWERED_DOWN
    if "not_responding" in flags and "powering_up" not in flags:
        return NodeState.DOWN
    known = {"idle": NodeState.IDLE, "mixed": NodeState.MIXED, "allocated": NodeState.ALLOCATED}
    return known.get(base, NodeState.UNKNOWN)
