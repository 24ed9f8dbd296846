"""Series that add jobs up: by queue, by reason and by owner."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import cache

from jobglass.collect.listing import Listing
from jobglass.collect.snapshot import Snapshot
from jobglass.metrics import catalogue as m
from jobglass.metrics.catalogue import Metric
from jobglass.metrics.text import Key, Series, clean, keyed_lines
from jobglass.model import ACTIVE_STATES, State
from jobglass.model.efficiency import cpu_ratio, gpu_ratio
from jobglass.settings import Settings

MAX_OWNERS = 20_000  # past this, the smallest are added up with no user or project

Sums = defaultdict[Metric, defaultdict[Key, float]]
Owner = Callable[[str, str | None, str | None], Key]


def job_totals(snapshot: Snapshot, settings: Settings, *, usage_expected: bool) -> Series:
    listing = snapshot.listing
    if listing.as_of is None:
        return {}
    sums: Sums = defaultdict(lambda: defaultdict(int))
    owner = _owner_labels(listing, settings.metrics.user_label)
    for queue in {q.name for q in snapshot.queues} | {group.queue for group in listing.counts}:
        for state in sorted(ACTIVE_STATES):
            sums[m.JOBS][clean(queue), state] = 0
    for group, count in listing.counts.items():
        sums[m.JOBS][clean(group.queue), group.state] += count
        whose = owner(group.user, group.project, group.queue)
        sums[m.USER_JOBS][(*whose, group.state)] += count
        if group.state is State.PENDING:
            sums[m.JOBS_PENDING][clean(group.queue), group.reason or "other"] += count
        for flag in group.flags:
            sums[m.USER_JOBS_FLAGGED][(*whose, flag)] += count
    _add_running(listing, owner, sums)
    if usage_expected:
        old = listing.as_of - settings.alerts.job_grace
        silent = [job for job in listing.running if not job.usage or job.usage.cpu_seconds is None]
        sums[m.JOBS_UNREPORTED][()] = sum((job.start_time or old) < old for job in silent)
    return {metric: keyed_lines(metric, snapshot.cluster, sums[metric]) for metric in sums}


def unused_cpu(
    cluster: str, seconds: Mapping[tuple[str, str | None], float], user_label: bool
) -> Series:
    sums: defaultdict[Key, float] = defaultdict(float)
    for (user, project), unused in sorted(seconds.items(), key=lambda item: -item[1])[:MAX_OWNERS]:
        sums[clean(user) if user_label else "", clean(project)] += round(unused)
    return {m.USER_UNUSED_CPU: keyed_lines(m.USER_UNUSED_CPU, cluster, sums)}


def _owner_labels(listing: Listing, user_label: bool) -> Owner:
    left_out: set[tuple[str, str | None, str | None]] = set()
    if len(listing.counts) > MAX_OWNERS:
        sizes: Counter[tuple[str, str | None, str | None]] = Counter()
        for group, count in listing.counts.items():
            sizes[group[:3]] += count
        left_out = {key for key, _ in sizes.most_common()[MAX_OWNERS:]}

    @cache
    def owner(user: str, project: str | None, queue: str | None) -> Key:
        if (user, project, queue) in left_out:
            return "", "", clean(queue)
        return clean(user) if user_label else "", clean(project), clean(queue)

    return owner


def _add_running(listing: Listing, owner: Owner, sums: Sums) -> None:
    cpus, memory, gpus = sums[m.USER_CPUS], sums[m.USER_MEMORY], sums[m.USER_GPUS]
    for job in listing.running:
        key = owner(job.user, job.project, job.queue)
        if job.cpus:
            cpus[key] += job.cpus
        if job.memory_bytes:
            memory[key] += job.memory_bytes
        if job.gpus:
            gpus[key] += job.gpus
        if (usage := job.usage) is None:
            continue
        if job.memory_bytes and usage.peak_memory_bytes is not None:
            sums[m.USER_MEMORY_MEASURED][key] += job.memory_bytes
            sums[m.USER_MEMORY_PEAK][key] += usage.peak_memory_bytes
        for held, busy, life, measured, used in (
            (job.cpus, usage.recent_cpus, cpu_ratio, m.USER_CPUS_MEASURED, m.USER_CPUS_USED),
            (job.gpus, usage.recent_gpus, gpu_ratio, m.USER_GPUS_MEASURED, m.USER_GPUS_USED),
        ):
            if held and busy is None and (ratio := life(job)):  # a source with no recent figure
                busy = ratio.value * held
            if held and busy is not None:
                sums[measured][key] += held
                sums[used][key] += busy
