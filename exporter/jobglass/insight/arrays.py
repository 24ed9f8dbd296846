"""An array as a whole: how far it has come, which tasks failed and what they share."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from ClusterShell.RangeSet import RangeSet

from jobglass.insight import sizing, words
from jobglass.insight.case import Case, Fact, Tone, Verdict, facts
from jobglass.insight.cost import cost, wasted_cost
from jobglass.insight.position import turn
from jobglass.insight.verdict import judge
from jobglass.model import ExitReason, Job, State
from jobglass.model.efficiency import (
    Ratio,
    cpu_ratio,
    efficiency_of,
    gpu_ratio,
    memory_ratio,
    ran_out_of_memory,
)
from jobglass.model.hosts import expand_hosts
from jobglass.settings import Price

TOGETHER_SECONDS = 60
AT_ONCE_SECONDS = 30
MOST_RANGES = 100


@dataclass(frozen=True, kw_only=True)
class Array:
    """Small, however many tasks it sums up."""

    noun: str  # tasks, or the parts of a heterogeneous job
    counts: Counter[State]
    example: Job  # the task that most needs explaining
    extremes: Sequence[Job]  # the completed tasks that needed the most of each resource
    out_of_memory: Job | None
    failed: str | None  # their indexes
    shared: Sequence[Fact]  # what the failed tasks have in common
    suspect_node: str | None
    run_times: str | None

    submit_time: int
    start_time: int | None
    end_time: int | None
    cpu_efficiency: float | None
    memory_efficiency: float | None
    gpu_efficiency: float | None
    cost: float | None
    wasted_cost: float | None

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def state(self) -> State:
        order = (State.RUNNING, State.PENDING, State.SUSPENDED, State.FAILED, State.CANCELLED)
        return next((state for state in order if self.counts[state]), self.example.state)

    @property
    def progress(self) -> str:
        return ", ".join(f"{self.counts[state]:,} {state}" for state in State if self.counts[state])


def roll_up(attempts: Iterable[Job], prices: Sequence[Price] = ()) -> Array:
    """Takes every attempt of every task, newest first. A task counts once, as it stands now."""
    runs = list(attempts)
    tasks = list({run.job_id: run for run in reversed(runs)}.values())
    by_state: dict[State, list[Job]] = {state: [] for state in State}
    for task in tasks:
        by_state[task.state].append(task)
    failed, completed = by_state[State.FAILED], by_state[State.COMPLETED]
    measures: tuple[Callable[[Job], float | None], ...] = (
        sizing.node_peak,
        sizing.busy_cpus,
        sizing.busy_gpus,
        lambda task: task.elapsed_seconds,
    )
    extremes = [_most(completed, measure) for measure in measures if completed]
    times = sorted(task.elapsed_seconds for task in completed if task.elapsed_seconds is not None)
    node, node_text = _one_node(failed, completed)
    return Array(
        noun="task" if tasks[0].array_index is not None else "part",
        counts=Counter({s: sum(task.task_count for task in some) for s, some in by_state.items()}),
        example=_example(by_state, extremes) or tasks[0],
        extremes=extremes,
        out_of_memory=next(filter(ran_out_of_memory, runs), None),
        failed=_indexes(failed),
        shared=_shared(failed, node_text),
        suspect_node=node,
        run_times=_spread(times) if len(times) > 1 else None,
        submit_time=min(run.submit_time for run in runs),
        start_time=min((run.start_time for run in runs if run.start_time), default=None),
        end_time=max(t.end_time or 0 for t in tasks) if all(t.ended for t in tasks) else None,
        cpu_efficiency=_divide((cpu_ratio(run), 1) for run in runs),
        memory_efficiency=_divide((memory_ratio(run), run.elapsed_seconds or 0) for run in runs),
        gpu_efficiency=_divide((gpu_ratio(run), 1) for run in runs),
        cost=_add(cost(run, prices) for run in runs),
        wasted_cost=_add(wasted_cost(run, prices) for run in runs),
    )


def judge_array(array: Array, case: Case) -> Verdict:
    """`case` is that of `array.example`."""
    task = case.job
    # Advice goes to every task, so it has to be enough for the most demanding.
    killed = [array.out_of_memory] if array.out_of_memory else []
    own = judge(replace(case, siblings=[*array.extremes, *killed], earlier=()))
    tasks = words.count(array.total, array.noun)
    failed = array.counts[State.FAILED]
    if failed:
        named = f"{array.noun} {array.failed}" if failed == 1 else array.failed
        which = f" ({named})" if len(array.failed or "") <= 40 else ""
        text = f"{failed:,} of its {tasks} failed{which}."
        # One node's fault or one outage matters more than how each task took it.
        hint = next((fact.text for fact in array.shared if fact.label != "Cause"), None)
        text += f" {hint or array.shared[0].text}"
        label, tone, rest = "Why it failed", Tone.BAD, own.text
    else:
        first, _, rest = own.text.partition(". ")
        text = f"It has {tasks}: {array.progress}. "
        text += f"As for {task.job_id}, {first[0].lower()}{first[1:].rstrip('.')}."
        label, tone = own.label, own.tone
    found = facts(
        (f"{array.noun.capitalize()}s", f"{array.progress}." if failed else None),
        *(fact for fact in array.shared if fact.text not in text),
        (f"Job {task.job_id}" if failed else "What to do", rest),
        *own.evidence,
    )
    return Verdict(label, text, tone, found, own.request)


def _most(tasks: Sequence[Job], measure: Callable[[Job], float | None]) -> Job:
    return max(tasks, key=lambda task: measure(task) or 0)


def _example(by_state: dict[State, list[Job]], extremes: Sequence[Job]) -> Job | None:
    if failed := by_state[State.FAILED]:
        commonest = Counter(map(words.status, failed)).most_common(1)[0][0]
        return min((task for task in failed if words.status(task) == commonest), key=turn)
    if pending := by_state[State.PENDING]:
        return min(pending, key=turn)
    if running := by_state[State.RUNNING]:
        return _most(running, lambda task: task.elapsed_seconds)
    return next(chain(by_state[State.SUSPENDED], by_state[State.CANCELLED], extremes), None)


def _indexes(tasks: Sequence[Job]) -> str | None:
    """As a scheduler takes them, so that the failed tasks can be submitted again."""
    indexes = [task.array_index or "" for task in tasks]
    if not indexes or not all(index.isdecimal() for index in indexes):
        return words.listed(sorted(task.job_id for task in tasks), 10) or None
    ranges = str(RangeSet(",".join(indexes))).split(",")
    return ",".join(ranges[:MOST_RANGES]) + (" and more" * (len(ranges) > MOST_RANGES))


def _shared(failed: Sequence[Job], node: str | None) -> list[Fact]:
    if not failed:
        return []
    causes = Counter(words.cause(task) or "no cause recorded" for task in failed).most_common()
    if len(failed) == 1:
        return [Fact("Cause", f"The cause: {causes[0][0]}.")]
    if len(causes) == 1:
        cause = f"They all ended the same way: {causes[0][0]}."
    else:
        cause = (
            f"They ended in different ways: {words.listed([f'{c} ({n:,})' for c, n in causes])}."
        )
    timing = None if any(map(_outgrown, failed)) else _timing(failed)
    return facts(("Cause", cause), ("Node", node), ("Timing", timing))


def _outgrown(task: Job) -> bool:
    """A task that outgrows its request would have done so on any node, at any time."""
    return task.exit_reason in (ExitReason.OUT_OF_MEMORY, ExitReason.TIMEOUT)


def _one_node(failed: Sequence[Job], completed: Sequence[Job]) -> tuple[str | None, str | None]:
    """The node that saw most of the failures and few of the successes, and a sentence on it."""
    nodes = Counter(n for task in failed if not _outgrown(task) for n in expand_hosts(task.nodes))
    if not nodes or not completed:
        return None, None
    node, count = nodes.most_common(1)[0]
    there = sum(node in expand_hosts(task.nodes) for task in completed)
    if count < max(2, 0.8 * len(failed)) or there > 0.2 * len(completed):
        return None, None
    which = "They all" if count == len(failed) else f"{count:,} of them"
    return node, (
        f"{which} ran on {node}, against {there:,} of the {len(completed):,} that completed, so "
        "that node may be at fault."
    )


def _timing(failed: Sequence[Job]) -> str | None:
    times = [task.elapsed_seconds for task in failed if task.elapsed_seconds is not None]
    ends = [task.end_time for task in failed if task.end_time]
    if len(times) < len(failed) or len(ends) < len(failed):
        return None
    if max(times) <= AT_ONCE_SECONDS:
        return (
            f"Each failed within {words.span(max(1, *times))} of starting, which points at its "
            "input or its setup."
        )
    # Tasks that also began together may just have reached the same line at the same time.
    if max(ends) - min(ends) <= TOGETHER_SECONDS < (max(times) - min(times)) / 2:
        return "They began at different times but ended within a minute, which points at an outage."
    return None


def _spread(times: Sequence[int]) -> str:
    low, middle, high = (words.span(times[i]) for i in (0, len(times) // 2, -1))
    return (
        f"{middle.capitalize()} each."
        if low == high
        else f"From {low} to {high}; typically {middle}."
    )


def _divide(weighted: Iterable[tuple[Ratio | None, float]]) -> float | None:
    known = [(ratio.used * weight, ratio.allocated * weight) for ratio, weight in weighted if ratio]
    return efficiency_of(sum(used for used, _ in known), sum(held for _, held in known))


def _add(amounts: Iterable[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None
